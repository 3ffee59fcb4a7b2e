/* Hooks for the Ramjet broker: a shared object that inspects, refuses or counts the requests and
 * replies of every protocol.
 *
 *     cc -shared -fPIC -o mine.so mine.c
 *     ramjetd --set 'hooks.load=./mine.so ARGUMENT'
 *
 * The object defines `ramjet_hook`, and links to nothing of Ramjet's. It is part of the broker's
 * process, and its steps run on the cores that serve every client: they must not block, sleep or
 * do I/O, and a crash in one is a crash of the broker.
 *
 * Whatever the broker passes is valid during that call only. Later versions add members only at the
 * ends of structs, so an object keeps working with later brokers. */
#ifndef RAMJET_HOOK_H
#define RAMJET_HOOK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RAMJET_HOOK_VERSION 1

/* Not terminated. `data` is never NULL. */
struct ramjet_hook_bytes {
    const char *data;
    size_t size;
};

/* What `open` is given. */
struct ramjet_hook_setup {
    const char *argument;  /* What follows the path in hooks.load, or "". */
    unsigned thread_count; /* Above the `thread` of every call. */
    /* Makes the series ramjet_hook_events_total{hook="NAME",event="`event`"}, and returns its
     * number for `count`. Returns -1 after 16 of them, for an event that has one already, and for
     * one that is not 1 to 63 ASCII letters, digits, _, - and dots. */
    int (*add_counter)(const struct ramjet_hook_setup *setup, const char *event);
};

/* What a request and its reply have in common. */
struct ramjet_hook_call {
    const char *protocol; /* Such as "remoting", which is RocketMQ's. */
    const char *request;  /* As in the label of ramjet_requests_total, such as "SEND_MESSAGE". */
    uint64_t connection;  /* Never reused while the broker runs. */
    const uint8_t *ip;    /* The client's, in network order. */
    size_t ip_size;       /* 4 or 16. */
    uint16_t port;
    struct ramjet_hook_bytes account; /* Empty unless the caller has proved to be one. */
    size_t request_size;              /* On the wire. */
    /* Calls with the same number never overlap, so state that is kept by it needs no lock. */
    unsigned thread;
    /* Takes no lock. It ignores a counter that add_counter did not return. */
    void (*count)(const struct ramjet_hook_call *call, int counter, uint64_t amount);
};

enum ramjet_hook_kind {
    RAMJET_HOOK_TOPIC,
    RAMJET_HOOK_GROUP
};

/* This struct will not grow. The text comes from the client, and nothing has checked it. */
struct ramjet_hook_name {
    enum ramjet_hook_kind kind;
    struct ramjet_hook_bytes text;
};

struct ramjet_hook_request {
    const struct ramjet_hook_call *call;
    const struct ramjet_hook_name *names; /* The topics and consumer groups that it names. */
    size_t name_count;
    struct ramjet_hook_bytes body; /* In the protocol's own form, and perhaps compressed. */
};

struct ramjet_hook_reply {
    const struct ramjet_hook_call *call;
    bool refused; /* By the broker or by a hook. */
    /* Copies up to `capacity` bytes of the reply as it goes on the wire, and returns its whole
     * size. That is 0 for a request that gets no reply. */
    size_t (*read)(const struct ramjet_hook_reply *reply, void *to, size_t capacity);
};

/* Each function may be NULL. One that returns text returns NULL to go on, and otherwise a reason,
 * which must outlive the call. */
struct ramjet_hook {
    unsigned version; /* RAMJET_HOOK_VERSION */
    const char *name; /* For the log and the metrics, with the characters of an event. */

    /* Once, before the broker listens. It may block and start threads. `*state` goes to the other
     * functions. A reason stops the broker from starting. */
    const char *(*open)(const struct ramjet_hook_setup *setup, void **state);
    /* For each request that accounts, rights, rate limits and earlier hooks have let through. A
     * reason goes to the client in the protocol's own refusal, and the request has no effect. */
    const char *(*on_request)(void *state, const struct ramjet_hook_request *request);
    /* Once each request is over, including those that `on_request` never saw, and as a rule on
     * another thread. A reason replaces the reply with a refusal, but undoes nothing. */
    const char *(*on_reply)(void *state, const struct ramjet_hook_reply *reply);
    /* After the last call, if the broker stops in good order. */
    void (*close)(void *state);
};

__attribute__((visibility("default"))) extern const struct ramjet_hook ramjet_hook;

#ifdef __cplusplus
}
#endif

#endif

/* libramjet: a client for Ramjet and Apache RocketMQ.
 *
 *     cc app.c $(pkg-config --cflags --libs ramjet)
 *
 * Threads. Any thread may call any function at any time, except that closing an object must be the
 * last call on it. A client runs one thread of its own, and a consumer one more; both block all
 * signals. The library has no global state, raises no SIGPIPE and prints nothing. Objects do not
 * survive fork().
 *
 * Errors. A function that can fail returns a status, and explains a failure in `error`, which may
 * be NULL.
 *
 * Memory. Arguments are borrowed for the call only, unless a comment says otherwise. In the structs
 * that you fill, zero or NULL chooses the default, so name only the members that you need. */
#ifndef RAMJET_H
#define RAMJET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". */
const char *ramjet_version(void);

/* ---- Errors ---- */

enum ramjet_status {
    RAMJET_OK,
    RAMJET_ERR_INVALID,  /* A bad argument or option, or a message over a limit. */
    RAMJET_ERR_SYSTEM,   /* Out of memory, threads or file descriptors. */
    RAMJET_ERR_TIMEOUT,  /* Nothing came in time. A send may still have been stored. */
    RAMJET_ERR_NETWORK,  /* No connection, or it broke. A send may still have been stored. */
    RAMJET_ERR_TLS,      /* The handshake failed, or the server's certificate is not trusted. */
    RAMJET_ERR_NO_ROUTE, /* No broker has the topic, or the queue. */
    RAMJET_ERR_DENIED,   /* The server wants an account, or other rights. */
    RAMJET_ERR_REFUSED,  /* Any other refusal, by the server or by a hook. */
    RAMJET_ERR_PROTOCOL, /* The server's reply cannot be read. */
    RAMJET_ERR_FULL,     /* The send buffer had no room in time. Nothing was sent. */
    RAMJET_ERR_CLOSED,   /* The client is closing, or the consumer was stopped. */
    RAMJET_END,          /* A reader with `stop_at_end` has delivered everything. */
};

struct ramjet_error {
    enum ramjet_status status;
    int reply_code; /* RocketMQ's code, if a server refused; otherwise 0. */
    char text[320]; /* One line for a person, with no control characters. */
};

/* A short phrase, such as "timed out". */
const char *ramjet_status_text(enum ramjet_status status);

/* ---- Messages ---- */

/* Neither is empty or holds the bytes 0x01 and 0x02. */
struct ramjet_property {
    const char *name;
    const char *value;
};

/* A message to send. It needs a topic, and a body of at least one byte. */
struct ramjet_message {
    const char *topic;
    const void *body;
    size_t body_bytes;
    const char *tag;  /* Consumers can filter by it. */
    const char *keys; /* Words, by any of which the message can be looked up later. */
    const struct ramjet_property *properties; /* Any UNIQ_KEY gives way to the message's new id. */
    size_t property_count;
    int32_t flag; /* Yours: it is stored and delivered untouched. */

    /* Messages take turns over the topic's queues, and move on to another broker if theirs fails.
     * Either of these fixes the queue instead, and such a message is tried only once, so that it
     * cannot overtake or repeat another. */
    const char *order_key; /* Equal keys share a queue, the one that Java's selector would pick. */
    const struct ramjet_queue *queue;

    /* At most one of these holds the message back. */
    int delay_level; /* RocketMQ's levels, from 1 (1 s) to 18 (2 h). */
    int64_t delay_ms;
    int64_t deliver_at_ms; /* Since 1970, like all times here. */
};

/* One of a topic's queues. */
struct ramjet_queue {
    const char *broker; /* Its name. Where you fill it in, NULL means the first by name. */
    int32_t id;
};

/* Where a message was stored. For a batch, where its first message was. */
struct ramjet_receipt {
    char id[33];        /* What consumers see as `id`. It stays the same over retries. */
    char offset_id[57]; /* Names the broker and the place in its log. */
    char broker[128];
    int32_t queue_id;
    int64_t queue_offset;
    /* 0; or 10, 11 or 12 if the broker has the message but could not confirm its flush or its
     * replica in time. */
    int reply_code;
};

/* A message that has arrived. No pointer in it is NULL, and all last until it is given back. */
struct ramjet_received {
    const char *topic;
    const void *body; /* Decompressed. A zero byte follows it. */
    size_t body_bytes;
    const char *id;
    const char *offset_id;
    const char *tag;
    const char *keys;
    const struct ramjet_property *properties; /* All of them, the broker's too. */
    size_t property_count;
    int32_t flag;
    struct ramjet_queue queue;
    int64_t queue_offset;
    int64_t born_ms;
    int64_t stored_ms;
    int32_t retries;  /* How often a consumer has handed it back to be retried. */
    bool undecodable; /* It claims to be compressed but is damaged or huge: `body` is as stored. */
};

/* The property's value, or NULL. */
const char *ramjet_received_property(const struct ramjet_received *message, const char *name);

/* Frees a message. One from a group counts as not processed: see ramjet_ack. Accepts NULL. */
void ramjet_received_free(struct ramjet_received *message);

/* ---- The client ---- */

struct ramjet_client;

enum ramjet_compression {
    RAMJET_COMPRESS_NONE,
    RAMJET_COMPRESS_ZLIB, /* Every RocketMQ client reads this one; only Java reads the others. */
    RAMJET_COMPRESS_LZ4,
    RAMJET_COMPRESS_ZSTD,
};

/* Files are in PEM form. Setting any member switches TLS on. */
struct ramjet_tls {
    bool enabled;
    const char *ca_file;     /* Whom to trust. Default: the system's authorities. */
    const char *cert_file;   /* A client certificate, with its chain. */
    const char *key_file;    /* Its key, with no passphrase. Default: in `cert_file`. */
    const char *server_name; /* What certificates must name. Default: the host that is dialled. */
    bool insecure;           /* Accepts any certificate, and so any impostor. */
};

/* One request to a server that has ended. */
struct ramjet_call {
    const char *address;
    int request_code;
    enum ramjet_status status; /* RAMJET_OK if a reply came, whatever its code. */
    int reply_code;
    uint64_t elapsed_ns;
};

/* Each is optional, may run on several threads at once, and must not block. */
struct ramjet_hooks {
    void *context;
    /* Runs on the sender's thread, on a shallow copy of each message. It may change the copy, with
     * pointers that last until the send function returns, or return false to refuse it. */
    bool (*before_send)(void *context, struct ramjet_message *message);
    /* Runs once for each send or batch that was started. Either `receipt` or `error` is NULL, and
     * both are for a oneway send that was written. */
    void (*after_send)(void *context, const char *topic, const struct ramjet_receipt *receipt,
                       const struct ramjet_error *error);
    /* Runs in ramjet_poll, for the message that it is about to return. */
    void (*on_receive)(void *context, const struct ramjet_received *message);
    void (*after_call)(void *context, const struct ramjet_call *call);
    /* Trouble that the library works around by itself, such as a lost connection. */
    void (*on_trouble)(void *context, const struct ramjet_error *error);
};

struct ramjet_options {
    /* "HOST:PORT", joined by ';' or ','. Default: "127.0.0.1:9876". */
    const char *nameservers;
    const char *access_key; /* With both keys, every request is signed. */
    const char *secret_key;
    struct ramjet_tls tls;
    struct ramjet_hooks hooks;

    const char *client_id;      /* Unique among clients. Default: "HOST@PID#RANDOM". */
    const char *producer_group; /* Default: "DEFAULT_PRODUCER". */
    int timeout_ms;             /* For a request, or a send with all its attempts. Default: 3000. */
    int send_attempts;          /* Default: 3. */
    int route_refresh_ms;       /* Default: 30000. A failure also refreshes the route. */
    size_t send_buffer_bytes;   /* Bounds all sends under way. Default: 8 MiB. */
    enum ramjet_compression compression;
    size_t compress_from_bytes; /* Smaller bodies, and batches, stay as they are. Default: 4096. */
    bool vip_channel;           /* Sends go to the broker's port minus two. */
};

/* Checks the options, which may be NULL, and starts a client. It connects on first use. Returns
 * NULL on failure. */
struct ramjet_client *ramjet_open(const struct ramjet_options *options, struct ramjet_error *error);

/* Waits for the sends under way, each for no longer than its timeout, and frees the client. Close
 * its consumers first. Not for use in a callback. Accepts NULL. */
void ramjet_close(struct ramjet_client *client);

/* ---- Sending ----
 *
 * A topic that does not exist is created by its first message, if the broker allows that. When an
 * attempt fails and is repeated, the message may be stored twice, under one id. A send that may
 * have been stored fails only with RAMJET_ERR_TIMEOUT, RAMJET_ERR_NETWORK or RAMJET_ERR_PROTOCOL.
 *
 * After a broker's FLOW_CONTROL, a topic's sends wait and are tried again, within `timeout_ms`.
 *
 * A send holds its size of the send buffer until it ends. While there is no room, the send
 * functions wait, for `timeout_ms` at most. */

/* Returns once the broker has stored the message. `receipt` may be NULL. */
enum ramjet_status ramjet_send(struct ramjet_client *client, const struct ramjet_message *message,
                               struct ramjet_receipt *receipt, struct ramjet_error *error);

/* Stores all of the messages or none, at consecutive offsets of one queue, which the first of them
 * picks. They share a topic and have no delay. */
enum ramjet_status ramjet_send_batch(struct ramjet_client *client,
                                     const struct ramjet_message *messages, size_t count,
                                     struct ramjet_receipt *receipt, struct ramjet_error *error);

/* Runs on the client's thread, with either `receipt` or `error`. It must not block: it may start
 * more sends with ramjet_send_async, but calls that would wait fail there. */
typedef void ramjet_sent_fn(void *context, const struct ramjet_receipt *receipt,
                            const struct ramjet_error *error);

/* Copies the message and returns. After RAMJET_OK, and only then, `done` runs exactly once; it may
 * be NULL. One thread's messages to one queue are written in order. */
enum ramjet_status ramjet_send_async(struct ramjet_client *client,
                                     const struct ramjet_message *message, ramjet_sent_fn *done,
                                     void *context, struct ramjet_error *error);

/* The same for a batch. */
enum ramjet_status ramjet_send_batch_async(struct ramjet_client *client,
                                           const struct ramjet_message *messages, size_t count,
                                           ramjet_sent_fn *done, void *context,
                                           struct ramjet_error *error);

/* Like ramjet_send_async, but the broker does not answer, so nobody learns if it refuses the
 * message. */
enum ramjet_status ramjet_send_oneway(struct ramjet_client *client,
                                      const struct ramjet_message *message,
                                      struct ramjet_error *error);

/* Waits until no send is under way and all callbacks have returned. A negative `timeout_ms` sets no
 * limit. */
enum ramjet_status ramjet_flush(struct ramjet_client *client, int timeout_ms,
                                struct ramjet_error *error);

/* Sends a message, and waits for its consumer's reply. Free that with ramjet_received_free. */
enum ramjet_status ramjet_request(struct ramjet_client *client,
                                  const struct ramjet_message *message, int timeout_ms,
                                  struct ramjet_received **reply, struct ramjet_error *error);

/* Answers a message that was sent as a request, by any RocketMQ client. */
enum ramjet_status ramjet_reply(struct ramjet_client *client, const struct ramjet_received *request,
                                const void *body, size_t body_bytes, struct ramjet_error *error);

/* ---- Routes ---- */

struct ramjet_broker {
    const char *cluster;
    const char *name;
    const char *address; /* The master's "HOST:PORT", or empty while there is no master. */
    int32_t read_queues; /* 0 if the topic may not be read there. */
    int32_t write_queues;
};

struct ramjet_route {
    const struct ramjet_broker *brokers; /* In the order of their names. */
    size_t broker_count;
};

/* Asks a name server which brokers have the topic. RAMJET_ERR_NO_ROUTE if none has. */
enum ramjet_status ramjet_route_get(struct ramjet_client *client, const char *topic,
                                    struct ramjet_route **route, struct ramjet_error *error);
/* Accepts NULL. */
void ramjet_route_free(struct ramjet_route *route);

/* ---- Consuming ---- */

/* A member of a group, or a reader. Both fetch ahead, and deliver through ramjet_poll. */
struct ramjet_consumer;

struct ramjet_subscription {
    const char *topic;
    const char *tags; /* Such as "paid || shipped". Default: every message. */
    const char *sql;  /* Or a condition on properties, such as "total > 100". */
};

enum ramjet_from {
    RAMJET_FROM_FIRST,  /* The oldest message that is kept. */
    RAMJET_FROM_END,    /* Only new messages, after the last `position` of each queue. */
    RAMJET_FROM_TIME,   /* The first that was stored at or after the time `position`. */
    RAMJET_FROM_OFFSET, /* The queue offset `position`. Only for a reader. */
};

struct ramjet_consumer_options {
    const char *group;
    /* Every member of a group must have the same. */
    const struct ramjet_subscription *subscriptions;
    size_t subscription_count;
    enum ramjet_from from; /* Applies to a queue in which the group has committed nothing. */
    int64_t position;
    int commit_interval_ms; /* Default: 1000. */
    int max_retries;        /* Then ramjet_retry makes a dead letter. Default: 16. */
    size_t prefetch_bytes;  /* Fetching pauses while this much awaits a poll. Default: 16 MiB. */
};

/* Joins a group, whose members share the queues as Java's do by default, so the two can be mixed.
 * A topic need not exist yet. One client can be in many groups, but in each only once. Returns NULL
 * on failure. */
struct ramjet_consumer *ramjet_consumer_open(struct ramjet_client *client,
                                             const struct ramjet_consumer_options *options,
                                             struct ramjet_error *error);

struct ramjet_reader_options {
    struct ramjet_subscription subscription;
    const struct ramjet_queue *queue; /* Default: all of the topic's queues. */
    enum ramjet_from from;
    int64_t position;
    bool stop_at_end;  /* Reads only what is there now, and then polls give RAMJET_END. */
    const char *group; /* The name under which rights are checked. Default: "TOOLS_CONSUMER". */
    size_t prefetch_bytes;
};

/* Reads a topic without joining a group or committing anything. The topic need not exist yet,
 * unless `stop_at_end` or `queue` is set. Returns NULL on failure. */
struct ramjet_consumer *ramjet_reader_open(struct ramjet_client *client,
                                           const struct ramjet_reader_options *options,
                                           struct ramjet_error *error);

/* Takes the next message; those of one queue come in order. RAMJET_ERR_TIMEOUT if none comes within
 * `timeout_ms`, where a negative one sets no limit. A refusal that needs a person, such as missing
 * rights or a bad filter, is returned here too; the consumer keeps trying, so you may poll on.
 *
 * Give each message back, from any thread, with one of ramjet_ack, ramjet_retry and
 * ramjet_received_free. */
enum ramjet_status ramjet_poll(struct ramjet_consumer *consumer, int timeout_ms,
                               struct ramjet_received **message, struct ramjet_error *error);

/* Marks the message as processed, and frees it. Messages can be acknowledged in any order. The
 * group's offset in a queue never passes one that is not, so after a crash or a rebalance that one
 * and those behind it come again: delivery is at least once. */
void ramjet_ack(struct ramjet_received *message);

/* Has the broker deliver the message to the group again later, and then acknowledges it. A
 * `delay_level` of 0 waits longer each time, from 10 s up; -1 makes it a dead letter at once. After
 * a failure the message is still yours. */
enum ramjet_status ramjet_retry(struct ramjet_received *message, int delay_level,
                                struct ramjet_error *error);

/* Commits what is acknowledged now, and waits for the brokers. This also happens by itself: at
 * intervals, when a queue goes to another member, and on closing. */
enum ramjet_status ramjet_commit(struct ramjet_consumer *consumer, struct ramjet_error *error);

/* How many of the topic's queues the consumer reads at present. */
size_t ramjet_consumer_queue_count(struct ramjet_consumer *consumer, const char *topic);

/* Makes every poll, now and later, return RAMJET_ERR_CLOSED. Messages can still be given back. */
void ramjet_consumer_stop(struct ramjet_consumer *consumer);

/* Commits, leaves the group and frees the consumer, whatever it returns: a failure means that some
 * acknowledged messages will come again. Messages that you still hold stay valid, but acknowledging
 * them no longer counts. Not for use in a callback. Accepts NULL. */
enum ramjet_status ramjet_consumer_close(struct ramjet_consumer *consumer,
                                         struct ramjet_error *error);

#ifdef __cplusplus
}
#endif

#endif

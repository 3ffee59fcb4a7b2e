/* A client's own thread: it runs the tasks that other threads post, and makes every request.
 * Unless a function says otherwise, only that thread calls it. */
#pragma once
#include <sys/queue.h>

#include "codec/client/calls.h"
#include "codec/client/request.h"
#include "codec/client/tls.h"
#include "tools/libramjet/ramjet.h"
#include "tools/libramjet/threads.h"

struct rj_engine;
struct rj_server;

struct rj_task {
    STAILQ_ENTRY(rj_task) posted;
    void (*run)(struct rj_task *task);
};

STAILQ_HEAD(rj_task_list, rj_task);
TAILQ_HEAD(rj_exchange_list, rj_exchange);

/* One request and its outcome. Its owner embeds it, and keeps it in place until `done`. */
struct rj_exchange {
    /* Called when the request's turn to be written comes. */
    void (*describe)(struct rj_exchange *exchange, struct rj_ask *ask);
    /* Gets a reply, whatever its code, or an error; or neither once a oneway request is written. */
    void (*done)(struct rj_exchange *exchange, const struct rj_command *reply,
                 const struct ramjet_error *error);
    struct rj_server *server; /* The one that was called last. */

    TAILQ_ENTRY(rj_exchange) queued;
    struct rj_exchange_list *queue; /* The list that it is on, if any. */
    uint64_t started_ns;
    uint64_t deadline_ns;
    size_t nameservers_left; /* To try after this one. */
    int32_t opaque;
    bool written; /* The server may have seen the latest call. */
};

/* What the engine tells its owner. */
struct rj_engine_events {
    /* A server's own request. Returns the code of the reply. */
    int32_t (*asked)(struct rj_engine_events *events, const struct rj_command *request);
    /* A connection that was ready has ended. */
    void (*lost)(struct rj_engine_events *events);
    /* It has done all that it can for now. */
    void (*rested)(struct rj_engine_events *events);
};

enum rj_alertness {
    RJ_AWAKE,
    RJ_DOZING, /* It will look at its tasks within a millisecond. */
    RJ_ASLEEP,
};

struct rj_engine {
    /* Set by the owner before the start, and constant from then on. */
    struct rj_engine_events *events;
    struct ramjet_hooks hooks;
    struct rj_voice voice;
    struct rj_trust *trust; /* NULL for no TLS. */
    uint64_t timeout_ns;

    struct rj_server **nameservers;
    size_t nameserver_count;
    pthread_t thread;
    bool started;
    int epoll;
    int bell;

    struct rj_time now;
    struct rj_calls *calls;
    SLIST_HEAD(, rj_server) servers;
    STAILQ_HEAD(, rj_server) stirred;    /* Those that may have something to write. */
    struct rj_exchange_list turned_away; /* For lack of room in `calls`. */
    size_t nameserver_at;
    struct rj_callee nobody; /* Of pauses. */

    RJ_CACHE_ALIGNED pthread_mutex_t lock; /* Guards the rest. */
    struct rj_task_list tasks;
    enum rj_alertness alertness;
    bool streaming; /* A task was posted that is in no hurry. */
    bool stopping;
};

/* The owner's thread calls these two, on a zeroed engine; the second also after a failure. It fails
 * the exchanges that remain, whose `done` must then start no other. */
enum ramjet_status rj_engine_start(struct rj_engine *engine, const char *nameservers,
                                   struct ramjet_error *error);
void rj_engine_stop(struct rj_engine *engine);

/* Any thread. Tasks run in order. One that is not `urgent`, in a stream of such, may wait a
 * millisecond so that many share one wake-up. */
void rj_engine_post(struct rj_engine *engine, struct rj_task *task, bool urgent);
/* Any thread. Ends that wait. */
void rj_engine_hurry(struct rj_engine *engine);

/* Any thread. Fails if it is the engine's own, which must never wait for itself. */
enum ramjet_status rj_engine_may_wait(const struct rj_engine *engine, struct ramjet_error *error);
/* Any thread. Passes the error to the application's hook. */
void rj_engine_report(const struct rj_engine *engine, const struct ramjet_error *error);

/* The server at `address` with its port lowered by `port_shift`. It lasts as long as the engine. */
struct rj_server *rj_engine_server(struct rj_engine *engine, const char *address, int port_shift,
                                   struct ramjet_error *error);

/* Starts an exchange, whose `done` runs once, and never within this call. A NULL `server` means the
 * name servers in turn, until one answers. */
void rj_engine_call(struct rj_engine *engine, struct rj_exchange *exchange,
                    struct rj_server *server, uint64_t deadline_ns);

/* Runs `done`, with neither a reply nor an error, at that time unless the engine has stopped. False
 * if there is no room for it. */
bool rj_engine_pause(struct rj_engine *engine, struct rj_exchange *pause, uint64_t until_ns);

/* For servers: ends an exchange that has left `calls`. */
void rj_engine_end(struct rj_engine *engine, struct rj_exchange *exchange,
                   const struct rj_command *reply, const struct ramjet_error *error);

static inline void rj_exchange_enqueue(struct rj_exchange *exchange, struct rj_exchange_list *queue)
{
    exchange->queue = queue;
    TAILQ_INSERT_TAIL(queue, exchange, queued);
}

static inline void rj_exchange_dequeue(struct rj_exchange *exchange)
{
    if (exchange->queue != NULL) {
        TAILQ_REMOVE(exchange->queue, exchange, queued);
        exchange->queue = NULL;
    }
}

/* Takes the first off the list, or returns NULL. */
static inline struct rj_exchange *rj_exchange_take(struct rj_exchange_list *queue)
{
    struct rj_exchange *first = TAILQ_FIRST(queue);
    if (first != NULL) {
        TAILQ_REMOVE(queue, first, queued);
        first->queue = NULL;
    }
    return first;
}

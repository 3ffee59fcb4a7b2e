/* WebSocket and SockJS as a transport of STOMP streams. Thread: one I/O core for each.
 *
 * It takes the connections of the web listeners, speaks HTTP on them, and offers its host a stream
 * for each WebSocket and each SockJS session. A session's requests may arrive on any core, and are
 * passed to the one that its id picks.
 *
 * Its transport has `adopt`, `reject`, `pause`, `resume`, `flush`, `close`, `step` and
 * `prepare_sleep`, and raises events through each stream's `events`. A stream's output must always
 * end with a whole frame or a heart-beat. */
#pragma once
#include "dataplane/core/inbox.h"
#include "dataplane/net/admission.h"
#include "dataplane/net/transport.h"

#define RJ_WEB_LIST_BYTES 1024

/* Lists as codec/web/origin.h takes them. */
struct rj_web_settings {
    char origins[RJ_WEB_LIST_BYTES];
    char hosts[RJ_WEB_LIST_BYTES];
};

struct rj_web;

/* All is borrowed. */
struct rj_web_host {
    const struct rj_web_settings *settings;
    struct rj_web *const *webs; /* Of all cores. They exist before any takes a turn. */
    unsigned count;
    unsigned number;
    uint64_t seed; /* Secret, and the same on all cores. */
    struct rj_doorbell *bell;
    struct rj_pool *pool;
    /* Each connection that it takes has entered, and so has each stream that it offers. Whoever
     * adopts a stream leaves for it. */
    struct rj_admission *admission;
    /* Must adopt or reject the stream at once. */
    void (*offer)(void *context, const struct rj_incoming *incoming);
    void *context;
};

RJ_MUST_USE enum rj_err rj_web_create(const struct rj_web_host *host, struct rj_web **out);
/* No core runs any more. Releases what other cores have sent it. Accepts NULL. */
void rj_web_abandon(struct rj_web *web);
/* Accepts NULL. */
void rj_web_destroy(struct rj_web *web);

struct rj_transport *rj_web_transport(struct rj_web *web);

/* Adopts or rejects a connection of `below`, whose events must go on to each stream's `events`. */
RJ_MUST_USE enum rj_err rj_web_take(struct rj_web *web, struct rj_transport *below,
                                    const struct rj_incoming *incoming);

/* From now on it opens nothing, and closes all that carries no stream. */
void rj_web_stop(struct rj_web *web);
/* After that: closes its connections, whatever they have yet to send. */
void rj_web_cut(struct rj_web *web);
/* True when it has no connection and no session. */
bool rj_web_is_empty(const struct rj_web *web);

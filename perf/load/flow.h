/* A stream of one kind of request over a set of connections. It paces the requests, matches their
 * replies and times them out; a workload embeds it and says what they are. */
#pragma once
#include <sys/queue.h>

#include "perf/load/link.h"
#include "perf/load/pacer.h"
#include "perf/load/session.h"
#include "perf/load/tally.h"

struct rj_flow;

struct rj_flow_link {
    struct rj_link link;
    struct rj_flow *flow;
    STAILQ_ENTRY(rj_flow_link) next_offered;
    bool offered;
};

struct rj_workload {
    /* Whether the connection could carry another request now. */
    bool (*wants)(struct rj_flow *flow, struct rj_flow_link *on);
    /* Adds one request to the link, with an opaque from rj_flow_call. */
    void (*request)(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns);
    void (*reply)(struct rj_flow *flow, const struct rj_command *reply,
                  union rj_call_context context);
    void (*destroy)(struct rj_flow *flow);
    /* A workload on Kafka's protocol has this in place of `reply`. */
    void (*response)(struct rj_flow *flow, struct rj_slice frame, union rj_call_context context);
    /* And one on STOMP or NATS this, which takes all that the link has read. */
    void (*take)(struct rj_flow *flow, struct rj_link *link);
};

struct rj_flow {
    const struct rj_workload *workload;
    struct rj_session *session;
    struct rj_flow_link *links;
    size_t link_count;
    STAILQ_HEAD(, rj_flow_link) offered; /* Links that may want a request, in turn. */
    struct rj_flow_link *serving;        /* The one whose replies are being handled. */
    struct rj_calls *calls;
    uint64_t patience_ns; /* For a reply. */
    struct rj_time now;
    struct rj_pacer pacer;
    struct rj_tally tally;
    struct rj_histogram
        lateness_ns; /* At a fixed rate, from when a request was due to its write. */
};

/* Connects a zeroed flow to the session's broker. Each link has at most `window` requests in
 * flight, of `head_bytes` each. Destroy the flow even after a failure. */
RJ_MUST_USE bool rj_flow_open(struct rj_flow *flow, const struct rj_workload *workload,
                              struct rj_session *session, size_t link_count, size_t window,
                              size_t head_bytes);
/* Destroys the workload around it too. Accepts NULL. */
void rj_flow_destroy(struct rj_flow *flow);

void rj_flow_start(struct rj_flow *flow, struct rj_pacer pacer);

/* For workloads: whether the link has fewer than --window requests in flight. */
bool rj_flow_has_window(struct rj_flow *flow, struct rj_flow_link *on);
/* For workloads: registers the request that is being added, and returns its opaque. */
int32_t rj_flow_call(struct rj_flow *flow, struct rj_flow_link *on, union rj_call_context context);
/* For workloads with `take`: ends the call that a reply answers. False with a problem. */
RJ_MUST_USE bool rj_flow_end_call(struct rj_flow *flow, struct rj_link *link, int32_t opaque,
                                  struct rj_call *call);
/* For workloads: the link may want a request again. A reply does this for its own link. */
void rj_flow_offer(struct rj_flow_link *link);

/* Sends what is due, and checks deadlines. Returns when to call it again, or RJ_NEVER. */
uint64_t rj_flow_step(struct rj_flow *flow);
/* Handles a flow's socket that the network listed as ready. */
void rj_flow_serve(struct rj_net_socket *socket);

/* True once nothing is in flight and nothing more will start. */
bool rj_flow_finished(const struct rj_flow *flow);
/* Counts what is in flight or overdue as failed. */
void rj_flow_break_off(struct rj_flow *flow);

/* The client's side of NATS's protocol: a session with an inbox, and the replies that reach it. */
#pragma once
#include "perf/load/flow.h"

/* Bounds a CONNECT with a SUB and the request for a stream, and a PUB up to its payload. */
#define RJ_LOAD_NATS_HEAD_BYTES 1024

/* The payload borrows from the link. */
struct rj_load_nats_reply {
    int32_t id;
    struct rj_slice payload;
};

/* Opens a session on each link, and creates the stream if the options call for that. */
RJ_MUST_USE bool rj_load_nats_connect(struct rj_flow *flow);

/* Adds the subject at which `link` takes the reply to request `id`. */
void rj_load_nats_put_inbox(struct rj_flow_link *link, int32_t id);

/* Takes the next whole reply, and answers any PING. False when there is none, which may come with a
 * problem. */
RJ_MUST_USE bool rj_load_nats_next(struct rj_flow *flow, struct rj_link *link,
                                   struct rj_load_nats_reply *out);

bool rj_load_nats_is_error(const struct rj_load_nats_reply *reply);

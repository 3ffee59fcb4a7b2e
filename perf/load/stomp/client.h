/* What the STOMP workloads share: sessions on a flow's links, and the frames that come back. */
#pragma once
#include "perf/load/flow.h"

/* Bounds a CONNECT with a SUBSCRIBE, and what varies in the headers of a SEND. */
#define RJ_LOAD_STOMP_HEAD_BYTES 512

/* Slices borrow from the link. */
struct rj_load_stomp_frame {
    struct rj_slice head; /* From the command to the blank line. */
    struct rj_slice body;
};

/* Opens a session on each link, and with `subscribes` spreads them over the destinations. */
RJ_MUST_USE bool rj_load_stomp_connect(struct rj_flow *flow, bool subscribes);

/* Adds the line that names destination `index`: a topic for `e2e`, and otherwise a queue. */
void rj_load_stomp_put_destination(struct rj_builder *out, const struct rj_load_options *options,
                                   size_t index);

/* Takes the next whole frame. False when there is none, which may come with a problem. */
RJ_MUST_USE bool rj_load_stomp_next(struct rj_flow *flow, struct rj_link *link,
                                    struct rj_load_stomp_frame *out);

/* `line_start` is a line feed, the header's name and a colon. Empty if the frame has none. */
struct rj_slice rj_load_stomp_header(const struct rj_load_stomp_frame *frame,
                                     struct rj_slice line_start);

/* Ends the run over a frame that should not have come. Returns false. */
bool rj_load_stomp_reject(struct rj_flow *flow, const struct rj_load_stomp_frame *frame);

/* One connection to a server: writes requests in batches, and cuts what it reads into frames. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/cursor.h"
#include "codec/client/calls.h"
#include "codec/client/frames.h"
#include "perf/load/net.h"

/* Starts zeroed, and stays in place while it is open. */
struct rj_link {
    struct rj_net_socket socket;
    struct rj_net *net; /* NULL unless it is open. */
    struct rj_callee callee;

    /* The batch. Requests are written into `heads`; their long bodies stay where they are. */
    struct rj_builder heads;
    struct iovec *pieces;
    size_t piece_count;
    size_t pieces_written;
    size_t heads_listed; /* The bytes of `heads` that `pieces` covers. */
    size_t room;         /* In requests. */
    size_t batch_requests;

    struct rj_frames input;

    struct rj_cipher *cipher; /* With TLS. A batch is then sealed whole, and written from here. */
    struct rj_builder sealed;
    size_t sealed_written;
};

/* `max_requests` is the most that will be in flight, each with at most `head_bytes` before its
 * shared part. */
RJ_MUST_USE bool rj_link_open(struct rj_link *link, struct rj_net *net, const char *address,
                              size_t max_requests, size_t head_bytes, uint64_t timeout_ns,
                              struct rj_problem *problem);
/* Accepts a link that is not open. */
void rj_link_close(struct rj_link *link);

/* Ends the request that was added to `heads` with `shared`, which may be empty and is borrowed for
 * as long as the link is open. The link must have had `room`. */
void rj_link_end_request(struct rj_link *link, struct rj_slice shared);

/* Writes as much of the batch as the network takes. All of its room returns once that is all. */
RJ_MUST_USE bool rj_link_flush(struct rj_link *link, struct rj_problem *problem);

/* Reads once. Frames that were taken before are no longer valid. */
RJ_MUST_USE bool rj_link_fill(struct rj_link *link, struct rj_problem *problem);

/* What has been read, and not yet taken by a move of `input.start`. */
static inline struct rj_slice rj_link_unread(const struct rj_link *link)
{
    return rj_slice_after(rj_slice_of(link->input.data, link->input.end), link->input.start);
}

/* Takes the next whole reply, passing over the server's own requests. False when there is none,
 * which may come with a problem. */
RJ_MUST_USE bool rj_link_next_reply(struct rj_link *link, struct rj_command *out,
                                    struct rj_problem *problem);

/* The same for Kafka's protocol. */
RJ_MUST_USE bool rj_link_next_response(struct rj_link *link, struct rj_slice *frame,
                                       struct rj_problem *problem);

static inline int32_t rj_link_correlation_id(struct rj_slice frame)
{
    return (int32_t)rj_load_be32(frame.data + 4);
}

/* For the only open link: writes, waits for the network, and reads. False after a problem, or once
 * the deadline has passed. */
RJ_MUST_USE bool rj_link_await(struct rj_link *link, uint64_t deadline_ns,
                               struct rj_problem *problem);

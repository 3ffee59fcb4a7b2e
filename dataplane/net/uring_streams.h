/* The connected sockets of the io_uring transport. Thread: the I/O core.
 *
 * A stream receives in one of two lanes, and moves between them as its traffic changes.
 * In the light lane a multishot receive fills small buffers, so a request costs no submission and
 * thousands of connections share little memory. In the bulk lane a stream gets one large buffer at
 * a time and then goes to the back of the queue, so few frames straddle buffers and no sender takes
 * more than its turn. */
#pragma once
#include <sys/queue.h>

#include "dataplane/net/uring_buffers.h"

TAILQ_HEAD(rj_uring_socket_queue, rj_uring_socket);

struct rj_uring_lane {
    struct rj_uring_buffers buffers;
    struct rj_uring_socket_queue waiting; /* To start a receive. */
};

struct rj_uring_streams {
    struct rj_reactor *reactor;
    const struct rj_stream_events *events;
    struct rj_uring_lane light;
    struct rj_uring_lane bulk;
    struct rj_uring_socket_queue flushed;
    struct rj_uring_socket_queue finished; /* Closed, and no longer known to the kernel. */
    struct rj_pool *gathers;
    bool frugal; /* Each receive takes one light buffer. */
    unsigned count;
    uint64_t relax_at_ns;
};

/* Needs rj_uring_streams_fini after a failure too. */
RJ_MUST_USE enum rj_err rj_uring_streams_init(struct rj_uring_streams *streams,
                                              struct rj_reactor *reactor, uint64_t buffer_bytes,
                                              const struct rj_stream_events *events);
void rj_uring_streams_fini(struct rj_uring_streams *streams);

/* Takes `fd` on RJ_OK. */
RJ_MUST_USE enum rj_err rj_uring_streams_adopt(struct rj_uring_streams *streams, int fd,
                                               struct rj_stream *stream);
/* Delivers a batch of `closed` events, and returns how many. */
unsigned rj_uring_streams_step(struct rj_uring_streams *streams, uint64_t now_ns);
/* Stages the sends and receives that are due. */
void rj_uring_streams_finish_turn(struct rj_uring_streams *streams);
/* True when another turn would do something without any new completion. */
bool rj_uring_streams_have_work(const struct rj_uring_streams *streams);

/* The calls of struct rj_transport with the same names. */
void rj_uring_stream_pause(struct rj_transport *transport, struct rj_stream *stream);
void rj_uring_stream_resume(struct rj_transport *transport, struct rj_stream *stream);
void rj_uring_stream_flush(struct rj_transport *transport, struct rj_stream *stream);
void rj_uring_stream_close(struct rj_transport *transport, struct rj_stream *stream);

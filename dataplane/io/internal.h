/* What the files of the I/O role share. */
#pragma once
#include "codec/client/calls.h"
#include "dataplane/core/plant.h"
#include "dataplane/io/io.h"
#include "store/base/map.h"

/* Frames that are in flight, on one connection and on the role. Together they stay below what the
 * log takes at once, so senders are held back here, where waiting costs no copy. */
#define RJ_CONNECTION_FRAME_BYTES (16 * RJ_MIB)
#define RJ_IO_FRAME_BYTES (24 * RJ_MIB)
/* A connection with this much output, bulk replies aside, is not read. */
#define RJ_CONNECTION_OUTPUT_BYTES (2 * RJ_MIB)

/* The requests in flight on a connection of an ordered protocol. */
struct rj_order_line {
    struct rj_request *first;
    struct rj_request *last;
    struct rj_request *next; /* It starts when those have been answered. */
    uint64_t path;           /* Of the newest. */
    bool blocked;            /* No further frame may be decoded. */
};

struct rj_connection {
    struct rj_map_node node; /* By the peer's id. */
    struct rj_stream stream;
    struct rj_io *io;
    struct rj_transport *transport;
    unsigned listener;

    /* Received and not yet decoded. */
    struct rj_input *first_input;
    struct rj_input *last_input;
    uint32_t consumed;    /* Of the first input. */
    uint64_t input_bytes; /* Of them all. */
    /* A frame that came in pieces: its first bytes, until they give its size, and then a block. */
    uint8_t hint_bytes;
    uint8_t hint[RJ_FRAME_HINT_BYTES];
    struct rj_block *assembly;
    size_t assembly_bytes;
    uint64_t assembly_started_ns;
    uint32_t turn_bytes;    /* Of a large one that is being filled, or 0. */
    bool assembly_is_sized; /* Otherwise `assembly_bytes` is only the room for it so far. */

    uint32_t in_flight;
    uint32_t waiting;     /* The credit that those which may wait have drawn. */
    uint64_t frame_bytes; /* Of the others. */
    uint64_t bulk_bytes;  /* In the output. */
    struct rj_requests held;
    struct rj_order_line order;
    struct rj_callee callee;

    uint64_t active_ns;
    uint64_t heard_ns;
    uint64_t opened_ns;
    uint64_t output_moved_ns;
    bool ready;   /* On the role's list of those with input and credit. */
    bool touched; /* On the role's list of those to review. */
    bool wrote;   /* The transport has yet to hear of new output. */
    bool paused;
    bool kept;      /* It is not closed for being idle. */
    bool hungry;    /* On the role's list of those that need a block for a large frame. */
    bool followed;  /* The dispatchers must hear of its end. */
    bool finished;  /* The peer sends no more. */
    bool dismissed; /* It takes no more requests, and closes once its output has left. */
    bool closing;
    bool closed;
    TAILQ_ENTRY(rj_connection) ready_line;
    TAILQ_ENTRY(rj_connection) hungry_line;
    STAILQ_ENTRY(rj_connection) touched_line;

    RJ_CACHE_ALIGNED struct rj_peer peer;
    struct rj_request farewell;
};

struct rj_io {
    struct rj_station station;
    struct rj_plant *plant;
    struct rj_transport *transport;
    struct rj_transport *dpdk; /* Or NULL. */
    struct rj_transport *tls;  /* Or NULL. It lies on those two. */
    struct rj_tls_listener below_tls[RJ_MAX_LISTENERS];
    struct rj_web *web;
    struct rj_inbox newcomers;
    unsigned next_io[RJ_MAX_LISTENERS]; /* To which a listener deals its next connection. */
    uint64_t serial;

    struct rj_map connections;
    unsigned open_count; /* Those of which the transport has not let go. */
    TAILQ_HEAD(, rj_connection) ready;
    STAILQ_HEAD(, rj_connection) touched;
    TAILQ_HEAD(, rj_connection) hungry;
    uint64_t turn_bytes;    /* Of all connections. */
    bool scarce;            /* The pool is well overdrawn. */
    uint64_t shed_at_bytes; /* What the pool held after the last look for connections to shed. */

    /* The requests: those never used, and a stack of free ones, so that few stay warm. */
    struct rj_request *requests;
    uint32_t used_count;
    uint32_t free_count;
    struct rj_request **free_requests;
    uint32_t in_flight;
    uint32_t waiting;
    uint32_t lent_inputs;
    uint64_t frame_bytes;

    struct rj_calls *calls;
    uint64_t inspected_ns;
    uint64_t give_up_ns; /* Once stopping. */
    bool unflushed;
    struct rj_io_counters counters;
};

/* io.c */
void rj_io_flush_links(struct rj_io *io);

static inline bool rj_io_is_draining(const struct rj_io *io)
{
    return io->give_up_ns != RJ_NEVER;
}

static inline bool rj_io_has_credit(const struct rj_io *io)
{
    uint32_t max_requests = io->plant->settings.max_requests;
    return io->in_flight < max_requests && io->lent_inputs < max_requests &&
           io->frame_bytes < RJ_IO_FRAME_BYTES;
}

/* acceptor.c */
RJ_MUST_USE enum rj_err rj_acceptor_listen(struct rj_io *io);
void rj_acceptor_on_incoming(void *context, const struct rj_incoming *incoming);
void rj_acceptor_on_web_stream(void *context, const struct rj_incoming *incoming);
unsigned rj_acceptor_step(struct rj_io *io);
/* Gives back what a connection counted for in the limits. */
void rj_acceptor_release(struct rj_io *io, unsigned listener, const struct rj_address *remote);

/* connection.c */
RJ_MUST_USE enum rj_err rj_connection_open(struct rj_io *io, struct rj_transport *transport,
                                           const struct rj_incoming *incoming);
void rj_connection_close(struct rj_connection *conn, enum rj_close_reason reason);
void rj_connection_destroy(struct rj_connection *conn);
struct rj_connection *rj_connection_find(const struct rj_io *io, uint64_t peer_id);
/* Has rj_connection_review look at it before the turn ends. */
static inline void rj_connection_touch(struct rj_connection *conn)
{
    if (!conn->touched) {
        conn->touched = true;
        STAILQ_INSERT_TAIL(&conn->io->touched, conn, touched_line);
    }
}
/* Sends, pauses, resumes, closes or frees it, as its state now calls for. */
void rj_connection_review(struct rj_connection *conn);
void rj_connection_set_ready(struct rj_connection *conn, bool ready);
/* Closes it if it is idle, or sits on a kind of memory that is short. */
void rj_connection_inspect(struct rj_connection *conn, bool short_for_replies,
                           bool short_for_frames);
/* The broker is stopping: it takes no more requests, and closes once its replies are out. */
void rj_connection_drain(struct rj_connection *conn);
/* The same for one connection, whose later replies are dropped. */
void rj_connection_dismiss(struct rj_connection *conn);

static inline bool rj_connection_has_credit(const struct rj_connection *conn)
{
    return conn->in_flight < conn->io->plant->settings.max_requests / 2 &&
           conn->frame_bytes < RJ_CONNECTION_FRAME_BYTES &&
           conn->stream.output.bytes < conn->bulk_bytes + RJ_CONNECTION_OUTPUT_BYTES &&
           TAILQ_EMPTY(&conn->held) && !conn->hungry && !conn->order.blocked;
}

static inline struct rj_connection *rj_connection_of(const struct rj_request *req)
{
    return RJ_CONTAINER_OF(req->peer, struct rj_connection, peer);
}

/* intake.c */
void rj_intake_add(struct rj_connection *conn, struct rj_input *input);
/* Copies the connection's input out of the shared buffers. */
void rj_intake_unshare(struct rj_connection *conn);
void rj_intake_discard(struct rj_connection *conn);
/* Gives hungry connections their blocks, in the order in which they asked. */
void rj_intake_feed(struct rj_io *io);
/* The request is over: its credit comes back. */
void rj_intake_retire(struct rj_request *req);

static inline void rj_io_dispatch(struct rj_io *io, struct rj_request *req)
{
    rj_link_send(rj_plant_inbound(io->plant, io->station.number, req->owner), RJ_MESSAGE_REQUEST,
                 req);
}

/* pressure.c */
/* Keeps the pool within twice its budget: slows input first, and then closes those that hold most.
 */
void rj_pressure_relieve(struct rj_io *io);
/* Lets input flow freely again, once the pool has recovered and no frame waits for it. */
void rj_pressure_ease(struct rj_io *io);

/* order.c */
/* Takes a request that has been admitted. True if it has gone to its `owner` at once. */
bool rj_order_submit(struct rj_connection *conn, struct rj_request *req);
/* Takes a request that is done, and ends those whose turn has come. */
void rj_order_finish(struct rj_connection *conn, struct rj_request *req);

/* outlet.c */
/* Sends the reply, and retires the request. */
void rj_outlet_end_request(struct rj_request *req);
/* Room at the end of its output, or NULL and the connection closes. */
uint8_t *rj_outlet_reserve(struct rj_connection *conn, size_t bytes);
unsigned rj_outlet_step(struct rj_io *io);
/* Takes the frame in `answer`, a request that is otherwise unused, to the call that awaits it. */
void rj_outlet_on_answer(struct rj_request *answer, int32_t opaque);
void rj_outlet_end_call(struct rj_io *io, struct rj_request *req, enum rj_err result);

static inline struct rj_transport *rj_io_transport_of(const struct rj_io *io, unsigned listener)
{
    return io->plant->settings.listeners[listener].dpdk ? io->dpdk : io->transport;
}

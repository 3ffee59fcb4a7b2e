#include "dataplane/net/uring_streams.h"

#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/base/assert.h"

#define LIGHT_BUFFER_BYTES (8 * RJ_KIB)
/* With its header, a copy of this much fills a block of 4 KiB. */
#define FRUGAL_RECEIVE_BYTES 4032U
#define LIGHT_MIN_STOCK 64U
#define BULK_BUFFER_BYTES (512 * RJ_KIB)
#define BULK_MIN_STOCK 1U
/* After this many small receives in a row, a stream goes back to the light lane. */
#define BULK_PATIENCE 16U
/* What one turn starts in each lane. */
#define RECEIVE_BATCH 64U
#define RECEIVE_BATCH_BYTES RJ_MIB
#define WIDEN_AT_INPUT_BYTES (48 * RJ_KIB)
#define WIDE_WINDOW_BYTES (4 * RJ_MIB)
#define RELAX_INTERVAL_NS (100 * RJ_NS_PER_MS)
/* The kernel copies a send on this core, so its size bounds how long the others wait. */
#define MAX_SEND_BYTES (512 * RJ_KIB)
#define MAX_SEND_PIECES 64U
#define GATHER_CACHE_BYTES (256 * RJ_KIB)
#define CLOSE_BATCH 64U

struct rj_uring_socket {
    struct rj_uring_streams *streams;
    struct rj_stream *stream;
    int fd;
    bool paused;
    bool input_ended;
    bool broken;
    bool closed;

    struct rj_completion received;
    struct rj_uring_lane *receiving; /* The lane of the receive in flight, if there is one. */
    bool cancelling;
    bool widened;
    uint32_t last_input_bytes;
    unsigned bulk_credit;                /* Above 0, the next receive is in the bulk lane. */
    struct rj_uring_socket_queue *queue; /* A lane's, or `finished`, or none. */
    TAILQ_ENTRY(rj_uring_socket) link;

    struct rj_completion sent;
    bool sending;
    bool flushed;
    struct rj_block *gather; /* Holds the `struct gather` of the send in flight, if it needs one. */
    TAILQ_ENTRY(rj_uring_socket) flush_link;
};

struct gather {
    struct msghdr message;
    struct iovec pieces[];
};

static void move_to(struct rj_uring_socket *socket, struct rj_uring_socket_queue *queue)
{
    if (socket->queue == queue) {
        return;
    }
    if (socket->queue != NULL) {
        TAILQ_REMOVE(socket->queue, socket, link);
    }
    socket->queue = queue;
    if (queue != NULL) {
        TAILQ_INSERT_TAIL(queue, socket, link);
    }
}

static bool is_live(const struct rj_uring_socket *socket)
{
    return !socket->closed && !socket->broken;
}

/* The lane in which the socket should be receiving, or NULL. */
static struct rj_uring_lane *wanted_lane(const struct rj_uring_socket *socket)
{
    if (!is_live(socket) || socket->paused || socket->input_ended) {
        return NULL;
    }
    struct rj_uring_streams *streams = socket->streams;
    return socket->bulk_credit > 0 && !streams->frugal ? &streams->bulk : &streams->light;
}

/* Follows every change of state. A socket has one receive at a time, which keeps its bytes in
 * order, so a receive that no longer fits is cancelled and its last completion awaited. */
static void settle(struct rj_uring_socket *socket)
{
    struct rj_uring_lane *lane = wanted_lane(socket);
    if (socket->receiving != NULL) {
        if (socket->receiving != lane && !socket->cancelling) {
            socket->cancelling = true;
            rj_reactor_cancel(socket->streams->reactor, &socket->received);
        }
    } else if (socket->closed && !socket->sending) {
        move_to(socket, &socket->streams->finished);
    } else {
        move_to(socket, lane != NULL ? &lane->waiting : NULL);
    }
}

static void set_flushed(struct rj_uring_socket *socket, bool flushed)
{
    if (flushed && !socket->flushed) {
        TAILQ_INSERT_TAIL(&socket->streams->flushed, socket, flush_link);
    } else if (!flushed && socket->flushed) {
        TAILQ_REMOVE(&socket->streams->flushed, socket, flush_link);
    }
    socket->flushed = flushed;
}

static void break_stream(struct rj_uring_socket *socket, int error)
{
    if (is_live(socket)) {
        socket->broken = true;
        set_flushed(socket, false);
        socket->streams->events->ended(socket->stream,
                                       error == ETIMEDOUT ? RJ_ERR_TIMEOUT : RJ_ERR_CLOSED);
    }
}

/* Failures that say nothing about the connection. */
static bool is_passing(int32_t result)
{
    return result == -ENOBUFS || result == -ECANCELED || result == -EINTR || result == -EAGAIN;
}

static void start_receive(struct rj_uring_socket *socket, struct rj_uring_lane *lane)
{
    struct io_uring_sqe *sqe = rj_reactor_stage(socket->streams->reactor, &socket->received);
    if (socket->streams->frugal) {
        io_uring_prep_recv(sqe, socket->fd, NULL, FRUGAL_RECEIVE_BYTES, 0);
    } else if (lane == &socket->streams->light) {
        io_uring_prep_recv_multishot(sqe, socket->fd, NULL, 0, 0);
    } else {
        io_uring_prep_recv(sqe, socket->fd, NULL, lane->buffers.plan.buffer_bytes, 0);
    }
    sqe->flags |= IOSQE_BUFFER_SELECT;
    sqe->buf_group = lane->buffers.plan.group;
    socket->receiving = lane;
    socket->cancelling = false;
    move_to(socket, NULL);
}

/* Linux sizes a receive window by the round trip, which leaves it small for a sender on this host.
 * That sender then queues, and its transmit path runs on our core whenever we open the window,
 * which can double the cost of a byte. Raising the low-water mark for a moment grows the window
 * within tcp_rmem. Unlike SO_RCVBUF, it leaves autotuning on and a configured size alone. */
static void widen_window(struct rj_uring_socket *socket)
{
    socket->widened = true;
    (void)setsockopt(socket->fd, SOL_SOCKET, SO_RCVLOWAT, &(int){WIDE_WINDOW_BYTES}, sizeof(int));
    (void)setsockopt(socket->fd, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int));
}

static void deliver(struct rj_uring_socket *socket, struct rj_input *input)
{
    if (input->bytes == 0 || !is_live(socket)) {
        rj_input_release(input);
        return;
    }
    socket->last_input_bytes = input->bytes;
    if (input->bytes >= WIDEN_AT_INPUT_BYTES && !socket->widened) {
        widen_window(socket);
    }
    if (input->bytes >= LIGHT_BUFFER_BYTES) {
        socket->bulk_credit = BULK_PATIENCE;
    } else if (socket->bulk_credit > 0) {
        socket->bulk_credit--;
    }
    socket->streams->events->received(socket->stream, input);
}

static void on_receive(struct rj_completion *completion, int32_t result, uint32_t flags)
{
    struct rj_uring_socket *socket = RJ_CONTAINER_OF(completion, struct rj_uring_socket, received);
    struct rj_input *input = rj_uring_buffers_claim(&socket->receiving->buffers, result, flags);
    if (!(flags & IORING_CQE_F_MORE)) {
        socket->receiving = NULL;
    }
    if (input != NULL) {
        deliver(socket, input);
    }
    if (result == 0 && is_live(socket)) {
        socket->input_ended = true;
        socket->streams->events->ended(socket->stream, RJ_OK);
    } else if (result < 0 && !is_passing(result)) {
        break_stream(socket, -result);
    }
    settle(socket);
}

static void start_send(struct rj_uring_socket *socket)
{
    struct iovec pieces[MAX_SEND_PIECES];
    size_t count =
        rj_output_peek(&socket->stream->output, 0, MAX_SEND_BYTES, pieces, MAX_SEND_PIECES);
    if (count == 0) {
        return;
    }
    if (count > 1) {
        socket->gather = rj_pool_overdraw(socket->streams->gathers,
                                          sizeof(struct gather) + count * sizeof *pieces);
    }
    struct io_uring_sqe *sqe = rj_reactor_stage(socket->streams->reactor, &socket->sent);
    if (socket->gather == NULL) {
        io_uring_prep_send(sqe, socket->fd, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL);
    } else {
        struct gather *gather = (struct gather *)(void *)socket->gather->data;
        gather->message = (struct msghdr){.msg_iov = gather->pieces, .msg_iovlen = count};
        memcpy(gather->pieces, pieces, count * sizeof *pieces);
        io_uring_prep_sendmsg(sqe, socket->fd, &gather->message, MSG_NOSIGNAL);
    }
    socket->sending = true;
}

static void on_send(struct rj_completion *completion, int32_t result, uint32_t flags)
{
    (void)flags;
    struct rj_uring_socket *socket = RJ_CONTAINER_OF(completion, struct rj_uring_socket, sent);
    socket->sending = false;
    rj_block_release(socket->gather);
    socket->gather = NULL;
    if (result < 0 && !is_passing(result)) {
        break_stream(socket, -result);
    } else if (result > 0 && is_live(socket)) {
        rj_output_consume(&socket->stream->output, (size_t)result);
        socket->streams->events->sent(socket->stream, (size_t)result);
    }
    set_flushed(socket, is_live(socket) && socket->stream->output.bytes > 0);
    settle(socket);
}

enum rj_err rj_uring_streams_init(struct rj_uring_streams *streams, struct rj_reactor *reactor,
                                  uint64_t buffer_bytes, const struct rj_stream_events *events)
{
    *streams = (struct rj_uring_streams){.reactor = reactor, .events = events};
    TAILQ_INIT(&streams->light.waiting);
    TAILQ_INIT(&streams->bulk.waiting);
    TAILQ_INIT(&streams->flushed);
    TAILQ_INIT(&streams->finished);
    struct rj_uring_buffer_plan light = {
        .group = 0,
        .buffer_bytes = LIGHT_BUFFER_BYTES,
        .total_bytes = buffer_bytes / 3,
        .min_stock = LIGHT_MIN_STOCK,
    };
    struct rj_uring_buffer_plan bulk = {
        .group = 1,
        .buffer_bytes = BULK_BUFFER_BYTES,
        .total_bytes = buffer_bytes - light.total_bytes,
        .min_stock = BULK_MIN_STOCK,
    };
    enum rj_err err = rj_uring_buffers_init(&streams->light.buffers, reactor, light);
    if (err == RJ_OK) {
        err = rj_uring_buffers_init(&streams->bulk.buffers, reactor, bulk);
    }
    return err == RJ_OK ? rj_pool_create(GATHER_CACHE_BYTES, &streams->gathers) : err;
}

void rj_uring_streams_fini(struct rj_uring_streams *streams)
{
    RJ_ASSERT(streams->count == 0);
    rj_pool_destroy(streams->gathers);
    rj_uring_buffers_fini(&streams->bulk.buffers);
    rj_uring_buffers_fini(&streams->light.buffers);
}

enum rj_err rj_uring_streams_adopt(struct rj_uring_streams *streams, int fd,
                                   struct rj_stream *stream)
{
    struct rj_uring_socket *socket = malloc(sizeof *socket);
    if (socket == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *socket = (struct rj_uring_socket){
        .streams = streams,
        .stream = stream,
        .fd = fd,
        .received.done = on_receive,
        .sent.done = on_send,
    };
    stream->state = socket;
    streams->count++;
    settle(socket);
    return RJ_OK;
}

unsigned rj_uring_streams_step(struct rj_uring_streams *streams, uint64_t now_ns)
{
    if (now_ns >= streams->relax_at_ns) {
        streams->relax_at_ns = now_ns + RELAX_INTERVAL_NS;
        rj_uring_buffers_relax(&streams->light.buffers);
        rj_uring_buffers_relax(&streams->bulk.buffers);
    }
    unsigned count = 0;
    for (struct rj_uring_socket *next = TAILQ_FIRST(&streams->finished);
         next != NULL && count < CLOSE_BATCH; count++) {
        struct rj_uring_socket *socket = next;
        next = TAILQ_NEXT(socket, link);
        struct rj_stream *stream = socket->stream;
        TAILQ_REMOVE(&streams->finished, socket, link);
        (void)close(socket->fd);
        free(socket);
        streams->count--;
        stream->state = NULL;
        streams->events->closed(stream);
    }
    return count;
}

/* How many of the sockets that wait fit in one turn, if each brings as much as it last did. */
static unsigned receives_due(const struct rj_uring_lane *lane)
{
    unsigned count = 0;
    uint64_t bytes = 0;
    for (const struct rj_uring_socket *socket = TAILQ_FIRST(&lane->waiting);
         socket != NULL && count < RECEIVE_BATCH && bytes < RECEIVE_BATCH_BYTES;
         socket = TAILQ_NEXT(socket, link)) {
        bytes += socket->last_input_bytes;
        count++;
    }
    return count;
}

/* Starts no more receives than there are buffers, so that after a shortage the sockets get through
 * in the order in which they came, and do not all fail again. */
static void serve_lane(struct rj_uring_lane *lane)
{
    unsigned due = receives_due(lane);
    rj_uring_buffers_restock(&lane->buffers, due);
    for (unsigned i = 0; i < due && i < lane->buffers.stock; i++) {
        start_receive(TAILQ_FIRST(&lane->waiting), lane);
    }
}

void rj_uring_streams_finish_turn(struct rj_uring_streams *streams)
{
    while (!TAILQ_EMPTY(&streams->flushed)) {
        struct rj_uring_socket *socket = TAILQ_FIRST(&streams->flushed);
        set_flushed(socket, false);
        start_send(socket);
    }
    serve_lane(&streams->light);
    serve_lane(&streams->bulk);
}

static bool lane_has_work(const struct rj_uring_lane *lane)
{
    return !TAILQ_EMPTY(&lane->waiting) && lane->buffers.held < lane->buffers.count;
}

bool rj_uring_streams_have_work(const struct rj_uring_streams *streams)
{
    return !TAILQ_EMPTY(&streams->finished) || !TAILQ_EMPTY(&streams->flushed) ||
           lane_has_work(&streams->light) || lane_has_work(&streams->bulk);
}

static void set_paused(struct rj_uring_socket *socket, bool paused)
{
    socket->paused = paused;
    settle(socket);
}

void rj_uring_stream_pause(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    set_paused(stream->state, true);
}

void rj_uring_stream_resume(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    set_paused(stream->state, false);
}

void rj_uring_stream_flush(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    struct rj_uring_socket *socket = stream->state;
    set_flushed(socket, is_live(socket) && !socket->sending);
}

void rj_uring_stream_close(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    struct rj_uring_socket *socket = stream->state;
    if (socket->sending && !socket->closed) {
        rj_reactor_cancel(socket->streams->reactor, &socket->sent);
    }
    socket->closed = true;
    set_flushed(socket, false);
    settle(socket);
}

/* A connection's life: opening, flow control and closing. */
#include <stdlib.h>

#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/io/internal.h"
#include "dataplane/io/resident.h"
#include "dataplane/protocols.h"
#include "store/os/report.h"

/* While memory is short, a connection loses it after this long with unread output, or on one frame.
 */
#define STALLED_OUTPUT_NS RJ_NS_PER_S
#define STALLED_FRAME_NS (5 * RJ_NS_PER_S)
/* Closing on a peer that still sends resets the connection, which drops the replies on their way.
 * So a stop waits until it has been quiet for a moment, or its last reply left a while ago. */
#define LINGER_QUIET_NS (100 * RJ_NS_PER_MS)
#define LINGER_NS RJ_NS_PER_S
/* Over DPDK, input that waits to be decoded keeps packet buffers, which acknowledgements need too.
 */
#define PORT_BACKLOG_BYTES (512 * RJ_KIB)
#define DRAINED_BYTES (64 * RJ_KIB)
/* A connection that has been dismissed gets this long to read on. */
#define DISMISSED_NS (3 * RJ_NS_PER_S)

static const struct rj_stream_events events;

enum rj_err rj_connection_open(struct rj_io *io, struct rj_transport *transport,
                               const struct rj_incoming *incoming)
{
    const struct rj_listener_settings *listener =
        &io->plant->settings.listeners[incoming->listener];
    struct rj_connection *conn = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *conn);
    if (conn != NULL) {
        *conn = (struct rj_connection){
            .node.key = ++io->serial * RJ_MAX_CORES + io->station.number,
            .stream.events = &events,
            .io = io,
            .transport = transport,
            .listener = incoming->listener,
            .opened_ns = io->station.now.mono_ns,
            .active_ns = io->station.now.mono_ns,
            .heard_ns = io->station.now.mono_ns,
            .peer.remote = incoming->remote,
            .peer.broker = listener->broker.ip_bytes > 0 ? listener->broker : incoming->local,
            .peer.service = listener->service,
            .peer.listener = incoming->listener,
            .peer.protocol = rj_protocol_of(listener->service),
        };
        conn->peer.id = conn->node.key;
        conn->peer.broker.port = listener->broker.port;
        TAILQ_INIT(&conn->held);
    }
    if (conn == NULL || rj_map_add(&io->connections, &conn->node) != RJ_OK) {
        free(conn);
        transport->reject(transport, incoming);
        rj_counter_add(&io->counters.closed[RJ_CLOSE_NO_MEMORY], 1);
        return RJ_ERR_NO_MEMORY;
    }
    enum rj_err err = conn->transport->adopt(conn->transport, incoming, &conn->stream);
    if (err != RJ_OK) {
        rj_connection_destroy(conn);
        rj_counter_add(&io->counters.closed[RJ_CLOSE_NO_MEMORY], 1);
        return err;
    }
    io->open_count++;
    rj_counter_add(&io->counters.accepted, 1);
    return RJ_OK;
}

void rj_connection_destroy(struct rj_connection *conn)
{
    if (conn->peer.protocol->end_session != NULL) {
        conn->peer.protocol->end_session(&conn->peer);
    }
    rj_map_remove(&conn->io->connections, &conn->node);
    free(conn);
}

static bool is_leaving(const struct rj_connection *conn)
{
    return conn->dismissed || rj_io_is_draining(conn->io);
}

struct rj_connection *rj_connection_find(const struct rj_io *io, uint64_t peer_id)
{
    struct rj_connection *conn = (struct rj_connection *)rj_map_find(&io->connections, peer_id);
    return conn != NULL && !conn->closing && !conn->finished && !is_leaving(conn) ? conn : NULL;
}

void rj_connection_set_ready(struct rj_connection *conn, bool ready)
{
    if (ready && !conn->ready) {
        TAILQ_INSERT_TAIL(&conn->io->ready, conn, ready_line);
    } else if (!ready && conn->ready) {
        TAILQ_REMOVE(&conn->io->ready, conn, ready_line);
    }
    conn->ready = ready;
}

/* No more requests or answers will come from the peer. */
static void part(struct rj_connection *conn)
{
    struct rj_io *io = conn->io;
    if (atomic_exchange(&conn->peer.gone, true)) {
        return;
    }
    for (struct rj_call call; rj_calls_take_from(io->calls, &conn->callee, &call);) {
        rj_outlet_end_call(io, call.context.pointer, RJ_ERR_CLOSED);
    }
    if (conn->followed || conn->waiting > 0) {
        conn->farewell = (struct rj_request){
            .peer = &conn->peer,
            .step = rj_dispatcher_farewell,
            .io = (uint8_t)io->station.number,
        };
        conn->in_flight++;
        rj_io_dispatch(io, &conn->farewell);
    }
}

void rj_connection_close(struct rj_connection *conn, enum rj_close_reason reason)
{
    if (conn->closing) {
        return;
    }
    conn->closing = true;
    rj_counter_add(&conn->io->counters.closed[reason], 1);
    rj_connection_set_ready(conn, false);
    rj_intake_discard(conn);
    part(conn);
    conn->transport->close(conn->transport, &conn->stream);
    rj_connection_touch(conn);
}

void rj_connection_drain(struct rj_connection *conn)
{
    conn->active_ns = conn->output_moved_ns = conn->io->station.now.mono_ns;
    rj_connection_set_ready(conn, false);
    rj_intake_discard(conn);
    part(conn);
    rj_connection_touch(conn);
}

void rj_connection_dismiss(struct rj_connection *conn)
{
    if (!conn->closing && !conn->dismissed) {
        conn->dismissed = true;
        rj_connection_drain(conn);
    }
}

/* Those of a connection that is closing simply end. */
static void release_held(struct rj_connection *conn)
{
    for (struct rj_request *req; (req = TAILQ_FIRST(&conn->held)) != NULL;) {
        if (!conn->closing && atomic_load_explicit(&conn->peer.unsent_bytes, memory_order_relaxed) >
                                  req->hold_above_bytes) {
            return;
        }
        TAILQ_REMOVE(&conn->held, req, line);
        if (conn->closing) {
            req->step = NULL;
        }
        rj_io_dispatch(conn->io, req);
    }
}

static bool is_backlogged(const struct rj_connection *conn)
{
    const struct rj_io *io = conn->io;
    return io->scarce ? conn->first_input != NULL
                      : io->dpdk != NULL && conn->input_bytes > PORT_BACKLOG_BYTES;
}

/* A paused connection works off its input before it receives more. Otherwise each short spell of
 * credit would add another receive window to that. One that awaits a request that runs alone is
 * paused only once it sends more, which most clients never do. */
static void control_flow(struct rj_connection *conn)
{
    bool decodes = rj_connection_has_credit(conn);
    bool receives = (decodes && !conn->paused && !is_backlogged(conn)) || is_leaving(conn) ||
                    ((decodes || conn->order.blocked) && conn->first_input == NULL);
    if (receives && conn->paused) {
        conn->transport->resume(conn->transport, &conn->stream);
    } else if (!receives && !conn->paused) {
        conn->transport->pause(conn->transport, &conn->stream);
        rj_counter_add(&conn->io->counters.pauses, 1);
    }
    conn->paused = !receives;
    rj_connection_set_ready(conn, decodes && conn->first_input != NULL);
    if (!decodes) {
        rj_intake_unshare(conn);
    }
}

static bool has_lingered(const struct rj_connection *conn)
{
    return conn->io->station.now.mono_ns >=
           rj_min(conn->active_ns + LINGER_QUIET_NS, conn->output_moved_ns + LINGER_NS);
}

void rj_connection_review(struct rj_connection *conn)
{
    release_held(conn);
    if (conn->closing) {
        if (conn->closed && conn->in_flight == 0) {
            rj_connection_destroy(conn);
        }
        return;
    }
    if (conn->wrote) {
        conn->wrote = false;
        conn->transport->flush(conn->transport, &conn->stream);
    }
    control_flow(conn);

    bool draining = rj_io_is_draining(conn->io);
    if ((conn->finished && conn->first_input == NULL) || (is_leaving(conn) && has_lingered(conn))) {
        part(conn);
        if (conn->in_flight == 0 && conn->stream.output.bytes == 0) {
            rj_connection_close(conn, conn->dismissed ? RJ_CLOSE_DISMISSED
                                      : draining      ? RJ_CLOSE_STOPPING
                                                      : RJ_CLOSE_PEER);
        }
    }
}

/* The time for which the broker keeps a peer waiting does not count against that peer. */
static void excuse(struct rj_connection *conn)
{
    const struct rj_io *io = conn->io;
    uint64_t now_ns = io->station.now.mono_ns;
    if (conn->paused || !rj_io_has_credit(io)) {
        conn->assembly_started_ns =
            rj_min(conn->assembly_started_ns + (now_ns - io->inspected_ns), now_ns);
    }
    if ((conn->in_flight > 0 || conn->first_input != NULL || conn->paused) &&
        conn->stream.output.bytes == 0) {
        conn->active_ns = now_ns;
        conn->heard_ns = conn->first_input != NULL || conn->paused ? now_ns : conn->heard_ns;
    }
}

static bool is_overdue(const struct rj_connection *conn)
{
    const struct rj_resident *resident = conn->peer.protocol->resident;
    return resident != NULL && conn->first_input == NULL && !conn->paused &&
           conn->io->station.now.mono_ns > conn->opened_ns + resident->keep_within_ns;
}

void rj_connection_inspect(struct rj_connection *conn, bool short_for_replies,
                           bool short_for_frames)
{
    if (conn->closing) {
        return;
    }
    excuse(conn);
    uint64_t now_ns = conn->io->station.now.mono_ns;
    uint64_t idle_ns = conn->io->plant->settings.idle_timeout_ms * RJ_NS_PER_MS;
    bool unread = short_for_replies && conn->stream.output.bytes > 0 &&
                  now_ns > conn->output_moved_ns + STALLED_OUTPUT_NS;
    /* When memory is very short, so is the wait for one that has fallen silent. */
    bool silent = conn->io->scarce && now_ns > conn->heard_ns + STALLED_OUTPUT_NS;
    uint64_t patience_ns = silent ? STALLED_OUTPUT_NS : STALLED_FRAME_NS;
    bool unsent = short_for_frames && conn->assembly != NULL &&
                  now_ns > conn->assembly_started_ns + patience_ns;
    if (unread || unsent) {
        char text[RJ_ADDRESS_TEXT_BYTES];
        rj_report(RJ_WARNING, "closing the connection from %s: memory is short, and it has not %s",
                  rj_address_format(&conn->peer.remote, text),
                  unread ? "read its replies" : "finished its frame");
        rj_connection_close(conn, RJ_CLOSE_STALLED);
    } else if (conn->dismissed && now_ns > conn->output_moved_ns + DISMISSED_NS) {
        rj_connection_close(conn, RJ_CLOSE_DISMISSED);
    } else if (conn->dismissed) {
        rj_connection_touch(conn);
    } else if (!conn->kept &&
               ((idle_ns > 0 && now_ns > conn->active_ns + idle_ns) || is_overdue(conn))) {
        rj_connection_close(conn, RJ_CLOSE_IDLE);
    }
}

static struct rj_connection *owner_of(struct rj_stream *stream)
{
    return RJ_CONTAINER_OF(stream, struct rj_connection, stream);
}

static void on_received(struct rj_stream *stream, struct rj_input *input)
{
    struct rj_connection *conn = owner_of(stream);
    conn->active_ns = conn->heard_ns = conn->io->station.now.mono_ns;
    rj_counter_add(&conn->io->counters.received_bytes, input->bytes);
    if (is_leaving(conn)) {
        rj_input_release(input);
        return;
    }
    rj_intake_add(conn, input);
    if (conn->paused) {
        rj_connection_touch(conn);
    } else {
        rj_connection_set_ready(conn, true);
        if (RJ_UNLIKELY(is_backlogged(conn))) {
            rj_connection_touch(conn);
        }
    }
}

static void on_sent(struct rj_stream *stream, size_t bytes)
{
    struct rj_connection *conn = owner_of(stream);
    conn->active_ns = conn->output_moved_ns = conn->io->station.now.mono_ns;
    rj_counter_add(&conn->io->counters.sent_bytes, bytes);
    uint64_t bulk_bytes = rj_min(bytes, conn->bulk_bytes);
    if (bulk_bytes > 0) {
        conn->bulk_bytes -= bulk_bytes;
        atomic_fetch_sub_explicit(&conn->peer.unsent_bytes, bulk_bytes, memory_order_relaxed);
    }
    const struct rj_resident *resident = conn->peer.protocol->resident;
    if (resident != NULL && stream->output.bytes < DRAINED_BYTES) {
        resident->on_drained(&conn->io->station, &conn->peer);
    }
    if (conn->paused || conn->finished || !TAILQ_EMPTY(&conn->held)) {
        rj_connection_touch(conn);
    }
}

static void on_ended(struct rj_stream *stream, enum rj_err err)
{
    struct rj_connection *conn = owner_of(stream);
    if (err == RJ_ERR_DENIED) {
        rj_connection_close(conn, RJ_CLOSE_TLS);
    } else if (err != RJ_OK) {
        rj_connection_close(conn, conn->finished ? RJ_CLOSE_PEER : RJ_CLOSE_BROKEN);
    }
    conn->finished = true;
    rj_connection_touch(conn);
}

static void on_closed(struct rj_stream *stream)
{
    struct rj_connection *conn = owner_of(stream);
    conn->closed = true;
    conn->io->open_count--;
    rj_output_consume(&stream->output, stream->output.bytes);
    rj_acceptor_release(conn->io, conn->listener, &conn->peer.remote);
    rj_connection_touch(conn);
}

static const struct rj_stream_events events = {
    .received = on_received,
    .sent = on_sent,
    .ended = on_ended,
    .closed = on_closed,
};

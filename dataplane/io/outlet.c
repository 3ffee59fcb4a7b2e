/* Puts what the dispatchers send back into the connections' output: replies, pushes and calls. */
#include "dataplane/core/latency.h"
#include "dataplane/io/internal.h"

enum {
    BURST = 1024,
    PREFETCH_AHEAD = 4
};

/* Shorter frames are copied, so that many share one piece of a send. */
#define LINK_ABOVE_BYTES (2 * RJ_KIB)

static void note_output(struct rj_connection *conn)
{
    if (conn->stream.output.bytes == 0) {
        conn->output_moved_ns = conn->io->station.now.mono_ns;
    }
    conn->wrote = true;
    rj_connection_touch(conn);
}

uint8_t *rj_outlet_reserve(struct rj_connection *conn, size_t bytes)
{
    note_output(conn);
    uint8_t *to = rj_output_reserve(&conn->stream.output, conn->io->station.pool, bytes);
    if (to == NULL) {
        rj_connection_close(conn, RJ_CLOSE_NO_MEMORY);
    }
    return to;
}

static void write_bytes(struct rj_connection *conn, struct rj_slice frame)
{
    uint8_t *to = rj_outlet_reserve(conn, frame.len);
    if (to != NULL) {
        (void)rj_slice_copy(to, frame);
        rj_output_commit(&conn->stream.output, frame.len);
    }
}

/* Takes the block. */
static void write_block(struct rj_connection *conn, struct rj_block *block)
{
    if (block->end - block->start > LINK_ABOVE_BYTES) {
        note_output(conn);
        rj_output_link(&conn->stream.output, block);
    } else {
        write_bytes(conn, rj_slice_of(block->data + block->start, block->end - block->start));
        rj_block_release(block);
    }
}

static void write_reply(struct rj_connection *conn, struct rj_request *req)
{
    if (req->encode != NULL) {
        uint8_t *to = rj_outlet_reserve(conn, RJ_ENCODED_REPLY_BYTES);
        if (to != NULL) {
            rj_output_commit(&conn->stream.output, req->encode(req, to));
        }
        return;
    }
    for (struct rj_block *block; !conn->closing && (block = req->reply) != NULL;) {
        req->reply = block->next;
        conn->bulk_bytes += req->bulk ? block->end - block->start : 0;
        write_block(conn, block);
    }
}

void rj_outlet_end_request(struct rj_request *req)
{
    struct rj_connection *conn = rj_connection_of(req);
    if (RJ_LIKELY(!conn->closing && !conn->dismissed && !req->oneway)) {
        write_reply(conn, req);
    } else {
        rj_request_drop_reply(req);
    }
    rj_intake_retire(req);
}

/* The connection, unless it has gone or has a backlog that a frame of ours would only add to. */
static struct rj_connection *find_listening(const struct rj_io *io, uint64_t peer_id)
{
    struct rj_connection *conn = rj_connection_find(io, peer_id);
    return conn != NULL && conn->stream.output.bytes < conn->bulk_bytes + RJ_CONNECTION_OUTPUT_BYTES
               ? conn
               : NULL;
}

static void push(struct rj_io *io, struct rj_block *block)
{
    uint64_t peer_id = 0;
    memcpy(&peer_id, block->data, sizeof peer_id);
    struct rj_connection *conn = find_listening(io, peer_id);
    if (conn != NULL) {
        write_block(conn, block);
    } else {
        rj_block_release(block);
    }
}

void rj_outlet_end_call(struct rj_io *io, struct rj_request *req, enum rj_err result)
{
    rj_counter_add(&io->counters.calls_failed, result != RJ_OK);
    req->call.result = result;
    rj_io_dispatch(io, req);
}

static enum rj_err start_call(struct rj_io *io, struct rj_request *req)
{
    struct rj_connection *conn = find_listening(io, req->call.peer_id);
    if (conn == NULL) {
        return RJ_ERR_CLOSED;
    }
    int32_t opaque = 0;
    enum rj_err err =
        rj_calls_start(io->calls, &conn->callee, io->station.now.mono_ns + req->call.timeout_ns,
                       (union rj_call_context){.pointer = req}, &opaque);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_builder *frame = rj_station_text(&io->station);
    struct rj_call call;
    if ((err = req->call.compose(req, opaque, frame)) == RJ_OK) {
        write_bytes(conn, rj_builder_slice(frame));
    } else {
        bool withdrawn = rj_calls_finish(io->calls, &conn->callee, opaque, &call);
        RJ_ASSERT(withdrawn);
    }
    return err;
}

void rj_outlet_on_answer(struct rj_request *answer, int32_t opaque)
{
    struct rj_connection *conn = rj_connection_of(answer);
    struct rj_call call;
    if (!rj_calls_finish(conn->io->calls, &conn->callee, opaque, &call)) {
        return; /* It is late, or answers a push, as Go's client does. */
    }
    struct rj_request *req = call.context.pointer;
    rj_block_release(req->scratch);
    req->scratch =
        rj_pool_overdraw(conn->io->station.pool, sizeof answer->command + answer->frame_bytes);
    if (req->scratch != NULL) {
        struct rj_command *copy = memcpy(req->scratch->data, &answer->command, sizeof *copy);
        copy->base = memcpy(copy + 1, answer->frame, answer->frame_bytes);
    }
    rj_outlet_end_call(conn->io, req, req->scratch != NULL ? RJ_OK : RJ_ERR_NO_MEMORY);
}

static void take_request(struct rj_io *io, struct rj_request *req)
{
    if (RJ_UNLIKELY(req->own)) {
        req->cleanup(req);
    } else if (RJ_LIKELY(req->verdict == RJ_DONE)) {
        if (RJ_UNLIKELY(req->timed)) {
            rj_latency_end(&io->plant->stopwatches[io->station.number], req);
        }
        if (req->peer->protocol->schedule != NULL && req->row != NULL) {
            rj_order_finish(rj_connection_of(req), req);
        } else if (RJ_UNLIKELY(req->closes)) {
            struct rj_connection *conn = rj_connection_of(req);
            rj_outlet_end_request(req);
            rj_connection_dismiss(conn);
        } else {
            rj_outlet_end_request(req);
        }
    } else if (req->verdict == RJ_HOLD) {
        TAILQ_INSERT_TAIL(&rj_connection_of(req)->held, req, line);
        rj_connection_touch(rj_connection_of(req));
    } else {
        enum rj_err err = start_call(io, req);
        if (err != RJ_OK) {
            rj_outlet_end_call(io, req, err);
        }
    }
}

/* The lines that the reply to a send is made from. A message of another kind does no harm. */
static void prefetch_for_reply(const char *message)
{
    for (size_t at = 0; at < offsetof(struct rj_request, command.fields);
         at += RJ_CACHE_LINE_BYTES) {
        __builtin_prefetch(message + at);
    }
}

unsigned rj_outlet_step(struct rj_io *io)
{
    unsigned work = 0;
    for (unsigned from = 0; from < io->station.dispatcher_count; from++) {
        void *messages[BURST];
        unsigned count = rj_link_receive(rj_plant_outbound(io->plant, from, io->station.number),
                                         messages, BURST);
        for (unsigned i = 0; i < count; i++) {
            prefetch_for_reply(messages[rj_min(i + PREFETCH_AHEAD, count - 1)]);
            void *object = rj_message_object(messages[i]);
            switch (rj_message_kind(messages[i])) {
            case RJ_MESSAGE_REQUEST:
                take_request(io, object);
                break;
            case RJ_MESSAGE_INPUT:
                io->lent_inputs--;
                rj_input_release(object);
                break;
            case RJ_MESSAGE_PUSH:
                push(io, object);
                break;
            }
        }
        work += count;
    }
    return work;
}

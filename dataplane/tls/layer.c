#include "dataplane/tls/layer.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "codec/base/builder.h"
#include "dataplane/net/derived_input.h"
#include "dataplane/tls/records.h"
#include "store/os/report.h"

#define HANDSHAKE_RECORD 0x16
/* Output is encrypted this far ahead of the network. */
#define WINDOW_BYTES (RJ_TLS_MAX_WIRE_BYTES / 2)
/* A step of a handshake takes up to a millisecond, for which the core's other connections wait. */
#define HANDSHAKES_PER_TURN 1U
/* How long a closed connection waits for its last alert to leave. */
#define PARTING_NS (250 * RJ_NS_PER_MS)

enum stage {
    FRESH,
    PLAIN,
    SHAKING,
    SECURE,
    FAILED
};

TAILQ_HEAD(sessions, session);

struct layer {
    struct rj_transport transport;
    struct rj_tls_identity *identity;
    const struct rj_tls_listener *listeners;
    struct rj_pool *pool;
    struct rj_pool *plaintexts;
    BIO_METHOD *method;
    struct sessions shaking; /* With a backlog. */
    struct sessions parting;
    uint64_t now_ns;
};

struct session {
    struct rj_stream wire;
    struct rj_stream *stream;
    struct layer *layer;
    const struct rj_tls_listener *below;
    struct rj_address remote;
    struct rj_tls_records records;
    enum stage stage;
    bool paused;
    bool wire_paused;
    bool wire_ended;
    bool ended;  /* The user has been told. */
    bool closed; /* By the user. */

    struct rj_builder backlog; /* Input that waits for its handshake's turn. */
    size_t sealed_bytes;       /* Of the stream's output, which are in the wire's too. */

    struct sessions *line; /* Or NULL. */
    TAILQ_ENTRY(session) link;
    uint64_t close_at_ns;
};

static void line_up(struct session *session, struct sessions *line)
{
    if (session->line == line) {
        return;
    }
    if (session->line != NULL) {
        TAILQ_REMOVE(session->line, session, link);
    }
    session->line = line;
    if (line != NULL) {
        TAILQ_INSERT_TAIL(line, session, link);
    }
}

static void control_flow(struct session *session)
{
    struct rj_transport *below = session->below->transport;
    bool paused = session->paused || session->backlog.len > 0;
    if (paused != session->wire_paused && !session->closed) {
        session->wire_paused = paused;
        (paused ? below->pause : below->resume)(below, &session->wire);
    }
}

static void flush_wire(struct session *session)
{
    if (session->wire.output.bytes > 0) {
        session->below->transport->flush(session->below->transport, &session->wire);
    }
}

static void close_wire(struct session *session)
{
    line_up(session, NULL);
    session->below->transport->close(session->below->transport, &session->wire);
}

static void end(struct session *session, enum rj_err err)
{
    if (!session->closed && (!session->ended || err != RJ_OK)) {
        session->ended = true;
        session->stream->events->ended(session->stream, err);
    }
}

static void fail(struct session *session, const char *why)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_WARNING, "closing the connection from %s: TLS: %s",
              rj_address_format(&session->remote, text), why);
    session->stage = FAILED;
    end(session, RJ_ERR_DENIED);
}

/* --- Output --- */

/* Moves the stream's output to the wire, as far as the window allows. False for lack of memory. */
static bool seal(struct session *session)
{
    struct iovec piece;
    while ((session->stage == SECURE || session->stage == PLAIN) &&
           session->wire.output.bytes < WINDOW_BYTES &&
           rj_output_peek(&session->stream->output, session->sealed_bytes, WINDOW_BYTES / 4, &piece,
                          1) > 0) {
        if (!rj_tls_records_seal(&session->records, rj_slice_of(piece.iov_base, piece.iov_len))) {
            session->stage = FAILED;
            return false;
        }
        session->sealed_bytes += piece.iov_len;
    }
    flush_wire(session);
    return true;
}

static void on_sent(struct rj_stream *wire, size_t bytes)
{
    (void)bytes;
    struct session *session = RJ_CONTAINER_OF(wire, struct session, wire);
    if (session->closed) {
        if (wire->output.bytes == 0 && session->line != NULL) {
            close_wire(session);
        }
        return;
    }
    /* Ciphertext is never shorter than its plaintext, so at least this much of that has left. */
    size_t left = session->sealed_bytes - rj_min(session->sealed_bytes, wire->output.bytes);
    session->sealed_bytes -= left;
    rj_output_consume(&session->stream->output, left);
    if (!seal(session)) {
        end(session, RJ_ERR_NO_MEMORY);
    } else if (left > 0) {
        session->stream->events->sent(session->stream, left);
    }
}

/* --- Input --- */

/* Decrypts the feed, and hands it on. `source` is the input in which it lies, or NULL. */
static void unseal(struct session *session, struct rj_input *source)
{
    size_t room = rj_tls_records_room_bytes(&session->records);
    struct rj_input *input = rj_input_derive(session->layer->plaintexts, room, source);
    if (input == NULL) {
        fail(session, "out of memory");
        return;
    }
    const char *why = NULL;
    enum rj_err err = rj_tls_records_unseal(&session->records, input, &why);
    if (err == RJ_ERR_DENIED) {
        session->stage = FAILED; /* The user may answer what was intact. */
    }

    flush_wire(session);
    if (input->bytes > 0) {
        session->stream->events->received(session->stream, input);
    } else {
        rj_input_release(input);
    }
    if (err == RJ_ERR_CLOSED) {
        end(session, RJ_OK);
    } else if (err != RJ_OK) {
        fail(session, why);
    }
}

static void shake(struct session *session)
{
    struct rj_builder backlog = session->backlog;
    session->backlog = rj_builder_growing();
    session->records.feed = rj_builder_slice(&backlog);
    line_up(session, NULL);
    const char *why = "out of memory";
    enum rj_err err = backlog.failed
                          ? RJ_ERR_NO_MEMORY
                          : rj_tls_records_shake(&session->records, session->layer->identity,
                                                 session->layer->method, &why);
    if (err == RJ_OK) {
        session->stage = SECURE;
        unseal(session, NULL);
    } else if (err != RJ_ERR_WAIT) {
        fail(session, why);
    }
    rj_builder_fini(&backlog);
    if (!session->closed && !seal(session)) {
        end(session, RJ_ERR_NO_MEMORY);
    }
    control_flow(session);
    if (session->wire_ended) {
        end(session, RJ_OK);
    }
}

static void on_received(struct rj_stream *wire, struct rj_input *input)
{
    struct session *session = RJ_CONTAINER_OF(wire, struct session, wire);
    struct rj_slice bytes = rj_slice_of(input->data, input->bytes);
    if (session->stage == FRESH && !session->closed) {
        session->stage = bytes.data[0] == HANDSHAKE_RECORD ? SHAKING : PLAIN;
        if (session->stage == PLAIN && session->below->mode == RJ_TLS_REQUIRED) {
            fail(session, "this listener requires it, and the client did not use it");
        }
    }
    if (session->closed || session->ended) {
        rj_input_release(input);
    } else if (session->stage == SECURE) {
        session->records.feed = bytes;
        unseal(session, input);
        rj_input_release(input);
    } else if (session->stage == PLAIN) {
        session->stream->events->received(session->stream, input);
    } else {
        if (session->stage == SHAKING) {
            rj_builder_put(&session->backlog, bytes);
            line_up(session, &session->layer->shaking);
            control_flow(session);
        }
        rj_input_release(input);
    }
}

static void on_ended(struct rj_stream *wire, enum rj_err err)
{
    struct session *session = RJ_CONTAINER_OF(wire, struct session, wire);
    session->wire_ended = true;
    if (err != RJ_OK) {
        session->stage = FAILED;
        if (session->closed) {
            close_wire(session);
            return;
        }
        line_up(session, NULL);
    }
    if (session->line == NULL) {
        end(session, err);
    }
}

static void on_closed(struct rj_stream *wire)
{
    struct session *session = RJ_CONTAINER_OF(wire, struct session, wire);
    struct rj_stream *stream = session->stream;
    rj_output_consume(&wire->output, wire->output.bytes);
    rj_builder_fini(&session->backlog);
    rj_tls_records_fini(&session->records);
    free(session);
    stream->state = NULL;
    stream->events->closed(stream);
}

static const struct rj_stream_events wire_events = {
    .received = on_received,
    .sent = on_sent,
    .ended = on_ended,
    .closed = on_closed,
};

/* --- The transport's calls --- */

static struct layer *layer_of(struct rj_transport *transport)
{
    return RJ_CONTAINER_OF(transport, struct layer, transport);
}

static void reject(struct rj_transport *transport, const struct rj_incoming *incoming)
{
    struct rj_transport *below = layer_of(transport)->listeners[incoming->listener].transport;
    below->reject(below, incoming);
}

static enum rj_err adopt(struct rj_transport *transport, const struct rj_incoming *incoming,
                         struct rj_stream *stream)
{
    struct session *session = malloc(sizeof *session);
    if (session == NULL) {
        reject(transport, incoming);
        return RJ_ERR_NO_MEMORY;
    }
    *session = (struct session){
        .wire.events = &wire_events,
        .stream = stream,
        .layer = layer_of(transport),
        .below = &layer_of(transport)->listeners[incoming->listener],
        .remote = incoming->remote,
        .records = {.wire = &session->wire.output, .pool = layer_of(transport)->pool},
        .backlog = rj_builder_growing(),
    };
    struct rj_transport *below = session->below->transport;
    enum rj_err err = below->adopt(below, incoming, &session->wire);
    if (err != RJ_OK) {
        free(session);
        return err;
    }
    stream->state = session;
    return RJ_OK;
}

static void set_paused(struct session *session, bool paused)
{
    session->paused = paused;
    control_flow(session);
}

static void pause_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    set_paused(stream->state, true);
}

static void resume_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    (void)transport;
    set_paused(stream->state, false);
}

/* No event may come from here, so a failure waits in line for the next step. */
static void flush_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    struct session *session = stream->state;
    if (!seal(session)) {
        line_up(session, &layer_of(transport)->shaking);
    }
}

static void close_stream(struct rj_transport *transport, struct rj_stream *stream)
{
    struct session *session = stream->state;
    session->closed = true;
    if (session->stage == SECURE && session->sealed_bytes == 0) {
        rj_tls_records_part(&session->records);
    }
    if (session->sealed_bytes > 0 || session->wire.output.bytes == 0) {
        close_wire(session);
        return;
    }
    flush_wire(session);
    session->close_at_ns = layer_of(transport)->now_ns + PARTING_NS;
    line_up(session, &layer_of(transport)->parting);
}

static unsigned step(struct rj_transport *transport, uint64_t now_ns)
{
    struct layer *layer = layer_of(transport);
    struct session *session = NULL;
    unsigned work = 0;
    layer->now_ns = now_ns;
    for (; work < HANDSHAKES_PER_TURN && (session = TAILQ_FIRST(&layer->shaking)) != NULL; work++) {
        if (session->stage == SHAKING) {
            shake(session);
        } else {
            line_up(session, NULL);
            end(session, RJ_ERR_NO_MEMORY);
        }
    }
    for (; (session = TAILQ_FIRST(&layer->parting)) != NULL && session->close_at_ns <= now_ns;
         work++) {
        close_wire(session);
    }
    return work;
}

void rj_tls_layer_cut(struct rj_transport *transport)
{
    for (struct session *session; (session = TAILQ_FIRST(&layer_of(transport)->parting)) != NULL;) {
        close_wire(session);
    }
}

static uint64_t prepare_sleep(struct rj_transport *transport, uint64_t now_ns)
{
    const struct layer *layer = layer_of(transport);
    if (!TAILQ_EMPTY(&layer->shaking)) {
        return now_ns;
    }
    return TAILQ_EMPTY(&layer->parting) ? RJ_NEVER : TAILQ_FIRST(&layer->parting)->close_at_ns;
}

static void destroy(struct rj_transport *transport)
{
    struct layer *layer = layer_of(transport);
    rj_tls_records_method_destroy(layer->method);
    rj_pool_destroy(layer->plaintexts);
    free(layer);
}

enum rj_err rj_tls_layer_create(struct rj_tls_identity *identity,
                                const struct rj_tls_listener *listeners, struct rj_pool *pool,
                                uint64_t input_bytes, struct rj_transport **out)
{
    struct layer *layer = malloc(sizeof *layer);
    if (layer == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *layer = (struct layer){
        .transport = {.adopt = adopt,
                      .reject = reject,
                      .pause = pause_stream,
                      .resume = resume_stream,
                      .flush = flush_stream,
                      .close = close_stream,
                      .step = step,
                      .prepare_sleep = prepare_sleep,
                      .destroy = destroy},
        .identity = identity,
        .listeners = listeners,
        .pool = pool,
        .method = rj_tls_records_method_create(),
    };
    TAILQ_INIT(&layer->shaking);
    TAILQ_INIT(&layer->parting);
    if (layer->method == NULL || rj_pool_create(input_bytes, &layer->plaintexts) != RJ_OK) {
        destroy(&layer->transport);
        return RJ_ERR_NO_MEMORY;
    }
    *out = &layer->transport;
    return RJ_OK;
}

#include "dataplane/tls/layer.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "codec/base/builder.h"
#include "dataplane/net/derived_input.h"
#include "dataplane/tls/identity.h"
#include "store/os/report.h"

#define HANDSHAKE_RECORD 0x16
/* Output is encrypted this far ahead of the network. */
#define WINDOW_BYTES (512 * RJ_KIB)
/* Only a peer that provokes alerts and does not read them gets past this. */
#define MAX_WIRE_BYTES (2 * WINDOW_BYTES)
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
    SSL *ssl;
    enum stage stage;
    bool paused;
    bool wire_paused;
    bool wire_ended;
    bool ended;  /* The user has been told. */
    bool closed; /* By the user. */

    struct rj_builder backlog; /* Input that waits for its handshake's turn. */
    struct rj_slice feed;      /* Input that OpenSSL is reading. */
    size_t carried_bytes;      /* No less than it holds of an unfinished record. */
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

/* --- OpenSSL's view of the wire --- */

static int read_feed(BIO *bio, char *to, size_t room, size_t *bytes)
{
    struct session *session = BIO_get_data(bio);
    *bytes = rj_min(room, session->feed.len);
    BIO_clear_retry_flags(bio);
    if (*bytes == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(to, session->feed.data, *bytes);
    session->feed = rj_slice_of(session->feed.data + *bytes, session->feed.len - *bytes);
    return 1;
}

static bool add_to_wire(struct session *session, const void *data, size_t bytes)
{
    struct rj_output *output = &session->wire.output;
    uint8_t *to = output->bytes < MAX_WIRE_BYTES
                      ? rj_output_reserve(output, session->layer->pool, bytes)
                      : NULL;
    if (to != NULL) {
        memcpy(to, data, bytes);
        rj_output_commit(output, bytes);
    }
    return to != NULL;
}

static int write_wire(BIO *bio, const char *data, size_t bytes, size_t *written)
{
    *written = add_to_wire(BIO_get_data(bio), data, bytes) ? bytes : 0;
    return *written > 0;
}

static long control_wire(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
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
        size_t written = 0;
        if (session->stage == PLAIN
                ? !add_to_wire(session, piece.iov_base, piece.iov_len)
                : SSL_write_ex(session->ssl, piece.iov_base, piece.iov_len, &written) != 1) {
            ERR_clear_error();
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
    size_t room = session->carried_bytes + session->feed.len + 1;
    struct rj_input *input = rj_input_derive(session->layer->plaintexts, room, source);
    if (input == NULL) {
        fail(session, "out of memory");
        return;
    }
    size_t unfinished_bytes = room;
    ERR_clear_error(); /* SSL_get_error takes anything in the thread's queue for a failure. */
    for (size_t bytes = 0;
         SSL_read_ex(session->ssl, input->data + input->bytes, room - input->bytes, &bytes) == 1;) {
        input->bytes += (uint32_t)bytes;
        unfinished_bytes = session->feed.len;
    }
    session->carried_bytes = rj_min(unfinished_bytes, SSL3_RT_MAX_PACKET_SIZE);
    int outcome = SSL_get_error(session->ssl, 0);
    const char *why = outcome != SSL_ERROR_WANT_READ ? rj_tls_take_error() : NULL;
    if (why != NULL && outcome != SSL_ERROR_ZERO_RETURN) {
        session->stage = FAILED; /* The user may answer what was intact. */
    }

    flush_wire(session);
    if (input->bytes > 0) {
        session->stream->events->received(session->stream, input);
    } else {
        rj_input_release(input);
    }
    if (outcome == SSL_ERROR_ZERO_RETURN) {
        end(session, RJ_OK);
    } else if (why != NULL) {
        fail(session, why);
    }
}

static bool start_tls(struct session *session)
{
    session->ssl = rj_tls_identity_accept(session->layer->identity);
    BIO *bio = session->ssl != NULL ? BIO_new(session->layer->method) : NULL;
    if (bio != NULL) {
        BIO_set_data(bio, session);
        BIO_set_init(bio, 1);
        SSL_set_bio(session->ssl, bio, bio);
    }
    return bio != NULL;
}

static void fail_handshake(struct session *session)
{
    const char *why = rj_tls_take_error();
    long verdict = session->ssl != NULL ? SSL_get_verify_result(session->ssl) : X509_V_OK;
    fail(session, verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : why);
}

static void shake(struct session *session)
{
    struct rj_builder backlog = session->backlog;
    session->backlog = rj_builder_growing();
    session->feed = rj_builder_slice(&backlog);
    line_up(session, NULL);
    ERR_clear_error();
    if (backlog.failed || (session->ssl == NULL && !start_tls(session))) {
        fail(session, "out of memory");
    } else if (SSL_do_handshake(session->ssl) == 1) {
        session->stage = SECURE;
        unseal(session, NULL);
    } else if (SSL_get_error(session->ssl, -1) != SSL_ERROR_WANT_READ) {
        fail_handshake(session);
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
        session->feed = bytes;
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
    SSL_free(session->ssl);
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
        (void)SSL_shutdown(session->ssl);
        ERR_clear_error();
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
    BIO_meth_free(layer->method);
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
        .method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"),
    };
    TAILQ_INIT(&layer->shaking);
    TAILQ_INIT(&layer->parting);
    if (layer->method == NULL || rj_pool_create(input_bytes, &layer->plaintexts) != RJ_OK) {
        destroy(&layer->transport);
        return RJ_ERR_NO_MEMORY;
    }
    (void)BIO_meth_set_read_ex(layer->method, read_feed);
    (void)BIO_meth_set_write_ex(layer->method, write_wire);
    (void)BIO_meth_set_ctrl(layer->method, control_wire);
    *out = &layer->transport;
    return RJ_OK;
}

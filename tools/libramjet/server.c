#include "tools/libramjet/server.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "codec/base/assert.h"
#include "codec/rocketmq/encoder.h"
#include "tools/libramjet/failure.h"

/* Requests are written in batches of about this size, and only when the last has left. So one that
 * expires behind a stalled connection is never sent, and takes no memory. */
#define BATCH_BYTES (128 * RJ_KIB)
/* A slow server keeps its connection; one that is silent for this long has probably lost power. */
#define SILENCE_NS (10 * RJ_NS_PER_S)

struct rj_server *rj_server_create(struct rj_engine *engine, const struct rj_place *place)
{
    struct rj_server *server = calloc(1, sizeof *server);
    if (server != NULL) {
        bool v6 = strchr(place->host, ':') != NULL;
        (void)snprintf(server->address, sizeof server->address, "%s%s%s:%u", v6 ? "[" : "",
                       place->host, v6 ? "]" : "", place->port);
        server->place = *place;
        server->engine = engine;
        rj_conduit_init(&server->conduit, server->address);
        TAILQ_INIT(&server->waiting);
        TAILQ_INIT(&server->leaving);
    }
    return server;
}

static void forget_addresses(struct rj_server *server)
{
    if (server->found != NULL) {
        freeaddrinfo(server->found);
    }
    server->untried = server->found = NULL;
}

void rj_server_destroy(struct rj_server *server)
{
    if (server->resolving) {
        pthread_join(server->resolver, NULL);
    }
    forget_addresses(server);
    free(server);
}

static void stir(struct rj_server *server)
{
    if (!server->stirred) {
        server->stirred = true;
        STAILQ_INSERT_TAIL(&server->engine->stirred, server, next_stirred);
    }
}

void rj_server_add(struct rj_server *server, struct rj_exchange *exchange)
{
    rj_exchange_enqueue(exchange, &server->waiting);
    stir(server);
}

/* A child process may hold the socket too, so closing it would not end its events. */
static void hang_up(struct rj_server *server)
{
    if (server->conduit.fd >= 0) {
        (void)epoll_ctl(server->engine->epoll, EPOLL_CTL_DEL, server->conduit.fd, NULL);
    }
    rj_conduit_close(&server->conduit);
}

void rj_server_drop(struct rj_server *server, const struct ramjet_error *error)
{
    struct rj_engine *engine = server->engine;
    bool was_ready = rj_conduit_ready(&server->conduit);
    if (server->sent_oneway && error->status == RAMJET_ERR_CLOSED) {
        rj_conduit_linger(&server->conduit, engine->now.mono_ns + engine->timeout_ns);
    }
    hang_up(server);
    server->sent_oneway = false;
    server->introduced_ns = server->doubted_ns = 0;

    /* All leave the table before any ends, since an owner may call this server again. */
    struct rj_exchange_list failed = TAILQ_HEAD_INITIALIZER(failed);
    struct rj_call call;
    while (rj_calls_take_from(engine->calls, &server->callee, &call)) {
        struct rj_exchange *exchange = call.context.pointer;
        rj_exchange_dequeue(exchange);
        TAILQ_INSERT_HEAD(&failed, exchange, queued);
    }
    for (struct rj_exchange *each = NULL; (each = rj_exchange_take(&failed)) != NULL;) {
        rj_engine_end(engine, each, NULL, error);
    }
    if (was_ready && error->status != RAMJET_ERR_CLOSED) {
        engine->events->lost(engine->events);
    }
}

static bool watch(struct rj_server *server, int operation, bool output, struct ramjet_error *error)
{
    struct epoll_event event = {EPOLLIN | (output ? EPOLLOUT : 0), {.ptr = server}};
    server->watches_output = output;
    if (epoll_ctl(server->engine->epoll, operation, server->conduit.fd, &event) != 0) {
        rj_fail_errno(error, RAMJET_ERR_SYSTEM, "cannot watch the connection to", server->address,
                      errno);
        return false;
    }
    return true;
}

/* Tries the host's next address. If there is none, `error` says why the last one failed. */
static void dial(struct rj_server *server, struct ramjet_error *error)
{
    while (server->untried != NULL) {
        const struct addrinfo *to = server->untried;
        server->untried = to->ai_next;
        server->dialled_ns = server->engine->now.mono_ns;
        hang_up(server);
        if (rj_conduit_dial(&server->conduit, to, server->engine->trust, server->place.host,
                            error) &&
            watch(server, EPOLL_CTL_ADD, true, error)) {
            return;
        }
    }
    rj_server_drop(server, error);
}

static void dial_found(struct rj_server *server)
{
    struct ramjet_error error;
    rj_fail(&error, RAMJET_ERR_NETWORK, "cannot resolve %s: %s", server->place.host,
            gai_strerror(server->resolver_status));
    server->untried = server->found;
    dial(server, &error);
}

static void take_resolved(struct rj_task *task)
{
    struct rj_server *server = RJ_CONTAINER_OF(task, struct rj_server, resolved);
    pthread_join(server->resolver, NULL);
    server->resolving = false;
    dial_found(server);
}

static void *resolve(void *argument)
{
    struct rj_server *server = argument;
    server->resolver_status = rj_place_resolve(&server->place, 0, &server->found);
    rj_engine_post(server->engine, &server->resolved, true);
    return NULL;
}

static void reach(struct rj_server *server)
{
    forget_addresses(server);
    server->resolver_status = rj_place_resolve(&server->place, AI_NUMERICHOST, &server->found);
    if (server->resolver_status != 0) {
        server->resolved.run = take_resolved;
        server->resolving =
            rj_thread_start(&server->resolver, "ramjet-resolver", resolve, server) == 0;
    }
    if (!server->resolving) {
        dial_found(server);
    }
}

void rj_server_doubt(struct rj_server *server, uint64_t started_ns,
                     const struct ramjet_error *error)
{
    struct rj_engine *engine = server->engine;
    if (rj_conduit_ready(&server->conduit)) {
        if (server->doubted_ns == 0) {
            server->doubted_ns = rj_max(started_ns, server->heard_ns);
        }
        if (engine->now.mono_ns - server->doubted_ns >= rj_max(SILENCE_NS, engine->timeout_ns)) {
            rj_server_drop(server, error);
        }
    } else if (server->conduit.fd >= 0 &&
               engine->now.mono_ns - server->dialled_ns >= engine->timeout_ns) {
        struct ramjet_error last = *error;
        dial(server, &last);
    }
}

static void write_batch(struct rj_server *server)
{
    struct rj_builder *out = &server->conduit.output;
    struct rj_exchange *exchange = NULL;
    bool ends = false;
    while (!ends && (exchange = rj_exchange_take(&server->waiting)) != NULL) {
        struct rj_ask ask;
        exchange->describe(exchange, &ask);
        rj_ask_encode(out, &server->engine->voice, &ask, exchange->opaque);
        ends = out->len + ask.body.len >= BATCH_BYTES || ask.body.len >= RJ_CONDUIT_DIRECT_BYTES;
        rj_conduit_put(&server->conduit, ask.body, !TAILQ_EMPTY(&server->waiting));
        exchange->written = true;
        if (ask.oneway) {
            server->sent_oneway = true;
            rj_exchange_enqueue(exchange, &server->leaving);
        }
    }
}

static void end_leaving(struct rj_server *server)
{
    for (struct rj_exchange *each = NULL; (each = rj_exchange_take(&server->leaving)) != NULL;) {
        struct rj_call call;
        bool known = rj_calls_finish(server->engine->calls, &server->callee, each->opaque, &call);
        RJ_ASSERT(known);
        rj_engine_end(server->engine, each, NULL, NULL);
    }
}

static bool write_all(struct rj_server *server, struct ramjet_error *error)
{
    struct rj_conduit *conduit = &server->conduit;
    bool blocked = false;
    do {
        if (rj_conduit_idle(conduit) && rj_conduit_ready(conduit)) {
            write_batch(server);
        }
        if (!rj_conduit_flush(conduit, error)) {
            return false;
        }
        blocked = !rj_conduit_idle(conduit);
        if (!blocked) {
            end_leaving(server);
        }
    } while (!blocked && rj_conduit_ready(conduit) && !TAILQ_EMPTY(&server->waiting));
    return blocked == server->watches_output || watch(server, EPOLL_CTL_MOD, blocked, error);
}

void rj_server_flush(struct rj_server *server)
{
    struct ramjet_error error;
    server->stirred = false;
    if (server->conduit.fd < 0 && !server->resolving && !TAILQ_EMPTY(&server->waiting)) {
        reach(server);
    } else if (server->conduit.connected && !write_all(server, &error)) {
        rj_server_drop(server, &error);
    }
}

static void take_frame(struct rj_server *server, const struct rj_command *frame)
{
    struct rj_engine *engine = server->engine;
    struct rj_call call;
    if ((frame->flag & RJ_COMMAND_REPLY) != 0) {
        if (rj_calls_finish(engine->calls, &server->callee, frame->opaque, &call)) {
            rj_engine_end(engine, call.context.pointer, frame, NULL);
        }
        return;
    }
    int32_t code = engine->events->asked(engine->events, frame);
    struct rj_conduit *conduit = &server->conduit;
    /* A server that asks and does not read goes without its answers. */
    if ((frame->flag & RJ_COMMAND_ONEWAY) == 0 &&
        conduit->output.len + conduit->sealed.len < 2 * RJ_FRAME_MAX_BYTES) {
        struct rj_encoder enc = rj_encoder_begin(&conduit->output, rj_envelope_reply(frame, code));
        conduit->output.failed |= rj_encoder_end(&enc) != RJ_OK;
    }
}

static bool read_frames(struct rj_server *server, struct ramjet_error *error)
{
    /* TLS can bring its last frames together with its end. */
    bool open = rj_conduit_fill(&server->conduit, error);
    server->heard_ns = server->engine->now.mono_ns;
    server->doubted_ns = 0;
    struct rj_command frame;
    enum rj_err err = RJ_OK;
    while ((err = rj_frames_next(&server->conduit.input, &frame)) == RJ_OK) {
        take_frame(server, &frame);
    }
    if (err != RJ_ERR_WAIT) {
        rj_fail(error, RAMJET_ERR_PROTOCOL, "%s does not speak RocketMQ's protocol%s",
                server->address, server->conduit.cipher == NULL ? ", or wants TLS" : "");
    }
    return open && err == RJ_ERR_WAIT;
}

void rj_server_serve(struct rj_server *server, uint32_t events)
{
    struct ramjet_error error;
    if (!server->conduit.connected) {
        if (!rj_conduit_establish(&server->conduit, &error)) {
            dial(server, &error);
        }
    } else if ((events & ~(uint32_t)EPOLLOUT) != 0 && !read_frames(server, &error)) {
        rj_server_drop(server, &error);
    }
    stir(server);
}

#include "tools/libramjet/invoke.h"

#include <stdlib.h>

#include "codec/client/asks.h"
#include "codec/rocketmq/codes.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/server.h"

/* Bounds a header whose every byte needs an escape, without its fields. */
#define ESCAPED_BYTES 6
#define HEADER_ROOM_BYTES (4 * RJ_KIB)

struct errand {
    struct rj_engine *engine;
    const char *address; /* In the end, that of the server which answered. */
    const struct rj_ask *ask;
    uint64_t timeout_ns;
    struct rj_command *reply;
    struct ramjet_error error;

    struct rj_task task;
    struct rj_exchange exchange;
    struct rj_latch ended;
};

static void describe(struct rj_exchange *exchange, struct rj_ask *ask)
{
    const struct rj_ask *own = RJ_CONTAINER_OF(exchange, struct errand, exchange)->ask;
    rj_ask_init(ask, own->code, own->fields);
    ask->body = own->body;
}

static void done(struct rj_exchange *exchange, const struct rj_command *reply,
                 const struct ramjet_error *error)
{
    struct errand *errand = RJ_CONTAINER_OF(exchange, struct errand, exchange);
    errand->address = exchange->server->address;
    if (error != NULL) {
        errand->error = *error;
    } else if ((errand->reply = malloc(sizeof *reply + rj_command_frame_bytes(reply))) == NULL) {
        rj_fail_memory(&errand->error);
    } else {
        *errand->reply = *reply;
        errand->reply->base = memcpy(errand->reply + 1, reply->base, rj_command_frame_bytes(reply));
    }
    rj_latch_open(&errand->ended);
}

static void start(struct rj_task *task)
{
    struct errand *errand = RJ_CONTAINER_OF(task, struct errand, task);
    struct rj_engine *engine = errand->engine;
    struct rj_server *server = NULL;
    if (errand->address != NULL &&
        (server = rj_engine_server(engine, errand->address, 0, &errand->error)) == NULL) {
        rj_latch_open(&errand->ended);
        return;
    }
    rj_engine_call(engine, &errand->exchange, server, engine->now.mono_ns + errand->timeout_ns);
}

static bool fits(const struct rj_ask *ask)
{
    size_t header_bytes = 0;
    for (const struct rj_request_field *field = ask->fields; field->name != NULL; field++) {
        header_bytes += field->text != NULL ? strlen(field->text) : field->bytes.len;
    }
    return HEADER_ROOM_BYTES + ESCAPED_BYTES * header_bytes + ask->body.len <= RJ_FRAME_MAX_BYTES;
}

static enum ramjet_status run(struct errand *errand, bool only_success, struct rj_command **reply,
                              struct ramjet_error *error)
{
    if (!fits(errand->ask)) {
        rj_fail(&errand->error, RAMJET_ERR_INVALID, "the request is larger than 16 MiB");
    } else if (rj_engine_may_wait(errand->engine, &errand->error) == RAMJET_OK) {
        errand->task.run = start;
        errand->exchange = (struct rj_exchange){describe, .done = done};
        errand->ended = (struct rj_latch)RJ_LATCH_INIT;
        rj_engine_post(errand->engine, &errand->task, true);
        rj_latch_wait(&errand->ended);
    }
    if (errand->reply != NULL && only_success && errand->reply->code != RJ_REPLY_SUCCESS) {
        rj_fail_refused(&errand->error, errand->address, errand->ask->code, errand->reply);
    }
    bool failed = errand->error.status != RAMJET_OK;
    if (reply != NULL) {
        *reply = failed ? NULL : errand->reply;
    }
    if (reply == NULL || failed) {
        free(errand->reply);
    }
    return failed ? rj_fail_like(error, &errand->error) : RAMJET_OK;
}

static struct errand errand_of(struct ramjet_client *client, const char *address,
                               const struct rj_ask *ask)
{
    return (struct errand){&client->engine, address, ask, .timeout_ns = client->engine.timeout_ns};
}

enum ramjet_status rj_invoke_ask(struct ramjet_client *client, const char *address,
                                 const struct rj_ask *ask, struct rj_command **reply,
                                 struct ramjet_error *error)
{
    struct errand errand = errand_of(client, address, ask);
    return run(&errand, false, reply, error);
}

enum ramjet_status rj_invoke_ok(struct ramjet_client *client,
                                const struct rj_invocation *invocation, struct rj_command **reply,
                                struct ramjet_error *error)
{
    struct rj_ask ask;
    rj_ask_init(&ask, invocation->code, invocation->fields);
    ask.body = invocation->body;
    struct errand errand = errand_of(client, invocation->address, &ask);
    if (invocation->timeout_ms > 0) {
        errand.timeout_ns = (uint64_t)invocation->timeout_ms * RJ_NS_PER_MS;
    }
    return run(&errand, true, reply, error);
}

const char *rj_nameserver_at(const struct ramjet_client *client, size_t index)
{
    const struct rj_engine *engine = &client->engine;
    return index < engine->nameserver_count ? engine->nameservers[index]->address : NULL;
}

enum ramjet_status rj_route_read(const struct rj_command *reply, const char *address,
                                 const char *topic, struct rj_routing **out,
                                 struct ramjet_error *error)
{
    if (reply->code == RJ_REPLY_TOPIC_NOT_EXIST) {
        return rj_fail(error, RAMJET_ERR_NO_ROUTE, "name server %s knows no topic %s", address,
                       topic);
    }
    if (reply->code != RJ_REPLY_SUCCESS) {
        return rj_fail_refused(error, address, RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC, reply);
    }
    enum rj_err err = rj_routing_decode(rj_command_body(reply), out);
    return err == RJ_OK ? RAMJET_OK
                        : rj_fail(error, RAMJET_ERR_PROTOCOL,
                                  "name server %s gave an unusable route for %s: %s", address,
                                  topic, rj_err_text(err));
}

enum ramjet_status rj_route_fetch(struct ramjet_client *client, const char *topic,
                                  struct rj_routing **out, struct ramjet_error *error)
{
    struct rj_ask ask;
    rj_ask_route(&ask, rj_slice_of_text(topic));
    struct errand errand = errand_of(client, NULL, &ask);
    struct rj_command *reply = NULL;
    enum ramjet_status status = run(&errand, false, &reply, error);
    if (reply != NULL) {
        status = rj_route_read(reply, errand.address, topic, out, error);
        free(reply);
    }
    return status;
}

struct public_route {
    struct ramjet_route route;
    struct rj_routing *routing; /* Holds the texts. */
    struct ramjet_broker brokers[];
};

enum ramjet_status ramjet_route_get(struct ramjet_client *client, const char *topic,
                                    struct ramjet_route **route, struct ramjet_error *error)
{
    *route = NULL;
    struct rj_routing *routing = NULL;
    enum ramjet_status status = rj_check_topic(topic, error);
    if (status == RAMJET_OK) {
        status = rj_route_fetch(client, topic, &routing, error);
    }
    if (routing == NULL) {
        return status;
    }
    struct public_route *out = malloc(sizeof *out + routing->broker_count * sizeof *out->brokers);
    if (out == NULL) {
        free(routing);
        return rj_fail_memory(error);
    }
    out->route = (struct ramjet_route){out->brokers, routing->broker_count};
    out->routing = routing;
    for (size_t i = 0; i < routing->broker_count; i++) {
        const struct rj_routing_broker *each = &routing->brokers[i];
        out->brokers[i] =
            (struct ramjet_broker){each->cluster, each->name, each->address,
                                   each->queues[RJ_READING], each->queues[RJ_WRITING]};
    }
    *route = &out->route;
    return RAMJET_OK;
}

void ramjet_route_free(struct ramjet_route *route)
{
    if (route != NULL) {
        struct public_route *whole = RJ_CONTAINER_OF(route, struct public_route, route);
        free(whole->routing);
        free(whole);
    }
}

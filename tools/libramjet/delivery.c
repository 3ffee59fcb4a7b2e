#include "tools/libramjet/delivery.h"

#include <stdlib.h>

#include "codec/client/answers.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/fields.h"
#include "codec/rocketmq/tags.h"
#include "tools/libramjet/destination.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/invoke.h"
#include "tools/libramjet/server.h"

#define VIP_PORT_SHIFT 2
/* How soon a route is looked up again after trouble. */
#define RECHECK_NS RJ_NS_PER_S
/* How long others are preferred to a broker that has failed. Finding out again that one hangs costs
 * half a timeout, while a refusal costs next to nothing. */
#define SHUN_NS RJ_NS_PER_S
#define SHUN_SILENT_NS (10 * RJ_NS_PER_S)
#define INTRODUCTION_NS (30 * RJ_NS_PER_S)

static struct rj_parcel *parcel_of(struct rj_exchange *exchange)
{
    return RJ_CONTAINER_OF(exchange, struct rj_parcel, exchange);
}

static bool leaves_doubt(enum ramjet_status status)
{
    return status == RAMJET_ERR_TIMEOUT || status == RAMJET_ERR_NETWORK ||
           status == RAMJET_ERR_PROTOCOL;
}

void rj_delivery_fail(struct rj_parcel *parcel, const struct ramjet_error *error)
{
    struct ramjet_error doubtful;
    if (parcel->doubt != RAMJET_OK && !leaves_doubt(error->status)) {
        rj_fail(&doubtful, parcel->doubt, "an attempt went unconfirmed; %s", error->text);
        error = &doubtful;
    }
    rj_producer_end(parcel, NULL, error);
}

static struct rj_destination *destination_named(struct rj_producer *producer, const char *topic)
{
    struct rj_slice name = rj_slice_of_text(topic);
    struct rj_destination **bucket =
        &producer->destinations[rj_tag_hash(name) % RJ_DESTINATION_BUCKETS];
    struct rj_destination *found = *bucket;
    while (found != NULL && strcmp(found->name, topic) != 0) {
        found = found->next;
    }
    if (found == NULL && (found = calloc(1, sizeof *found + name.len + 1)) != NULL) {
        memcpy(found->name, topic, name.len + 1);
        found->producer = producer;
        found->turn = (uint16_t)producer->seed;
        STAILQ_INIT(&found->waiting);
        STAILQ_INIT(&found->postponed);
        rj_throttle_init(&found->throttle, rj_producer_engine(producer)->timeout_ns / 4);
        found->next = *bucket;
        *bucket = found;
    }
    return found;
}

void rj_destinations_free(struct rj_producer *producer)
{
    for (size_t i = 0; i < RJ_DESTINATION_BUCKETS; i++) {
        for (struct rj_destination *each = NULL; (each = producer->destinations[i]) != NULL;) {
            producer->destinations[i] = each->next;
            free(each->routing);
            free(each);
        }
    }
}

static enum ramjet_status adopt(struct rj_destination *to, struct rj_routing *routing,
                                struct ramjet_error *error)
{
    if (to->borrowing) {
        rj_routing_borrow(routing);
    }
    for (size_t i = 0; i < routing->broker_count; i++) {
        struct rj_routing_broker *broker = &routing->brokers[i];
        if (broker->queues[RJ_WRITING] > 0 &&
            (broker->owner_data =
                 rj_engine_server(rj_producer_engine(to->producer), broker->address,
                                  to->producer->vip ? VIP_PORT_SHIFT : 0, error)) == NULL) {
            free(routing);
            return error->status;
        }
    }
    struct rj_routing *old = to->routing;
    to->routing = routing;
    to->producer->has_had_route = true;
    to->borrowed = to->borrowing;
    if (to->replicated && old != NULL) {
        rj_succession_follow(to, old);
    }
    free(old);
    return RAMJET_OK;
}

/* An old route is kept while there is no new one: the name server may be what is down. */
static void end_lookup(struct rj_destination *to, const struct ramjet_error *error)
{
    struct ramjet_client *client = to->producer->client;
    to->looking = false;
    to->looked_ns = client->engine.now.mono_ns;
    to->stale_ns = to->looked_ns + (error != NULL ? RECHECK_NS : client->route_refresh_ns);
    if (error != NULL && to->routing != NULL && error->status != RAMJET_ERR_CLOSED) {
        rj_engine_report(&client->engine, error);
    }
    struct rj_task *task = STAILQ_FIRST(&to->waiting);
    STAILQ_INIT(&to->waiting);
    while (task != NULL) {
        struct rj_parcel *parcel = RJ_CONTAINER_OF(task, struct rj_parcel, task);
        task = STAILQ_NEXT(task, posted);
        parcel->saw_route = true;
        if (error == NULL || to->routing != NULL) {
            rj_delivery_attempt(parcel);
        } else {
            rj_delivery_fail(parcel, error);
        }
    }
}

static void describe_lookup(struct rj_exchange *exchange, struct rj_ask *ask)
{
    const struct rj_destination *to = RJ_CONTAINER_OF(exchange, struct rj_destination, lookup);
    rj_ask_route(ask, rj_slice_of_text(to->borrowing ? RJ_AUTO_CREATE_TOPIC : to->name));
}

/* Empty unless the reply is from a replica group. */
static struct rj_slice note_group(struct rj_destination *to, const struct rj_command *reply)
{
    struct rj_slice mark = rj_command_find(reply, RJ_LITERAL(RJ_REPLICATED_FIELD));
    to->replicated |= mark.len > 0;
    return mark;
}

static void take_route(struct rj_exchange *exchange, const struct rj_command *reply,
                       const struct ramjet_error *failure)
{
    struct rj_destination *to = RJ_CONTAINER_OF(exchange, struct rj_destination, lookup);
    if (failure != NULL) {
        end_lookup(to, failure);
        return;
    }
    (void)note_group(to, reply);
    const char *address = exchange->server->address;
    struct ramjet_error error;
    struct rj_routing *routing = NULL;
    enum ramjet_status status = rj_route_read(reply, address, to->name, &routing, &error);
    if (routing != NULL) {
        status = adopt(to, routing, &error);
    } else if (status == RAMJET_ERR_NO_ROUTE && to->borrowing) {
        rj_fail(&error, status,
                "name server %s knows no topic %s, and no broker that creates topics", address,
                to->name);
    } else if (status == RAMJET_ERR_NO_ROUTE && (to->routing == NULL || to->borrowed)) {
        to->borrowing = true;
        rj_engine_call(rj_producer_engine(to->producer), exchange, NULL, exchange->deadline_ns);
        return;
    }
    end_lookup(to, status != RAMJET_OK ? &error : NULL);
}

void rj_destination_look_up(struct rj_destination *to, uint64_t deadline_ns)
{
    if (!to->looking) {
        to->looking = true;
        to->borrowing = false;
        to->lookup = (struct rj_exchange){describe_lookup, .done = take_route};
        rj_engine_call(rj_producer_engine(to->producer), &to->lookup, NULL, deadline_ns);
    }
}

static void await_route(struct rj_parcel *parcel)
{
    STAILQ_INSERT_TAIL(&parcel->destination->waiting, &parcel->task, posted);
    rj_destination_look_up(parcel->destination, parcel->deadline_ns);
}

static bool is_shunned(const struct rj_routing_broker *broker, uint64_t now_ns)
{
    return ((const struct rj_server *)broker->owner_data)->shunned_ns > now_ns;
}

/* The next queue in turn, passing over shunned brokers unless all are. */
static struct rj_routing_broker *rotate(struct rj_destination *to, int32_t *queue_id)
{
    size_t count = to->routing->queues[RJ_WRITING];
    uint64_t now_ns = rj_producer_engine(to->producer)->now.mono_ns;
    size_t first = to->turn;
    for (size_t i = 0; i < to->routing->broker_count; i++) {
        struct rj_routing_broker *broker =
            rj_routing_queue(to->routing, RJ_WRITING, to->turn % count, queue_id);
        if (!is_shunned(broker, now_ns)) {
            to->turn++;
            return broker;
        }
        to->turn += (size_t)(broker->queues[RJ_WRITING] - *queue_id);
    }
    to->turn = first + 1;
    return rj_routing_queue(to->routing, RJ_WRITING, first % count, queue_id);
}

/* Sets the parcel's queue id. NULL if the route has no queue for it. */
static struct rj_routing_broker *pick(struct rj_parcel *parcel)
{
    struct rj_routing *routing = parcel->destination->routing;
    size_t count = routing->queues[RJ_WRITING];
    if (parcel->placed) {
        struct rj_routing_broker *broker = rj_routing_find(routing, parcel->wanted_broker);
        return broker != NULL && parcel->queue.id < broker->queues[RJ_WRITING] ? broker : NULL;
    }
    if (count == 0) {
        return NULL;
    }
    if (parcel->order_key.data != NULL) {
        size_t index = rj_routing_index_of_key(parcel->order_key, count);
        return rj_routing_queue(routing, RJ_WRITING, index, &parcel->queue.id);
    }
    return rotate(parcel->destination, &parcel->queue.id);
}

static void fail_unroutable(struct rj_parcel *parcel)
{
    struct ramjet_error error;
    if (parcel->placed) {
        rj_fail(&error, RAMJET_ERR_NO_ROUTE, "topic %s has no writable queue %d on %s",
                parcel->queue.topic, parcel->queue.id,
                parcel->wanted_broker != NULL ? parcel->wanted_broker : "its first broker");
    } else {
        rj_fail(&error, RAMJET_ERR_NO_ROUTE, "topic %s has no writable queue", parcel->queue.topic);
    }
    rj_delivery_fail(parcel, &error);
}

static void shun(struct rj_parcel *parcel, const struct ramjet_error *error)
{
    struct rj_destination *to = parcel->destination;
    struct rj_engine *engine = rj_producer_engine(to->producer);
    struct rj_server *server = parcel->exchange.server;
    uint64_t for_ns =
        error->status == RAMJET_ERR_TIMEOUT && !to->replicated ? SHUN_SILENT_NS : SHUN_NS;
    if (server->shunned_ns <= engine->now.mono_ns) {
        rj_engine_report(engine, error);
    }
    server->shunned_ns = rj_max(server->shunned_ns, engine->now.mono_ns + for_ns);
    to->stale_ns = rj_min(to->stale_ns, to->looked_ns + RECHECK_NS);
}

static bool may_retry(const struct rj_parcel *parcel)
{
    return !rj_parcel_is_pinned(parcel) && parcel->attempts < parcel->producer->max_attempts;
}

/* Whether the failure may be a change of leader. */
static bool is_upheaval(const struct ramjet_error *error, bool marked)
{
    return marked || error->status == RAMJET_ERR_NETWORK || error->status == RAMJET_ERR_TIMEOUT;
}

/* `marked` if it is a replica group's own refusal. */
static void retry_or_end(struct rj_parcel *parcel, const struct ramjet_error *error, bool marked)
{
    shun(parcel, error);
    if (parcel->destination->replicated && is_upheaval(error, marked)) {
        rj_succession_retry(parcel, error);
    } else if (may_retry(parcel) &&
               rj_producer_engine(parcel->producer)->now.mono_ns < parcel->deadline_ns) {
        rj_delivery_attempt(parcel);
    } else {
        rj_delivery_fail(parcel, error);
    }
}

static void describe_send(struct rj_exchange *exchange, struct rj_ask *ask)
{
    const struct rj_parcel *parcel = parcel_of(exchange);
    rj_ask_send(ask, &parcel->queue, &parcel->terms);
    ask->oneway = parcel->oneway;
}

static void end_stored(struct rj_parcel *parcel, const struct rj_command *reply)
{
    struct rj_send_answer answer;
    if (rj_answer_send(reply, &answer) != RJ_OK) {
        struct ramjet_error error;
        rj_fail_unreadable(&error, parcel->exchange.server->address, RJ_REQUEST_SEND_MESSAGE);
        rj_delivery_fail(parcel, &error);
        return;
    }
    struct ramjet_receipt receipt = {
        .queue_id = answer.queue_id,
        .queue_offset = answer.queue_offset,
        .reply_code = reply->code,
    };
    memcpy(receipt.id, parcel->id, sizeof parcel->id);
    (void)rj_slice_copy((uint8_t *)receipt.offset_id, answer.offset_id);
    (void)rj_slice_copy((uint8_t *)receipt.broker, rj_slice_of_text(parcel->broker));
    rj_producer_end(parcel, &receipt, NULL);
}

static void end_attempt(struct rj_parcel *parcel, const struct rj_command *reply,
                        const struct ramjet_error *failure)
{
    struct rj_destination *to = parcel->destination;
    if (failure != NULL) {
        if (parcel->exchange.written) {
            parcel->doubt = leaves_doubt(failure->status) ? failure->status : RAMJET_ERR_NETWORK;
        }
        retry_or_end(parcel, failure, false);
        return;
    }
    if (reply == NULL) {
        rj_producer_end(parcel, NULL, NULL);
        return;
    }
    enum rj_send_outcome outcome = rj_send_outcome_of(reply->code);
    if (outcome == RJ_SEND_STORED) {
        end_stored(parcel, reply);
        return;
    }
    struct ramjet_error error;
    rj_fail_refused(&error, parcel->exchange.server->address, RJ_REQUEST_SEND_MESSAGE, reply);
    if (outcome == RJ_SEND_TRY_ELSEWHERE) {
        struct rj_slice mark = note_group(to, reply);
        if (rj_slice_equal(mark, RJ_LITERAL(RJ_REPLICATED_UNCONFIRMED))) {
            parcel->doubt = RAMJET_ERR_TIMEOUT;
        }
        retry_or_end(parcel, &error, mark.len > 0);
    } else {
        rj_delivery_fail(parcel, &error);
    }
}

static void take_sent(struct rj_exchange *exchange, const struct rj_command *reply,
                      const struct ramjet_error *failure)
{
    struct rj_parcel *parcel = parcel_of(exchange);
    struct rj_destination *to = parcel->destination;
    to->under_way--;
    if (failure == NULL) {
        to->progress_ns = rj_producer_engine(to->producer)->now.mono_ns;
    }
    if (reply != NULL && reply->code == RJ_REPLY_FLOW_CONTROL) {
        rj_pacing_hold(parcel, reply);
    } else {
        rj_throttle_end(&to->throttle, parcel);
        end_attempt(parcel, reply, failure);
    }
    rj_pacing_resume(to);
}

static void describe_introduction(struct rj_exchange *exchange, struct rj_ask *ask)
{
    rj_ask_init(ask, RJ_REQUEST_HEART_BEAT, NULL);
    ask->body = rj_builder_slice(&parcel_of(exchange)->producer->heartbeat);
}

static void take_introduced(struct rj_exchange *exchange, const struct rj_command *reply,
                            const struct ramjet_error *failure)
{
    struct rj_parcel *parcel = parcel_of(exchange);
    uint64_t now_ns = rj_producer_engine(parcel->producer)->now.mono_ns;
    struct ramjet_error error;
    if (failure == NULL && reply->code != RJ_REPLY_SUCCESS) {
        rj_fail_refused(&error, exchange->server->address, RJ_REQUEST_HEART_BEAT, reply);
        failure = &error;
    }
    if (failure == NULL) {
        exchange->server->introduced_ns = now_ns;
    } else {
        shun(parcel, failure);
    }
    if (failure != NULL && now_ns >= parcel->deadline_ns) {
        rj_delivery_fail(parcel, failure);
    } else {
        rj_delivery_attempt(parcel);
    }
}

/* A reply can come through any of the topic's brokers, and each finds the requester by its
 * heartbeat. Returns one that needs it, or NULL. */
static struct rj_server *find_stranger(const struct rj_routing *routing, uint64_t now_ns)
{
    for (size_t i = 0; i < routing->broker_count; i++) {
        struct rj_server *server = routing->brokers[i].owner_data;
        if (server != NULL && !is_shunned(&routing->brokers[i], now_ns) &&
            (server->introduced_ns == 0 || now_ns - server->introduced_ns >= INTRODUCTION_NS)) {
            return server;
        }
    }
    return NULL;
}

void rj_delivery_attempt(struct rj_parcel *parcel)
{
    struct rj_engine *engine = rj_producer_engine(parcel->producer);
    struct rj_destination *to = parcel->destination;
    uint64_t now_ns = engine->now.mono_ns;
    /* With another broker to turn to, one that hangs must not use up all of the time. */
    uint64_t halfway_ns = now_ns + (rj_max(parcel->deadline_ns, now_ns) - now_ns) / 2;
    if (now_ns >= to->stale_ns) {
        rj_destination_look_up(to, now_ns + engine->timeout_ns);
    }
    struct rj_server *stranger = parcel->awaits_reply ? find_stranger(to->routing, now_ns) : NULL;
    if (stranger != NULL) {
        parcel->exchange = (struct rj_exchange){describe_introduction, .done = take_introduced};
        rj_engine_call(engine, &parcel->exchange, stranger, halfway_ns);
        return;
    }
    struct rj_routing_broker *broker = pick(parcel);
    if (broker == NULL) {
        if (parcel->saw_route) {
            fail_unroutable(parcel);
        } else {
            await_route(parcel);
        }
        return;
    }
    if (RJ_UNLIKELY(to->replicated) && !rj_succession_admit(parcel, is_shunned(broker, now_ns))) {
        return;
    }
    to->under_way++;
    parcel->attempts++;
    rj_throttle_begin(&to->throttle);
    *rj_slice_copy((uint8_t *)parcel->broker, rj_slice_of_text(broker->name)) = '\0';
    parcel->queue.broker = parcel->broker;
    bool has_choice = (size_t)broker->queues[RJ_WRITING] < to->routing->queues[RJ_WRITING];
    parcel->exchange.describe = describe_send;
    parcel->exchange.done = take_sent;
    rj_engine_call(engine, &parcel->exchange, broker->owner_data,
                   has_choice && may_retry(parcel) ? halfway_ns : parcel->deadline_ns);
}

void rj_delivery_set_out(struct rj_parcel *parcel)
{
    const struct rj_destination *to = parcel->destination;
    if (to->routing == NULL || !STAILQ_EMPTY(&to->waiting)) {
        await_route(parcel);
    } else {
        rj_delivery_attempt(parcel);
    }
}

void rj_delivery_start(struct rj_task *task)
{
    struct rj_parcel *parcel = RJ_CONTAINER_OF(task, struct rj_parcel, task);
    struct rj_destination *to = destination_named(parcel->producer, parcel->queue.topic);
    parcel->destination = to;
    if (to == NULL) {
        struct ramjet_error error;
        rj_fail_memory(&error);
        rj_delivery_fail(parcel, &error);
    } else if (rj_throttle_admit(&to->throttle, parcel)) {
        rj_delivery_set_out(parcel);
    }
}

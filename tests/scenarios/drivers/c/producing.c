#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

#define MAX_PROPERTIES 16
#define MAX_THREADS 32

/* What a message points to, and how its send ended. */
struct outgoing {
    struct ramjet_property properties[MAX_PROPERTIES];
    struct ramjet_queue queue;
    char keys[256];
    void *body;
    struct ramjet_receipt receipt;
    struct ramjet_error error;
};

static struct ramjet_message read_message(json_t *arguments, json_t *from, struct outgoing *out)
{
    struct ramjet_message message = {
        .topic = text_of(arguments, "topic"),
        .tag = text_of(from, "tag"),
        .keys = out->keys,
        .properties = out->properties,
        .flag = (int32_t)number_of(from, "flag"),
        .order_key = text_of(arguments, "order_key"),
        .queue = json_is_integer(json_object_get(from, "queue")) ? &out->queue : NULL,
        .delay_level = (int)number_of(from, "delay_level"),
        .delay_ms = number_of(arguments, "delay_ms"),
    };
    message.body = out->body = from_base64(text_of(from, "body"), &message.body_bytes);
    out->queue.id = (int32_t)number_of(from, "queue");
    size_t index = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_array_foreach (json_object_get(from, "keys"), index, value) {
        size_t len = strlen(out->keys);
        (void)snprintf(out->keys + len, sizeof out->keys - len, "%s%s", len > 0 ? " " : "",
                       json_string_value(value));
    }
    json_object_foreach (json_object_get(from, "properties"), name, value) {
        out->properties[message.property_count++] =
            (struct ramjet_property){name, json_string_value(value)};
    }
    return message;
}

static void keep_outcome(void *context, const struct ramjet_receipt *receipt,
                         const struct ramjet_error *error)
{
    struct outgoing *outgoing = context;
    if (receipt != NULL) {
        outgoing->receipt = *receipt;
    } else {
        outgoing->error = *error;
    }
}

enum mode {
    SYNC,
    ASYNC,
    ONEWAY,
    BATCH,
    ASYNC_BATCH
};

static enum ramjet_status send_one(struct ramjet_client *client, enum mode mode,
                                   const struct ramjet_message *message, size_t count,
                                   struct outgoing *out, struct ramjet_error *error)
{
    switch (mode) {
    case SYNC:
        return ramjet_send(client, message, &out->receipt, error);
    case ASYNC:
        return ramjet_send_async(client, message, keep_outcome, out, error);
    case ONEWAY:
        return ramjet_send_oneway(client, message, error);
    case BATCH:
        return ramjet_send_batch(client, message, count, &out->receipt, error);
    default:
        return ramjet_send_batch_async(client, message, count, keep_outcome, out, error);
    }
}

json_t *send_messages(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    static const char *const modes[] = {"sync", "async", "oneway", "batch", "async_batch", NULL};
    enum mode mode = choice_of(arguments, "mode", modes);
    json_t *list = json_object_get(arguments, "messages");
    size_t count = json_array_size(list);
    struct ramjet_message *messages = calloc(count + 1, sizeof *messages);
    struct outgoing *outgoings = calloc(count + 1, sizeof *outgoings);
    for (size_t i = 0; i < count; i++) {
        messages[i] = read_message(arguments, json_array_get(list, i), &outgoings[i]);
    }
    size_t sends = mode >= BATCH ? 1 : count;
    bool ok = true;
    for (size_t i = 0; ok && i < sends; i++) {
        ok = send_one(actor->client, mode, &messages[i], count, &outgoings[i], error) == RAMJET_OK;
    }
    (void)ramjet_flush(actor->client, -1, NULL);
    json_t *receipts = ok ? json_array() : NULL;
    for (size_t i = 0; receipts != NULL && mode != ONEWAY && i < sends; i++) {
        const struct ramjet_receipt *each = &outgoings[i].receipt;
        json_array_append_new(receipts,
                              json_pack("{ss si sI ss ss}", "status", "SEND_OK", "queue",
                                        each->queue_id, "offset", (json_int_t)each->queue_offset,
                                        "unique_key", each->id, "offset_id", each->offset_id));
        if (outgoings[i].error.status != RAMJET_OK) {
            *error = outgoings[i].error;
            json_decref(receipts);
            receipts = NULL;
        }
    }
    for (size_t i = 0; i < count; i++) {
        free(outgoings[i].body);
    }
    free(outgoings);
    free(messages);
    return receipts;
}

json_t *request(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    struct outgoing outgoing = {0};
    struct ramjet_message message =
        read_message(arguments, json_object_get(arguments, "message"), &outgoing);
    json_int_t timeout_ms = number_of(arguments, "timeout_ms");
    struct ramjet_received *reply = NULL;
    (void)ramjet_request(actor->client, &message, timeout_ms != 0 ? (int)timeout_ms : 60000, &reply,
                         error);
    json_t *body = reply != NULL ? to_base64(reply->body, reply->body_bytes) : NULL;
    ramjet_received_free(reply);
    free(outgoing.body);
    return body;
}

json_t *get_route(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    struct ramjet_route *route = NULL;
    if (ramjet_route_get(actor->client, text_of(arguments, "topic"), &route, error) != RAMJET_OK) {
        return NULL;
    }
    json_t *brokers = json_array();
    for (size_t i = 0; i < route->broker_count; i++) {
        const struct ramjet_broker *each = &route->brokers[i];
        json_array_append_new(brokers, json_pack("[ssii]", each->name, each->address,
                                                 each->read_queues, each->write_queues));
    }
    ramjet_route_free(route);
    return brokers;
}

/* Threads that share one producer. Even ones wait for each send, and odd ones do not. */
struct flood {
    struct actor *actor;
    char *topic;
    json_int_t count; /* For each thread; 0 to go on, at a gentle pace, until it is stopped. */
    json_int_t thread_count;
    pthread_t threads[MAX_THREADS];
    _Atomic int started;
    _Atomic bool stopping;
    json_t *outcomes; /* Under the actor's lock. By body: the broker that has it, or an error. */
};

struct drop {
    struct flood *flood;
    char body[32];
};

static void end_drop(void *context, const struct ramjet_receipt *receipt,
                     const struct ramjet_error *error)
{
    struct drop *drop = context;
    struct flood *flood = drop->flood;
    pthread_mutex_lock(&flood->actor->lock);
    bool twice = json_object_get(flood->outcomes, drop->body) != NULL;
    json_object_set_new(flood->outcomes, drop->body,
                        json_string(twice             ? "ended twice"
                                    : receipt != NULL ? receipt->broker
                                                      : error->text));
    pthread_mutex_unlock(&flood->actor->lock);
    free(drop);
}

static void *pour(void *argument)
{
    struct flood *flood = argument;
    struct ramjet_client *client = flood->actor->client;
    int number = flood->started++;
    for (int i = 0; flood->count != 0 ? i < flood->count : !flood->stopping; i++) {
        struct drop *drop = calloc(1, sizeof *drop);
        drop->flood = flood;
        int len = snprintf(drop->body, sizeof drop->body, "%d-%d", number, i);
        struct ramjet_message message = {flood->topic, drop->body, .body_bytes = (size_t)len};
        struct ramjet_receipt receipt;
        struct ramjet_error error;
        if (number % 2 == 0) {
            bool stored = ramjet_send(client, &message, &receipt, &error) == RAMJET_OK;
            end_drop(drop, stored ? &receipt : NULL, &error);
        } else if (ramjet_send_async(client, &message, end_drop, drop, &error) != RAMJET_OK) {
            end_drop(drop, NULL, &error);
        }
        if (flood->count == 0) {
            (void)usleep(5000);
        }
    }
    return NULL;
}

json_t *start_flood(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    (void)error;
    struct flood *flood = actor->flood = calloc(1, sizeof *flood);
    flood->actor = actor;
    flood->topic = strdup(text_of(arguments, "topic"));
    flood->count = number_of(arguments, "count");
    flood->thread_count = number_of(arguments, "threads");
    flood->outcomes = json_object();
    for (json_int_t i = 0; i < flood->thread_count; i++) {
        pthread_create(&flood->threads[i], NULL, pour, flood);
    }
    return json_null();
}

json_t *stop_flood(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    (void)arguments;
    struct flood *flood = actor->flood;
    flood->stopping = true;
    for (json_int_t i = 0; i < flood->thread_count; i++) {
        pthread_join(flood->threads[i], NULL);
    }
    (void)ramjet_flush(actor->client, -1, error);
    json_t *outcomes = flood->outcomes;
    free(flood->topic);
    free(flood);
    actor->flood = NULL;
    return outcomes;
}

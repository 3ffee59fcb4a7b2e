/* Request and reply: a request names its sender and itself in properties, which the reply repeats.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/client/answers.h"
#include "codec/rocketmq/codes.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/failure.h"
#include "tools/libramjet/received.h"

/* A broker forgets a client 120 s after its heartbeat, which may be 30 s old. */
#define MAX_TIMEOUT_MS 90000

struct rj_awaited {
    LIST_ENTRY(rj_awaited) listed;
    char id[40];
    pthread_cond_t answered;
    struct ramjet_received *reply;
};

int32_t rj_client_take_reply(struct ramjet_client *client, const struct rj_command *push)
{
    struct rj_record record;
    struct rj_placement placement;
    struct ramjet_received *reply = NULL;
    if (rj_answer_pushed(push, &record, &placement) != RJ_OK ||
        (reply = rj_received_create(&record, &placement, "")) == NULL) {
        return RJ_REPLY_SYSTEM_ERROR;
    }
    const char *id = ramjet_received_property(reply, "CORRELATION_ID");
    pthread_mutex_lock(&client->lock);
    struct rj_awaited *awaited = id != NULL ? LIST_FIRST(&client->awaited) : NULL;
    while (awaited != NULL && strcmp(awaited->id, id) != 0) {
        awaited = LIST_NEXT(awaited, listed);
    }
    if (awaited != NULL && awaited->reply == NULL) {
        awaited->reply = reply;
        reply = NULL;
        pthread_cond_signal(&awaited->answered);
    }
    pthread_mutex_unlock(&client->lock);
    ramjet_received_free(reply);
    return RJ_REPLY_SUCCESS;
}

static enum ramjet_status send_request(struct ramjet_client *client,
                                       const struct ramjet_message *message, const char *id,
                                       int timeout_ms, uint64_t deadline_ns,
                                       struct ramjet_error *error)
{
    uint8_t memory[512];
    struct rj_builder extra = rj_builder_over(memory, sizeof memory);
    rj_properties_append(&extra, RJ_LITERAL("CORRELATION_ID"), rj_slice_of_text(id));
    rj_properties_append(&extra, RJ_LITERAL("REPLY_TO_CLIENT"), rj_slice_of_text(client->id));
    rj_properties_append_number(&extra, RJ_LITERAL("TTL"), timeout_ms);
    struct rj_parcel *parcel = NULL;
    enum ramjet_status status =
        rj_parcel_of_message(&client->producer, message, rj_builder_slice(&extra), &parcel, error);
    if (parcel == NULL) {
        return status;
    }
    parcel->awaits_reply = true;
    parcel->deadline_ns = rj_min(parcel->deadline_ns, deadline_ns);
    return rj_producer_send(&client->producer, parcel, NULL, error);
}

enum ramjet_status ramjet_request(struct ramjet_client *client,
                                  const struct ramjet_message *message, int timeout_ms,
                                  struct ramjet_received **reply, struct ramjet_error *error)
{
    *reply = NULL;
    if (timeout_ms < 1 || timeout_ms > MAX_TIMEOUT_MS) {
        return rj_fail(error, RAMJET_ERR_INVALID, "a request's timeout is from 1 to %d ms",
                       MAX_TIMEOUT_MS);
    }
    uint64_t deadline_ns = rj_deadline_in(timeout_ms);
    struct rj_awaited awaited = {.answered = PTHREAD_COND_INITIALIZER};
    (void)snprintf(awaited.id, sizeof awaited.id, "%016" PRIx64 "-%" PRIx64, client->producer.seed,
                   atomic_fetch_add(&client->producer.sequence, 1));
    pthread_mutex_lock(&client->lock);
    LIST_INSERT_HEAD(&client->awaited, &awaited, listed);
    pthread_mutex_unlock(&client->lock);

    enum ramjet_status status =
        send_request(client, message, awaited.id, timeout_ms, deadline_ns, error);

    pthread_mutex_lock(&client->lock);
    while (status == RAMJET_OK && awaited.reply == NULL &&
           rj_wait_until(&awaited.answered, &client->lock, deadline_ns)) {
    }
    LIST_REMOVE(&awaited, listed);
    pthread_mutex_unlock(&client->lock);
    pthread_cond_destroy(&awaited.answered);
    *reply = awaited.reply;
    if (awaited.reply != NULL) {
        return RAMJET_OK;
    }
    return status != RAMJET_OK
               ? status
               : rj_fail(error, RAMJET_ERR_TIMEOUT,
                         "the request was sent, but no reply came in %d ms", timeout_ms);
}

enum ramjet_status ramjet_reply(struct ramjet_client *client, const struct ramjet_received *request,
                                const void *body, size_t body_bytes, struct ramjet_error *error)
{
    const char *cluster = ramjet_received_property(request, "CLUSTER");
    const char *ttl = ramjet_received_property(request, "TTL");
    const struct ramjet_property properties[] = {
        {"CORRELATION_ID", ramjet_received_property(request, "CORRELATION_ID")},
        {"REPLY_TO_CLIENT", ramjet_received_property(request, "REPLY_TO_CLIENT")},
        {"MSG_TYPE", "reply"},
        {"TTL", ttl},
    };
    if (cluster == NULL || properties[0].value == NULL || properties[1].value == NULL) {
        return rj_fail(error, RAMJET_ERR_INVALID, "the message was not sent as a request");
    }
    char topic[RJ_GROUP_TOPIC_NAME_MAX_BYTES + 1];
    (void)snprintf(topic, sizeof topic, "%s_REPLY_TOPIC", cluster);
    /* The broker that stored the request is the one that is sure to know its sender. */
    struct ramjet_queue queue = {*request->queue.broker != '\0' ? request->queue.broker : NULL, 0};
    struct ramjet_message reply = {
        .topic = topic,
        .body = body,
        .body_bytes = body_bytes,
        .properties = properties,
        .property_count = RJ_COUNT_OF(properties) - (ttl == NULL),
        .queue = &queue,
    };
    struct rj_parcel *parcel = NULL;
    enum ramjet_status status =
        rj_parcel_of_message(&client->producer, &reply, RJ_LITERAL(""), &parcel, error);
    if (parcel == NULL) {
        return status;
    }
    parcel->terms.kind = RJ_SEND_REPLY;
    return rj_producer_send(&client->producer, parcel, NULL, error);
}

#include "tools/libramjet/received.h"

#include <stdlib.h>

#include "codec/rocketmq/offset_id.h"
#include "codec/rocketmq/packing.h"
#include "tools/libramjet/feed.h"
#include "tools/libramjet/invoke.h"
#include "tools/libramjet/parcel.h"

static const char *keep(uint8_t **at, struct rj_slice text)
{
    const char *kept = (const char *)*at;
    *at = rj_slice_copy(*at, text);
    *(*at)++ = '\0';
    return kept;
}

/* Each property but the last is followed by a separator. */
static size_t most_properties(struct rj_slice properties)
{
    size_t count = 0;
    for (; properties.len > 0; count++) {
        const uint8_t *end = memchr(properties.data, RJ_PROPERTY_VALUE_END, properties.len);
        size_t bytes = end != NULL ? (size_t)(end - properties.data) + 1 : properties.len;
        properties = rj_slice_after(properties, bytes);
    }
    return count;
}

/* Copies the properties to `text`, where terminators take the place of their separators. */
static void list_properties(struct ramjet_received *message, struct ramjet_property *list,
                            uint8_t *text, struct rj_slice properties, bool retried)
{
    (void)rj_slice_copy(text, properties);
    message->properties = list;
    message->property_count = 0;
    struct rj_slice name;
    struct rj_slice value;
    for (struct rj_slice rest = properties; rj_properties_next(&rest, &name, &value);) {
        char *kept_name = (char *)text + (name.data - properties.data);
        char *kept_value = kept_name + name.len + 1;
        kept_name[name.len] = kept_value[value.len] = '\0';
        list[message->property_count++] = (struct ramjet_property){kept_name, kept_value};
        if (rj_slice_equal(name, RJ_LITERAL("UNIQ_KEY"))) {
            message->id = kept_value;
        } else if (rj_slice_equal(name, RJ_LITERAL("TAGS"))) {
            message->tag = kept_value;
        } else if (rj_slice_equal(name, RJ_LITERAL("KEYS"))) {
            message->keys = kept_value;
        } else if (retried && rj_slice_equal(name, RJ_LITERAL("RETRY_TOPIC"))) {
            message->topic = kept_value;
        }
    }
}

struct rj_received *rj_received_make(const struct rj_record *record,
                                     const struct rj_placement *placement,
                                     const struct rj_received_terms *terms)
{
    struct rj_slice broker = rj_slice_of_text(terms->broker_name);
    size_t list_bytes =
        rj_align_up(most_properties(record->properties) * sizeof(struct ramjet_property),
                    _Alignof(max_align_t));
    /* Four texts get a terminator, and the last property may lack the separator that it replaces.
     */
    size_t text_bytes = (terms->haul == NULL ? record->body.len : 0) + record->topic.len +
                        RJ_OFFSET_ID_MAX_BYTES + broker.len + record->properties.len + 5;
    struct rj_received *received = malloc(sizeof *received + list_bytes + text_bytes);
    if (received == NULL) {
        return NULL;
    }
    /* Member by member, since clearing all of it first takes a tenth of a small message's time. */
    received->log_offset = placement->log_offset;
    received->sys_flag = record->sys_flag;
    received->inflated = NULL;
    received->haul = terms->haul;
    received->feed = NULL;
    received->mark = (struct rj_progress_mark){0};
    struct ramjet_received *message = &received->message;
    message->body = record->body.data;
    message->body_bytes = record->body.len;
    message->tag = message->keys = "";
    message->flag = record->flag;
    message->queue.id = record->queue_id;
    message->queue_offset = (int64_t)placement->queue_offset;
    message->born_ms = record->born_ms;
    message->stored_ms = (int64_t)placement->store_ms;
    message->retries = record->reconsume_times;
    message->undecodable = false;

    uint8_t *at = received->memory + list_bytes;
    if (terms->haul == NULL) {
        message->body = keep(&at, record->body);
    } else {
        ((uint8_t *)record->body.data)[record->body.len] = '\0'; /* It was the topic's length. */
    }
    message->topic = keep(&at, record->topic);
    message->queue.broker = keep(&at, broker);
    message->id = message->offset_id = (const char *)at;
    if (placement->store_host.ip_bytes != 0) {
        at += rj_offset_id_encode(at, &placement->store_host, placement->log_offset);
    }
    *at++ = '\0';
    list_properties(message, (struct ramjet_property *)received->memory, at, record->properties,
                    terms->retried);
    return received;
}

bool rj_received_inflate(struct rj_received *received)
{
    if ((received->sys_flag & RJ_SYS_FLAG_COMPRESSED) == 0) {
        return true;
    }
    struct ramjet_received *message = &received->message;
    struct rj_record packed = {.body = rj_slice_of(message->body, message->body_bytes),
                               .sys_flag = received->sys_flag};
    struct rj_builder plain = rj_builder_growing();
    enum rj_err err = rj_packing_inflate(&packed, RJ_BODY_MAX_BYTES, &plain);
    if (err == RJ_OK) {
        rj_builder_u8(&plain, '\0');
        err = plain.failed ? RJ_ERR_NO_MEMORY : RJ_OK;
    }
    if (err != RJ_OK) {
        rj_builder_fini(&plain);
        message->undecodable = true;
        return err != RJ_ERR_NO_MEMORY;
    }
    /* The builder may have grown to twice the size. */
    void *fitted = realloc(plain.data, plain.len);
    message->body = received->inflated = fitted != NULL ? fitted : plain.data;
    message->body_bytes = plain.len - 1;
    return true;
}

struct ramjet_received *rj_received_create(const struct rj_record *record,
                                           const struct rj_placement *placement,
                                           const char *broker_name)
{
    struct rj_received *received = rj_received_make(
        record, placement, &(struct rj_received_terms){.broker_name = broker_name});
    if (received == NULL || !rj_received_inflate(received)) {
        free(received);
        return NULL;
    }
    return &received->message;
}

struct ramjet_received *rj_received_take(struct rj_slice *records, const char *broker_name)
{
    struct rj_record record;
    struct rj_placement placement;
    return rj_record_decode(records, &record, &placement) == RJ_OK
               ? rj_received_create(&record, &placement, broker_name != NULL ? broker_name : "")
               : NULL;
}

const char *ramjet_received_property(const struct ramjet_received *message, const char *name)
{
    for (size_t i = message->property_count; i > 0; i--) {
        if (strcmp(message->properties[i - 1].name, name) == 0) {
            return message->properties[i - 1].value;
        }
    }
    return NULL;
}

static void give_back(struct ramjet_received *message, bool done)
{
    if (message == NULL) {
        return;
    }
    struct rj_received *received = rj_received_of(message);
    if (received->feed != NULL) {
        rj_feed_settle(received, done);
    }
    free(received->inflated);
    free(received);
}

void ramjet_received_free(struct ramjet_received *message)
{
    give_back(message, false);
}

void ramjet_ack(struct ramjet_received *message)
{
    give_back(message, true);
}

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

static const char *property_or(const struct ramjet_received *message, const char *name,
                               const char *fallback)
{
    const char *value = ramjet_received_property(message, name);
    return value != NULL ? value : fallback;
}

static bool copy(struct rj_received *received, const struct rj_record *record, struct rj_slice body,
                 const struct rj_placement *placement, const char *broker_name)
{
    struct rj_slice name;
    struct rj_slice value;
    size_t count = 0;
    for (struct rj_slice rest = record->properties; rj_properties_next(&rest, &name, &value);) {
        count++;
    }
    uint8_t id[RJ_OFFSET_ID_MAX_BYTES];
    size_t id_bytes = placement->store_host.ip_bytes == 0
                          ? 0
                          : rj_offset_id_encode(id, &placement->store_host, placement->log_offset);
    struct rj_slice broker = rj_slice_of_text(broker_name);
    /* Four texts get a terminator, and the last property may lack the separator that it replaces.
     */
    size_t text_bytes =
        body.len + record->topic.len + id_bytes + broker.len + record->properties.len + 5;
    size_t list_bytes = rj_align_up(count * sizeof(struct ramjet_property), _Alignof(max_align_t));
    struct ramjet_property *properties = received->storage = malloc(list_bytes + text_bytes);
    if (properties == NULL) {
        return false;
    }
    struct ramjet_received *message = &received->message;
    uint8_t *at = (uint8_t *)received->storage + list_bytes;
    message->body = keep(&at, body);
    message->body_bytes = body.len;
    message->topic = keep(&at, record->topic);
    message->offset_id = keep(&at, rj_slice_of(id, id_bytes));
    message->queue = (struct ramjet_queue){keep(&at, broker), record->queue_id};
    message->properties = properties;
    message->property_count = count;
    for (struct rj_slice rest = record->properties; rj_properties_next(&rest, &name, &value);) {
        properties->name = keep(&at, name);
        properties++->value = keep(&at, value);
    }
    return true;
}

bool rj_received_fill(struct rj_received *received, const struct rj_record *record,
                      const struct rj_placement *placement, const char *broker_name, bool retried)
{
    struct ramjet_received *message = &received->message;
    struct rj_builder inflated = rj_builder_growing();
    struct rj_slice body = record->body;
    enum rj_err err = RJ_OK;
    if ((record->sys_flag & RJ_SYS_FLAG_COMPRESSED) != 0) {
        err = rj_packing_inflate(record, RJ_BODY_MAX_BYTES, &inflated);
        body = err == RJ_OK ? rj_builder_slice(&inflated) : body;
    }
    bool copied = err != RJ_ERR_NO_MEMORY && copy(received, record, body, placement, broker_name);
    rj_builder_fini(&inflated);
    if (!copied) {
        return false;
    }
    received->log_offset = placement->log_offset;
    message->undecodable = err != RJ_OK;
    message->topic = retried ? property_or(message, "RETRY_TOPIC", message->topic) : message->topic;
    message->id = property_or(message, "UNIQ_KEY", message->offset_id);
    message->tag = property_or(message, "TAGS", "");
    message->keys = property_or(message, "KEYS", "");
    message->flag = record->flag;
    message->queue_offset = (int64_t)placement->queue_offset;
    message->born_ms = record->born_ms;
    message->stored_ms = (int64_t)placement->store_ms;
    message->retries = record->reconsume_times;
    return true;
}

struct ramjet_received *rj_received_create(const struct rj_record *record,
                                           const struct rj_placement *placement,
                                           const char *broker_name)
{
    struct rj_received *received = calloc(1, sizeof *received);
    if (received == NULL || !rj_received_fill(received, record, placement, broker_name, false)) {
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
        rj_feed_settle(received->feed, &received->mark, done);
    }
    free(received->storage);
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

/* Code 36: a consumer failed on a stored message, which is copied to its group's retry topic after
 * a delay, or to its dead letters. */
#include <inttypes.h>

#include "codec/rocketmq/offset_id.h"
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/produce/outgoing.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"

/* The first retry waits for this level, and each further one for the next. */
enum {
    FIRST_RETRY_LEVEL = 3
};

static void mark_origin(struct rj_station *at, const struct rj_request *req,
                        const struct rj_record *record, uint64_t position)
{
    struct rj_known_properties known;
    rj_properties_scan(record->properties, &known);
    struct rj_builder *properties =
        rj_outgoing_properties(at, record->properties, RJ_DELAY_PROPERTIES);
    if ((known.present & RJ_PROPERTY_BIT(RETRY_TOPIC)) == 0) {
        rj_properties_append(properties, rj_property_name(RJ_PROPERTY_RETRY_TOPIC), record->topic);
    }
    uint8_t memory[RJ_OFFSET_ID_MAX_BYTES];
    struct rj_slice id =
        rj_slice_of(memory, rj_offset_id_encode(memory, &req->peer->broker, position));
    if ((known.present & RJ_PROPERTY_BIT(ORIGIN_MESSAGE_ID)) == 0) {
        rj_properties_append(properties, rj_property_name(RJ_PROPERTY_ORIGIN_MESSAGE_ID), id);
    }
    /* Clients know a message with no unique key by its offset id, which a retry must not change. */
    if ((known.present & RJ_PROPERTY_BIT(UNIQ_KEY)) == 0) {
        rj_properties_append(properties, rj_property_name(RJ_PROPERTY_UNIQ_KEY), id);
    }
}

enum rj_verdict rj_process_send_back(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    int64_t position = rj_field_i64(&in, "offset");
    struct rj_slice group_name = rj_field_text(&in, "group");
    int32_t level = rj_field_i32_or(&in, "delayLevel", 0);
    int64_t limit = rj_field_i64_or(&in, "maxReconsumeTimes", INT64_MIN);
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_entry entry;
    struct rj_record record;
    enum rj_err err = rj_shard_fetch(at->shard, (uint64_t)position, &entry);
    if (err == RJ_OK) {
        err = rj_record_decode(&entry.payload, &record, NULL);
    }
    if (err == RJ_ERR_NOT_FOUND) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "no message is at offset %" PRId64,
                         position);
    }
    if (err != RJ_OK) {
        return rj_wait_or_refuse(at, req, err);
    }
    if (!rj_check_stored(at, req, entry.key, RJ_MAY_SUB)) {
        return RJ_DONE;
    }
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *group = rj_resolve_group(at, req, group_name, true, &verdict);
    if (group == NULL) {
        return verdict;
    }
    if (group->is.group.retry_queues == 0) {
        return rj_reply_success(at, req); /* The group is set up to drop what fails. */
    }
    bool dead =
        level < 0 || record.reconsume_times >=
                         (limit != INT64_MIN ? limit : (int64_t)group->is.group.max_retries);
    uint8_t name[RJ_GROUP_TOPIC_NAME_MAX_BYTES];
    struct rj_definition topic =
        dead ? rj_dead_letter_topic_of(group, name) : rj_retry_topic_of(group, name);
    struct rj_destination to = {.topic = rj_resolve_or_create(at, req, &topic, &verdict)};
    if (to.topic == NULL) {
        return verdict;
    }
    to.queue_id = rj_outgoing_any_queue(req, to.topic);
    if (!dead) {
        int64_t earlier_retries = record.reconsume_times > 0 ? record.reconsume_times : 0;
        to.delay_level = level > 0 ? level : FIRST_RETRY_LEVEL + earlier_retries;
    }
    record.reconsume_times += record.reconsume_times < INT32_MAX;
    mark_origin(at, req, &record, entry.position);
    return rj_outgoing_store(at, req, record, to, rj_reply_appended);
}

/* Stores half messages: new ones, and abandoned ones that an operator resumes (code 323). */
#include "codec/base/number.h"
#include "codec/rocketmq/offset_id.h"
#include "codec/rocketmq/tags.h"
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/produce/transactions.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"

#define MAX_IMMUNITY_SECONDS (UINT64_C(366) * 24 * 60 * 60)

struct new_half {
    struct rj_new_half half;
    struct rj_record record;
};

uint64_t rj_half_immunity_ms(const struct rj_station *at, struct rj_slice properties)
{
    int64_t seconds = 0;
    struct rj_slice text =
        rj_properties_find(properties, RJ_LITERAL("CHECK_IMMUNITY_TIME_IN_SECONDS"));
    if (!rj_number_parse_i64(text, &seconds) || seconds <= 0) {
        return 0;
    }
    return rj_max(rj_min((uint64_t)seconds, MAX_IMMUNITY_SECONDS) * 1000,
                  at->broker->transaction_timeout_ms);
}

/* The half is stored as consumers will see it, so that a commit only copies it. */
static void fill(struct rj_new_half *half, uint8_t *payload)
{
    struct rj_record *record = &RJ_CONTAINER_OF(half, struct new_half, half)->record;
    record->prepared_offset = half->position;
    (void)rj_record_encode(payload, record);
}

static enum rj_verdict refuse(struct rj_station *at, struct rj_request *req, enum rj_err err)
{
    switch (err) {
    case RJ_ERR_FULL:
        return rj_refuse(at, req, RJ_REPLY_SERVICE_NOT_AVAILABLE,
                         "too many transactions are undecided");
    case RJ_ERR_EXISTS:
        return rj_refuse(at, req, RJ_REPLY_ILLEGAL_OPERATION,
                         "the transaction has been resumed already");
    case RJ_ERR_NOT_FOUND:
        return rj_refuse(at, req, RJ_REPLY_ILLEGAL_OPERATION,
                         "the transaction has expired, or its topic has been deleted since");
    default:
        return rj_wait_or_refuse(at, req, err);
    }
}

enum rj_verdict rj_half_store(struct rj_station *at, struct rj_request *req,
                              struct rj_record record, const struct rj_object *topic,
                              const struct rj_resumption *resumes, rj_step_fn *stored)
{
    /* Abandoning a half cannot wait for the coordinator, so its topic is made first. */
    const struct rj_definition abandoned = {
        .kind = RJ_TOPIC,
        .name = RJ_LITERAL(RJ_ABANDONED_TOPIC),
        .topic = {.read_queues = RJ_LANES, .perm = RJ_PERM_READ},
    };
    uint64_t key = rj_queue_key(topic->id, (uint32_t)record.queue_id);
    enum rj_verdict verdict = RJ_DONE;
    if (rj_resolve_or_create(at, req, &abandoned, &verdict) == NULL ||
        !rj_resolve_owner(at, req, key, &verdict) || !rj_outgoing_check_properties(at, req)) {
        return verdict;
    }
    record.topic = topic->is.name;
    record.properties = rj_builder_slice(&at->text);
    record.added_properties = rj_slice_of(NULL, 0);
    record.sys_flag = (record.sys_flag & ~RJ_SYS_FLAG_TRANSACTION_MASK) | RJ_SYS_FLAG_COMMITTED;
    uint64_t immunity_ms = resumes == NULL ? rj_half_immunity_ms(at, record.properties) : 0;
    struct new_half new = {
        .half = {.fill = fill,
                 .check_in_ms = rj_max(immunity_ms, at->broker->transaction_timeout_ms),
                 .resumes = resumes},
        .record = record,
    };
    new.half.draft = (struct rj_draft){
        .queue_key = key,
        .tag = rj_tag_hash_in(record.properties),
        .payload_bytes = (uint32_t)rj_record_bytes(&record),
    };
    enum rj_err err = rj_shard_put_half(at->shard, &new.half);
    if (err != RJ_OK) {
        return refuse(at, req, err);
    }
    RJ_STATE(req, struct rj_outgoing)->receipt =
        (struct rj_receipt){new.half.id, new.half.position};
    return rj_await_log(req, RJ_TIER_MESSAGES, stored);
}

static enum rj_verdict resume(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_address host;
    uint64_t position = 0;
    if (rj_offset_id_decode(rj_field_text(&in, "msgId"), &host, &position) != RJ_OK) {
        rj_field_reader_fail(&in, "msgId", RJ_ERR_MALFORMED);
        return rj_refuse_field(at, req, &in);
    }
    struct rj_resumption resumption = {.search = RJ_STATE(req, struct rj_mark_search)};
    struct rj_record record;
    enum rj_err err = rj_shard_fetch(at->shard, position, &resumption.message);
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        return rj_wait_or_refuse(at, req, err);
    }
    if (err != RJ_OK || rj_record_decode(&resumption.message.payload, &record, NULL) != RJ_OK ||
        !rj_slice_equal(record.topic, RJ_LITERAL(RJ_ABANDONED_TOPIC))) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                         "the id names no message of " RJ_ABANDONED_TOPIC);
    }
    struct rj_known_properties known;
    rj_properties_scan(record.properties, &known);
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *topic =
        rj_resolve_topic(at, req, rj_properties_get(&known, RJ_PROPERTY_REAL_TOPIC), &verdict);
    if (!rj_number_parse_i32(rj_properties_get(&known, RJ_PROPERTY_REAL_QID), &record.queue_id)) {
        record.queue_id = 0;
    }
    if (topic == NULL || !rj_check_stored(at, req, rj_queue_key(topic->id, 0), RJ_MAY_UPDATE) ||
        !rj_resolve_queue_id(at, req, topic, record.queue_id, rj_topic_queue_count(topic),
                             &verdict)) {
        return verdict;
    }
    (void)rj_outgoing_properties(at, record.properties,
                                 RJ_PROPERTY_BIT(REAL_TOPIC) | RJ_PROPERTY_BIT(REAL_QID));
    return rj_half_store(at, req, record, topic, &resumption, rj_reply_appended);
}

enum rj_verdict rj_process_resume_half(struct rj_station *at, struct rj_request *req)
{
    *RJ_STATE(req, struct rj_mark_search) = (struct rj_mark_search){0};
    req->step = resume;
    return resume(at, req);
}

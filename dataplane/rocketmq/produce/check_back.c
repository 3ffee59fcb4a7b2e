/* Asks a live producer of its group (code 39) about each half that stays undecided, and abandons
 * the half when its checks are used up. */
#include <inttypes.h>

#include "codec/rocketmq/encoder.h"
#include "codec/rocketmq/offset_id.h"
#include "dataplane/rocketmq/produce/transactions.h"
#include "dataplane/rocketmq/state.h"
#include "store/os/report.h"

enum {
    /* A producer answers on one thread, so a backlog of checks goes out at this many a pause. */
    MAX_CHECKS = 16
};

#define MAX_CHECKED_BYTES (256 * RJ_KIB)
#define PAUSE_NS RJ_NS_PER_MS
#define PAUSE_AFTER_REFUSAL_NS (100 * RJ_NS_PER_MS)

static enum rj_err abandon(struct rj_station *at, struct rj_half half, struct rj_record record,
                           const struct rj_object *topic)
{
    struct rj_builder *properties = rj_outgoing_properties(
        at, record.properties, RJ_PROPERTY_BIT(REAL_TOPIC) | RJ_PROPERTY_BIT(REAL_QID));
    rj_outgoing_name_destination(properties, record.topic, record.queue_id);
    struct rj_record copy = record;
    half.target = rj_key_in_lane(topic->id, rj_key_lane(half.target));
    copy.topic = topic->is.name;
    copy.queue_id = (int32_t)rj_key_number(half.target);
    copy.properties = rj_builder_slice(properties);
    copy.sys_flag &= ~RJ_SYS_FLAG_TRANSACTION_MASK;
    struct rj_block *block =
        properties->failed ? NULL : rj_pool_take(at->pool, rj_record_bytes(&copy));
    if (block == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    half.payload = rj_slice_of(block->data, rj_record_encode(block->data, &copy));
    enum rj_err err = rj_shard_abandon_half(at->shard, &half);
    rj_block_release(block);
    if (err == RJ_OK) {
        rj_report(RJ_WARNING,
                  "giving up the transaction at offset %" PRIu64
                  " for topic \"%.*s\" after %u checks; it is in " RJ_ABANDONED_TOPIC,
                  half.position, RJ_SLICE_ARGS(record.topic), half.checks);
    }
    return err;
}

static void ask(struct rj_station *at, const struct rj_half *half, struct rj_record record,
                const struct rj_group_member *producer)
{
    uint8_t memory[64];
    struct rj_builder added = rj_builder_over(memory, sizeof memory);
    rj_properties_append_number(&added, RJ_LITERAL(RJ_CHECK_TIMES_PROPERTY), half->checks + 1);
    record.added_properties = rj_builder_slice(&added);
    record.sys_flag = (record.sys_flag & ~RJ_SYS_FLAG_TRANSACTION_MASK) | RJ_SYS_FLAG_PREPARED;

    struct rj_builder *frame = rj_station_text(at);
    struct rj_encoder enc =
        rj_encoder_begin(frame, rj_envelope_of(RJ_ENCODING_JSON, RJ_REQUEST_CHECK_TRANSACTION_STATE,
                                               0, RJ_COMMAND_ONEWAY));
    struct rj_slice key = rj_properties_find(record.properties, RJ_LITERAL("UNIQ_KEY"));
    uint8_t id[RJ_OFFSET_ID_MAX_BYTES];
    rj_encoder_number(&enc, "tranStateTableOffset", (int64_t)half->id);
    rj_encoder_number(&enc, "commitLogOffset", (int64_t)half->position);
    rj_encoder_text(&enc, "msgId", key);
    rj_encoder_text(&enc, "transactionId", key);
    rj_encoder_text(&enc, "offsetMsgId",
                    rj_slice_of(id, rj_offset_id_encode(id, &producer->broker, half->position)));
    rj_encoder_text(&enc, "topic", record.topic);
    rj_encoder_text(&enc, "bname", rj_slice_of_text(at->broker->name));
    size_t most_bytes = rj_record_bytes(&record) + RJ_RECORD_IPV6_EXTRA_BYTES;
    uint8_t *body = rj_builder_extend(rj_encoder_body(&enc), most_bytes);
    if (body != NULL) {
        uint64_t stored_ms = at->now.wall_ms - rj_min(at->now.wall_ms, half->age_ms);
        struct rj_placement placement = {half->id, half->position, stored_ms, producer->broker};
        (void)rj_record_encode(body, &record);
        frame->len -= most_bytes - rj_record_place(body, &placement);
    }
    if (rj_encoder_end(&enc) == RJ_OK) {
        rj_station_push(at, producer->peer_id, rj_builder_slice(frame));
    }
}

/* A check carries the message, so it goes only to a member that may send to its topic. */
static const struct rj_group_member *choose_producer(const struct rj_station *at,
                                                     const struct rj_half *half,
                                                     const struct rj_record *record)
{
    const struct rj_roster *roster =
        rj_members_roster(&rj_rocketmq_of(at)->members, RJ_PRODUCERS,
                          rj_properties_find(record->properties, RJ_LITERAL("PGROUP")));
    for (size_t i = 0; roster != NULL && i < roster->member_count; i++) {
        const struct rj_group_member *member =
            roster->members[(half->id / RJ_LANES + half->checks + i) % roster->member_count];
        struct rj_caller caller = {.login = member->login, .from = &member->address};
        if (rj_access_allows(at->plant->access, &caller, RJ_ON_TOPIC, record->topic, RJ_MAY_PUB)) {
            return member;
        }
    }
    return NULL;
}

static enum rj_err check(struct rj_station *at, const struct rj_half *half)
{
    struct rj_slice payload = half->payload;
    struct rj_record record;
    if (rj_catalog_get(at->catalog, rj_key_topic(half->target)) == NULL ||
        rj_record_decode(&payload, &record, NULL) != RJ_OK) {
        return rj_shard_roll_back_half(at->shard, half);
    }
    const struct rj_group_member *producer = choose_producer(at, half, &record);
    bool asks = producer != NULL && half->checks < at->broker->transaction_max_checks;
    if (half->checks >= at->broker->transaction_max_checks ||
        (!asks && rj_shard_half_is_stale(at->shard, half))) {
        const struct rj_object *topic =
            rj_catalog_find(at->catalog, RJ_TOPIC, RJ_LITERAL(RJ_ABANDONED_TOPIC));
        if (topic != NULL) {
            return abandon(at, *half, record, topic);
        }
    }
    enum rj_err err =
        rj_shard_postpone_half(at->shard, half, at->broker->transaction_check_interval_ms, asks);
    if (err == RJ_OK && asks) {
        ask(at, half, record, producer);
    }
    return err;
}

uint64_t rj_transactions_tend(struct rj_station *at)
{
    uint64_t *paused_until_ns = &rj_rocketmq_of(at)->checks_paused_until_ns[at->number];
    if (rj_station_is_stopping(at)) {
        return RJ_NEVER;
    }
    if (at->now.mono_ns < *paused_until_ns) {
        return *paused_until_ns;
    }
    enum rj_err err = RJ_OK;
    uint64_t bytes = 0;
    for (unsigned count = 0; err == RJ_OK && count < MAX_CHECKS && bytes < MAX_CHECKED_BYTES;
         count++) {
        struct rj_half half;
        if ((err = rj_shard_load_lapsed_half(at->shard, &half)) == RJ_OK) {
            bytes += half.payload.len;
            err = check(at, &half);
        }
    }
    if (err == RJ_ERR_NOT_FOUND) {
        return RJ_NEVER;
    }
    *paused_until_ns =
        at->now.mono_ns + (err == RJ_OK || err == RJ_ERR_WAIT ? PAUSE_NS : PAUSE_AFTER_REFUSAL_NS);
    return *paused_until_ns;
}

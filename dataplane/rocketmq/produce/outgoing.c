#include "dataplane/rocketmq/produce/outgoing.h"

#include "codec/rocketmq/tags.h"
#include "dataplane/core/plant.h"
#include "dataplane/rocketmq/reply.h"
#include "store/shard/timers.h"

struct rj_builder *rj_outgoing_properties(struct rj_station *at, struct rj_slice properties,
                                          uint32_t dropped_mask)
{
    struct rj_builder *out = rj_station_text(at);
    rj_properties_copy(out, properties, dropped_mask);
    return out;
}

bool rj_outgoing_check_properties(struct rj_station *at, struct rj_request *req)
{
    if (at->text.failed) {
        (void)rj_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
    } else if (at->text.len > RJ_PROPERTIES_MAX_BYTES) {
        (void)rj_refuse(at, req, RJ_REPLY_MESSAGE_ILLEGAL, "the properties are over %d bytes",
                        RJ_PROPERTIES_MAX_BYTES);
    } else {
        return true;
    }
    return false;
}

int32_t rj_outgoing_any_queue(const struct rj_request *req, const struct rj_object *topic)
{
    uint64_t spread = (uint32_t)req->command.opaque + req->peer->id / RJ_MAX_CORES;
    return (int32_t)(spread % rj_max(topic->is.topic.write_queues, 1));
}

enum rj_verdict rj_outgoing_stage(struct rj_station *at, struct rj_request *req, uint64_t bytes,
                                  void (*fill)(struct rj_append *append, struct rj_shard *shard),
                                  rj_step_fn *stored)
{
    struct rj_outgoing *outgoing = RJ_STATE(req, struct rj_outgoing);
    if (RJ_UNLIKELY((outgoing->queue = rj_shard_queue_for(at->shard, &outgoing->draft)) == NULL)) {
        return rj_wait_or_refuse(at, req, RJ_ERR_BUDGET);
    }
    return rj_append_then(req, RJ_TIER_MESSAGES, bytes, fill, stored);
}

/* A message may take a while to reach its dispatcher, and to find room there. */
static void follow_clock(const struct rj_shard *shard, struct rj_request *req)
{
    struct rj_stored *timed = RJ_STATE(req, struct rj_stored);
    if (timed->outgoing.draft.on_the_clock) {
        rj_shard_follow_clock(shard, &timed->outgoing.draft, &timed->as_of);
        timed->due_ms = rj_shard_due_ms(shard, &timed->outgoing.draft);
    }
}

static void fill_from_scratch(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
    struct rj_outgoing *outgoing = RJ_STATE(req, struct rj_outgoing);
    follow_clock(shard, req);
    memcpy(rj_shard_payload_at(shard, &outgoing->draft), req->scratch->data,
           outgoing->draft.payload_bytes);
    outgoing->receipt = rj_shard_write_message(shard, outgoing->queue, &outgoing->draft);
    rj_block_release(req->scratch);
    req->scratch = NULL;
}

static enum rj_verdict stage_from_scratch(struct rj_station *at, struct rj_request *req)
{
    const struct rj_outgoing *outgoing = RJ_STATE(req, struct rj_outgoing);
    follow_clock(at->shard, req);
    return rj_outgoing_stage(at, req, rj_draft_span(&outgoing->draft), fill_from_scratch,
                             outgoing->stored);
}

void rj_outgoing_name_destination(struct rj_builder *properties, struct rj_slice topic,
                                  int32_t queue_id)
{
    rj_properties_append(properties, rj_property_name(RJ_PROPERTY_REAL_TOPIC), topic);
    rj_properties_append_number(properties, rj_property_name(RJ_PROPERTY_REAL_QID), queue_id);
}

enum rj_verdict rj_outgoing_store(struct rj_station *at, struct rj_request *req,
                                  struct rj_record record, struct rj_destination to,
                                  rj_step_fn *stored)
{
    struct rj_builder *properties = &at->text;
    uint64_t delay_ms = to.deliver_at_ms;
    if (to.delay_level > 0) {
        uint64_t level = rj_min((uint64_t)to.delay_level, at->broker->delay_level_count);
        delay_ms = at->broker->delay_levels_ms[level - 1];
        rj_properties_append_number(properties, rj_property_name(RJ_PROPERTY_DELAY),
                                    (int64_t)level);
    } else if (to.deliver_at_ms > 0) {
        rj_properties_append_number(properties, rj_property_name(RJ_PROPERTY_TIMER_OUT_MS),
                                    (int64_t)to.deliver_at_ms);
    }
    if (delay_ms > 0) {
        rj_outgoing_name_destination(properties, to.topic->is.name, to.queue_id);
    }
    if (!rj_outgoing_check_properties(at, req)) {
        return RJ_DONE;
    }
    record.topic = to.topic->is.name;
    record.queue_id = to.queue_id;
    record.properties = rj_builder_slice(properties);
    record.added_properties = rj_slice_of(NULL, 0);

    /* A send's own credit covers a copy of it, but a small request can name a large message. */
    size_t bytes = rj_record_bytes(&record);
    bool covered = bytes < 2 * (size_t)req->frame_bytes + RJ_PROPERTIES_RESERVE_BYTES;
    req->scratch = covered ? rj_pool_overdraw(at->pool, bytes) : rj_pool_take(at->pool, bytes);
    if (req->scratch == NULL) {
        rj_plant_note_hunger(at->plant, at->now);
        return covered ? rj_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY) : RJ_RETRY;
    }
    struct rj_outgoing *outgoing = RJ_STATE(req, struct rj_outgoing);
    outgoing->queue_id = to.queue_id;
    outgoing->stored = stored;
    outgoing->draft = (struct rj_draft){
        .queue_key = rj_queue_key(to.topic->id, (uint32_t)to.queue_id),
        .delay_ms = delay_ms,
        .on_the_clock = to.deliver_at_ms > 0,
        .kind = RJ_ENTRY_RECORD,
        .tag = rj_tag_hash_in(record.properties),
        .payload_bytes = (uint32_t)rj_record_encode(req->scratch->data, &record),
    };
    RJ_STATE(req, struct rj_stored)->as_of = at->now;
    req->step = stage_from_scratch;
    return rj_move(req, rj_owner_of(at, outgoing->draft.queue_key));
}

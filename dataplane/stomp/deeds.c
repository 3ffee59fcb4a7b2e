#include "dataplane/stomp/deeds.h"

#include "codec/base/assert.h"
#include "codec/rocketmq/tags.h"
#include "dataplane/stomp/journal.h"
#include "dataplane/stomp/table.h"
#include "store/shard/room.h"

#define KEY_AT 1
#define MESSAGE_HEAD_BYTES 14
#define SETTLEMENT_BYTES 49
#define LENGTH_AT 25
#define TRY_AGAIN_NS RJ_NS_PER_S

/* Room for one more deed, or a builder that has none. */
static struct rj_builder extend(struct rj_stomp_deeds *deeds, size_t bytes, uint64_t log_bytes)
{
    struct rj_slice held = rj_block_bytes(deeds->block);
    if (deeds->log_bytes + log_bytes > RJ_STOMP_MAX_DEEDS_BYTES) {
        deeds->err = RJ_ERR_TOO_LARGE;
    } else if (deeds->block == NULL || deeds->block->capacity - held.len < bytes) {
        size_t doubled = rj_min(2 * held.len, RJ_STOMP_MAX_DEEDS_BYTES);
        struct rj_block *larger = rj_pool_overdraw(deeds->pool, rj_max(held.len + bytes, doubled));
        if (larger == NULL) {
            deeds->err = RJ_ERR_NO_MEMORY;
            return rj_builder_over(NULL, 0);
        }
        (void)rj_slice_copy(larger->data, held);
        larger->end = (uint32_t)held.len;
        rj_block_release(deeds->block);
        deeds->block = larger;
    }
    if (deeds->err != RJ_OK) {
        return rj_builder_over(NULL, 0);
    }
    deeds->log_bytes += log_bytes;
    deeds->last_at = deeds->block->end;
    deeds->block->end += (uint32_t)bytes;
    return rj_builder_over(deeds->block->data + deeds->last_at, bytes);
}

void rj_stomp_add_message(struct rj_stomp_deeds *deeds, const struct rj_record *record,
                          unsigned use, uint64_t spread)
{
    size_t bytes = rj_record_bytes(record);
    struct rj_builder out = extend(deeds, MESSAGE_HEAD_BYTES + bytes, rj_entry_span(bytes));
    rj_builder_u8(&out, RJ_STOMP_STORE);
    rj_builder_le64(&out, spread);
    rj_builder_u8(&out, (uint8_t)use);
    rj_builder_le32(&out, (uint32_t)bytes);
    if (!out.failed) {
        (void)rj_record_encode(out.data + out.len, record);
    }
}

/* Takes the next one off `rest`. False at the end, or at one that is malformed. */
static bool next_deed(struct rj_slice *rest, struct rj_stomp_deed *out)
{
    RJ_ASSERT(rest->data != NULL || rest->len == 0);
    struct rj_cursor cur = rj_cursor_over(*rest);
    *out = (struct rj_stomp_deed){.kind = rj_cursor_u8(&cur)};
    out->queue_key = rj_cursor_le64(&cur);
    if (out->kind == RJ_STOMP_STORE) {
        out->use = rj_cursor_u8(&cur);
        out->record = rj_cursor_take(&cur, rj_cursor_le32(&cur));
    } else {
        out->group_id = rj_cursor_le64(&cur);
        out->run.offset = rj_cursor_le64(&cur);
        out->run.length = rj_cursor_le32(&cur);
        out->run.terms.deliveries = rj_cursor_le32(&cur);
        out->run.terms.due_ms = rj_cursor_le64(&cur);
        out->run.terms.note = rj_cursor_le64(&cur);
    }
    *rest = cur.rest;
    return !cur.failed && (out->kind == RJ_STOMP_STORE || out->kind == RJ_STOMP_SETTLE);
}

/* Leases that are closed in order share a deed. */
static bool lengthen(struct rj_stomp_deeds *deeds, uint64_t group_id, uint64_t queue_key,
                     uint64_t offset)
{
    struct rj_slice rest = rj_slice_after(rj_block_bytes(deeds->block), deeds->last_at);
    struct rj_stomp_deed last;
    bool follows = next_deed(&rest, &last) && last.kind == RJ_STOMP_SETTLE &&
                   last.run.terms.due_ms == RJ_NEVER && last.group_id == group_id &&
                   last.queue_key == queue_key && last.run.offset + last.run.length == offset;
    if (follows) {
        RJ_ASSERT(deeds->block != NULL);
        rj_store_le32(deeds->block->data + deeds->last_at + LENGTH_AT, last.run.length + 1);
    }
    return follows;
}

void rj_stomp_add_settlement(struct rj_stomp_deeds *deeds, uint64_t group_id, uint64_t queue_key,
                             uint64_t offset, struct rj_lease_terms terms)
{
    if (terms.due_ms == RJ_NEVER && lengthen(deeds, group_id, queue_key, offset)) {
        return;
    }
    struct rj_builder out = extend(deeds, SETTLEMENT_BYTES, rj_lease_change_span(1));
    rj_builder_u8(&out, RJ_STOMP_SETTLE);
    rj_builder_le64(&out, queue_key);
    rj_builder_le64(&out, group_id);
    rj_builder_le64(&out, offset);
    rj_builder_le32(&out, 1);
    rj_builder_le32(&out, terms.deliveries);
    rj_builder_le64(&out, terms.due_ms);
    rj_builder_le64(&out, terms.note);
}

uint64_t rj_stomp_deeds_path(const struct rj_station *at, struct rj_slice deeds)
{
    uint64_t path = 0;
    for (struct rj_stomp_deed deed; next_deed(&deeds, &deed);) {
        path |= UINT64_C(1) << rj_owner_of(at, deed.queue_key);
    }
    return path;
}

bool rj_stomp_resolve_deeds(struct rj_station *at, struct rj_request *req, enum rj_verdict *verdict)
{
    struct rj_stomp_doing *doing = RJ_STATE(req, struct rj_stomp_doing);
    struct rj_slice all = rj_block_bytes(req->scratch);
    struct rj_stomp_deed deed;
    for (struct rj_slice rest = rj_slice_after(all, doing->resolved_bytes); next_deed(&rest, &deed);
         doing->resolved_bytes = all.len - rest.len) {
        struct rj_record record;
        if (deed.kind != RJ_STOMP_STORE || rj_record_decode(&deed.record, &record, NULL) != RJ_OK) {
            continue;
        }
        const struct rj_object *topic =
            rj_stomp_resolve_topic(at, req, record.topic, deed.use, verdict);
        uint32_t number = 0;
        if (topic == NULL || !rj_stomp_choose_queue(at, req, topic, deed.queue_key, &number)) {
            *verdict = topic == NULL ? *verdict : RJ_DONE;
            return false;
        }
        uint8_t *bytes = req->scratch->data + doing->resolved_bytes;
        rj_store_le64(bytes + KEY_AT, rj_queue_key(topic->id, number));
        rj_record_set_queue(bytes + MESSAGE_HEAD_BYTES, (int32_t)number);
    }
    return true;
}

void rj_stomp_choose_lanes(struct rj_station *at, struct rj_request *req)
{
    struct rj_stomp_lanes *lanes = &RJ_STATE(req, struct rj_stomp_doing)->lanes;
    struct rj_slice rest = rj_block_bytes(req->scratch);
    *lanes = (struct rj_stomp_lanes){0};
    for (struct rj_stomp_deed deed; next_deed(&rest, &deed);) {
        unsigned lane = rj_key_lane(deed.queue_key);
        lanes->bits[lane / 64] |= (uint64_t)(rj_station_owns(at, deed.queue_key)) << lane % 64;
    }
}

static bool next_in_lanes(const struct rj_request *req, struct rj_slice *rest,
                          struct rj_stomp_deed *out)
{
    const struct rj_stomp_lanes *lanes = &RJ_STATE(req, const struct rj_stomp_doing)->lanes;
    while (next_deed(rest, out)) {
        if (rj_stomp_lanes_have(lanes, rj_key_lane(out->queue_key))) {
            return true;
        }
    }
    return false;
}

bool rj_stomp_prepare_append(struct rj_station *at, struct rj_request *req)
{
    struct rj_slice rest = rj_block_bytes(req->scratch);
    req->append.fill = rj_stomp_write_deeds;
    req->append.bytes = 0;
    req->append.tier = RJ_TIER_STATE;
    for (struct rj_stomp_deed deed; next_in_lanes(req, &rest, &deed);) {
        bool stores = deed.kind == RJ_STOMP_STORE;
        req->append.bytes +=
            stores ? (uint32_t)rj_entry_span(deed.record.len) : rj_lease_change_span(1);
        req->append.tier = stores ? RJ_TIER_MESSAGES : req->append.tier;
        if (rj_shard_ensure_queue(at->shard, deed.queue_key) == NULL) {
            return false;
        }
    }
    return true;
}

static void write_message(struct rj_shard *shard, struct rj_queue *queue, struct rj_slice record)
{
    struct rj_slice properties = rj_slice_of(NULL, 0);
    (void)!rj_record_peek_properties(record, &properties);
    struct rj_draft draft = {
        .queue_key = queue->node.key,
        .kind = RJ_ENTRY_RECORD,
        .tag = rj_tag_hash_in(properties),
        .payload_bytes = (uint32_t)record.len,
    };
    (void)rj_slice_copy(rj_shard_payload_at(shard, &draft), record);
    (void)rj_shard_write_message(shard, queue, &draft);
}

/* An operator who has moved the group's offset has ended its leases, and they stay ended. */
static void write_settlement(struct rj_shard *shard, struct rj_queue *queue,
                             struct rj_stomp_deed *deed)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, deed->group_id);
    const struct rj_lease *lease =
        rj_leases_find(rj_queue_leases(queue, deed->group_id), deed->run.offset);
    struct rj_lease_terms *terms = &deed->run.terms;
    if (lease == NULL || terms->due_ms == RJ_NEVER) {
        *terms = RJ_LEASE_CLOSED;
    } else {
        terms->due_ms += rj_shard_running_ms(shard);
        terms->stamp = lease->terms.stamp;
        rj_shard_stir(shard, queue);
    }
    uint64_t cursor = progress != NULL && progress->leases == NULL ? progress->offset : 0;
    rj_shard_write_leases(shard, queue,
                          &(struct rj_lease_change){deed->group_id, cursor, &deed->run, 1});
}

void rj_stomp_write_deeds(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
    struct rj_slice rest = rj_block_bytes(req->scratch);
    for (struct rj_stomp_deed deed; next_in_lanes(req, &rest, &deed);) {
        struct rj_queue *queue = rj_shard_find_queue(shard, deed.queue_key);
        if (deed.kind == RJ_STOMP_STORE) {
            write_message(shard, queue, deed.record);
        } else {
            write_settlement(shard, queue, &deed);
        }
    }
}

static enum rj_verdict go_on(struct rj_station *at, struct rj_request *req)
{
    if (req->append.result != RJ_OK) {
        return rj_stomp_wait_or_refuse(at, req, req->append.result);
    }
    uint64_t further =
        rj_stomp_deeds_path(at, rj_block_bytes(req->scratch)) & UINT64_MAX << at->number << 1;
    req->step = rj_stomp_do_deeds;
    return further != 0 ? rj_move(req, (unsigned)__builtin_ctzll(further)) : RJ_DONE;
}

enum rj_verdict rj_stomp_do_deeds(struct rj_station *at, struct rj_request *req)
{
    rj_stomp_choose_lanes(at, req);
    return rj_stomp_prepare_append(at, req) ? rj_then(req, RJ_APPEND, go_on)
                                            : rj_stomp_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
}

/* --- Deeds that no frame waits for --- */

static enum rj_verdict begin_later(struct rj_station *at, struct rj_request *req)
{
    return rj_then(req, rj_park(req, NULL, at->now.mono_ns + TRY_AGAIN_NS), rj_stomp_do_deeds);
}

static void on_home(struct rj_stomp_job *job)
{
    rj_stomp_give_back_if_failed(&job->req, job->role);
    rj_stomp_job_destroy(job);
}

static void send_with(struct rj_stomp_job *job, struct rj_block *block, bool at_once)
{
    struct rj_slice list = rj_block_bytes(job->req.scratch = block);
    if (block->data[0] == RJ_STOMP_STORE) {
        rj_stomp_job_send(job, RJ_COORDINATOR, rj_stomp_do_atomically);
    } else {
        rj_stomp_job_send(job, (unsigned)__builtin_ctzll(rj_stomp_deeds_path(job->role->at, list)),
                          at_once ? rj_stomp_do_deeds : begin_later);
    }
}

void rj_stomp_send_settlements(struct rj_stomp_job *job, struct rj_stomp_deeds *deeds)
{
    send_with(job, deeds->block, true);
    deeds->block = NULL;
}

static void post(struct rj_stomp_role *role, struct rj_stomp_deeds *deeds, bool at_once)
{
    struct rj_slice list = rj_block_bytes(deeds->block);
    /* Without a job the leases stay held, until the next start gives them back. */
    struct rj_stomp_job *job =
        list.len > 0 && !role->is_abandoned && role->away_count < RJ_MAX_OWN_REQUESTS
            ? rj_stomp_job_create(role, sizeof *job, on_home)
            : NULL;
    if (job == NULL) {
        rj_block_release(deeds->block);
    } else {
        send_with(job, deeds->block, at_once);
    }
    *deeds = (struct rj_stomp_deeds){.pool = deeds->pool};
}

void rj_stomp_post_deeds(struct rj_stomp_role *role, struct rj_stomp_deeds *deeds)
{
    post(role, deeds, true);
}

void rj_stomp_give_back_if_failed(struct rj_request *req, struct rj_stomp_role *role)
{
    if (!req->failed || rj_station_is_stopping(role->at)) {
        return;
    }
    struct rj_stomp_deeds back = {.pool = role->at->pool};
    struct rj_slice rest = rj_block_bytes(req->scratch);
    for (struct rj_stomp_deed deed; next_deed(&rest, &deed);) {
        struct rj_lease_terms terms = {.deliveries =
                                           (uint32_t)rj_max(deed.run.terms.deliveries, 1)};
        for (uint32_t i = 0; i < deed.run.length; i++) {
            if (back.log_bytes > RJ_STOMP_MAX_DEEDS_BYTES / 2) {
                post(role, &back, false);
            }
            rj_stomp_add_settlement(&back, deed.group_id, deed.queue_key, deed.run.offset + i,
                                    terms);
        }
    }
    post(role, &back, false);
}

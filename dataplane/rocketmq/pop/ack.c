/* Closing POP leases (codes 200051 and 200151), and renewing them (200053).
 *
 * A handle whose lease is closed, or has gone to another pop, changes nothing: its ack succeeds,
 * and its renewal is refused. The reply still waits for the log, since what made it stale may not
 * be committed yet. */
#include <inttypes.h>

#include "codec/rocketmq/batch_ack.h"
#include "dataplane/access/guard.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/pop/pop.h"
#include "dataplane/rocketmq/pop/terms.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"

enum {
    MAX_BATCH_ACKS = 4096,
    MAX_BATCH_BITS = 1 << 20, /* In all. */
    RUNS_AT_ONCE = 64,
};

/* A queue and a group that a handle names. The group is NULL if there is none. */
struct holding {
    struct rj_queue *queue;
    const struct rj_object *group;
    struct rj_leases *leases;
};

static enum rj_verdict release_reply(struct rj_station *at, struct rj_request *req)
{
    return req->append.result == RJ_OK ? RJ_DONE : rj_wait_or_refuse(at, req, req->append.result);
}

enum rj_verdict rj_reply_once_committed(struct rj_request *req)
{
    return rj_await_log(req, RJ_TIER_STATE, release_reply);
}

bool rj_pop_check_invisible(struct rj_station *at, struct rj_request *req, int64_t invisible_ms,
                            enum rj_verdict *verdict)
{
    if (invisible_ms >= 0 && invisible_ms <= RJ_POP_MAX_INVISIBLE_MS) {
        return true;
    }
    *verdict = rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                         "invisibleTime must be from 0 to %" PRId64, RJ_POP_MAX_INVISIBLE_MS);
    return false;
}

static bool names_queue(const struct rj_object *topic, int32_t queue_id)
{
    return queue_id >= 0 && (uint64_t)queue_id < rj_topic_queue_count(topic);
}

static struct holding holding_at(struct rj_station *at, uint64_t key, struct rj_slice group)
{
    struct holding holding = {
        .queue = rj_shard_find_queue(at->shard, key),
        .group = rj_catalog_find(at->catalog, RJ_GROUP, group),
    };
    if (holding.queue != NULL && holding.group != NULL) {
        holding.leases = rj_queue_leases(holding.queue, holding.group->id);
    }
    return holding;
}

/* Checks the handle and gets to its queue's owner. False, with the verdict, when it cannot. */
static bool resolve(struct rj_station *at, struct rj_request *req, struct rj_field_reader *in,
                    struct rj_pop_handle *handle, struct holding *out, enum rj_verdict *verdict)
{
    if (rj_pop_handle_decode(in, handle) != RJ_OK) {
        *verdict = rj_refuse_field(at, req, in);
        return false;
    }
    const struct rj_object *topic = rj_resolve_topic(at, req, handle->topic, verdict);
    if (topic == NULL) {
        return false;
    }
    if (!names_queue(topic, handle->queue_id)) {
        *verdict = rj_refuse(at, req, RJ_REPLY_MESSAGE_ILLEGAL, "topic \"%.*s\" has no queue %d",
                             RJ_SLICE_ARGS(handle->topic), handle->queue_id);
        return false;
    }
    uint64_t key = rj_queue_key(topic->id, (uint32_t)handle->queue_id);
    if (!rj_resolve_owner(at, req, key, verdict)) {
        return false;
    }
    *out = holding_at(at, key, handle->group);
    if (out->queue == NULL || handle->offset < (int64_t)out->queue->min_offset ||
        handle->offset >= (int64_t)out->queue->max_offset) {
        *verdict = rj_refuse(at, req, RJ_REPLY_NO_MESSAGE, "queue %d has no offset %" PRId64,
                             handle->queue_id, handle->offset);
        return false;
    }
    return true;
}

static const struct rj_lease *lease_of(const struct holding *holding,
                                       const struct rj_pop_handle *handle, uint64_t offset)
{
    const struct rj_lease *lease = rj_leases_find(holding->leases, offset);
    return lease != NULL && lease->terms.stamp == (uint64_t)handle->pop_ms ? lease : NULL;
}

static enum rj_err change(struct rj_station *at, const struct holding *holding, bool orderly,
                          const struct rj_lease_run *runs, size_t run_count)
{
    struct rj_lease_change change = {holding->group->id, 0, runs, run_count};
    enum rj_err err = rj_shard_change_leases(at->shard, holding->queue, &change, NULL);
    if (orderly && !rj_pop_is_blocked(holding->leases, rj_shard_running_ms(at->shard), 0)) {
        rj_shard_stir(at->shard, holding->queue);
    }
    return err;
}

static size_t encode_success(const struct rj_request *req, uint8_t to[RJ_ENCODED_REPLY_BYTES])
{
    struct rj_builder out = rj_builder_over(to, RJ_ENCODED_REPLY_BYTES);
    struct rj_encoder enc =
        rj_encoder_begin(&out, rj_envelope_reply(&req->command, RJ_REPLY_SUCCESS));
    if (req->command.code == RJ_REQUEST_CHANGE_MESSAGE_INVISIBLETIME) {
        rj_pop_terms_encode(&enc, RJ_STATE(req, const struct rj_pop_terms));
    }
    enum rj_err err = rj_encoder_end(&enc);
    RJ_ASSERT(err == RJ_OK);
    return out.len;
}

/* Gives the lease, unless it is NULL, these terms. */
static enum rj_verdict conclude(struct rj_station *at, struct rj_request *req,
                                const struct holding *holding, const struct rj_pop_handle *handle,
                                const struct rj_lease_terms *terms)
{
    if (terms != NULL) {
        struct rj_lease_run run = {(uint64_t)handle->offset, 1, *terms};
        enum rj_err err = change(at, holding, handle->orderly, &run, 1);
        if (err != RJ_OK) {
            return rj_wait_or_refuse(at, req, err);
        }
    }
    req->encode = encode_success;
    return rj_reply_once_committed(req);
}

enum rj_verdict rj_process_ack(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_pop_handle handle;
    struct holding holding;
    enum rj_verdict verdict = RJ_DONE;
    if (!resolve(at, req, &in, &handle, &holding, &verdict)) {
        return verdict;
    }
    uint64_t offset = (uint64_t)handle.offset;
    if (handle.orderly && holding.leases != NULL && offset >= holding.leases->cursor) {
        return rj_refuse(at, req, RJ_REPLY_MESSAGE_ILLEGAL,
                         "offset %" PRIu64 " has not been popped", offset);
    }
    return conclude(at, req, &holding, &handle,
                    lease_of(&holding, &handle, offset) != NULL ? &RJ_LEASE_CLOSED : NULL);
}

static enum rj_verdict refuse_stale(struct rj_station *at, struct rj_request *req)
{
    if (req->append.result != RJ_OK) {
        return rj_wait_or_refuse(at, req, req->append.result);
    }
    return rj_refuse(at, req, RJ_REPLY_NO_MESSAGE,
                     "the handle is stale: its message has been acknowledged, or popped again");
}

enum rj_verdict rj_process_change_invisible_time(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    int64_t invisible_ms = rj_field_i64(&in, "invisibleTime");
    bool suspends = rj_field_bool_or(&in, "suspend", false);
    struct rj_pop_handle handle;
    struct holding holding;
    enum rj_verdict verdict = RJ_DONE;
    if (!resolve(at, req, &in, &handle, &holding, &verdict) ||
        !rj_pop_check_invisible(at, req, invisible_ms, &verdict)) {
        return verdict;
    }
    struct rj_pop_terms *reply = RJ_STATE(req, struct rj_pop_terms);
    *reply = (struct rj_pop_terms){(int64_t)at->now.wall_ms, invisible_ms, handle.orderly};
    if (handle.orderly) {
        /* Its handle keeps the pop time, and counts the invisible time from then. */
        reply->invisible_ms +=
            reply->pop_ms - (int64_t)rj_min((uint64_t)handle.pop_ms, at->now.wall_ms);
        reply->pop_ms = handle.pop_ms;
    }
    const struct rj_lease *lease = lease_of(&holding, &handle, (uint64_t)handle.offset);
    if (lease == NULL) {
        return rj_await_log(req, RJ_TIER_STATE, refuse_stale);
    }
    struct rj_lease_terms terms = lease->terms;
    terms.due_ms = rj_shard_running_ms(at->shard) + (uint64_t)invisible_ms + 1;
    terms.stamp = (uint64_t)reply->pop_ms;
    terms.deliveries = (terms.deliveries & ~RJ_POP_SUSPENDED) | (suspends ? RJ_POP_SUSPENDED : 0);
    return conclude(at, req, &holding, &handle, &terms);
}

struct batch {
    struct rj_json_document doc;
    struct rj_batch_ack *acks;
    size_t count;
    size_t next; /* On this dispatcher. */
};

/* As in Apache's broker, an entry that names nothing is passed over. */
static enum rj_err close_entry(struct rj_station *at, const struct rj_batch_ack *ack)
{
    const struct rj_pop_handle *first = &ack->first;
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, first->topic);
    if (topic == NULL || ack->retry || !names_queue(topic, first->queue_id)) {
        return RJ_OK;
    }
    /* Another dispatcher's queue is not found here. */
    struct holding holding =
        holding_at(at, rj_queue_key(topic->id, (uint32_t)first->queue_id), first->group);
    enum rj_err err = RJ_OK;
    uint64_t bit = 0;
    for (bool more = holding.leases != NULL; more && err == RJ_OK;) {
        struct rj_lease_run runs[RUNS_AT_ONCE];
        size_t count = 0;
        for (; count < RUNS_AT_ONCE && (more = rj_batch_ack_next(ack, &bit)); bit++) {
            uint64_t offset = (uint64_t)first->offset + bit;
            if (lease_of(&holding, first, offset) != NULL) {
                rj_lease_runs_add(runs, &count, offset, RJ_LEASE_CLOSED);
            }
        }
        err = count > 0 ? change(at, &holding, first->orderly, runs, count) : RJ_OK;
    }
    return err;
}

static enum rj_verdict close_entries(struct rj_station *at, struct rj_request *req);

static enum rj_verdict leave_dispatcher(struct rj_station *at, struct rj_request *req)
{
    ((struct batch *)rj_body_of(req))->next = 0;
    return req->append.result == RJ_OK && rj_tour_continues(at, req)
               ? rj_then(req, RJ_MOVE, close_entries)
               : rj_reply_appended(at, req);
}

static enum rj_verdict close_entries(struct rj_station *at, struct rj_request *req)
{
    for (struct batch *batch = rj_body_of(req); batch->next < batch->count; batch->next++) {
        enum rj_err err = close_entry(at, &batch->acks[batch->next]);
        if (err != RJ_OK) {
            return rj_wait_or_refuse(at, req, err);
        }
    }
    return rj_await_log(req, RJ_TIER_STATE, leave_dispatcher);
}

enum rj_verdict rj_process_batch_ack(struct rj_station *at, struct rj_request *req)
{
    struct rj_slice body = rj_command_body(&req->command);
    struct batch *batch = rj_body_attach(at, req, sizeof *batch);
    if (batch == NULL || (body.len > 0 && rj_batch_acks_decode(&batch->doc, body, &batch->acks,
                                                               &batch->count) != RJ_OK)) {
        return rj_body_refuse(at, req);
    }
    uint64_t bits = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct rj_pop_handle *first = &batch->acks[i].first;
        if (!rj_guard_require_both(at, req, first->group, first->topic, RJ_MAY_SUB)) {
            return RJ_DONE;
        }
        bits += batch->acks[i].bits.len * 6;
    }
    if (batch->count == 0) {
        return rj_refuse(at, req, RJ_REPLY_NO_MESSAGE, "the batch acknowledges nothing");
    }
    if (batch->count > MAX_BATCH_ACKS || bits > MAX_BATCH_BITS) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                         "a batch may have %d entries, which span %d offsets in all",
                         MAX_BATCH_ACKS, MAX_BATCH_BITS);
    }
    req->step = close_entries;
    return rj_move(req, 0);
}

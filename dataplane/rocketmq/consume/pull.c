/* Pulls (codes 11 and 361), which may wait for a message. */
#include "dataplane/core/traffic.h"
#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/rocketmq/admin/group_rules.h"
#include "dataplane/rocketmq/consume/filter.h"
#include "dataplane/rocketmq/consume/records.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"
#include "store/shard/pace.h"

#define DEFAULT_COUNT 32
#define DEFAULT_REPLY_BYTES (512 * RJ_KIB)
#define MAX_REPLY_BYTES RJ_MIB
#define MAX_PARK_MS 60000
/* A pull that stands before another member's message looks this often whether they now agree. */
#define DISPUTE_RECHECK_NS RJ_NS_PER_S

static_assert(RJ_PULL_REPLY_MAX_BYTES <= RJ_ENCODED_REPLY_BYTES, "the reply is encoded in place");

struct pulling {
    struct rj_pull_reply reply;
    uint64_t skipped_to; /* A parked pull moves past the arrivals that it does not want. */
    uint64_t started_ns;
    uint64_t group_id;
    bool committed;
    bool parked;
};

static size_t encode_empty(const struct rj_request *req, uint8_t to[RJ_ENCODED_REPLY_BYTES])
{
    return rj_pull_reply_encode(to, &RJ_STATE(req, const struct pulling)->reply, 0);
}

static enum rj_verdict answer_empty(struct rj_request *req, int32_t code, uint64_t next_offset)
{
    struct rj_pull_reply *reply = &RJ_STATE(req, struct pulling)->reply;
    reply->code = code;
    reply->next_offset = next_offset;
    req->encode = encode_empty;
    return RJ_DONE;
}

static enum rj_verdict answer_found(struct rj_station *at, struct rj_request *req,
                                    struct rj_queue *queue, const struct rj_selection *selection)
{
    enum rj_verdict verdict = RJ_DONE;
    struct rj_block *block = rj_request_take_bulk(
        at, req, RJ_PULL_REPLY_MAX_BYTES + rj_records_max_bytes(selection), &verdict);
    if (block == NULL) {
        return verdict;
    }
    block->end = RJ_PULL_REPLY_MAX_BYTES;
    enum rj_err err = rj_records_load(at, selection, &req->peer->broker, block);
    size_t body_bytes = block->end - RJ_PULL_REPLY_MAX_BYTES;
    if (err != RJ_OK || body_bytes == 0) {
        rj_block_release(block);
        return err != RJ_OK ? rj_wait_or_refuse(at, req, err)
                            : answer_empty(req, RJ_REPLY_PULL_RETRY_IMMEDIATELY, selection->offset);
    }
    struct rj_pull_reply *reply = &RJ_STATE(req, struct pulling)->reply;
    reply->code = RJ_REPLY_SUCCESS;
    reply->next_offset = selection->offset;
    struct rj_slice frame =
        rj_pull_reply_prepend(reply, block->data + RJ_PULL_REPLY_MAX_BYTES, body_bytes);
    block->start = (uint32_t)(frame.data - block->data);
    rj_request_set_bulk_reply(req, block);
    rj_traffic_note_delivery(at, queue, RJ_STATE(req, struct pulling)->group_id, selection->count,
                             body_bytes, selection->offset);
    return RJ_DONE;
}

/* Nothing for this consumer lies before `offset`. */
static enum rj_verdict wait_or_answer(struct rj_station *at, struct rj_request *req,
                                      const struct rj_pull *pull, struct rj_queue *queue,
                                      uint64_t offset)
{
    struct pulling *pulling = RJ_STATE(req, struct pulling);
    bool moved = offset > (uint64_t)pull->queue_offset;
    bool at_end = offset == queue->max_offset;
    uint64_t park_ms = (pull->sys_flag & RJ_PULL_MAY_PARK) != 0 && pull->suspend_ms > 0
                           ? rj_min((uint64_t)pull->suspend_ms, MAX_PARK_MS)
                           : 0;
    uint64_t deadline_ns = pulling->started_ns + park_ms * RJ_NS_PER_MS;
    if ((moved && !(pulling->parked && at_end)) || at->now.mono_ns >= deadline_ns ||
        !rj_request_may_park(at, req)) {
        rj_traffic_note_miss(at);
        return answer_empty(req, moved ? RJ_REPLY_PULL_RETRY_IMMEDIATELY : RJ_REPLY_PULL_NOT_FOUND,
                            offset);
    }
    pulling->parked = true;
    pulling->skipped_to = offset;
    return rj_park(req, queue,
                   at_end ? deadline_ns
                          : rj_min(deadline_ns, at->now.mono_ns + DISPUTE_RECHECK_NS));
}

static enum rj_verdict serve(struct rj_station *at, struct rj_request *req,
                             const struct rj_pull *pull, struct rj_queue *queue,
                             struct rj_filter *filter)
{
    struct pulling *pulling = RJ_STATE(req, struct pulling);
    if (pull->queue_offset < (int64_t)queue->min_offset) {
        return answer_empty(req, RJ_REPLY_PULL_OFFSET_MOVED, queue->min_offset);
    }
    if (pull->queue_offset > (int64_t)queue->max_offset) {
        return answer_empty(req, RJ_REPLY_PULL_OFFSET_MOVED, queue->max_offset);
    }
    struct rj_selection selection; /* Too large to clear. */
    selection.offset = rj_max((uint64_t)pull->queue_offset, pulling->skipped_to);
    if (rj_shard_defers(at->shard, queue, selection.offset)) {
        return RJ_YIELD;
    }
    /* Go's pull consumer asks for 0 unless the application sets a batch size. */
    selection.max_count = pull->max_count > 0 ? (size_t)pull->max_count : DEFAULT_COUNT;
    selection.max_bytes = pull->max_bytes > 0 ? rj_min((uint64_t)pull->max_bytes, MAX_REPLY_BYTES)
                                              : DEFAULT_REPLY_BYTES;
    rj_filter_attach(filter, &selection);
    enum rj_err err = rj_shard_select(at->shard, queue, &selection);
    if (err != RJ_OK) {
        return err == RJ_ERR_WAIT ? rj_dispatcher_stall(at) : rj_wait_or_refuse(at, req, err);
    }
    return selection.count > 0 ? answer_found(at, req, queue, &selection)
                               : wait_or_answer(at, req, pull, queue, selection.offset);
}

static enum rj_verdict attempt(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_pull pull;
    if (rj_pull_decode(&in, &pull) != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (pull.max_count < 0) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "maxMsgNums is negative");
    }
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *group = rj_resolve_group(at, req, pull.group, true, &verdict);
    const struct rj_object *topic =
        group != NULL ? rj_resolve_topic(at, req, pull.topic, &verdict) : NULL;
    if (topic == NULL || !rj_group_may_read(at, req, group, pull.topic)) {
        return verdict;
    }
    if ((topic->is.topic.perm & RJ_PERM_READ) == 0) {
        return rj_refuse(at, req, RJ_REPLY_NO_PERMISSION, "topic \"%.*s\" may not be read",
                         RJ_SLICE_ARGS(pull.topic));
    }
    struct rj_queue *queue =
        rj_resolve_queue(at, req, topic, pull.queue_id, topic->is.topic.read_queues, &verdict);
    struct rj_filter filter;
    if (queue == NULL || !rj_filter_for_pull(at, req, &pull, &filter)) {
        return verdict;
    }
    struct pulling *pulling = RJ_STATE(req, struct pulling);
    pulling->group_id = group->id;
    pulling->reply.min_offset = queue->min_offset;
    pulling->reply.max_offset = queue->max_offset;
    const struct rj_group_progress *reset =
        RJ_UNLIKELY(queue->has_resets) ? rj_queue_take_reset(queue, group->id) : NULL;
    if (reset != NULL) {
        /* A consumer that starts after the reset is there already, and is spared a rebalance. One
         * that has only fetched that far must drop what it holds, or its commits undo the reset. */
        int64_t consumed = (pull.sys_flag & RJ_PULL_COMMIT) != 0 ? pull.commit_offset : 0;
        if (reset->offset != (uint64_t)pull.queue_offset || consumed != pull.queue_offset) {
            return answer_empty(req, RJ_REPLY_PULL_OFFSET_MOVED, reset->offset);
        }
        pulling->committed = true;
    } else if ((pull.sys_flag & RJ_PULL_COMMIT) != 0 && pull.commit_offset >= 0 &&
               !pulling->committed) {
        pulling->committed = true;
        rj_shard_note_progress(at->shard, queue, group->id, (uint64_t)pull.commit_offset);
    }
    return serve(at, req, &pull, queue, &filter);
}

enum rj_verdict rj_process_pull(struct rj_station *at, struct rj_request *req)
{
    *RJ_STATE(req, struct pulling) = (struct pulling){
        .reply = {.opaque = req->command.opaque, .encoding = req->command.encoding},
        .started_ns = at->now.mono_ns,
    };
    req->step = attempt;
    return attempt(at, req);
}

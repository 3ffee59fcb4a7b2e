/* A group's offsets (codes 14 and 15), and look-ups of a queue's own (29 to 32). */
#include "dataplane/rocketmq/consume/offsets.h"

#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

/* The queue that the request names, on its dispatcher. One that was never used, or does not exist,
 * is an empty one. NULL, with the verdict, when a field is bad or the request must move. */
static const struct rj_queue *find_queue(struct rj_station *at, struct rj_request *req,
                                         struct rj_field_reader *in, enum rj_verdict *verdict)
{
    static const struct rj_queue empty;
    const struct rj_object *topic =
        rj_catalog_find(at->catalog, RJ_TOPIC, rj_field_text(in, "topic"));
    int32_t queue_id = rj_field_i32(in, "queueId");
    if (in->err != RJ_OK) {
        *verdict = rj_refuse_field(at, req, in);
        return NULL;
    }
    if (topic == NULL || queue_id < 0 || queue_id >= RJ_MAX_QUEUES) {
        return &empty;
    }
    uint64_t key = rj_queue_key(topic->id, (uint32_t)queue_id);
    if (!rj_resolve_owner(at, req, key, verdict)) {
        return NULL;
    }
    const struct rj_queue *queue = rj_shard_find_queue(at->shard, key);
    return queue != NULL ? queue : &empty;
}

enum rj_verdict rj_process_get_max_offset(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_queue *queue = find_queue(at, req, &in, &verdict);
    return queue != NULL ? rj_reply_number(at, req, "offset", (int64_t)queue->max_offset) : verdict;
}

enum rj_verdict rj_process_get_min_offset(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_queue *queue = find_queue(at, req, &in, &verdict);
    return queue != NULL ? rj_reply_number(at, req, "offset", (int64_t)queue->min_offset) : verdict;
}

enum rj_verdict rj_process_get_earliest_time(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_queue *queue = find_queue(at, req, &in, &verdict);
    if (queue == NULL) {
        return verdict;
    }
    struct rj_item first;
    enum rj_err err = rj_shard_seek(at->shard, queue, (struct rj_index_query){0}, &first);
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        return rj_wait_or_refuse(at, req, err);
    }
    return rj_reply_number(at, req, "timestamp", err == RJ_OK ? (int64_t)first.time_ms : -1);
}

enum rj_verdict rj_process_search_offset(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    int64_t time_ms = rj_field_i64(&in, "timestamp");
    struct rj_slice boundary = rj_field_text_or(&in, "boundaryType", RJ_LITERAL("lower"));
    bool upper = rj_slice_equal_nocase(boundary, RJ_LITERAL("upper"));
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_queue *queue = find_queue(at, req, &in, &verdict);
    if (queue == NULL) {
        return verdict;
    }
    /* The last message at or before a time precedes the first one after it. */
    struct rj_index_query query = {.time_ms = time_ms >= 0 ? (uint64_t)time_ms + upper : 0};
    uint64_t offset = 0;
    enum rj_err err = rj_shard_seek_offset(at->shard, queue, query, &offset);
    offset -= upper && offset > queue->min_offset;
    return err == RJ_OK ? rj_reply_number(at, req, "offset", (int64_t)offset)
                        : rj_wait_or_refuse(at, req, err);
}

enum rj_err rj_starting_offset(struct rj_station *at, const struct rj_queue *queue,
                               const struct rj_object *subscription, uint64_t *offset)
{
    struct rj_item first;
    enum rj_err err = queue->min_offset == 0
                          ? rj_shard_seek(at->shard, queue, (struct rj_index_query){0}, &first)
                          : RJ_ERR_NOT_FOUND;
    if (err == RJ_OK && at->now.wall_ms < first.time_ms + at->broker->young_queue_ms) {
        *offset = 0;
        return RJ_OK;
    }
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        return err;
    }
    if (subscription == NULL) {
        return RJ_ERR_NOT_FOUND;
    }
    return rj_shard_seek_offset(
        at->shard, queue, (struct rj_index_query){.position = subscription->is.subscription.since},
        offset);
}

/* The group's subscription, if its members start "from last". */
static const struct rj_object *from_last(struct rj_station *at, const struct rj_object *group,
                                         struct rj_slice topic)
{
    const struct rj_roster *roster = group != NULL ? rj_consumers_of(at, group->is.name) : NULL;
    if (roster == NULL || rj_roster_newest(roster)->from != RJ_CONSUME_FROM_LAST_OFFSET) {
        return NULL;
    }
    uint8_t name[RJ_SUBSCRIPTION_NAME_BYTES];
    return rj_catalog_find(at->catalog, RJ_SUBSCRIPTION, rj_subscription_name(group, topic, name));
}

enum rj_verdict rj_process_query_offset(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    const struct rj_object *group =
        rj_catalog_find(at->catalog, RJ_GROUP, rj_field_text(&in, "consumerGroup"));
    bool suggests = rj_field_bool_or(&in, "setZeroIfNotFound", true);
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_queue *queue = find_queue(at, req, &in, &verdict);
    if (queue == NULL) {
        return verdict;
    }
    const struct rj_group_progress *progress =
        group != NULL ? rj_queue_progress(queue, group->id) : NULL;
    uint64_t offset = progress != NULL ? progress->offset : 0;
    enum rj_err err = progress != NULL ? RJ_OK : RJ_ERR_NOT_FOUND;
    if (progress == NULL && suggests) {
        err = rj_starting_offset(at, queue, from_last(at, group, rj_field_text(&in, "topic")),
                                 &offset);
    }
    if (err == RJ_ERR_NOT_FOUND) {
        return rj_refuse(at, req, RJ_REPLY_QUERY_NOT_FOUND,
                         "the group has no offset in this queue");
    }
    return err == RJ_OK ? rj_reply_number(at, req, "offset", (int64_t)offset)
                        : rj_wait_or_refuse(at, req, err);
}

struct committing {
    struct rj_queue *queue;
    uint64_t group_id;
    uint64_t offset;
};

static void fill_commit(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
    const struct committing *committing = RJ_STATE(req, struct committing);
    rj_shard_write_progress(shard, committing->queue, committing->group_id, committing->offset);
}

enum rj_verdict rj_process_commit_offset(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice group_name = rj_field_text(&in, "consumerGroup");
    struct rj_slice topic_name = rj_field_text(&in, "topic");
    int32_t queue_id = rj_field_i32(&in, "queueId");
    int64_t offset = rj_field_i64(&in, "commitOffset");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (offset < 0) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "commitOffset is negative");
    }
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *group = rj_resolve_group(at, req, group_name, false, &verdict);
    const struct rj_object *topic =
        group != NULL ? rj_resolve_topic(at, req, topic_name, &verdict) : NULL;
    struct rj_queue *queue = topic != NULL ? rj_resolve_queue(at, req, topic, queue_id,
                                                              rj_topic_queue_count(topic), &verdict)
                                           : NULL;
    if (queue == NULL) {
        return verdict;
    }
    const struct rj_group_progress *progress = rj_queue_progress(queue, group->id);
    if (progress != NULL && progress->reset) {
        return rj_reply_success(at, req); /* It is from before the consumer heard of the reset. */
    }
    /* The last commit wins even when it is lower: that is how a client rewinds. */
    req->append = (struct rj_append){.fill = fill_commit, .tier = RJ_TIER_STATE};
    enum rj_err err =
        rj_shard_set_progress(at->shard, queue, group->id, (uint64_t)offset, &req->append.bytes);
    if (err != RJ_OK) {
        return rj_wait_or_refuse(at, req, err);
    }
    *RJ_STATE(req, struct committing) = (struct committing){queue, group->id, (uint64_t)offset};
    return rj_then(req, RJ_APPEND, rj_reply_appended);
}

/* What a topic's queues hold: their bounds (202) and a piece of one's index (321). */
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/admin/survey.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"

#define MAX_LISTED 1024

static enum rj_err visit_bounds(struct rj_station *at, struct rj_survey *survey,
                                struct rj_queue *queue, struct rj_finding *finding)
{
    enum rj_err err = RJ_OK;
    if (queue != NULL) {
        finding->min_offset = queue->min_offset;
        finding->max_offset = queue->max_offset;
        finding->times_ms[0] = queue->max_offset > 0 ? (int64_t)queue->last_time_ms : 0;
        err = rj_count_recent(at, queue, rj_minute_hour_day.ms[0], &finding->last_minute);
    }
    return err == RJ_OK ? rj_survey_keep(survey, finding) : err;
}

static enum rj_verdict answer_bounds(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    struct rj_slice topic = rj_request_field(req, "topic");
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    uint64_t last_minute = 0;
    rj_json_open_object(&reply.json, "offsetTable");
    for (size_t i = 0; i < survey->findings.count; i++) {
        const struct rj_finding *found = &survey->findings.items[i];
        rj_json_queue_key(&reply.json, at, topic, found->number);
        rj_json_open_object(&reply.json, NULL);
        rj_json_number(&reply.json, "minOffset", (int64_t)found->min_offset);
        rj_json_number(&reply.json, "maxOffset", (int64_t)found->max_offset);
        rj_json_number(&reply.json, "lastUpdateTimestamp", found->times_ms[0]);
        rj_json_close_object(&reply.json);
        last_minute += found->last_minute;
    }
    rj_json_close_object(&reply.json);
    rj_json_real(&reply.json, "topicPutTps", rj_window_rate(&rj_minute_hour_day, 0, last_minute));
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_get_topic_stats(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    (void)rj_survey_begin(req);
    return rj_survey_add_asked(at, req, &in, 0) != NULL
               ? rj_survey_run(req, visit_bounds, answer_bounds)
               : RJ_DONE;
}

/* The list ends early where the index would have to be read from the disk again. */
static enum rj_err put_items(struct rj_json_writer *json, struct rj_station *at,
                             const struct rj_queue *queue, uint64_t offset, uint64_t count)
{
    enum rj_err err = RJ_OK;
    size_t listed = 0;
    rj_json_open_array(json, "queueData");
    for (struct rj_item item;
         listed < count &&
         (err = rj_shard_seek(at->shard, queue, (struct rj_index_query){.offset = offset},
                              &item)) == RJ_OK;
         offset = item.end, listed++) {
        rj_json_open_object(json, NULL);
        rj_json_number(json, "physicOffset", (int64_t)item.position);
        rj_json_number(json, "physicSize", item.payload_bytes);
        rj_json_number(json, "tagsCode", (int32_t)item.tag);
        rj_json_close_object(json);
    }
    rj_json_close_array(json);
    return err == RJ_ERR_NOT_FOUND || listed > 0 ? RJ_OK : err;
}

enum rj_verdict rj_process_get_queue_index(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "topic");
    int32_t queue_id = rj_field_i32(&in, "queueId");
    int64_t offset = rj_field_i64(&in, "index");
    int32_t count = rj_field_i32(&in, "count");
    struct rj_slice group = rj_field_text_or(&in, "consumerGroup", RJ_LITERAL(""));
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (offset < 0 || count < 0) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "index or count is negative");
    }
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *topic = rj_resolve_topic(at, req, name, &verdict);
    const struct rj_queue *queue =
        topic != NULL
            ? rj_resolve_queue(at, req, topic, queue_id, rj_topic_queue_count(topic), &verdict)
            : NULL;
    if (queue == NULL) {
        return verdict;
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_number(&reply.json, "minQueueIndex", (int64_t)queue->min_offset);
    rj_json_number(&reply.json, "maxQueueIndex", (int64_t)queue->max_offset);
    rj_json_interest(&reply.json, at, group, name);
    enum rj_err err =
        put_items(&reply.json, at, queue, (uint64_t)offset, rj_min((uint64_t)count, MAX_LISTED));
    return err == RJ_OK ? rj_json_reply_end(at, req, &reply) : rj_wait_or_refuse(at, req, err);
}

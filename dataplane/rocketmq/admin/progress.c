/* How far consumer groups have got: their offsets beside the queues' ends (208, 317, 303). */
#include "dataplane/core/traffic.h"
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/admin/survey.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

/* A finding's times. */
enum {
    LAST_CONSUMED,
    NEXT_TO_CONSUME,
    FIRST_STORED,
    LAST_STORED
};

/* Leaves `*time_ms` alone if the queue does not hold that message. */
static enum rj_err find_time(struct rj_station *at, const struct rj_queue *queue, uint64_t offset,
                             int64_t *time_ms)
{
    struct rj_item item;
    enum rj_err err =
        offset >= queue->min_offset && offset < queue->max_offset
            ? rj_shard_seek(at->shard, queue, (struct rj_index_query){.offset = offset}, &item)
            : RJ_ERR_NOT_FOUND;
    *time_ms = err == RJ_OK ? (int64_t)item.time_ms : *time_ms;
    return err == RJ_ERR_NOT_FOUND ? RJ_OK : err;
}

static enum rj_err measure(struct rj_station *at, const struct rj_queue *queue,
                           struct rj_finding *finding)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, finding->group_id);
    struct rj_reading *reading = rj_queue_reading(queue, finding->group_id);
    finding->max_offset = queue->max_offset;
    finding->offset = finding->pulled_offset = progress != NULL ? progress->offset : 0;
    if (reading != NULL) {
        uint64_t sums[RJ_METER_WINDOWS] = {0};
        rj_meter_read(&reading->delivered, &rj_minute_hour_day, at->now.mono_ns / RJ_NS_PER_MS,
                      sums);
        finding->last_minute = sums[0];
        finding->pulled_offset = rj_max(finding->offset, reading->next_offset);
    }
    return find_time(at, queue, finding->offset - 1, &finding->times_ms[LAST_CONSUMED]);
}

static enum rj_err visit_progress(struct rj_station *at, struct rj_survey *survey,
                                  struct rj_queue *queue, struct rj_finding *finding)
{
    enum rj_err err = queue != NULL ? measure(at, queue, finding) : RJ_OK;
    return err == RJ_OK ? rj_survey_keep(survey, finding) : err;
}

/* Adds the members that describe the findings from `first` up to `end`. */
static void put_stats(struct rj_json_writer *json, const struct rj_station *at,
                      const struct rj_survey *survey, size_t first, size_t end)
{
    uint64_t last_minute = 0;
    rj_json_open_object(json, "offsetTable");
    for (size_t i = first; i < end; i++) {
        const struct rj_finding *found = &survey->findings.items[i];
        struct rj_slice topic = rj_name_of(at, found->topic_id);
        if (topic.len > 0) {
            rj_json_queue_key(json, at, topic, found->number);
            rj_json_open_object(json, NULL);
            rj_json_number(json, "brokerOffset", (int64_t)found->max_offset);
            rj_json_number(json, "consumerOffset", (int64_t)found->offset);
            rj_json_number(json, "pullOffset", (int64_t)found->pulled_offset);
            rj_json_number(json, "lastTimestamp", found->times_ms[LAST_CONSUMED]);
            rj_json_close_object(json);
            last_minute += found->last_minute;
        }
    }
    rj_json_close_object(json);
    rj_json_real(json, "consumeTps", rj_window_rate(&rj_minute_hour_day, 0, last_minute));
}

static enum rj_verdict answer_group(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    put_stats(&reply.json, at, survey, 0, survey->findings.count);
    return rj_json_reply_end(at, req, &reply);
}

/* Adds the group's entry for the findings from `first` on, and returns where they end. */
static size_t put_group(struct rj_json_writer *json, const struct rj_station *at,
                        const struct rj_survey *survey, size_t first)
{
    uint64_t group_id = survey->findings.items[first].group_id;
    rj_json_open_object(json, NULL);
    rj_json_key(json, rj_name_of(at, group_id));
    rj_json_open_array(json, NULL);
    while (first < survey->findings.count && survey->findings.items[first].group_id == group_id) {
        size_t end = first + 1;
        while (!rj_survey_starts_pair(survey, end)) {
            end++;
        }
        rj_json_open_object(json, NULL);
        put_stats(json, at, survey, first, end);
        rj_json_close_object(json);
        first = end;
    }
    rj_json_close_array(json);
    rj_json_close_object(json);
    return first;
}

static enum rj_verdict answer_all_groups(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_open_array(&reply.json, "consumeStatsList");
    for (size_t i = 0; i < survey->findings.count;) {
        i = put_group(&reply.json, at, survey, i);
    }
    rj_json_close_array(&reply.json);
    uint64_t behind = 0;
    uint64_t in_flight = 0;
    for (size_t i = 0; i < survey->findings.count; i++) {
        const struct rj_finding *found = &survey->findings.items[i];
        behind += found->max_offset - rj_min(found->offset, found->max_offset);
        in_flight += found->pulled_offset - found->offset;
    }
    rj_json_number(&reply.json, "totalDiff", (int64_t)behind);
    rj_json_number(&reply.json, "totalInflightDiff", (int64_t)in_flight);
    rj_json_address(&reply.json, "brokerAddr", &req->peer->broker);
    return rj_json_reply_end(at, req, &reply);
}

static void add_readable(struct rj_survey *survey, const struct rj_object *topic, uint64_t group_id)
{
    if (topic != NULL) {
        rj_survey_add(survey, (struct rj_queue_span){topic->id, group_id, 0,
                                                     (uint32_t)topic->is.topic.read_queues});
    }
}

static bool is_wanted(const struct rj_station *at, uint64_t group_id, const struct rj_object *topic)
{
    return topic != NULL && !rj_members_have_left(&rj_rocketmq_of(at)->members,
                                                  rj_name_of(at, group_id), topic->is.name);
}

/* Goes on from the groups and topics that have offsets to all of those topics' queues. */
static enum rj_verdict measure_pairs(struct rj_station *at, struct rj_request *req)
{
    struct rj_survey *survey = rj_survey_of(req);
    survey->spans.count = 0;
    for (size_t i = 0; i < survey->findings.count; i++) {
        const struct rj_finding *found = &survey->findings.items[i];
        const struct rj_object *topic = rj_catalog_get(at->catalog, found->topic_id);
        if (rj_survey_starts_pair(survey, i) && is_wanted(at, found->group_id, topic)) {
            add_readable(survey, topic, found->group_id);
        }
    }
    bool of_one_group = req->command.code == RJ_REQUEST_GET_CONSUME_STATS;
    return rj_survey_run(req, visit_progress, of_one_group ? answer_group : answer_all_groups);
}

enum rj_verdict rj_process_get_progress(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    uint64_t group_id = rj_id_named(at, RJ_GROUP, rj_field_text(&in, "consumerGroup"));
    struct rj_slice listed = rj_field_text_or(&in, "topicList", RJ_LITERAL(""));
    struct rj_slice named = rj_field_text_or(&in, "topic", RJ_LITERAL(""));
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_survey *survey = rj_survey_begin(req);
    if (listed.len == 0 && named.len == 0) {
        rj_survey_add_all_topics(survey, at->catalog, group_id);
        return rj_survey_run(req, rj_visit_offsets, measure_pairs);
    }
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, named);
    if (listed.len == 0 && is_wanted(at, group_id, topic)) {
        add_readable(survey, topic, group_id);
    }
    while (listed.len > 0 && survey->spans.count <= RJ_MAX_FINDINGS) {
        add_readable(survey, rj_catalog_find(at->catalog, RJ_TOPIC, rj_slice_cut(&listed, ';')),
                     group_id);
    }
    return rj_survey_run(req, visit_progress, answer_group);
}

enum rj_verdict rj_process_get_all_progress(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    bool only_ordered = rj_field_bool_or(&in, "isOrder", false);
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_survey *survey = rj_survey_begin(req);
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *topic;
         (topic = rj_catalog_next(at->catalog, RJ_TOPIC, &walk)) != NULL;) {
        if (topic->is.topic.ordered || !only_ordered) {
            rj_survey_add_topic(survey, topic, 0);
        }
    }
    return rj_survey_run(req, rj_visit_offsets, measure_pairs);
}

static enum rj_err visit_times(struct rj_station *at, struct rj_survey *survey,
                               struct rj_queue *queue, struct rj_finding *finding)
{
    int64_t *times_ms = finding->times_ms;
    for (size_t i = 0; i < RJ_COUNT_OF(finding->times_ms); i++) {
        times_ms[i] = -1;
    }
    enum rj_err err = queue != NULL ? measure(at, queue, finding) : RJ_OK;
    if (queue != NULL && err == RJ_OK) {
        const uint64_t offsets[] = {
            [NEXT_TO_CONSUME] = rj_max(finding->offset, queue->min_offset),
            [FIRST_STORED] = queue->min_offset,
            [LAST_STORED] = queue->max_offset - 1,
        };
        for (size_t i = NEXT_TO_CONSUME; err == RJ_OK && i < RJ_COUNT_OF(offsets); i++) {
            err = find_time(at, queue, offsets[i], &times_ms[i]);
        }
    }
    return err == RJ_OK ? rj_survey_keep(survey, finding) : err;
}

static enum rj_verdict answer_times(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    struct rj_slice topic = rj_request_field(req, "topic");
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    struct rj_json_writer *json = &reply.json;
    rj_json_open_array(json, "consumeTimeSpanSet");
    for (size_t i = 0; i < survey->findings.count; i++) {
        const struct rj_finding *found = &survey->findings.items[i];
        const int64_t *times_ms = found->times_ms;
        int64_t next_ms = times_ms[NEXT_TO_CONSUME];
        rj_json_open_object(json, NULL);
        rj_json_open_object(json, "messageQueue");
        rj_json_queue_members(json, at, topic, found->number);
        rj_json_close_object(json);
        rj_json_number(json, "minTimeStamp", times_ms[FIRST_STORED]);
        rj_json_number(json, "maxTimeStamp", times_ms[LAST_STORED]);
        rj_json_number(json, "consumeTimeStamp",
                       times_ms[found->offset > 0 ? LAST_CONSUMED : FIRST_STORED]);
        rj_json_number(json, "delayTime", next_ms >= 0 ? (int64_t)at->now.wall_ms - next_ms : 0);
        rj_json_close_object(json);
    }
    rj_json_close_array(json);
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_get_time_spans(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    uint64_t group_id = rj_id_named(at, RJ_GROUP, rj_field_text(&in, "group"));
    (void)rj_survey_begin(req);
    return rj_survey_add_asked(at, req, &in, group_id) != NULL
               ? rj_survey_run(req, visit_times, answer_times)
               : RJ_DONE;
}

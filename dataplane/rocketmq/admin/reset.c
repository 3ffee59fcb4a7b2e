/* Moves a group's offsets on an operator's word: to a time or an offset (222), or to another
 * group's (314). They are committed by the time of the reply. */
#include <inttypes.h>

#include "dataplane/core/traffic.h"
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/admin/survey.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

/* The survey's terms. */
enum {
    TIME_MS,
    OFFSET
};

enum {
    SOURCE_GROUP
};

static bool is_outside(const struct rj_finding *finding)
{
    return finding->offset < finding->min_offset || finding->offset > finding->max_offset;
}

static enum rj_err move(struct rj_station *at, struct rj_queue *queue,
                        const struct rj_finding *finding)
{
    struct rj_reading *reading = rj_queue_reading(queue, finding->group_id);
    if (reading != NULL) {
        reading->next_offset = finding->offset;
    }
    return rj_shard_reset_progress(at->shard, queue, finding->group_id, finding->offset);
}

static enum rj_err visit_reset(struct rj_station *at, struct rj_survey *survey,
                               struct rj_queue *queue, struct rj_finding *finding)
{
    if (queue == NULL &&
        (queue = rj_shard_queue(at->shard, rj_queue_key(finding->topic_id, finding->number))) ==
            NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    finding->min_offset = queue->min_offset;
    finding->max_offset = queue->max_offset;
    finding->offset = (uint64_t)survey->terms[OFFSET];
    /* A negative time, which means the end, reads as later than any. */
    enum rj_err err =
        survey->terms[OFFSET] == -1
            ? rj_offset_at_time(at, queue, (uint64_t)survey->terms[TIME_MS], &finding->offset)
            : RJ_OK;
    if (err == RJ_OK && survey->writes && !is_outside(finding)) {
        err = move(at, queue, finding);
    }
    return err == RJ_OK ? rj_survey_keep(survey, finding) : err;
}

/* C++ reads only an array. */
static void put_table(struct rj_json_writer *json, const struct rj_station *at,
                      struct rj_request *req, bool as_array)
{
    const struct rj_survey *survey = rj_survey_of(req);
    struct rj_slice topic = rj_request_field(req, "topic");
    (as_array ? rj_json_open_array : rj_json_open_object)(json, "offsetTable");
    for (size_t i = 0; i < survey->findings.count; i++) {
        const struct rj_finding *found = &survey->findings.items[i];
        if (as_array) {
            rj_json_open_object(json, NULL);
            rj_json_queue_members(json, at, topic, found->number);
            rj_json_number(json, "offset", (int64_t)found->offset);
            rj_json_close_object(json);
        } else {
            rj_json_queue_key(json, at, topic, found->number);
            rj_json_number(json, NULL, (int64_t)found->offset);
        }
    }
    (as_array ? rj_json_close_array : rj_json_close_object)(json);
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    put_table(&reply.json, at, req, false);
    return rj_json_reply_end(at, req, &reply);
}

static const struct rj_roster *roster_of(const struct rj_station *at, const struct rj_request *req)
{
    return rj_consumers_of(at, rj_request_field(req, "group"));
}

static void tell_some(struct rj_station *at, struct rj_request *req, bool cpp)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_encoder enc =
        rj_encoder_begin(rj_station_text(at),
                         rj_envelope_of(RJ_ENCODING_JSON, RJ_REQUEST_RESET_CONSUMER_CLIENT_OFFSET,
                                        0, RJ_COMMAND_ONEWAY));
    rj_encoder_text(&enc, "topic", rj_field_text(&in, "topic"));
    rj_encoder_text(&enc, "group", rj_field_text(&in, "group"));
    rj_encoder_number(&enc, "timestamp", rj_survey_of(req)->terms[TIME_MS]);
    rj_encoder_bool(&enc, "isForce", true);
    struct rj_json_writer json = rj_json_writer_over(rj_encoder_body(&enc));
    rj_json_open_object(&json, NULL);
    put_table(&json, at, req, cpp);
    rj_json_close_object(&json);
    const struct rj_roster *roster = rj_encoder_end(&enc) == RJ_OK ? roster_of(at, req) : NULL;
    for (size_t i = 0; roster != NULL && i < roster->member_count; i++) {
        if ((roster->members[i]->language == RJ_LANGUAGE_CPP) == cpp) {
            rj_station_push(at, roster->members[i]->peer_id, rj_builder_slice(enc.out));
        }
    }
}

/* Broadcast consumers keep their own offsets, so each is told (220). */
static enum rj_verdict tell_members(struct rj_station *at, struct rj_request *req)
{
    tell_some(at, req, false);
    tell_some(at, req, true);
    return rj_then(req, RJ_SLOW, answer);
}

static enum rj_verdict conclude_reset(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    const struct rj_finding *first = survey->findings.items;
    if (survey->findings.count == 0) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "the topic has no queues to read");
    }
    if (is_outside(first)) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                         "offset %" PRId64 " is outside the queue, which runs from %" PRIu64
                         " to %" PRIu64,
                         survey->terms[OFFSET], first->min_offset, first->max_offset);
    }
    return survey->writes ? answer(at, req) : rj_then(req, RJ_MOVE, tell_members);
}

static enum rj_verdict plan_reset(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice topic_name = rj_field_text(&in, "topic");
    struct rj_slice group_name = rj_field_text(&in, "group");
    int64_t time_ms = rj_field_i64(&in, "timestamp");
    int32_t queue_id = rj_field_i32_or(&in, "queueId", -1);
    int64_t offset = rj_field_i64_or(&in, "offset", -1);
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    enum rj_verdict verdict = RJ_DONE;
    const struct rj_object *topic = rj_resolve_topic(at, req, topic_name, &verdict);
    const struct rj_object *group =
        topic != NULL ? rj_resolve_group(at, req, group_name, false, &verdict) : NULL;
    if (group == NULL ||
        (queue_id >= 0 &&
         !rj_resolve_queue_id(at, req, topic, queue_id, rj_topic_queue_count(topic), &verdict))) {
        return verdict;
    }
    struct rj_queue_span span = {topic->id, group->id, 0, (uint32_t)topic->is.topic.read_queues};
    if (queue_id >= 0) {
        span.first = (uint32_t)queue_id;
        span.end = span.first + 1;
    }
    const struct rj_roster *roster = roster_of(at, req);
    struct rj_survey *survey = rj_survey_begin(req);
    rj_survey_add(survey, span);
    survey->writes = roster == NULL || rj_roster_shares_offsets(roster);
    survey->terms[TIME_MS] = time_ms;
    survey->terms[OFFSET] = queue_id >= 0 ? offset : -1;
    return rj_survey_run(req, visit_reset, conclude_reset);
}

/* Its row is on the slow lane only so that the frame is copied, and outlasts the appends. */
enum rj_verdict rj_process_reset_offsets(struct rj_station *at, struct rj_request *req)
{
    (void)at;
    return rj_then(req, RJ_MOVE, plan_reset);
}

static enum rj_err visit_clone(struct rj_station *at, struct rj_survey *survey,
                               struct rj_queue *queue, struct rj_finding *finding)
{
    const struct rj_group_progress *source =
        queue != NULL ? rj_queue_progress(queue, (uint64_t)survey->terms[SOURCE_GROUP]) : NULL;
    if (source == NULL) {
        return RJ_OK;
    }
    finding->offset = source->offset;
    return move(at, queue, finding);
}

static enum rj_verdict plan_clone(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    uint64_t group_id = rj_id_named(at, RJ_GROUP, rj_field_text(&in, "destGroup"));
    struct rj_survey *survey = rj_survey_begin(req);
    survey->writes = true;
    survey->terms[SOURCE_GROUP] =
        (int64_t)rj_id_named(at, RJ_GROUP, rj_field_text(&in, "srcGroup"));
    if (rj_request_field(req, "topic").len == 0) {
        rj_survey_add_all_topics(survey, at->catalog, group_id);
    } else if (rj_survey_add_asked(at, req, &in, group_id) == NULL) {
        return RJ_DONE;
    }
    return rj_survey_run(req, visit_clone, rj_reply_success);
}

enum rj_verdict rj_process_clone_offsets(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice source = rj_field_text(&in, "srcGroup");
    struct rj_slice destination = rj_field_text(&in, "destGroup");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    enum rj_verdict verdict = RJ_DONE;
    return rj_resolve_group(at, req, source, false, &verdict) != NULL &&
                   rj_resolve_group(at, req, destination, true, &verdict) != NULL
               ? rj_then(req, RJ_SLOW, plan_clone)
               : verdict;
}

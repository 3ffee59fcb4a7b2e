/* Which groups have offsets in which topics (43, 300, 308, 343). */
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/admin/survey.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

static bool subscribes(const struct rj_roster *roster, struct rj_slice topic)
{
    return roster != NULL && rj_roster_interest(roster, topic) != NULL;
}

static enum rj_verdict answer_groups(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    const struct rj_members *members = &rj_rocketmq_of(at)->members;
    struct rj_slice topic = rj_request_field(req, "topic");
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_open_array(&reply.json, "groupList");
    struct rj_directory_walk walk = {0};
    for (const struct rj_roster *roster;
         (roster = rj_members_next(members, RJ_CONSUMERS, &walk)) != NULL;) {
        if (subscribes(roster, topic)) {
            rj_json_text(&reply.json, NULL, roster->listing.key);
        }
    }
    for (size_t i = 0; i < survey->findings.count; i++) {
        struct rj_slice group = rj_name_of(at, survey->findings.items[i].group_id);
        if (rj_survey_starts_pair(survey, i) && group.len > 0 &&
            !subscribes(rj_members_roster(members, RJ_CONSUMERS, group), topic)) {
            rj_json_text(&reply.json, NULL, group);
        }
    }
    rj_json_close_array(&reply.json);
    return rj_json_reply_end(at, req, &reply);
}

static int compare_numbers(const void *a, const void *b)
{
    return (int)((const struct rj_finding *)a)->number -
           (int)((const struct rj_finding *)b)->number;
}

/* Each queue's lowest offset that is still in it, or INT64_MAX if the compared group's is lower. */
static enum rj_verdict answer_corrections(struct rj_station *at, struct rj_request *req)
{
    struct rj_survey *survey = rj_survey_of(req);
    struct rj_slice ignored = rj_request_field(req, "filterGroups");
    uint64_t compared = rj_id_named(at, RJ_GROUP, rj_request_field(req, "compareGroup"));
    struct rj_finding *found = survey->findings.items;
    size_t count = survey->findings.count;
    bool counts = true;
    for (size_t i = 0; i < count; i++) {
        if (rj_survey_starts_pair(survey, i)) {
            counts = !rj_slice_lists(ignored, ',', rj_name_of(at, found[i].group_id));
        }
        found[i].min_offset = counts ? found[i].min_offset : RJ_NEVER;
    }
    if (count > 0) {
        qsort(found, count, sizeof *found, compare_numbers);
    }
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_open_object(&reply.json, "correctionOffsets");
    for (size_t i = 0; i < count;) {
        uint32_t number = found[i].number;
        uint64_t lowest = RJ_NEVER;
        uint64_t bound = RJ_NEVER;
        for (; i < count && found[i].number == number; i++) {
            bound = found[i].group_id == compared ? found[i].offset : bound;
            if (found[i].offset >= found[i].min_offset) {
                lowest = rj_min(lowest, found[i].offset);
            }
        }
        if (lowest != RJ_NEVER) {
            rj_json_number_key(&reply.json, number);
            rj_json_number(&reply.json, NULL, lowest > bound ? INT64_MAX : (int64_t)lowest);
        }
    }
    rj_json_close_object(&reply.json);
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_survey_topic(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    const struct rj_object *topic =
        rj_catalog_find(at->catalog, RJ_TOPIC, rj_field_text(&in, "topic"));
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_survey *survey = rj_survey_begin(req);
    if (topic != NULL) {
        rj_survey_add_topic(survey, topic, 0);
    }
    bool corrects = req->command.code == RJ_REQUEST_QUERY_CORRECTION_OFFSET;
    return rj_survey_run(req, rj_visit_offsets, corrects ? answer_corrections : answer_groups);
}

static enum rj_verdict answer_topics(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_address(&reply.json, "brokerAddr", &req->peer->broker);
    rj_json_open_array(&reply.json, "topicList");
    for (size_t i = 0; i < survey->findings.count; i++) {
        struct rj_slice topic = rj_name_of(at, survey->findings.items[i].topic_id);
        if (rj_survey_starts_pair(survey, i) && topic.len > 0) {
            rj_json_text(&reply.json, NULL, topic);
        }
    }
    rj_json_close_array(&reply.json);
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_get_topics_of(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    uint64_t group_id = rj_id_named(at, RJ_GROUP, rj_field_text(&in, "group"));
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    rj_survey_add_all_topics(rj_survey_begin(req), at->catalog, group_id);
    return rj_survey_run(req, rj_visit_offsets, answer_topics);
}

static enum rj_verdict answer_offsets(struct rj_station *at, struct rj_request *req)
{
    const struct rj_survey *survey = rj_survey_of(req);
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    rj_json_open_object(&reply.json, "offsetTable");
    for (size_t i = 0; i < survey->findings.count; i++) {
        const struct rj_finding *found = &survey->findings.items[i];
        if (rj_survey_starts_pair(survey, i)) {
            uint8_t memory[2 * RJ_MAX_OBJECT_NAME_BYTES];
            struct rj_builder pair = rj_builder_over(memory, sizeof memory);
            rj_builder_put(&pair, rj_name_of(at, found->topic_id));
            rj_builder_u8(&pair, '@');
            rj_builder_put(&pair, rj_name_of(at, found->group_id));
            rj_json_key(&reply.json, rj_builder_slice(&pair));
            rj_json_open_object(&reply.json, NULL);
        }
        rj_json_number_key(&reply.json, found->number);
        rj_json_number(&reply.json, NULL, (int64_t)found->offset);
        if (rj_survey_starts_pair(survey, i + 1)) {
            rj_json_close_object(&reply.json);
        }
    }
    rj_json_close_object(&reply.json);
    return rj_json_reply_end(at, req, &reply);
}

enum rj_verdict rj_process_get_all_offsets(struct rj_station *at, struct rj_request *req)
{
    rj_survey_add_all_topics(rj_survey_begin(req), at->catalog, 0);
    return rj_survey_run(req, rj_visit_offsets, answer_offsets);
}

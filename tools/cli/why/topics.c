/* Checks the topics that the group reads. */
#include "codec/base/trim.h"
#include "codec/rocketmq/names.h"
#include "codec/rocketmq/properties.h"
#include "codec/rocketmq/tags.h"
#include "codec/sql/sql.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/why/inquest.h"

#define SAMPLE_PER_QUEUE 64
#define SAMPLE_MESSAGES 4096
#define SAMPLE_TIMEOUT_MS 5000
#define MAX_TAGS_NAMED 8

static bool tags_match(struct rj_slice filter, const char *tag)
{
    bool found = false;
    while (!found && tag[0] != '\0' && filter.len > 0) {
        found = rj_slice_equal(rj_text_trim(rj_tags_take(&filter)), rj_slice_of_text(tag));
    }
    return found;
}

static bool sql_matches(const struct rj_sql *sql, const struct ramjet_received *message)
{
    struct rj_builder properties = rj_builder_growing();
    for (size_t i = 0; i < message->property_count; i++) {
        rj_properties_append(&properties, rj_slice_of_text(message->properties[i].name),
                             rj_slice_of_text(message->properties[i].value));
    }
    bool matches = rj_sql_matches(sql, rj_builder_slice(&properties));
    rj_builder_fini(&properties);
    return matches;
}

/* Tries the filter on the newest messages, until one passes. */
static void try_filter(struct rj_inquest *inquest, const char *topic, const char *filter,
                       const struct rj_sql *sql)
{
    struct ramjet_consumer *reader =
        ramjet_reader_open(rj_session_client(),
                           &(struct ramjet_reader_options){.subscription.topic = topic,
                                                           .from = RAMJET_FROM_END,
                                                           .position = SAMPLE_PER_QUEUE,
                                                           .stop_at_end = true},
                           NULL);
    json_t *seen = rj_doc_object();
    int64_t count = 0;
    bool matched = false;
    struct ramjet_received *message;
    for (; reader != NULL && !matched && count < SAMPLE_MESSAGES &&
           ramjet_poll(reader, SAMPLE_TIMEOUT_MS, &message, NULL) == RAMJET_OK;
         count++) {
        matched = sql != NULL ? sql_matches(sql, message)
                              : tags_match(rj_slice_of_text(filter), message->tag);
        if (message->tag[0] != '\0' &&
            json_array_size(json_object_get(seen, "tags")) < MAX_TAGS_NAMED) {
            rj_doc_include(seen, "tags", message->tag);
        }
        ramjet_received_free(message);
    }
    (void)ramjet_consumer_close(reader, NULL);
    if (count > 0 && !matched) {
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "filter",
                        "Its filter \"%s\" matches none of the newest %s of %s.%s", filter,
                        rj_text_count(count, "message"), topic,
                        sql != NULL ? ""
                        : json_object_size(seen) == 0
                            ? " They have no tags."
                            : rj_scratch_format(" Their tags include %s.",
                                                rj_show_cell(seen, RJ_LITERAL("tags"))));
        rj_findings_advise(
            inquest->findings,
            "Compare it with what producers send: ramjet tail %s --last 1 --exit --json", topic);
    }
}

static void check_filter(struct rj_inquest *inquest, const char *topic, const json_t *subscription)
{
    const char *filter = rj_doc_text(subscription, "subString");
    struct rj_sql *sql = NULL;
    char problem[RJ_SQL_PROBLEM_BYTES];
    struct rj_tag_filter tags = rj_tag_filter_compile(rj_slice_of_text(filter));
    if (strcmp(rj_doc_text(subscription, "expressionType"), "SQL92") == 0 &&
        rj_sql_compile(rj_slice_of_text(filter), &sql, problem) != RJ_OK) {
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "filter",
                        "Its filter \"%s\" on %s is not valid: %s.", filter, topic, problem);
    } else if (sql != NULL || !rj_tag_filter_matches_all(&tags)) {
        try_filter(inquest, topic, filter, sql);
    }
    rj_sql_destroy(sql);
}

/* `place` is a broker of the topic's route. */
static void check_place(struct rj_inquest *inquest, const char *topic, const json_t *place)
{
    const char *name = rj_doc_text(place, "broker");
    const json_t *broker = NULL;
    for (size_t i = 0; i < json_array_size(inquest->brokers); i++) {
        const json_t *each = json_array_get(inquest->brokers, i);
        broker = strcmp(rj_doc_text(each, "broker"), name) == 0 ? each : broker;
    }
    if (strncmp(rj_doc_text(place, "access"), "read", 4) != 0) {
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "topic-access",
                        "Nobody may read %s on %s.", topic, name);
        rj_findings_advise(inquest->findings, "ramjet topic update %s --access read-write", topic);
    } else if (rj_doc_number(json_object_get(broker, "forbidden"), topic) & RJ_PERM_READ) {
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "forbidden",
                        "The group is forbidden to read %s on %s.", topic, name);
        rj_findings_advise(
            inquest->findings,
            "Make it readable again, with updateAndGetGroupReadForbidden of RocketMQ's admin API.");
    } else if (rj_doc_number(place, "write_queues") > rj_doc_number(place, "read_queues")) {
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "unread-queues",
                        "On %s, producers write to more queues of %s than consumers read.", name,
                        topic);
        rj_findings_advise(inquest->findings, "ramjet topic update %s --queues %lld", topic,
                           (long long)rj_doc_number(place, "write_queues"));
    } else if (inquest->members > 0 && json_object_get(broker, "roster") == NULL) {
        rj_findings_add(inquest->findings, RJ_GRADE_WARNING, "absent",
                        "No member is connected to %s, which has a part of %s.", name, topic);
        rj_findings_advise(inquest->findings,
                           "If that lasts over 30 seconds, check that they can reach %s.",
                           rj_doc_text(place, "address"));
    }
}

void rj_inquest_topics(struct rj_inquest *inquest)
{
    const char *topic;
    json_t *row;
    json_object_foreach (inquest->topics, topic, row) {
        json_t *route;
        struct rj_answer answer = rj_names_try_route(topic, &route);
        if (answer.code == RJ_REPLY_TOPIC_NOT_EXIST) {
            const char *similar = rj_names_similar_topic(topic);
            rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "no-topic",
                            "The topic %s does not exist.", topic);
            rj_findings_advise(inquest->findings, "%s",
                               similar ? rj_scratch_format("Is %s meant?", similar)
                                       : "Check its name and the namespace, or send to it.");
            continue;
        }
        (void)rj_round_take(&inquest->round, NULL, &answer);
        size_t before = json_array_size(inquest->findings);
        for (size_t i = 0; i < json_array_size(route); i++) {
            check_place(inquest, topic, json_array_get(route, i));
        }
        if (json_array_size(inquest->findings) == before) {
            check_filter(inquest, topic, json_object_get(row, "subscription"));
        }
        int64_t queues = rj_overview_sum(route, "read_queues");
        if (answer.ok && !inquest->broadcast && (int64_t)inquest->members > queues) {
            rj_findings_add(inquest->findings, RJ_GRADE_NOTE, "idle-members",
                            "%s has %s for %zu members, so some get none.", topic,
                            rj_text_count(queues, "queue"), inquest->members);
        }
    }
}

#include "tools/cli/cluster/overview.h"

#include <ctype.h>

#include "codec/rocketmq/names.h"
#include "tools/cli/cluster/dialect.h"

/* Adds a row for the queue that `key` names. */
static json_t *add_queue(json_t *rows, const json_t *broker, const char *key, bool with_topic)
{
    json_t *queue = rj_dialect_parse(rj_slice_of_text(key));
    json_t *row = rj_doc_put_object(rows, NULL);
    if (with_topic) {
        rj_doc_put_text(row, "topic", rj_doc_text(queue, "topic"));
    }
    rj_doc_put_text(row, "broker", rj_doc_text(broker, "broker"));
    rj_doc_put_number(row, "queue", rj_doc_number(queue, "queueId"));
    return row;
}

/* An offset or a time, which is never below 0. */
static int64_t figure(const json_t *object, const char *name)
{
    int64_t number = rj_doc_number(object, name);
    return number > 0 ? number : 0;
}

static void put_time(json_t *row, const char *name, int64_t ms)
{
    rj_doc_put(row, name, ms > 0 ? rj_scratch_keep(json_integer(ms)) : NULL);
}

static void add_queues(json_t *rows, const json_t *broker, const char *topic,
                       struct rj_round *round)
{
    struct rj_answer answer = rj_session_ask(broker, RJ_REQUEST_GET_TOPIC_STATS_INFO,
                                             RJ_FIELDS({"topic", .text = topic}));
    if (answer.code == RJ_REPLY_TOPIC_NOT_EXIST || !rj_round_take(round, broker, &answer)) {
        return;
    }
    const char *key;
    json_t *stats;
    json_object_foreach (json_object_get(answer.body, "offsetTable"), key, stats) {
        json_t *row = add_queue(rows, broker, key, false);
        rj_doc_put_number(row, "first_offset", figure(stats, "minOffset"));
        rj_doc_put_number(row, "next_offset", figure(stats, "maxOffset"));
        rj_doc_put_number(row, "messages", figure(stats, "maxOffset") - figure(stats, "minOffset"));
        put_time(row, "last_stored_at_ms", figure(stats, "lastUpdateTimestamp"));
    }
}

json_t *rj_overview_queues(json_t *brokers, const char *topic, struct rj_round *round)
{
    json_t *rows = rj_doc_array();
    for (size_t i = 0; i < json_array_size(brokers); i++) {
        add_queues(rows, json_array_get(brokers, i), topic, round);
    }
    return rj_doc_sorted(rows, "broker queue");
}

static void add_progress(json_t *rows, const json_t *broker, const char *group, const char *topic,
                         struct rj_round *round)
{
    struct rj_answer answer =
        rj_session_ask(broker, RJ_REQUEST_GET_CONSUME_STATS,
                       RJ_FIELDS({"consumerGroup", .text = group},
                                 {topic != NULL ? "topic" : NULL, .text = topic}));
    (void)rj_round_take(round, broker, &answer);
    const char *key;
    json_t *stats;
    json_object_foreach (json_object_get(answer.body, "offsetTable"), key, stats) {
        json_t *row = add_queue(rows, broker, key, true);
        int64_t committed = figure(stats, "consumerOffset");
        int64_t pulled =
            (int64_t)rj_max((uint64_t)committed, (uint64_t)figure(stats, "pullOffset"));
        int64_t next = figure(stats, "brokerOffset");
        rj_doc_put_number(row, "committed_offset", committed);
        rj_doc_put_number(row, "pulled_offset", pulled);
        rj_doc_put_number(row, "next_offset", next);
        rj_doc_put_number(row, "lag", next > committed ? next - committed : 0);
        rj_doc_put_number(row, "in_flight", pulled - committed);
        put_time(row, "reached_at_ms", figure(stats, "lastTimestamp"));
    }
}

json_t *rj_overview_progress(json_t *brokers, const char *group, const char *topic,
                             struct rj_round *round)
{
    json_t *rows = rj_doc_array();
    for (size_t i = 0; i < json_array_size(brokers); i++) {
        add_progress(rows, json_array_get(brokers, i), group, topic, round);
    }
    return rj_doc_sorted(rows, "topic broker queue");
}

json_t *rj_overview_roster(const json_t *broker, const char *group, struct rj_round *round)
{
    struct rj_answer answer = rj_session_ask(broker, RJ_REQUEST_GET_CONSUMER_CONNECTION_LIST,
                                             RJ_FIELDS({"consumerGroup", .text = group}));
    answer.ok |= answer.code == RJ_REPLY_CONSUMER_NOT_ONLINE;
    (void)rj_round_take(round, broker, &answer);
    return json_array_size(json_object_get(answer.body, "connectionSet")) > 0 ? answer.body : NULL;
}

int64_t rj_overview_sum(const json_t *rows, const char *name)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        sum += (uint64_t)rj_doc_number(json_array_get(rows, i), name);
    }
    return (int64_t)sum;
}

const char *rj_overview_topic_type(const json_t *config)
{
    struct rj_builder type = rj_builder_growing();
    const char *stated = rj_doc_text(json_object_get(config, "attributes"), "message.type");
    for (const char *at = stated[0] != '\0' ? stated : "normal"; *at != '\0'; at++) {
        rj_builder_u8(&type, (uint8_t)tolower((unsigned char)*at));
    }
    return rj_scratch_finish(&type);
}

/* A broker that has stopped answering is not waited for again, once for each name. */
static bool may_go_on(const struct rj_round *detail)
{
    return detail->failure != RJ_EXIT_UNREACHABLE && !rj_cli_interrupted();
}

static void add_failure(struct rj_round *round, const struct rj_round *detail)
{
    round->failure = round->failure != RJ_EXIT_OK ? round->failure : detail->failure;
}

json_t *rj_overview_topics(json_t *brokers, bool all, bool counted, struct rj_round *round)
{
    json_t *index = rj_doc_object();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_names_topic_table(broker);
        struct rj_round detail = {.doing = round->doing, .silent = round->silent};
        (void)rj_round_take(round, broker, &answer);
        const char *topic;
        json_t *config;
        json_object_foreach (json_object_get(answer.body, "topicConfigTable"), topic, config) {
            if (!all && rj_names_is_system_topic(topic, brokers)) {
                continue;
            }
            json_t *row = rj_doc_row(index, "topic", topic);
            rj_doc_add(row, "queues", rj_doc_number(config, "readQueueNums"));
            rj_doc_include(row, "access", rj_names_access(rj_doc_number(config, "perm")));
            rj_doc_put_text(row, "type", rj_overview_topic_type(config));
            rj_doc_include(row, "brokers", rj_doc_text(broker, "broker"));
            if (counted && may_go_on(&detail)) {
                json_t *queues = rj_doc_array();
                add_queues(queues, broker, topic, &detail);
                rj_doc_add(row, "messages", rj_overview_sum(queues, "messages"));
                rj_doc_add(row, "stored", rj_overview_sum(queues, "next_offset"));
                (void)json_array_clear(queues);
            }
        }
        add_failure(round, &detail);
    }
    return index;
}

static void measure_group(json_t *row, const json_t *broker, struct rj_round *round)
{
    const char *group = rj_doc_text(row, "group");
    json_t *roster = rj_overview_roster(broker, group, round);
    int64_t members = (int64_t)json_array_size(json_object_get(roster, "connectionSet"));
    rj_doc_put_number(row, "members",
                      members > rj_doc_number(row, "members") ? members
                                                              : rj_doc_number(row, "members"));
    json_t *queues = rj_doc_array();
    add_progress(queues, broker, group, NULL, round);
    rj_doc_add(row, "lag", rj_overview_sum(queues, "lag"));
    rj_doc_add(row, "read", rj_overview_sum(queues, "pulled_offset"));
    if (json_object_get(row, "topics") == NULL) {
        (void)rj_doc_put_array(row, "topics");
    }
    for (size_t i = 0; i < json_array_size(queues); i++) {
        const char *topic = rj_doc_text(json_array_get(queues, i), "topic");
        if (!rj_topic_is_retry(rj_slice_of_text(topic))) {
            rj_doc_include(row, "topics", topic);
        }
    }
}

json_t *rj_overview_groups(json_t *brokers, bool all, struct rj_round *round)
{
    json_t *index = rj_doc_object();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_names_group_table(broker);
        struct rj_round detail = {.doing = round->doing, .silent = round->silent};
        (void)rj_round_take(round, broker, &answer);
        const char *group;
        json_t *config;
        json_object_foreach (json_object_get(answer.body, "subscriptionGroupTable"), group,
                             config) {
            if ((all || !rj_names_is_system_group(group)) && may_go_on(&detail)) {
                json_t *row = rj_doc_row(index, "group", group);
                bool paused = !rj_doc_flag(config, "consumeEnable") ||
                              strcmp(rj_doc_text(row, "state"), "paused") == 0;
                measure_group(row, broker, &detail);
                rj_doc_put_text(row, "state",
                                paused                              ? "paused"
                                : rj_doc_number(row, "members") > 0 ? "online"
                                                                    : "offline");
            }
        }
        add_failure(round, &detail);
    }
    return index;
}

bool rj_overview_is_apache(const json_t *broker)
{
    json_t *table = json_object_get(
        rj_session_ask(broker, RJ_REQUEST_GET_BROKER_RUNTIME_INFO, NULL).body, "table");
    return table != NULL && strncmp(rj_doc_text(table, "brokerVersionDesc"), "Ramjet", 6) != 0;
}

/* Ramjet says Ramjet_0.1.0, and Apache's broker V5_5_1. */
static const char *version_of(const char *stated)
{
    struct rj_builder text = rj_builder_growing();
    bool apache = stated[0] == 'V';
    rj_builder_put(&text, apache ? RJ_LITERAL("RocketMQ ") : RJ_LITERAL(""));
    for (const char *at = stated + apache; *at != '\0'; at++) {
        rj_builder_u8(&text, (uint8_t)(*at != '_' ? *at : apache ? '.' : ' '));
    }
    return rj_scratch_finish(&text);
}

void rj_overview_brokers(json_t *brokers, int64_t now_ms, struct rj_round *round)
{
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_session_ask(broker, RJ_REQUEST_GET_BROKER_RUNTIME_INFO, NULL);
        json_t *table = json_object_get(answer.body, "table");
        if (!rj_round_take(round, broker, &answer)) {
            rj_doc_put_text(broker, "state", answer.code < 0 ? "down" : "refused");
            continue;
        }
        rj_doc_put_text(broker, "state",
                        rj_doc_number(table, "ramjet_store_full") > 0           ? "full"
                        : rj_doc_number(table, "ramjet_log_damaged_ranges") > 0 ? "damaged"
                                                                                : "up");
        rj_doc_put_text(broker, "version", version_of(rj_doc_text(table, "brokerVersionDesc")));
        int64_t booted_ms = figure(table, "bootTimestamp");
        rj_doc_put_number(broker, "uptime_ms", now_ms > booted_ms ? now_ms - booted_ms : 0);
        rj_doc_put_real(broker, "in_per_s", rj_doc_real(table, "putTps"));
        bool spelled_right = json_object_get(table, "getTransferredTps") != NULL;
        rj_doc_put_real(
            broker, "out_per_s",
            rj_doc_real(table, spelled_right ? "getTransferredTps" : "getTransferedTps"));
        rj_doc_put_number(broker, "stored", figure(table, "msgPutTotalTodayNow"));
        rj_doc_put_number(broker, "delivered", figure(table, "msgGetTotalTodayNow"));
        rj_doc_put_real(broker, "disk_ratio", rj_doc_real(table, "commitLogDiskRatio"));
        rj_doc_put_number(broker, "timers", figure(table, "timerCongestNum"));
    }
}

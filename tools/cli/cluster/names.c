#include "tools/cli/cluster/names.h"

#include "codec/rocketmq/names.h"

#define PAGE_ROWS 2000

static json_t *broker_of(const json_t *data)
{
    json_t *broker = rj_doc_object();
    rj_doc_put_text(broker, "broker", rj_doc_text(data, "brokerName"));
    rj_doc_put_text(broker, "cluster", rj_doc_text(data, "cluster"));
    rj_doc_put_text(broker, "address", rj_doc_text(json_object_get(data, "brokerAddrs"), "0"));
    return broker;
}

static bool allows(const struct rj_args *args, enum rj_option option, const json_t *broker)
{
    return !rj_args_has(args, option) ||
           strcmp(rj_args_text(args, option), rj_doc_text(broker, rj_options[option].name)) == 0;
}

bool rj_names_is_chosen(const struct rj_args *args, const json_t *broker)
{
    return allows(args, RJ_OPT_BROKER, broker) && allows(args, RJ_OPT_CLUSTER, broker);
}

/* `whose` follows the words "no broker" in an error. */
static enum rj_exit narrow(const struct rj_args *args, json_t **brokers, const char *whose)
{
    json_t *kept = rj_doc_array();
    for (size_t i = 0; i < json_array_size(*brokers); i++) {
        json_t *broker = json_array_get(*brokers, i);
        if (rj_names_is_chosen(args, broker)) {
            rj_doc_put(kept, NULL, broker);
        }
    }
    bool any = json_array_size(*brokers) > 0;
    *brokers = rj_doc_sorted(kept, "broker");
    if (json_array_size(kept) > 0) {
        return RJ_EXIT_OK;
    }
    if (!any) {
        return rj_cli_fail(RJ_EXIT_UNREACHABLE, "no broker is registered with the name server");
    }
    (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "no broker%s has that name or cluster", whose);
    rj_cli_hint("`ramjet status` lists the brokers.");
    return RJ_EXIT_NOT_FOUND;
}

static struct rj_answer list_brokers(json_t **brokers)
{
    *brokers = rj_doc_array();
    struct rj_answer answer = rj_session_ask(NULL, RJ_REQUEST_GET_BROKER_CLUSTER_INFO, NULL);
    const char *name;
    json_t *data;
    json_object_foreach (json_object_get(answer.body, "brokerAddrTable"), name, data) {
        rj_doc_put(*brokers, NULL, broker_of(data));
    }
    return answer;
}

enum rj_exit rj_names_brokers(const struct rj_args *args, json_t **brokers)
{
    struct rj_answer answer = list_brokers(brokers);
    return answer.ok ? narrow(args, brokers, "")
                     : rj_session_report(&answer.error, "cannot ask the name server");
}

void rj_names_update_brokers(const struct rj_args *args, json_t *known)
{
    json_t *brokers;
    (void)list_brokers(&brokers);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        if (rj_names_is_chosen(args, broker)) {
            rj_doc_put(known, rj_doc_text(broker, "broker"), broker);
        }
    }
}

const char *rj_names_access(int64_t perm)
{
    return perm & RJ_PERM_READ ? (perm & RJ_PERM_WRITE ? "read-write" : "read")
                               : (perm & RJ_PERM_WRITE ? "write" : "none");
}

struct rj_answer rj_names_try_route(const char *topic, json_t **brokers)
{
    struct rj_answer answer = rj_session_ask(NULL, RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC,
                                             RJ_FIELDS({"topic", .text = topic}));
    json_t *by_name = rj_doc_object();
    size_t i;
    json_t *data;
    json_array_foreach (json_object_get(answer.body, "brokerDatas"), i, data) {
        rj_doc_put(by_name, rj_doc_text(data, "brokerName"), broker_of(data));
    }
    json_array_foreach (json_object_get(answer.body, "queueDatas"), i, data) {
        json_t *broker = rj_doc_row(by_name, "broker", rj_doc_text(data, "brokerName"));
        rj_doc_put_number(broker, "read_queues", rj_doc_number(data, "readQueueNums"));
        rj_doc_put_number(broker, "write_queues", rj_doc_number(data, "writeQueueNums"));
        rj_doc_put_text(broker, "access", rj_names_access(rj_doc_number(data, "perm")));
    }
    *brokers = rj_doc_sorted(by_name, "broker");
    return answer;
}

static json_t *all_topics(void)
{
    return json_object_get(
        rj_session_ask(NULL, RJ_REQUEST_GET_ALL_TOPIC_LIST_FROM_NAMESERVER, NULL).body,
        "topicList");
}

const char *rj_names_similar_topic(const char *topic)
{
    struct rj_guess guess = {.word = topic};
    json_t *topics = all_topics();
    for (size_t i = 0; i < json_array_size(topics); i++) {
        rj_guess_consider(&guess, rj_scratch_text(rj_doc_bytes(json_array_get(topics, i))));
    }
    return guess.best;
}

static enum rj_exit fail_missing(const char *kind, const char *name, const char *similar)
{
    (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "there is no %s \"%s\"", kind, name);
    if (similar != NULL) {
        rj_cli_hint("Did you mean \"%s\"?", similar);
    } else {
        rj_cli_hint("`ramjet %s list` shows what there is.", kind);
    }
    return RJ_EXIT_NOT_FOUND;
}

enum rj_exit rj_names_route(const struct rj_args *args, const char *topic, json_t **brokers)
{
    struct rj_answer answer = rj_names_try_route(topic, brokers);
    if (answer.code == RJ_REPLY_TOPIC_NOT_EXIST) {
        return fail_missing("topic", topic, rj_names_similar_topic(topic));
    }
    return answer.ok ? narrow(args, brokers, " of the topic")
                     : rj_session_report(&answer.error, "cannot ask the name server");
}

struct paging {
    int32_t code;
    const char *table;
    const char *from;
    const char *limit;
    const char *total;
};

static struct rj_answer read_pages(const json_t *broker, struct paging paging)
{
    json_t *whole = rj_doc_object();
    json_t *table = rj_doc_put_object(whole, paging.table);
    for (;;) {
        size_t before = json_object_size(table);
        struct rj_answer answer = rj_session_ask(broker, paging.code,
                                                 RJ_FIELDS({paging.from, .number = (int64_t)before},
                                                           {paging.limit, .number = PAGE_ROWS}));
        (void)json_object_update_recursive(whole, answer.body);
        if (json_object_size(table) == before ||
            (int64_t)json_object_size(table) >= rj_doc_number(answer.fields, paging.total)) {
            answer.body = whole;
            return answer;
        }
    }
}

struct rj_answer rj_names_topic_table(const json_t *broker)
{
    return read_pages(broker, (struct paging){RJ_REQUEST_GET_ALL_TOPIC_CONFIG, "topicConfigTable",
                                              "topicSeq", "maxTopicNum", "totalTopicNum"});
}

struct rj_answer rj_names_group_table(const json_t *broker)
{
    return read_pages(broker, (struct paging){RJ_REQUEST_GET_ALL_SUBSCRIPTIONGROUP_CONFIG,
                                              "subscriptionGroupTable", "groupSeq", "maxGroupNum",
                                              "totalGroupNum"});
}

/* It reads the whole table, because asking for one group (352) would create it. */
enum rj_exit rj_names_group_brokers(const struct rj_args *args, const char *group, json_t **brokers)
{
    json_t *all;
    enum rj_exit status = rj_names_brokers(args, &all);
    struct rj_round round = {.doing = "cannot list the groups"};
    struct rj_guess guess = {.word = group};
    *brokers = rj_doc_array();
    size_t i;
    json_t *broker;
    json_array_foreach (all, i, broker) {
        struct rj_answer answer = rj_names_group_table(broker);
        json_t *table = json_object_get(answer.body, "subscriptionGroupTable");
        if (answer.error.status == RAMJET_ERR_DENIED) {
            /* An application's account may look at its own group without the right to list all. */
            rj_doc_put(*brokers, NULL, broker);
        } else if (rj_round_take(&round, broker, &answer) &&
                   json_object_get(table, group) != NULL) {
            rj_doc_put(broker, "config", json_object_get(table, group));
            rj_doc_put(broker, "forbidden",
                       json_object_get(json_object_get(answer.body, "forbiddenTable"), group));
            rj_doc_put(*brokers, NULL, broker);
        }
        for (void *at = json_object_iter(table); at != NULL;
             at = json_object_iter_next(table, at)) {
            rj_guess_consider(&guess, json_object_iter_key(at));
        }
    }
    if (status != RJ_EXIT_OK || json_array_size(*brokers) > 0) {
        return round.failure != RJ_EXIT_OK ? RJ_EXIT_PARTIAL : status;
    }
    return round.failure != RJ_EXIT_OK ? round.failure : fail_missing("group", group, guess.best);
}

bool rj_names_is_system_topic(const char *topic, const json_t *brokers)
{
    struct rj_slice name = rj_slice_of_text(topic);
    bool own = rj_topic_is_reserved(name) || rj_topic_is_retry(name) || rj_topic_is_dlq(name) ||
               rj_slice_lists(RJ_LITERAL("BenchmarkTest DefaultHeartBeatSyncerTopic " RJ_TRACE_TOPIC
                                         " " RJ_AUTO_CREATE_TOPIC),
                              ' ', name);
    for (size_t i = 0; !own && i < json_array_size(brokers); i++) {
        const json_t *broker = json_array_get(brokers, i);
        struct rj_slice cluster = rj_doc_bytes(json_object_get(broker, "cluster"));
        own = strcmp(topic, rj_doc_text(broker, "broker")) == 0 || rj_slice_equal(name, cluster) ||
              (rj_slice_starts_with(name, cluster) &&
               strcmp(topic + cluster.len, "_REPLY_TOPIC") == 0);
    }
    return own;
}

bool rj_names_is_system_group(const char *group)
{
    struct rj_slice name = rj_slice_of_text(group);
    return rj_slice_starts_with(name, RJ_LITERAL("CID_ONS")) ||
           rj_slice_starts_with(name, RJ_LITERAL("CID_RMQ_SYS_")) ||
           rj_slice_lists(RJ_LITERAL("TOOLS_CONSUMER FILTERSRV_CONSUMER SELF_TEST_C_GROUP "
                                     "CID_DefaultHeartBeatSyncerTopic"),
                          ' ', name);
}

json_t *rj_names_for_completion(const struct rj_args *args, struct rj_slice type)
{
    json_t *brokers;
    if (!rj_slice_lists(RJ_LITERAL("TOPIC GROUP BROKER CLUSTER"), ' ', type) ||
        args->problem != NULL || rj_session_open(args, false) != RJ_EXIT_OK ||
        rj_names_brokers(args, &brokers) != RJ_EXIT_OK) {
        return NULL;
    }
    json_t *names = rj_doc_array();
    size_t i;
    json_t *item;
    json_t *topics = type.data[0] == 'T' ? all_topics() : NULL;
    json_array_foreach (topics, i, item) {
        if (json_is_string(item) && !rj_names_is_system_topic(json_string_value(item), brokers)) {
            rj_doc_put(names, NULL, item);
        }
    }
    json_array_foreach (brokers, i, item) {
        if (type.data[0] == 'B' || type.data[0] == 'C') {
            rj_doc_put(names, NULL,
                       json_object_get(item, type.data[0] == 'B' ? "broker" : "cluster"));
        }
        json_t *table = type.data[0] == 'G' ? json_object_get(rj_names_group_table(item).body,
                                                              "subscriptionGroupTable")
                                            : NULL;
        for (void *at = json_object_iter(table); at != NULL;
             at = json_object_iter_next(table, at)) {
            if (!rj_names_is_system_group(json_object_iter_key(at))) {
                rj_doc_put_text(names, NULL, json_object_iter_key(at));
            }
        }
    }
    return names;
}

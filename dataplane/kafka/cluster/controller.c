/* The controller's side of a report: it admits the node, numbers its queues, and answers. */
#include "dataplane/core/objects.h"
#include "dataplane/kafka/cluster/exchange.h"
#include "dataplane/kafka/state.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/table.h"
#include "store/os/report.h"

#define MAX_ANSWER_BYTES (15 * RJ_MIB)
#define SHELF_TEXT RJ_LITERAL("shelf")

/* Differs between processes. */
static uint64_t salt_of(const struct rj_station *at)
{
    return rj_directory_hash(&at->catalog->by_id, RJ_LITERAL("chart"));
}

static void read_report(const struct rj_station *at, struct rj_kafka_chore *chore)
{
    struct rj_cursor cur = rj_cursor_over(rj_builder_slice(&chore->bytes));
    chore->version = rj_cursor_le64(&cur);
    struct rj_slice cluster = rj_cursor_take(&cur, rj_cursor_u8(&cur));
    bool sound = rj_kafka_node_decode(rj_cursor_take(&cur, rj_cursor_le16(&cur)), &chore->node);
    while (sound && cur.rest.len > 0 && chore->problem == NULL) {
        struct rj_kafka_task task = {0};
        task.name = rj_cursor_take(&cur, rj_cursor_u8(&cur));
        rj_kafka_holding_decode(&cur, &task.holding);
        sound = !cur.failed && rj_kafka_is_visible(task.name) &&
                task.holding.queues <= RJ_MAX_QUEUES &&
                chore->tasks.count < RJ_KAFKA_MAX_REPORT_ITEMS;
        rj_kafka_chore_add(chore, task);
    }
    if (!rj_kafka_is_clustered(&at->plant->settings) ||
        !rj_kafka_is_controller(&at->plant->settings)) {
        chore->problem = "its own kafka.controller does not name it";
    } else if (!sound) {
        chore->problem = "the report is malformed";
    } else if (!rj_slice_equal(cluster, rj_slice_of_text(at->broker->cluster))) {
        chore->problem = "it has another broker.cluster";
    }
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    uint64_t version = salt_of(at) + at->catalog->changes[RJ_CHART];
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    struct rj_builder *out = rj_encoder_body(&enc);
    rj_builder_le64(out, version);
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *object;
         version != rj_kafka_chore_of(req)->version && out->len <= MAX_ANSWER_BYTES &&
         (object = rj_catalog_next(at->catalog, RJ_CHART, &walk)) != NULL;) {
        if (object->is.name.data[0] != RJ_CHART_SHELF) {
            rj_builder_u8(out, (uint8_t)object->is.name.len);
            rj_builder_put(out, object->is.name);
            rj_builder_le16(out, (uint16_t)object->is.text.len);
            rj_builder_put(out, object->is.text);
        }
    }
    return out->len <= MAX_ANSWER_BYTES
               ? rj_reply_end(at, req, &enc)
               : rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "the cluster's tables pass 15 MiB");
}

static enum rj_verdict finish(struct rj_station *at, struct rj_request *req)
{
    const struct rj_kafka_chore *chore = rj_kafka_chore_of(req);
    if (chore->own) {
        return RJ_DONE;
    }
    if (chore->problem != NULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "%s", chore->problem);
    }
    return chore->version == salt_of(at) + at->catalog->changes[RJ_CHART]
               ? answer(at, req)
               : rj_then(req, RJ_SLOW, answer);
}

/* A shelf comes before the table that needs it and goes before the table lets go of it. After a
 * crash in between the table still differs, so the node reports the same again. */
static enum rj_err shelve(struct rj_station *at, struct rj_slice topic, struct rj_kafka_holding old,
                          struct rj_kafka_holding news)
{
    uint8_t memory[RJ_CHART_NAME_BYTES];
    enum rj_err err = RJ_OK;
    if (news.queues > 0 && old.topic_id != news.topic_id) {
        err = rj_chart_store(at, rj_chart_shelf_name(topic, old, memory), RJ_LITERAL(""));
    }
    return err != RJ_OK ? err
                        : rj_chart_store(at, rj_chart_shelf_name(topic, news, memory),
                                         news.queues > 0 ? SHELF_TEXT : RJ_LITERAL(""));
}

static enum rj_err revise(struct rj_station *at, struct rj_slice topic, struct rj_slice runs,
                          struct rj_kafka_holding news)
{
    uint8_t memory[RJ_CHART_NAME_BYTES];
    struct rj_builder *revised = rj_station_text(at);
    rj_kafka_table_revise(runs, news, revised);
    return revised->failed
               ? RJ_ERR_NO_MEMORY
               : rj_chart_store(at, rj_chart_table_name(topic, memory), rj_builder_slice(revised));
}

static enum rj_err chart_topic(struct rj_station *at, struct rj_request *req,
                               const struct rj_kafka_task *task)
{
    struct rj_kafka_holding news = task->holding;
    struct rj_slice runs = rj_chart_runs(rj_chart_table(at->catalog, task->name));
    struct rj_kafka_holding own =
        rj_kafka_own_holding(at->catalog, task->name, RJ_KAFKA_CONTROLLER);
    /* The controller's queues come first, so they keep the numbers that they had on it alone. */
    if (runs.len == 0 && own.queues > 0) {
        return revise(at, task->name, runs, own);
    }
    if (news.topic_id == 0) {
        struct rj_definition wish =
            rj_topic_default(task->name, at->plant->settings.kafka.default_partitions);
        bool creates = runs.len == 0 && own.topic_id == 0 && at->broker->auto_create_topics &&
                       !rj_topic_is_built_in(at->broker, task->name);
        return creates ? rj_object_define(at, req, &wish) : RJ_OK;
    }
    enum rj_err err = news.node != RJ_KAFKA_CONTROLLER
                          ? shelve(at, task->name, rj_kafka_table_holding(runs, news.node), news)
                          : RJ_OK;
    return err != RJ_OK ? err : revise(at, task->name, runs, news);
}

/* A topic that does not fit must not keep the node from learning of the others. */
static enum rj_err perform(struct rj_station *at, struct rj_request *req,
                           const struct rj_kafka_task *task)
{
    struct rj_kafka_cluster *cluster = &rj_kafka_of(at)->cluster;
    enum rj_err err = chart_topic(at, req, task);
    if (err == RJ_ERR_FULL && !cluster->was_full) {
        cluster->was_full = true;
        rj_report(RJ_WARNING, "the Kafka cluster has too many topics to take \"%.*s\"",
                  RJ_SLICE_ARGS(task->name));
    }
    return err == RJ_ERR_FULL ? RJ_OK : err;
}

static enum rj_verdict chart_topics(struct rj_station *at, struct rj_request *req)
{
    return rj_kafka_chore_work(at, req, perform) ? finish(at, req) : RJ_RETRY;
}

static enum rj_err store_node(struct rj_station *at, uint16_t id, const struct rj_kafka_node *node)
{
    uint8_t name[RJ_CHART_NAME_BYTES];
    uint8_t memory[RJ_KAFKA_NODE_BYTES];
    struct rj_builder text = rj_builder_over(memory, sizeof memory);
    rj_kafka_node_encode(&text, node);
    return rj_chart_store(at, rj_chart_node_name(id, name), rj_builder_slice(&text));
}

/* Silence counts from the controller's start at the earliest. */
static bool is_silent(struct rj_station *at, uint16_t id)
{
    uint64_t *heard_ns = &rj_kafka_of(at)->cluster.heard_ns[id];
    *heard_ns = *heard_ns != 0 ? *heard_ns : at->now.mono_ns;
    return at->now.mono_ns > *heard_ns + RJ_KAFKA_SILENCE_NS;
}

/* What cannot be stored now is tried again with the next report. */
static void mark_silent_nodes(struct rj_station *at)
{
    struct rj_kafka_node node;
    for (uint16_t id = RJ_KAFKA_CONTROLLER + 1; rj_chart_node(at->catalog, id, &node); id++) {
        if (node.up && is_silent(at, id)) {
            node.up = false;
            (void)!store_node(at, id, &node);
        }
    }
}

/* Whether it leads the replica group that `known` is, and has not been deposed since. */
static bool succeeds(const struct rj_kafka_node *node, const struct rj_kafka_node *known)
{
    struct rj_kafka_crew crew;
    struct rj_kafka_crew earlier;
    return rj_kafka_node_crew(node, &crew) && rj_kafka_node_crew(known, &earlier) &&
           crew.epoch >= earlier.epoch;
}

/* Gives the id that the node has or gets, or why it has none. */
static const char *identify(struct rj_station *at, struct rj_kafka_chore *chore, uint16_t *id)
{
    struct rj_kafka_node *node = &chore->node;
    struct rj_kafka_node known = {.founding = salt_of(at) | 1};
    if (!rj_chart_node(at->catalog, RJ_KAFKA_CONTROLLER, &known) && !chore->own) {
        return "it is still starting";
    }
    if (node->founding != 0 && node->founding != known.founding) {
        return "its store is not the one with which this broker joined it";
    }
    node->founding = known.founding;
    *id = RJ_KAFKA_CONTROLLER;
    while (rj_chart_node(at->catalog, *id, &known)) {
        if (rj_slice_equal(known.name, node->name)) {
            bool is_other = *id == RJ_KAFKA_CONTROLLER ||
                            (known.up && !rj_slice_equal(known.listeners, node->listeners) &&
                             !succeeds(node, &known));
            return is_other && !chore->own ? "a broker at another address has this broker.name"
                                           : NULL;
        }
        ++*id;
    }
    return *id > RJ_KAFKA_MAX_NODES ? "the cluster has had 256 brokers" : NULL;
}

static enum rj_verdict admit(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_cluster *cluster = &rj_kafka_of(at)->cluster;
    struct rj_kafka_chore *chore = rj_kafka_chore_of(req);
    uint16_t id = 0;
    if (chore->problem != NULL || (chore->problem = identify(at, chore, &id)) != NULL) {
        return finish(at, req);
    }
    enum rj_err err = store_node(at, id, &chore->node);
    if (err == RJ_ERR_WAIT && rj_request_may_park(at, req)) {
        return RJ_RETRY;
    }
    if (err != RJ_OK) {
        chore->problem = rj_err_text(err);
        return finish(at, req);
    }
    cluster->heard_ns[id] = at->now.mono_ns;
    if (chore->own) {
        cluster->self = id;
        mark_silent_nodes(at);
    }
    for (size_t i = 0; i < chore->tasks.count; i++) {
        chore->tasks.items[i].holding.node = id;
    }
    req->step = chart_topics;
    return chart_topics(at, req);
}

static enum rj_verdict begin(struct rj_station *at, struct rj_request *req)
{
    read_report(at, rj_kafka_chore_of(req));
    req->step = admit;
    return admit(at, req);
}

enum rj_verdict rj_process_kafka_report(struct rj_station *at, struct rj_request *req)
{
    static const size_t max_bytes = 128 * RJ_KIB;
    struct rj_slice report = rj_command_body(&req->command);
    (void)rj_kafka_chore_begin(req, report.len <= max_bytes ? report : RJ_LITERAL(""));
    return begin(at, req);
}

struct rj_errand *rj_kafka_report_to_self(struct rj_plant *plant, struct rj_slice report)
{
    struct rj_errand *errand = rj_kafka_chore_errand(plant, report);
    if (errand != NULL) {
        rj_errand_run(errand, begin);
    }
    return errand;
}

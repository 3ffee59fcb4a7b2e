/* How a cluster's chart is kept. Each broker, the controller included, keeps sending a *report*:
 * who it is, and where its topics differ from its chart. The controller stores what follows from
 * that, and answers with the whole chart unless the broker has it. So a lost message costs only
 * time.
 *
 *     report:  version (8), cluster (1 + n), node (2 + n), then items
 *     item:    topic (1 + n), holding, whose id is 0 to have the topic created
 *     answer:  version (8), then objects
 *     object:  name (1 + n), text (2 + n)
 *
 * Thread: one of the control plane, which carries the bytes. */
#pragma once
#include "dataplane/core/errand.h"
#include "dataplane/kafka/cluster/chart.h"

#define RJ_KAFKA_MAX_REPORT_ITEMS 512

/* Starts zeroed. */
struct rj_kafka_reporter {
    uint64_t version; /* Of the chart that has been stored. */
    uint64_t settled; /* One more than the catalog's changes when nothing differed. */
};

/* With `up` false it is a farewell. */
void rj_kafka_report_compose(struct rj_plant *plant, struct rj_kafka_reporter *reporter, bool up,
                             struct rj_builder *out);

/* These start an errand, which the caller awaits and releases, or give NULL without memory. */

/* On the controller, for its own report. This also notes which nodes have fallen silent. */
struct rj_errand *rj_kafka_report_to_self(struct rj_plant *plant, struct rj_slice report);
/* On another broker: makes its chart that of the answer. An empty answer erases it. */
struct rj_errand *rj_kafka_chart_adopt(struct rj_plant *plant, struct rj_slice answer);

/* Once such an errand has ended: NULL, or why it failed. */
const char *rj_kafka_errand_outcome(struct rj_errand *errand, struct rj_kafka_reporter *reporter);

/* The rest is for report.c, controller.c and copy.c. Thread: the request's. */

/* A request's state: a list of changes to the catalog, and how far it has come. */
struct rj_kafka_chore {
    struct rj_builder bytes; /* A copy of the report or the answer. */
    struct {
        struct rj_kafka_task {
            struct rj_slice name;
            struct rj_slice text;
            struct rj_kafka_holding holding;
            uint64_t unwanted_id;
        } * items;
        size_t count;
        size_t capacity;
    } tasks;
    size_t done;
    uint64_t version;
    struct rj_kafka_node node;
    const char *problem;
    bool own;
};

static inline struct rj_kafka_chore *rj_kafka_chore_of(struct rj_request *req)
{
    return RJ_STATE(req, struct rj_kafka_chore);
}

/* It ends with the request. Without memory it has a problem. */
struct rj_kafka_chore *rj_kafka_chore_begin(struct rj_request *req, struct rj_slice bytes);
void rj_kafka_chore_add(struct rj_kafka_chore *chore, struct rj_kafka_task task);
/* An errand with a chore, which is yet to be run. */
struct rj_errand *rj_kafka_chore_errand(struct rj_plant *plant, struct rj_slice bytes);

/* On the coordinator. Repeats each task until it gives RJ_OK, several at a time and in order. False
 * asks for RJ_RETRY. A failure becomes the chore's problem. */
bool rj_kafka_chore_work(struct rj_station *at, struct rj_request *req,
                         enum rj_err (*perform)(struct rj_station *at, struct rj_request *req,
                                                const struct rj_kafka_task *task));
/* As rj_shard_define for an object of the chart. An empty text removes it. */
RJ_MUST_USE enum rj_err rj_chart_store(struct rj_station *at, struct rj_slice name,
                                       struct rj_slice text);

/* Whether Kafka's clients see a topic of that stored name. */
bool rj_kafka_is_visible(struct rj_slice topic);
/* What this broker has of a topic, as the node `self`. */
struct rj_kafka_holding rj_kafka_own_holding(const struct rj_catalog *catalog,
                                             struct rj_slice topic, uint16_t self);

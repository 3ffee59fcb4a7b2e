/* Works through a list of changes to the chart. */
#include "dataplane/core/objects.h"
#include "dataplane/kafka/cluster/exchange.h"
#include "store/base/array.h"

static void end_chore(struct rj_request *req)
{
    rj_builder_fini(&rj_kafka_chore_of(req)->bytes);
    free(rj_kafka_chore_of(req)->tasks.items);
}

struct rj_kafka_chore *rj_kafka_chore_begin(struct rj_request *req, struct rj_slice bytes)
{
    struct rj_kafka_chore *chore = rj_kafka_chore_of(req);
    *chore = (struct rj_kafka_chore){.bytes = rj_builder_growing()};
    req->cleanup = end_chore;
    rj_builder_put(&chore->bytes, bytes);
    chore->problem = chore->bytes.failed ? rj_err_text(RJ_ERR_NO_MEMORY) : NULL;
    return chore;
}

void rj_kafka_chore_add(struct rj_kafka_chore *chore, struct rj_kafka_task task)
{
    if (RJ_ARRAY_MAKE_ROOM(&chore->tasks)) {
        chore->tasks.items[chore->tasks.count++] = task;
    } else {
        chore->problem = rj_err_text(RJ_ERR_NO_MEMORY);
    }
}

struct rj_errand *rj_kafka_chore_errand(struct rj_plant *plant, struct rj_slice bytes)
{
    struct rj_errand *errand = rj_errand_create(plant, &(struct rj_address){0}, RJ_LITERAL(""));
    if (errand != NULL) {
        rj_kafka_chore_begin(&errand->req, bytes)->own = true;
    }
    return errand;
}

bool rj_kafka_chore_work(struct rj_station *at, struct rj_request *req,
                         enum rj_err (*perform)(struct rj_station *at, struct rj_request *req,
                                                const struct rj_kafka_task *task))
{
    struct rj_kafka_chore *chore = rj_kafka_chore_of(req);
    /* Whoever has given up will bring fresher news, which this must not undo. */
    if (!rj_request_may_park(at, req)) {
        chore->problem = "the broker is stopping, or the caller has gone";
    }
    size_t end = rj_min(chore->tasks.count, chore->done + RJ_MAX_CHANGES_AT_ONCE);
    for (size_t i = chore->done; i < end && chore->problem == NULL; i++) {
        enum rj_err err = perform(at, req, &chore->tasks.items[i]);
        chore->done += err == RJ_OK && i == chore->done;
        chore->problem = err == RJ_OK || err == RJ_ERR_WAIT ? NULL : rj_err_text(err);
    }
    return chore->problem != NULL || chore->done == chore->tasks.count;
}

enum rj_err rj_chart_store(struct rj_station *at, struct rj_slice name, struct rj_slice text)
{
    struct rj_definition object = {.kind = RJ_CHART, .name = name, .text = text};
    /* Otherwise a change that is on its way could pass for one that is not needed. */
    if (rj_catalog_is_changing(at->catalog, &object)) {
        return rj_shard_prospect(at->shard);
    }
    return text.len > 0 ? rj_shard_define(at->shard, &object)
                        : rj_shard_undefine(at->shard, RJ_CHART, name);
}

const char *rj_kafka_errand_outcome(struct rj_errand *errand, struct rj_kafka_reporter *reporter)
{
    const struct rj_kafka_chore *chore = rj_kafka_chore_of(&errand->req);
    reporter->version = chore->problem == NULL ? chore->version : 0;
    return chore->problem;
}

#include "dataplane/rocketmq/admin/survey.h"

#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/state.h"
#include "store/base/array.h"

/* A slice ends once it has cost this much, which takes some tens of microseconds. */
enum {
    SLICE_COST = 2048,
    USED_QUEUE_COST = 8,
    FINDING_COST = 4,
};

/* While all surveys together hold more than the first, those above the second are refused. */
#define MAX_ALL_BYTES (64 * RJ_MIB)
#define SMALL_BYTES (16 * RJ_KIB)

static void end_survey(struct rj_request *req)
{
    struct rj_survey *survey = rj_survey_of(req);
    if (survey->all_bytes != NULL) {
        atomic_fetch_sub(survey->all_bytes, survey->bytes);
    }
    free(survey->spans.items);
    free(survey->findings.items);
    if (survey->earlier_cleanup != NULL) {
        survey->earlier_cleanup(req);
    }
}

struct rj_survey *rj_survey_begin(struct rj_request *req)
{
    *rj_survey_of(req) = (struct rj_survey){.earlier_cleanup = req->cleanup};
    req->cleanup = end_survey;
    return rj_survey_of(req);
}

void rj_survey_add(struct rj_survey *survey, struct rj_queue_span span)
{
    if (RJ_ARRAY_MAKE_ROOM(&survey->spans)) {
        survey->spans.items[survey->spans.count++] = span;
    } else {
        survey->failed = true;
    }
}

void rj_survey_add_topic(struct rj_survey *survey, const struct rj_object *topic, uint64_t group_id)
{
    rj_survey_add(survey, (struct rj_queue_span){topic->id, group_id, 0,
                                                 (uint32_t)rj_topic_queue_count(topic)});
}

void rj_survey_add_all_topics(struct rj_survey *survey, const struct rj_catalog *catalog,
                              uint64_t group_id)
{
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *topic;
         (topic = rj_catalog_next(catalog, RJ_TOPIC, &walk)) != NULL;) {
        rj_survey_add_topic(survey, topic, group_id);
    }
}

struct rj_queue_span *rj_survey_add_asked(struct rj_station *at, struct rj_request *req,
                                          struct rj_field_reader *in, uint64_t group_id)
{
    struct rj_survey *survey = rj_survey_of(req);
    struct rj_slice name = rj_field_text(in, "topic");
    struct rj_topic_settings topic;
    if (in->err != RJ_OK) {
        (void)rj_refuse_field(at, req, in);
        return NULL;
    }
    if (!rj_topic_describe(at, name, &topic)) {
        (void)rj_refuse_topic(at, req, name);
        return NULL;
    }
    rj_survey_add(survey,
                  (struct rj_queue_span){rj_id_named(at, RJ_TOPIC, name), group_id, 0,
                                         (uint32_t)rj_max(topic.read_queues, topic.write_queues)});
    if (survey->failed) {
        (void)rj_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
        return NULL;
    }
    return &survey->spans.items[survey->spans.count - 1];
}

static int compare_findings(const void *left, const void *right)
{
    const struct rj_finding *a = left;
    const struct rj_finding *b = right;
    if (a->group_id != b->group_id) {
        return a->group_id < b->group_id ? -1 : 1;
    }
    uint64_t one = rj_queue_key(a->topic_id, a->number);
    uint64_t other = rj_queue_key(b->topic_id, b->number);
    return (one > other) - (one < other);
}

static enum rj_verdict conclude(struct rj_station *at, struct rj_request *req)
{
    struct rj_survey *survey = rj_survey_of(req);
    if (survey->findings.count > 0) {
        qsort(survey->findings.items, survey->findings.count, sizeof *survey->findings.items,
              compare_findings);
    }
    return survey->then(at, req);
}

static rj_step_fn visit_slice;

static enum rj_verdict go_on(struct rj_station *at, struct rj_request *req)
{
    struct rj_survey *survey = rj_survey_of(req);
    if (survey->writes && req->append.result != RJ_OK) {
        return rj_wait_or_refuse(at, req, req->append.result);
    }
    if (survey->leave != NULL) {
        survey->leave(at, req);
    }
    survey->span_at = 0;
    return rj_tour_continues(at, req) ? rj_then(req, RJ_MOVE, visit_slice)
                                      : rj_then(req, RJ_SLOW, conclude);
}

static enum rj_err visit_next(struct rj_station *at, struct rj_survey *survey, size_t *cost)
{
    const struct rj_queue_span *span = &survey->spans.items[survey->span_at];
    uint32_t number = span->first + survey->visited;
    uint64_t key = rj_queue_key(span->topic_id, number);
    if (number >= span->end) {
        survey->span_at++;
        survey->visited = 0;
        return RJ_OK;
    }
    enum rj_err err = RJ_OK;
    if (rj_station_owns(at, key)) {
        struct rj_queue *queue = rj_shard_find_queue(at->shard, key);
        size_t found = survey->findings.count;
        struct rj_finding finding = {
            .group_id = span->group_id, .topic_id = span->topic_id, .number = number};
        err = survey->visit(at, survey, queue, &finding);
        *cost +=
            (queue != NULL ? USED_QUEUE_COST : 0) + FINDING_COST * (survey->findings.count - found);
    }
    survey->visited += err == RJ_OK;
    return err;
}

static bool is_within_budget(const struct rj_station *at, struct rj_survey *survey)
{
    size_t growth = survey->spans.capacity * sizeof *survey->spans.items +
                    survey->findings.capacity * sizeof *survey->findings.items - survey->bytes;
    survey->bytes += growth;
    survey->all_bytes = &rj_rocketmq_of(at)->survey_bytes;
    return atomic_fetch_add(survey->all_bytes, growth) + growth <= MAX_ALL_BYTES ||
           survey->bytes <= SMALL_BYTES;
}

static enum rj_verdict visit_slice(struct rj_station *at, struct rj_request *req)
{
    struct rj_survey *survey = rj_survey_of(req);
    if (!is_within_budget(at, survey)) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_BUSY,
                         "[OVERLOAD] too many large queries are running");
    }
    enum rj_err err = survey->failed ? RJ_ERR_NO_MEMORY : RJ_OK;
    for (size_t cost = 0; err == RJ_OK && survey->span_at < survey->spans.count; cost++) {
        if (cost >= SLICE_COST) {
            return RJ_YIELD;
        }
        err = visit_next(at, survey, &cost);
    }
    if (err == RJ_ERR_TOO_LARGE) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                         "the answer has over %d rows; ask for one topic or group",
                         RJ_MAX_FINDINGS);
    }
    if (err != RJ_OK) {
        return rj_wait_or_refuse(at, req, err);
    }
    return survey->writes ? rj_await_log(req, RJ_TIER_STATE, go_on) : go_on(at, req);
}

enum rj_verdict rj_survey_run(struct rj_request *req, rj_visit_fn *visit, rj_step_fn *then)
{
    struct rj_survey *survey = rj_survey_of(req);
    survey->findings.count = 0;
    survey->visit = visit;
    survey->then = then;
    req->step = visit_slice;
    return rj_move(req, 0);
}

enum rj_err rj_survey_keep(struct rj_survey *survey, const struct rj_finding *finding)
{
    if (survey->findings.count == RJ_MAX_FINDINGS) {
        return RJ_ERR_TOO_LARGE;
    }
    if (!RJ_ARRAY_MAKE_ROOM(&survey->findings)) {
        return RJ_ERR_NO_MEMORY;
    }
    survey->findings.items[survey->findings.count++] = *finding;
    return RJ_OK;
}

enum rj_err rj_visit_offsets(struct rj_station *at, struct rj_survey *survey,
                             struct rj_queue *queue, struct rj_finding *finding)
{
    if (queue == NULL) {
        return RJ_OK;
    }
    uint64_t wanted = finding->group_id;
    enum rj_err err = RJ_OK;
    finding->min_offset = queue->min_offset;
    for (size_t i = RJ_ARRAY_RANK(&queue->groups, wanted); err == RJ_OK && i < queue->groups.count;
         i++) {
        finding->group_id = queue->groups.items[i].group_id;
        finding->offset = queue->groups.items[i].offset;
        if (wanted != 0 && finding->group_id != wanted) {
            break;
        }
        if (rj_catalog_get(at->catalog, finding->group_id) != NULL) {
            err = rj_survey_keep(survey, finding);
        }
    }
    return err;
}

bool rj_survey_starts_pair(const struct rj_survey *survey, size_t index)
{
    const struct rj_finding *found = survey->findings.items;
    return index == 0 || index == survey->findings.count ||
           found[index].group_id != found[index - 1].group_id ||
           found[index].topic_id != found[index - 1].topic_id;
}

uint64_t rj_id_named(const struct rj_station *at, enum rj_object_kind kind, struct rj_slice name)
{
    const struct rj_object *object = rj_catalog_find(at->catalog, kind, name);
    return object != NULL ? object->id : UINT64_C(1) << 40;
}

struct rj_slice rj_name_of(const struct rj_station *at, uint64_t id)
{
    const struct rj_object *object = rj_catalog_get(at->catalog, id);
    return object != NULL ? object->is.name : RJ_LITERAL("");
}

enum rj_err rj_offset_at_time(struct rj_station *at, const struct rj_queue *queue, uint64_t time_ms,
                              uint64_t *offset)
{
    *offset = queue->max_offset;
    return time_ms <= queue->last_time_ms
               ? rj_shard_seek_offset(at->shard, queue, (struct rj_index_query){.time_ms = time_ms},
                                      offset)
               : RJ_OK;
}

enum rj_err rj_count_recent(struct rj_station *at, const struct rj_queue *queue, uint64_t window_ms,
                            uint64_t *count)
{
    uint64_t offset = 0;
    enum rj_err err =
        rj_offset_at_time(at, queue, at->now.wall_ms - rj_min(window_ms, at->now.wall_ms), &offset);
    *count += queue->max_offset - offset;
    return err;
}

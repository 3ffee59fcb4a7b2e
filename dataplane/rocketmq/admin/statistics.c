/* Totals and rates: of the broker (28), and of one topic or group (315). */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "dataplane/core/plant.h"
#include "dataplane/core/traffic.h"
#include "dataplane/rocketmq/admin/bodies.h"
#include "dataplane/rocketmq/admin/survey.h"
#include "dataplane/rocketmq/table.h"
#include "store/shard/timers.h"

/* The survey's terms. */
enum {
    OLDEST_POSITION,
    OLDEST_TIME_MS,
    TIMERS_BEHIND_MS
};

static struct rj_flow_report *flows_of(struct rj_request *req)
{
    return (struct rj_flow_report *)(void *)req->scratch->data;
}

static void gather_flows(struct rj_station *at, struct rj_request *req)
{
    rj_traffic_report(at, flows_of(req));
}

/* Makes the survey sum up the dispatchers' flows. */
static void want_flows(struct rj_station *at, struct rj_request *req)
{
    size_t bytes = RJ_FLOWS * sizeof(struct rj_flow_report);
    if ((req->scratch = rj_pool_overdraw(at->pool, bytes)) != NULL) {
        memset(req->scratch->data, 0, bytes);
    }
    rj_survey_of(req)->failed |= req->scratch == NULL;
    rj_survey_of(req)->leave = gather_flows;
}

static enum rj_err visit_oldest(struct rj_station *at, struct rj_survey *survey,
                                struct rj_queue *queue, struct rj_finding *finding)
{
    (void)finding;
    if (queue == NULL || queue->first_position >= (uint64_t)survey->terms[OLDEST_POSITION]) {
        return RJ_OK;
    }
    struct rj_item first;
    enum rj_err err = rj_shard_seek(at->shard, queue, (struct rj_index_query){0}, &first);
    if (err == RJ_OK && first.position < (uint64_t)survey->terms[OLDEST_POSITION]) {
        survey->terms[OLDEST_POSITION] = (int64_t)first.position;
        survey->terms[OLDEST_TIME_MS] = (int64_t)first.time_ms;
    }
    return err == RJ_ERR_NOT_FOUND ? RJ_OK : err;
}

/* Every value in the table is text. */
RJ_PRINTF(3, 4)
static void put(struct rj_json_writer *json, const char *name, const char *format, ...)
{
    char text[128];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    rj_json_text(json, name, rj_slice_of_text(text));
}

static double recent_rate(const struct rj_flow_report *flow, unsigned window)
{
    return rj_window_rate(&rj_recent_windows, window, flow->recent[window]);
}

static void put_rates(struct rj_json_writer *json, const char *name,
                      const struct rj_flow_report *flow)
{
    put(json, name, "%.3f %.3f %.3f", recent_rate(flow, 0), recent_rate(flow, 1),
        recent_rate(flow, 2));
}

static void put_flows(struct rj_json_writer *json, const struct rj_flow_report *flows)
{
    const struct rj_flow_report *stored = &flows[RJ_FLOW_STORED];
    const struct rj_flow_report *delivered = &flows[RJ_FLOW_DELIVERED];
    struct rj_flow_report reads = flows[RJ_FLOW_READS_FOUND];
    for (unsigned window = 0; window < RJ_METER_WINDOWS; window++) {
        reads.recent[window] += flows[RJ_FLOW_READS_MISSED].recent[window];
    }
    put_rates(json, "putTps", stored);
    put_rates(json, "getTransferredTps", delivered);
    put_rates(json, "getTransferedTps", delivered); /* As the tools of 4.9 spell it. */
    put_rates(json, "getFoundTps", &flows[RJ_FLOW_READS_FOUND]);
    put_rates(json, "getMissTps", &flows[RJ_FLOW_READS_MISSED]);
    put_rates(json, "getTotalTps", &reads);
    put(json, "timerEnqueueTps", "%.3f", recent_rate(&flows[RJ_FLOW_TIMERS_SET], 0));
    put(json, "timerDequeueTps", "%.3f", recent_rate(&flows[RJ_FLOW_TIMERS_FIRED], 0));
    put(json, "putMessageTimesTotal", "%" PRIu64, stored->total);
    put(json, "msgPutTotalTodayNow", "%" PRIu64, stored->total);
    put(json, "msgPutTotalTodayMorning", "%" PRIu64, stored->at_midnight[0]);
    put(json, "msgPutTotalYesterdayMorning", "%" PRIu64, stored->at_midnight[1]);
    put(json, "msgGetTotalTodayNow", "%" PRIu64, delivered->total);
    put(json, "msgGetTotalTodayMorning", "%" PRIu64, delivered->at_midnight[0]);
    put(json, "msgGetTotalYesterdayMorning", "%" PRIu64, delivered->at_midnight[1]);
}

/* Lists the store's metrics under their own names, and keeps those that tools know by others. */
struct store_figures {
    struct rj_sample_sink sink;
    struct rj_json_writer *json;
    double messages;
    double message_bytes;
    double timers;
};

static void take_figure(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    struct store_figures *figures = RJ_CONTAINER_OF(sink, struct store_figures, sink);
    if (sample->labels[0].name == NULL) {
        put(figures->json, sample->name, "%.15g", sample->value);
    }
    if (strcmp(sample->name, "ramjet_messages_stored_total") == 0) {
        figures->messages = sample->value;
    } else if (strcmp(sample->name, "ramjet_message_bytes_stored_total") == 0) {
        figures->message_bytes = sample->value;
    } else if (strcmp(sample->name, "ramjet_timers_pending") == 0) {
        figures->timers = sample->value;
    }
}

static void put_store(struct rj_json_writer *json, const struct rj_store *store)
{
    struct store_figures figures = {.sink.take = take_figure, .json = json};
    rj_store_collect(store, &figures.sink);
    put(json, "putMessageSizeTotal", "%.0f", figures.message_bytes);
    put(json, "putMessageAverageSize", "%.1f",
        figures.messages > 0 ? figures.message_bytes / figures.messages : 0);
    put(json, "timerCongestNum", "%.0f", figures.timers);
    double fullness = rj_store_fullness(store);
    put(json, "commitLogDiskRatio", "%.4f", fullness);
    put(json, "consumeQueueDiskRatio", "%.4f", fullness);
}

static enum rj_verdict answer_runtime(struct rj_station *at, struct rj_request *req)
{
    /* Tools insist on these waits, in parts of Apache's broker that have no counterpart here. */
    static const char *const never_waited[] = {
        "dispatchBehindBytes",
        "pageCacheLockTimeMills",
        "pullThreadPoolQueueHeadWaitTimeMills",
        "pullThreadPoolQueueSize",
        "sendThreadPoolQueueHeadWaitTimeMills",
        "sendThreadPoolQueueSize",
        "ackThreadPoolQueueHeadWaitTimeMills",
        "ackThreadPoolQueueSize",
        "timerOffsetBehind",
    };
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    struct rj_json_writer *json = &reply.json;
    rj_json_open_object(json, "table");
    put(json, "brokerActive", "true");
    put(json, "brokerVersion", "%d", RJ_REMOTING_VERSION);
    put(json, "brokerVersionDesc", "Ramjet_%s", RJ_VERSION);
    put(json, "bootTimestamp", "%" PRIu64, at->plant->traffic[0].started_ms);
    put(json, "earliestMessageTimeStamp", "%" PRId64, rj_survey_of(req)->terms[OLDEST_TIME_MS]);
    put(json, "timerReadBehind", "%" PRId64, rj_survey_of(req)->terms[TIMERS_BEHIND_MS] / 1000);
    put_flows(json, flows_of(req));
    put_store(json, at->plant->store);
    for (size_t i = 0; i < RJ_COUNT_OF(never_waited); i++) {
        put(json, never_waited[i], "0");
    }
    rj_json_close_object(json);
    return rj_json_reply_end(at, req, &reply);
}

static void gather_runtime(struct rj_station *at, struct rj_request *req)
{
    int64_t *behind_ms = &rj_survey_of(req)->terms[TIMERS_BEHIND_MS];
    *behind_ms = (int64_t)rj_max((uint64_t)*behind_ms, rj_shard_timers_behind_ms(at->shard));
    gather_flows(at, req);
}

enum rj_verdict rj_process_get_runtime(struct rj_station *at, struct rj_request *req)
{
    struct rj_survey *survey = rj_survey_begin(req);
    survey->terms[OLDEST_POSITION] = INT64_MAX;
    survey->terms[OLDEST_TIME_MS] = -1;
    survey->terms[TIMERS_BEHIND_MS] = 0;
    want_flows(at, req);
    survey->leave = gather_runtime;
    rj_survey_add_all_topics(survey, at->catalog, 0);
    return rj_survey_run(req, visit_oldest, answer_runtime);
}

static enum rj_verdict answer_sums(struct rj_station *at, struct rj_request *req)
{
    static const char *const names[] = {"statsMinute", "statsHour", "statsDay"};
    const struct rj_survey *survey = rj_survey_of(req);
    const uint64_t *sums =
        survey->leave != NULL ? flows_of(req)[survey->terms[0]].lasting : survey->sums;
    struct rj_json_reply reply = rj_json_reply_begin(at, req);
    for (unsigned window = 0; window < RJ_METER_WINDOWS; window++) {
        rj_json_open_object(&reply.json, names[window]);
        rj_json_number(&reply.json, "sum", (int64_t)sums[window]);
        rj_json_real(&reply.json, "tps", rj_window_rate(&rj_minute_hour_day, window, sums[window]));
        rj_json_close_object(&reply.json);
    }
    return rj_json_reply_end(at, req, &reply);
}

/* What was stored comes from the index, so it costs a send nothing and outlasts a restart. */
static enum rj_err visit_sums(struct rj_station *at, struct rj_survey *survey,
                              struct rj_queue *queue, struct rj_finding *finding)
{
    struct rj_reading *reading = queue != NULL ? rj_queue_reading(queue, finding->group_id) : NULL;
    if (reading != NULL) {
        rj_meter_read(&reading->delivered, &rj_minute_hour_day, at->now.mono_ns / RJ_NS_PER_MS,
                      survey->sums);
    }
    if (queue == NULL || finding->group_id != 0) {
        return RJ_OK;
    }
    uint64_t sums[RJ_METER_WINDOWS];
    memcpy(sums, survey->sums, sizeof sums);
    for (unsigned window = 0; window < RJ_METER_WINDOWS; window++) {
        enum rj_err err = rj_count_recent(at, queue, rj_minute_hour_day.ms[window], &sums[window]);
        if (err != RJ_OK) {
            return err;
        }
    }
    memcpy(survey->sums, sums, sizeof sums);
    return RJ_OK;
}

enum rj_verdict rj_process_get_statistic(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "statsName");
    struct rj_slice key = rj_field_text(&in, "statsKey");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_slice group_name = key;
    const struct rj_object *topic =
        rj_catalog_find(at->catalog, RJ_TOPIC, rj_slice_cut(&group_name, '@'));
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, group_name);
    bool stored = rj_slice_equal(name, RJ_LITERAL("BROKER_PUT_NUMS"));
    struct rj_survey *survey = rj_survey_begin(req);
    if (stored || rj_slice_equal(name, RJ_LITERAL("BROKER_GET_NUMS"))) {
        survey->terms[0] = stored ? RJ_FLOW_STORED : RJ_FLOW_DELIVERED;
        want_flows(at, req);
    } else if (topic != NULL && rj_slice_equal(name, RJ_LITERAL("TOPIC_PUT_NUMS"))) {
        rj_survey_add_topic(survey, topic, 0);
    } else if (topic != NULL && group != NULL &&
               rj_slice_equal(name, RJ_LITERAL("GROUP_GET_NUMS"))) {
        rj_survey_add_topic(survey, topic, group->id);
    } else {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "there is no statistic %.*s of \"%.*s\"",
                         RJ_SLICE_ARGS(name), RJ_SLICE_ARGS(key));
    }
    return rj_survey_run(req, visit_sums, answer_sums);
}

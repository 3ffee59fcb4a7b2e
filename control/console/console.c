#include "control/console/console.h"

#include "codec/base/number.h"
#include "dataplane/core/roster_report.h"
#include "dataplane/core/standing.h"
#include "store/os/clock.h"

#define DATA_PREFIX "/api/"

static const char *type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    size_t i = 0;
    while (strcmp(strrchr(name, '.'), types[i][0]) != 0) {
        i++;
        RJ_ASSERT(i < RJ_COUNT_OF(types));
    }
    return types[i][1];
}

static void say_not_found(struct rj_exchange *exchange)
{
    rj_exchange_say(exchange, 404, "Not found. The console is at /, and the metrics at /metrics.");
}

bool rj_console_serve_file(struct rj_exchange *exchange)
{
    struct rj_slice path = rj_slice_of_text(exchange->path);
    if (rj_slice_starts_with(path, RJ_LITERAL(DATA_PREFIX))) {
        return false;
    }
    const char *name = path.len > 1 ? exchange->path + 1 : "index.html";
    for (const struct rj_console_file *file = rj_console_files; file->name != NULL; file++) {
        if (strcmp(name, file->name) == 0) {
            exchange->type = type_of(file->name);
            rj_builder_put(&exchange->body, rj_slice_of(file->data, file->bytes));
            return true;
        }
    }
    say_not_found(exchange);
    return true;
}

static void put_overview(struct rj_visit *visit, struct rj_json_writer *json)
{
    const struct rj_dataplane_settings *settings = &visit->plant->settings;
    rj_json_open_array(json, "cores");
    for (unsigned i = 0; i < settings->core_count; i++) {
        rj_json_open_object(json, NULL);
        rj_json_bool(json, "io", settings->cores[i].io);
        rj_json_bool(json, "dispatch", settings->cores[i].dispatch);
        rj_json_bool(json, "write", settings->cores[i].write);
        rj_json_close_object(json);
    }
    rj_json_close_array(json);
    if (rj_plant_is_replicated(visit->plant)) {
        rj_roster_report_write(visit->plant, NULL, json, "replicas");
    }
    int64_t first = 0;
    (void)!rj_number_parse_i64(rj_exchange_argument(visit->exchange, "first"), &first);
    rj_pulse_put_history(visit->pulse, (uint64_t)first, json);
}

static void give_status(struct rj_visit *visit)
{
    const struct rj_dataplane_settings *settings = &visit->plant->settings;
    char problem[RJ_HEALTH_TEXT_BYTES];
    (void)rj_pulse_is_healthy(visit->pulse, problem);
    struct rj_json_writer json = rj_visit_begin_json(visit);
    rj_json_text(&json, "broker", rj_slice_of_text(settings->broker.name));
    rj_json_text(&json, "cluster", rj_slice_of_text(settings->broker.cluster));
    rj_json_text(&json, "version", RJ_LITERAL(RJ_VERSION));
    rj_json_text(&json, "problem", rj_slice_of_text(problem));
    rj_json_number(&json, "started", (int64_t)visit->started_ms);
    rj_json_number(&json, "term", (int64_t)visit->attachments);
    rj_json_number(&json, "now", (int64_t)rj_clock_read().wall_ms);
    rj_errands_begin_reading(visit->plant);
    bool sees_cluster = rj_visit_may_see(visit, RJ_ON_CLUSTER, "");
    rj_errands_end_reading(visit->plant);
    if (sees_cluster) {
        put_overview(visit, &json);
    }
    rj_json_close_object(&json);
}

/* Passes on the body of a reply, which is in RocketMQ's dialect of JSON. */
static void relay(struct rj_visit *visit, int32_t code, const char *field, int32_t means_nothing)
{
    struct rj_question question;
    rj_question_begin(&question, code);
    rj_encoder_text(&question.fields, field, rj_exchange_argument(visit->exchange, "name"));
    if (rj_question_ask(&question, visit, means_nothing)) {
        struct rj_slice body = rj_command_body(&question.reply);
        rj_builder_put(&visit->exchange->body, body.len > 0 ? body : RJ_LITERAL("{}"));
    }
    rj_question_end(&question);
}

static void give_queues(struct rj_visit *visit)
{
    relay(visit, RJ_REQUEST_GET_TOPIC_STATS_INFO, "topic", RJ_REPLY_SUCCESS);
}

static void give_progress(struct rj_visit *visit)
{
    relay(visit, RJ_REQUEST_GET_CONSUME_STATS, "consumerGroup", RJ_REPLY_SUCCESS);
}

static void give_members(struct rj_visit *visit)
{
    relay(visit, RJ_REQUEST_GET_CONSUMER_CONNECTION_LIST, "consumerGroup",
          RJ_REPLY_CONSUMER_NOT_ONLINE);
}

static bool require_standing(struct rj_visit *visit)
{
    enum rj_err standing = rj_plant_standing(visit->plant);
    if (standing != RJ_OK) {
        char text[RJ_EXCUSE_BYTES];
        const struct rj_peer client = {.service = RJ_SERVICE_BROKER};
        rj_exchange_say(visit->exchange, 503, "%s.",
                        rj_excuse(visit->plant, &client, standing, text));
    }
    return standing == RJ_OK;
}

void rj_console_serve_data(struct rj_visit *visit)
{
    static const struct {
        const char *name;
        void (*give)(struct rj_visit *visit);
    } sources[] = {
        {"status", give_status},
        {"topics", rj_console_list_topics},
        {"groups", rj_console_list_groups},
        {"queues", give_queues},
        {"progress", give_progress},
        {"members", give_members},
        {"messages", rj_console_find_messages},
    };
    if (!rj_visit_log_in(visit)) {
        return;
    }
    for (size_t i = 0; i < RJ_COUNT_OF(sources); i++) {
        if (strcmp(visit->exchange->path + strlen(DATA_PREFIX), sources[i].name) == 0) {
            if (sources[i].give == give_status || require_standing(visit)) {
                sources[i].give(visit);
            }
            return;
        }
    }
    say_not_found(visit->exchange);
}

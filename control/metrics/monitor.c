#include "control/metrics/monitor.h"

#include <stdlib.h>
#include <unistd.h>

#include "codec/web/origin.h"
#include "control/console/console.h"
#include "control/metrics/exposition.h"
#include "control/metrics/process.h"
#include "control/metrics/rocketmq.h"
#include "dataplane/core/standing.h"
#include "store/os/clock.h"

enum phase {
    RECOVERING,
    SERVING,
    STOPPING
};

struct rj_monitor {
    const struct rj_config *config;
    const struct rj_plan *plan;
    struct rj_time started;
    struct rj_builder hosts;
    struct rj_http *http;
    const char *_Atomic doing;
    _Atomic bool is_replicated;

    /* The rest is there while it serves, and whoever uses it holds the lock for reading. */
    pthread_rwlock_t lock;
    _Atomic enum phase phase;
    uint64_t attachments;
    struct rj_dataplane *dataplane;
    rj_collect_fn *more;
    void *more_context;
    struct rj_pulse *pulse;
    struct rj_ledger ledger;
};

/* The caller must `leave` if this gives SERVING. */
static enum phase enter(struct rj_monitor *monitor)
{
    /* Looking first keeps new readers from holding off a stop. */
    enum phase phase = monitor->phase;
    if (phase == SERVING) {
        (void)pthread_rwlock_rdlock(&monitor->lock);
        if ((phase = monitor->phase) != SERVING) {
            (void)pthread_rwlock_unlock(&monitor->lock);
        }
    }
    return phase;
}

static void leave(struct rj_monitor *monitor)
{
    (void)pthread_rwlock_unlock(&monitor->lock);
}

static bool is_healthy(struct rj_monitor *monitor, char problem[RJ_HEALTH_TEXT_BYTES])
{
    if (enter(monitor) != SERVING) {
        return true;
    }
    bool healthy = rj_pulse_is_healthy(monitor->pulse, problem);
    leave(monitor);
    return healthy;
}

bool rj_monitor_is_healthy(struct rj_monitor *monitor)
{
    char problem[RJ_HEALTH_TEXT_BYTES];
    return is_healthy(monitor, problem);
}

static void put_real(struct rj_sample_sink *sink, const char *name, const char *help, double value)
{
    sink->take(sink, &(struct rj_sample){.name = name, .help = help, .value = value});
}

/* While it serves. */
static void collect(void *context, struct rj_sample_sink *sink)
{
    struct rj_monitor *monitor = context;
    struct rj_plant *plant = &monitor->dataplane->plant;
    struct rj_ledger *ledger = &monitor->ledger;
    char problem[RJ_HEALTH_TEXT_BYTES];
    rj_ledger_open(ledger, plant);
    rj_process_collect(monitor->started.wall_ms, sink);
    rj_sample_put(sink, "ramjet_healthy", "0 while a core or the disk hangs.",
                  rj_pulse_is_healthy(monitor->pulse, problem));
    put_real(sink, "ramjet_store_used_ratio",
             "The share that the store takes of what the disk and store.max_size allow it.",
             rj_pulse_fullness(monitor->pulse));
    struct rj_sums sums = rj_sums_before(sink);
    rj_store_collect(plant->store, &sums.sink);
    rj_dataplane_collect(monitor->dataplane, &sums.sink);
    monitor->more(monitor->more_context, sink);
    struct rj_time now = rj_clock_read();
    put_real(sink, "ramjet_census_age_seconds", "The age of the figures by topic and group.",
             (double)(now.mono_ns - rj_max(ledger->taken_ns, monitor->started.mono_ns)) / 1e9);
    rj_rocketmq_metrics_put(ledger, &sums, now.wall_ms, sink);
    rj_ledger_close(ledger);
}

static void serve_metrics(struct rj_monitor *monitor, struct rj_visit *visit)
{
    struct rj_exchange *exchange = visit->exchange;
    if (!rj_visit_log_in(visit)) {
        exchange->challenges = true;
    } else if (rj_visit_require_cluster(visit)) {
        const struct rj_broker_settings *broker = &monitor->plan->dataplane.broker;
        struct rj_exposition exposition;
        rj_exposition_init(&exposition, &exchange->body);
        exposition.node[0] = (struct rj_label){"cluster", broker->cluster};
        exposition.node[1] = (struct rj_label){"node_type", "broker"};
        exposition.node[2] = (struct rj_label){"node_id", broker->name};
        collect(monitor, &exposition.sink);
        exchange->type = RJ_EXPOSITION_CONTENT_TYPE;
    }
}

static void say_not_ready(const struct rj_monitor *monitor, struct rj_exchange *exchange,
                          enum phase phase)
{
    const char *doing = monitor->doing;
    if (doing == NULL) {
        doing = phase == RECOVERING      ? "recovering its store"
                : monitor->is_replicated ? "changing its role in the replica group, or stopping"
                                         : "stopping";
    }
    rj_exchange_say(exchange, 503, "The broker is %s.", doing);
}

/* A follower is ready once it could take over, so that a rolling update waits for that. */
static void serve_readiness(struct rj_monitor *monitor, struct rj_exchange *exchange)
{
    enum phase phase = enter(monitor);
    if (phase != SERVING) {
        say_not_ready(monitor, exchange, phase);
        return;
    }
    struct rj_replica_roster roster;
    bool replicated = rj_plant_read_roster(&monitor->dataplane->plant, &roster);
    leave(monitor);
    if (replicated && rj_replicas_are_lost(&roster)) {
        rj_exchange_say(exchange, 503, "The broker does not know which member leads its group.");
    } else if (replicated && rj_replicas_left_us_behind(&roster)) {
        rj_exchange_say(exchange, 503, "The broker is catching up with its group's leader.");
    } else {
        rj_exchange_say(exchange, 200, "ok");
    }
}

static void serve_health(struct rj_monitor *monitor, struct rj_exchange *exchange, bool readiness)
{
    char problem[RJ_HEALTH_TEXT_BYTES];
    if (!is_healthy(monitor, problem)) {
        rj_exchange_say(exchange, 503, "Unhealthy: %s.", problem);
    } else if (readiness) {
        serve_readiness(monitor, exchange);
    } else {
        rj_exchange_say(exchange, 200, "ok");
    }
}

static bool comes_from_no_stranger(const struct rj_monitor *monitor, struct rj_exchange *exchange)
{
    struct rj_slice host = rj_exchange_header(exchange, "Host");
    /* Every browser sends one. */
    if (host.len > 0 && !rj_web_host_is_ours(host, rj_builder_slice(&monitor->hosts))) {
        rj_exchange_say(exchange, 421,
                        "The broker does not answer to this name. Use its IP address, or add the "
                        "name to http.hosts.");
        return false;
    }
    struct rj_slice origin = rj_exchange_header(exchange, "Origin");
    if (origin.len > 0 && !rj_web_origin_is_allowed(origin, host, RJ_LITERAL(""))) {
        rj_exchange_say(exchange, 403, "Other sites' pages may not ask the broker.");
        return false;
    }
    return true;
}

static void serve(void *context, struct rj_exchange *exchange)
{
    struct rj_monitor *monitor = context;
    bool readiness = strcmp(exchange->path, "/readyz") == 0;
    bool metrics = strcmp(exchange->path, "/metrics") == 0;
    if (readiness || strcmp(exchange->path, "/healthz") == 0) {
        serve_health(monitor, exchange, readiness);
        return;
    }
    /* A password protects the metrics by itself, under whichever name Prometheus knows. */
    if (!(metrics && rj_config_requires_accounts(monitor->config)) &&
        !comes_from_no_stranger(monitor, exchange)) {
        return;
    }
    if (!metrics && !monitor->plan->console) {
        rj_exchange_say(exchange, 404,
                        "Not found. The metrics are at /metrics; http.console is off.");
        return;
    }
    if (!metrics && rj_console_serve_file(exchange)) {
        return;
    }
    enum phase phase = enter(monitor);
    if (phase != SERVING) {
        say_not_ready(monitor, exchange, phase);
        return;
    }
    struct rj_visit visit = {
        .exchange = exchange,
        .plant = &monitor->dataplane->plant,
        .pulse = monitor->pulse,
        .ledger = &monitor->ledger,
        .started_ms = monitor->started.wall_ms,
        .attachments = monitor->attachments,
    };
    if (metrics) {
        serve_metrics(monitor, &visit);
    } else {
        rj_console_serve_data(&visit);
    }
    leave(monitor);
}

static struct rj_http_identity identity_of(const struct rj_monitor *monitor)
{
    const struct rj_config *config = monitor->config;
    const char *certificate = monitor->plan->https ? config->tls_certificate : "";
    return (struct rj_http_identity){certificate,
                                     config->tls_key[0] != '\0' ? config->tls_key : certificate};
}

enum rj_err rj_monitor_create(const struct rj_config *config, const struct rj_plan *plan,
                              struct rj_time started, struct rj_monitor **out)
{
    struct rj_monitor *monitor = calloc(1, sizeof *monitor);
    if (monitor == NULL) {
        rj_report(RJ_ERROR, "cannot start: %s", rj_err_text(RJ_ERR_NO_MEMORY));
        return RJ_ERR_NO_MEMORY;
    }
    monitor->config = config;
    monitor->plan = plan;
    monitor->started = started;
    (void)pthread_rwlock_init(&monitor->lock, NULL);
    char own_name[HOST_NAME_MAX + 1] = "";
    (void)gethostname(own_name, sizeof own_name - 1);
    monitor->hosts = rj_builder_growing();
    rj_builder_printf(&monitor->hosts, "%s,%s", own_name, config->http_hosts);

    enum rj_err err = plan->http.port != 0 ? rj_http_create(&plan->http, identity_of(monitor),
                                                            serve, monitor, &monitor->http)
                                           : RJ_OK;
    if (err != RJ_OK) {
        rj_monitor_destroy(monitor);
        return err;
    }
    *out = monitor;
    return RJ_OK;
}

void rj_monitor_destroy(struct rj_monitor *monitor)
{
    if (monitor != NULL) {
        rj_http_destroy(monitor->http);
        rj_builder_fini(&monitor->hosts);
        (void)pthread_rwlock_destroy(&monitor->lock);
        free(monitor);
    }
}

enum rj_err rj_monitor_attach(struct rj_monitor *monitor, struct rj_dataplane *dataplane,
                              rj_collect_fn *more, void *context)
{
    const struct rj_config *config = monitor->config;
    enum rj_err err = rj_pulse_create(dataplane, config->metrics_stall_timeout,
                                      &monitor->plan->control_cpus, &monitor->pulse);
    if (err != RJ_OK) {
        return err;
    }
    monitor->dataplane = dataplane;
    monitor->attachments++;
    monitor->is_replicated = rj_plant_is_replicated(&dataplane->plant);
    monitor->more = more;
    monitor->more_context = context;
    rj_ledger_init(&monitor->ledger, config->metrics_max_names, rj_clock_mono_ns());
    monitor->phase = SERVING;
    if (monitor->plan->telemetry) {
        rj_telemetry_serve(collect, monitor);
    }
    return RJ_OK;
}

void rj_monitor_detach(struct rj_monitor *monitor)
{
    struct rj_errands *errands = &monitor->dataplane->plant.errands;
    monitor->phase = STOPPING;
    rj_errands_hurry(errands, true);
    if (monitor->plan->telemetry) {
        rj_telemetry_serve(NULL, NULL);
    }
    (void)pthread_rwlock_wrlock(&monitor->lock);
    rj_errands_hurry(errands, false);
    rj_pulse_destroy(monitor->pulse);
    rj_ledger_fini(&monitor->ledger);
    leave(monitor);
}

void rj_monitor_note(struct rj_monitor *monitor, const char *doing)
{
    monitor->doing = doing;
}

void rj_monitor_renew(struct rj_monitor *monitor)
{
    if (monitor->http != NULL && monitor->plan->https) {
        rj_http_renew(monitor->http, identity_of(monitor));
    }
}

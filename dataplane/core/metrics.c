#include "dataplane/core/metrics.h"

#include <stdio.h>

#include "dataplane/core/core.h"
#include "dataplane/core/latency.h"
#include "dataplane/core/roster_report.h"
#include "dataplane/core/traffic.h"
#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/protocols.h"
#include "store/os/clock.h"

/* The idle ratio covers the time since an earlier reading that is at least this old. */
#define IDLE_WINDOW_NS RJ_NS_PER_S

static bool count_request(void *context, struct rj_station *at, struct rj_request *req)
{
    (void)context;
    struct rj_stopwatch *stopwatch = &at->plant->stopwatches[at->number];
    uint64_t count = rj_counter_read(&at->requests[req->row->number]) + 1;
    rj_counter_set(&at->requests[req->row->number], count);
    req->timed = count >= stopwatch->next[req->row->number];
    if (RJ_UNLIKELY(req->timed)) {
        rj_latency_begin(stopwatch, req, count);
    }
    return true;
}

static void count_failure(void *context, struct rj_station *at, struct rj_request *req)
{
    (void)context;
    if (req->failed) {
        rj_counter_add(&at->failures[req->row->number], 1);
    }
}

const struct rj_hook rj_metrics_hook = {.before = count_request, .after = count_failure};

static void put_labelled(struct rj_sample_sink *sink, const char *name, const char *help,
                         struct rj_label label, double value)
{
    sink->take(sink, &(struct rj_sample){name, help, {label}, value});
}

static uint64_t sum_for_row(const struct rj_plant *plant, size_t counters_at,
                            const struct rj_row *row)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < plant->io_count + plant->dispatcher_count; i++) {
        const struct rj_station *at =
            i < plant->io_count ? rj_io_station(plant->ios[i])
                                : rj_dispatcher_station(plant->dispatchers[i - plant->io_count]);
        sum += rj_counter_read((const struct rj_counter *)((const char *)at + counters_at) +
                               row->number);
    }
    return sum;
}

static void put_by_row(const struct rj_plant *plant, struct rj_sample_sink *sink, const char *name,
                       const char *help, size_t counters_at)
{
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        const struct rj_row *row = NULL;
        for (unsigned index = 0; (row = (*each)->row(index)) != NULL; index++) {
            uint64_t sum = sum_for_row(plant, counters_at, row);
            if (sum > 0) {
                put_labelled(sink, name, help, (struct rj_label){"request", row->name},
                             (double)sum);
            }
        }
    }
}

static uint64_t sum_over_ios(const struct rj_plant *plant, size_t counter_at)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < plant->io_count; i++) {
        const char *counters = (const char *)rj_io_counters(plant->ios[i]);
        sum += rj_counter_read((const struct rj_counter *)(counters + counter_at));
    }
    return sum;
}

static void put_connections(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    rj_sample_put(sink, "ramjet_connections", "Open connections.",
                  rj_admission_count(plant->admission));
#define X(member, name, help) \
    rj_sample_put(sink, name, help, sum_over_ios(plant, offsetof(struct rj_io_counters, member)));
    RJ_IO_COUNTERS(X)
#undef X
#define X(constant, label)                                      \
    put_labelled(sink, "ramjet_connections_closed_total",       \
                 "Connections that ended or were turned away.", \
                 (struct rj_label){"reason", label},            \
                 (double)sum_over_ios(                          \
                     plant, offsetof(struct rj_io_counters, closed[RJ_CLOSE_##constant])));
    RJ_CLOSE_REASONS(X)
#undef X
}

static double busy_seconds(struct rj_core *core)
{
    return (double)rj_counter_read(&core->busy_ns) / RJ_NS_PER_S;
}

static double sleeps(struct rj_core *core)
{
    return (double)rj_counter_read(&core->sleeps);
}

static double idle_ratio(struct rj_core *core)
{
    (void)pthread_mutex_lock(&core->dataplane->lock);
    uint64_t now_ns = rj_clock_mono_ns();
    uint64_t busy_ns = rj_counter_read(&core->busy_ns);
    uint64_t elapsed_ns = rj_max(now_ns - core->earlier.at_ns, 1);
    double busy = (double)rj_min(busy_ns - core->earlier.busy_ns, elapsed_ns) / (double)elapsed_ns;
    if (now_ns - core->later.at_ns >= IDLE_WINDOW_NS) {
        core->earlier = core->later;
        core->later = (struct rj_busy_reading){now_ns, busy_ns};
    }
    (void)pthread_mutex_unlock(&core->dataplane->lock);
    return 1 - busy;
}

static void put_by_core(struct rj_dataplane *dataplane, struct rj_sample_sink *sink,
                        const char *name, const char *help, double (*figure)(struct rj_core *core))
{
    for (unsigned i = 0; i < dataplane->plant.settings.core_count; i++) {
        char number[16];
        (void)snprintf(number, sizeof number, "%u", i);
        put_labelled(sink, name, help, (struct rj_label){"core", number},
                     figure(&dataplane->cores[i]));
    }
}

static void put_depth(struct rj_sample_sink *sink, const char *ring, unsigned to, unsigned depth)
{
    char number[16];
    (void)snprintf(number, sizeof number, "%u", to);
    sink->take(sink, &(struct rj_sample){
                         .name = "ramjet_ring_depth",
                         .help = "Messages in the rings that lead to one dispatcher or I/O role.",
                         .labels = {{"ring", ring}, {"to", number}},
                         .value = depth,
                     });
}

static void put_rings(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    for (unsigned to = 0; to < plant->dispatcher_count; to++) {
        unsigned inbound = 0;
        unsigned between = 0;
        for (unsigned from = 0; from < plant->io_count; from++) {
            inbound += rj_link_depth(rj_plant_inbound(plant, from, to));
        }
        for (unsigned from = 0; from < plant->dispatcher_count; from++) {
            between += rj_link_depth(rj_plant_between(plant, from, to));
        }
        put_depth(sink, "inbound", to, inbound);
        put_depth(sink, "between", to, between);
    }
    for (unsigned to = 0; to < plant->io_count; to++) {
        unsigned outbound = 0;
        for (unsigned from = 0; from < plant->dispatcher_count; from++) {
            outbound += rj_link_depth(rj_plant_outbound(plant, from, to));
        }
        put_depth(sink, "outbound", to, outbound);
    }
}

void rj_dataplane_collect(struct rj_dataplane *dataplane, struct rj_sample_sink *sink)
{
    const struct rj_plant *plant = &dataplane->plant;
    put_connections(plant, sink);
    if (dataplane->port != NULL) {
        rj_port_collect(dataplane->port, sink);
    }
#define X(member, name, help) \
    put_by_row(plant, sink, name, help, offsetof(struct rj_station, member));
    RJ_STATION_ROW_COUNTERS(X)
#undef X
    uint64_t parked = 0;
    for (unsigned i = 0; i < plant->dispatcher_count; i++) {
        parked += rj_dispatcher_parked_count(plant->dispatchers[i]);
    }
    rj_sample_put(sink, "ramjet_requests_parked", "Long polls that wait for a message.", parked);
    put_by_core(dataplane, sink, "ramjet_core_busy_seconds_total",
                "Time in turns that did work; spinning and sleeping are idle.", busy_seconds);
    put_by_core(dataplane, sink, "ramjet_core_idle_ratio",
                "The share of time without work, over the last second or two.", idle_ratio);
    put_by_core(dataplane, sink, "ramjet_core_sleeps_total", "Times that a core went to sleep.",
                sleeps);
    put_rings(plant, sink);
    rj_latency_collect(plant, sink);
    rj_traffic_collect(plant, sink);
    rj_protocols_collect(plant, sink);
    rj_roster_report_collect(plant, sink);
}

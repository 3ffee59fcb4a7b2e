#include "perf/load/net_dpdk.h"

#include <inttypes.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>
#include <rte_pause.h>
#include <rte_string_fns.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#include "codec/base/number.h"
#include "dataplane/dpdk/transport.h"
#include "perf/load/net_streams.h"
#include "store/os/clock.h"
#include "store/os/report.h"

#define RECEIVE_BYTES (8 * RJ_MIB)
#define SPARE_CONNECTIONS 2048 /* For readers, and for the name server. */
#define MAX_EAL_ARGUMENTS 64
/* When we leave, net_memif unmaps the peer's rings whether or not a core is reading them. After
 * this much silence the peer's cores are napping. */
#define PARTING_NS (20 * RJ_NS_PER_MS)

struct dpdk_net {
    struct rj_net_streams streams;
    struct rj_doorbell bell; /* Nobody listens. */
    struct rj_port *port;
    uint64_t spin_ns;
};

/* The port's reports have no context of their own. */
static struct rj_problem port_problem;

static void take_report(enum rj_level level, const char *message)
{
    if (level == RJ_ERROR) {
        rj_problem_set(&port_problem, "%s", message);
    } else if (level == RJ_WARNING) {
        (void)fprintf(stderr, "ramjet-perf: %s\n", message);
    }
}

static bool pass_on_report(struct rj_problem *problem)
{
    return rj_problem_set(problem, "%s", port_problem.text);
}

/* The kernel finishes a disk write on a worker thread, which a load that only spins would starve
 * for a whole scheduler tick. */
static void idle(struct rj_net_streams *streams, uint64_t now_ns, uint64_t deadline_ns)
{
    struct dpdk_net *dpdk = RJ_CONTAINER_OF(streams, struct dpdk_net, streams);
    if (now_ns - streams->worked_ns < dpdk->spin_ns) {
        rte_pause();
        return;
    }
    uint64_t wake_ns =
        rj_min(deadline_ns, streams->transport->prepare_sleep(streams->transport, now_ns));
    struct timespec wake = {(time_t)(wake_ns / RJ_NS_PER_S), (long)(wake_ns % RJ_NS_PER_S)};
    (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
}

static bool read_settings(const struct rj_load_options *options, struct rj_port_settings *out,
                          struct rj_problem *problem)
{
    const struct rj_load_port *port = &options->port;
    *out = (struct rj_port_settings){
        .mtu = (unsigned)port->mtu,
        .cores = 1,
        .offloads = true,
        .max_connections = (uint32_t)options->connections + SPARE_CONNECTIONS,
        .receive_bytes = RECEIVE_BYTES,
    };
    if (rte_strscpy(out->device, port->device, sizeof out->device) < 0) {
        return rj_problem_set(problem, "--dpdk-device takes at most %zu characters",
                              sizeof out->device - 1);
    }
    const char *slash = strchr(port->address, '/');
    int32_t bits = 0;
    if (slash == NULL || !rj_number_parse_i32(rj_slice_of_text(slash + 1), &bits) ||
        rj_address_parse(rj_slice_of(port->address, (size_t)(slash - port->address)),
                         &out->address) != RJ_OK) {
        return rj_problem_set(problem,
                              "--dpdk-address takes an address and prefix such as 192.0.2.2/24, "
                              "not \"%s\"",
                              port->address);
    }
    out->prefix_bits = (unsigned)bits;
    if (port->gateway != NULL &&
        rj_address_parse(rj_slice_of_text(port->gateway), &out->gateway) != RJ_OK) {
        return rj_problem_set(problem, "--dpdk-gateway takes an IPv4 address, not \"%s\"",
                              port->gateway);
    }
    return rj_port_check(out) == RJ_OK || pass_on_report(problem);
}

static bool start_eal(const char *given, uint64_t memory_bytes, struct rj_problem *problem)
{
    char text[1024];
    char *arguments[MAX_EAL_ARGUMENTS + 1];
    int count = 0;
    int bytes = snprintf(
        text, sizeof text,
        "ramjet-perf --no-shconf --no-telemetry --log-level=*:error --lcores=0@%d -m%" PRIu64 " %s",
        sched_getcpu(), memory_bytes / RJ_MIB, given != NULL ? given : "--no-huge --no-pci");

    char *rest = text;
    while ((arguments[count] = strtok_r(rest, " \t", &rest)) != NULL && count < MAX_EAL_ARGUMENTS) {
        count++;
    }
    if (bytes >= (int)sizeof text || arguments[count] != NULL) {
        return rj_problem_set(problem, "--dpdk-eal-args is too long");
    }
    (void)rte_openlog_stream(stderr);
    return rte_eal_init(count, arguments) >= 0 ||
           rj_problem_set(problem, "cannot start DPDK's environment: %s", rte_strerror(rte_errno));
}

static bool open_port(struct dpdk_net *dpdk, const struct rj_port_settings *settings,
                      uint64_t timeout_ns, struct rj_problem *problem)
{
    struct rj_doorbell *bell = &dpdk->bell;
    if (rj_port_open(settings, &dpdk->port) != RJ_OK ||
        rj_port_attach(dpdk->port, &bell) != RJ_OK) {
        return pass_on_report(problem);
    }
    uint64_t deadline_ns = rj_clock_read().mono_ns + timeout_ns;
    while (!rj_port_link_is_up(dpdk->port)) {
        if (!rj_clock_nap_before(deadline_ns)) {
            return rj_problem_set(problem, "the link of %s did not come up", settings->device);
        }
    }
    /* Without interrupts it needs no reactor. */
    return rj_dpdk_create(dpdk->port, 0, NULL, &rj_net_stream_events, NULL,
                          &dpdk->streams.transport) == RJ_OK ||
           pass_on_report(problem);
}

static void dpdk_destroy(struct rj_net *net)
{
    struct dpdk_net *dpdk = RJ_CONTAINER_OF(net, struct dpdk_net, streams.net);
    rj_net_streams_fini(&dpdk->streams);
    if (dpdk->streams.transport != NULL) {
        dpdk->streams.transport->destroy(dpdk->streams.transport);
        for (uint64_t end_ns = rj_clock_read().mono_ns + PARTING_NS; rj_clock_nap_before(end_ns);) {
        }
    }
    rj_port_close(dpdk->port);
    (void)rte_eal_cleanup();
    free(dpdk);
}

struct rj_net *rj_net_create_dpdk(const struct rj_load_options *options, struct rj_problem *problem)
{
    (void)prctl(PR_SET_TIMERSLACK, 1UL); /* By default a nap may last 50 us longer. */
    rj_report_redirect(take_report);

    struct rj_port_settings settings;
    if (!read_settings(options, &settings, problem) ||
        !start_eal(options->port.eal_args, rj_port_memory_bytes(&settings), problem)) {
        return NULL;
    }
    struct dpdk_net *dpdk = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *dpdk);
    if (dpdk == NULL) {
        rj_problem_set(problem, "out of memory");
        return NULL;
    }
    *dpdk = (struct dpdk_net){.spin_ns = options->port.spin_ns};
    if (!rj_net_streams_init(&dpdk->streams, problem)) {
        free(dpdk);
        return NULL;
    }
    dpdk->streams.net.destroy = dpdk_destroy;
    dpdk->streams.idle = idle;
    if (!open_port(dpdk, &settings, options->timeout_ns, problem)) {
        dpdk_destroy(&dpdk->streams.net);
        return NULL;
    }
    return &dpdk->streams.net;
}

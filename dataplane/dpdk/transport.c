/* Joins one core's TCP stack to its share of a port. */
#include <stdlib.h>
#include <sys/random.h>

#include "codec/base/assert.h"
#include "dataplane/dpdk/internal.h"
#include "store/os/clock.h"
#include "store/os/report.h"

#define MAX_HALF_OPEN 1024U
/* How long the end of the transport waits for peers to acknowledge the ends of its streams. */
#define LINGER_NS (200 * RJ_NS_PER_MS)

static struct rj_dpdk *dpdk_of(struct rj_transport *transport)
{
    return RJ_CONTAINER_OF(transport, struct rj_dpdk, stack.transport);
}

static unsigned step(struct rj_transport *transport, uint64_t now_ns)
{
    struct rj_dpdk *dpdk = dpdk_of(transport);

    dpdk->now_ns = now_ns;
    rj_dpdk_wake(dpdk);
    rj_dpdk_receive(dpdk);
    unsigned count = dpdk->arrival_count;
    dpdk->arrival_count = 0;
    if (count > 0) {
        dpdk->busy_ns = now_ns;
    }
    unsigned done = rj_tcp_step(dpdk->stack.tcp, dpdk->arrivals, count, now_ns);
    rj_dpdk_forward_strays(dpdk);

    uint32_t announcements = atomic_load_explicit(&dpdk->port->announcements, memory_order_relaxed);
    if (RJ_UNLIKELY(announcements != dpdk->announcements) && dpdk->core == 0) {
        dpdk->announcements = announcements;
        rj_tcp_announce(dpdk->stack.tcp);
    }
    return done + rj_dpdk_relay(dpdk);
}

static void finish_turn(struct rj_transport *transport)
{
    struct rj_dpdk *dpdk = dpdk_of(transport);
    rj_tcp_transmit(dpdk->stack.tcp);
    rj_dpdk_flush(dpdk);
}

static uint64_t prepare_sleep(struct rj_transport *transport, uint64_t now_ns)
{
    struct rj_dpdk *dpdk = dpdk_of(transport);
    uint64_t deadline_ns = rj_tcp_deadline_ns(dpdk->stack.tcp);
    return deadline_ns <= now_ns ? now_ns : rj_min(deadline_ns, rj_dpdk_sleep(dpdk, now_ns));
}

/* No kernel outlives this process to finish what it has sent. A core goes on until all are done,
 * because it may read and send for the others. */
static void linger(struct rj_dpdk *dpdk)
{
    struct rj_transport *transport = &dpdk->stack.transport;
    uint64_t first_turn_ns = dpdk->now_ns;
    uint64_t began_ns = rj_clock_mono_ns();

    transport->stop_listening(transport);
    for (bool done = false;;) {
        bool all_done = done && atomic_load(&dpdk->port->serving) == 0;
        (void)step(transport, first_turn_ns + (rj_clock_mono_ns() - began_ns));
        finish_turn(transport);
        if (!done && !rj_tcp_lingers(dpdk->stack.tcp)) {
            done = true;
            atomic_fetch_sub(&dpdk->port->serving, 1);
        } else if (all_done || !rj_clock_nap_before(began_ns + LINGER_NS)) {
            return;
        }
    }
}

static void destroy(struct rj_transport *transport)
{
    struct rj_dpdk *dpdk = dpdk_of(transport);

    linger(dpdk);
    rj_dpdk_sleep_fini(dpdk);
    rj_tcp_destroy(dpdk->stack.tcp);
    rte_pktmbuf_free_bulk(dpdk->departures, dpdk->departure_count);
    RJ_ASSERT(dpdk->held == 0);
    /* The next thread with this lcore's id may never touch the pool. */
    rte_mempool_cache_flush(NULL, dpdk->port->pool);
    free(dpdk);
}

static enum rj_err create_stack(struct rj_dpdk *dpdk, const struct rj_stream_events *events,
                                void *context)
{
    struct rj_port *port = dpdk->port;
    /* Half-open and closing connections come on top of the user's. */
    uint32_t spare = 2 * MAX_HALF_OPEN;
    struct rj_tcp_settings settings = {
        .interface = port->interface,
        .max_connections =
            (uint32_t)rj_min(port->settings.max_connections, UINT32_MAX - spare) + spare,
        .max_half_open = MAX_HALF_OPEN,
        .copy_bytes = port->settings.receive_bytes,
        .link = &dpdk->link,
        .neighbours = &port->neighbours,
        .counters = dpdk->counters,
        .events = events,
        .context = context,
    };
    if (getrandom(settings.key, sizeof settings.key, 0) != sizeof settings.key) {
        return RJ_ERR_SYSTEM;
    }
    return rj_tcp_create(&settings, &dpdk->stack);
}

enum rj_err rj_dpdk_create(struct rj_port *port, unsigned core, struct rj_reactor *reactor,
                           const struct rj_stream_events *events, void *context,
                           struct rj_transport **out)
{
    RJ_ASSERT(core < port->settings.cores);
    struct rj_dpdk *dpdk = malloc(sizeof *dpdk);
    enum rj_err err = RJ_ERR_NO_MEMORY;
    if (dpdk != NULL) {
        *dpdk = (struct rj_dpdk){
            .link = {.max_offload_bytes = core < port->queue_cores ? port->max_offload_bytes : 0,
                     .open = rj_dpdk_open,
                     .send = rj_dpdk_send,
                     .owns = port->settings.cores > 1 ? rj_dpdk_owns : NULL,
                     .steer = rj_dpdk_steer},
            .port = port,
            .counters = &port->counters[core],
            .core = core,
            .next_queue = core,
            .refused_since_ns = RJ_NEVER,
            .reactor = reactor,
        };
        err = create_stack(dpdk, events, context);
    }
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "cannot set up TCP on the DPDK port: %s", rj_err_text(err));
        free(dpdk);
        return err;
    }
    atomic_fetch_add(&port->serving, 1);
    rj_dpdk_sleep_init(dpdk);
    *out = &dpdk->stack.transport;
    (*out)->step = step;
    (*out)->finish_turn = finish_turn;
    (*out)->prepare_sleep = prepare_sleep;
    (*out)->destroy = destroy;
    return RJ_OK;
}

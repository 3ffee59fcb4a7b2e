/* Watches a port's link, and reports its figures. Asking a NIC for its link can take milliseconds,
 * so that happens on a thread of its own and never on a core. */
#include "dataplane/dpdk/internal.h"
#include "store/os/report.h"

#define TICK_MS 100
/* A switch may not forward at once after the link comes up, so the announcement is repeated. */
#define SECOND_ANNOUNCEMENT_TICK 20

static void tick(struct rj_port *port)
{
    struct rte_eth_link link = {0};

    pthread_mutex_lock(&port->control_lock);
    int result = rte_eth_link_get_nowait(port->id, &link);
    pthread_mutex_unlock(&port->control_lock);
    bool up = result == -ENOTSUP || (result == 0 && link.link_status == RTE_ETH_LINK_UP);
    if (up != atomic_exchange(&port->link_up, up)) {
        rj_report(up ? RJ_INFO : RJ_WARNING, "the DPDK port's link is %s", up ? "up" : "down");
    }
    port->ticks_up = up ? port->ticks_up + (port->ticks_up <= SECOND_ANNOUNCEMENT_TICK) : 0;
    if (port->ticks_up == 1 || port->ticks_up == SECOND_ANNOUNCEMENT_TICK) {
        atomic_fetch_add(&port->announcements, 1);
        rj_doorbell_ring(port->cores[0].bell);
    }
    uint64_t conflicts = 0;
    for (unsigned core = 0; core < port->settings.cores; core++) {
        conflicts += rj_counter_read(&port->counters[core].drops[RJ_DROP_ADDRESS_CONFLICT]);
    }
    if (conflicts > 0 && !port->conflict_reported) {
        char address[RJ_ADDRESS_TEXT_BYTES];
        port->conflict_reported = true;
        rj_report(RJ_WARNING, "another host claims the DPDK port's address, %s",
                  rj_address_format_ip(&port->settings.address, address));
    }
}

static void *monitor(void *argument)
{
    struct rj_port *port = argument;
    while (!atomic_load(&port->stopping)) {
        tick(port);
        rj_doorbell_wait(&port->stop_bell, TICK_MS);
        rj_doorbell_reset(&port->stop_bell);
    }
    return NULL;
}

enum rj_err rj_port_monitor_start(struct rj_port *port)
{
    atomic_store(&port->stopping, false);
    tick(port);
    if (rj_doorbell_init(&port->stop_bell) == RJ_OK) {
        port->monitored = pthread_create(&port->monitor, NULL, monitor, port) == 0;
        if (port->monitored) {
            return RJ_OK;
        }
        rj_doorbell_fini(&port->stop_bell);
    }
    rj_report(RJ_ERROR, "cannot start the thread that watches the DPDK port's link");
    return RJ_ERR_SYSTEM;
}

void rj_port_monitor_stop(struct rj_port *port)
{
    if (port->monitored) {
        atomic_store(&port->stopping, true);
        rj_doorbell_ring(&port->stop_bell);
        pthread_join(port->monitor, NULL);
        port->monitored = false;
        rj_doorbell_fini(&port->stop_bell);
    }
}

bool rj_port_link_is_up(const struct rj_port *port)
{
    return atomic_load(&port->link_up);
}

void rj_port_collect(struct rj_port *port, struct rj_sample_sink *sink)
{
    struct rte_eth_stats stats = {0};
    pthread_mutex_lock(&port->control_lock);
    (void)rte_eth_stats_get(port->id, &stats);
    pthread_mutex_unlock(&port->control_lock);

    const struct {
        const char *name;
        const char *help;
        uint64_t value;
    } figures[] = {
        {"ramjet_port_link_up", "1 while the link is up.", rj_port_link_is_up(port)},
        {"ramjet_port_queues", "Pairs of queues in use.", port->queues},
        {"ramjet_port_buffers", "Packet buffers.", port->pool->size},
        {"ramjet_port_buffers_used", "Packet buffers that the device, a ring or a stream holds.",
         rte_mempool_in_use_count(port->pool)},
        {"ramjet_port_received_packets_total", "Packets that the device received.", stats.ipackets},
        {"ramjet_port_received_bytes_total", "Bytes that the device received.", stats.ibytes},
        {"ramjet_port_sent_packets_total", "Packets that the device sent.", stats.opackets},
        {"ramjet_port_sent_bytes_total", "Bytes that the device sent.", stats.obytes},
        {"ramjet_port_missed_packets_total", "Packets lost to a full queue.", stats.imissed},
        {"ramjet_port_receive_errors_total", "Packets that arrived damaged.", stats.ierrors},
        {"ramjet_port_send_errors_total", "Packets that the device failed to send.", stats.oerrors},
        {"ramjet_port_buffer_failures_total", "Times that the device found no free buffer.",
         stats.rx_nombuf},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(figures); i++) {
        struct rj_sample sample = {
            .name = figures[i].name, .help = figures[i].help, .value = (double)figures[i].value};
        sink->take(sink, &sample);
    }
    rj_tcp_counters_collect(port->counters, port->settings.cores, sink);
}

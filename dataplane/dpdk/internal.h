/* What the files of the DPDK transport share. Only they include this.
 *
 * Core N reads the RX queues N, N + cores, and so on, and sends on TX queue N. A core beyond the
 * queues gets its packets from the others through rings, and sends through core N % queues. */
#pragma once
#include <rte_ethdev.h>
#include <rte_ring.h>

#include "dataplane/dpdk/device.h"
#include "dataplane/dpdk/steering.h"
#include "dataplane/dpdk/transport.h"
#include "dataplane/tcp/tcp.h"

#define RJ_DPDK_BURST 32U
#define RJ_DPDK_RX_BATCH 128U
#define RJ_DPDK_TX_SLOTS 256U

struct rj_port_core {
    struct rj_doorbell *bell;
    struct rte_ring *inbound[RJ_PORT_MAX_CORES]; /* From each other core that has queues. */
    struct rte_ring *outbound;                   /* Only on a core that has none. */
};

struct rj_port {
    struct rj_port_settings settings;
    struct rj_tcp_interface interface;
    const struct rj_driver *driver;
    uint16_t id;
    uint16_t queues;
    unsigned queue_cores; /* The cores that have queues. */
    struct rte_mempool *pool;
    uint32_t held_limit; /* Packets that one core's streams may hold. */
    bool started;
    bool rx_checksums;
    bool tx_checksums;
    bool interrupts;
    uint32_t max_offload_bytes;

    _Atomic bool link_up;
    _Atomic uint32_t announcements; /* Core 0 announces our address each time that this grows. */
    _Atomic unsigned serving;       /* Transports that are not yet done with the port. */

    struct rj_doorbell stop_bell;
    _Atomic bool stopping;
    pthread_t monitor;
    bool monitored;
    pthread_mutex_t control_lock; /* A driver's control calls must not run in parallel. */
    /* A NIC may keep all its queues' interrupts in one mask, where a lost update would leave a core
     * asleep. It is not the lock above, which is held for milliseconds. */
    pthread_mutex_t interrupt_lock;
    unsigned ticks_up;
    bool conflict_reported;

    struct rj_port_core cores[RJ_PORT_MAX_CORES];
    struct rj_tcp_counters counters[RJ_PORT_MAX_CORES];
    struct rj_steering steering;
    struct rj_neighbours neighbours;
};

/* The private area of each mbuf. */
struct rj_dpdk_packet {
    struct rj_packet packet;
    struct rj_dpdk *holder;
};

/* One core's transport. */
struct rj_dpdk {
    struct rj_tcp_transport stack;
    struct rj_tcp_link link;
    struct rj_port *port;
    struct rj_tcp_counters *counters;
    unsigned core;
    uint64_t now_ns;
    uint64_t busy_ns; /* When a packet last came or left. */
    uint32_t announcements;

    uint32_t held; /* Received packets that are not yet released. */
    unsigned first_source;
    unsigned next_queue;
    unsigned arrival_count;
    struct rj_packet *arrivals[RJ_DPDK_RX_BATCH];
    unsigned stray_count;
    struct rj_dpdk_stray {
        struct rte_mbuf *mbuf;
        unsigned core;
    } strays[RJ_DPDK_RX_BATCH];

    struct rte_mbuf *opened;
    uint64_t refused_since_ns; /* The device has taken nothing since, or RJ_NEVER. */
    unsigned first_sender;
    unsigned departure_count;
    uint32_t unoffered_bytes;
    struct rte_mbuf *departures[RJ_DPDK_TX_SLOTS];

    struct rj_reactor *reactor;
    struct rj_completion interrupt;
    int epoll_fd; /* Holds the interrupts of the core's queues, or -1. */
    bool watching;
    bool enabled;
};

static inline struct rj_dpdk *rj_dpdk_of_link(struct rj_tcp_link *link)
{
    return RJ_CONTAINER_OF(link, struct rj_dpdk, link);
}

static inline void rj_dpdk_drop(struct rj_dpdk *dpdk, struct rte_mbuf **mbufs, unsigned count,
                                enum rj_tcp_drop reason)
{
    rte_pktmbuf_free_bulk(mbufs, count);
    rj_counter_add(&dpdk->counters->drops[reason], count);
}

/* setup.c */

/* Takes a port whose device is found, and starts it. A failure is reported. */
RJ_MUST_USE enum rj_err rj_port_start(struct rj_port *port);
/* Undoes as much as rj_port_start did. */
void rj_port_stop(struct rj_port *port);

/* monitor.c */

RJ_MUST_USE enum rj_err rj_port_monitor_start(struct rj_port *port);
void rj_port_monitor_stop(struct rj_port *port);

/* receive.c */

/* Adds to `arrivals` what the queues and rings hold. */
void rj_dpdk_receive(struct rj_dpdk *dpdk);
/* Passes on what the stack has steered away. */
void rj_dpdk_forward_strays(struct rj_dpdk *dpdk);
bool rj_dpdk_owns(struct rj_tcp_link *link, uint64_t flow);
void rj_dpdk_steer(struct rj_tcp_link *link, struct rj_packet *packet, uint64_t flow);

/* transmit.c */

uint8_t *rj_dpdk_open(struct rj_tcp_link *link, bool control);
void rj_dpdk_send(struct rj_tcp_link *link, const struct rj_tcp_link_frame *frame);
/* Takes over the frames of the cores that send through this one, and returns their number. */
unsigned rj_dpdk_relay(struct rj_dpdk *dpdk);
/* Offers the device what is waiting. */
void rj_dpdk_flush(struct rj_dpdk *dpdk);

/* sleep.c */

void rj_dpdk_sleep_init(struct rj_dpdk *dpdk);
void rj_dpdk_sleep_fini(struct rj_dpdk *dpdk);
/* When the core must look for packets again, or RJ_NEVER when they will wake it. */
uint64_t rj_dpdk_sleep(struct rj_dpdk *dpdk, uint64_t now_ns);
void rj_dpdk_wake(struct rj_dpdk *dpdk);

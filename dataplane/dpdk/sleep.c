/* Lets a core sleep: until an RX interrupt where the device has them, and otherwise in naps. */
#include <liburing.h>
#include <poll.h>
#include <rte_epoll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "dataplane/dpdk/internal.h"

/* A nap is a fraction of the time that the port has been quiet, so it adds little to any wait. */
#define NAPS_PER_QUIET_SPELL 8
#define MIN_NAP_NS (20 * RJ_NS_PER_US)
#define MAX_NAP_NS RJ_NS_PER_MS

static bool has_queues(const struct rj_dpdk *dpdk)
{
    return dpdk->core < dpdk->port->queue_cores;
}

/* Whether it succeeded for each of the core's queues. */
static bool for_each_queue(struct rj_dpdk *dpdk, int (*call)(struct rj_dpdk *dpdk, uint16_t queue))
{
    bool all = true;
    for (unsigned queue = dpdk->core; queue < dpdk->port->queues;
         queue += dpdk->port->settings.cores) {
        all &= call(dpdk, (uint16_t)queue) == 0;
    }
    return all;
}

static int attach(struct rj_dpdk *dpdk, uint16_t queue)
{
    return rte_eth_dev_rx_intr_ctl_q(dpdk->port->id, queue, dpdk->epoll_fd, RTE_INTR_EVENT_ADD,
                                     NULL);
}

static int detach(struct rj_dpdk *dpdk, uint16_t queue)
{
    return rte_eth_dev_rx_intr_ctl_q(dpdk->port->id, queue, dpdk->epoll_fd, RTE_INTR_EVENT_DEL,
                                     NULL);
}

static int set_interrupt(struct rj_port *port, uint16_t queue, bool on)
{
    if (port->driver->always_wakes) {
        return 0;
    }
    pthread_mutex_lock(&port->interrupt_lock);
    int result = on ? rte_eth_dev_rx_intr_enable(port->id, queue)
                    : rte_eth_dev_rx_intr_disable(port->id, queue);
    pthread_mutex_unlock(&port->interrupt_lock);
    return result;
}

static int enable(struct rj_dpdk *dpdk, uint16_t queue)
{
    return set_interrupt(dpdk->port, queue, true);
}

static int disable(struct rj_dpdk *dpdk, uint16_t queue)
{
    return set_interrupt(dpdk->port, queue, false);
}

static void on_interrupt(struct rj_completion *completion, int32_t result, uint32_t flags)
{
    struct rj_dpdk *dpdk = RJ_CONTAINER_OF(completion, struct rj_dpdk, interrupt);
    struct rte_epoll_event events[RJ_DPDK_BURST];

    (void)result;
    (void)flags;
    dpdk->watching = false;
    (void)rte_epoll_wait(dpdk->epoll_fd, events, RJ_COUNT_OF(events), 0); /* Clears them. */
}

void rj_dpdk_sleep_init(struct rj_dpdk *dpdk)
{
    dpdk->interrupt.done = on_interrupt;
    dpdk->epoll_fd = -1;
    if (!dpdk->port->interrupts || !has_queues(dpdk)) {
        return;
    }
    dpdk->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (dpdk->epoll_fd >= 0 && !(for_each_queue(dpdk, attach) && for_each_queue(dpdk, enable) &&
                                 for_each_queue(dpdk, disable))) {
        rj_dpdk_sleep_fini(dpdk);
    }
}

void rj_dpdk_sleep_fini(struct rj_dpdk *dpdk)
{
    if (dpdk->epoll_fd < 0) {
        return;
    }
    rj_dpdk_wake(dpdk);
    if (dpdk->watching) {
        rj_reactor_cancel(dpdk->reactor, &dpdk->interrupt);
    }
    while (dpdk->watching) {
        (void)rj_reactor_poll(dpdk->reactor);
    }
    (void)for_each_queue(dpdk, detach);
    (void)close(dpdk->epoll_fd);
    dpdk->epoll_fd = -1;
}

uint64_t rj_dpdk_sleep(struct rj_dpdk *dpdk, uint64_t now_ns)
{
    /* A device that was backed up may have left frames in the rings, and no doorbell tells of them.
     */
    if (rj_dpdk_relay(dpdk) > 0) {
        return now_ns;
    }
    if (dpdk->departure_count > 0) {
        return now_ns + MIN_NAP_NS;
    }
    if (!has_queues(dpdk)) {
        return RJ_NEVER; /* Whoever fills a ring rings the doorbell. */
    }
    if (dpdk->epoll_fd >= 0) {
        dpdk->enabled = true;
        if (for_each_queue(dpdk, enable)) {
            if (!dpdk->watching) {
                dpdk->watching = true;
                io_uring_prep_poll_add(rj_reactor_stage(dpdk->reactor, &dpdk->interrupt),
                                       dpdk->epoll_fd, POLLIN);
            }
            /* What came before the interrupt was enabled raises none. */
            rj_dpdk_receive(dpdk);
            return dpdk->arrival_count > 0 ? now_ns : RJ_NEVER;
        }
    }
    uint64_t quiet_ns = now_ns - rj_min(dpdk->busy_ns, now_ns);
    return now_ns + rj_min(rj_max(quiet_ns / NAPS_PER_QUIET_SPELL, MIN_NAP_NS), MAX_NAP_NS);
}

void rj_dpdk_wake(struct rj_dpdk *dpdk)
{
    if (dpdk->enabled) {
        dpdk->enabled = false;
        (void)for_each_queue(dpdk, disable);
    }
}

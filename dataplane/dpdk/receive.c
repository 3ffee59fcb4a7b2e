/* Brings a core its packets, from the device and from the cores that they reached by mistake. */
#include "dataplane/dpdk/internal.h"

/* A whole batch of jumbo frames would leave the core's cache before it is decoded. */
#define BATCH_BYTES (192 * RJ_KIB)

static struct rte_mbuf *mbuf_of(struct rj_dpdk_packet *packet)
{
    return (struct rte_mbuf *)(void *)packet - 1;
}

static void count_held(struct rj_dpdk *dpdk, int change)
{
    dpdk->held += (uint32_t)change;
    dpdk->link.scarce = dpdk->held > dpdk->port->held_limit;
}

static void recycle(struct rj_input *input)
{
    struct rj_dpdk_packet *packet = RJ_CONTAINER_OF(input, struct rj_dpdk_packet, packet.input);
    count_held(packet->holder, -1);
    rte_pktmbuf_free_seg(mbuf_of(packet));
}

/* A device's doubt is settled in software, because some flag good packets as bad. */
static bool is_verified(const struct rj_port *port, const struct rte_mbuf *mbuf)
{
    const uint64_t mask = RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK;
    return port->rx_checksums &&
           (mbuf->ol_flags & mask) == (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD);
}

static void admit(struct rj_dpdk *dpdk, struct rte_mbuf *mbuf)
{
    if (RJ_UNLIKELY(mbuf->nb_segs > 1)) {
        rj_dpdk_drop(dpdk, &mbuf, 1, RJ_DROP_OVERSIZED);
        return;
    }
    /* Some devices strip a tag unasked. */
    if (RJ_UNLIKELY(mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) && rte_vlan_insert(&mbuf) != 0) {
        rj_dpdk_drop(dpdk, &mbuf, 1, RJ_DROP_OTHER_VLAN);
        return;
    }
    struct rj_dpdk_packet *packet = rte_mbuf_to_priv(mbuf);
    packet->holder = dpdk;
    packet->packet = (struct rj_packet){
        .input = {.data = rte_pktmbuf_mtod(mbuf, uint8_t *),
                  .bytes = mbuf->data_len,
                  .holders = 1,
                  .recycle = recycle},
        .verified = is_verified(dpdk->port, mbuf),
    };
    count_held(dpdk, 1);
    dpdk->arrivals[dpdk->arrival_count++] = &packet->packet;
}

/* Vector drivers return nothing for less than a burst. */
static bool has_room(const struct rj_dpdk *dpdk, size_t bytes)
{
    return dpdk->arrival_count + RJ_DPDK_BURST <= RJ_DPDK_RX_BATCH && bytes < BATCH_BYTES;
}

static void read_queues(struct rj_dpdk *dpdk)
{
    const struct rj_port *port = dpdk->port;
    unsigned queue = dpdk->next_queue;
    size_t bytes = 0;

    do {
        struct rte_mbuf *mbufs[RJ_DPDK_BURST];
        if (!has_room(dpdk, bytes)) {
            break;
        }
        for (unsigned count = RJ_DPDK_BURST; count == RJ_DPDK_BURST && has_room(dpdk, bytes);) {
            count = rte_eth_rx_burst(port->id, (uint16_t)queue, mbufs, RJ_DPDK_BURST);
            for (unsigned i = 0; i < count; i++) {
                bytes += mbufs[i]->pkt_len;
                admit(dpdk, mbufs[i]);
            }
        }
        queue += port->settings.cores;
        queue = queue < port->queues ? queue : dpdk->core;
    } while (queue != dpdk->next_queue);
    dpdk->next_queue = queue;
    dpdk->stack.transport.cut_short = bytes >= BATCH_BYTES;
}

static void read_ring(struct rj_dpdk *dpdk, struct rte_ring *ring)
{
    void *mbufs[RJ_DPDK_RX_BATCH];
    unsigned count =
        rte_ring_sc_dequeue_burst(ring, mbufs, RJ_DPDK_RX_BATCH - dpdk->arrival_count, NULL);
    for (unsigned i = 0; i < count; i++) {
        admit(dpdk, mbufs[i]);
    }
}

void rj_dpdk_receive(struct rj_dpdk *dpdk)
{
    const struct rj_port *port = dpdk->port;
    unsigned source = dpdk->first_source;

    /* Each source is first in turn, so that a busy one cannot starve the others. */
    do {
        if (source == dpdk->core) {
            read_queues(dpdk);
        } else {
            read_ring(dpdk, port->cores[dpdk->core].inbound[source]);
        }
        source = source + 1 < port->queue_cores ? source + 1 : 0;
    } while (source != dpdk->first_source);
    dpdk->first_source = source + 1 < port->queue_cores ? source + 1 : 0;
}

bool rj_dpdk_owns(struct rj_tcp_link *link, uint64_t flow)
{
    struct rj_dpdk *dpdk = rj_dpdk_of_link(link);
    return rj_steering_core_of_flow(&dpdk->port->steering, flow) == dpdk->core;
}

void rj_dpdk_steer(struct rj_tcp_link *link, struct rj_packet *packet, uint64_t flow)
{
    struct rj_dpdk *dpdk = rj_dpdk_of_link(link);
    count_held(dpdk, -1);
    dpdk->strays[dpdk->stray_count++] = (struct rj_dpdk_stray){
        .mbuf = mbuf_of(RJ_CONTAINER_OF(packet, struct rj_dpdk_packet, packet)),
        .core = rj_steering_core_of_flow(&dpdk->port->steering, flow),
    };
}

void rj_dpdk_forward_strays(struct rj_dpdk *dpdk)
{
    while (dpdk->stray_count > 0) {
        unsigned core = dpdk->strays[0].core;
        struct rte_mbuf *mbufs[RJ_DPDK_RX_BATCH];
        unsigned count = 0;
        unsigned others = 0;
        for (unsigned i = 0; i < dpdk->stray_count; i++) {
            if (dpdk->strays[i].core == core) {
                mbufs[count++] = dpdk->strays[i].mbuf;
            } else {
                dpdk->strays[others++] = dpdk->strays[i];
            }
        }
        dpdk->stray_count = others;

        struct rj_port_core *owner = &dpdk->port->cores[core];
        unsigned taken =
            rte_ring_sp_enqueue_burst(owner->inbound[dpdk->core], (void **)mbufs, count, NULL);
        rj_counter_add(&dpdk->counters->figures[RJ_TCP_STEERED], taken);
        rj_dpdk_drop(dpdk, mbufs + taken, count - taken, RJ_DROP_STEERING_FULL);
        rj_doorbell_ring(owner->bell);
    }
}

/* Finishes the stack's frames, in software or by offloads, and feeds them to the device. */
#include <rte_ip.h>
#include <rte_tcp.h>

#include "dataplane/dpdk/internal.h"

/* A device that takes nothing for this long has no link, and frames must not pile up behind it. */
#define PATIENCE_NS (100 * RJ_NS_PER_MS)

/* Frames leave once there are this many bytes of them, so that the device and the peer work on
 * those while the next are made. */
#define EARLY_FLUSH_BYTES (16 * RJ_KIB)

static unsigned offer(struct rj_dpdk *dpdk)
{
    struct rj_port *port = dpdk->port;
    struct rte_ring *outbound = port->cores[dpdk->core].outbound;

    if (outbound == NULL) {
        return rte_eth_tx_burst(port->id, (uint16_t)dpdk->core, dpdk->departures,
                                (uint16_t)dpdk->departure_count);
    }
    unsigned taken =
        rte_ring_sp_enqueue_burst(outbound, (void **)dpdk->departures, dpdk->departure_count, NULL);
    rj_doorbell_ring(port->cores[dpdk->core % port->queue_cores].bell);
    return taken;
}

void rj_dpdk_flush(struct rj_dpdk *dpdk)
{
    if (dpdk->departure_count == 0) {
        return;
    }
    dpdk->unoffered_bytes = 0;
    unsigned gone = offer(dpdk);
    if (gone > 0) {
        dpdk->refused_since_ns = RJ_NEVER;
        dpdk->busy_ns = dpdk->now_ns;
    } else if (dpdk->refused_since_ns == RJ_NEVER) {
        dpdk->refused_since_ns = dpdk->now_ns;
    } else if (dpdk->now_ns - dpdk->refused_since_ns > PATIENCE_NS) {
        gone = dpdk->departure_count;
        rj_dpdk_drop(dpdk, dpdk->departures, gone, RJ_DROP_TRANSMIT_FAILED);
    }
    dpdk->departure_count -= gone;
    memmove(dpdk->departures, dpdk->departures + gone,
            dpdk->departure_count * sizeof dpdk->departures[0]);
}

static bool has_slot(struct rj_dpdk *dpdk, unsigned slots)
{
    if (dpdk->departure_count >= slots || dpdk->unoffered_bytes >= EARLY_FLUSH_BYTES) {
        rj_dpdk_flush(dpdk);
    }
    return dpdk->departure_count < slots;
}

/* Streams get one burst of the slots, and control frames all. */
uint8_t *rj_dpdk_open(struct rj_tcp_link *link, bool control)
{
    struct rj_dpdk *dpdk = rj_dpdk_of_link(link);

    if (!has_slot(dpdk, control ? RJ_DPDK_TX_SLOTS : RJ_DPDK_BURST)) {
        return NULL;
    }
    dpdk->opened = rte_pktmbuf_alloc(dpdk->port->pool);
    return dpdk->opened != NULL ? rte_pktmbuf_mtod(dpdk->opened, uint8_t *) : NULL;
}

/* Only a frame for the device to cut up needs more than one buffer. */
static bool append_payload(struct rte_mbuf *first, const struct rj_tcp_link_frame *frame)
{
    size_t left = frame->payload_bytes;

    first->data_len = frame->written_bytes;
    first->pkt_len = frame->written_bytes + frame->payload_bytes;
    for (struct rte_mbuf *last = first;; last = last->next) {
        size_t bytes = rj_min(left, rte_pktmbuf_tailroom(last));
        rj_output_cursor_read(frame->payload, rte_pktmbuf_mtod(last, uint8_t *) + last->data_len,
                              bytes);
        last->data_len += (uint16_t)bytes;
        left -= bytes;
        if (RJ_LIKELY(left == 0)) {
            return true;
        }
        last->next = rte_pktmbuf_alloc(first->pool);
        if (last->next == NULL) {
            frame->payload->skip += left;
            return false;
        }
        first->nb_segs++;
    }
}

static bool ask_for_offloads(const struct rj_dpdk *dpdk, struct rte_mbuf *mbuf,
                             const struct rj_tcp_link_frame *frame)
{
    struct rte_ipv4_hdr *ip =
        rte_pktmbuf_mtod_offset(mbuf, struct rte_ipv4_hdr *, frame->ip_offset);
    struct rte_tcp_hdr *tcp = (struct rte_tcp_hdr *)(ip + 1);

    mbuf->l2_len = frame->ip_offset;
    mbuf->l3_len = RJ_IPV4_HEADER_BYTES;
    mbuf->l4_len = frame->written_bytes - frame->ip_offset - RJ_IPV4_HEADER_BYTES;
    mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_CKSUM;
    if (frame->payload_bytes > frame->mss) {
        mbuf->ol_flags |= RTE_MBUF_F_TX_TCP_SEG;
        mbuf->tso_segsz = frame->mss;
    }
    ip->hdr_checksum = 0;
    tcp->cksum = rte_ipv4_phdr_cksum(ip, mbuf->ol_flags);
    return rte_eth_tx_prepare(dpdk->port->id, (uint16_t)dpdk->core, &mbuf, 1) == 1;
}

void rj_dpdk_send(struct rj_tcp_link *link, const struct rj_tcp_link_frame *frame)
{
    struct rj_dpdk *dpdk = rj_dpdk_of_link(link);
    struct rte_mbuf *mbuf = dpdk->opened;
    bool whole = append_payload(mbuf, frame);

    if (whole && frame->ip_offset != 0) {
        /* Only a queue's own core may prepare frames for it. */
        if (dpdk->port->tx_checksums && dpdk->core < dpdk->port->queue_cores) {
            whole = ask_for_offloads(dpdk, mbuf, frame);
        } else {
            rj_tcp_checksum_fill(rte_pktmbuf_mtod(mbuf, uint8_t *) + frame->ip_offset);
        }
    }
    if (RJ_LIKELY(whole)) {
        dpdk->unoffered_bytes += mbuf->pkt_len;
        dpdk->departures[dpdk->departure_count++] = mbuf;
    } else {
        rj_dpdk_drop(dpdk, &mbuf, 1, RJ_DROP_TRANSMIT_FAILED);
    }
}

/* They get no more of the slots than this core's own streams do, so that neither starves. */
static unsigned relay_from(struct rj_dpdk *dpdk, struct rte_ring *ring)
{
    unsigned relayed = 0;
    while (relayed < RJ_DPDK_TX_SLOTS && !rte_ring_empty(ring) && has_slot(dpdk, RJ_DPDK_BURST)) {
        unsigned count =
            rte_ring_sc_dequeue_burst(ring, (void **)dpdk->departures + dpdk->departure_count,
                                      RJ_DPDK_BURST - dpdk->departure_count, NULL);
        dpdk->departure_count += count;
        relayed += count;
    }
    return relayed;
}

unsigned rj_dpdk_relay(struct rj_dpdk *dpdk)
{
    const struct rj_port *port = dpdk->port;
    if (dpdk->core >= port->queue_cores || port->queue_cores == port->settings.cores) {
        return 0;
    }
    unsigned senders = (port->settings.cores - 1 - dpdk->core) / port->queue_cores;
    unsigned relayed = 0;

    dpdk->first_sender++;
    for (unsigned i = 0; i < senders; i++) {
        unsigned core = dpdk->core + (1 + (dpdk->first_sender + i) % senders) * port->queue_cores;
        relayed += relay_from(dpdk, port->cores[core].outbound);
    }
    return relayed;
}

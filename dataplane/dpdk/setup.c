/* Fits a port to what its device can do: queues, offloads, RSS, buffers and rings. */
#include <inttypes.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_pool_ops.h>
#include <stdio.h>

#include "codec/base/endian.h"
#include "dataplane/dpdk/internal.h"
#include "store/os/report.h"

#define DESCRIPTORS 2048U
#define POOL_CACHE_MBUFS 256U
/* Each core's cache, its batch, and the frames that wait for the device, in chains or in a ring. */
#define WORKING_MBUFS 2048U
#define MIN_HELD_MBUFS 64U
/* AF_XDP takes 256 bytes of a buffer, and some NICs round its size down to a whole KiB. */
#define BUFFER_SLACK_BYTES (256U + RJ_MAX_ETHERNET_HEADER_BYTES + RTE_ETHER_CRC_LEN)
#define POOL_OVERHEAD_BYTES 192U /* For each mbuf: its header, padding and place in the ring. */
#define EAL_SPARE_BYTES (16 * RJ_MIB)
#define SMALL_PAGE_BYTES (4 * RJ_KIB)
#define RING_SLOTS_PER_CORE 2048U
#define MIN_RING_SLOTS 256U
#define DEFAULT_RSS_TABLE_SIZE 128U
#define DEFAULT_RSS_KEY_BYTES 40U
#define MAX_RSS_TABLE_SIZE 2048U
#define MAX_OFFLOAD_BYTES (60 * RJ_KIB)

#define RX_CHECKSUMS (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_TCP_CKSUM)
#define TX_CHECKSUMS (RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM)
#define TX_SEGMENTS (RTE_ETH_TX_OFFLOAD_TCP_TSO | RTE_ETH_TX_OFFLOAD_MULTI_SEGS)

#define PRIVATE_BYTES RTE_ALIGN(sizeof(struct rj_dpdk_packet), RTE_CACHE_LINE_SIZE)

/* A frame always fits one buffer, so that its payload can be handed over where it lies. */
static uint32_t buffer_bytes(const struct rj_port_settings *settings)
{
    return (uint32_t)rj_max(rj_align_up(settings->mtu + BUFFER_SLACK_BYTES, RJ_KIB), 2 * RJ_KIB);
}

static uint32_t mbuf_bytes(const struct rj_port_settings *settings)
{
    return sizeof(struct rte_mbuf) + PRIVATE_BYTES + RTE_PKTMBUF_HEADROOM + buffer_bytes(settings);
}

static uint32_t held_limit(const struct rj_port_settings *settings)
{
    return (uint32_t)rj_max(settings->receive_bytes / mbuf_bytes(settings), MIN_HELD_MBUFS);
}

static uint32_t inbound_slots(unsigned queue_cores)
{
    return rte_align32pow2((uint32_t)rj_max(RING_SLOTS_PER_CORE / queue_cores, MIN_RING_SLOTS));
}

/* Streams are held to their limit, so the rest is always there for the device and for ACKs. */
static uint32_t pool_mbufs(const struct rj_port_settings *settings, unsigned queues)
{
    unsigned queue_cores = (unsigned)rj_min(queues, settings->cores);
    uint32_t in_rings = queue_cores * (settings->cores - 1) * inbound_slots(queue_cores);
    return queues * 2 * DESCRIPTORS + in_rings +
           settings->cores * (held_limit(settings) + WORKING_MBUFS);
}

static uint64_t memory_bytes(const struct rj_port_settings *settings, unsigned queues)
{
    uint64_t each_bytes = mbuf_bytes(settings) + POOL_OVERHEAD_BYTES;
    return rj_align_up(pool_mbufs(settings, queues) * each_bytes + EAL_SPARE_BYTES, RJ_MIB);
}

static unsigned planned_queues(const struct rj_port_settings *settings)
{
    return (unsigned)rj_max(settings->queues, settings->cores);
}

uint64_t rj_port_memory_bytes(const struct rj_port_settings *settings)
{
    return memory_bytes(settings, planned_queues(settings));
}

uint64_t rj_port_small_page_bytes(const struct rj_port_settings *settings)
{
    uint64_t unused_bytes = SMALL_PAGE_BYTES - rj_min(mbuf_bytes(settings), SMALL_PAGE_BYTES);
    return rj_align_up(pool_mbufs(settings, planned_queues(settings)) * unused_bytes, RJ_MIB);
}

static enum rj_err choose_queues(struct rj_port *port, const struct rte_eth_dev_info *info)
{
    const struct rj_port_settings *settings = &port->settings;
    uint64_t most = rj_min(info->max_rx_queues, info->max_tx_queues);
    uint64_t queues = rj_min(settings->queues ? settings->queues : settings->cores, most);

    if (port->driver->queues == RJ_QUEUES_ALL) {
        queues = most;
    } else if (port->driver->queues == RJ_QUEUES_AGREED && settings->queues == 0) {
        queues = 1;
    }
    if (queues == 0) {
        rj_report(RJ_ERROR, "DPDK device %s has no queues", rte_dev_name(info->device));
        return RJ_ERR_UNSUPPORTED;
    }
    port->queues = (uint16_t)queues;
    port->queue_cores = (unsigned)rj_min(queues, settings->cores);
    return RJ_OK;
}

static bool has_all(uint64_t capabilities, uint64_t wanted)
{
    return (capabilities & wanted) == wanted;
}

static void choose_offloads(struct rj_port *port, const struct rte_eth_dev_info *info,
                            struct rte_eth_conf *conf)
{
    /* net_tap's offloads are slower software, and its TSO refuses a full-sized segment. */
    bool wanted = port->settings.offloads && !port->driver->copies;

    port->rx_checksums = wanted && has_all(info->rx_offload_capa, RX_CHECKSUMS);
    port->tx_checksums = wanted && has_all(info->tx_offload_capa, TX_CHECKSUMS);
    conf->rxmode.offloads = port->rx_checksums ? RX_CHECKSUMS : 0;
    conf->txmode.offloads = port->tx_checksums ? TX_CHECKSUMS : 0;
    if (port->tx_checksums && has_all(info->tx_offload_capa, TX_SEGMENTS) &&
        info->tx_desc_lim.nb_seg_max > 2) {
        conf->txmode.offloads |= TX_SEGMENTS;
        /* The headers take some of the first buffer. */
        uint64_t chain_bytes =
            (info->tx_desc_lim.nb_seg_max - 1U) * (uint64_t)buffer_bytes(&port->settings);
        port->max_offload_bytes = (uint32_t)rj_min(chain_bytes, MAX_OFFLOAD_BYTES);
    }
}

static void choose_rss(struct rj_port *port, const struct rte_eth_dev_info *info,
                       struct rte_eth_conf *conf)
{
    bool has_table = info->reta_size > 0 && info->reta_size <= MAX_RSS_TABLE_SIZE;
    rj_steering_init(&port->steering, port->interface.ip, port->settings.cores,
                     has_table ? info->reta_size : DEFAULT_RSS_TABLE_SIZE);

    if (port->queues > 1 && info->flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_TCP &&
        info->hash_key_size <= RJ_RSS_MAX_KEY_BYTES) {
        conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf->rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){
            .rss_key = port->steering.key,
            .rss_key_len = info->hash_key_size ? info->hash_key_size : DEFAULT_RSS_KEY_BYTES,
            .rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_TCP,
        };
    }
}

/* False when the device keeps a table of its own, which only makes for more steering. */
static bool load_rss_table(const struct rj_port *port)
{
    struct rte_eth_rss_reta_entry64 table[MAX_RSS_TABLE_SIZE / RTE_ETH_RETA_GROUP_SIZE] = {0};

    for (unsigned entry = 0; entry < port->steering.table_size; entry++) {
        struct rte_eth_rss_reta_entry64 *group = &table[entry / RTE_ETH_RETA_GROUP_SIZE];
        unsigned core = rj_steering_core_of_entry(&port->steering, entry);
        group->mask |= UINT64_C(1) << (entry % RTE_ETH_RETA_GROUP_SIZE);
        group->reta[entry % RTE_ETH_RETA_GROUP_SIZE] = (uint16_t)(core % port->queues);
    }
    return rte_eth_dev_rss_reta_update(port->id, table, (uint16_t)port->steering.table_size) == 0;
}

static struct rte_mempool *create_pool(const struct rj_port *port, int socket)
{
    const struct rj_port_settings *settings = &port->settings;
    struct rte_pktmbuf_pool_private layout = {
        .mbuf_data_room_size = (uint16_t)(RTE_PKTMBUF_HEADROOM + buffer_bytes(settings)),
        .mbuf_priv_size = PRIVATE_BYTES,
    };
    /* Buffers that hardware never sees may straddle small pages, which packs them tightly and lets
     * jumbo frames do without huge pages. */
    bool loose = port->driver->copies && !rte_eal_has_hugepages();
    char name[RTE_MEMPOOL_NAMESIZE];
    (void)snprintf(name, sizeof name, "ramjet_port_%u", port->id);

    struct rte_mempool *pool = rte_mempool_create_empty(
        name, pool_mbufs(settings, port->queues), mbuf_bytes(settings), POOL_CACHE_MBUFS,
        sizeof layout, socket, loose ? RTE_MEMPOOL_F_NO_IOVA_CONTIG : 0);
    if (pool == NULL) {
        return NULL;
    }
    rte_pktmbuf_pool_init(pool, &layout);
    if (rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), NULL) != 0 ||
        rte_mempool_populate_default(pool) < 0) {
        rte_mempool_free(pool);
        return NULL;
    }
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    return pool;
}

static bool create_ring(struct rte_ring **ring, unsigned slots, int socket)
{
    *ring =
        rte_zmalloc_socket(NULL, (size_t)rte_ring_get_memsize(slots), RTE_CACHE_LINE_SIZE, socket);
    return *ring != NULL &&
           rte_ring_init(*ring, "ramjet", slots, RING_F_SP_ENQ | RING_F_SC_DEQ) == 0;
}

static bool create_rings(struct rj_port *port, int socket)
{
    unsigned slots = inbound_slots(port->queue_cores);

    for (unsigned core = 0; core < port->settings.cores; core++) {
        struct rj_port_core *to = &port->cores[core];
        for (unsigned from = 0; from < port->queue_cores; from++) {
            if (from != core && !create_ring(&to->inbound[from], slots, socket)) {
                return false;
            }
        }
        if (core >= port->queue_cores && !create_ring(&to->outbound, MIN_RING_SLOTS, socket)) {
            return false;
        }
    }
    return true;
}

static enum rj_err create_buffers(struct rj_port *port)
{
    /* Memory without huge pages belongs to no NUMA node in particular. */
    int socket = rte_eal_has_hugepages() ? rte_eth_dev_socket_id(port->id) : SOCKET_ID_ANY;

    port->held_limit = held_limit(&port->settings);
    port->pool = create_pool(port, socket);
    if (port->pool != NULL && create_rings(port, socket)) {
        return RJ_OK;
    }
    rj_report(RJ_ERROR, "cannot find %" PRIu64 " MiB for the DPDK port's buffers; %s",
              memory_bytes(&port->settings, port->queues) / RJ_MIB,
              rte_eal_has_hugepages()
                  ? "reserve more huge pages on the device's NUMA node (dpdk-hugepages.py --setup)"
              : port->driver->copies
                  ? "raise the EAL's -m, and install librte-mempool-ring if it is missing"
                  : "reserve huge pages (dpdk-hugepages.py --setup), and start the EAL with them");
    return RJ_ERR_NO_MEMORY;
}

/* Returns a negative errno, and in `step` what failed. */
static int start_device(const struct rj_port *port, const struct rte_eth_conf *conf,
                        const char **step)
{
    uint16_t rx_descriptors = DESCRIPTORS;
    uint16_t tx_descriptors = DESCRIPTORS;
    unsigned socket = (unsigned)port->pool->socket_id;

    *step = "configure";
    int result = rte_eth_dev_configure(port->id, port->queues, port->queues, conf);
    if (result == 0) {
        *step = "set up the queues of";
        result = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx_descriptors, &tx_descriptors);
    }
    for (uint16_t queue = 0; result == 0 && queue < port->queues; queue++) {
        result = rte_eth_rx_queue_setup(port->id, queue, rx_descriptors, socket, NULL, port->pool);
        if (result == 0) {
            result = rte_eth_tx_queue_setup(port->id, queue, tx_descriptors, socket, NULL);
        }
    }
    if (result == 0) {
        *step = "start";
        result = rte_eth_dev_start(port->id);
    }
    return result;
}

static enum rj_err choose_mtu(const struct rj_port *port, const struct rte_eth_dev_info *info,
                              struct rte_eth_conf *conf)
{
    unsigned mtu = port->settings.mtu;

    conf->rxmode.mtu = port->driver->any_mtu ? (uint32_t)rj_min(mtu, RTE_ETHER_MTU) : mtu;
    uint64_t most = rj_min(info->max_mtu, info->max_rx_pktlen - RTE_ETHER_HDR_LEN);
    if (conf->rxmode.mtu > most) {
        rj_report(RJ_ERROR, "DPDK device %s takes an MTU of at most %" PRIu64 ", not %u",
                  rte_dev_name(info->device), most, mtu);
        return RJ_ERR_UNSUPPORTED;
    }
    return RJ_OK;
}

static void describe(const struct rj_port *port, const char *name, bool rss)
{
    const char *spread = rss && port->queues >= port->settings.cores ? "RSS" : "software";
    rj_report(RJ_INFO,
              "DPDK device %s: queues %u, MTU %u, steering %s, checksums %s, segmentation %s", name,
              port->queues, port->settings.mtu, port->settings.cores > 1 ? spread : "none",
              port->tx_checksums ? "device" : "software",
              port->max_offload_bytes ? "device" : "software");
}

enum rj_err rj_port_start(struct rj_port *port)
{
    struct rte_eth_dev_info info;
    struct rte_ether_addr mac;
    if (rte_eth_dev_info_get(port->id, &info) != 0 || rte_eth_macaddr_get(port->id, &mac) != 0) {
        return rj_device_explain(port->settings.device, "");
    }
    if (!rte_is_valid_assigned_ether_addr(&mac)) {
        rj_report(RJ_ERROR,
                  "DPDK device %s has no MAC address; for a virtual function, assign one "
                  "with ip link set PARENT vf NUMBER mac ADDRESS",
                  rte_dev_name(info.device));
        return RJ_ERR_UNSUPPORTED;
    }
    port->driver = rj_driver_named(info.driver_name);
    port->interface.mac =
        (uint64_t)rj_load_be16(mac.addr_bytes) << 32 | rj_load_be32(mac.addr_bytes + 2);

    bool may_wake = !port->driver->copies || port->driver->always_wakes;
    struct rte_eth_conf conf = {.intr_conf.rxq = port->settings.interrupts && may_wake};
    enum rj_err err = choose_mtu(port, &info, &conf);
    if (err == RJ_OK) {
        err = choose_queues(port, &info);
    }
    if (err == RJ_OK) {
        err = create_buffers(port);
    }
    if (err != RJ_OK) {
        return err;
    }
    choose_offloads(port, &info, &conf);
    choose_rss(port, &info, &conf);

    const char *step;
    int result = start_device(port, &conf, &step);
    /* No capability says whether a NIC has an interrupt for each queue. */
    if (result != 0 && conf.intr_conf.rxq && !port->driver->copies) {
        conf.intr_conf.rxq = 0;
        result = start_device(port, &conf, &step);
    }
    if (result != 0) {
        rj_report(RJ_ERROR, "cannot %s DPDK device %s: %s; it needs %s", step,
                  rte_dev_name(info.device), rte_strerror(-result), port->driver->needs);
        return RJ_ERR_SYSTEM;
    }
    port->started = true;
    port->interrupts = conf.intr_conf.rxq;
    describe(port, rte_dev_name(info.device),
             conf.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS && load_rss_table(port));
    return RJ_OK;
}

void rj_port_stop(struct rj_port *port)
{
    struct rte_eth_dev_info info;
    bool known = rte_eth_dev_info_get(port->id, &info) == 0;

    int result = port->started ? rte_eth_dev_stop(port->id) : 0;
    if (result != 0) {
        /* It cannot be closed either, and may still write to its buffers, so they stay. */
        rj_report(RJ_WARNING, "cannot stop the DPDK port: %s", rte_strerror(-result));
        return;
    }
    (void)rte_eth_dev_close(port->id);
    if (known) {
        (void)rte_dev_remove(info.device);
    }
    for (unsigned core = 0; core < port->settings.cores; core++) {
        for (unsigned from = 0; from < port->queue_cores; from++) {
            rte_free(port->cores[core].inbound[from]);
        }
        rte_free(port->cores[core].outbound);
    }
    rte_mempool_free(port->pool);
}

/* One DPDK device, set up for the I/O cores that share it. Thread: any, once the EAL has started.
 */
#pragma once
#include "codec/base/address.h"
#include "store/base/counter.h"
#include "store/os/doorbell.h"

#define RJ_PORT_MAX_CORES 64
#define RJ_PORT_DEVICE_BYTES 256
#define RJ_PORT_MAX_MTU 9600

struct rj_port_settings {
    /* A PCI address or a virtual device, with any arguments: "0000:3b:00.0" or
     * "net_af_xdp0,iface=veth0". Empty for the only device that the EAL has found. */
    char device[RJ_PORT_DEVICE_BYTES];
    struct rj_address address;
    unsigned prefix_bits;
    struct rj_address gateway; /* No address for none. */
    unsigned mtu;
    unsigned vlan;   /* 0 for none. */
    unsigned cores;  /* Numbered from 0. */
    unsigned queues; /* 0 for as many as suit the device and the cores. */
    bool offloads;   /* Leave checksums and segmentation to a device that can do them. */
    bool interrupts; /* Let a device that can do so wake a sleeping core. Otherwise cores nap. */

    /* For each core. */
    uint32_t max_connections;
    uint64_t receive_bytes; /* Packets that streams may hold. As much again may go to copies. */
};

struct rj_port;

/* What the port takes of the EAL's memory. It needs no EAL. */
uint64_t rj_port_memory_bytes(const struct rj_port_settings *settings);
/* What a NIC's port takes on top of that without huge pages, since no buffer may straddle a page.
 */
uint64_t rj_port_small_page_bytes(const struct rj_port_settings *settings);
/* Reports what is wrong with the settings themselves. It needs no EAL. */
RJ_MUST_USE enum rj_err rj_port_check(const struct rj_port_settings *settings);

/* Probes and starts the device. On failure it reports the cause and the remedy.
 * A process does this once: a closed device loses its link, its tap interface and any arguments
 * that it had from the EAL. */
RJ_MUST_USE enum rj_err rj_port_open(const struct rj_port_settings *settings, struct rj_port **out);
/* Lends the port to a set of cores, which may then create their transports. `bells` has one for
 * each, borrowed until rj_port_detach. A failure is reported. */
RJ_MUST_USE enum rj_err rj_port_attach(struct rj_port *port, struct rj_doorbell *const *bells);
/* Every transport on the port has been destroyed. The link stays up, and frames wait in the device
 * for the next cores. Accepts NULL, and a port that is not attached. */
void rj_port_detach(struct rj_port *port);
/* Detaches first. Accepts NULL.
 * Exit afterwards without rte_eal_cleanup: a net_memif server leaves its socket registered with the
 * EAL's thread, which can then read memory that the clean-up has unmapped. */
void rj_port_close(struct rj_port *port);

/* As of a moment ago. Changes are reported. */
bool rj_port_link_is_up(const struct rj_port *port);
/* The figures of the device, and of the TCP of all its cores. One thread at a time. */
void rj_port_collect(struct rj_port *port, struct rj_sample_sink *sink);

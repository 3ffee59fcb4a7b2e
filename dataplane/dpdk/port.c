/* Checks a port's settings, and opens and closes it. */
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/base/endian.h"
#include "dataplane/dpdk/internal.h"
#include "store/os/report.h"

#define MAX_VLAN 4094

static struct rj_tcp_interface interface_of(const struct rj_port_settings *settings)
{
    return (struct rj_tcp_interface){
        .ip = rj_load_be32(settings->address.ip),
        .netmask = (uint32_t)(UINT64_MAX << (32 - settings->prefix_bits)),
        .gateway = rj_load_be32(settings->gateway.ip),
        .mtu = (uint16_t)settings->mtu,
        .vlan = (uint16_t)settings->vlan,
    };
}

static enum rj_err check_addresses(const struct rj_port_settings *settings)
{
    char address[RJ_ADDRESS_TEXT_BYTES];
    char gateway[RJ_ADDRESS_TEXT_BYTES];

    if (settings->address.ip_bytes != 4 || settings->prefix_bits < 1 ||
        settings->prefix_bits > 32) {
        rj_report(RJ_ERROR, "a DPDK port needs an IPv4 address and prefix, such as 192.0.2.10/24");
        return RJ_ERR_INVALID;
    }
    struct rj_tcp_interface interface = interface_of(settings);
    (void)rj_address_format_ip(&settings->address, address);
    if (!rj_ip_is_host(&interface, interface.ip)) {
        rj_report(RJ_ERROR, "a DPDK port cannot have the address %s/%u, which is not a host's",
                  address, settings->prefix_bits);
        return RJ_ERR_INVALID;
    }
    if (settings->gateway.ip_bytes != 0 &&
        (settings->gateway.ip_bytes != 4 || interface.gateway == interface.ip ||
         (interface.gateway ^ interface.ip) & interface.netmask)) {
        rj_report(RJ_ERROR, "the gateway %s is not another host on the DPDK port's network, %s/%u",
                  rj_address_format_ip(&settings->gateway, gateway), address,
                  settings->prefix_bits);
        return RJ_ERR_INVALID;
    }
    return RJ_OK;
}

enum rj_err rj_port_check(const struct rj_port_settings *settings)
{
    RJ_ASSERT(settings->cores >= 1 && settings->cores <= RJ_PORT_MAX_CORES);
    if (settings->mtu < RJ_MIN_MTU || settings->mtu > RJ_PORT_MAX_MTU) {
        rj_report(RJ_ERROR, "a DPDK port's MTU is from %d to %d, not %u", RJ_MIN_MTU,
                  RJ_PORT_MAX_MTU, settings->mtu);
        return RJ_ERR_INVALID;
    }
    if (settings->vlan > MAX_VLAN) {
        rj_report(RJ_ERROR, "a VLAN is from 1 to %d, not %u", MAX_VLAN, settings->vlan);
        return RJ_ERR_INVALID;
    }
    return check_addresses(settings);
}

enum rj_err rj_port_open(const struct rj_port_settings *settings, struct rj_port **out)
{
    uint16_t id = 0;
    enum rj_err err = rj_port_check(settings);
    if (err == RJ_OK) {
        err = rj_device_find(settings->device, &id);
    }
    if (err != RJ_OK) {
        return err;
    }
    struct rj_port *port = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *port);
    if (port == NULL) {
        rj_report(RJ_ERROR, "cannot open the DPDK port: out of memory");
        return RJ_ERR_NO_MEMORY;
    }
    memset(port, 0, sizeof *port);
    port->settings = *settings;
    port->interface = interface_of(settings);
    port->id = id;
    rj_neighbours_init(&port->neighbours);
    pthread_mutex_init(&port->control_lock, NULL);
    pthread_mutex_init(&port->interrupt_lock, NULL);

    err = rj_port_start(port);
    if (err != RJ_OK) {
        rj_port_close(port);
        return err;
    }
    *out = port;
    return RJ_OK;
}

enum rj_err rj_port_attach(struct rj_port *port, struct rj_doorbell *const *bells)
{
    RJ_ASSERT(!port->monitored);
    for (unsigned core = 0; core < port->settings.cores; core++) {
        port->cores[core].bell = bells[core];
    }
    atomic_store(&port->serving, 0); /* A core that gave up on its peers still counts. */
    return rj_port_monitor_start(port);
}

void rj_port_detach(struct rj_port *port)
{
    if (port != NULL) {
        rj_port_monitor_stop(port);
    }
}

void rj_port_close(struct rj_port *port)
{
    if (port != NULL) {
        rj_port_detach(port);
        rj_port_stop(port);
        rj_neighbours_fini(&port->neighbours);
        pthread_mutex_destroy(&port->interrupt_lock);
        pthread_mutex_destroy(&port->control_lock);
        free(port);
    }
}

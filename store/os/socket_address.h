/* Addresses as the kernel's sockets take and give them. */
#pragma once
#include <netinet/in.h>

#include "codec/base/address.h"

/* The kernel accepts its whole size for either family. */
union rj_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static inline union rj_socket_address rj_socket_address_of(const struct rj_address *address)
{
    union rj_socket_address out = {.v6 = {0}};
    if (address->ip_bytes == sizeof out.v6.sin6_addr) {
        out.v6.sin6_family = AF_INET6;
        out.v6.sin6_port = htons(address->port);
        memcpy(&out.v6.sin6_addr, address->ip, sizeof out.v6.sin6_addr);
    } else {
        out.v4.sin_family = AF_INET;
        out.v4.sin_port = htons(address->port);
        memcpy(&out.v4.sin_addr, address->ip, sizeof out.v4.sin_addr);
    }
    return out;
}

/* An IPv4 peer of an IPv6 socket gets its IPv4 address, so that it has one name everywhere. */
static inline struct rj_address rj_socket_address_read(const union rj_socket_address *address)
{
    struct rj_address out = {.port = ntohs(address->v4.sin_port), .ip_bytes = 4};
    const uint8_t *ip = (const uint8_t *)&address->v4.sin_addr;
    if (address->any.sa_family == AF_INET6) {
        out.ip_bytes = IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr) ? 4 : 16;
        ip = address->v6.sin6_addr.s6_addr + 16 - out.ip_bytes;
    }
    memcpy(out.ip, ip, out.ip_bytes);
    return out;
}

/* Chooses the congestion control of a kernel's TCP socket. */
#pragma once
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "codec/base/address.h"

/* For a socket that is yet to listen at `address` or connect to it. Loopback is never congested,
 * but where the default is BBR, its pacing timers take a quarter to a half of the time of large
 * messages. Reno is always there, and this may fail harmlessly. */
static inline void rj_congestion_choose(int socket, const struct rj_address *address)
{
    if (rj_address_is_loopback(address)) {
        (void)setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    }
}

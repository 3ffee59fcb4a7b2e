/* The kernel's TCP sockets, set up as every part of the broker wants them. Thread: any. */
#pragma once
#include "dataplane/net/transport.h"
#include "store/os/socket_address.h"

/* Both give a socket that blocks, or a negated errno. This one is to be bound or connected to the
 * address. */
int rj_kernel_socket_open(const struct rj_listen_options *options);
/* Waits a moment for a port that is in use. Accepted sockets inherit its options. */
int rj_kernel_socket_listen(const struct rj_listen_options *options);

/* False, with errno, if the peer has reset its connection already. */
RJ_MUST_USE bool rj_kernel_socket_ends(int socket, struct rj_address *local,
                                       struct rj_address *remote);

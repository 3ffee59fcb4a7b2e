/* All that the load generator needs of a network and a clock. Only `connect` and `wait` block. */
#pragma once
#include <sys/uio.h>

#include "codec/client/tls.h"
#include "perf/load/problem.h"

/* Embedded in the user's connection, which stays in place until it is closed. */
struct rj_net_socket {
    uintptr_t handle;
    bool blocked; /* The latest write was cut short. Set by the backend. */
};

struct rj_net {
    /* `address` is "HOST:PORT". */
    bool (*connect)(struct rj_net *net, struct rj_net_socket *socket, const char *address,
                    uint64_t timeout_ns, struct rj_problem *problem);
    void (*close)(struct rj_net *net, struct rj_net_socket *socket);
    /* Both return the bytes moved, perhaps 0, or -1 when the stream has ended or broken. */
    ssize_t (*write)(struct rj_net *net, struct rj_net_socket *socket, struct iovec *pieces,
                     size_t count);
    ssize_t (*read)(struct rj_net *net, struct rj_net_socket *socket, uint8_t *to, size_t bytes);
    /* Sleeps for at most `timeout_ns`, and lists the sockets that can be read, or that were blocked
     * and can be written. It may return early with none. */
    size_t (*wait)(struct rj_net *net, uint64_t timeout_ns, struct rj_net_socket **ready,
                   size_t max_ready);
    struct rj_time (*now)(struct rj_net *net);
    /* Every socket is closed. */
    void (*destroy)(struct rj_net *net);

    struct rj_trust *trust; /* If its user sets this, links on it speak TLS. */
};

/* The backend on the kernel's sockets, or NULL. */
struct rj_net *rj_net_create_kernel(struct rj_problem *problem);

#include "dataplane/net/kernel_socket.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "store/os/congestion.h"

/* A killed process keeps its ports until the kernel has torn down its rings. */
#define PORT_PATIENCE_NS (2 * RJ_NS_PER_S)

static bool set_option(int socket, int level, int name, uint32_t value)
{
    int number = (int)rj_min(value, INT_MAX);
    return setsockopt(socket, level, name, &number, sizeof number) == 0;
}

/* A silent peer that has vanished is found in two minutes, as by the stack in tcp/. */
static bool keep_alive(int socket)
{
    return set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1) &&
           set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60) &&
           set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10) &&
           set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

/* Accepted sockets inherit all of these, which saves system calls for each. */
static bool configure(int socket, int family, const struct rj_listen_options *options)
{
    return set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) &&
           set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1) && keep_alive(socket) &&
           (family != AF_INET6 || set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
           (options->send_buffer_bytes == 0 ||
            set_option(socket, SOL_SOCKET, SO_SNDBUF, options->send_buffer_bytes)) &&
           (options->receive_buffer_bytes == 0 ||
            set_option(socket, SOL_SOCKET, SO_RCVBUF, options->receive_buffer_bytes));
}

static int abandon(int socket)
{
    int error = errno;
    (void)close(socket);
    return -error;
}

int rj_kernel_socket_open(const struct rj_listen_options *options)
{
    int family = rj_socket_address_of(&options->address).any.sa_family;
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -errno;
    }
    rj_congestion_choose(fd, &options->address);
    return configure(fd, family, options) ? fd : abandon(fd);
}

static int try_to_listen(const struct rj_listen_options *options)
{
    union rj_socket_address address = rj_socket_address_of(&options->address);
    int fd = rj_kernel_socket_open(options);
    /* The kernel trims the backlog to net.core.somaxconn. */
    if (fd >= 0 && (bind(fd, &address.any, sizeof address) != 0 || listen(fd, INT_MAX) != 0)) {
        return abandon(fd);
    }
    return fd;
}

int rj_kernel_socket_listen(const struct rj_listen_options *options)
{
    uint64_t deadline_ns = rj_clock_mono_ns() + PORT_PATIENCE_NS;
    int fd = try_to_listen(options);
    while (fd == -EADDRINUSE && rj_clock_nap_before(deadline_ns)) {
        fd = try_to_listen(options);
    }
    return fd;
}

bool rj_kernel_socket_ends(int socket, struct rj_address *local, struct rj_address *remote)
{
    union rj_socket_address ours = {.v6 = {0}};
    union rj_socket_address theirs = {.v6 = {0}};
    if (getsockname(socket, &ours.any, &(socklen_t){sizeof ours}) < 0 ||
        getpeername(socket, &theirs.any, &(socklen_t){sizeof theirs}) < 0) {
        return false;
    }
    *local = rj_socket_address_read(&ours);
    *remote = rj_socket_address_read(&theirs);
    return true;
}

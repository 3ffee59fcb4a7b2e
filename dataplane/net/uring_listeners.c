#include "dataplane/net/uring_listeners.h"

#include <liburing.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/os/clock.h"
#include "store/os/report.h"
#include "store/os/socket_address.h"

/* A killed process keeps its ports until the kernel has torn down its rings. */
#define PORT_PATIENCE_NS (2 * RJ_NS_PER_S)
#define REST_NS (50 * RJ_NS_PER_MS)
#define WARNING_INTERVAL_NS (10 * RJ_NS_PER_S)

struct rj_uring_listener {
    struct rj_completion accepted;
    struct rj_uring_listeners *owner;
    struct rj_uring_listener *next;
    struct rj_listen_options options;
    int socket; /* -1 once it is stopped and the kernel has let go. */
    bool accepting;
    bool stopped;
    int error; /* Why it rests. */
    uint64_t quiet_until_ns;
};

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

/* Nothing is congested within one host, and where the default is BBR, its pacing timers take a
 * quarter of the time of large replies. Reno is always there, and this may fail harmlessly. */
static void forgo_pacing(int socket)
{
    (void)setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}

/* A listening socket, or a negated errno. */
static int open_socket(const struct rj_listen_options *options)
{
    union rj_socket_address address = rj_socket_address_of(&options->address);
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -errno;
    }
    if (rj_address_is_loopback(&options->address)) {
        forgo_pacing(fd);
    }
    /* The kernel trims the backlog to net.core.somaxconn. */
    if (configure(fd, address.any.sa_family, options) &&
        bind(fd, &address.any, sizeof address) == 0 && listen(fd, INT_MAX) == 0) {
        return fd;
    }
    int error = errno;
    (void)close(fd);
    return -error;
}

static const char *remedy_for(int error)
{
    switch (error) {
    case EADDRINUSE:
        return "; stop the process that has the port, or choose another port";
    case EADDRNOTAVAIL:
    case EAFNOSUPPORT:
        return "; set net.bind to an address that this host has";
    case EACCES:
        return "; choose a port from 1024, or grant CAP_NET_BIND_SERVICE";
    case EMFILE:
        return "; raise the limit with ulimit -n, or LimitNOFILE under systemd";
    default:
        return "";
    }
}

static void report_failure(enum rj_level level, const char *action,
                           const struct rj_address *address, int error)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(level, "cannot %s on %s: %s%s", action, rj_address_format(address, text),
              strerror(error), remedy_for(error));
}

static void start_accepting(struct rj_uring_listener *listener)
{
    struct io_uring_sqe *sqe = rj_reactor_stage(listener->owner->reactor, &listener->accepted);
    io_uring_prep_multishot_accept(sqe, listener->socket, NULL, NULL, SOCK_CLOEXEC);
    listener->accepting = true;
}

static void announce(struct rj_uring_listener *listener, int socket)
{
    union rj_socket_address local = {.v6 = {0}};
    union rj_socket_address remote = {.v6 = {0}};
    /* The second fails for a peer that has reset its connection already. */
    if (listener->stopped || getsockname(socket, &local.any, &(socklen_t){sizeof local}) < 0 ||
        getpeername(socket, &remote.any, &(socklen_t){sizeof remote}) < 0) {
        (void)close(socket);
        return;
    }
    struct rj_incoming incoming = {
        .handle = (uintptr_t)socket,
        .listener = listener->options.listener,
        .local = rj_socket_address_read(&local),
        .remote = rj_socket_address_read(&remote),
    };
    listener->owner->events->incoming(listener->owner->context, &incoming);
}

static void close_socket(struct rj_uring_listener *listener)
{
    (void)close(listener->socket);
    listener->socket = -1;
}

static void on_accept(struct rj_completion *completion, int32_t result, uint32_t flags)
{
    struct rj_uring_listener *listener =
        RJ_CONTAINER_OF(completion, struct rj_uring_listener, accepted);
    if (result >= 0) {
        announce(listener, result);
    }
    if (flags & IORING_CQE_F_MORE) {
        return;
    }
    listener->accepting = false;
    if (listener->stopped) {
        close_socket(listener);
    } else if (result >= 0 || result == -ECONNABORTED || result == -EINTR || result == -EAGAIN) {
        start_accepting(listener);
    } else {
        /* Out of descriptors or memory, another try would fail at once. Peers wait in the backlog
         * meanwhile. */
        listener->error = -result;
        listener->owner->resting = true;
    }
}

enum rj_err rj_uring_listeners_add(struct rj_uring_listeners *listeners,
                                   const struct rj_listen_options *options)
{
    struct rj_uring_listener *listener = malloc(sizeof *listener);
    uint64_t deadline_ns = rj_clock_read().mono_ns + PORT_PATIENCE_NS;
    int socket = listener != NULL ? open_socket(options) : -ENOMEM;
    while (socket == -EADDRINUSE && rj_clock_nap_before(deadline_ns)) {
        socket = open_socket(options);
    }
    if (listener == NULL || socket < 0) {
        free(listener);
        report_failure(RJ_ERROR, "listen", &options->address, -socket);
        return socket == -EADDRINUSE ? RJ_ERR_LOCKED : RJ_ERR_SYSTEM;
    }
    *listener = (struct rj_uring_listener){
        .accepted.done = on_accept,
        .owner = listeners,
        .next = listeners->first,
        .options = *options,
        .socket = socket,
    };
    listeners->first = listener;
    start_accepting(listener);
    return RJ_OK;
}

void rj_uring_listeners_stop(struct rj_uring_listeners *listeners)
{
    for (struct rj_uring_listener *each = listeners->first; each != NULL; each = each->next) {
        if (each->stopped) {
            continue;
        }
        each->stopped = true;
        if (each->accepting) {
            (void)shutdown(each->socket, SHUT_RD);
            rj_reactor_cancel(listeners->reactor, &each->accepted);
        } else {
            close_socket(each);
        }
    }
}

void rj_uring_listeners_fini(struct rj_uring_listeners *listeners)
{
    rj_uring_listeners_stop(listeners);
    while (listeners->first != NULL) {
        struct rj_uring_listener *listener = listeners->first;
        while (listener->accepting) {
            (void)rj_reactor_poll(listeners->reactor);
        }
        listeners->first = listener->next;
        free(listener);
    }
}

static void end_rest(struct rj_uring_listener *listener, uint64_t now_ns)
{
    if (now_ns >= listener->quiet_until_ns) {
        listener->quiet_until_ns = now_ns + WARNING_INTERVAL_NS;
        report_failure(RJ_WARNING, "accept connections", &listener->options.address,
                       listener->error);
    }
    start_accepting(listener);
}

uint64_t rj_uring_listeners_tend(struct rj_uring_listeners *listeners, uint64_t now_ns)
{
    if (!listeners->resting) {
        return RJ_NEVER;
    }
    if (now_ns < listeners->retry_at_ns) {
        return listeners->retry_at_ns;
    }
    for (struct rj_uring_listener *each = listeners->first; each != NULL; each = each->next) {
        if (!each->accepting && !each->stopped) {
            end_rest(each, now_ns);
        }
    }
    listeners->resting = false;
    listeners->retry_at_ns = now_ns + REST_NS;
    return RJ_NEVER;
}

#include "dataplane/net/uring_listeners.h"

#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/net/kernel_socket.h"
#include "store/os/report.h"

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
    struct rj_incoming incoming = {.handle = (uintptr_t)socket,
                                   .listener = listener->options.listener};
    if (listener->stopped || !rj_kernel_socket_ends(socket, &incoming.local, &incoming.remote)) {
        (void)close(socket);
        return;
    }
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
    int socket = listener != NULL ? rj_kernel_socket_listen(options) : -ENOMEM;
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

/* Opens the listeners, holds new connections to the limits, and deals them to the I/O roles. */
#include <stdlib.h>

#include "dataplane/io/internal.h"
#include "dataplane/net/turnstile.h"
#include "store/os/report.h"

static_assert(RJ_MAX_LISTENERS <= RJ_TURNSTILE_LISTENERS, "each is counted");

struct newcomer {
    struct rj_letter letter;
    struct rj_incoming incoming;
};

enum rj_err rj_acceptor_listen(struct rj_io *io)
{
    const struct rj_dataplane_settings *settings = &io->plant->settings;
    enum rj_err err = RJ_OK;
    for (unsigned i = 0; err == RJ_OK && i < settings->listener_count; i++) {
        uint64_t mask = settings->listeners[i].io_mask;
        struct rj_transport *transport = rj_io_transport_of(io, i);
        bool listens = transport->portable ? (unsigned)__builtin_ctzll(mask) == io->station.number
                                           : (mask >> io->station.number & 1) != 0;
        if (listens) {
            struct rj_listen_options options = {
                .listener = i,
                .address = settings->listeners[i].bind,
                .send_buffer_bytes = settings->send_buffer_bytes,
                .receive_buffer_bytes = settings->receive_buffer_bytes,
            };
            err = transport->listen(transport, &options);
        }
    }
    return err;
}

static void turn_away(struct rj_io *io, const struct rj_incoming *incoming,
                      enum rj_close_reason reason)
{
    struct rj_transport *transport = rj_io_transport_of(io, incoming->listener);
    rj_counter_add(&io->counters.closed[reason], 1);
    transport->reject(transport, incoming);
}

void rj_acceptor_on_web_stream(void *context, const struct rj_incoming *incoming)
{
    struct rj_io *io = context;
    (void)!rj_connection_open(io, rj_web_transport(io->web), incoming);
}

static enum rj_err open_on_layers(struct rj_io *io, const struct rj_incoming *incoming)
{
    const struct rj_listener_settings *listener =
        &io->plant->settings.listeners[incoming->listener];
    struct rj_transport *transport =
        listener->tls != RJ_TLS_OFF ? io->tls : rj_io_transport_of(io, incoming->listener);
    return listener->service == RJ_SERVICE_WEBSOCKET ? rj_web_take(io->web, transport, incoming)
                                                     : rj_connection_open(io, transport, incoming);
}

void rj_acceptor_release(struct rj_io *io, unsigned listener, const struct rj_address *remote)
{
    rj_admission_leave(io->plant->admission, remote);
    if (io->plant->settings.listeners[listener].max_connections != 0) {
        rj_turnstile_leave(io->plant->turnstile, listener);
    }
}

static void adopt(struct rj_io *io, const struct rj_incoming *incoming)
{
    if (rj_station_is_stopping(&io->station)) {
        turn_away(io, incoming, RJ_CLOSE_STOPPING);
    } else if (open_on_layers(io, incoming) == RJ_OK) {
        return;
    }
    rj_acceptor_release(io, incoming->listener, &incoming->remote);
}

static unsigned deal(struct rj_io *io, unsigned listener)
{
    uint64_t mask = io->plant->settings.listeners[listener].io_mask;
    unsigned number = 0;
    do {
        number = io->next_io[listener]++ % RJ_MAX_CORES;
    } while ((mask >> number & 1) == 0);
    return number;
}

/* NULL, or the limit that keeps it out. */
static const char *admit(struct rj_io *io, const struct rj_incoming *incoming,
                         enum rj_close_reason *reason)
{
    static const char *const limit_names[] = {
        [RJ_OVER_RATE] = "net.max_connection_rate",
        [RJ_OVER_IP_RATE] = "net.max_connection_rate_per_ip",
        [RJ_OVER_LISTENER_RATE] = "its listener's max_connection_rate",
        [RJ_OVER_LISTENER_LIMIT] = "its listener's max_connections",
    };
    struct rj_plant *plant = io->plant;
    enum rj_admission_verdict admitted = rj_admission_enter(plant->admission, &incoming->remote);
    if (admitted != RJ_ADMITTED) {
        bool total = admitted == RJ_OVER_TOTAL_LIMIT;
        *reason = total ? RJ_CLOSE_TOTAL_LIMIT : RJ_CLOSE_IP_LIMIT;
        return total ? "net.max_connections" : "the limit for its address";
    }
    const struct rj_listener_settings *listener = &plant->settings.listeners[incoming->listener];
    struct rj_turnstile_limits limits = {
        .per_s = plant->settings.max_connections_per_s,
        .per_ip_per_s = plant->settings.max_ip_connections_per_s,
        .listener_per_s = listener->max_connections_per_s,
        .listener_connections = listener->max_connections,
    };
    enum rj_turnstile_verdict passed = rj_turnstile_pass(
        plant->turnstile, &limits, incoming->listener, &incoming->remote, io->station.now.mono_ns);
    if (passed != RJ_PASSED) {
        rj_admission_leave(plant->admission, &incoming->remote);
        *reason = passed == RJ_OVER_LISTENER_LIMIT ? RJ_CLOSE_TOTAL_LIMIT : RJ_CLOSE_RATE_LIMIT;
    }
    return limit_names[passed];
}

void rj_acceptor_on_incoming(void *context, const struct rj_incoming *incoming)
{
    struct rj_io *io = context;
    enum rj_close_reason reason = RJ_CLOSE_TOTAL_LIMIT;
    const char *limit = admit(io, incoming, &reason);
    if (limit != NULL) {
        char text[RJ_ADDRESS_TEXT_BYTES];
        rj_report(RJ_WARNING, "refused a connection from %s: %s is reached",
                  rj_address_format(&incoming->remote, text), limit);
        turn_away(io, incoming, reason);
        return;
    }
    struct rj_io *owner = rj_io_transport_of(io, incoming->listener)->portable
                              ? io->plant->ios[deal(io, incoming->listener)]
                              : io;
    struct newcomer *newcomer = owner != io ? malloc(sizeof *newcomer) : NULL;
    if (newcomer == NULL) {
        adopt(io, incoming);
        return;
    }
    newcomer->incoming = *incoming;
    rj_inbox_post(&owner->newcomers, &newcomer->letter);
}

unsigned rj_acceptor_step(struct rj_io *io)
{
    unsigned work = 0;
    for (struct rj_letter *letter = rj_inbox_take(&io->newcomers); letter != NULL; work++) {
        struct newcomer *newcomer = RJ_CONTAINER_OF(letter, struct newcomer, letter);
        letter = letter->next;
        adopt(io, &newcomer->incoming);
        free(newcomer);
    }
    return work;
}

/* Opens the listeners, holds new connections to the limits, and deals them to the I/O roles. */
#include <stdlib.h>

#include "dataplane/io/internal.h"
#include "store/os/report.h"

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

static void adopt(struct rj_io *io, const struct rj_incoming *incoming)
{
    if (rj_station_is_stopping(&io->station)) {
        turn_away(io, incoming, RJ_CLOSE_STOPPING);
    } else if (open_on_layers(io, incoming) == RJ_OK) {
        return;
    }
    rj_admission_leave(io->plant->admission, &incoming->remote);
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

void rj_acceptor_on_incoming(void *context, const struct rj_incoming *incoming)
{
    struct rj_io *io = context;
    enum rj_admission_verdict verdict = rj_admission_enter(io->plant->admission, &incoming->remote);
    if (verdict != RJ_ADMITTED) {
        char text[RJ_ADDRESS_TEXT_BYTES];
        bool total = verdict == RJ_OVER_TOTAL_LIMIT;
        rj_report(RJ_WARNING, "refused a connection from %s: %s is reached",
                  rj_address_format(&incoming->remote, text),
                  total ? "net.max_connections" : "the limit for its address");
        turn_away(io, incoming, total ? RJ_CLOSE_TOTAL_LIMIT : RJ_CLOSE_IP_LIMIT);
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

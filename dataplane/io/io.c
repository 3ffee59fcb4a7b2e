/* The I/O role's life and its turn. */
#include <stdlib.h>

#include "dataplane/core/standing.h"
#include "dataplane/io/internal.h"
#include "dataplane/io/resident.h"
#include "dataplane/protocols.h"
#include "store/os/region.h"

#define INSPECT_EVERY_NS (250 * RJ_NS_PER_MS)
#define INSPECT_WHEN_DRAINING_NS (10 * RJ_NS_PER_MS)
#define FLUSH_AGAIN_NS (50 * RJ_NS_PER_US)
/* A stop waits this long for requests to be answered and replies to be read. */
#define DRAIN_NS (3 * RJ_NS_PER_S)
/* A halt leaves time only for the replies that are on their way from the dispatchers. */
#define HALT_NS (3 * RJ_NS_PER_MS)
#define INSPECT_WHEN_HALTING_NS RJ_NS_PER_MS

/* Steps through the protocols that have a resident. NULL after the last. */
static const struct rj_resident *next_resident(size_t *index)
{
    while (rj_protocols[*index] != NULL && rj_protocols[*index]->resident == NULL) {
        ++*index;
    }
    return rj_protocols[*index] != NULL ? rj_protocols[(*index)++]->resident : NULL;
}

#define EACH_RESIDENT(resident) \
    for (size_t index = 0; ((resident) = next_resident(&index)) != NULL;)

static size_t requests_bytes(const struct rj_io *io)
{
    return io->plant->settings.max_requests * sizeof(struct rj_request);
}

/* One role's requests may fill every role's table, and must leave it credit to read the answers. */
static uint32_t max_calls(const struct rj_plant *plant)
{
    return plant->settings.max_requests / 8 / plant->io_count;
}

static enum rj_err create_web(struct rj_io *io)
{
    struct rj_plant *plant = io->plant;
    struct rj_web_host host = {
        .settings = &plant->settings.web,
        .webs = plant->webs,
        .count = plant->io_count,
        .number = io->station.number,
        .seed = io->station.catalog->by_id.seed,
        .bell = io->newcomers.bell,
        .pool = io->station.pool,
        .admission = plant->admission,
        .offer = rj_acceptor_on_web_stream,
        .context = io,
    };
    enum rj_err err = rj_web_create(&host, &io->web);
    plant->webs[host.number] = io->web;
    return err;
}

enum rj_err rj_io_create(struct rj_plant *plant, unsigned number, struct rj_io **out)
{
    struct rj_io *io = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *io);
    if (io == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *io = (struct rj_io){
        .plant = plant,
        .newcomers.bell = plant->io_bells[number],
        .free_requests = calloc(plant->settings.max_requests, sizeof(struct rj_request *)),
        .give_up_ns = RJ_NEVER,
    };
    TAILQ_INIT(&io->ready);
    STAILQ_INIT(&io->touched);
    TAILQ_INIT(&io->hungry);
    io->requests = rj_region_map(requests_bytes(io), true);
    if (io->requests == NULL || io->free_requests == NULL ||
        rj_station_init(&io->station, plant, number, plant->settings.io_pool_bytes) != RJ_OK ||
        rj_calls_create(max_calls(plant), &io->calls) != RJ_OK || create_web(io) != RJ_OK) {
        rj_io_destroy(io);
        return RJ_ERR_NO_MEMORY;
    }
    *out = io;
    return RJ_OK;
}

void rj_io_abandon(struct rj_io *io)
{
    const struct rj_resident *resident = NULL;
    EACH_RESIDENT(resident)
    {
        resident->abandon(&io->station);
    }
    rj_web_abandon(io->web);
    for (uint32_t i = 0; i < io->used_count; i++) {
        rj_request_clear(&io->requests[i]);
    }
    while (io->connections.first != NULL) {
        rj_connection_destroy((struct rj_connection *)io->connections.first);
    }
}

void rj_io_destroy(struct rj_io *io)
{
    if (io == NULL) {
        return;
    }
    if (io->tls != NULL) {
        io->tls->destroy(io->tls);
    }
    rj_web_destroy(io->web);
    rj_calls_destroy(io->calls);
    rj_station_fini(&io->station);
    rj_region_unmap(io->requests, requests_bytes(io));
    free((void *)io->free_requests);
    free(io);
}

void rj_io_use_dpdk(struct rj_io *io, struct rj_transport *dpdk)
{
    io->dpdk = dpdk;
}

static enum rj_err start_tls(struct rj_io *io)
{
    const struct rj_dataplane_settings *settings = &io->plant->settings;
    for (unsigned i = 0; i < settings->listener_count; i++) {
        io->below_tls[i] =
            (struct rj_tls_listener){rj_io_transport_of(io, i), settings->listeners[i].tls};
    }
    return rj_tls_layer_create(settings->tls, io->below_tls, io->station.pool,
                               settings->receive_bytes, &io->tls);
}

enum rj_err rj_io_start(struct rj_io *io, struct rj_transport *transport, struct rj_time now)
{
    io->transport = transport;
    io->station.now = now;
    enum rj_err err = io->plant->settings.tls != NULL ? start_tls(io) : RJ_OK;
    return err == RJ_OK ? rj_acceptor_listen(io) : err;
}

struct rj_station *rj_io_station(struct rj_io *io)
{
    return &io->station;
}

const struct rj_io_counters *rj_io_counters(const struct rj_io *io)
{
    return &io->counters;
}

static bool is_halting(const struct rj_io *io)
{
    return rj_io_is_draining(io) && atomic_load_explicit(&io->plant->halting, memory_order_relaxed);
}

/* RocketMQ's Java client keeps to one name server for as long as its connection is up, whatever the
 * answers, and version 5 reconnects in the background. So a member that has no route to give keeps
 * no idle connection to its name server, but those of other brokers. */
static bool awaits_routes(const struct rj_connection *conn)
{
    return conn->peer.service == RJ_SERVICE_NAMESERVER && !conn->followed && conn->in_flight == 0 &&
           conn->first_input == NULL && conn->stream.output.bytes == 0 &&
           conn->io->station.now.mono_ns >= conn->active_ns + INSPECT_EVERY_NS;
}

static void inspect_connections(struct rj_io *io)
{
    bool is_lost = rj_plant_is_lost(io->plant);
    uint64_t now_ns = io->station.now.mono_ns;
    uint64_t hungry_at_ns = atomic_load_explicit(&io->plant->hungry_at_ns, memory_order_relaxed);
    bool short_here = !TAILQ_EMPTY(&io->hungry) ||
                      rj_pool_used_bytes(io->station.pool) > io->plant->settings.io_pool_bytes;
    bool short_elsewhere = hungry_at_ns > 0 && now_ns <= hungry_at_ns + INSPECT_EVERY_NS;
    for (struct rj_map_node *node = io->connections.first; node != NULL; node = rj_map_next(node)) {
        struct rj_connection *conn = (struct rj_connection *)node;
        if (now_ns >= io->give_up_ns) {
            rj_connection_close(conn, RJ_CLOSE_STOPPING);
        } else if (rj_io_is_draining(io)) {
            rj_connection_touch(conn);
        } else if (is_lost && awaits_routes(conn)) {
            rj_connection_close(conn, RJ_CLOSE_DISMISSED);
        } else {
            rj_connection_inspect(conn, short_here || short_elsewhere, short_here);
        }
    }
    if (is_halting(io) && now_ns >= io->give_up_ns) {
        rj_web_cut(io->web);
        if (io->tls != NULL) {
            rj_tls_layer_cut(io->tls);
        }
    }
    io->inspected_ns = now_ns;
    rj_pressure_ease(io);
}

static uint64_t inspect_due_ns(const struct rj_io *io)
{
    if (RJ_LIKELY(!rj_io_is_draining(io))) {
        return io->inspected_ns + INSPECT_EVERY_NS;
    }
    return io->inspected_ns + (is_halting(io) ? INSPECT_WHEN_HALTING_NS : INSPECT_WHEN_DRAINING_NS);
}

static void start_draining(struct rj_io *io)
{
    io->give_up_ns = io->station.now.mono_ns + DRAIN_NS;
    rj_web_stop(io->web);
    io->transport->stop_listening(io->transport);
    if (io->dpdk != NULL) {
        io->dpdk->stop_listening(io->dpdk);
    }
    for (struct rj_map_node *node = io->connections.first; node != NULL; node = rj_map_next(node)) {
        rj_connection_drain((struct rj_connection *)node);
    }
}

unsigned rj_io_begin_turn(struct rj_io *io, struct rj_time now)
{
    io->station.now = now;
    if (!rj_io_is_draining(io) && rj_station_is_stopping(&io->station)) {
        start_draining(io);
    }
    if (RJ_UNLIKELY(is_halting(io))) {
        io->give_up_ns = rj_min(io->give_up_ns, now.mono_ns + HALT_NS);
    }
    unsigned work = io->transport->step(io->transport, now.mono_ns) + rj_acceptor_step(io);
    if (io->station.number == 0) {
        work += rj_errands_admit(&io->station);
    }
    if (io->dpdk != NULL) {
        work += io->dpdk->step(io->dpdk, now.mono_ns);
    }
    if (io->tls != NULL) {
        work += io->tls->step(io->tls, now.mono_ns);
    }
    struct rj_transport *web = rj_web_transport(io->web);
    work += web->step(web, now.mono_ns);
    const struct rj_resident *resident = NULL;
    EACH_RESIDENT(resident)
    {
        work += resident->step(&io->station);
    }
    for (struct rj_call call; rj_calls_take_due(io->calls, now.mono_ns, &call); work++) {
        rj_outlet_end_call(io, call.context.pointer, RJ_ERR_TIMEOUT);
    }
    if (now.mono_ns >= inspect_due_ns(io)) {
        inspect_connections(io);
    }
    return work;
}

unsigned rj_io_receive_more(struct rj_io *io)
{
    if (io->dpdk == NULL || !io->dpdk->cut_short) {
        return 0;
    }
    io->dpdk->finish_turn(io->dpdk);
    return io->dpdk->step(io->dpdk, io->station.now.mono_ns);
}

void rj_io_flush_links(struct rj_io *io)
{
    io->unflushed = false;
    for (unsigned to = 0; to < io->station.dispatcher_count; to++) {
        io->unflushed |= !rj_link_flush(rj_plant_inbound(io->plant, io->station.number, to));
    }
}

unsigned rj_io_write(struct rj_io *io)
{
    unsigned work = rj_outlet_step(io);
    if (RJ_UNLIKELY(!TAILQ_EMPTY(&io->hungry))) {
        rj_intake_feed(io);
    }
    rj_pressure_relieve(io);
    for (struct rj_connection *conn; (conn = STAILQ_FIRST(&io->touched)) != NULL; work++) {
        STAILQ_REMOVE_HEAD(&io->touched, touched_line);
        conn->touched = false;
        rj_connection_review(conn);
    }
    rj_io_flush_links(io);
    return work;
}

void rj_io_finish_turn(struct rj_io *io)
{
    io->transport->finish_turn(io->transport);
    if (io->dpdk != NULL) {
        io->dpdk->finish_turn(io->dpdk);
    }
    rj_counter_set(&io->counters.in_flight, io->in_flight);
}

uint64_t rj_io_prepare_sleep(struct rj_io *io, struct rj_time now)
{
    uint64_t deadline_ns = rj_min(io->transport->prepare_sleep(io->transport, now.mono_ns),
                                  rj_calls_deadline_ns(io->calls));
    if (io->dpdk != NULL) {
        deadline_ns = rj_min(deadline_ns, io->dpdk->prepare_sleep(io->dpdk, now.mono_ns));
    }
    if (io->tls != NULL) {
        deadline_ns = rj_min(deadline_ns, io->tls->prepare_sleep(io->tls, now.mono_ns));
    }
    struct rj_transport *web = rj_web_transport(io->web);
    deadline_ns = rj_min(deadline_ns, web->prepare_sleep(web, now.mono_ns));
    const struct rj_resident *resident = NULL;
    EACH_RESIDENT(resident)
    {
        deadline_ns = rj_min(deadline_ns, resident->deadline_ns(&io->station));
    }
    if (io->connections.first != NULL || rj_io_is_draining(io)) {
        deadline_ns = rj_min(deadline_ns, inspect_due_ns(io));
    }
    return io->unflushed ? rj_min(deadline_ns, now.mono_ns + FLUSH_AGAIN_NS) : deadline_ns;
}

bool rj_io_has_stopped(const struct rj_io *io)
{
    /* A connection that has closed is kept until its last request is over. */
    bool served = io->connections.first == NULL;
    const struct rj_resident *resident = NULL;
    EACH_RESIDENT(resident)
    {
        served = served && resident->is_home(&io->station);
    }
    served |= io->station.now.mono_ns >= io->give_up_ns;
    return rj_io_is_draining(io) && served && io->open_count == 0 && io->lent_inputs == 0 &&
           rj_web_is_empty(io->web);
}

void rj_io_finish(struct rj_io *io)
{
    (void)rj_acceptor_step(io);
}

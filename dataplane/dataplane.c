/* Builds the roles and the links between them, and starts and stops the whole. */
#include <stdlib.h>

#include "dataplane/access/guard.h"
#include "dataplane/core/core.h"
#include "dataplane/core/latency.h"
#include "dataplane/core/metrics.h"
#include "dataplane/core/standing.h"
#include "dataplane/core/traffic.h"
#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/dispatch/slow_lane.h"
#include "dataplane/io/resident.h"
#include "dataplane/net/turnstile.h"
#include "dataplane/protocols.h"
#include "dataplane/rocketmq/state.h"
#include "store/log/writer.h"

/* No block is smaller, so a pool's budget bounds the pushes on their way. */
#define MIN_BLOCK_BYTES 32

static enum rj_err assign_bells(struct rj_dataplane *dataplane)
{
    struct rj_plant *plant = &dataplane->plant;
    for (unsigned i = 0; i < plant->settings.core_count; i++) {
        enum rj_err err = rj_doorbell_init(&plant->bells[i]);
        if (err != RJ_OK) {
            return err;
        }
        dataplane->cores[i] =
            (struct rj_core){.dataplane = dataplane, .number = i, .bell = &plant->bells[i]};
        if (plant->settings.cores[i].io) {
            plant->io_bells[plant->io_count++] = &plant->bells[i];
        }
        if (plant->settings.cores[i].dispatch) {
            plant->dispatcher_bells[plant->dispatcher_count++] = &plant->bells[i];
        }
    }
    plant->errands.for_io.bell = plant->io_bells[0];
    dataplane->running_ios = plant->io_count;
    dataplane->running_dispatchers = plant->dispatcher_count;
    dataplane->running_writers = 1;
    return RJ_OK;
}

static enum rj_err create_links(struct rj_plant *plant)
{
    const struct rj_dataplane_settings *settings = &plant->settings;
    size_t count =
        (size_t)(2 * plant->io_count + plant->dispatcher_count) * plant->dispatcher_count;
    plant->links = aligned_alloc(RJ_CACHE_LINE_BYTES, count * sizeof *plant->links);
    if (plant->links == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memset(plant->links, 0, count * sizeof *plant->links);
    plant->link_count = count;

    /* Every request and farewell, one role's lent inputs, and one dispatcher's pushes. */
    size_t capacity = (plant->io_count + 2) * (size_t)settings->max_requests +
                      plant->io_count * (size_t)RJ_MAX_OWN_REQUESTS +
                      2 * (size_t)settings->admission.max_connections +
                      settings->reply_pool_bytes / MIN_BLOCK_BYTES;
    bool made = true;
    for (unsigned to = 0; to < plant->dispatcher_count; to++) {
        struct rj_doorbell *bell = plant->dispatcher_bells[to];
        for (unsigned io = 0; io < plant->io_count; io++) {
            made &= rj_link_init(rj_plant_inbound(plant, io, to), capacity, bell) == RJ_OK;
            made &= rj_link_init(rj_plant_outbound(plant, to, io), capacity, plant->io_bells[io]) ==
                    RJ_OK;
        }
        for (unsigned from = 0; from < plant->dispatcher_count; from++) {
            made &= rj_link_init(rj_plant_between(plant, from, to), capacity, bell) == RJ_OK;
        }
    }
    return made ? RJ_OK : RJ_ERR_NO_MEMORY;
}

static enum rj_err create_roles(struct rj_dataplane *dataplane)
{
    struct rj_plant *plant = &dataplane->plant;
    unsigned ios = 0;
    unsigned dispatchers = 0;
    plant->stopwatches = calloc(plant->io_count, sizeof *plant->stopwatches);
    plant->traffic = rj_traffic_create(plant->dispatcher_count);
    enum rj_err err =
        plant->stopwatches != NULL && plant->traffic != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
    for (unsigned i = 0; err == RJ_OK && i < plant->settings.core_count; i++) {
        struct rj_core *core = &dataplane->cores[i];
        struct rj_core_roles roles = plant->settings.cores[i];
        if (roles.io && (err = rj_io_create(plant, ios, &core->io)) == RJ_OK) {
            plant->ios[ios++] = core->io;
        }
        if (err == RJ_OK && roles.dispatch &&
            (err = rj_dispatcher_create(plant, dispatchers, &core->dispatcher)) == RJ_OK) {
            plant->dispatchers[dispatchers++] = core->dispatcher;
        }
        if (roles.write && (core->writer = rj_store_writer(plant->store)) != NULL) {
            rj_writer_set_bell(core->writer, core->bell);
        }
    }
    return err;
}

static enum rj_err attach_port(struct rj_dataplane *dataplane)
{
    const struct rj_plant *plant = &dataplane->plant;
    dataplane->port = plant->settings.kept_port;
    enum rj_err err =
        dataplane->port == NULL ? rj_port_open(&plant->settings.port, &dataplane->port) : RJ_OK;
    return err == RJ_OK ? rj_port_attach(dataplane->port, plant->io_bells) : err;
}

enum rj_err rj_dataplane_create(const struct rj_dataplane_settings *settings,
                                struct rj_store *store, struct rj_dataplane **out)
{
    struct rj_dataplane *dataplane = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *dataplane);
    if (dataplane == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memset(dataplane, 0, sizeof *dataplane);
    (void)pthread_mutex_init(&dataplane->lock, NULL);
    (void)pthread_cond_init(&dataplane->changed, NULL);
    struct rj_plant *plant = &dataplane->plant;
    plant->settings = *settings;
    plant->store = store;
    rj_errands_init(&plant->errands);
    rj_hooks_add(&plant->hooks, rj_metrics_hook);
    rj_guard_install(plant);
    rj_standing_install(plant);

    enum rj_err err = RJ_OK;
    if ((err = assign_bells(dataplane)) != RJ_OK || (err = create_links(plant)) != RJ_OK ||
        (err = rj_admission_create(&settings->admission, &plant->admission)) != RJ_OK ||
        (err = (plant->turnstile = rj_turnstile_create()) != NULL ? RJ_OK : RJ_ERR_NO_MEMORY) !=
            RJ_OK ||
        (err = rj_access_create(&settings->access, rj_store_catalog(store),
                                plant->settings.broker.cluster, &plant->access)) != RJ_OK ||
        (err = rj_protocols_create(plant)) != RJ_OK ||
        (err = rj_slow_lane_create(plant, &plant->slow_lane)) != RJ_OK ||
        (err = create_roles(dataplane)) != RJ_OK ||
        (rj_dataplane_uses_dpdk(settings) && (err = attach_port(dataplane)) != RJ_OK)) {
        rj_dataplane_destroy(dataplane);
        return err;
    }
    *out = dataplane;
    return RJ_OK;
}

void rj_dataplane_destroy(struct rj_dataplane *dataplane)
{
    struct rj_plant *plant = &dataplane->plant;
    if (plant->settings.kept_port != NULL) {
        rj_port_detach(dataplane->port);
    } else {
        rj_port_close(dataplane->port);
    }
    /* Blocks travel between roles, so all go home before any pool does. */
    rj_errands_fini(&plant->errands);
    for (unsigned i = 0; i < plant->io_count && plant->ios[i] != NULL; i++) {
        rj_io_abandon(plant->ios[i]);
    }
    for (size_t i = 0; i < plant->link_count; i++) {
        rj_link_fini(&plant->links[i]);
    }
    free(plant->links);
    free(plant->stopwatches);
    free(plant->traffic);
    for (struct rj_core *core = dataplane->cores;
         core < dataplane->cores + RJ_MAX_CORES && core->bell != NULL; core++) {
        rj_io_destroy(core->io);
        rj_dispatcher_destroy(core->dispatcher);
        rj_doorbell_fini(core->bell);
    }
    rj_slow_lane_destroy(plant->slow_lane);
    rj_protocols_destroy(plant);
    rj_access_destroy(plant->access);
    rj_turnstile_destroy(plant->turnstile);
    if (plant->admission != NULL) {
        rj_admission_destroy(plant->admission);
    }
    (void)pthread_cond_destroy(&dataplane->changed);
    (void)pthread_mutex_destroy(&dataplane->lock);
    free(dataplane);
}

void rj_dataplane_add_hook(struct rj_dataplane *dataplane, struct rj_hook hook)
{
    rj_hooks_add(&dataplane->plant.hooks, hook);
    dataplane->plant.hooks.users_count++;
}

void rj_dataplane_run_worker(struct rj_dataplane *dataplane)
{
    rj_slow_lane_work(dataplane->plant.slow_lane);
}

void rj_dataplane_note_started(struct rj_dataplane *dataplane, bool succeeded)
{
    (void)pthread_mutex_lock(&dataplane->lock);
    dataplane->started_count++;
    dataplane->start_failed |= !succeeded;
    (void)pthread_cond_broadcast(&dataplane->changed);
    (void)pthread_mutex_unlock(&dataplane->lock);
    if (!succeeded) {
        rj_slow_lane_stop(dataplane->plant.slow_lane);
    }
}

bool rj_dataplane_wait_ready(struct rj_dataplane *dataplane)
{
    (void)pthread_mutex_lock(&dataplane->lock);
    while (dataplane->started_count < dataplane->plant.settings.core_count) {
        (void)pthread_cond_wait(&dataplane->changed, &dataplane->lock);
    }
    bool ready = !dataplane->start_failed;
    (void)pthread_mutex_unlock(&dataplane->lock);
    return ready;
}

void rj_dataplane_retune(struct rj_dataplane *dataplane,
                         const struct rj_dataplane_settings *settings)
{
    struct rj_broker_settings *broker = &dataplane->plant.settings.broker;
    const struct rj_broker_settings *next = &settings->broker;
    broker->auto_create_topics = next->auto_create_topics;
    broker->auto_create_groups = next->auto_create_groups;
    broker->default_queues = next->default_queues;
    broker->max_body_bytes = next->max_body_bytes;
    broker->young_queue_ms = next->young_queue_ms;
    /* The count goes last, so that every level below it has a delay at all times. */
    for (unsigned i = 0; i < next->delay_level_count; i++) {
        broker->delay_levels_ms[i] = next->delay_levels_ms[i];
    }
    broker->delay_level_count = next->delay_level_count;
    broker->transaction_timeout_ms = next->transaction_timeout_ms;
    broker->transaction_check_interval_ms = next->transaction_check_interval_ms;
    broker->transaction_max_checks = next->transaction_max_checks;
    dataplane->plant.settings.idle_timeout_ms = settings->idle_timeout_ms;
    dataplane->plant.settings.max_connections_per_s = settings->max_connections_per_s;
    dataplane->plant.settings.max_ip_connections_per_s = settings->max_ip_connections_per_s;
    rj_admission_retune(dataplane->plant.admission, &settings->admission);
}

struct rj_access *rj_dataplane_access(struct rj_dataplane *dataplane)
{
    return dataplane->plant.access;
}

struct rj_bulletin *rj_dataplane_bulletin(struct rj_dataplane *dataplane)
{
    return &dataplane->plant.rocketmq->bulletin;
}

void rj_dataplane_hurry(struct rj_dataplane *dataplane)
{
    atomic_store(&dataplane->plant.halting, true);
}

void rj_dataplane_stop(struct rj_dataplane *dataplane)
{
    atomic_store(&dataplane->plant.stopping, true);
    for (unsigned i = 0; i < dataplane->plant.settings.core_count; i++) {
        rj_doorbell_ring(&dataplane->plant.bells[i]);
    }
}

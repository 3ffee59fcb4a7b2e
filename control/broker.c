#include "control/broker.h"

#include <stdio.h>
#include <stdlib.h>

#include "control/cluster/liaison.h"
#include "control/cluster/registrar.h"
#include "control/process/eal.h"
#include "control/process/host.h"
#include "store/os/clock.h"

#define MAINTAIN_EVERY_MS 1000

struct core {
    struct rj_broker *broker;
    unsigned number;
    pthread_t thread;
    enum rj_err result;
};

struct rj_broker {
    struct rj_doorbell janitor_bell;
    struct rj_doorbell indexer_bell;
    const struct rj_plan *plan;
    struct rj_events *events;
    struct rj_store *store;
    struct rj_dataplane *dataplane;
    struct rj_registrar *registrar;
    struct rj_liaison *liaison;
    bool started;
    atomic_bool a_core_has_ended;
    atomic_bool janitor_stops;
    pthread_t janitor;
    pthread_t indexer;
    pthread_t workers[RJ_MAX_SLOW_WORKERS];
    struct core cores[RJ_MAX_CORES];
};

static void *run_janitor(void *argument)
{
    struct rj_broker *broker = argument;
    for (;;) {
        rj_doorbell_reset(&broker->janitor_bell);
        if (atomic_load(&broker->janitor_stops)) {
            return NULL;
        }
        unsigned work = rj_store_maintain(broker->store, rj_clock_read());
        if (rj_store_failed(broker->store)) {
            rj_events_post(broker->events);
        }
        if (work == 0) {
            rj_doorbell_wait(&broker->janitor_bell, MAINTAIN_EVERY_MS);
        }
    }
}

static void *run_indexer(void *argument)
{
    struct rj_broker *broker = argument;
    rj_host_yield_to_all();
    for (;;) {
        rj_doorbell_reset(&broker->indexer_bell);
        if (atomic_load(&broker->janitor_stops)) {
            return NULL;
        }
        struct rj_time now = rj_clock_read();
        uint64_t due_ns = rj_store_index_keys(broker->store, now);
        if (due_ns > now.mono_ns) {
            uint64_t wait_ms = (due_ns - now.mono_ns) / RJ_NS_PER_MS + 1;
            rj_doorbell_wait(&broker->indexer_bell, (int)rj_min(wait_ms, INT32_MAX));
        }
    }
}

static void *run_core(void *argument)
{
    struct core *core = argument;
    rj_eal_enter();
    core->result = rj_dataplane_run_core(core->broker->dataplane, core->number);
    rj_eal_leave();
    atomic_store(&core->broker->a_core_has_ended, true);
    rj_events_post(core->broker->events);
    return NULL;
}

static void *run_worker(void *dataplane)
{
    rj_dataplane_run_worker(dataplane);
    return NULL;
}

static void start_threads(struct rj_broker *broker)
{
    const struct rj_plan *plan = broker->plan;
    char name[32];
    broker->janitor = rj_host_need_thread("rj-janitor", &plan->control_cpus, run_janitor, broker);
    broker->indexer = rj_host_need_thread("rj-indexer", &plan->control_cpus, run_indexer, broker);
    for (unsigned i = 0; i < plan->dataplane.slow_workers; i++) {
        (void)snprintf(name, sizeof name, "rj-slow-%u", i);
        broker->workers[i] =
            rj_host_need_thread(name, &plan->control_cpus, run_worker, broker->dataplane);
    }
    for (unsigned i = 0; i < plan->dataplane.core_count; i++) {
        struct core *core = &broker->cores[i];
        core->broker = broker;
        core->number = i;
        cpu_set_t cpu;
        CPU_ZERO(&cpu);
        CPU_SET(plan->core_cpus[i], &cpu);
        (void)snprintf(name, sizeof name, RJ_CORE_THREAD_NAME, i);
        core->thread = rj_host_need_thread(name, &cpu, run_core, core);
    }
}

/* Returns the failure of a core, if there was one. */
static enum rj_err stop_threads(struct rj_broker *broker)
{
    enum rj_err err = RJ_OK;
    rj_dataplane_stop(broker->dataplane);
    for (unsigned i = 0; i < broker->plan->dataplane.core_count; i++) {
        (void)pthread_join(broker->cores[i].thread, NULL);
        err = err != RJ_OK ? err : broker->cores[i].result;
    }
    for (unsigned i = 0; i < broker->plan->dataplane.slow_workers; i++) {
        (void)pthread_join(broker->workers[i], NULL);
    }
    atomic_store(&broker->janitor_stops, true);
    rj_doorbell_ring(&broker->janitor_bell);
    rj_doorbell_ring(&broker->indexer_bell);
    (void)pthread_join(broker->janitor, NULL);
    (void)pthread_join(broker->indexer, NULL);
    return err;
}

enum rj_err rj_broker_create(const struct rj_plan *plan,
                             const struct rj_dataplane_settings *settings, struct rj_store *store,
                             struct rj_events *events, struct rj_broker **out)
{
    struct rj_broker *broker = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *broker);
    enum rj_err err = RJ_ERR_NO_MEMORY;
    if (broker != NULL) {
        *broker = (struct rj_broker){
            .indexer_bell.fd = -1, .plan = plan, .events = events, .store = store};
        if ((err = rj_doorbell_init(&broker->janitor_bell)) == RJ_OK &&
            (err = rj_doorbell_init(&broker->indexer_bell)) == RJ_OK &&
            (err = rj_dataplane_create(settings, store, &broker->dataplane)) == RJ_OK) {
            rj_store_set_janitor_bell(store, &broker->janitor_bell);
            *out = broker;
            return RJ_OK;
        }
        (void)!rj_broker_destroy(broker);
    } else {
        rj_store_close(store);
    }
    rj_report(RJ_ERROR, "cannot start the data plane: %s", rj_err_text(err));
    return err;
}

enum rj_err rj_broker_destroy(struct rj_broker *broker)
{
    rj_registrar_destroy(broker->registrar); /* First, so that no new client is sent here. */
    rj_liaison_destroy(broker->liaison);
    enum rj_err err = broker->started ? stop_threads(broker) : RJ_OK;
    if (broker->dataplane != NULL) {
        rj_dataplane_destroy(broker->dataplane);
    }
    if (rj_store_failed(broker->store)) {
        rj_report(RJ_ERROR, "stopped, because the store can no longer write to store.dir");
        err = RJ_ERR_IO;
    }
    rj_store_close(broker->store);
    rj_doorbell_fini(&broker->indexer_bell);
    rj_doorbell_fini(&broker->janitor_bell);
    free(broker);
    return err;
}

struct rj_dataplane *rj_broker_dataplane(struct rj_broker *broker)
{
    return broker->dataplane;
}

enum rj_err rj_broker_start(struct rj_broker *broker)
{
    broker->started = true;
    start_threads(broker);
    return rj_dataplane_wait_ready(broker->dataplane) ? RJ_OK : RJ_ERR_SYSTEM;
}

enum rj_err rj_broker_reach_out(struct rj_broker *broker, const struct rj_config *config)
{
    enum rj_err err =
        rj_registrar_create(config, broker->plan, broker->dataplane, &broker->registrar);
    return err == RJ_OK
               ? rj_liaison_create(config, broker->plan, broker->dataplane, &broker->liaison)
               : err;
}

bool rj_broker_has_failed(const struct rj_broker *broker)
{
    return atomic_load(&broker->a_core_has_ended) || rj_store_failed(broker->store);
}

void rj_broker_retune(struct rj_broker *broker, const struct rj_plan *plan)
{
    rj_store_retune(broker->store, &plan->store);
    rj_dataplane_retune(broker->dataplane, &plan->dataplane);
    rj_doorbell_ring(&broker->janitor_bell);
}

void rj_broker_collect(const struct rj_broker *broker, struct rj_sample_sink *sink)
{
    if (broker->registrar != NULL) {
        rj_registrar_collect(broker->registrar, sink);
    }
}

#include "control/server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "control/accounts.h"
#include "control/cluster/liaison.h"
#include "control/cluster/registrar.h"
#include "control/config/live.h"
#include "control/hooks/bridge.h"
#include "control/metrics/monitor.h"
#include "control/options.h"
#include "control/process/deadline.h"
#include "control/process/eal.h"
#include "control/process/events.h"
#include "control/process/host.h"
#include "control/process/manager.h"
#include "control/tls.h"
#include "dataplane/dataplane.h"
#include "store/os/clock.h"
#include "store/os/linux_disk.h"

#define MAINTAIN_EVERY_MS 1000

struct core {
    struct server *server;
    unsigned number;
    pthread_t thread;
    enum rj_err result;
};

struct server {
    struct rj_doorbell janitor_bell;
    struct rj_doorbell indexer_bell;
    const struct rj_launch *launch;
    const struct rj_config *config; /* As it was at the start. */
    const struct rj_plan *plan;
    struct rj_time started;
    struct rj_events events;
    struct rj_live_config *live;
    struct rj_tls_renewal tls;
    struct rj_admin_renewal admin;
    bool reload_is_due;
    struct rj_disk *disk;
    struct rj_store *store;
    struct rj_dataplane *dataplane;
    struct rj_registrar *registrar;
    struct rj_liaison *liaison;
    struct rj_monitor *monitor;
    atomic_bool janitor_stops;
    pthread_t janitor;
    pthread_t indexer;
    pthread_t workers[RJ_MAX_SLOW_WORKERS];
    struct core cores[RJ_MAX_CORES];
};

/* Without one of its threads the broker could not even drain, so it ends as a crash would, which
 * the store is built for. */
static pthread_t start_thread(const char *name, const cpu_set_t *cpus, void *(*body)(void *),
                              void *argument)
{
    pthread_t thread;
    if (rj_host_start_thread(name, cpus, body, argument, &thread) != RJ_OK) {
        _exit(EXIT_FAILURE);
    }
    return thread;
}

static void *run_recovery(void *argument)
{
    struct server *server = argument;
    /* Should the kernel give no random bytes, the time still differs between runs. */
    uint64_t seed = server->started.wall_ms ^ server->started.mono_ns;
    (void)!getrandom(&seed, sizeof seed, 0);

    struct rj_disk *disk = NULL;
    struct rj_store *store = NULL;
    if (rj_linux_disk_create(server->config->store_dir, &disk) == RJ_OK) {
        if (rj_store_open(&server->plan->store, disk, seed, rj_clock_read(), &store) == RJ_OK) {
            server->disk = disk;
            server->store = store;
        } else {
            rj_linux_disk_destroy(disk);
        }
    }
    rj_events_post(&server->events);
    return NULL;
}

static void *run_janitor(void *argument)
{
    struct server *server = argument;
    for (;;) {
        rj_doorbell_reset(&server->janitor_bell);
        if (atomic_load(&server->janitor_stops)) {
            return NULL;
        }
        unsigned work = rj_store_maintain(server->store, rj_clock_read());
        if (rj_store_failed(server->store)) {
            rj_events_post(&server->events);
        }
        if (work == 0) {
            rj_doorbell_wait(&server->janitor_bell, MAINTAIN_EVERY_MS);
        }
    }
}

static void *run_indexer(void *argument)
{
    struct server *server = argument;
    rj_host_yield_to_all();
    for (;;) {
        rj_doorbell_reset(&server->indexer_bell);
        if (atomic_load(&server->janitor_stops)) {
            return NULL;
        }
        struct rj_time now = rj_clock_read();
        uint64_t due_ns = rj_store_index_keys(server->store, now);
        if (due_ns > now.mono_ns) {
            uint64_t wait_ms = (due_ns - now.mono_ns) / RJ_NS_PER_MS + 1;
            rj_doorbell_wait(&server->indexer_bell, (int)rj_min(wait_ms, INT32_MAX));
        }
    }
}

static void *run_core(void *argument)
{
    struct core *core = argument;
    rj_eal_enter();
    core->result = rj_dataplane_run_core(core->server->dataplane, core->number);
    rj_eal_leave();
    rj_events_post(&core->server->events);
    return NULL;
}

static void *run_worker(void *dataplane)
{
    rj_dataplane_run_worker(dataplane);
    return NULL;
}

static void start_threads(struct server *server)
{
    const struct rj_plan *plan = server->plan;
    char name[32];
    server->janitor = start_thread("rj-janitor", &plan->control_cpus, run_janitor, server);
    server->indexer = start_thread("rj-indexer", &plan->control_cpus, run_indexer, server);
    for (unsigned i = 0; i < plan->dataplane.slow_workers; i++) {
        (void)snprintf(name, sizeof name, "rj-slow-%u", i);
        server->workers[i] = start_thread(name, &plan->control_cpus, run_worker, server->dataplane);
    }
    for (unsigned i = 0; i < plan->dataplane.core_count; i++) {
        struct core *core = &server->cores[i];
        core->server = server;
        core->number = i;
        cpu_set_t cpu;
        CPU_ZERO(&cpu);
        CPU_SET(plan->core_cpus[i], &cpu);
        (void)snprintf(name, sizeof name, RJ_CORE_THREAD_NAME, i);
        core->thread = start_thread(name, &cpu, run_core, core);
    }
}

/* Returns the failure of a core, if there was one. */
static enum rj_err stop_threads(struct server *server)
{
    enum rj_err err = RJ_OK;
    rj_dataplane_stop(server->dataplane);
    for (unsigned i = 0; i < server->plan->dataplane.core_count; i++) {
        (void)pthread_join(server->cores[i].thread, NULL);
        err = err != RJ_OK ? err : server->cores[i].result;
    }
    for (unsigned i = 0; i < server->plan->dataplane.slow_workers; i++) {
        (void)pthread_join(server->workers[i], NULL);
    }
    atomic_store(&server->janitor_stops, true);
    rj_doorbell_ring(&server->janitor_bell);
    rj_doorbell_ring(&server->indexer_bell);
    (void)pthread_join(server->janitor, NULL);
    (void)pthread_join(server->indexer, NULL);
    return err;
}

static void collect(void *context, struct rj_sample_sink *sink)
{
    struct server *server = context;
    if (server->tls.current != NULL) {
        rj_tls_identity_collect(server->tls.current, sink);
    }
    rj_access_collect(server->admin.access, sink);
    rj_registrar_collect(server->registrar, sink);
    rj_plugins_collect(server->launch->plugins, sink);
}

/* The summary waits for the last line, since it repeats the operator's own names and paths, and one
 * of them could hold the word that scripts wait for. */
static void announce(const struct server *server)
{
    struct rj_builder text = rj_builder_growing();
    rj_plan_put_summary(server->config, server->plan, &text);
    uint64_t elapsed_ns = rj_clock_read().mono_ns - server->started.mono_ns;
    (void)printf("%.*sready in %.2f s\n", RJ_SLICE_ARGS(rj_builder_slice(&text)),
                 (double)elapsed_ns / 1e9);
    (void)fflush(stdout);
    rj_builder_fini(&text);
}

static void retune(void *context, const struct rj_config *config, const struct rj_plan *plan)
{
    (void)config;
    struct server *server = context;
    rj_store_retune(server->store, &plan->store);
    rj_dataplane_retune(server->dataplane, &plan->dataplane);
    rj_doorbell_ring(&server->janitor_bell);
}

static void reload(const struct server *server)
{
    static struct rj_config next;
    enum rj_action action = RJ_ACTION_SERVE;
    rj_manager_note_reloading();
    if (rj_options_parse(server->launch->argc, server->launch->argv, &next, &action) == RJ_OK &&
        rj_live_config_reload(server->live, &next) == RJ_OK) {
        rj_monitor_renew(server->monitor);
        rj_report(RJ_INFO, "reloaded the configuration");
        rj_manager_note_ready("Serving");
    } else {
        rj_report(RJ_ERROR, "the configuration was not reloaded, and nothing has changed");
        rj_manager_note_ready("Serving; the last reload failed and changed nothing");
    }
}

/* Returns the signal to stop on, or RJ_EVENT_NEWS when a part has failed. */
static int attend(struct server *server)
{
    int alive_every_ms = rj_manager_alive_every_ms();
    for (int event = server->reload_is_due ? SIGHUP : RJ_EVENT_TIMEOUT;;
         event = rj_events_wait(&server->events, alive_every_ms)) {
        if (event == SIGHUP) {
            reload(server);
        } else if (event != RJ_EVENT_TIMEOUT) {
            return event;
        }
        if (alive_every_ms >= 0 && rj_monitor_is_healthy(server->monitor)) {
            rj_manager_note_alive();
        }
    }
}

static enum rj_err serve_until_stopped(struct server *server)
{
    if (!rj_dataplane_wait_ready(server->dataplane) ||
        rj_registrar_create(server->config, server->plan, server->dataplane, &server->registrar) !=
            RJ_OK ||
        rj_liaison_create(server->config, server->plan, server->dataplane, &server->liaison) !=
            RJ_OK ||
        rj_monitor_attach(server->monitor, server->dataplane, collect, server) != RJ_OK) {
        return RJ_ERR_SYSTEM;
    }
    announce(server);
    rj_manager_note_ready("Serving");
    int signal = attend(server);
    rj_manager_note_stopping();
    rj_deadline_start(server->config->store_stop_timeout, &server->plan->control_cpus);
    if (signal != RJ_EVENT_NEWS) {
        rj_report(RJ_INFO, "stopping on SIG%s", sigabbrev_np(signal));
    }
    rj_monitor_detach(server->monitor);
    return signal != RJ_EVENT_NEWS ? RJ_OK : RJ_ERR_SYSTEM;
}

static enum rj_err run_dataplane(struct server *server)
{
    rj_store_set_janitor_bell(server->store, &server->janitor_bell);
    struct rj_dataplane_settings settings = server->plan->dataplane;
    settings.config = rj_live_config_service(server->live);
    if (rj_accounts_load(server->config, &settings.access) != RJ_OK) {
        return RJ_ERR_INVALID;
    }
    enum rj_err err = rj_dataplane_create(&settings, server->store, &server->dataplane);
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "cannot start the data plane: %s", rj_err_text(err));
        return err;
    }
    rj_live_config_join(server->live, (struct rj_reloader){.apply = retune, .context = server});
    if ((server->tls.current = settings.tls) != NULL) {
        rj_live_config_join(server->live, rj_tls_reloader(&server->tls));
    }
    server->admin.access = rj_dataplane_access(server->dataplane);
    rj_live_config_join(server->live, rj_accounts_reloader(&server->admin));
    if (server->launch->plugins->count > 0) {
        rj_dataplane_add_hook(server->dataplane, rj_plugins_as_hook(server->launch->plugins));
    }
    start_threads(server);
    err = serve_until_stopped(server);
    rj_registrar_destroy(server->registrar); /* First, so that no new client is sent here. */
    rj_liaison_destroy(server->liaison);
    enum rj_err core_err = stop_threads(server);
    rj_dataplane_destroy(server->dataplane);
    if (rj_store_failed(server->store)) {
        rj_report(RJ_ERROR, "stopped, because the store can no longer write to %s",
                  server->config->store_dir);
        return RJ_ERR_IO;
    }
    return err != RJ_OK ? err : core_err;
}

static enum rj_err run_parts(struct server *server)
{
    if (rj_plugins_open(server->launch->plugins,
                        server->plan->io_count + server->plan->store.shard_count) != RJ_OK) {
        return RJ_ERR_INVALID;
    }
    if (rj_monitor_create(server->config, server->plan, server->started, &server->monitor) !=
        RJ_OK) {
        return RJ_ERR_SYSTEM;
    }
    rj_manager_note_recovering();
    /* Recovery runs beside EAL's start, most of which is a sleep that measures the CPU's clock. */
    pthread_t recovery =
        start_thread("rj-recovery", &server->plan->control_cpus, run_recovery, server);
    enum rj_err eal_err = rj_eal_start(server->plan);
    int event = 0;
    while ((event = rj_events_wait(&server->events, -1)) == SIGHUP) {
        server->reload_is_due = true;
    }
    if (event != RJ_EVENT_NEWS) {
        /* Recovery can be long, and it is safe to cut short. */
        rj_report(RJ_INFO, "stopping during recovery");
        _exit(EXIT_SUCCESS);
    }
    (void)pthread_join(recovery, NULL);

    enum rj_err err = RJ_ERR_SYSTEM;
    if (server->store != NULL) {
        err = eal_err == RJ_OK ? run_dataplane(server) : eal_err;
        rj_store_close(server->store);
        rj_linux_disk_destroy(server->disk);
    }
    rj_monitor_destroy(server->monitor);
    /* See rj_port_close. */
    if (eal_err == RJ_OK && !rj_dataplane_uses_dpdk(&server->plan->dataplane)) {
        rj_eal_stop();
    }
    return err;
}

enum rj_err rj_server_run(const struct rj_launch *launch, const struct rj_config *config,
                          const struct rj_plan *plan)
{
    struct server server = {
        .launch = launch, .config = config, .plan = plan, .started = rj_clock_read()};
    if (rj_host_pin(&plan->control_cpus) != RJ_OK || rj_events_init(&server.events) != RJ_OK) {
        return RJ_ERR_SYSTEM;
    }
    enum rj_err err = RJ_ERR_NO_MEMORY;
    if ((server.live = rj_live_config_create(config, &launch->host)) == NULL) {
        rj_report(RJ_ERROR, "cannot start: %s", rj_err_text(err));
    } else if ((err = rj_doorbell_init(&server.janitor_bell)) == RJ_OK) {
        if ((err = rj_doorbell_init(&server.indexer_bell)) == RJ_OK) {
            err = run_parts(&server);
            rj_doorbell_fini(&server.indexer_bell);
        }
        rj_doorbell_fini(&server.janitor_bell);
    }
    rj_live_config_destroy(server.live);
    rj_events_fini(&server.events);
    return err;
}

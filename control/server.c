#include "control/server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "control/accounts.h"
#include "control/broker.h"
#include "control/config/live.h"
#include "control/hooks/bridge.h"
#include "control/metrics/monitor.h"
#include "control/options.h"
#include "control/process/deadline.h"
#include "control/process/eal.h"
#include "control/process/host.h"
#include "control/process/manager.h"
#include "control/replica/replication.h"
#include "control/tls.h"
#include "store/os/clock.h"
#include "store/os/linux_disk.h"

#define CHECK_HEALTH_EVERY_MS 1000

struct server {
    const struct rj_launch *launch;
    const struct rj_config *config; /* As it was at the start. */
    const struct rj_plan *plan;
    struct rj_time started;
    struct rj_events events;
    struct rj_live_config *live;
    struct rj_tls_renewal tls;
    struct rj_admin_renewal admin;
    struct rj_monitor *monitor;
    struct rj_replication *replication; /* NULL outside a replica group. */
    struct rj_disk *disk;
    bool reload_is_due;
    bool has_served;
    bool stops;

    /* What each term starts from. */
    struct rj_dataplane_settings settings;
    struct rj_plan tuned; /* With the changes since the start. */

    /* A broker on its own has one term. A member has one for each change of role. */
    pthread_t recovery;
    atomic_bool recovery_is_over;
    enum rj_err recovery_err;
    struct rj_store *store; /* This and the next are NULL in a term of copying. */
    struct rj_broker *broker;
};

static enum rj_err open_store(struct server *server)
{
    enum rj_err err = server->disk == NULL
                          ? rj_linux_disk_create(server->config->store_dir, &server->disk)
                          : RJ_OK;
    if (err != RJ_OK) {
        return err;
    }
    if (server->replication != NULL) {
        return rj_replication_open(server->replication, server->disk, &server->tuned.store,
                                   &server->store);
    }
    /* Should the kernel give no random bytes, the time still differs between runs. */
    uint64_t seed = server->started.wall_ms ^ server->started.mono_ns;
    (void)!getrandom(&seed, sizeof seed, 0);
    return rj_store_open(&server->tuned.store, server->disk, seed, rj_clock_read(), &server->store);
}

static void *run_recovery(void *argument)
{
    struct server *server = argument;
    server->recovery_err = open_store(server);
    atomic_store(&server->recovery_is_over, true);
    rj_events_post(&server->events);
    return NULL;
}

static void begin_recovery(struct server *server)
{
    rj_manager_note_recovering();
    atomic_store(&server->recovery_is_over, false);
    server->recovery =
        rj_host_need_thread("rj-recovery", &server->plan->control_cpus, run_recovery, server);
}

static enum rj_err await_recovery(struct server *server)
{
    while (!atomic_load(&server->recovery_is_over)) {
        int event = rj_events_wait(&server->events, rj_manager_alive_every_ms());
        if (event == SIGHUP) {
            server->reload_is_due = true;
        } else if (event == RJ_EVENT_TIMEOUT) {
            rj_manager_note_alive();
        } else if (event != RJ_EVENT_NEWS) {
            /* Recovery can be long, and it is safe to cut short. */
            rj_report(RJ_INFO, "stopping during recovery");
            _exit(EXIT_SUCCESS);
        }
    }
    (void)pthread_join(server->recovery, NULL);
    return server->recovery_err;
}

static void collect(void *context, struct rj_sample_sink *sink)
{
    struct server *server = context;
    if (server->tls.current != NULL) {
        rj_tls_identity_collect(server->tls.current, sink);
    }
    rj_access_collect(server->admin.access, sink);
    rj_broker_collect(server->broker, sink);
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
    server->tuned = *plan;
    rj_broker_retune(server->broker, plan);
}

static void reload(struct server *server)
{
    static struct rj_config next;
    enum rj_action action = RJ_ACTION_SERVE;
    server->reload_is_due = false;
    rj_manager_note_reloading();
    if (rj_options_parse(server->launch->argc, server->launch->argv, &next, &action) == RJ_OK &&
        rj_live_config_reload(server->live, &next) == RJ_OK) {
        server->settings.access = server->admin.next;
        rj_monitor_renew(server->monitor);
        rj_report(RJ_INFO, "reloaded the configuration");
        rj_manager_note_ready("Serving");
    } else {
        rj_report(RJ_ERROR, "the configuration was not reloaded, and nothing has changed");
        rj_manager_note_ready("Serving; the last reload failed and changed nothing");
    }
}

static bool has_failed(struct server *server)
{
    return (server->broker != NULL && rj_broker_has_failed(server->broker)) ||
           (server->replication != NULL && rj_replication_has_failed(server->replication));
}

static void check_health(struct server *server)
{
    if (server->broker == NULL || rj_monitor_is_healthy(server->monitor)) {
        rj_manager_note_alive();
    } else if (server->replication != NULL) {
        rj_replication_step_aside(server->replication);
    }
}

/* Waits until the term is over, a signal says to stop, or a part has failed. */
static enum rj_err attend(struct server *server)
{
    int check_every_ms = rj_manager_alive_every_ms();
    if (server->replication != NULL &&
        (check_every_ms < 0 || check_every_ms > CHECK_HEALTH_EVERY_MS)) {
        check_every_ms = CHECK_HEALTH_EVERY_MS;
    }
    while (!has_failed(server)) {
        if (server->replication != NULL && rj_replication_term_is_over(server->replication)) {
            return RJ_OK;
        }
        if (server->reload_is_due && server->broker != NULL) {
            reload(server);
        }
        if (check_every_ms >= 0) {
            check_health(server);
        }
        int event = rj_events_wait(&server->events, check_every_ms);
        if (event == SIGHUP) {
            server->reload_is_due = true;
        } else if (event != RJ_EVENT_TIMEOUT && event != RJ_EVENT_NEWS) {
            rj_report(RJ_INFO, "stopping on SIG%s", sigabbrev_np(event));
            server->stops = true;
            return RJ_OK;
        }
    }
    return RJ_ERR_SYSTEM;
}

static enum rj_err create_broker(struct server *server)
{
    enum rj_err err = rj_broker_create(server->plan, &server->settings, server->store,
                                       &server->events, &server->broker);
    if (err != RJ_OK) {
        server->store = NULL;
        return err;
    }
    struct rj_dataplane *dataplane = rj_broker_dataplane(server->broker);
    rj_dataplane_retune(dataplane, &server->tuned.dataplane);
    server->admin.access = rj_dataplane_access(dataplane);
    if (server->launch->plugins->count > 0) {
        rj_dataplane_add_hook(dataplane, rj_plugins_as_hook(server->launch->plugins));
    }
    return RJ_OK;
}

static enum rj_err start_serving(struct server *server)
{
    bool follows = server->replication != NULL && !rj_replication_leads(server->replication);
    enum rj_err err = rj_broker_start(server->broker);
    if (err != RJ_OK ||
        (!follows && (err = rj_broker_reach_out(server->broker, server->config)) != RJ_OK) ||
        (err = rj_monitor_attach(server->monitor, rj_broker_dataplane(server->broker), collect,
                                 server)) != RJ_OK) {
        return err;
    }
    if (!server->has_served) {
        announce(server);
    }
    server->has_served = true;
    rj_manager_note_ready(follows ? "Following" : "Serving");
    return RJ_OK;
}

static enum rj_err begin_term(struct server *server)
{
    enum rj_err err = server->store != NULL ? create_broker(server) : RJ_OK;
    if (err == RJ_OK && server->replication != NULL) {
        err = rj_replication_begin_term(server->replication);
    }
    rj_monitor_note(server->monitor,
                    server->store == NULL ? "waiting for a copy of the leader's store" : NULL);
    return err == RJ_OK && server->store != NULL ? start_serving(server) : err;
}

static void begin_stopping(struct server *server)
{
    server->stops = true;
    rj_manager_note_stopping();
    rj_deadline_start(server->config->store_stop_timeout, &server->plan->control_cpus);
    if (server->replication != NULL) {
        rj_replication_retire(server->replication);
    }
}

static enum rj_err close_store(struct server *server)
{
    enum rj_err err = RJ_OK;
    if (server->broker != NULL) {
        err = rj_broker_destroy(server->broker);
    } else if (server->store != NULL) {
        rj_store_close(server->store);
    }
    server->broker = NULL;
    server->store = NULL;
    return err;
}

/* For a store that has been recovered. If `err`, from the steps before, is a failure, it only
 * closes. */
static enum rj_err run_term(struct server *server, enum rj_err err)
{
    err = err == RJ_OK ? begin_term(server) : err;
    bool serves = err == RJ_OK && server->broker != NULL;
    err = err == RJ_OK ? attend(server) : err;
    if (err != RJ_OK || server->stops) {
        begin_stopping(server);
    }
    if (server->replication != NULL) {
        /* A leader's last replies may be yet to leave, but a follower has none worth a wait. */
        if (serves && !server->stops && !rj_replication_leads(server->replication)) {
            rj_dataplane_hurry(rj_broker_dataplane(server->broker));
        }
        rj_replication_end_term(server->replication);
    }
    if (serves) {
        rj_monitor_detach(server->monitor);
    }
    enum rj_err closing_err = close_store(server);
    return closing_err != RJ_OK ? closing_err : err;
}

/* What the terms' data planes share. It needs the store's directory, and EAL. */
static enum rj_err prepare_settings(struct server *server)
{
    struct rj_dataplane_settings *settings = &server->settings;
    settings->config = rj_live_config_service(server->live);
    settings->replicas =
        server->replication != NULL ? rj_replication_service(server->replication) : NULL;
    rj_live_config_join(server->live, (struct rj_reloader){.apply = retune, .context = server});
    if ((server->tls.current = settings->tls) != NULL) {
        rj_live_config_join(server->live, rj_tls_reloader(&server->tls));
    }
    rj_live_config_join(server->live, rj_accounts_reloader(&server->admin));
    if (rj_accounts_load(server->config, &settings->access) != RJ_OK) {
        return RJ_ERR_INVALID;
    }
    return rj_dataplane_uses_dpdk(settings) ? rj_port_open(&settings->port, &settings->kept_port)
                                            : RJ_OK;
}

static enum rj_err run_terms(struct server *server)
{
    /* Recovery runs beside EAL's start, most of which is a sleep that measures the CPU's clock. */
    begin_recovery(server);
    enum rj_err eal_err = rj_eal_start(server->plan);
    enum rj_err err = await_recovery(server);
    if (err == RJ_OK) {
        err = run_term(server, eal_err == RJ_OK ? prepare_settings(server) : eal_err);
    }
    while (err == RJ_OK && !server->stops) {
        begin_recovery(server);
        if ((err = await_recovery(server)) == RJ_OK) {
            err = run_term(server, RJ_OK);
        }
    }
    rj_port_close(server->settings.kept_port);
    rj_monitor_destroy(server->monitor);
    /* See rj_port_close. */
    if (eal_err == RJ_OK && !rj_dataplane_uses_dpdk(&server->settings)) {
        rj_eal_stop();
    }
    return err;
}

static enum rj_err run_parts(struct server *server)
{
    const struct rj_plan *plan = server->plan;
    if (rj_plugins_open(server->launch->plugins, plan->io_count + plan->store.shard_count) !=
        RJ_OK) {
        return RJ_ERR_INVALID;
    }
    enum rj_err err =
        plan->replicas.on
            ? rj_replication_create(server->config, plan, &server->events, &server->replication)
            : RJ_OK;
    if (err == RJ_OK && (err = rj_monitor_create(server->config, plan, server->started,
                                                 &server->monitor)) == RJ_OK) {
        err = run_terms(server);
    }
    rj_replication_destroy(server->replication);
    if (server->disk != NULL) {
        rj_linux_disk_destroy(server->disk);
    }
    return err;
}

enum rj_err rj_server_run(const struct rj_launch *launch, const struct rj_config *config,
                          const struct rj_plan *plan)
{
    struct server server = {.launch = launch,
                            .config = config,
                            .plan = plan,
                            .started = rj_clock_read(),
                            .settings = plan->dataplane,
                            .tuned = *plan};
    if (rj_host_pin(&plan->control_cpus) != RJ_OK || rj_events_init(&server.events) != RJ_OK) {
        return RJ_ERR_SYSTEM;
    }
    enum rj_err err = RJ_ERR_NO_MEMORY;
    if ((server.live = rj_live_config_create(config, &launch->host)) == NULL) {
        rj_report(RJ_ERROR, "cannot start: %s", rj_err_text(err));
    } else {
        err = run_parts(&server);
    }
    rj_live_config_destroy(server.live);
    rj_events_fini(&server.events);
    return err;
}

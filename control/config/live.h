/* The configuration of the running broker, which SIGHUP and remote tools change as far as the
 * `live` column of keys.h allows. A change is made whole or not at all. Thread: any; it has a lock.
 */
#pragma once
#include "control/plan/plan.h"

#define RJ_MAX_RELOADERS 8
#define RJ_CONFIG_REQUEST_BYTES 65536

/* A part of the broker that follows the configuration. One call runs at a time, on a thread that
 * may block. `config` and `plan` are valid during it, and differ from those of the start only in
 * live keys. */
struct rj_reloader {
    /* May be NULL. Reads the files that the part depends on, such as certificates, and changes
     * nothing yet. A failure, which it reports, cancels the whole reload. A part that has this step
     * follows every SIGHUP, even if no key has changed, and never a remote change. */
    enum rj_err (*prepare)(void *context, const struct rj_config *config,
                           const struct rj_plan *plan);
    /* Puts the change into effect. */
    void (*apply)(void *context, const struct rj_config *config, const struct rj_plan *plan);
    /* May be NULL. Takes the place of `apply` when a later part's `prepare` fails. */
    void (*discard)(void *context);
    void *context;
};

struct rj_live_config;

/* Copies both. NULL when there is no memory. */
struct rj_live_config *rj_live_config_create(const struct rj_config *config,
                                             const struct rj_host *host);
/* Accepts NULL. */
void rj_live_config_destroy(struct rj_live_config *live);

void rj_live_config_join(struct rj_live_config *live, struct rj_reloader part);

/* For remote tools. Their changes last until the broker stops, or the file changes the same key. */
struct rj_config_service *rj_live_config_service(struct rj_live_config *live);

/* Takes over the live keys that differ between `next` and the configuration that was read before
 * it. It reports what changed, what waits for a restart, and the cause of a failure. */
RJ_MUST_USE enum rj_err rj_live_config_reload(struct rj_live_config *live,
                                              const struct rj_config *next);

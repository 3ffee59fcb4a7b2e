/* The life of a broker: it starts every part in order, waits, and stops them in reverse. */
#pragma once
#include "control/hooks/plugins.h"
#include "control/plan/plan.h"

/* What `main` has besides the configuration. SIGHUP reads the arguments again. */
struct rj_launch {
    int argc;
    char **argv;
    struct rj_host host;
    struct rj_plugins *plugins; /* Loaded. The server opens them, and `main` closes them. */
};

/* Thread: the main one, once, before any other starts. Returns RJ_OK after a clean stop on SIGTERM
 * or SIGINT. A failure is reported. */
RJ_MUST_USE enum rj_err rj_server_run(const struct rj_launch *launch,
                                      const struct rj_config *config, const struct rj_plan *plan);

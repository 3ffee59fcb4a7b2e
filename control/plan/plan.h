/* Turns a configuration into the settings of each part, for one host. No I/O but reports: every
 * function that fails reports the key and the cause. */
#pragma once
#include "control/config/config.h"
#include "control/replica/settings.h"

/* What the process is allowed. */
struct rj_host {
    cpu_set_t cpus;
    uint64_t max_files;
};

struct rj_plan {
    struct rj_store_settings store;
    struct rj_dataplane_settings dataplane;
    struct rj_replica_settings replicas;
    unsigned core_cpus[RJ_MAX_CORES];
    cpu_set_t control_cpus;
    unsigned io_count;
    uint64_t budget_bytes;
    uint64_t eal_bytes;
    uint64_t connection_room; /* The connections for which the budget has memory. */
    char eal_arguments[RJ_TEXT_BYTES];
    struct rj_address http; /* Its port is 0 when it is off. */
    bool https;
    bool console;
    bool telemetry;
};

RJ_MUST_USE enum rj_err rj_plan_make(const struct rj_config *config, const struct rj_host *host,
                                     struct rj_plan *plan);

/* The steps of rj_plan_make. The others need the cores, and the listeners the port. */
RJ_MUST_USE enum rj_err rj_plan_cores(const struct rj_config *config, const struct rj_host *host,
                                      struct rj_plan *plan);
RJ_MUST_USE enum rj_err rj_plan_memory(const struct rj_config *config, struct rj_plan *plan);
RJ_MUST_USE enum rj_err rj_plan_port(const struct rj_config *config, struct rj_plan *plan);
RJ_MUST_USE enum rj_err rj_plan_listeners(const struct rj_config *config, struct rj_plan *plan);
/* It needs the listeners. */
RJ_MUST_USE enum rj_err rj_plan_http(const struct rj_config *config, struct rj_plan *plan);
/* So does this. */
RJ_MUST_USE enum rj_err rj_plan_replicas(const struct rj_config *config, struct rj_plan *plan);

/* Whether two listeners with these addresses would need the same port. */
bool rj_plan_binds_clash(const struct rj_address *a, const struct rj_address *b);

/* A format that takes the core's number. */
#define RJ_CORE_THREAD_NAME "rj-core-%u"

/* Adds the lines that tell an operator what runs where. */
void rj_plan_put_summary(const struct rj_config *config, const struct rj_plan *plan,
                         struct rj_builder *out);

/* The data plane as the control plane sees it. The control plane makes and pins the threads. */
#pragma once
#include "dataplane/settings.h"
#include "store/store.h"

struct rj_bulletin;
struct rj_dataplane;
struct rj_hook;

/* Copies `settings` and borrows `store`. */
RJ_MUST_USE enum rj_err rj_dataplane_create(const struct rj_dataplane_settings *settings,
                                            struct rj_store *store, struct rj_dataplane **out);
/* Every call of the two `run` functions has returned. */
void rj_dataplane_destroy(struct rj_dataplane *dataplane);

/* Before any core runs. It comes after the data plane's own hooks, such as that of accounts. */
void rj_dataplane_add_hook(struct rj_dataplane *dataplane, struct rj_hook hook);

/* The body of one core's thread. A core that cannot start reports why, stops the others and returns
 * the error. */
enum rj_err rj_dataplane_run_core(struct rj_dataplane *dataplane, unsigned core);
/* The body of one of the slow lane's threads, which belong on the control plane's CPUs. */
void rj_dataplane_run_worker(struct rj_dataplane *dataplane);

/* Blocks until every listener accepts (true) or a core has failed to start (false). */
bool rj_dataplane_wait_ready(struct rj_dataplane *dataplane);

/* Takes no more connections or requests, answers what is in flight and seals the log, within a few
 * seconds unless the disk hangs. Then the `run` functions return. The store's housekeeping must go
 * on until they have. */
void rj_dataplane_stop(struct rj_dataplane *dataplane);
/* Before that call: the stop is to close the connections at once. */
void rj_dataplane_hurry(struct rj_dataplane *dataplane);

/* Any one thread. Takes over the atomic members of `settings`, and the limits for each address. */
void rj_dataplane_retune(struct rj_dataplane *dataplane,
                         const struct rj_dataplane_settings *settings);

/* Lives as long as the data plane. */
struct rj_access *rj_dataplane_access(struct rj_dataplane *dataplane);

/* Has a subscriber for each name server, and lives as long as the data plane. */
struct rj_bulletin *rj_dataplane_bulletin(struct rj_dataplane *dataplane);

/* Any thread. */
void rj_dataplane_collect(struct rj_dataplane *dataplane, struct rj_sample_sink *sink);

/* Watches the broker and shows it: health, metrics, telemetry and the console. It outlives the data
 * plane at both ends, so health checks are answered during recovery and while the broker drains.
 * Thread: the main one. */
#pragma once
#include "control/metrics/telemetry.h"
#include "control/plan/plan.h"

struct rj_dataplane;
struct rj_monitor;

/* Borrows both, and starts listening. A failure is reported. */
RJ_MUST_USE enum rj_err rj_monitor_create(const struct rj_config *config,
                                          const struct rj_plan *plan, struct rj_time started,
                                          struct rj_monitor **out);
/* It is not attached. Accepts NULL. */
void rj_monitor_destroy(struct rj_monitor *monitor);

/* The broker is ready. `more` adds the control plane's own metrics. A failure is reported. */
RJ_MUST_USE enum rj_err rj_monitor_attach(struct rj_monitor *monitor,
                                          struct rj_dataplane *dataplane, rj_collect_fn *more,
                                          void *context);
/* The data plane is about to stop. Cuts short whatever uses it, and waits for that. Another may be
 * attached later. */
void rj_monitor_detach(struct rj_monitor *monitor);
/* Any thread. What the broker is doing while nothing is attached, as in "copying the log", or NULL
 * for the usual words. The text stays valid until the monitor is destroyed. */
void rj_monitor_note(struct rj_monitor *monitor, const char *doing);

/* False while a core or the disk hangs. */
bool rj_monitor_is_healthy(struct rj_monitor *monitor);

/* After a reload: takes up the certificate's files as they are now. */
void rj_monitor_renew(struct rj_monitor *monitor);

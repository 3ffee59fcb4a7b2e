/* Keeps the broker in its Kafka cluster: a thread carries its reports to the controller, which it
 * finds through the name servers. Thread: the main one. */
#pragma once
#include "control/plan/plan.h"
#include "dataplane/dataplane.h"

struct rj_liaison;

/* Borrows all three. It returns after the first report, or a second, and gives NULL for a broker
 * that is in no cluster. It also carries out `kafka.leave_cluster`. A failure is reported. */
RJ_MUST_USE enum rj_err rj_liaison_create(const struct rj_config *config,
                                          const struct rj_plan *plan,
                                          struct rj_dataplane *dataplane, struct rj_liaison **out);
/* Says farewell, waiting a second at most. Accepts NULL. */
void rj_liaison_destroy(struct rj_liaison *liaison);

/* Carries requests to whichever of etcd's JSON gateways answers, and logs in if it must.
 * Thread: one at a time. */
#pragma once
#include <jansson.h>

#include "control/plan/plan.h"

struct rj_gateway;

/* Borrows both. It makes no connection yet. A failure is reported. */
RJ_MUST_USE enum rj_err rj_gateway_create(const struct rj_config *config,
                                          const struct rj_replica_settings *settings,
                                          struct rj_gateway **out);
/* Accepts NULL. */
void rj_gateway_destroy(struct rj_gateway *gateway);

/* Posts `request` to /v3/`method`, perhaps more than once. It takes the request, and NULL counts as
 * want of memory. The reply is borrowed until the next call. RJ_ERR_NOT_FOUND: the lease that the
 * request names has lapsed. It never fails with RJ_ERR_MALFORMED or RJ_ERR_UNSUPPORTED. */
RJ_MUST_USE enum rj_err rj_gateway_call(struct rj_gateway *gateway, const char *method,
                                        json_t *request, const json_t **reply);

/* Makes this the problem, at the address in use, and returns `err`. */
RJ_PRINTF(3, 4)
enum rj_err rj_gateway_fail(struct rj_gateway *gateway, enum rj_err err, const char *format, ...);
const char *rj_gateway_problem(const struct rj_gateway *gateway);

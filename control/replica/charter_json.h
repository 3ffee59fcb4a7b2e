/* The JSON in which etcd holds a charter and a presence. A later release may add fields, which this
 * one ignores; it raises "version" only for what this one must not act on. */
#pragma once
#include "control/replica/charter.h"

/* Each gives text for the caller to free, or NULL if there is no memory. */
char *rj_charter_encode(const struct rj_charter *charter);
char *rj_presence_encode(const struct rj_presence *presence);

/* RJ_ERR_UNSUPPORTED is for a later version. Unused bytes of `out` are zero, as is all of it after
 * a failure. */
RJ_MUST_USE enum rj_err rj_charter_decode(struct rj_slice text, struct rj_charter *out);
RJ_MUST_USE enum rj_err rj_presence_decode(struct rj_slice text, struct rj_presence *out);

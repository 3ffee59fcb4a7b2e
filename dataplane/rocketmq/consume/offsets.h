/* Where a group with no offset in a queue starts. Thread: the queue's dispatcher. */
#pragma once
#include "dataplane/core/request.h"

/* A young queue is read from its start, as programs written for Apache RocketMQ expect. Otherwise a
 * group that starts "from last" skips what was stored before its `subscription`, and nothing after.
 * Without one, RJ_ERR_NOT_FOUND leaves the choice to the caller. */
RJ_MUST_USE enum rj_err rj_starting_offset(struct rj_station *at, const struct rj_queue *queue,
                                           const struct rj_object *subscription, uint64_t *offset);

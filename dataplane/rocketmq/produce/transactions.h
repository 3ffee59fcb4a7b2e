/* What the files on transactions share. Thread: the dispatcher that owns the half's lane. */
#pragma once
#include "dataplane/rocketmq/produce/outgoing.h"
#include "store/shard/halves.h"

/* Holds the halves that were given up. It has a queue in every lane, and takes no sends. */
#define RJ_ABANDONED_TOPIC "TRANS_CHECK_MAX_TIME_TOPIC"
#define RJ_CHECK_TIMES_PROPERTY "TRANSACTION_CHECK_TIMES"

/* half.c. How long the half's own producer has to decide, or 0 if the message does not say. */
uint64_t rj_half_immunity_ms(const struct rj_station *at, struct rj_slice properties);
/* Stores `record` as a half for its queue of `topic`, with the properties in `at->text`. `resumes`
 * is as in rj_new_half. `stored` is the step once that is committed. */
enum rj_verdict rj_half_store(struct rj_station *at, struct rj_request *req,
                              struct rj_record record, const struct rj_object *topic,
                              const struct rj_resumption *resumes, rj_step_fn *stored);

/* check_back.c. Asks producers about the halves that are due a check, and returns when to call it
 * again, or RJ_NEVER if the shard's own deadline will do. */
uint64_t rj_transactions_tend(struct rj_station *at);

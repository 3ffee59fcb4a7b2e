/* Makes a store safe to start after damage has taken a decision. Thread: the one that opens it. */
#pragma once
#include "store/store.h"
#include "store/upkeep/damage.h"

/* Before the shards resume, which would drop their messages: defines the topics that have lost
 * their definitions. RJ_ERR_INVALID if `repair` leaves a choice open. */
RJ_MUST_USE enum rj_err rj_repair_prepare(const struct rj_damage *damage, uint64_t log_end,
                                          struct rj_repair *repair);

/* Runs the roles itself until the repair is on the disk. Its last entry accepts the loss, so one
 * that is cut short can be made again. */
RJ_MUST_USE enum rj_err rj_repair_carry_out(const struct rj_damage *damage,
                                            struct rj_writer *writer, struct rj_repair *repair);

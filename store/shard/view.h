/* Reads a message without copying it, for a caller that converts it. Thread: the shard's. */
#pragma once
#include "store/shard/shard.h"

/* As rj_shard_load, but `memory` is used only if the payload does not lie in one piece. It is valid
 * until the turn ends. */
RJ_MUST_USE enum rj_err rj_shard_view(struct rj_shard *shard, const struct rj_item *item,
                                      uint8_t *memory, struct rj_entry *out);

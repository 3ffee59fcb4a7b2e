/* Questions about a charter's seats. Each seat is given by its number, or RJ_NO_SEAT. */
#pragma once
#include "control/replica/settings.h"

unsigned rj_seat_with_id(const struct rj_charter *charter, uint64_t id);
/* With an empty name, the first that is vacant. */
unsigned rj_seat_named(const struct rj_charter *charter, struct rj_slice name);
/* The one that a member of that name has, or else would get. */
unsigned rj_seat_for(const struct rj_charter *charter, const struct rj_whereabouts *at);

bool rj_is_in_sync(const struct rj_charter *charter, uint64_t id);
unsigned rj_in_sync_count(const struct rj_charter *charter);
unsigned rj_min_in_sync(const struct rj_charter *charter,
                        const struct rj_replica_settings *settings);

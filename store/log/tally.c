#include "store/log/tally.h"

#include "store/queue/queue.h"

enum rj_stake rj_entry_stake(const struct rj_entry *entry)
{
    switch (entry->kind) {
    case RJ_ENTRY_OBJECT:
        return RJ_STAKE_CATALOG;
    case RJ_ENTRY_LEASES:
        return rj_key_is_own(entry->key) ? RJ_STAKE_TRANSACTIONS : RJ_STAKE_NONE;
    case RJ_ENTRY_HALF:
        return rj_key_topic(entry->key) != RJ_HALF_TOPIC ? RJ_STAKE_TRANSACTIONS : RJ_STAKE_NONE;
    case RJ_ENTRY_RECALLS:
        return RJ_STAKE_TIMERS;
    case RJ_ENTRY_PROGRESS:
        /* A recall is forgotten when its timer leaves, so a timer that left again would fire. */
        return rj_key_is_timer(entry->key) ? RJ_STAKE_TIMERS : RJ_STAKE_NONE;
    default:
        return RJ_STAKE_NONE;
    }
}

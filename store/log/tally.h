/* The entries whose loss would undo a decision. Each flush counts those that precede it, so a start
 * that meets damage can tell whether any of them lay there. */
#pragma once
#include "store/log/entry.h"

/* What is at stake in an entry. The order is stored. */
enum rj_stake {
    RJ_STAKE_CATALOG,      /* Definitions, deletions and revocations. */
    RJ_STAKE_TRANSACTIONS, /* Which halves are undecided, and which were rolled back. */
    RJ_STAKE_TIMERS,       /* Which timers are recalled, and which have left their queues. */
    RJ_STAKE_COUNT,
    RJ_STAKE_NONE = RJ_STAKE_COUNT,
};

/* Since the log began. The counts wrap. */
struct rj_stakes {
    uint32_t of[RJ_STAKE_COUNT];
};

enum rj_stake rj_entry_stake(const struct rj_entry *entry);

static inline void rj_stakes_add(struct rj_stakes *tally, const struct rj_entry *entry)
{
    enum rj_stake stake = rj_entry_stake(entry);
    if (stake != RJ_STAKE_NONE) {
        tally->of[stake]++;
    }
}

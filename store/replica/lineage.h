/* Which epoch's leader wrote each part of a log. An epoch has one leader, who writes each position
 * once, so two logs are the same for as far as their lineages are. A log may end anywhere in its
 * lineage. No I/O. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/cursor.h"

/* The oldest are forgotten. A member that has missed them all takes a new copy. */
#define RJ_MAX_EPOCHS 240
#define RJ_MAX_LINEAGE_BYTES (4 + 16 * RJ_MAX_EPOCHS)

struct rj_lineage {
    size_t count;
    struct rj_reign {
        uint64_t epoch;
        uint64_t start;
    } items[RJ_MAX_EPOCHS];
};

/* The newest epoch, or 0. */
static inline uint64_t rj_lineage_epoch(const struct rj_lineage *lineage)
{
    return lineage->count > 0 ? lineage->items[lineage->count - 1].epoch : 0;
}

/* The log ends at `end`, and the leader of `epoch`, which is the newest, goes on from there. */
void rj_lineage_begin(struct rj_lineage *lineage, uint64_t epoch, uint64_t end);

/* Where the epoch that wrote `position` began, or RJ_NEVER if that is forgotten. */
uint64_t rj_lineage_start_of(const struct rj_lineage *lineage, uint64_t position);

/* Where they part: RJ_NEVER if they do not, and 0 if they have no epoch in common. */
uint64_t rj_lineage_fork(const struct rj_lineage *a, const struct rj_lineage *b);

void rj_lineage_put(const struct rj_lineage *lineage, struct rj_builder *out);
/* Leaves the cursor failed unless the lineage is sound. */
void rj_lineage_take(struct rj_cursor *cur, struct rj_lineage *out);

#include "store/replica/lineage.h"

#include "store/base/array.h"
#include "store/os/disk.h"

void rj_lineage_begin(struct rj_lineage *lineage, uint64_t epoch, uint64_t end)
{
    while (lineage->count > 0 && lineage->items[lineage->count - 1].start >= end) {
        lineage->count--;
    }
    if (lineage->count == RJ_MAX_EPOCHS) {
        RJ_ARRAY_CLOSE(lineage, 0, 1);
    }
    /* A group's first leader answers for what its store held before. */
    uint64_t start = lineage->count > 0 ? end : 0;
    lineage->items[lineage->count++] = (struct rj_reign){epoch, start};
}

uint64_t rj_lineage_start_of(const struct rj_lineage *lineage, uint64_t position)
{
    for (size_t i = lineage->count; i-- > 0;) {
        if (lineage->items[i].start <= position) {
            return lineage->items[i].start;
        }
    }
    return RJ_NEVER;
}

static uint64_t end_of(const struct rj_lineage *lineage, size_t index)
{
    return index + 1 < lineage->count ? lineage->items[index + 1].start : RJ_NEVER;
}

uint64_t rj_lineage_fork(const struct rj_lineage *a, const struct rj_lineage *b)
{
    for (size_t in_a = a->count; in_a-- > 0;) {
        size_t in_b = RJ_ARRAY_RANK(b, a->items[in_a].epoch);
        if (in_b < b->count && memcmp(&a->items[in_a], &b->items[in_b], sizeof *a->items) == 0) {
            return rj_min(end_of(a, in_a), end_of(b, in_b));
        }
    }
    return 0;
}

void rj_lineage_put(const struct rj_lineage *lineage, struct rj_builder *out)
{
    rj_builder_le32(out, (uint32_t)lineage->count);
    for (size_t i = 0; i < lineage->count; i++) {
        rj_builder_le64(out, lineage->items[i].epoch);
        rj_builder_le64(out, lineage->items[i].start);
    }
}

void rj_lineage_take(struct rj_cursor *cur, struct rj_lineage *out)
{
    uint32_t count = rj_cursor_le32(cur);
    cur->failed |= count > RJ_MAX_EPOCHS;
    for (out->count = 0; !cur->failed && out->count < count; out->count++) {
        struct rj_reign *reign = &out->items[out->count];
        reign->epoch = rj_cursor_le64(cur);
        reign->start = rj_cursor_le64(cur);
        bool in_order =
            out->count == 0 || (reign[-1].epoch < reign->epoch && reign[-1].start < reign->start);
        cur->failed |= !in_order || reign->start % RJ_BLOCK_BYTES != 0;
    }
}

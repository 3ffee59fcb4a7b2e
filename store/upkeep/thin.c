#include "store/upkeep/thin.h"

#include "codec/base/random.h"
#include "store/base/array.h"

/* Smaller holes cost the file system more than they give back. */
#define MIN_HOLE_BYTES (32 * RJ_KIB)

/* 0 when no hold reaches back to the segment. It ignores a hold's movement in earlier segments. */
static uint64_t digest(const struct rj_holds *holds, uint64_t base, uint64_t end)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < holds->count; i++) {
        const struct rj_hold *hold = &holds->items[i];
        if (hold->position < end) {
            sum = (sum + rj_mix(rj_mix(hold->queue_key) + rj_max(hold->position, base))) | 1;
        }
    }
    return sum;
}

static bool is_held(const struct rj_holds *holds, const struct rj_entry *entry)
{
    if (!rj_entry_is_message(entry) && entry->kind != RJ_ENTRY_PAGE) {
        return false;
    }
    size_t at = RJ_ARRAY_RANK(holds, entry->key);
    return at < holds->count && holds->items[at].queue_key == entry->key &&
           entry->offset + entry->count > holds->items[at].offset;
}

static enum rj_err punch(struct rj_scan *scan, uint64_t base, uint64_t start, uint64_t end)
{
    start = rj_align_up(start, RJ_BLOCK_BYTES);
    end = rj_align_down(end, RJ_BLOCK_BYTES);
    if (end < start + rj_min(MIN_HOLE_BYTES, scan->segment_bytes / 32)) {
        return RJ_OK;
    }
    enum rj_err err = scan->disk->punch(scan->disk, scan->file, start - base, end - start);
    return err == RJ_ERR_UNSUPPORTED ? RJ_OK : err;
}

static enum rj_err punch_around_held(struct rj_scan *scan, struct rj_segment *segment,
                                     const struct rj_holds *holds, bool *held)
{
    uint64_t base = segment->base;
    uint64_t end = base + scan->segment_bytes;
    uint64_t kept_end = base + RJ_BLOCK_BYTES; /* The first flush says what the file is. */
    enum rj_err err = RJ_OK;
    struct rj_entry entry;
    for (uint64_t at = base; err == RJ_OK && rj_scan_find_entry(scan, at, end, &entry);) {
        at = rj_entry_end(&entry);
        if (is_held(holds, &entry)) {
            *held = true;
            err = punch(scan, base, kept_end, entry.position);
            kept_end = rj_max(kept_end, at);
        }
    }
    if (err != RJ_OK || (err = scan->err) != RJ_OK || !*held) {
        return err;
    }
    struct rj_file_size size = {0};
    if ((err = punch(scan, base, kept_end, end)) == RJ_OK &&
        (err = scan->disk->size(scan->disk, scan->file, &size)) == RJ_OK) {
        segment->allocated_bytes = rj_min(size.allocated_bytes, scan->segment_bytes);
    }
    return err;
}

enum rj_err rj_thin(struct rj_space *space, struct rj_segment *segment,
                    const struct rj_holds *holds)
{
    const struct rj_log *log = space->log;
    uint64_t held_by = digest(holds, segment->base, segment->base + log->segment_bytes);
    if (held_by == 0) {
        return rj_space_release(space, segment);
    }
    if (held_by == segment->thinned_for) {
        return RJ_OK;
    }
    /* The scan sees this segment alone, so the file that it has open is always this one. */
    const struct rj_segments alone = {.items = segment, .count = 1};
    struct rj_scan scan;
    enum rj_err err = rj_space_begin_scan(space, &alone, RJ_OPEN_WRITE, &scan);
    if (err != RJ_OK) {
        return err;
    }
    bool held = false;
    uint64_t before = segment->allocated_bytes;
    err = punch_around_held(&scan, segment, holds, &held);
    rj_scan_fini(&scan);
    if (err != RJ_OK) {
        return err;
    }
    space->freed_bytes += before - rj_min(before, segment->allocated_bytes);
    segment->thinned_for = held_by;
    return held ? RJ_OK : rj_space_release(space, segment);
}

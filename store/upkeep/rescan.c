#include "store/upkeep/rescan.h"

#include "store/os/report.h"

#define STEP_BYTES (64 * RJ_MIB)

/* Nothing more will be found before `offset`. */
static void note_gap(struct rj_rescan *rescan, uint64_t offset)
{
    const struct rj_index *found = &rescan->found;
    uint64_t end = found->count > 0 ? found->items[found->count - 1].end : rescan->first_offset;
    if (offset > end) {
        rescan->lost_first = rj_min(rescan->lost_first, end);
        rescan->lost_end = offset;
    }
}

static enum rj_err collect(struct rj_rescan *rescan, const struct rj_entry *entry)
{
    uint64_t end = entry->offset + entry->count;
    if (entry->key != rescan->queue_key || end <= rescan->first_offset || end > rescan->page.end) {
        return RJ_OK;
    }
    if (rj_entry_is_message(entry)) {
        note_gap(rescan, entry->offset);
        return rj_index_add(&rescan->found, rj_item_of_message(entry));
    }
    /* Pages of messages keep the result small. A higher one could bring back a damaged page. */
    if (entry->kind == RJ_ENTRY_PAGE && rj_index_is_leaf(entry)) {
        return rj_index_apply(&rescan->found, entry);
    }
    return RJ_OK;
}

static enum rj_err scan_on(struct rj_rescan *rescan, struct rj_scan *scan)
{
    uint64_t until = rj_min(rescan->position + STEP_BYTES, rescan->page.position);
    struct rj_entry entry;
    while (rj_scan_find_entry(scan, rescan->position, until, &entry)) {
        enum rj_err err = collect(rescan, &entry);
        if (err != RJ_OK) {
            return err;
        }
        rescan->position = rj_entry_end(&entry);
    }
    if (scan->err == RJ_OK) {
        rescan->position = rj_max(rescan->position, until);
    }
    return scan->err;
}

unsigned rj_rescan_step(struct rj_shard *shard, const struct rj_space *space)
{
    struct rj_rescan *rescan = &shard->rescan;
    /* Acquires the shard's request. */
    if (atomic_load(&rescan->state) != RJ_RESCAN_WANTED) {
        return 0;
    }
    struct rj_scan scan;
    enum rj_err err = rj_space_begin_scan(space, &space->segments, RJ_OPEN_READ, &scan);
    if (err == RJ_OK) {
        err = scan_on(rescan, &scan);
        rj_scan_fini(&scan);
    }
    if (err != RJ_OK) {
        rj_report(RJ_WARNING, "cannot rebuild an index page (%s); will try again",
                  rj_err_text(err));
        return 0;
    }
    if (rescan->position >= rescan->page.position) {
        note_gap(rescan, rescan->page.end);
        atomic_store(&rescan->state, RJ_RESCAN_DONE);
        rj_doorbell_ring(shard->user->bell);
    }
    return 1;
}

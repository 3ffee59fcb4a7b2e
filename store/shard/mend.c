/* A shard's part in replacing a damaged index page. It brings the page up to the edge of its index,
 * asks housekeeping to find the page's messages in the log, and puts those in its place. */
#include <inttypes.h>

#include "store/base/array.h"
#include "store/os/report.h"
#include "store/shard/internal.h"

static enum rj_err ask_for_rescan(struct rj_shard *shard, struct rj_queue *queue, size_t at)
{
    struct rj_rescan *rescan = &shard->rescan;
    if (atomic_load(&rescan->state) != RJ_RESCAN_IDLE) {
        return RJ_ERR_DAMAGED; /* The reader comes back when that one is done. */
    }
    rescan->queue_key = queue->node.key;
    rescan->page = queue->index.items[at];
    rescan->first_offset = at > 0 ? queue->index.items[at - 1].end : queue->min_offset;
    rescan->position = queue->first_position;
    rescan->lost_first = RJ_NEVER;
    rescan->lost_end = 0;
    if (at > 0) {
        /* The message before them shows where to begin, unless its own page is damaged too. */
        struct rj_index_query query = {.offset = rescan->first_offset - 1};
        struct rj_item_run run;
        enum rj_err err = rj_index_find(&queue->index, shard->reader, &shard->page, query, &run);
        if (err == RJ_ERR_WAIT) {
            return err;
        }
        if (err == RJ_OK && run.count > 0) {
            rescan->position = run.items[0].position;
        }
    }
    /* So that it does not go into a new page meanwhile. */
    rj_index_mark_spilling(&queue->index, (struct rj_item_run){&queue->index.items[at], 1});
    rj_counter_add(&shard->damaged_reads, 1);
    rj_report(RJ_WARNING,
              "the index page at position %" PRIu64 " is damaged; rebuilding it from the log",
              rescan->page.position);
    atomic_store(&rescan->state, RJ_RESCAN_WANTED);
    rj_doorbell_ring(shard->log->janitor_bell);
    return RJ_ERR_DAMAGED;
}

static enum rj_err replace(struct rj_shard *shard, struct rj_queue *queue, size_t at,
                           struct rj_item_run run)
{
    size_t capacity = queue->index.capacity;
    enum rj_err err = rj_index_replace(&queue->index, at, run);
    rj_index_trim(&queue->index, queue->min_offset);
    rj_shard_count_index(shard, queue, capacity);
    return err;
}

enum rj_err rj_shard_begin_mending(struct rj_shard *shard, uint64_t queue_key,
                                   const struct rj_item *suspect)
{
    struct rj_queue *queue = rj_shard_find_queue(shard, queue_key);
    size_t at = (size_t)(suspect - queue->index.items);
    struct rj_item_run run = {suspect, 1};
    enum rj_err err = rj_index_descend(shard->reader, &shard->page, &run);
    if (err == RJ_ERR_DAMAGED) {
        return ask_for_rescan(shard, queue, at);
    }
    return err == RJ_OK ? replace(shard, queue, at, run) : err;
}

static void report_lost(const struct rj_shard *shard, const struct rj_queue *queue)
{
    const struct rj_rescan *rescan = &shard->rescan;
    uint64_t first = rj_max(rescan->lost_first, queue->min_offset);
    char name[RJ_QUEUE_TEXT_BYTES];
    if (first < rescan->lost_end) {
        rj_report(RJ_ERROR,
                  "some messages of %s from offset %" PRIu64 " to %" PRIu64
                  " are damaged or missing; consumers go on past them",
                  rj_shard_name_queue(shard, queue->node.key, name), first, rescan->lost_end - 1);
    }
}

unsigned rj_shard_finish_mending(struct rj_shard *shard)
{
    struct rj_rescan *rescan = &shard->rescan;
    /* Acquires what housekeeping found. */
    if (RJ_LIKELY(atomic_load(&rescan->state) != RJ_RESCAN_DONE)) {
        return 0;
    }
    struct rj_queue *queue = rj_shard_find_queue(shard, rescan->queue_key);
    size_t at = queue != NULL ? RJ_ARRAY_RANK(&queue->index, rescan->page.end) : 0;
    struct rj_item_run found = {rescan->found.items, rescan->found.count};
    /* If the page has moved, or memory is short, the next read that meets it starts over. */
    if (queue != NULL && at < queue->index.count &&
        queue->index.items[at].position == rescan->page.position &&
        replace(shard, queue, at, found) == RJ_OK &&
        rj_keys_add(&shard->to_spill, rescan->queue_key) == RJ_OK) {
        rj_report(RJ_INFO, "rebuilt the index page at position %" PRIu64, rescan->page.position);
        report_lost(shard, queue);
    }
    rj_index_fini(&rescan->found);
    atomic_store(&rescan->state, RJ_RESCAN_IDLE);
    return 1;
}

/* Finds a topic's messages by a term, newest first. It reads the log itself where there is no index
 * file, so it misses nothing without saying so. Thread: any one at a time.
 *
 * It knows nothing of the queues, so the caller drops the hits that lie before their queue's start.
 */
#pragma once
#include "store/keys/key_index.h"
#include "store/keys/terms.h"
#include "store/queue/queue.h"

#define RJ_MAX_HITS 64

struct rj_hit {
    uint64_t queue_key;
    struct rj_item item;
};

struct rj_search {
    /* The caller's. */
    uint64_t topic_id;
    uint32_t topic_name_bytes;
    struct rj_term term; /* Not empty. */
    struct rj_period period;
    size_t max_count;     /* From 1 to RJ_MAX_HITS. */
    uint64_t spare_bytes; /* How much more it may read of the log that has no index. */

    uint64_t before;         /* All from here on has been searched or skipped. */
    uint64_t skipped_bytes;  /* For lack of `spare_bytes`. */
    uint64_t inflated_bytes; /* Past a limit, batches are skipped. */
    unsigned probes;         /* Entries that this step has read by the index. */
    size_t count;
    struct rj_hit hits[RJ_MAX_HITS];
};

/* Starts at the end of what has been acknowledged. It does not block. */
void rj_search_begin(struct rj_key_index *index, struct rj_search *search);

static inline bool rj_search_is_over(const struct rj_search *search)
{
    return search->before == 0 || search->count == search->max_count;
}

/* Blocks for a bounded part of a search that is not over. RJ_ERR_WAIT: the log's end has yet to
 * reach the disk, which it soon will. */
RJ_MUST_USE enum rj_err rj_search_step(struct rj_key_index *index, struct rj_search *search);

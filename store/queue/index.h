/* Where one queue's messages are in the log. Thread: the queue's shard.
 *
 * The index is a tree that grows at its right edge. That edge is one sorted array in memory, whose
 * items are messages (level 0) or pages. A long run of one level is written to the log as a page,
 * and applying that entry replaces the run with one item of the next level. So the index has no
 * file of its own, its memory grows with the logarithm of the queue's length, and a replay that
 * meets no intact page simply keeps the run. */
#pragma once
#include "store/log/reader.h"

#define RJ_MAX_OFFSET ((uint64_t)INT64_MAX)
#define RJ_PAGE_ITEMS 256
#define RJ_ITEM_BYTES 32
#define RJ_PAGE_BYTES (RJ_PAGE_ITEMS * RJ_ITEM_BYTES)

struct rj_item {
    uint64_t end; /* The offset after its last message. */
    uint64_t position;
    uint64_t time_ms; /* Of its last message. */
    uint32_t tag;     /* For a batch or a page, its latest stamp; for a member, its place. */
    uint32_t payload_bytes : 24;
    uint32_t level : 5;
    uint32_t batch : 1;    /* It is a BATCH entry. */
    uint32_t member : 1;   /* It is one message of a batch; never in an index. */
    uint32_t spilling : 1; /* A page that holds it is on its way to the disk. */
};

static inline struct rj_item rj_item_of_message(const struct rj_entry *entry)
{
    return (struct rj_item){
        .end = entry->offset + entry->count,
        .position = entry->position,
        .time_ms = entry->time_ms,
        .tag = entry->tag,
        .payload_bytes = entry->payload.len & 0xffffff,
        .batch = entry->kind == RJ_ENTRY_BATCH,
    };
}

/* The item of message `index` of a BATCH entry, which takes `payload_bytes` as a record. */
static inline struct rj_item rj_item_of_member(const struct rj_entry *batch, uint32_t index,
                                               size_t payload_bytes)
{
    return (struct rj_item){
        .end = batch->offset + index + 1,
        .position = batch->position + index,
        .time_ms = batch->time_ms,
        .tag = index,
        .payload_bytes = payload_bytes & 0xffffff,
        .member = true,
    };
}

/* A message's stamp is the time that its producer gave it if it is in a batch, and otherwise when
 * it was stored. Stamps need not rise, so an item has the latest under it, relative to its own
 * time: to the millisecond within 12 days, and rounded up beyond. */
uint32_t rj_stamp_encode(uint64_t stamp_ms, uint64_t time_ms);

/* Whether it could be an entry that ends by `position`. */
static inline bool rj_item_ends_by(const struct rj_item *item, uint64_t position)
{
    uint64_t span = rj_entry_span(item->payload_bytes);
    return span <= RJ_MAX_APPEND_BYTES && item->position < position &&
           span <= position - item->position;
}

/* Starts zeroed. */
struct rj_index {
    struct rj_item *items;
    size_t count;
    size_t capacity;
};

struct rj_item_run {
    const struct rj_item *items;
    size_t count;
};

/* Selects the messages that are at or past all of these. */
struct rj_index_query {
    uint64_t offset;
    uint64_t position;
    uint64_t time_ms;
    uint64_t stamp_ms; /* A batch is selected if it may have such a message. */
    bool skims;        /* The caller passes over most, and so needs many pages soon. */
};

#define RJ_RECENT_PAGES 64

struct rj_decoded_page {
    uint64_t position; /* 0 for none. */
    size_t count;
    struct rj_item items[RJ_PAGE_ITEMS];
};

/* Room for the pages that searches use. Starts zeroed. A consumer comes back to a page several
 * times, and a position names one page for ever, so the last ones are kept as decoded. */
struct rj_page_buffer {
    uint8_t bytes[RJ_PAGE_BYTES];
    struct rj_decoded_page recent[RJ_RECENT_PAGES];
};

void rj_index_fini(struct rj_index *index);

/* `item` ends after every other. */
RJ_MUST_USE enum rj_err rj_index_add(struct rj_index *index, struct rj_item item);
/* Puts `run`, which lies outside the index, in place of one item. */
RJ_MUST_USE enum rj_err rj_index_replace(struct rj_index *index, size_t at, struct rj_item_run run);
/* Drops the items that lie wholly before `offset`. */
void rj_index_trim(struct rj_index *index, uint64_t offset);
/* Gives back memory that it is not using. */
void rj_index_shrink(struct rj_index *index);

/* Finds the first message that the query selects and some that follow it; none at the end of the
 * queue. The run is valid until the index or `page` changes. It may give the reader's errors;
 * with RJ_ERR_DAMAGED the run is the item in memory that is the damaged page or leads to it. */
RJ_MUST_USE enum rj_err rj_index_find(const struct rj_index *index, struct rj_reader *reader,
                                      struct rj_page_buffer *page, struct rj_index_query query,
                                      struct rj_item_run *out);

/* Replaces a run that starts with a page by that page's items. */
RJ_MUST_USE enum rj_err rj_index_descend(struct rj_reader *reader, struct rj_page_buffer *page,
                                         struct rj_item_run *run);

/* The next run of at least `min_items` that should become a page, or an empty one. */
struct rj_item_run rj_index_next_page(const struct rj_index *index, size_t min_items);
void rj_index_mark_spilling(struct rj_index *index, struct rj_item_run run);

/* The entry, of `kind`, that holds up to RJ_PAGE_ITEMS. Its payload goes to `memory`. */
struct rj_entry rj_index_entry(enum rj_entry_kind kind, uint64_t queue_key, struct rj_item_run run,
                               uint8_t memory[RJ_PAGE_BYTES]);
/* Whether a PAGE entry lists messages rather than pages. */
bool rj_index_is_leaf(const struct rj_entry *entry);
/* Applies a PAGE or ITEMS entry. */
RJ_MUST_USE enum rj_err rj_index_apply(struct rj_index *index, const struct rj_entry *entry);

#include "store/queue/index.h"

#include "codec/base/assert.h"
#include "codec/base/random.h"
#include "store/base/array.h"

#define LEVEL_MASK 0x1f
#define BATCH_BIT UINT32_C(0x80000000)
/* An encoded stamp is a signed number of 31 bits, above a bit that makes its unit coarse. */
#define STAMP_LIMIT (INT64_C(1) << 30)
#define COARSE_MS 4096
#define SKIM_AHEAD_PAGES 32
#define NEAR_END_ITEMS 32

uint32_t rj_stamp_encode(uint64_t stamp_ms, uint64_t time_ms)
{
    int64_t ahead = (int64_t)(rj_min(stamp_ms, INT64_MAX) - time_ms);
    if (ahead >= -STAMP_LIMIT && ahead < STAMP_LIMIT) {
        return (uint32_t)ahead << 1;
    }
    ahead = ahead / COARSE_MS + 1;
    ahead = ahead < -STAMP_LIMIT ? -STAMP_LIMIT : ahead < STAMP_LIMIT ? ahead : STAMP_LIMIT - 1;
    return (uint32_t)ahead << 1 | 1;
}

static uint64_t latest_stamp(const struct rj_item *item)
{
    if (item->level == 0 && !item->batch) {
        return item->time_ms;
    }
    if (item->tag == INT32_MAX) {
        return INT64_MAX;
    }
    int64_t ahead = (int64_t)((int32_t)item->tag >> 1) * (item->tag & 1 ? COARSE_MS : 1);
    return item->time_ms + (uint64_t)ahead;
}

void rj_index_fini(struct rj_index *index)
{
    free(index->items);
    *index = (struct rj_index){0};
}

enum rj_err rj_index_add(struct rj_index *index, struct rj_item item)
{
    if (!RJ_ARRAY_MAKE_ROOM(index)) {
        return RJ_ERR_NO_MEMORY;
    }
    index->items[index->count++] = item;
    return RJ_OK;
}

enum rj_err rj_index_replace(struct rj_index *index, size_t at, struct rj_item_run run)
{
    size_t count = index->count - 1 + run.count;
    if (count > index->capacity && !RJ_ARRAY_RESIZE(index, count)) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_item *place = index->items + at;
    memmove(place + run.count, place + 1, (index->count - at - 1) * sizeof *place);
    for (size_t i = 0; i < run.count; i++) {
        place[i] = run.items[i];
    }
    index->count = count;
    return RJ_OK;
}

void rj_index_trim(struct rj_index *index, uint64_t offset)
{
    RJ_ARRAY_CLOSE(index, 0, RJ_ARRAY_RANK(index, offset + 1));
}

void rj_index_shrink(struct rj_index *index)
{
    if (index->count == 0) {
        rj_index_fini(index);
    } else if (index->capacity > 2 * index->count) {
        (void)RJ_ARRAY_RESIZE(index, index->count + index->count / 2); /* Or keep it all. */
    }
}

struct rj_entry rj_index_entry(enum rj_entry_kind kind, uint64_t queue_key, struct rj_item_run run,
                               uint8_t memory[RJ_PAGE_BYTES])
{
    RJ_ASSERT(run.count > 0 && run.count <= RJ_PAGE_ITEMS);
    for (size_t i = 0; i < run.count; i++) {
        const struct rj_item *item = &run.items[i];
        uint8_t *at = memory + i * RJ_ITEM_BYTES;
        rj_store_le64(at, item->end);
        rj_store_le64(at + 8, item->position);
        rj_store_le64(at + 16, item->time_ms);
        rj_store_le32(at + 24, item->tag);
        rj_store_le32(at + 28, (item->batch ? BATCH_BIT : 0) | (uint32_t)item->level << 24 |
                                   item->payload_bytes);
    }
    /* It bears the offset of its last message, so that thinning keeps it as long as that one. */
    return (struct rj_entry){
        .kind = kind,
        .key = queue_key,
        .offset = run.items[run.count - 1].end - 1,
        .count = 1,
        .payload = rj_slice_of(memory, run.count * RJ_ITEM_BYTES),
    };
}

/* An empty run when the entry is not a page, whose items precede it and are in order. */
static struct rj_item_run decode(const struct rj_entry *entry, struct rj_item items[RJ_PAGE_ITEMS])
{
    struct rj_slice payload = entry->payload;
    bool sound = payload.len <= RJ_PAGE_BYTES && payload.len % RJ_ITEM_BYTES == 0;
    size_t count = sound ? payload.len / RJ_ITEM_BYTES : 0;
    uint64_t position = entry->position;
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *at = payload.data + i * RJ_ITEM_BYTES;
        uint32_t level_and_bytes = rj_load_le32(at + 28);
        /* Field by field, since a whole item would be put together on the stack, which stalls. */
        struct rj_item *item = &items[i];
        item->end = rj_load_le64(at);
        item->position = rj_load_le64(at + 8);
        item->time_ms = rj_load_le64(at + 16);
        item->tag = rj_load_le32(at + 24);
        item->payload_bytes = level_and_bytes & 0xffffff;
        item->level = level_and_bytes >> 24 & LEVEL_MASK;
        item->batch = (level_and_bytes & BATCH_BIT) != 0;
        item->member = item->spilling = false;
        if (RJ_UNLIKELY(item->end <= end || !rj_item_ends_by(item, position))) {
            return (struct rj_item_run){items, 0};
        }
        end = item->end;
    }
    return (struct rj_item_run){items, end <= RJ_MAX_OFFSET ? count : 0};
}

/* Drops the items that cannot hold a selected message. A page follows its messages in the log, so
 * it is skipped only if they all would be, though it may turn out to hold none. */
static struct rj_item_run narrow(struct rj_item_run run, struct rj_index_query query)
{
    size_t at = RJ_ARRAY_RANK(&run, query.offset + 1);
    while (at < run.count &&
           (run.items[at].position < query.position || run.items[at].time_ms < query.time_ms ||
            (query.stamp_ms > 0 && latest_stamp(&run.items[at]) < query.stamp_ms))) {
        at++;
    }
    return at < run.count ? (struct rj_item_run){run.items + at, run.count - at}
                          : (struct rj_item_run){0};
}

/* Starts reading those of the run's items from `first` to `last` that are pages of messages. If one
 * fails, so will the read that needs it. */
static void want_pages(struct rj_reader *reader, struct rj_item_run run, size_t first, size_t last)
{
    enum rj_err err = RJ_OK;
    for (size_t i = first; i <= last && i < run.count && run.items[i].level == 1 &&
                           (err == RJ_OK || err == RJ_ERR_WAIT);
         i++) {
        const struct rj_item *page = &run.items[i];
        err = rj_reader_want(reader, page->position, RJ_ENTRY_HEADER_BYTES + page->payload_bytes);
    }
}

static enum rj_err load_page(struct rj_reader *reader, struct rj_item item,
                             uint8_t memory[RJ_PAGE_BYTES], struct rj_decoded_page *out)
{
    if (item.payload_bytes > RJ_PAGE_BYTES) {
        return RJ_ERR_DAMAGED;
    }
    struct rj_entry entry;
    enum rj_err err = rj_reader_view(reader, item.position, item.payload_bytes, memory, &entry);
    if (err != RJ_OK) {
        return err;
    }
    out->position = item.position;
    out->count = decode(&entry, out->items).count;
    return RJ_OK;
}

enum rj_err rj_index_descend(struct rj_reader *reader, struct rj_page_buffer *page,
                             struct rj_item_run *run)
{
    struct rj_item item = run->items[0];
    struct rj_decoded_page *recent = &page->recent[rj_mix(item.position) % RJ_RECENT_PAGES];
    enum rj_err err = RJ_OK;
    if (recent->position == item.position) {
        rj_reader_keep(reader, item.position, RJ_ENTRY_HEADER_BYTES + item.payload_bytes);
    } else if ((err = load_page(reader, item, page->bytes, recent)) != RJ_OK) {
        return err;
    }
    *run = (struct rj_item_run){recent->items, recent->count};
    bool sound = run->count > 0 && run->items[0].level < item.level &&
                 run->items[run->count - 1].end == item.end;
    return sound ? RJ_OK : RJ_ERR_DAMAGED;
}

enum rj_err rj_index_find(const struct rj_index *index, struct rj_reader *reader,
                          struct rj_page_buffer *page, struct rj_index_query query,
                          struct rj_item_run *out)
{
    const struct rj_item_run edge = {index->items, index->count};
    struct rj_item_run run = narrow(edge, query);
    const struct rj_item *top = run.items;
    while (run.count > 0 && run.items[0].level > 0) {
        uint64_t page_end = run.items[0].end;
        /* A copy, since the run may lie in a decoded page that the descent replaces. */
        struct rj_item next = run.count > 1 ? run.items[1] : (struct rj_item){0};
        if (query.skims) {
            want_pages(reader, run, SKIM_AHEAD_PAGES, SKIM_AHEAD_PAGES);
        }
        enum rj_err err = rj_index_descend(reader, page, &run);
        if (err == RJ_ERR_WAIT && query.skims) {
            want_pages(reader, run, 1, SKIM_AHEAD_PAGES);
        }
        if (err != RJ_OK) {
            *out = (struct rj_item_run){top, 1};
            return err;
        }
        run = narrow(run, query);
        /* In a crowd the cache has no room for two pages of each queue. */
        if (run.count <= NEAR_END_ITEMS || rj_reader_stage_bytes(reader) == 0) {
            want_pages(reader, (struct rj_item_run){&next, 1}, 0, 0);
        }
        if (run.count == 0) {
            query.offset = page_end;
            run = narrow(edge, query);
            top = run.items;
        }
    }
    size_t messages = 0;
    while (messages < rj_min(run.count, RJ_PAGE_ITEMS) && run.items[messages].level == 0) {
        messages++;
    }
    *out = (struct rj_item_run){run.items, messages};
    return RJ_OK;
}

struct rj_item_run rj_index_next_page(const struct rj_index *index, size_t min_items)
{
    for (size_t start = 0, end = 0; start < index->count; start = rj_max(end, start + 1)) {
        const struct rj_item *first = &index->items[start];
        for (end = start; end < index->count && end - start < RJ_PAGE_ITEMS; end++) {
            if (index->items[end].spilling || index->items[end].level != first->level) {
                break;
            }
        }
        if (end - start >= min_items) {
            return (struct rj_item_run){first, end - start};
        }
    }
    return (struct rj_item_run){0};
}

void rj_index_mark_spilling(struct rj_index *index, struct rj_item_run run)
{
    struct rj_item *first = index->items + (run.items - index->items);
    for (size_t i = 0; i < run.count; i++) {
        first[i].spilling = true;
    }
}

/* A page replaces the items in its range only if it holds every one of them. It may hold more,
 * which retention or damage took from memory; it holds fewer when a page under it was damaged. */
static void fold(struct rj_index *index, struct rj_item_run page, const struct rj_entry *entry)
{
    const struct rj_item *last = &page.items[page.count - 1];
    size_t start = RJ_ARRAY_RANK(index, page.items[0].end);
    size_t end = RJ_ARRAY_RANK(index, last->end + 1);
    size_t matched = start;
    for (size_t i = 0; i < page.count && matched < end; i++) {
        matched += page.items[i].position == index->items[matched].position;
    }
    if (start == end || matched < end) {
        for (size_t i = start; i < end; i++) {
            index->items[i].spilling = false;
        }
        return;
    }
    uint64_t stamp_ms = 0;
    for (size_t i = 0; i < page.count; i++) {
        stamp_ms = rj_max(stamp_ms, latest_stamp(&page.items[i]));
    }
    index->items[start] = (struct rj_item){
        .end = last->end,
        .position = entry->position,
        .time_ms = last->time_ms,
        .tag = rj_stamp_encode(stamp_ms, last->time_ms),
        .payload_bytes = entry->payload.len & 0xffffff,
        .level = (last->level + 1) & LEVEL_MASK,
    };
    RJ_ARRAY_CLOSE(index, start + 1, end - start - 1);
}

bool rj_index_is_leaf(const struct rj_entry *entry)
{
    return entry->payload.len >= RJ_ITEM_BYTES &&
           (entry->payload.data[RJ_ITEM_BYTES - 1] & LEVEL_MASK) == 0;
}

enum rj_err rj_index_apply(struct rj_index *index, const struct rj_entry *entry)
{
    struct rj_item items[RJ_PAGE_ITEMS];
    struct rj_item_run run = decode(entry, items);
    if (run.count == 0) {
        return RJ_ERR_MALFORMED;
    }
    if (entry->kind == RJ_ENTRY_PAGE) {
        fold(index, run, entry);
        return RJ_OK;
    }
    bool follows = index->count == 0 || index->items[index->count - 1].end < items[0].end;
    enum rj_err err = follows ? RJ_OK : RJ_ERR_MALFORMED;
    for (size_t i = 0; err == RJ_OK && i < run.count; i++) {
        err = rj_index_add(index, run.items[i]);
    }
    return err;
}

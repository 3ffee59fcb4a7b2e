#include "store/keys/search.h"

#define SCAN_STEP_BYTES (512 * RJ_KIB)
#define MAX_INFLATED_BYTES (2 * RJ_GIB)

/* A step ends after this many files or single entries, or after a stretch that has no file. */
enum {
    MAX_FILES = 128,
    MAX_PROBES = 256
};

void rj_search_begin(struct rj_key_index *index, struct rj_search *search)
{
    search->before = atomic_load(&index->log->committed);
    search->skipped_bytes = search->inflated_bytes = search->count = 0;
}

static bool must_pause(const struct rj_search *search)
{
    return rj_search_is_over(search) || search->probes == MAX_PROBES;
}

/* What one step works with. */
struct reading {
    struct rj_stretch_scan log;
    struct rj_inflater inflater;
    enum rj_err err;
    size_t count; /* Of hits that were met oldest first, of which it keeps the latest. */
    struct rj_hit latest[RJ_MAX_HITS];
};

static void examine(struct rj_search *search, struct reading *reading, const struct rj_entry *entry)
{
    if (rj_key_topic(entry->key) != search->topic_id ||
        !rj_periods_meet(search->period, (struct rj_period){entry->time_ms, entry->time_ms})) {
        return;
    }
    if (entry->kind == RJ_ENTRY_BATCH && search->inflated_bytes > MAX_INFLATED_BYTES) {
        search->skipped_bytes += entry->payload.len;
        return;
    }
    struct rj_term_walk walk;
    if (rj_term_walk_begin(&walk, entry, &reading->inflater) != RJ_OK) {
        reading->err = RJ_ERR_NO_MEMORY;
    }
    search->inflated_bytes += walk.records.len - rj_min(walk.records.len, entry->payload.len);
    for (struct rj_terms terms; rj_term_walk_next(&walk, &terms);) {
        if (walk.item.position < search->before && rj_terms_have(terms, search->term)) {
            walk.item.payload_bytes += walk.item.member ? search->topic_name_bytes : 0;
            reading->latest[reading->count++ % RJ_MAX_HITS] =
                (struct rj_hit){entry->key, walk.item};
        }
    }
}

static void take_hits(struct rj_search *search, struct reading *reading)
{
    while (reading->count > 0 && search->count < search->max_count) {
        search->hits[search->count] = reading->latest[--reading->count % RJ_MAX_HITS];
        search->before = search->hits[search->count++].item.position;
    }
    reading->count = 0;
}

static void read_log(struct rj_search *search, struct reading *reading, uint64_t start)
{
    uint64_t until = rj_min(search->before, start + RJ_STRETCH_BYTES);
    if (search->spare_bytes < until - start) {
        search->skipped_bytes += until - start;
        return;
    }
    search->spare_bytes -= until - start;
    rj_stretch_scan_aim(&reading->log, start, SCAN_STEP_BYTES);
    struct rj_entry entry;
    for (uint64_t at = start; rj_scan_find_entry(&reading->log.scan, at, until, &entry);) {
        examine(search, reading, &entry);
        at = rj_entry_end(&entry);
    }
    take_hits(search, reading);
}

static void follow(struct rj_search *search, struct reading *reading,
                   const struct rj_key_header *header, uint64_t posting)
{
    uint64_t position = header->start + posting % RJ_POSTING_PLACES * RJ_ENTRY_ALIGNMENT;
    if (position >= search->before ||
        !rj_periods_meet(search->period, header->slices[rj_slice_number(position)])) {
        return;
    }
    search->probes++;
    struct rj_entry entry;
    if (rj_scan_entry(&reading->log.scan, position, &entry)) {
        examine(search, reading, &entry);
    }
    take_hits(search, reading);
    if (!rj_search_is_over(search)) {
        search->before = position;
    }
}

static enum rj_err read_pages(struct rj_key_index *index, struct rj_search *search,
                              struct reading *reading, int file, const struct rj_key_header *header)
{
    uint64_t hash = rj_term_hash(search->term, search->topic_id, index->log->salt);
    rj_stretch_scan_aim(&reading->log, header->start, RJ_BLOCK_BYTES);
    for (size_t number = rj_key_page_count(header); number-- > 0 && !must_pause(search);) {
        if (header->fences[number] > hash >> 32) {
            continue;
        }
        struct rj_key_page page;
        size_t count = 0;
        enum rj_err err = rj_key_file_read_page(index->log, file, header, number, &page, &count);
        while (count > 0 && !must_pause(search)) {
            uint64_t posting = rj_key_page_posting(&page, --count);
            if (posting / RJ_POSTING_PLACES == hash / RJ_POSTING_PLACES) {
                follow(search, reading, header, posting);
            }
        }
        if (err != RJ_OK || header->fences[number] < hash >> 32) {
            return err;
        }
    }
    return RJ_OK;
}

/* False when the rest of the stretch must be read from the log. */
static bool read_file(struct rj_key_index *index, struct rj_search *search, struct reading *reading,
                      uint64_t start)
{
    struct rj_key_header header;
    int file = -1;
    enum rj_err err = rj_key_file_open(index->log, start, &file, &header);
    if (err == RJ_OK) {
        err = read_pages(index, search, reading, file, &header);
        index->log->disk->close(index->log->disk, file);
    }
    if (err != RJ_OK) {
        rj_key_index_note_loss(index, start, err);
    }
    return err == RJ_OK && !header.overflowed;
}

enum rj_err rj_search_step(struct rj_key_index *index, struct rj_search *search)
{
    uint64_t durable = atomic_load(&index->log->durable);
    /* With store.sync = interval, the header of the open flush counts as committed. */
    if (durable + RJ_FLUSH_BYTES < search->before) {
        atomic_store(&index->log->flush_to, atomic_load(&index->log->committed));
        rj_doorbell_ring(index->log->writer_bell);
        return RJ_ERR_WAIT;
    }
    search->before = rj_min(search->before, durable);
    struct reading reading = {0};
    enum rj_err err = rj_stretch_scan_init(&reading.log, index->log);
    if (err != RJ_OK) {
        return err;
    }
    bool indexed = true;
    search->probes = 0;
    for (unsigned files = 0; err == RJ_OK && indexed && files < MAX_FILES && !must_pause(search);
         files++) {
        struct rj_stretch stretch;
        if (!rj_key_index_find_before(index, search->before, search->period, &stretch)) {
            search->before = 0;
            break;
        }
        indexed =
            stretch.state != RJ_STRETCH_BARE && read_file(index, search, &reading, stretch.start);
        if (!indexed) {
            read_log(search, &reading, stretch.start);
        }
        if (!must_pause(search)) {
            search->before = stretch.start;
        }
        err = reading.err != RJ_OK ? reading.err : rj_stretch_scan_result(&reading.log);
    }
    rj_scan_fini(&reading.log.scan);
    rj_inflater_fini(&reading.inflater);
    return err;
}

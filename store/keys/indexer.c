#include "store/keys/indexer.h"

#include <stdlib.h>

#include "store/keys/terms.h"
#include "store/os/region.h"
#include "store/os/report.h"
#include "store/queue/queue.h"

/* A write of the log may queue behind one of these at the disk. */
#define STEP_BYTES (128 * RJ_KIB)
#define POSTINGS_BYTES (RJ_STRETCH_MAX_POSTINGS * sizeof(uint64_t))
#define IDLE_NS RJ_NS_PER_S
#define AFTER_FAILURE_NS (10 * RJ_NS_PER_S)
#define MEASURE_EVERY_NS (50 * RJ_NS_PER_MS)
/* A step that comes late by up to this much is made up for. */
#define SLACK_NS (2 * RJ_NS_PER_MS)
/* However busy the disk is, the indexer gets this fraction of the bandwidth. */
#define LEAST_SHARE 32

struct rj_indexer {
    struct rj_key_index *index;
    enum {
        IDLE,
        READING,
        WRITING
    } phase;
    uint64_t at; /* In the log, and then in the file. */
    int file;
    struct rj_stretch_scan log;
    struct rj_key_header header;
    uint64_t *postings;
    uint8_t *spare;
    struct rj_inflater inflater;

    uint64_t due_ns;
    uint64_t bytes_per_s;
    uint64_t measured_ns;
    uint64_t traffic_bytes;
};

enum rj_err rj_indexer_create(struct rj_key_index *index, struct rj_indexer **out)
{
    struct rj_indexer *indexer = calloc(1, sizeof *indexer);
    if (indexer == NULL || rj_stretch_scan_init(&indexer->log, index->log) != RJ_OK) {
        free(indexer);
        return RJ_ERR_NO_MEMORY;
    }
    indexer->index = index;
    indexer->bytes_per_s = index->settings->key_index_bytes_per_s;
    indexer->postings = rj_region_map(POSTINGS_BYTES, false);
    indexer->spare = rj_region_map(RJ_KEY_SPARE_BYTES, false);
    if (indexer->postings == NULL || indexer->spare == NULL) {
        rj_indexer_destroy(indexer);
        return RJ_ERR_NO_MEMORY;
    }
    *out = indexer;
    return RJ_OK;
}

/* Leaves no file open, so that a deleted segment gives its space back, and none half written. */
static void give_up(struct rj_indexer *indexer)
{
    struct rj_disk *disk = indexer->index->log->disk;
    if (indexer->phase == WRITING) {
        disk->close(disk, indexer->file);
        rj_key_file_remove(disk, indexer->header.start);
    }
    rj_scan_forget(&indexer->log.scan);
    indexer->phase = IDLE;
}

void rj_indexer_destroy(struct rj_indexer *indexer)
{
    if (indexer == NULL) {
        return;
    }
    give_up(indexer);
    rj_scan_fini(&indexer->log.scan);
    rj_inflater_fini(&indexer->inflater);
    rj_region_unmap(indexer->postings, POSTINGS_BYTES);
    rj_region_unmap(indexer->spare, RJ_KEY_SPARE_BYTES);
    free(indexer);
}

static void adopt(struct rj_indexer *indexer, uint64_t start)
{
    struct rj_key_index *index = indexer->index;
    int file = -1;
    enum rj_err err = rj_key_file_open(index->log, start, &file, &indexer->header);
    if (err == RJ_OK) {
        index->log->disk->close(index->log->disk, file);
        rj_key_index_note_file(index, &indexer->header);
    } else {
        rj_key_index_note_loss(index, start, err);
    }
}

/* RJ_ERR_WAIT when there is nothing to do, or no room on the disk to do it. */
static enum rj_err begin(struct rj_indexer *indexer, uint64_t *bytes)
{
    struct rj_key_index *index = indexer->index;
    struct rj_stretch stretch;
    if (!rj_key_index_find_work(index, &stretch)) {
        return RJ_ERR_WAIT;
    }
    if (stretch.state == RJ_STRETCH_UNREAD) {
        *bytes = RJ_BLOCK_BYTES;
        adopt(indexer, stretch.start);
        return RJ_OK;
    }
    uint64_t free_bytes = 0;
    enum rj_err err = index->log->disk->free_bytes(index->log->disk, &free_bytes);
    if (err != RJ_OK || free_bytes < index->settings->min_free_bytes + RJ_KEY_SPARE_BYTES) {
        return err != RJ_OK ? err : RJ_ERR_WAIT;
    }
    indexer->header =
        (struct rj_key_header){.start = stretch.start, .segment_bytes = stretch.segment_bytes};
    for (size_t i = 0; i < RJ_STRETCH_SLICES; i++) {
        indexer->header.slices[i] = RJ_NO_PERIOD;
    }
    rj_stretch_scan_aim(&indexer->log, stretch.start, STEP_BYTES);
    indexer->at = stretch.start;
    indexer->phase = READING;
    return RJ_OK;
}

static void add_postings(struct rj_indexer *indexer, const struct rj_entry *entry,
                         struct rj_terms terms)
{
    struct rj_key_header *header = &indexer->header;
    struct rj_period *period = &header->slices[rj_slice_number(entry->position)];
    for (struct rj_term term; rj_terms_next(&terms, &term);) {
        *period = rj_period_join(*period, (struct rj_period){entry->time_ms, entry->time_ms});
        if (header->overflowed || header->posting_count == RJ_STRETCH_MAX_POSTINGS) {
            header->overflowed = true;
            header->posting_count = 0;
            return;
        }
        indexer->postings[header->posting_count++] =
            rj_posting(rj_term_hash(term, rj_key_topic(entry->key), indexer->index->log->salt),
                       entry->position);
    }
}

static enum rj_err read_on(struct rj_indexer *indexer, uint64_t *bytes)
{
    const struct rj_log *log = indexer->index->log;
    uint64_t from = indexer->at;
    uint64_t inflated_bytes = 0;
    uint64_t until = rj_align_up(from + 1, STEP_BYTES);
    for (struct rj_entry entry;
         rj_scan_find_entry(&indexer->log.scan, indexer->at, until, &entry);) {
        struct rj_term_walk walk;
        if (rj_term_walk_begin(&walk, &entry, &indexer->inflater) != RJ_OK) {
            return RJ_ERR_NO_MEMORY;
        }
        for (struct rj_terms terms; rj_term_walk_next(&walk, &terms);) {
            add_postings(indexer, &entry, terms);
        }
        inflated_bytes += walk.records.len;
        indexer->at = rj_entry_end(&entry);
        if (inflated_bytes >= RJ_MAX_INFLATED_BYTES) {
            until = indexer->at;
        }
    }
    indexer->at = rj_max(indexer->at, until);
    *bytes = rj_max(indexer->at - from, inflated_bytes);
    enum rj_err err = rj_stretch_scan_result(&indexer->log);
    if (err != RJ_OK || indexer->at < indexer->header.start + RJ_STRETCH_BYTES) {
        return err;
    }
    rj_scan_forget(&indexer->log.scan);
    rj_key_file_compose(&indexer->header, log->salt, indexer->postings, indexer->spare);
    char name[RJ_FILE_NAME_BYTES];
    err = log->disk->open(log->disk, rj_key_file_name(indexer->header.start, name), RJ_OPEN_CREATE,
                          &indexer->file);
    if (err == RJ_OK) {
        indexer->at = 0;
        indexer->phase = WRITING;
    }
    return err;
}

static enum rj_err write_on(struct rj_indexer *indexer, uint64_t *bytes)
{
    struct rj_disk *disk = indexer->index->log->disk;
    uint64_t file_bytes = rj_key_file_bytes(&indexer->header);
    *bytes = rj_min(STEP_BYTES, file_bytes - indexer->at);
    enum rj_err err =
        disk->write(disk, indexer->file, indexer->at, indexer->spare + indexer->at, *bytes);
    indexer->at += *bytes;
    if (err == RJ_OK && indexer->at == file_bytes) {
        disk->close(disk, indexer->file);
        indexer->phase = IDLE;
        rj_key_index_note_file(indexer->index, &indexer->header);
    }
    return err;
}

static void measure(struct rj_indexer *indexer, uint64_t now_ns, uint64_t traffic_bytes)
{
    uint64_t elapsed_ns = now_ns - indexer->measured_ns;
    if (elapsed_ns >= MEASURE_EVERY_NS) {
        uint64_t bandwidth = indexer->index->settings->key_index_bytes_per_s;
        uint64_t used =
            (traffic_bytes - indexer->traffic_bytes) / (elapsed_ns / RJ_NS_PER_MS) * 1000;
        indexer->bytes_per_s = rj_max(bandwidth - rj_min(bandwidth, used), bandwidth / LEAST_SHARE);
        indexer->measured_ns = now_ns;
        indexer->traffic_bytes = traffic_bytes;
    }
}

uint64_t rj_indexer_step(struct rj_indexer *indexer, uint64_t now_ns, uint64_t traffic_bytes)
{
    if (now_ns < indexer->due_ns) {
        return indexer->due_ns;
    }
    measure(indexer, now_ns, traffic_bytes);
    uint64_t bytes = 0;
    enum rj_err err = indexer->phase == IDLE      ? begin(indexer, &bytes)
                      : indexer->phase == READING ? read_on(indexer, &bytes)
                                                  : write_on(indexer, &bytes);
    if (err == RJ_OK) {
        indexer->due_ns = rj_max(indexer->due_ns, now_ns - rj_min(now_ns, SLACK_NS)) +
                          bytes * RJ_NS_PER_S / indexer->bytes_per_s;
    } else if (err == RJ_ERR_WAIT) {
        indexer->due_ns = now_ns + IDLE_NS;
    } else {
        rj_report(RJ_WARNING, "cannot extend the key index (%s); will try again", rj_err_text(err));
        give_up(indexer);
        indexer->due_ns = now_ns + AFTER_FAILURE_NS;
    }
    return indexer->due_ns;
}

/* The index of one stretch of the log, as a file. docs/durability.md lays it out in full.
 * Files are never synced: one that a crash has torn fails its checksums and is made again.
 * Thread: any. The calls block. */
#pragma once
#include "store/log/log.h"

/* An entry belongs to the stretch in which it starts. No segment is smaller. */
#define RJ_STRETCH_BYTES (32 * RJ_MIB)
#define RJ_STRETCH_SLICES 64
/* A stretch with more terms than this gets none indexed, and is read in full instead. */
#define RJ_STRETCH_MAX_POSTINGS ((size_t)1 << 20)

/* A posting is the top of a term's hash, and below that the place of its entry in the stretch. */
#define RJ_POSTING_PLACES (RJ_STRETCH_BYTES / RJ_ENTRY_ALIGNMENT)
#define RJ_KEY_PAGE_BYTES (16 * RJ_KIB)
#define RJ_KEY_PAGE_POSTINGS (RJ_KEY_PAGE_BYTES / 8 - 1)
#define RJ_KEY_MAX_PAGES (RJ_STRETCH_MAX_POSTINGS / RJ_KEY_PAGE_POSTINGS + 1)
/* The memory that sorting and writing need, besides the postings. */
#define RJ_KEY_SPARE_BYTES (RJ_BLOCK_BYTES + RJ_KEY_MAX_PAGES * RJ_KEY_PAGE_BYTES)

static inline uint64_t rj_posting(uint64_t hash, uint64_t position)
{
    return rj_align_down(hash, RJ_POSTING_PLACES) |
           position % RJ_STRETCH_BYTES / RJ_ENTRY_ALIGNMENT;
}

/* Both ends are included. */
struct rj_period {
    uint64_t first_ms;
    uint64_t last_ms;
};

#define RJ_NO_PERIOD ((struct rj_period){RJ_NEVER, 0})

static inline struct rj_period rj_period_join(struct rj_period a, struct rj_period b)
{
    return (struct rj_period){rj_min(a.first_ms, b.first_ms), rj_max(a.last_ms, b.last_ms)};
}

static inline bool rj_periods_meet(struct rj_period a, struct rj_period b)
{
    return rj_max(a.first_ms, b.first_ms) <= rj_min(a.last_ms, b.last_ms);
}

static inline size_t rj_slice_number(uint64_t position)
{
    return position % RJ_STRETCH_BYTES / (RJ_STRETCH_BYTES / RJ_STRETCH_SLICES);
}

struct rj_key_header {
    uint64_t start;
    uint64_t segment_bytes; /* What its segment took on the disk when it was made. */
    uint32_t posting_count;
    bool overflowed;
    struct rj_period slices[RJ_STRETCH_SLICES]; /* The store times in each part of the stretch. */
    /* Set by writing and reading. */
    uint32_t checksum;
    uint32_t fences[RJ_KEY_MAX_PAGES]; /* The top half of each page's first posting. */
};

static inline size_t rj_key_page_count(const struct rj_key_header *header)
{
    return (header->posting_count + RJ_KEY_PAGE_POSTINGS - 1) / RJ_KEY_PAGE_POSTINGS;
}

static inline uint64_t rj_key_file_bytes(const struct rj_key_header *header)
{
    return RJ_BLOCK_BYTES + rj_key_page_count(header) * RJ_KEY_PAGE_BYTES;
}

/* Writes into `name` and returns it. */
const char *rj_key_file_name(uint64_t start, char name[RJ_FILE_NAME_BYTES]);
bool rj_key_file_parse_name(const char *name, uint64_t *start);
void rj_key_file_remove(struct rj_disk *disk, uint64_t start);

/* Sorts postings that are in the order of the log, and leaves the file's contents in `spare`. */
void rj_key_file_compose(struct rj_key_header *header, uint64_t salt, uint64_t *postings,
                         uint8_t *spare);

/* On RJ_OK the caller closes `*file`. RJ_ERR_DAMAGED also covers another store or version. */
RJ_MUST_USE enum rj_err rj_key_file_open(const struct rj_log *log, uint64_t start, int *file,
                                         struct rj_key_header *out);

struct rj_key_page {
    _Alignas(RJ_BLOCK_BYTES) uint8_t bytes[RJ_KEY_PAGE_BYTES];
};

/* Sets `*count` to the number of its postings. */
RJ_MUST_USE enum rj_err rj_key_file_read_page(const struct rj_log *log, int file,
                                              const struct rj_key_header *header, size_t number,
                                              struct rj_key_page *out, size_t *count);

static inline uint64_t rj_key_page_posting(const struct rj_key_page *page, size_t index)
{
    return rj_load_le64(page->bytes + 8 * (index + 1));
}

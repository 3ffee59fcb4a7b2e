/* The log's files, each named for the position of its first byte.
 * Thread: a list belongs to recovery, and then to housekeeping. */
#pragma once
#include "store/log/flush.h"
#include "store/os/disk.h"

struct rj_segment {
    uint64_t base;
    uint64_t allocated_bytes;
    uint64_t thinned_for; /* Digest of what held it when it was last thinned; 0 if it never was. */
};

/* In order of position. */
struct rj_segments {
    struct rj_segment *items;
    size_t count;
    size_t capacity;
};

static inline bool rj_is_segment_size(uint64_t bytes)
{
    return bytes >= RJ_MIN_SEGMENT_BYTES && bytes <= RJ_GIB && (bytes & (bytes - 1)) == 0;
}

bool rj_segment_parse_name(const char *name, uint64_t *base);
/* Writes into `name` and returns it. */
const char *rj_segment_name(uint64_t base, char name[RJ_FILE_NAME_BYTES]);
RJ_MUST_USE enum rj_err rj_segment_open(struct rj_disk *disk, uint64_t base, enum rj_open_mode mode,
                                        int *file);
/* Zeroes the part of [start, end) that lies in the segment at `base`, and syncs the segment. */
RJ_MUST_USE enum rj_err rj_segment_erase(struct rj_disk *disk, uint64_t segment_bytes,
                                         uint64_t base, uint64_t start, uint64_t end);
/* Reads whole blocks of one segment, by their position in the log. */
RJ_MUST_USE enum rj_err rj_segment_read(struct rj_disk *disk, uint64_t segment_bytes,
                                        uint64_t position, uint8_t *to, size_t bytes);

/* Fills a zeroed list from the directory. */
RJ_MUST_USE enum rj_err rj_segments_load(struct rj_segments *segments, struct rj_disk *disk);
void rj_segments_fini(struct rj_segments *segments);

/* The first segment whose base is `position` or later, or NULL. A change of the list moves it. */
struct rj_segment *rj_segments_from(const struct rj_segments *segments, uint64_t position);
struct rj_segment *rj_segments_find(const struct rj_segments *segments, uint64_t base);
RJ_MUST_USE enum rj_err rj_segments_add(struct rj_segments *segments, struct rj_segment segment);
void rj_segments_drop(struct rj_segments *segments, struct rj_segment *segment);
uint64_t rj_segments_allocated_bytes(const struct rj_segments *segments);

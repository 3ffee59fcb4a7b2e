/* Reads the log's files in large blocking steps, for recovery and housekeeping. Thread: one. */
#pragma once
#include "store/log/flush.h"
#include "store/log/segments.h"

struct rj_scan {
    struct rj_disk *disk;
    const struct rj_segments *segments;
    enum rj_open_mode mode;
    uint64_t segment_bytes;
    uint64_t salt;
    uint64_t step_bytes; /* How far it reads ahead: a power of two up to 2 MiB, or 0 for that. */
    /* The first failure of the disk. After one nothing more is found, so a caller checks it before
     * it concludes that something is absent. */
    enum rj_err err;

    uint8_t *buffer;
    uint64_t buffer_start;
    uint64_t buffer_end;
    int file; /* Of the segment last read, or -1. */
    uint64_t file_base;
};

/* The caller has set the members before `err`. */
RJ_MUST_USE enum rj_err rj_scan_init(struct rj_scan *scan);
void rj_scan_fini(struct rj_scan *scan);
/* Drops what it has read, for when the files or the segment size change under it. */
void rj_scan_forget(struct rj_scan *scan);

/* Up to RJ_MAX_WINDOW_BYTES of the log, or NULL if no one segment holds them. Like an entry's
 * payload below, they are valid until a call that reads outside them. */
const uint8_t *rj_scan_view(struct rj_scan *scan, uint64_t position, uint64_t bytes);

/* The header of the entry that bears the stamp of `position`, intact or not, or NULL. */
const uint8_t *rj_scan_stamped(struct rj_scan *scan, uint64_t position, struct rj_entry *out);
/* Each is true when an intact one starts at exactly `position`. */
bool rj_scan_entry(struct rj_scan *scan, uint64_t position, struct rj_entry *out);
bool rj_scan_flush(struct rj_scan *scan, uint64_t position, struct rj_flush *out);

/* The first position from `from` that bears its own stamp, intact or not; `until` if none does. */
uint64_t rj_scan_find_stamp(struct rj_scan *scan, uint64_t from, uint64_t until);
/* The first intact entry that starts from `from` and before `until`. */
bool rj_scan_find_entry(struct rj_scan *scan, uint64_t from, uint64_t until, struct rj_entry *out);

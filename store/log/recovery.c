#include "store/log/recovery.h"

#include <inttypes.h>

#include "store/os/region.h"
#include "store/os/report.h"

#define PROGRESS_BYTES RJ_GIB
#define ERASE_STEP_BYTES RJ_MIB

/* Looks for a flush in the first `bytes` of a segment, and notes whether they hold anything. */
static enum rj_err identify_by(struct rj_scan *scan, uint64_t base, uint64_t bytes, bool *used)
{
    static const uint8_t zeros[RJ_BLOCK_BYTES];
    for (uint64_t position = base; position < base + bytes; position += RJ_BLOCK_BYTES) {
        const uint8_t *block = rj_scan_view(scan, position, RJ_BLOCK_BYTES);
        if (block == NULL) {
            return scan->err != RJ_OK ? scan->err : RJ_ERR_NOT_FOUND;
        }
        struct rj_flush flush;
        enum rj_err err = rj_flush_read(block, position, &flush);
        if (err == RJ_OK) {
            scan->salt = flush.salt;
            scan->segment_bytes = flush.segment_bytes;
        }
        if (err != RJ_ERR_NOT_FOUND) {
            return err;
        }
        /* Creating a log writes block 0 alone, so only that one can be torn in an unused store. */
        *used |= base > 0 && position == base && rj_segments_find(scan->segments, 0) == NULL;
        *used |= position > 0 && memcmp(block, zeros, sizeof zeros) != 0;
    }
    return RJ_ERR_NOT_FOUND;
}

enum rj_err rj_recovery_identify(struct rj_scan *scan)
{
    const struct rj_segments *segments = scan->segments;
    uint64_t wanted_segment_bytes = scan->segment_bytes;
    bool used = false;
    enum rj_err err = RJ_ERR_NOT_FOUND;

    /* No segment is smaller than this, so it finds each file's start whatever their size. */
    scan->segment_bytes = rj_window_bytes(wanted_segment_bytes);
    for (size_t i = 0; err == RJ_ERR_NOT_FOUND && i < segments->count; i++) {
        err = identify_by(scan, segments->items[i].base, RJ_BLOCK_BYTES, &used);
    }
    for (size_t i = 0; err == RJ_ERR_NOT_FOUND && i < segments->count; i++) {
        err = identify_by(scan, segments->items[i].base, scan->segment_bytes, &used);
    }
    if (err == RJ_ERR_NOT_FOUND && used) {
        rj_report(RJ_ERROR, "the store's .log files hold data, but no part of a Ramjet log; "
                            "restore them, or choose another store.dir");
        return RJ_ERR_DAMAGED;
    }
    if (err == RJ_ERR_NOT_FOUND) {
        scan->segment_bytes = wanted_segment_bytes;
    }
    return err;
}

static enum rj_err write_first_flush(struct rj_scan *scan, int file)
{
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES] = {0};
    struct rj_flush flush = {
        .entries_end = RJ_FLUSH_BYTES,
        .next = RJ_BLOCK_BYTES,
        .segment_bytes = scan->segment_bytes,
        .salt = scan->salt,
    };
    rj_flush_write(block, &flush);
    enum rj_err err = scan->disk->write(scan->disk, file, 0, block, sizeof block);
    return err == RJ_OK ? scan->disk->sync(scan->disk, file) : err;
}

enum rj_err rj_recovery_create(struct rj_scan *scan, struct rj_segments *segments)
{
    struct rj_disk *disk = scan->disk;
    enum rj_err err = RJ_OK;
    for (; err == RJ_OK && segments->count > 0; segments->count--) {
        char name[RJ_FILE_NAME_BYTES];
        err = disk->remove(disk, rj_segment_name(segments->items[segments->count - 1].base, name));
    }
    int file = -1;
    if (err != RJ_OK || (err = rj_segment_open(disk, 0, RJ_OPEN_CREATE, &file)) != RJ_OK) {
        return err;
    }
    err = write_first_flush(scan, file);
    disk->close(disk, file);
    if (err == RJ_OK) {
        err = disk->sync_directory(disk);
    }
    struct rj_segment first = {.allocated_bytes = RJ_BLOCK_BYTES};
    return err == RJ_OK ? rj_segments_add(segments, first) : err;
}

static bool is_whole(struct rj_scan *scan, const struct rj_flush *flush)
{
    if (rj_scan_view(scan, flush->position, flush->entries_end - flush->position) == NULL) {
        return false;
    }
    uint64_t position = flush->position + RJ_FLUSH_BYTES;
    struct rj_entry entry;
    while (position < flush->entries_end && rj_scan_entry(scan, position, &entry)) {
        position = rj_entry_end(&entry);
    }
    return position == flush->entries_end;
}

static enum rj_err apply_whole(struct rj_scan *scan, struct rj_replay *replay,
                               const struct rj_flush *flush)
{
    const uint8_t *start =
        rj_scan_view(scan, flush->position, flush->entries_end - flush->position);
    if (start == NULL) {
        return scan->err;
    }
    enum rj_err err = RJ_OK;
    uint64_t position = flush->position + RJ_FLUSH_BYTES;
    while (err == RJ_OK && position < flush->entries_end) {
        struct rj_entry entry = rj_entry_read(start + (position - flush->position), scan->salt);
        err = replay->apply(replay, &entry);
        position = rj_entry_end(&entry);
    }
    return err;
}

/* The durable mark of the first later flush that puts it past `hole`, or 0. It searches the rest of
 * the hole's segment, the reach of a torn tail, and every later segment that was begun. */
static uint64_t find_witness(struct rj_scan *scan, uint64_t hole)
{
    uint64_t position = hole + RJ_BLOCK_BYTES;
    uint64_t reach = hole + rj_window_bytes(scan->segment_bytes) + RJ_BLOCK_BYTES;
    const struct rj_segment *segment =
        rj_segments_from(scan->segments, rj_align_down(hole, scan->segment_bytes));
    for (; segment != NULL; segment = rj_segments_from(scan->segments, segment->base + 1)) {
        struct rj_flush flush;
        bool begun = rj_scan_flush(scan, segment->base, &flush) || segment->base < hole;
        uint64_t end = segment->base + scan->segment_bytes;
        end = begun ? end : rj_min(end, reach);
        for (position = rj_max(position, segment->base); position < end;
             position += RJ_BLOCK_BYTES) {
            /* A whole block is viewed so that the scan sees a sequential reader. */
            if (rj_scan_view(scan, position, RJ_BLOCK_BYTES) != NULL &&
                rj_scan_flush(scan, position, &flush) && flush.durable > hole) {
                return flush.durable;
            }
        }
    }
    return 0;
}

/* Applies the intact entries from `*position` on, and leaves it at the next flush. It goes no
 * further than `durable`, where one starts that may be torn and have lost its header. */
static enum rj_err salvage(struct rj_scan *scan, struct rj_replay *replay, uint64_t *position,
                           uint64_t durable)
{
    uint64_t start = *position;
    struct rj_entry entry;
    *position = durable;
    for (uint64_t at = start; rj_scan_find_entry(scan, at, durable, &entry);) {
        if (entry.kind == RJ_ENTRY_FLUSH && entry.position > start) {
            *position = entry.position;
            break;
        }
        enum rj_err err = entry.kind == RJ_ENTRY_FLUSH ? RJ_OK : replay->apply(replay, &entry);
        if (err != RJ_OK) {
            return err;
        }
        at = rj_entry_end(&entry);
    }
    replay->damaged(replay, start, *position);
    return scan->err;
}

/* Zeroes the part of [start, end) that lies in one segment, and syncs the segment. */
static enum rj_err settle_segment(struct rj_scan *scan, uint64_t base, uint64_t start, uint64_t end)
{
    struct rj_disk *disk = scan->disk;
    uint8_t *zeros = rj_region_map(ERASE_STEP_BYTES, false);
    if (zeros == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    int file = -1;
    enum rj_err err = rj_segment_open(disk, base, RJ_OPEN_WRITE, &file);
    if (err == RJ_OK) {
        end = rj_min(end, base + scan->segment_bytes);
        for (start = rj_max(start, base); err == RJ_OK && start < end; start += ERASE_STEP_BYTES) {
            err =
                disk->write(disk, file, start - base, zeros, rj_min(end - start, ERASE_STEP_BYTES));
        }
        if (err == RJ_OK) {
            err = disk->sync(disk, file);
        }
        disk->close(disk, file);
    }
    rj_region_unmap(zeros, ERASE_STEP_BYTES);
    return err;
}

/* Erases the torn tail beyond `end`. It also syncs what precedes it: the last writes of a killed
 * process can be read, but may not have reached the disk, and they are about to be served. */
static enum rj_err settle(struct rj_scan *scan, uint64_t end)
{
    uint64_t window_bytes = rj_window_bytes(scan->segment_bytes);
    uint64_t reach = end + window_bytes;
    uint64_t torn_end = end;
    for (uint64_t at = end; (at = rj_scan_find_stamp(scan, at, reach)) < reach;) {
        /* The stamp itself may lie in the block after the one in which the entry starts. */
        torn_end = rj_align_up(at + RJ_ENTRY_HEADER_BYTES, RJ_BLOCK_BYTES);
        at += RJ_ENTRY_ALIGNMENT;
    }
    if (torn_end > end) {
        rj_report(RJ_INFO, "dropped %" PRIu64 " KiB of unfinished writes from the end of the log",
                  (torn_end - end) / RJ_KIB);
    }
    enum rj_err err = scan->err;
    /* The last flush may have skipped the room of one append. */
    uint64_t unsynced_bytes = rj_min(end, window_bytes + window_bytes / 4);
    uint64_t first = rj_align_down(end - unsynced_bytes, scan->segment_bytes);
    for (uint64_t base = first; err == RJ_OK && base < reach; base += scan->segment_bytes) {
        if (rj_segments_find(scan->segments, base) != NULL) {
            err = settle_segment(scan, base, end, torn_end);
        }
    }
    return err;
}

enum rj_err rj_recovery_replay(struct rj_scan *scan, struct rj_replay *replay,
                               struct rj_flush *last)
{
    uint64_t position = last->next;
    uint64_t start = position;
    uint64_t known_durable = 0;
    uint64_t next_report = start + PROGRESS_BYTES;
    enum rj_err err = RJ_OK;

    while (err == RJ_OK) {
        struct rj_flush flush;
        if (rj_scan_flush(scan, position, &flush) && is_whole(scan, &flush)) {
            err = apply_whole(scan, replay, &flush);
            *last = flush;
            position = flush.next;
        } else if (position < known_durable ||
                   position < (known_durable = find_witness(scan, position))) {
            err = salvage(scan, replay, &position, known_durable);
        } else {
            last->next = position;
            return scan->err != RJ_OK ? scan->err : settle(scan, position);
        }
        if (position >= next_report) {
            uint64_t newest = scan->segments->items[scan->segments->count - 1].base;
            rj_report(RJ_INFO, "replayed %" PRIu64 " MiB of at most %" PRIu64 " MiB",
                      (position - start) / RJ_MIB, (newest + scan->segment_bytes - start) / RJ_MIB);
            next_report = position + PROGRESS_BYTES;
        }
    }
    return err;
}

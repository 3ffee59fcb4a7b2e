#include "store/log/recovery.h"

#include <inttypes.h>

#include "codec/base/assert.h"
#include "store/os/report.h"

#define PROGRESS_BYTES RJ_GIB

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

/* A checkpoint shows that there was a log. A new one in its place would hide the loss. */
static enum rj_err check_for_lost_log(struct rj_disk *disk)
{
    int file = -1;
    enum rj_err err = disk->open(disk, RJ_CHECKPOINT_NAME, RJ_OPEN_READ, &file);
    if (err != RJ_OK) {
        return err;
    }
    disk->close(disk, file);
    rj_report(RJ_ERROR, "the store has a checkpoint, but no log; restore its .log files, or empty "
                        "store.dir to start a new store");
    return RJ_ERR_DAMAGED;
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
        return check_for_lost_log(scan->disk);
    }
    return err;
}

/* Writes a block with nothing but the flush's header, and syncs it. */
static enum rj_err write_header(struct rj_scan *scan, enum rj_open_mode mode,
                                const struct rj_flush *flush)
{
    struct rj_disk *disk = scan->disk;
    uint64_t base = rj_align_down(flush->position, scan->segment_bytes);
    int file = -1;
    enum rj_err err = rj_segment_open(disk, base, mode, &file);
    if (err != RJ_OK) {
        return err;
    }
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES] = {0};
    rj_flush_write(block, flush);
    if ((err = disk->write(disk, file, flush->position - base, block, sizeof block)) == RJ_OK) {
        err = disk->sync(disk, file);
    }
    disk->close(disk, file);
    return err;
}

enum rj_err rj_recovery_create(struct rj_scan *scan, struct rj_segments *segments)
{
    struct rj_disk *disk = scan->disk;
    enum rj_err err = RJ_OK;
    for (; err == RJ_OK && segments->count > 0; segments->count--) {
        char name[RJ_FILE_NAME_BYTES];
        err = disk->remove(disk, rj_segment_name(segments->items[segments->count - 1].base, name));
    }
    struct rj_flush flush = {
        .entries_end = RJ_FLUSH_BYTES,
        .next = RJ_BLOCK_BYTES,
        .segment_bytes = scan->segment_bytes,
        .salt = scan->salt,
    };
    if (err == RJ_OK && (err = write_header(scan, RJ_OPEN_CREATE, &flush)) == RJ_OK) {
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
    RJ_ASSERT(start != NULL); /* `is_whole` has just read it. */
    enum rj_err err = RJ_OK;
    uint64_t position = flush->position + RJ_FLUSH_BYTES;
    while (err == RJ_OK && position < flush->entries_end) {
        struct rj_entry entry = rj_entry_read(start + (position - flush->position), scan->salt);
        err = replay->apply(replay, &entry);
        position = rj_entry_end(&entry);
    }
    return err;
}

/* The first later flush whose durable mark is past `hole`. It searches the rest of the hole's
 * segment, the reach of a torn tail, and every later segment that was begun. */
static bool find_witness(struct rj_scan *scan, uint64_t hole, struct rj_flush *out)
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
                *out = flush;
                return true;
            }
        }
    }
    return false;
}

static enum rj_err pass_over(struct rj_scan *scan, struct rj_replay *replay, uint64_t start,
                             uint64_t end)
{
    return start < end && replay->unreadable != NULL ? replay->unreadable(replay, scan, start, end)
                                                     : RJ_OK;
}

/* Applies the intact entries from `*at` to `end` or to a flush, and leaves `*at` at either. */
static enum rj_err apply_intact(struct rj_scan *scan, struct rj_replay *replay, uint64_t *at,
                                uint64_t end)
{
    enum rj_err err = RJ_OK;
    for (struct rj_entry entry; err == RJ_OK && *at < end;) {
        bool found = rj_scan_find_entry(scan, *at, end, &entry);
        if (!found || entry.position > *at) {
            uint64_t next = found ? entry.position : end;
            err = pass_over(scan, replay, *at, next);
            *at = next;
        } else if (entry.kind == RJ_ENTRY_FLUSH) {
            return *at % RJ_BLOCK_BYTES == 0 ? RJ_OK : RJ_ERR_MALFORMED;
        } else {
            err = replay->apply(replay, &entry);
            *at = rj_entry_end(&entry);
        }
    }
    return err;
}

/* Applies what is left of the flush at `*position`, and moves that to the next flush. It goes no
 * further than the witness's durable mark, where one starts that may be torn and have no header. */
static enum rj_err salvage(struct rj_scan *scan, struct rj_replay *replay, uint64_t *position,
                           const struct rj_flush *witness, struct rj_flush *last)
{
    uint64_t start = *position;
    uint64_t at = start + RJ_FLUSH_BYTES;
    struct rj_flush flush;
    bool headed = rj_scan_flush(scan, start, &flush);
    if (headed) {
        /* What a hole before it lacks is not this flush's loss. */
        rj_replay_vouch(replay, &flush.prior_tally);
    }
    enum rj_err err =
        apply_intact(scan, replay, &at, headed ? flush.entries_end : witness->durable);
    *position = rj_max(rj_align_up(at, RJ_BLOCK_BYTES), headed ? flush.next : 0);
    replay->damaged(replay, start, *position);
    if (headed) {
        *last = flush;
        rj_replay_vouch(replay, &last->tally);
    } else if (*position == witness->durable) {
        last->tally = witness->durable_tally;
        rj_replay_vouch(replay, &last->tally);
    }
    return err != RJ_OK ? err : scan->err;
}

/* Puts the witness's word at the end of the log, before the torn tail that holds it is erased. It
 * claims an entry that is not there, so the log still ends here until a real flush replaces it. */
static enum rj_err keep_witness(struct rj_scan *scan, struct rj_flush witness, uint64_t end)
{
    witness.position = end;
    witness.entries_end = end + RJ_FLUSH_BYTES + RJ_ENTRY_ALIGNMENT;
    witness.next = end + RJ_BLOCK_BYTES;
    return write_header(scan, RJ_OPEN_WRITE, &witness);
}

/* Erases the torn tail beyond `end`. It also syncs what precedes it: the last writes of a killed
 * process can be read, but may not have reached the disk, and they are about to be served. */
static enum rj_err settle(struct rj_scan *scan, uint64_t end, const struct rj_flush *witness)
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
    bool keeps = witness->durable > 0 && witness->position >= end && witness->durable <= end &&
                 rj_segments_find(scan->segments, rj_align_down(end, scan->segment_bytes)) != NULL;
    if (err == RJ_OK && keeps) {
        err = keep_witness(scan, *witness, end);
    }
    /* The last flush may have skipped the room of one append. */
    uint64_t unsynced_bytes = rj_min(end, window_bytes + window_bytes / 4);
    uint64_t first = rj_align_down(end - unsynced_bytes, scan->segment_bytes);
    for (uint64_t base = first; err == RJ_OK && base < reach; base += scan->segment_bytes) {
        if (rj_segments_find(scan->segments, base) != NULL) {
            err = rj_segment_erase(scan->disk, scan->segment_bytes, base,
                                   end + (keeps ? RJ_BLOCK_BYTES : 0), torn_end);
        }
    }
    return err;
}

enum rj_err rj_recovery_replay(struct rj_scan *scan, struct rj_replay *replay,
                               struct rj_flush *last)
{
    uint64_t position = last->next;
    uint64_t start = position;
    struct rj_flush witness = {0};
    uint64_t next_report = start + PROGRESS_BYTES;
    enum rj_err err = RJ_OK;

    while (err == RJ_OK) {
        struct rj_flush flush;
        if (rj_scan_flush(scan, position, &flush) && is_whole(scan, &flush)) {
            err = apply_whole(scan, replay, &flush);
            *last = flush;
            position = flush.next;
            rj_replay_vouch(replay, &flush.tally);
        } else if (position < witness.durable || find_witness(scan, position, &witness)) {
            err = salvage(scan, replay, &position, &witness, last);
        } else {
            last->next = position;
            last->run = rj_max(last->run, witness.run);
            last->running_ms = rj_max(last->running_ms, witness.running_ms);
            return scan->err != RJ_OK ? scan->err : settle(scan, position, &witness);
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

#include "store/upkeep/checkpoint.h"

#include "codec/base/cursor.h"
#include "store/os/region.h"
#include "store/os/report.h"
#include "store/os/whole.h"

#define MAGIC "RAMJETCP"
#define UNFINISHED_NAME RJ_CHECKPOINT_NAME ".new"

/* The magic, the checksum of all that follows, the version, the anchor's position and header, and
 * the entries' length. */
enum {
    CHECKSUM_AT = 8,
    CHECKED_FROM = 12,
    HEADER_BYTES = 32 + RJ_FLUSH_BYTES
};

static const char *const newest_first[] = {RJ_CHECKPOINT_NAME, RJ_CHECKPOINT_NAME ".old"};

static enum rj_err write_file(struct rj_disk *disk, const uint8_t *image, size_t bytes)
{
    enum rj_err err = rj_whole_write(disk, UNFINISHED_NAME, image, bytes);
    if (err != RJ_OK) {
        return err;
    }
    err = disk->rename(disk, newest_first[0], newest_first[1]);
    if (err == RJ_OK || err == RJ_ERR_NOT_FOUND) {
        err = disk->rename(disk, UNFINISHED_NAME, newest_first[0]);
    }
    return err == RJ_OK ? disk->sync_directory(disk) : err;
}

enum rj_err rj_checkpoint_write(struct rj_disk *disk, const struct rj_flush *anchor,
                                const struct rj_slice *parts, size_t part_count)
{
    size_t entry_bytes = 0;
    for (size_t i = 0; i < part_count; i++) {
        entry_bytes += parts[i].len;
    }
    size_t bytes = rj_align_up(HEADER_BYTES + entry_bytes, RJ_BLOCK_BYTES);
    uint8_t *image = rj_region_map(bytes, false);
    if (image == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_builder out = rj_builder_over(image, bytes);
    rj_builder_put(&out, RJ_LITERAL(MAGIC));
    rj_builder_le32(&out, 0);
    rj_builder_le32(&out, RJ_FORMAT_VERSION);
    rj_builder_le64(&out, anchor->position);
    rj_flush_write(rj_builder_extend(&out, RJ_FLUSH_BYTES), anchor);
    rj_builder_le64(&out, entry_bytes);
    for (size_t i = 0; i < part_count; i++) {
        rj_builder_put(&out, parts[i]);
    }
    rj_store_le32(image + CHECKSUM_AT,
                  rj_checksum(UINT32_MAX, rj_slice_after(rj_builder_slice(&out), CHECKED_FROM)));
    enum rj_err err = write_file(disk, image, bytes);
    rj_region_unmap(image, bytes);
    return err;
}

enum rj_err rj_checkpoint_parse(struct rj_slice image, struct rj_flush *anchor,
                                struct rj_slice *entries)
{
    struct rj_cursor cur = rj_cursor_over(image);
    struct rj_slice magic = rj_cursor_take(&cur, sizeof MAGIC - 1);
    uint32_t checksum = rj_cursor_le32(&cur);
    uint32_t version = rj_cursor_le32(&cur);
    uint64_t position = rj_cursor_le64(&cur);
    struct rj_slice header = rj_cursor_take(&cur, RJ_FLUSH_BYTES);
    *entries = rj_cursor_take(&cur, rj_cursor_le64(&cur));

    if (cur.failed || !rj_slice_equal(magic, RJ_LITERAL(MAGIC)) ||
        checksum !=
            rj_checksum(UINT32_MAX, rj_slice_of(image.data + CHECKED_FROM,
                                                HEADER_BYTES - CHECKED_FROM + entries->len))) {
        return RJ_ERR_DAMAGED;
    }
    bool known =
        version == RJ_FORMAT_VERSION && rj_flush_read(header.data, position, anchor) == RJ_OK;
    return known ? RJ_OK : RJ_ERR_UNSUPPORTED;
}

/* Returns why the file is of no use, or NULL. */
static const char *check(struct rj_slice image, struct rj_scan *scan, struct rj_flush *last,
                         struct rj_slice *entries, bool *in_log)
{
    struct rj_flush anchor;
    enum rj_err err = rj_checkpoint_parse(image, &anchor, entries);
    if (err != RJ_OK) {
        return err == RJ_ERR_DAMAGED ? "is damaged" : "has another format";
    }
    struct rj_flush flush = anchor;
    *in_log = rj_scan_flush(scan, anchor.position, &flush);
    if (anchor.salt != scan->salt || anchor.segment_bytes != scan->segment_bytes ||
        (*in_log && (flush.run != anchor.run || flush.next != anchor.next))) {
        return "belongs to another log";
    }
    *last = anchor;
    return NULL;
}

static enum rj_err apply(struct rj_slice entries, const struct rj_flush *anchor,
                         struct rj_replay *replay)
{
    struct rj_cursor cur = rj_cursor_over(entries);
    enum rj_err err = RJ_OK;
    for (struct rj_entry entry; err == RJ_OK && rj_entry_take(&cur, anchor->salt, &entry);) {
        entry.position = entry.kind == RJ_ENTRY_ITEMS ? anchor->next : entry.position;
        /* Messages are only ever in the log. */
        bool sound = !rj_entry_is_message(&entry) && entry.kind != RJ_ENTRY_PAGE;
        err = sound ? replay->apply(replay, &entry) : RJ_ERR_MALFORMED;
    }
    rj_replay_vouch(replay, &anchor->tally);
    return err == RJ_OK ? rj_cursor_finish(&cur) : err;
}

/* Retention takes an anchor in the end, but leaves later flushes. */
static void report_if_ahead(struct rj_scan *scan, const char *name, const struct rj_flush *anchor)
{
    struct rj_flush flush;
    const struct rj_segment *segment = rj_segments_from(scan->segments, anchor->next);
    while (segment != NULL && !rj_scan_flush(scan, segment->base, &flush)) {
        segment = rj_segments_from(scan->segments, segment->base + 1);
    }
    if (segment == NULL && !rj_scan_flush(scan, anchor->next, &flush) && scan->err == RJ_OK) {
        rj_report(RJ_ERROR,
                  "the log ends before the store's file \"%s\", so its end is damaged or it is an "
                  "older copy; going on from that file's state, without the messages that are gone",
                  name);
    }
}

enum rj_err rj_checkpoint_fetch(struct rj_disk *disk, struct rj_builder *out)
{
    enum rj_err err = RJ_ERR_NOT_FOUND;
    /* For a moment, while a new one takes its place, only the older is there. */
    for (size_t i = 0; err == RJ_ERR_NOT_FOUND && i < RJ_COUNT_OF(newest_first); i++) {
        uint8_t *image = NULL;
        size_t bytes = 0;
        if ((err = rj_whole_read(disk, newest_first[i], &image, &bytes)) == RJ_OK) {
            rj_builder_put(out, rj_slice_of(image, bytes));
            rj_region_unmap(image, bytes);
        }
    }
    return out->failed ? RJ_ERR_NO_MEMORY : err;
}

static enum rj_err remove_for_good(struct rj_disk *disk, const char *name)
{
    enum rj_err err = disk->remove(disk, name);
    return err == RJ_OK || err == RJ_ERR_NOT_FOUND ? disk->sync_directory(disk) : err;
}

static enum rj_err load_one(struct rj_scan *scan, const char *name, struct rj_replay *replay,
                            struct rj_flush *last)
{
    uint8_t *image = NULL;
    size_t bytes = 0;
    enum rj_err err = rj_whole_read(scan->disk, name, &image, &bytes);
    const char *fault = "cannot be read";
    if (err == RJ_OK) {
        struct rj_slice entries;
        bool in_log = false;
        fault = check(rj_slice_of(image, bytes), scan, last, &entries, &in_log);
        if (fault == NULL && !in_log) {
            report_if_ahead(scan, name, last);
        }
        err = fault == NULL && scan->err == RJ_OK ? apply(entries, last, replay) : scan->err;
        rj_region_unmap(image, bytes);
        if (fault == NULL || err != RJ_OK) {
            return err;
        }
    } else if (err != RJ_ERR_IO) {
        return err;
    }
    /* It must not be there later, when the log may have grown to look like the one it names. */
    rj_report(RJ_WARNING, "the store's file \"%s\" %s; rebuilding its contents from the log", name,
              fault);
    err = remove_for_good(scan->disk, name);
    return err == RJ_OK ? RJ_ERR_NOT_FOUND : err;
}

enum rj_err rj_checkpoint_load(struct rj_scan *scan, struct rj_replay *replay,
                               struct rj_flush *last)
{
    enum rj_err err = RJ_ERR_NOT_FOUND;
    for (size_t i = 0; err == RJ_ERR_NOT_FOUND && i < RJ_COUNT_OF(newest_first); i++) {
        err = load_one(scan, newest_first[i], replay, last);
    }
    return err;
}

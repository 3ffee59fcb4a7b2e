#include "tools/cli/store/walk.h"

#include <errno.h>
#include <stdio.h>

#include "store/os/linux_disk.h"
#include "store/os/report.h"
#include "store/upkeep/checkpoint.h"
#include "tools/cli/output/progress.h"

#define PROGRESS_STEP_BYTES (4 * RJ_MIB)

static char last_report[512];

static void keep_report(enum rj_level level, const char *message)
{
    if (level != RJ_INFO) {
        (void)snprintf(last_report, sizeof last_report, "%s", message);
    }
}

const char *rj_walk_last_report(void)
{
    return last_report;
}

static struct rj_walk *walk_of(struct rj_disk *disk)
{
    return RJ_CONTAINER_OF(disk, struct rj_walk, disk);
}

static enum rj_err open_to_read(struct rj_disk *disk, const char *name, enum rj_open_mode mode,
                                int *file)
{
    (void)mode;
    struct rj_walk *walk = walk_of(disk);
    bool hidden = walk->checkpoint != NULL && strstr(name, "checkpoint") == name &&
                  strcmp(name, walk->checkpoint) != 0;
    return hidden ? RJ_ERR_NOT_FOUND : walk->real->open(walk->real, name, RJ_OPEN_READ, file);
}

static void close_file(struct rj_disk *disk, int file)
{
    walk_of(disk)->real->close(walk_of(disk)->real, file);
}

static enum rj_err read_file(struct rj_disk *disk, int file, uint64_t at, void *data, size_t bytes)
{
    return walk_of(disk)->real->read(walk_of(disk)->real, file, at, data, bytes);
}

static enum rj_err size_file(struct rj_disk *disk, int file, struct rj_file_size *out)
{
    return walk_of(disk)->real->size(walk_of(disk)->real, file, out);
}

/* Recovery writes only to erase a torn tail. */
static enum rj_err note_write(struct rj_disk *disk, int file, uint64_t at, const void *data,
                              size_t bytes)
{
    (void)file, (void)at, (void)data;
    walk_of(disk)->torn_bytes += bytes;
    return RJ_OK;
}

/* It removes only a checkpoint that it rejects. */
static enum rj_err note_removal(struct rj_disk *disk, const char *name)
{
    (void)name;
    walk_of(disk)->rejected = true;
    return RJ_OK;
}

static enum rj_err skip_sync(struct rj_disk *disk, int file)
{
    (void)disk, (void)file;
    return RJ_OK;
}

static enum rj_err skip_sync_directory(struct rj_disk *disk)
{
    (void)disk;
    return RJ_OK;
}

static enum rj_err visit_entry(struct rj_replay *replay, const struct rj_entry *entry)
{
    struct rj_walk *walk = RJ_CONTAINER_OF(replay, struct rj_walk, replay);
    if (entry->kind == RJ_ENTRY_TRIM) {
        walk->trimmed = rj_max(walk->trimmed, entry->offset);
    }
    if (walk->checkpoint == NULL && entry->position >= walk->next_progress) {
        walk->next_progress = entry->position + PROGRESS_STEP_BYTES;
        rj_progress_show(walk->label, entry->position - walk->first,
                         walk->estimated_end - walk->first);
    }
    return walk->visit == NULL || walk->visit(walk, entry) ? RJ_OK : RJ_ERR_CLOSED;
}

/* Until the walk ends, a range is its `position` and its `length_bytes` alone. */
static void note_damage(struct rj_replay *replay, uint64_t start, uint64_t end)
{
    json_t *ranges = RJ_CONTAINER_OF(replay, struct rj_walk, replay)->damage;
    json_t *range = json_array_get(ranges, json_array_size(ranges) - 1);
    if (range == NULL || (uint64_t)rj_doc_number(range, "position") +
                                 (uint64_t)rj_doc_number(range, "length_bytes") !=
                             start) {
        range = rj_doc_put_object(ranges, NULL);
        rj_doc_put_number(range, "position", (int64_t)start);
    }
    rj_doc_add(range, "length_bytes", (int64_t)(end - start));
}

static enum rj_exit fail(const char *path, enum rj_err err)
{
    return rj_cli_fail(RJ_EXIT_FAILED, "cannot read %s: %s", path,
                       err == RJ_ERR_UNSUPPORTED ? "a newer release of Ramjet wrote it"
                       : last_report[0] != '\0'  ? last_report
                                                 : rj_err_text(err));
}

static enum rj_exit open_directory(struct rj_walk *walk, const char *path)
{
    int error = rj_linux_disk_inspect(path, &walk->real);
    if (error == EWOULDBLOCK) {
        (void)rj_cli_fail(RJ_EXIT_FAILED, "\"%s\" is in use, most likely by a running broker",
                          path);
        rj_cli_hint("Stop the broker first, or use a snapshot of the directory.");
        return RJ_EXIT_FAILED;
    }
    return error == 0 ? RJ_EXIT_OK
                      : rj_cli_fail(error == ENOENT ? RJ_EXIT_NOT_FOUND : RJ_EXIT_FAILED,
                                    "cannot open \"%s\": %s%s", path, strerror(error),
                                    error == EACCES ? "; run this as the broker's user" : "");
}

enum rj_exit rj_walk_open(struct rj_walk *walk, const char *path)
{
    rj_report_redirect(keep_report);
    walk->damage = rj_scratch_need(json_array());
    walk->replay = (struct rj_replay){.apply = visit_entry, .damaged = note_damage};
    walk->disk = (struct rj_disk){
        .open = open_to_read,
        .close = close_file,
        .read = read_file,
        .size = size_file,
        .write = note_write,
        .remove = note_removal,
        .sync = skip_sync,
        .sync_directory = skip_sync_directory,
    };
    walk->scan = (struct rj_scan){.disk = &walk->disk,
                                  .segments = &walk->segments,
                                  .mode = RJ_OPEN_READ,
                                  .segment_bytes = RJ_MAX_WINDOW_BYTES};
    enum rj_exit status = open_directory(walk, path);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    enum rj_err err = rj_segments_load(&walk->segments, walk->real);
    if (err == RJ_OK && (err = rj_scan_init(&walk->scan)) == RJ_OK) {
        err = rj_recovery_identify(&walk->scan);
        rj_scan_forget(&walk->scan);
    }
    if (err == RJ_ERR_NOT_FOUND) {
        (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "\"%s\" holds no Ramjet store", path);
        rj_cli_hint("Name the broker's store.dir, in which the .log files are.");
        return RJ_EXIT_NOT_FOUND;
    }
    if (err == RJ_ERR_DAMAGED) {
        return rj_cli_fail(RJ_EXIT_PROBLEMS, "%s", last_report);
    }
    return err == RJ_OK ? RJ_EXIT_OK : fail("the store", err);
}

void rj_walk_close(struct rj_walk *walk)
{
    if (walk->scan.buffer != NULL) {
        rj_scan_fini(&walk->scan);
    }
    rj_segments_fini(&walk->segments);
    rj_linux_disk_destroy(walk->real);
    json_decref(walk->damage);
}

/* Segments are made ahead of use, so the newest that has been begun ends the log. */
static uint64_t estimate_end(struct rj_walk *walk)
{
    size_t count = walk->segments.count;
    struct rj_flush flush;
    while (count > 1 && !rj_scan_flush(&walk->scan, walk->segments.items[count - 1].base, &flush)) {
        count--;
    }
    return walk->segments.items[count - 1].base + walk->scan.segment_bytes;
}

/* Drops the holes that retention made, and says where the others are. */
static void settle_damage(struct rj_walk *walk)
{
    json_t *all = rj_scratch_keep(walk->damage);
    walk->damage = rj_scratch_need(json_array());
    size_t i;
    json_t *range;
    json_array_foreach (all, i, range) {
        uint64_t start = (uint64_t)rj_doc_number(range, "position");
        uint64_t end = start + (uint64_t)rj_doc_number(range, "length_bytes");
        start = rj_max(start, walk->trimmed);
        if (start < end) {
            char name[RJ_FILE_NAME_BYTES];
            uint64_t base = rj_align_down(start, walk->scan.segment_bytes);
            rj_doc_put_number(range, "position", (int64_t)start);
            rj_doc_put_number(range, "length_bytes", (int64_t)(end - start));
            rj_doc_put_text(range, "file", rj_segment_name(base, name));
            rj_doc_put_number(range, "file_offset", (int64_t)(start - base));
            rj_doc_put(walk->damage, NULL, range);
        }
    }
}

enum rj_exit rj_walk_log(struct rj_walk *walk, uint64_t from)
{
    const struct rj_segment *first =
        rj_segments_from(&walk->segments, rj_align_down(from, walk->scan.segment_bytes));
    if (first == NULL) {
        return RJ_EXIT_OK;
    }
    walk->first = first->base;
    walk->estimated_end = rj_max(estimate_end(walk), first->base);
    if (from == 0 && first->base > 0) {
        note_damage(&walk->replay, 0, first->base);
    }
    last_report[0] = '\0';
    struct rj_flush last = {
        .next = first->base, .segment_bytes = walk->scan.segment_bytes, .salt = walk->scan.salt};
    enum rj_err err = rj_recovery_replay(&walk->scan, &walk->replay, &last);
    rj_progress_clear();
    walk->end = last.next;
    if (err == RJ_ERR_CLOSED) {
        (void)json_array_clear(walk->damage); /* A later entry may have explained the holes. */
        return RJ_EXIT_OK;
    }
    settle_damage(walk);
    return err == RJ_OK ? RJ_EXIT_OK : fail("the log", err);
}

enum rj_err rj_walk_checkpoint(struct rj_walk *walk, const char *name, uint64_t *reach)
{
    walk->checkpoint = name;
    walk->rejected = false;
    last_report[0] = '\0';
    struct rj_flush last = {.segment_bytes = walk->scan.segment_bytes, .salt = walk->scan.salt};
    enum rj_err err = rj_checkpoint_load(&walk->scan, &walk->replay, &last);
    walk->checkpoint = NULL;
    *reach = last.next;
    return walk->rejected ? RJ_ERR_DAMAGED : err;
}

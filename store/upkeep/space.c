#include "store/upkeep/space.h"

#include "store/base/array.h"
#include "store/os/report.h"

/* In segments ahead of the head: a new one is made below the first, retention is asked for one
 * below the second, and a freed one is recycled below the third. */
enum {
    MIN_LEAD = 1,
    SHORTAGE_LEAD = 2,
    MAX_LEAD = 4
};

/* On a full disk, offsets and leases go into one spare while retention empties the other. */
static const char *const spare_names[] = {"spare.0", "spare.1"};

/* An empty file, which keeps messages out of a spare after a restart too. */
#define BORROWED_NAME "spare.used"

static bool has_file(const struct rj_space *space, const char *name, uint64_t bytes)
{
    struct rj_disk *disk = space->log->disk;
    struct rj_file_size size = {.bytes = RJ_NEVER};
    int file = -1;
    if (disk->open(disk, name, RJ_OPEN_READ, &file) == RJ_OK) {
        (void)disk->size(disk, file, &size);
        disk->close(disk, file);
    }
    return size.bytes == bytes;
}

void rj_space_init(struct rj_space *space, struct rj_log *log,
                   const struct rj_store_settings *settings, struct rj_segments segments)
{
    *space = (struct rj_space){
        .log = log,
        .settings = settings,
        .segments = segments,
        .end = rj_align_down(atomic_load(&log->durable), log->segment_bytes),
    };
    while (settings->keeps_spares && space->spare_count < RJ_COUNT_OF(spare_names) &&
           has_file(space, spare_names[space->spare_count], log->segment_bytes)) {
        space->spare_count++;
    }
    space->overdrawn = space->borrowed =
        settings->keeps_spares && has_file(space, BORROWED_NAME, 0);
}

void rj_space_fini(struct rj_space *space)
{
    rj_segments_fini(&space->segments);
}

/* The end of the last segment that messages may not use. */
static uint64_t reserve_bytes(const struct rj_space *space)
{
    return space->log->segment_bytes / 4;
}

static bool leads_by(const struct rj_space *space, uint64_t bytes)
{
    return space->end >= atomic_load(&space->log->head) + bytes;
}

/* Even the room that is kept for retention is nearly gone. */
static bool is_exhausted(const struct rj_space *space)
{
    return !leads_by(space, reserve_bytes(space) / 4);
}

static uint64_t used_bytes(const struct rj_space *space)
{
    return rj_segments_allocated_bytes(&space->segments) + space->index_bytes;
}

/* Whether the store may grow by `bytes`. */
static enum rj_err check_growth(const struct rj_space *space, uint64_t bytes)
{
    const struct rj_store_settings *settings = space->settings;
    uint64_t max_bytes = settings->max_bytes;
    if (max_bytes > 0 && used_bytes(space) + bytes > max_bytes) {
        return RJ_ERR_STORE_FULL;
    }
    uint64_t free_bytes = 0;
    enum rj_err err = space->log->disk->free_bytes(space->log->disk, &free_bytes);
    return err == RJ_OK && free_bytes < bytes + settings->min_free_bytes ? RJ_ERR_DISK_FULL : err;
}

static void publish(struct rj_space *space)
{
    struct rj_log *log = space->log;
    uint64_t reserve = rj_min(reserve_bytes(space), space->end);
    space->overdrawn =
        space->overdrawn && check_growth(space, space->borrowed ? log->segment_bytes : 0) != RJ_OK;
    if (space->borrowed && !space->overdrawn) {
        (void)log->disk->remove(log->disk, BORROWED_NAME);
        space->borrowed = false;
    }
    rj_counter_set(&space->used_bytes, used_bytes(space));

    bool moved = atomic_exchange(&log->tier_end[RJ_TIER_UPKEEP], space->end) != space->end;
    atomic_store(&log->tier_end[RJ_TIER_STATE], space->end - reserve / 2);
    if (!space->overdrawn) {
        atomic_store(&log->tier_end[RJ_TIER_MESSAGES], space->end - reserve);
    }
    if (moved) {
        rj_doorbell_ring(log->writer_bell);
    }
}

/* Gives the segment at `space->end` all its blocks and a durable name, creating it if need be. */
static enum rj_err extend(struct rj_space *space, bool recycled)
{
    struct rj_log *log = space->log;
    struct rj_disk *disk = log->disk;
    bool exists = rj_segments_find(&space->segments, space->end) != NULL;
    int file = -1;
    enum rj_err err =
        rj_segment_open(disk, space->end, exists ? RJ_OPEN_WRITE : RJ_OPEN_CREATE, &file);
    if (err != RJ_OK) {
        return err;
    }
    if ((err = disk->allocate(disk, file, log->segment_bytes)) == RJ_OK) {
        err = disk->sync(disk, file);
    }
    disk->close(disk, file);
    if (err == RJ_OK) {
        err = disk->sync_directory(disk);
    }
    if (!exists && (err != RJ_OK ||
                    (err = rj_segments_add(&space->segments,
                                           (struct rj_segment){.base = space->end})) != RJ_OK)) {
        char name[RJ_FILE_NAME_BYTES];
        (void)disk->remove(disk, rj_segment_name(space->end, name));
    }
    if (err != RJ_OK) {
        return err;
    }
    rj_segments_find(&space->segments, space->end)->allocated_bytes = log->segment_bytes;
    uint64_t bit = UINT64_C(1) << (space->end / log->segment_bytes % 64);
    uint64_t others = atomic_load(&log->recycled) & ~bit;
    atomic_store(&log->recycled, recycled ? others | bit : others);
    space->end += log->segment_bytes;
    return RJ_OK;
}

/* An operator who sets store.max_size has planned the disk, and gets none. */
static size_t missing_spares(const struct rj_space *space)
{
    bool wanted = space->settings->keeps_spares && space->settings->max_bytes == 0;
    return wanted ? RJ_COUNT_OF(spare_names) - space->spare_count : 0;
}

static bool make_spare(struct rj_space *space)
{
    struct rj_disk *disk = space->log->disk;
    const char *name = spare_names[space->spare_count];
    int file = -1;
    if (disk->open(disk, name, RJ_OPEN_CREATE, &file) != RJ_OK) {
        return false;
    }
    bool made = disk->allocate(disk, file, space->log->segment_bytes) == RJ_OK;
    disk->close(disk, file);
    if (!made) {
        (void)disk->remove(disk, name);
    }
    space->spare_count += made;
    return made;
}

/* Makes the file `name` the next segment. */
static enum rj_err reuse(struct rj_space *space, const char *name)
{
    struct rj_disk *disk = space->log->disk;
    char new_name[RJ_FILE_NAME_BYTES];
    if (!RJ_ARRAY_MAKE_ROOM(&space->segments)) {
        return RJ_ERR_NO_MEMORY;
    }
    enum rj_err err = disk->rename(disk, name, rj_segment_name(space->end, new_name));
    return err == RJ_OK ? rj_segments_add(&space->segments, (struct rj_segment){.base = space->end})
                        : err;
}

static void borrow(struct rj_space *space)
{
    struct rj_disk *disk = space->log->disk;
    int file = -1;
    if (!space->borrowed && disk->open(disk, BORROWED_NAME, RJ_OPEN_CREATE, &file) == RJ_OK) {
        disk->close(disk, file);
    }
    space->borrowed = space->overdrawn = true;
    /* A spare that cannot be had is given up, and the segment is made in the usual way. */
    (void)!reuse(space, spare_names[--space->spare_count]);
}

static bool may_overdraw(const struct rj_space *space)
{
    struct rj_disk *disk = space->log->disk;
    uint64_t free_bytes = 0;
    return space->shortage == RJ_ERR_STORE_FULL ||
           (space->shortage == RJ_ERR_DISK_FULL &&
            (space->spare_count > 0 || (disk->free_bytes(disk, &free_bytes) == RJ_OK &&
                                        free_bytes >= space->log->segment_bytes)));
}

unsigned rj_space_step(struct rj_space *space)
{
    uint64_t segment_bytes = space->log->segment_bytes;
    bool exists = rj_segments_find(&space->segments, space->end) != NULL;
    bool soon = !leads_by(space, SHORTAGE_LEAD * segment_bytes);
    bool due = !leads_by(space, MIN_LEAD * segment_bytes + reserve_bytes(space));
    /* Retention must write before it can free, so it may not be left without room. Nor does a limit
     * stop offsets and leases: retention soon takes back the room that they use. */
    bool asked = atomic_exchange(&space->log->overdraft_wanted, false);
    bool desperate = is_exhausted(space) || (asked && !leads_by(space, segment_bytes / 2));

    space->shortage = check_growth(space, (soon || space->borrowed) && !exists ? segment_bytes : 0);
    bool overdraws = !exists && desperate && space->shortage != RJ_OK;
    if (overdraws && space->shortage == RJ_ERR_DISK_FULL && space->spare_count > 0) {
        borrow(space);
    }
    enum rj_err err = RJ_OK;
    unsigned work = 0;
    if (exists || (due && space->shortage == RJ_OK) || desperate) {
        err = extend(space, false);
        work = err == RJ_OK;
        space->overdrawn |= overdraws && err == RJ_OK;
        space->shortage = err != RJ_OK ? err : space->shortage;
    } else if (missing_spares(space) > 0 &&
               check_growth(space, 2 * missing_spares(space) * segment_bytes) == RJ_OK) {
        /* On a small disk, they never take more room than they leave to messages. */
        work = make_spare(space);
    }
    publish(space);
    /* An appender that has not yet seen the new room is told to wait. */
    atomic_store(&space->log->may_overdraw, work > 0 || (err == RJ_OK && may_overdraw(space)));
    return work;
}

void rj_space_set_refusing(struct rj_space *space, bool refusing)
{
    enum rj_err refusal = refusing || is_exhausted(space) ? space->shortage : RJ_OK;
    enum rj_err before = atomic_exchange(&space->log->refusal, refusal);
    if (refusal != before && refusal != RJ_OK) {
        rj_report(RJ_WARNING,
                  "the log cannot grow (%s); sends are refused once its last segment is used up",
                  rj_err_text(refusal));
    } else if (refusal != before) {
        rj_report(RJ_INFO, "the log can grow again");
    }
}

enum rj_err rj_space_begin_scan(const struct rj_space *space, const struct rj_segments *segments,
                                enum rj_open_mode mode, struct rj_scan *scan)
{
    *scan = (struct rj_scan){
        .disk = space->log->disk,
        .segments = segments,
        .mode = mode,
        .segment_bytes = space->log->segment_bytes,
        .salt = space->log->salt,
    };
    return rj_scan_init(scan);
}

enum rj_err rj_space_release(struct rj_space *space, struct rj_segment *segment)
{
    struct rj_disk *disk = space->log->disk;
    uint64_t segment_bytes = space->log->segment_bytes;
    struct rj_segment old = *segment;
    char name[RJ_FILE_NAME_BYTES];
    (void)rj_segment_name(old.base, name);
    bool is_whole = old.allocated_bytes == segment_bytes;
    bool spares = is_whole && missing_spares(space) > 0 && space->borrowed;
    bool recycles = is_whole && !spares && !leads_by(space, MAX_LEAD * segment_bytes) &&
                    rj_segments_find(&space->segments, space->end) == NULL &&
                    check_growth(space, 0) == RJ_OK;

    enum rj_err err = recycles ? reuse(space, name)
                      : spares ? disk->rename(disk, name, spare_names[space->spare_count])
                               : disk->remove(disk, name);
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        return err;
    }
    space->spare_count += spares && err == RJ_OK;
    space->freed_bytes += old.allocated_bytes;
    rj_segments_drop(&space->segments, rj_segments_find(&space->segments, old.base));
    err = recycles && err == RJ_OK ? extend(space, true) : RJ_OK;
    publish(space);
    return err;
}

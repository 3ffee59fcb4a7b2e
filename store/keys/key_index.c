#include "store/keys/key_index.h"

#include "store/base/array.h"
#include "store/os/report.h"

static struct rj_stretch bare(uint64_t start, uint64_t segment_bytes)
{
    return (struct rj_stretch){
        .start = start, .period = {0, RJ_NEVER}, .segment_bytes = segment_bytes};
}

static struct rj_stretch *find(const struct rj_key_index *index, uint64_t start)
{
    return RJ_ARRAY_FIND(&index->stretches, start);
}

/* Adds the stretch to the totals, or with a `sign` of UINT64_MAX takes it out. */
static void count(struct rj_key_index *index, const struct rj_stretch *stretch, uint64_t sign)
{
    rj_counter_add(&index->file_bytes, sign * stretch->file_bytes);
    rj_counter_add(&index->bare_bytes,
                   stretch->state == RJ_STRETCH_BARE ? sign * RJ_STRETCH_BYTES : 0);
}

static void replace(struct rj_key_index *index, struct rj_stretch *stretch, struct rj_stretch with)
{
    count(index, stretch, UINT64_MAX);
    *stretch = with;
    count(index, stretch, 1);
}

/* Without memory it stops short, and searches read the rest as they do the log's tail. */
static void extend(struct rj_key_index *index, const struct rj_segments *segments)
{
    uint64_t end = rj_align_down(atomic_load(&index->log->durable), RJ_STRETCH_BYTES);
    while (index->end < end && RJ_ARRAY_MAKE_ROOM(&index->stretches)) {
        const struct rj_segment *segment =
            rj_segments_from(segments, rj_align_down(index->end, index->log->segment_bytes));
        if (segment == NULL || segment->base > index->end) {
            index->end = segment != NULL ? rj_min(segment->base, end) : end;
        } else {
            struct rj_stretch *stretch = &index->stretches.items[index->stretches.count++];
            *stretch = bare(index->end, segment->allocated_bytes);
            count(index, stretch, 1);
            index->end += RJ_STRETCH_BYTES;
        }
    }
}

/* The index of a segment that has been thinned to half is made anew, so it shrinks as well. */
static void prune(struct rj_key_index *index, const struct rj_segments *segments)
{
    size_t kept = 0;
    for (size_t i = 0; i < index->stretches.count; i++) {
        struct rj_stretch stretch = index->stretches.items[i];
        const struct rj_segment *segment =
            rj_segments_find(segments, rj_align_down(stretch.start, index->log->segment_bytes));
        if (segment == NULL || segment->allocated_bytes < stretch.indexed_for / 2) {
            rj_key_file_remove(index->log->disk, stretch.start);
            replace(index, &stretch, bare(stretch.start, 0));
        }
        if (segment == NULL) {
            count(index, &stretch, UINT64_MAX);
        } else {
            stretch.segment_bytes = segment->allocated_bytes;
            index->stretches.items[kept++] = stretch;
        }
    }
    index->stretches.count = kept;
}

struct listing {
    struct rj_key_index *index;
    uint64_t *items; /* The files that have no stretch. */
    size_t count;
    size_t capacity;
    enum rj_err err;
};

static void note_name(void *context, const char *name)
{
    struct listing *listing = context;
    uint64_t start = 0;
    if (!rj_key_file_parse_name(name, &start)) {
        return;
    }
    struct rj_stretch *stretch = find(listing->index, start);
    if (stretch != NULL) {
        struct rj_stretch unread = *stretch;
        unread.state = RJ_STRETCH_UNREAD;
        replace(listing->index, stretch, unread);
    } else if (RJ_ARRAY_MAKE_ROOM(listing)) {
        listing->items[listing->count++] = start;
    } else {
        listing->err = RJ_ERR_NO_MEMORY;
    }
}

enum rj_err rj_key_index_init(struct rj_key_index *index, struct rj_log *log,
                              const struct rj_store_settings *settings,
                              const struct rj_segments *segments)
{
    *index = (struct rj_key_index){.log = log, .settings = settings};
    (void)pthread_mutex_init(&index->lock, NULL);
    rj_key_index_tend(index, segments, 0);

    struct listing listing = {.index = index};
    enum rj_err err = log->disk->list(log->disk, note_name, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        rj_key_file_remove(log->disk, listing.items[i]);
    }
    /* One that lies past the end of a restored log must not come back to describe what follows. */
    if (err == RJ_OK && listing.count > 0) {
        err = log->disk->sync_directory(log->disk);
    }
    free(listing.items);
    return err != RJ_OK ? err : listing.err;
}

void rj_key_index_fini(struct rj_key_index *index)
{
    if (index->log != NULL) {
        (void)pthread_mutex_destroy(&index->lock);
        free(index->stretches.items);
    }
}

void rj_key_index_tend(struct rj_key_index *index, const struct rj_segments *segments,
                       uint64_t freed_bytes)
{
    if (!index->settings->key_index || pthread_mutex_trylock(&index->lock) != 0) {
        return;
    }
    if (freed_bytes != index->freed_bytes) {
        index->freed_bytes = freed_bytes;
        prune(index, segments);
    }
    extend(index, segments);
    (void)pthread_mutex_unlock(&index->lock);
}

bool rj_key_index_find_work(struct rj_key_index *index, struct rj_stretch *out)
{
    (void)pthread_mutex_lock(&index->lock);
    size_t at = index->stretches.count;
    while (at > 0 && index->stretches.items[at - 1].state == RJ_STRETCH_INDEXED) {
        at--;
    }
    if (at > 0) {
        *out = index->stretches.items[at - 1];
    }
    (void)pthread_mutex_unlock(&index->lock);
    return at > 0;
}

bool rj_key_index_find_before(struct rj_key_index *index, uint64_t position,
                              struct rj_period period, struct rj_stretch *out)
{
    (void)pthread_mutex_lock(&index->lock);
    bool found = position > index->end;
    if (found) {
        *out = bare(rj_align_down(position - 1, RJ_STRETCH_BYTES), 0);
    }
    for (size_t at = RJ_ARRAY_RANK(&index->stretches, position); !found && at > 0; at--) {
        *out = index->stretches.items[at - 1];
        found = rj_periods_meet(out->period, period);
    }
    (void)pthread_mutex_unlock(&index->lock);
    return found;
}

void rj_key_index_note_file(struct rj_key_index *index, const struct rj_key_header *header)
{
    struct rj_stretch indexed = {
        .start = header->start,
        .state = RJ_STRETCH_INDEXED,
        .file_bytes = (uint32_t)rj_key_file_bytes(header),
        .period = RJ_NO_PERIOD,
        .indexed_for = header->segment_bytes,
    };
    for (size_t i = 0; i < RJ_STRETCH_SLICES; i++) {
        indexed.period = rj_period_join(indexed.period, header->slices[i]);
    }
    (void)pthread_mutex_lock(&index->lock);
    struct rj_stretch *stretch = find(index, header->start);
    if (stretch != NULL) {
        indexed.segment_bytes = stretch->segment_bytes;
        replace(index, stretch, indexed);
    }
    (void)pthread_mutex_unlock(&index->lock);
    if (stretch == NULL) {
        rj_key_file_remove(index->log->disk, header->start);
    }
}

void rj_key_index_note_loss(struct rj_key_index *index, uint64_t start, enum rj_err err)
{
    (void)pthread_mutex_lock(&index->lock);
    struct rj_stretch *stretch = find(index, start);
    bool is_news = stretch != NULL && stretch->state != RJ_STRETCH_BARE;
    if (is_news) {
        replace(index, stretch, bare(start, stretch->segment_bytes));
    }
    (void)pthread_mutex_unlock(&index->lock);
    if (is_news) {
        char name[RJ_FILE_NAME_BYTES];
        rj_report(RJ_WARNING, "cannot use the key index \"%s\" (%s); it is rebuilt from the log",
                  rj_key_file_name(start, name), rj_err_text(err));
    }
}

void rj_key_index_collect(const struct rj_key_index *index, struct rj_sample_sink *sink)
{
    rj_sample_put(sink, "ramjet_key_index_bytes", "Disk space that the key index takes.",
                  rj_counter_read(&index->file_bytes));
    rj_sample_put(sink, "ramjet_key_index_backlog_bytes", "Log that waits to be indexed by key.",
                  rj_counter_read(&index->bare_bytes));
    rj_sample_put(sink, "ramjet_key_searches_incomplete_total",
                  "Searches by key that met their limit before they had looked everywhere.",
                  atomic_load(&index->incomplete_searches));
}

enum rj_err rj_stretch_scan_init(struct rj_stretch_scan *scan, const struct rj_log *log)
{
    scan->alone = (struct rj_segments){.items = &scan->segment, .count = 1};
    scan->scan = (struct rj_scan){
        .disk = log->disk,
        .segments = &scan->alone,
        .mode = RJ_OPEN_READ,
        .segment_bytes = log->segment_bytes,
        .salt = log->salt,
    };
    return rj_scan_init(&scan->scan);
}

void rj_stretch_scan_aim(struct rj_stretch_scan *scan, uint64_t start, uint64_t step_bytes)
{
    rj_scan_forget(&scan->scan);
    scan->scan.err = RJ_OK;
    scan->scan.step_bytes = step_bytes;
    scan->segment = (struct rj_segment){.base = rj_align_down(start, scan->scan.segment_bytes)};
}

enum rj_err rj_stretch_scan_result(const struct rj_stretch_scan *scan)
{
    return scan->scan.err == RJ_ERR_NOT_FOUND ? RJ_OK : scan->scan.err;
}

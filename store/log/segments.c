#include "store/log/segments.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/base/array.h"
#include "store/os/region.h"

#define ERASE_STEP_BYTES RJ_MIB

const char *rj_segment_name(uint64_t base, char name[RJ_FILE_NAME_BYTES])
{
    (void)snprintf(name, RJ_FILE_NAME_BYTES, "%016" PRIx64 ".log", base);
    return name;
}

bool rj_segment_parse_name(const char *name, uint64_t *base)
{
    char expected[RJ_FILE_NAME_BYTES];
    *base = strtoull(name, NULL, 16);
    return strcmp(name, rj_segment_name(*base, expected)) == 0;
}

enum rj_err rj_segment_open(struct rj_disk *disk, uint64_t base, enum rj_open_mode mode, int *file)
{
    char name[RJ_FILE_NAME_BYTES];
    return disk->open(disk, rj_segment_name(base, name), mode, file);
}

enum rj_err rj_segment_erase(struct rj_disk *disk, uint64_t segment_bytes, uint64_t base,
                             uint64_t start, uint64_t end)
{
    uint8_t *zeros = rj_region_map(ERASE_STEP_BYTES, false);
    if (zeros == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    int file = -1;
    enum rj_err err = rj_segment_open(disk, base, RJ_OPEN_WRITE, &file);
    if (err == RJ_OK) {
        end = rj_min(end, base + segment_bytes);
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

enum rj_err rj_segment_read(struct rj_disk *disk, uint64_t segment_bytes, uint64_t position,
                            uint8_t *to, size_t bytes)
{
    uint64_t base = rj_align_down(position, segment_bytes);
    int file = -1;
    enum rj_err err = rj_segment_open(disk, base, RJ_OPEN_READ, &file);
    if (err == RJ_OK) {
        err = disk->read(disk, file, position - base, to, bytes);
        disk->close(disk, file);
    }
    return err;
}

struct listing {
    struct rj_segments *segments;
    enum rj_err err;
};

static void note_name(void *context, const char *name)
{
    struct listing *listing = context;
    struct rj_segment segment = {0};
    if (listing->err == RJ_OK && rj_segment_parse_name(name, &segment.base)) {
        listing->err = rj_segments_add(listing->segments, segment);
    }
}

static enum rj_err measure(struct rj_segment *segment, struct rj_disk *disk)
{
    int file = -1;
    enum rj_err err = rj_segment_open(disk, segment->base, RJ_OPEN_READ, &file);
    if (err == RJ_OK) {
        struct rj_file_size size = {0};
        err = disk->size(disk, file, &size);
        segment->allocated_bytes = rj_min(size.allocated_bytes, size.bytes);
        disk->close(disk, file);
    }
    return err;
}

enum rj_err rj_segments_load(struct rj_segments *segments, struct rj_disk *disk)
{
    struct listing listing = {.segments = segments};
    enum rj_err err = disk->list(disk, note_name, &listing);
    if (err == RJ_OK) {
        err = listing.err;
    }
    for (size_t i = 0; err == RJ_OK && i < segments->count; i++) {
        err = measure(&segments->items[i], disk);
    }
    return err;
}

void rj_segments_fini(struct rj_segments *segments)
{
    free(segments->items);
    *segments = (struct rj_segments){0};
}

struct rj_segment *rj_segments_from(const struct rj_segments *segments, uint64_t position)
{
    size_t at = RJ_ARRAY_RANK(segments, position);
    return at < segments->count ? &segments->items[at] : NULL;
}

struct rj_segment *rj_segments_find(const struct rj_segments *segments, uint64_t base)
{
    struct rj_segment *segment = rj_segments_from(segments, base);
    return segment != NULL && segment->base == base ? segment : NULL;
}

enum rj_err rj_segments_add(struct rj_segments *segments, struct rj_segment segment)
{
    if (!RJ_ARRAY_MAKE_ROOM(segments)) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_segment *place = RJ_ARRAY_OPEN(segments, RJ_ARRAY_RANK(segments, segment.base));
    *place = segment;
    return RJ_OK;
}

void rj_segments_drop(struct rj_segments *segments, struct rj_segment *segment)
{
    RJ_ARRAY_CLOSE(segments, (size_t)(segment - segments->items), 1);
}

uint64_t rj_segments_allocated_bytes(const struct rj_segments *segments)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < segments->count; i++) {
        bytes += segments->items[i].allocated_bytes;
    }
    return bytes;
}

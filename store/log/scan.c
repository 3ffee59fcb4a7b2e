#include "store/log/scan.h"

#include "codec/base/assert.h"
#include "store/os/region.h"

#define STEP_BYTES (2 * RJ_MIB)
#define BUFFER_BYTES (RJ_MAX_WINDOW_BYTES + 2 * STEP_BYTES)

enum rj_err rj_scan_init(struct rj_scan *scan)
{
    scan->err = RJ_OK;
    scan->file = -1;
    scan->buffer_start = scan->buffer_end = 0;
    scan->buffer = rj_region_map(BUFFER_BYTES, true);
    return scan->buffer != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

static void close_file(struct rj_scan *scan)
{
    if (scan->file >= 0) {
        scan->disk->close(scan->disk, scan->file);
        scan->file = -1;
    }
}

void rj_scan_forget(struct rj_scan *scan)
{
    close_file(scan);
    scan->buffer_start = scan->buffer_end = 0;
}

void rj_scan_fini(struct rj_scan *scan)
{
    close_file(scan);
    rj_region_unmap(scan->buffer, BUFFER_BYTES);
}

static bool refill(struct rj_scan *scan, uint64_t position, uint64_t bytes)
{
    uint64_t base = rj_align_down(position, scan->segment_bytes);
    if (position - base + bytes > scan->segment_bytes ||
        rj_segments_find(scan->segments, base) == NULL) {
        return false;
    }
    if (scan->file < 0 || scan->file_base != base) {
        close_file(scan);
        scan->file_base = base;
        scan->err = rj_segment_open(scan->disk, base, scan->mode, &scan->file);
        if (scan->err != RJ_OK) {
            scan->file = -1;
            return false;
        }
    }
    uint64_t start = rj_align_down(position, RJ_BLOCK_BYTES);
    bool continues = start >= scan->buffer_start && start <= scan->buffer_end;
    uint64_t kept = continues ? scan->buffer_end - start : 0;
    if (kept > 0) {
        memmove(scan->buffer, scan->buffer + (start - scan->buffer_start), kept);
    }
    /* A jump may be a look at one header, so only a sequential reader gets more than it asks. */
    uint64_t step_bytes = scan->step_bytes != 0 ? scan->step_bytes : STEP_BYTES;
    uint64_t end = rj_align_up(position + bytes, continues ? step_bytes : RJ_BLOCK_BYTES);
    end = rj_min(end, base + scan->segment_bytes);
    scan->err = scan->disk->read(scan->disk, scan->file, start + kept - base, scan->buffer + kept,
                                 end - start - kept);
    scan->buffer_start = start;
    scan->buffer_end = end;
    return scan->err == RJ_OK;
}

const uint8_t *rj_scan_view(struct rj_scan *scan, uint64_t position, uint64_t bytes)
{
    RJ_ASSERT(bytes <= RJ_MAX_WINDOW_BYTES);
    bool held = position >= scan->buffer_start && position + bytes <= scan->buffer_end;
    if (scan->err != RJ_OK || (!held && !refill(scan, position, bytes))) {
        return NULL;
    }
    return scan->buffer + (position - scan->buffer_start);
}

const uint8_t *rj_scan_stamped(struct rj_scan *scan, uint64_t position, struct rj_entry *out)
{
    const uint8_t *at = rj_scan_view(scan, position, RJ_ENTRY_HEADER_BYTES);
    if (at == NULL || !rj_entry_is_stamped(at, position, scan->salt)) {
        return NULL;
    }
    uint64_t span = rj_entry_span(rj_entry_read(at, scan->salt).payload.len);
    at = span <= RJ_MAX_APPEND_BYTES ? rj_scan_view(scan, position, span) : NULL;
    if (at != NULL) {
        *out = rj_entry_read(at, scan->salt);
    }
    return at;
}

bool rj_scan_entry(struct rj_scan *scan, uint64_t position, struct rj_entry *out)
{
    const uint8_t *header = rj_scan_stamped(scan, position, out);
    return header != NULL && rj_entry_is_intact(header, out->payload);
}

bool rj_scan_flush(struct rj_scan *scan, uint64_t position, struct rj_flush *out)
{
    const uint8_t *at = rj_scan_view(scan, position, RJ_FLUSH_BYTES);
    if (at == NULL || !rj_entry_is_stamped(at, position, scan->salt)) {
        return false;
    }
    enum rj_err err = rj_flush_read(at, position, out);
    if (err == RJ_ERR_UNSUPPORTED) {
        scan->err = err;
    }
    return err == RJ_OK && out->segment_bytes == scan->segment_bytes;
}

uint64_t rj_scan_find_stamp(struct rj_scan *scan, uint64_t from, uint64_t until)
{
    while (from < until && scan->err == RJ_OK) {
        const uint8_t *at = rj_scan_view(scan, from, RJ_ENTRY_HEADER_BYTES);
        if (at == NULL) {
            const struct rj_segment *next = rj_segments_from(scan->segments, from + 1);
            from = next != NULL ? next->base : until;
            continue;
        }
        uint64_t end = rj_min(until, scan->buffer_end - RJ_ENTRY_HEADER_BYTES + 1);
        for (; from < end; from += RJ_ENTRY_ALIGNMENT, at += RJ_ENTRY_ALIGNMENT) {
            if (rj_entry_is_stamped(at, from, scan->salt)) {
                return from;
            }
        }
    }
    return until;
}

bool rj_scan_find_entry(struct rj_scan *scan, uint64_t from, uint64_t until, struct rj_entry *out)
{
    while ((from = rj_scan_find_stamp(scan, from, until)) < until) {
        if (rj_scan_entry(scan, from, out)) {
            return true;
        }
        from += RJ_ENTRY_ALIGNMENT;
    }
    return false;
}

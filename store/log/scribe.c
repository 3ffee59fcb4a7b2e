#include "store/log/scribe.h"

#include "codec/base/assert.h"
#include "store/log/segments.h"
#include "store/os/region.h"
#include "store/os/report.h"

/* A synced write over blocks that are merely allocated also waits for the file system's journal,
 * and takes twice as long. So while flushes are small, zeros are written a little way ahead. */
#define PRIME_BYTES (256 * RJ_KIB)
#define PRIMES_AHEAD 8
#define PRIME_BELOW_BYTES (64 * RJ_KIB)

enum rj_err rj_scribe_init(struct rj_scribe *scribe, struct rj_log *log)
{
    *scribe = (struct rj_scribe){
        .log = log,
        .zeros = rj_region_map(PRIME_BYTES, false),
        .prime_bytes = rj_min(PRIME_BYTES, log->segment_bytes / 16),
    };
    for (size_t i = 0; i < RJ_SCRIBE_FILES; i++) {
        scribe->files[i].file = -1;
    }
    return scribe->zeros != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

void rj_scribe_fini(struct rj_scribe *scribe)
{
    scribe->prime.busy = false; /* As after a crash, on a pretend disk. */
    rj_scribe_close_before(scribe, RJ_NEVER);
    rj_region_unmap(scribe->zeros, PRIME_BYTES);
}

void rj_scribe_close_before(struct rj_scribe *scribe, uint64_t position)
{
    struct rj_log *log = scribe->log;
    if (scribe->prime.busy) {
        position = rj_min(position, scribe->primed_end - scribe->prime_bytes);
    }
    for (size_t i = 0; i < RJ_SCRIBE_FILES; i++) {
        struct rj_scribe_file *slot = &scribe->files[i];
        if (slot->file >= 0 && slot->base + log->segment_bytes <= position) {
            log->disk->close(log->disk, slot->file);
            slot->file = -1;
        }
    }
}

static void on_written(struct rj_disk_io *io, enum rj_err err)
{
    struct rj_log_write *write = RJ_CONTAINER_OF(io, struct rj_log_write, io);
    struct rj_scribe *scribe = write->scribe;
    write->busy = false;
    if (write != &scribe->prime) {
        rj_counter_add(&scribe->pending, UINT64_MAX);
    }
    if (err != RJ_OK) {
        /* After a failed sync nobody knows what the disk holds, so a retry proves nothing. */
        rj_report(RJ_ERROR, "cannot write the log (%s); nothing more will be acknowledged",
                  rj_err_text(err));
        rj_log_fail(scribe->log);
    }
}

static void start_write(struct rj_scribe *scribe, struct rj_log_write *write, uint64_t position,
                        uint8_t *data, uint64_t bytes)
{
    struct rj_log *log = scribe->log;
    uint64_t base = rj_align_down(position, log->segment_bytes);
    struct rj_scribe_file *slot = &scribe->files[base / log->segment_bytes % RJ_SCRIBE_FILES];
    *write = (struct rj_log_write){.scribe = scribe, .busy = true};
    if (slot->file < 0) {
        slot->base = base;
        enum rj_err err = rj_segment_open(log->disk, base, RJ_OPEN_WRITE, &slot->file);
        if (err != RJ_OK) {
            slot->file = -1;
            on_written(&write->io, err);
            return;
        }
    }
    RJ_ASSERT(slot->base == base);
    write->io = (struct rj_disk_io){
        .done = on_written,
        .write = true,
        .file = slot->file,
        .at = position - base,
        .data = data,
        .bytes = bytes,
    };
    scribe->queue->submit(scribe->queue, &write->io);
}

void rj_scribe_write(struct rj_scribe *scribe, struct rj_log_write *write, uint64_t position,
                     uint8_t *data, uint64_t bytes)
{
    scribe->usual_write_bytes = (7 * scribe->usual_write_bytes + bytes) / 8;
    rj_counter_add(&scribe->pending, 1);
    rj_counter_add(&scribe->flushes_total, 1);
    rj_counter_add(&scribe->flushed_bytes, bytes);
    start_write(scribe, write, position, data, bytes);
}

void rj_scribe_prime(struct rj_scribe *scribe, uint64_t end)
{
    struct rj_log *log = scribe->log;
    if (scribe->prime.busy || scribe->usual_write_bytes >= PRIME_BELOW_BYTES) {
        return;
    }
    uint64_t start =
        rj_max(scribe->primed_end, rj_align_up(end + scribe->prime_bytes, scribe->prime_bytes));
    if (start > end + PRIMES_AHEAD * scribe->prime_bytes ||
        start + scribe->prime_bytes > atomic_load(&log->tier_end[RJ_TIER_UPKEEP]) ||
        (atomic_load(&log->recycled) >> (start / log->segment_bytes % 64) & 1) != 0) {
        return;
    }
    scribe->primed_end = start + scribe->prime_bytes;
    start_write(scribe, &scribe->prime, start, scribe->zeros, scribe->prime_bytes);
    rj_counter_add(&scribe->primed_bytes, scribe->prime_bytes);
}

void rj_scribe_collect(const struct rj_scribe *scribe, struct rj_sample_sink *sink)
{
#define X(member, name, help) rj_sample_put(sink, name, help, rj_counter_read(&scribe->member));
    RJ_SCRIBE_COUNTERS(X)
#undef X
}

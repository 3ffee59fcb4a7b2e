#include "store/log/writer.h"

#include <stdlib.h>

#include "store/log/scribe.h"

enum {
    MAX_FLUSHES = 8,
    /* Entries share a flush for as long as this many are in flight, unless they are many. */
    EAGER_FLUSHES = 4,
};

#define LARGE_FLUSH_BYTES (512 * RJ_KIB)
/* An empty flush after this much quiet vouches for the last one, so that later damage to that is
 * not taken for a torn tail. */
#define SEAL_AFTER_NS RJ_NS_PER_S
/* An idle store still records its running time now and then. */
#define RECORD_TIME_AFTER_NS (600 * RJ_NS_PER_S)
#define RETRY_AFTER_NS (200 * RJ_NS_PER_US)

struct pending_flush {
    struct rj_log_write write;
    struct rj_flush flush;
};

struct rj_writer {
    struct rj_log *log;
    struct rj_scribe scribe;
    enum rj_sync_mode sync;
    uint64_t interval_ns;
    uint64_t window_bytes;
    bool hurried;

    /* Flushes are cut, submitted and retired in order. Each count indexes `flushes`. */
    struct pending_flush flushes[MAX_FLUSHES];
    uint64_t cut_count;
    uint64_t submitted_count;
    uint64_t retired_count;
    struct rj_flush last;
    struct rj_stakes tally; /* Of all that is submitted. */

    uint64_t open_start;  /* Of the flush that is taking entries. */
    uint64_t entries_cut; /* The end of the last flush that had entries. */
    uint64_t vouched;     /* The durable mark in the last flush. */
    uint64_t last_cut_ns;
    uint64_t deadline_ns;
};

enum rj_err rj_writer_create(struct rj_log *log, const struct rj_store_settings *settings,
                             const struct rj_flush *last, struct rj_writer **out)
{
    struct rj_writer *writer = malloc(sizeof *writer);
    if (writer == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    *writer = (struct rj_writer){
        .log = log,
        .sync = settings->sync,
        .interval_ns = settings->sync_interval_ms * RJ_NS_PER_MS,
        .window_bytes = rj_min(log->buffer_bytes / 2, rj_window_bytes(log->segment_bytes)),
        .last = *last,
        .tally = last->tally,
        .open_start = last->next,
        .entries_cut = last->next,
        .last_cut_ns = log->started.mono_ns,
    };
    if (rj_scribe_init(&writer->scribe, log) != RJ_OK) {
        free(writer);
        return RJ_ERR_NO_MEMORY;
    }
    atomic_store(&log->limit, last->next + writer->window_bytes);
    *out = writer;
    return RJ_OK;
}

void rj_writer_destroy(struct rj_writer *writer)
{
    rj_scribe_fini(&writer->scribe);
    free(writer);
}

void rj_writer_set_bell(struct rj_writer *writer, struct rj_doorbell *bell)
{
    writer->log->writer_bell = bell;
}

void rj_writer_set_queue(struct rj_writer *writer, struct rj_disk_queue *queue)
{
    writer->scribe.queue = queue;
}

/* Every entry before the result is complete. */
static uint64_t filled_end(const struct rj_log *log)
{
    uint64_t end = atomic_load(&log->head);
    for (unsigned i = 0; i < log->user_count; i++) {
        /* Acquires rj_log_finish. */
        end = rj_min(end, atomic_load(&log->users[i].filling));
    }
    return end;
}

static unsigned commit(struct rj_log *log, uint64_t end)
{
    if (end <= atomic_load_explicit(&log->committed, memory_order_relaxed)) {
        return 0;
    }
    /* Released to each shard's load in its step. */
    atomic_store(&log->committed, end);
    for (unsigned i = 0; i < log->user_count; i++) {
        if (atomic_load(&log->users[i].unapplied) < end) {
            rj_doorbell_ring(log->users[i].bell);
        }
    }
    return 1;
}

static unsigned retire(struct rj_writer *writer)
{
    struct rj_log *log = writer->log;
    uint64_t before = writer->last.next;
    uint64_t checkpoint_at = atomic_load_explicit(&log->checkpoint_at, memory_order_relaxed);
    for (; writer->retired_count < writer->submitted_count; writer->retired_count++) {
        const struct pending_flush *pending = &writer->flushes[writer->retired_count % MAX_FLUSHES];
        if (pending->write.busy || pending->flush.next > atomic_load(&log->replicated)) {
            break;
        }
        writer->last = pending->flush;
        if (writer->last.next == checkpoint_at) {
            log->checkpoint_anchor = writer->last;
        }
    }
    uint64_t durable = writer->last.next;
    if (durable == before) {
        return 0;
    }
    (void)commit(log, durable);
    atomic_store(&log->durable, durable);

    bool at_checkpoint = before < checkpoint_at && checkpoint_at <= durable;
    if (at_checkpoint) {
        rj_log_ring_users(log);
    }
    /* Housekeeping looks at the space at each lap, which is at least once a segment. */
    if (at_checkpoint || durable >= atomic_load(&log->notify_at) ||
        before / log->lap_bytes != durable / log->lap_bytes) {
        rj_doorbell_ring(log->janitor_bell);
    }
    return 1;
}

/* Gives the oldest part of the buffer back to appenders, as far as the shards are done with it. */
static void move_limit(struct rj_writer *writer, struct rj_time now)
{
    struct rj_log *log = writer->log;
    uint64_t wanted = writer->last.next + writer->window_bytes;
    uint64_t before = atomic_load_explicit(&log->limit, memory_order_relaxed);
    if (wanted == before) {
        return;
    }
    if (wanted > atomic_load(&log->floor) + log->buffer_bytes) {
        atomic_store(&log->floor, wanted - log->buffer_bytes);
    }
    uint64_t in_use = wanted;
    for (unsigned i = 0; i < log->user_count; i++) {
        /* Acquire rj_log_unpin, and the shard's release after it applies. */
        in_use = rj_min(in_use, atomic_load(&log->users[i].reading));
        in_use = rj_min(in_use, atomic_load(&log->users[i].unapplied));
    }
    uint64_t limit = rj_min(wanted, rj_align_down(in_use, RJ_BLOCK_BYTES) + log->buffer_bytes);
    atomic_store(&log->limit, rj_max(before, limit));
    if (limit < wanted) {
        writer->deadline_ns = rj_min(writer->deadline_ns, now.mono_ns + RETRY_AFTER_NS);
    }
}

/* When the open flush should be cut, if it ends at `head`. */
static uint64_t cut_due_ns(const struct rj_writer *writer, uint64_t head)
{
    const struct rj_log *log = writer->log;
    uint64_t in_flight = writer->cut_count - writer->retired_count;
    uint64_t bytes = head - writer->open_start - RJ_FLUSH_BYTES;
    if (in_flight == MAX_FLUSHES) {
        return RJ_NEVER;
    }
    if (bytes >= LARGE_FLUSH_BYTES || atomic_load(&log->roll_to) > writer->open_start ||
        atomic_load(&log->checkpoint_wanted)) {
        return 0;
    }
    if (bytes > 0 && (writer->sync == RJ_SYNC_ALWAYS || writer->hurried ||
                      atomic_load(&log->flush_to) > writer->open_start + RJ_FLUSH_BYTES)) {
        return in_flight < EAGER_FLUSHES ? 0 : RJ_NEVER;
    }
    if (bytes > 0) {
        return writer->last_cut_ns + writer->interval_ns;
    }
    /* Empty flushes leave the last of the space to retention. */
    if (in_flight > 0 || head > atomic_load(&log->tier_end[RJ_TIER_STATE])) {
        return RJ_NEVER;
    }
    if (writer->vouched < writer->entries_cut) {
        return writer->hurried ? 0 : writer->last_cut_ns + SEAL_AFTER_NS;
    }
    return writer->last_cut_ns + RECORD_TIME_AFTER_NS;
}

static bool has_room(const struct rj_log *log, uint64_t head)
{
    return head <= atomic_load(&log->limit) && head <= atomic_load(&log->tier_end[RJ_TIER_UPKEEP]);
}

/* Ends the open flush by reserving its padding and the header of the next. */
static unsigned cut(struct rj_writer *writer, struct rj_time now)
{
    struct rj_log *log = writer->log;
    uint64_t head = atomic_load(&log->head);
    uint64_t due_ns = cut_due_ns(writer, head);
    if (due_ns > now.mono_ns) {
        writer->deadline_ns = rj_min(writer->deadline_ns, due_ns);
        return 0;
    }
    if (!has_room(log, head)) {
        return 0; /* A write will complete, or housekeeping will ring. */
    }
    uint64_t next = 0;
    do {
        next = rj_max(rj_align_up(head, RJ_BLOCK_BYTES), atomic_load(&log->roll_to));
    } while (!atomic_compare_exchange_weak(&log->head, &head, next + RJ_FLUSH_BYTES));

    writer->flushes[writer->cut_count++ % MAX_FLUSHES].flush = (struct rj_flush){
        .position = writer->open_start,
        .entries_end = head,
        .next = next,
        .run = log->run,
        .running_ms = rj_log_running_ms(log, now),
        .segment_bytes = log->segment_bytes,
        .salt = log->salt,
    };
    if (atomic_load(&log->checkpoint_wanted)) {
        atomic_store(&log->checkpoint_at, next);
        atomic_store(&log->checkpoint_wanted, false);
    }
    if (head > writer->open_start + RJ_FLUSH_BYTES) {
        writer->entries_cut = next;
    }
    writer->open_start = next;
    writer->last_cut_ns = now.mono_ns;
    return 1;
}

/* A flush of plain messages is not walked. */
static void tally(struct rj_writer *writer, struct rj_flush *flush)
{
    const struct rj_log *log = writer->log;
    uint64_t end = 0;
    for (unsigned i = 0; i < log->user_count; i++) {
        /* `filled_end` has acquired those of this flush. */
        end = rj_max(end, atomic_load_explicit(&log->users[i].tallied, memory_order_relaxed));
    }
    flush->prior_tally = writer->tally;
    for (uint64_t at = flush->position + RJ_FLUSH_BYTES; at <= end && at < flush->entries_end;) {
        struct rj_entry entry = rj_entry_read(rj_log_at(log, at), log->salt);
        rj_stakes_add(&writer->tally, &entry);
        at = rj_entry_end(&entry);
    }
    flush->tally = writer->tally;
    flush->durable_tally = writer->last.tally;
}

static unsigned submit(struct rj_writer *writer)
{
    struct rj_log *log = writer->log;
    unsigned work = 0;
    for (; writer->submitted_count < writer->cut_count; writer->submitted_count++, work++) {
        struct pending_flush *pending = &writer->flushes[writer->submitted_count % MAX_FLUSHES];
        struct rj_flush *flush = &pending->flush;
        uint64_t end = rj_align_up(flush->entries_end, RJ_BLOCK_BYTES);
        if (!rj_scribe_may_write(&writer->scribe, end) || filled_end(log) < flush->entries_end) {
            break;
        }
        uint8_t *data = rj_log_at(log, flush->position);
        flush->durable = writer->vouched = writer->last.next;
        tally(writer, flush);
        rj_flush_write(data, flush);
        memset(data + (flush->entries_end - flush->position), 0, end - flush->entries_end);
        rj_scribe_write(&writer->scribe, &pending->write, flush->position, data,
                        end - flush->position);
        /* Releases the flush to the relays, which send it while the disk writes it. */
        atomic_store(&log->submitted, flush->next);
    }
    for (unsigned i = log->user_count - log->tap_count; work > 0 && i < log->user_count; i++) {
        rj_doorbell_ring(log->users[i].bell);
    }
    return work;
}

unsigned rj_writer_step(struct rj_writer *writer, struct rj_time now)
{
    struct rj_log *log = writer->log;
    writer->deadline_ns = RJ_NEVER;
    if (atomic_load_explicit(&log->failed, memory_order_relaxed)) {
        return 0;
    }
    unsigned work = retire(writer);
    rj_scribe_close_before(&writer->scribe, writer->last.next);
    move_limit(writer, now);
    work += cut(writer, now);
    work += submit(writer);
    if (writer->sync == RJ_SYNC_INTERVAL) {
        work += commit(log, filled_end(log));
    } else if (!writer->hurried) {
        rj_scribe_prime(&writer->scribe, writer->open_start);
    }
    return work;
}

uint64_t rj_writer_deadline_ns(const struct rj_writer *writer)
{
    return writer->deadline_ns;
}

void rj_writer_hurry(struct rj_writer *writer)
{
    writer->hurried = true;
}

bool rj_writer_is_settled(const struct rj_writer *writer)
{
    bool busy = !rj_scribe_is_idle(&writer->scribe);
    if (busy || atomic_load(&writer->log->failed)) {
        return !busy;
    }
    uint64_t head = atomic_load(&writer->log->head);
    return writer->retired_count == writer->cut_count &&
           (cut_due_ns(writer, head) != 0 || !has_room(writer->log, head));
}

const struct rj_flush *rj_writer_last_flush(const struct rj_writer *writer)
{
    return &writer->last;
}

void rj_writer_collect(const struct rj_writer *writer, struct rj_sample_sink *sink)
{
    rj_scribe_collect(&writer->scribe, sink);
    rj_sample_put(sink, "ramjet_log_unsynced_bytes", "Log that is yet to reach the disk.",
                  rj_log_unsynced_bytes(writer->log));
}

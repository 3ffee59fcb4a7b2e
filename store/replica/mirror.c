/* The follower that has a store: it writes the leader's flushes to the same places in its own log.
 */
#include <inttypes.h>

#include "store/internal.h"
#include "store/os/report.h"
#include "store/replica/convoy.h"
#include "store/replica/follower.h"

#define MAX_WRITES 16

/* A place in the log between two flushes. */
struct mark {
    uint64_t position;
    struct rj_stakes tally;
};

struct mirror {
    struct rj_follower follower;
    struct rj_store *store;
    struct rj_log *log;
    struct rj_scribe *scribe;
    struct mark durable;
    struct mark taken;
    uint64_t decree_needs; /* Housekeeping waits for this much of the log. */
    /* The log buffer holds the writes in flight, one after another, up to here. */
    uint64_t used_bytes;
    uint64_t retired_count;
    uint64_t started_count;
    struct pending_write {
        struct rj_log_write write;
        struct mark end;
    } writes[MAX_WRITES];
};

static struct mirror *mirror_of(struct rj_follower *follower)
{
    return RJ_CONTAINER_OF(follower, struct mirror, follower);
}

/* Housekeeping and the key index go by `durable`, so it never takes in what a leader may cut. */
static void publish(struct mirror *mirror)
{
    struct rj_log *log = mirror->log;
    struct rj_replica *replica = mirror->follower.replica;
    uint64_t before = atomic_load(&log->durable);
    uint64_t settled = rj_min(mirror->durable.position, replica->committed);
    mirror->follower.ack = replica->end = mirror->durable.position;
    if (settled > before) {
        atomic_store(&log->durable, settled);
        if (before / log->lap_bytes != settled / log->lap_bytes ||
            (before < mirror->decree_needs && mirror->decree_needs <= settled)) {
            rj_doorbell_ring(log->janitor_bell);
        }
    }
}

static enum rj_err settle(struct rj_follower *follower)
{
    struct mirror *mirror = mirror_of(follower);
    if (atomic_load(&mirror->log->failed)) {
        return RJ_ERR_IO;
    }
    for (; mirror->retired_count < mirror->started_count; mirror->retired_count++) {
        const struct pending_write *pending = &mirror->writes[mirror->retired_count % MAX_WRITES];
        if (pending->write.busy) {
            break;
        }
        mirror->durable = pending->end;
    }
    rj_scribe_close_before(mirror->scribe, mirror->durable.position);
    publish(mirror);
    return RJ_OK;
}

static enum rj_err place(struct rj_follower *follower, uint8_t **out)
{
    struct mirror *mirror = mirror_of(follower);
    struct rj_log *log = mirror->log;
    const struct rj_memo *memo = &follower->wire.memo;
    uint64_t end = memo->a + memo->bytes;
    uint64_t window_bytes = rj_window_bytes(log->segment_bytes);
    if (memo->kind != RJ_MEMO_FLUSHES || memo->a != mirror->taken.position || memo->bytes == 0 ||
        memo->bytes % RJ_BLOCK_BYTES != 0 ||
        memo->bytes > rj_min(window_bytes, log->buffer_bytes) ||
        end > rj_align_up(memo->a + 1, log->segment_bytes)) {
        return RJ_ERR_MALFORMED;
    }
    uint64_t in_flight = mirror->started_count - mirror->retired_count;
    if (in_flight == 0 && follower->wire.received == RJ_MEMO_HEADER_BYTES) {
        mirror->used_bytes = 0;
    }
    atomic_store(&log->head, end);
    if (end > atomic_load(&log->tier_end[RJ_TIER_UPKEEP])) {
        rj_doorbell_ring(log->janitor_bell);
        return RJ_ERR_WAIT;
    }
    *out = log->buffer + mirror->used_bytes;
    bool fits = in_flight < MAX_WRITES && mirror->used_bytes + memo->bytes <= log->buffer_bytes &&
                end <= mirror->durable.position + window_bytes;
    return fits && rj_scribe_may_write(mirror->scribe, end) ? RJ_OK : RJ_ERR_WAIT;
}

static enum rj_err pass_on_catalog(struct mirror *mirror, const uint8_t *at,
                                   const struct rj_flush *flush)
{
    struct rj_cursor cur = rj_cursor_over(
        rj_slice_of(at + RJ_FLUSH_BYTES, flush->entries_end - flush->position - RJ_FLUSH_BYTES));
    enum rj_err err = RJ_OK;
    for (struct rj_entry entry; err == RJ_OK && rj_entry_take(&cur, flush->salt, &entry);) {
        if (entry.kind == RJ_ENTRY_OBJECT) {
            err = rj_hearsay_tell(&mirror->store->commons, &entry);
        }
    }
    return err;
}

/* Checks one flush, and makes it this log's own. */
static enum rj_err adopt(struct mirror *mirror, uint8_t *at, uint64_t bytes, struct mark *mark)
{
    struct rj_flush flush;
    if (!rj_convoy_read_flush(mirror->log, at, mark->position, &flush) ||
        rj_flush_bytes(&flush) > bytes || !rj_convoy_is_whole(at, &flush) ||
        (rj_flush_bytes(&flush) < bytes && flush.next != flush.position + rj_flush_bytes(&flush))) {
        return RJ_ERR_DAMAGED;
    }
    /* Recovery tells damage from a torn tail by this, so it must be true of this disk. */
    if (flush.durable > mirror->durable.position) {
        flush.durable = mirror->durable.position;
        flush.durable_tally = mirror->durable.tally;
        rj_flush_write(at, &flush);
    }
    *mark = (struct mark){flush.next, flush.tally};
    return flush.tally.of[RJ_STAKE_CATALOG] != flush.prior_tally.of[RJ_STAKE_CATALOG]
               ? pass_on_catalog(mirror, at, &flush)
               : RJ_OK;
}

static enum rj_err take_flushes(struct mirror *mirror, const struct rj_memo *memo)
{
    struct rj_replica *replica = mirror->follower.replica;
    uint8_t *data = mirror->log->buffer + mirror->used_bytes;
    struct mark mark = mirror->taken;
    for (uint64_t done = 0; done < memo->bytes; done = mark.position - memo->a) {
        enum rj_err err = adopt(mirror, data + done, memo->bytes - done, &mark);
        if (err != RJ_OK) {
            /* The catalog may have had changes that the log now lacks. */
            mirror->follower.is_spent = true;
            return err;
        }
    }
    struct pending_write *pending = &mirror->writes[mirror->started_count++ % MAX_WRITES];
    pending->end = mirror->taken = mark;
    mirror->used_bytes += memo->bytes;
    replica->committed = rj_max(replica->committed, memo->b);
    rj_scribe_write(mirror->scribe, &pending->write, memo->a, data, memo->bytes);
    rj_scribe_prime(mirror->scribe, mark.position);
    return RJ_OK;
}

static enum rj_err give_way(struct mirror *mirror, const char *why)
{
    mirror->follower.is_spent = true;
    enum rj_err err = rj_replica_disown(mirror->follower.replica, why);
    return err == RJ_OK ? RJ_ERR_CLOSED : err;
}

/* Whether the open store knows nothing of the log from `start` on. If so it gives the mark there.
 */
static bool can_cut_in_place(struct mirror *mirror, uint64_t start, struct mark *out)
{
    const struct rj_log *log = mirror->log;
    struct rj_flush first;
    if (rj_segment_read(log->disk, log->segment_bytes, start, log->buffer, RJ_BLOCK_BYTES) !=
            RJ_OK ||
        !rj_convoy_read_flush(log, log->buffer, start, &first)) {
        return false;
    }
    *out = (struct mark){start, first.prior_tally};
    return out->tally.of[RJ_STAKE_CATALOG] == mirror->durable.tally.of[RJ_STAKE_CATALOG] &&
           start >= rj_align_down(atomic_load(&log->durable), RJ_STRETCH_BYTES);
}

/* The membership has the cut and the new lineage together, and a start finishes what it says. So a
 * crash brings back nothing that is discarded here. */
static enum rj_err take_welcome(struct mirror *mirror, uint64_t start,
                                const struct rj_lineage *lineage)
{
    struct rj_replica *replica = mirror->follower.replica;
    struct rj_membership *membership = &replica->membership;
    uint64_t end = mirror->durable.position;
    if (start == 0 || start != rj_min(end, rj_lineage_fork(&membership->lineage, lineage))) {
        return RJ_ERR_MALFORMED;
    }
    struct mark mark = mirror->durable;
    if (start < end) {
        rj_report(RJ_INFO,
                  "dropping %" PRIu64 " KiB from the end of the log, which the leader lacks",
                  (end - start) / RJ_KIB);
        mirror->follower.is_spent = !can_cut_in_place(mirror, start, &mark);
        membership->cut_start = start;
        membership->cut_end =
            end + RJ_BLOCK_BYTES; /* Recovery may have left a header at the end. */
        membership->segment_bytes = mirror->log->segment_bytes;
    }
    bool is_new =
        start < end || rj_lineage_epoch(lineage) != rj_lineage_epoch(&membership->lineage);
    membership->lineage = *lineage;
    enum rj_err err = is_new ? rj_replica_save(replica) : RJ_OK;
    if (err != RJ_OK || mirror->follower.is_spent) {
        return err != RJ_OK ? err : RJ_ERR_CLOSED;
    }
    rj_scribe_close_before(mirror->scribe, RJ_NEVER);
    if ((err = rj_replica_finish_cut(replica)) != RJ_OK) {
        return err;
    }
    /* A checkpoint that still waits for its log may be of a history that a forced leader lacks. */
    rj_decrees_post(&mirror->store->decrees, RJ_DECREE_CHECKPOINT, 0, &(struct rj_builder){0});
    mirror->durable = mirror->taken = mark;
    replica->committed = rj_min(replica->committed, start); /* The rest this leader will tell. */
    atomic_store(&mirror->log->durable, rj_min(atomic_load(&mirror->log->durable), start));
    mirror->follower.is_welcome = true;
    return RJ_OK;
}

/* Only a leader that was forced, or restored from a backup, can lack what was committed. */
static bool would_lose(const struct mirror *mirror, const struct rj_lineage *lineage)
{
    const struct rj_replica *replica = mirror->follower.replica;
    uint64_t fork = rj_lineage_fork(&replica->membership.lineage, lineage);
    /* With no epoch in common, a long lineage has merely outgrown this one. */
    return fork < rj_min(mirror->durable.position, replica->committed) &&
           (fork > 0 || lineage->items[0].start == 0);
}

static enum rj_err take(struct rj_follower *follower, const struct rj_memo *memo,
                        struct rj_slice body)
{
    struct mirror *mirror = mirror_of(follower);
    if (memo->kind == RJ_MEMO_FLUSHES) {
        return take_flushes(mirror, memo);
    }
    if (memo->kind != RJ_MEMO_COPY && (memo->kind != RJ_MEMO_WELCOME || follower->is_welcome)) {
        return RJ_ERR_MALFORMED;
    }
    struct rj_lineage lineage;
    enum rj_err err = rj_follower_read_lineage(follower, body, &lineage);
    if (err != RJ_OK || would_lose(mirror, &lineage)) {
        return err != RJ_OK ? err : RJ_ERR_DENIED;
    }
    return memo->kind == RJ_MEMO_WELCOME ? take_welcome(mirror, memo->a, &lineage)
                                         : give_way(mirror, "is too far behind");
}

static enum rj_err deliver(struct rj_follower *follower, const struct rj_memo *memo)
{
    struct mirror *mirror = mirror_of(follower);
    rj_decrees_post(&mirror->store->decrees, (enum rj_decree_kind)memo->a, memo->c,
                    &follower->parts);
    mirror->decree_needs = memo->c;
    rj_doorbell_ring(mirror->log->janitor_bell);
    return RJ_OK;
}

static void destroy(struct rj_follower *follower)
{
    struct mirror *mirror = mirror_of(follower);
    rj_scribe_close_before(mirror->scribe, RJ_NEVER);
    free(mirror);
}

enum rj_err rj_mirror_create(struct rj_replica *replica, struct rj_store *store,
                             struct rj_disk_queue *queue, struct rj_follower **out)
{
    static const struct rj_follower_ways ways = {settle, place, take, deliver, destroy};
    struct mirror *mirror = calloc(1, sizeof *mirror);
    if (mirror == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    mirror->follower = (struct rj_follower){.replica = replica, .ways = &ways};
    mirror->store = store;
    mirror->log = &store->commons.log;
    mirror->scribe = &store->scribe;
    mirror->scribe->queue = queue;
    mirror->durable = mirror->taken = (struct mark){store->last.next, store->last.tally};
    *out = &mirror->follower;
    return RJ_OK;
}

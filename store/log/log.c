#include "store/log/log.h"

#include "codec/base/assert.h"
#include "store/os/region.h"

/* Stands in until a role's own bell is set. Nobody sleeps on it. */
static struct rj_doorbell unheard;

enum rj_err rj_log_init(struct rj_log *log, const struct rj_store_settings *settings,
                        struct rj_disk *disk, const struct rj_flush *last, struct rj_time now)
{
    *log = (struct rj_log){
        .disk = disk,
        .buffer = rj_region_map(settings->buffer_bytes, true),
        .buffer_bytes = settings->buffer_bytes,
        .segment_bytes = last->segment_bytes,
        .lap_bytes = rj_min(settings->buffer_bytes, last->segment_bytes),
        .salt = last->salt,
        .run = last->run + 1,
        .run_start = last->next,
        .earlier_running_ms = last->running_ms,
        .started = now,
        .user_count = settings->shard_count,
        .writer_bell = &unheard,
        .janitor_bell = &unheard,
        .head = last->next + RJ_FLUSH_BYTES,
        .committed = last->next,
        .durable = last->next,
        .submitted = last->next,
        .replicated = RJ_NEVER,
        .floor = last->next,
        .limit = last->next,
        .notify_at = RJ_NEVER,
    };
    for (unsigned i = 0; i < RJ_COUNT_OF(log->users); i++) {
        log->users[i] = (struct rj_log_user){RJ_NEVER, RJ_NEVER, RJ_NEVER, 0, &unheard};
    }
    return log->buffer != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

void rj_log_fini(struct rj_log *log)
{
    if (log->buffer != NULL) {
        rj_region_unmap(log->buffer, log->buffer_bytes);
    }
}

static enum rj_err explain_shortage(struct rj_log *log, enum rj_tier tier)
{
    enum rj_err refusal = atomic_load(&log->refusal);
    if (refusal != RJ_OK && tier != RJ_TIER_MESSAGES && atomic_load(&log->may_overdraw)) {
        if (!atomic_exchange(&log->overdraft_wanted, true)) {
            rj_doorbell_ring(log->janitor_bell);
        }
        return RJ_ERR_WAIT;
    }
    return refusal != RJ_OK ? refusal : RJ_ERR_WAIT;
}

static enum rj_err check_room(struct rj_log *log, enum rj_tier tier, uint64_t head, uint64_t bytes)
{
    enum rj_err barred = atomic_load_explicit(&log->barred, memory_order_relaxed);
    if (RJ_UNLIKELY(barred != RJ_OK)) {
        return barred;
    }
    if (RJ_UNLIKELY(atomic_load_explicit(&log->failed, memory_order_relaxed))) {
        return RJ_ERR_IO;
    }
    uint64_t lap_end = rj_align_up(head, log->lap_bytes);
    bool rolls = head + bytes > lap_end;
    uint64_t end = rolls ? lap_end + RJ_FLUSH_BYTES + bytes : head + bytes;
    if (end > atomic_load(&log->tier_end[tier])) {
        return explain_shortage(log, tier);
    }
    if (rolls && atomic_exchange(&log->roll_to, lap_end) != lap_end) {
        rj_doorbell_ring(log->writer_bell);
    }
    /* Acquires the writer's release of `limit`: the disk and the readers are done with the room. */
    return rolls || end > atomic_load(&log->limit) ? RJ_ERR_WAIT : RJ_OK;
}

enum rj_err rj_log_reserve(struct rj_log *log, struct rj_log_user *user, enum rj_tier tier,
                           uint64_t bytes, uint64_t *position)
{
    RJ_ASSERT(bytes <= RJ_MAX_APPEND_BYTES && bytes % RJ_ENTRY_ALIGNMENT == 0);
    uint64_t head = atomic_load_explicit(&log->head, memory_order_relaxed);
    /* Checked before `filling` is set, as undoing that rings a bell that may be the caller's own.
     */
    enum rj_err err = check_room(log, tier, head, bytes);
    if (err != RJ_OK) {
        return err;
    }
    /* The exchange below publishes this to a writer that sees the new head. */
    atomic_store_explicit(&user->filling, head, memory_order_release);
    while (!atomic_compare_exchange_weak(&log->head, &head, head + bytes)) {
        err = check_room(log, tier, head, bytes);
        if (err != RJ_OK) {
            rj_log_finish(log, user);
            return err;
        }
    }
    *position = head;
    return RJ_OK;
}

void rj_log_finish(struct rj_log *log, struct rj_log_user *user)
{
    /* Releases the entries to the writer's load of `filling`. */
    atomic_store_explicit(&user->filling, RJ_NEVER, memory_order_release);
    rj_doorbell_ring(log->writer_bell);
}

uint64_t rj_log_pin(struct rj_log *log, struct rj_log_user *user)
{
    /* The writer raises `floor` and then reads `reading`. Both sides are sequentially consistent,
     * so either it sees this pin or the second load sees its floor. */
    atomic_store(&user->reading, atomic_load(&log->floor));
    return atomic_load(&log->floor);
}

void rj_log_unpin(struct rj_log_user *user)
{
    /* Releases the copies to the writer's load of `reading`. */
    atomic_store_explicit(&user->reading, RJ_NEVER, memory_order_release);
}

void rj_log_fail(struct rj_log *log)
{
    atomic_store(&log->failed, true);
    rj_doorbell_ring(log->janitor_bell);
    rj_log_ring_users(log);
}

void rj_log_ring_users(struct rj_log *log)
{
    for (unsigned i = 0; i < log->user_count; i++) {
        rj_doorbell_ring(log->users[i].bell);
    }
}

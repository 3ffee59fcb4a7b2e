/* Keeps a shard's leases in step with the log, and watches for them to lapse.
 *
 * An entry reaches the leases when it is written. So a checkpoint holds them as they are somewhat
 * after its position: it waits until that much is durable, and the entries in between are applied
 * twice, to no effect. */
#include "store/base/array.h"
#include "store/base/heap.h"
#include "store/os/report.h"
#include "store/shard/bookmarks.h"
#include "store/shard/internal.h"
#include "store/shard/room.h"

enum {
    MAX_ALARMS_PER_TURN = 256
};

uint64_t rj_shard_running_ms(const struct rj_shard *shard)
{
    return rj_log_running_ms(shard->log, shard->now);
}

struct rj_leases *rj_queue_leases(const struct rj_queue *queue, uint64_t group_id)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, group_id);
    return progress != NULL ? progress->leases : NULL;
}

size_t rj_shard_lease_room(const struct rj_shard *shard, const struct rj_leases *leases)
{
    size_t open = leases != NULL ? leases->open : 0;
    uint64_t all_open = rj_counter_read(&shard->open_leases);
    uint64_t limit = rj_shard_max_leases(shard);
    size_t shared = limit - rj_min(all_open, limit);
    /* The arrays of so few leases are fuller than those for which the limit allows. */
    size_t assured = all_open < limit + limit / 4 ? RJ_ASSURED_LEASES : 1;
    size_t most = rj_min(rj_max(open + shared, assured), RJ_MAX_LEASES);
    return most - rj_min(open, most);
}

enum rj_err rj_shard_select_lent(struct rj_shard *shard, const struct rj_queue *queue,
                                 uint64_t offset, struct rj_item *out)
{
    struct rj_selection selection; /* Too large to clear. */
    selection.offset = offset;
    selection.max_count = 1;
    selection.max_bytes = 0;
    selection.pick = NULL;
    enum rj_err err = rj_shard_select(shard, queue, &selection);
    if (err != RJ_OK || selection.count == 0 || selection.offset != offset + 1) {
        return err != RJ_OK ? err : RJ_ERR_NOT_FOUND;
    }
    *out = selection.items[0];
    return RJ_OK;
}

static void placed(const void *alarm, size_t at)
{
    ((const struct rj_lease_alarm *)alarm)->leases->alarm = at;
}

static bool is_earlier(const void *a, const void *b)
{
    return ((const struct rj_lease_alarm *)a)->at_ms < ((const struct rj_lease_alarm *)b)->at_ms;
}

/* Puts `alarm` in the heap, starting from the vacant place `at`. */
static void set_alarm(struct rj_lending *lending, size_t at, struct rj_lease_alarm alarm)
{
    RJ_HEAP_SIFT(lending, at, &alarm, is_earlier, placed);
}

static void list(struct rj_lending *lending, struct rj_leases *leases, bool listed)
{
    if (leases->listed) {
        TAILQ_REMOVE(&lending->lapsed, leases, lapsed);
    }
    if (listed) {
        TAILQ_INSERT_TAIL(&lending->lapsed, leases, lapsed);
    }
    leases->listed = listed;
}

static void drop(struct rj_shard *shard, struct rj_group_progress *progress)
{
    struct rj_lending *lending = &shard->lending;
    struct rj_leases *leases = progress->leases;
    if (leases == NULL) {
        return;
    }
    if (leases->alarm != --lending->count) {
        set_alarm(lending, leases->alarm, lending->items[lending->count]);
    }
    list(lending, leases, false);
    rj_counter_add(&shard->open_leases, -leases->open);
    rj_leases_destroy(leases);
    progress->leases = NULL;
}

void rj_shard_end_leases(struct rj_shard *shard, struct rj_group_progress *progress)
{
    drop(shard, progress);
    progress->leases_end = shard->write_at;
}

static enum rj_err start_over(struct rj_shard *shard, struct rj_group_progress *progress,
                              const struct rj_entry *entry)
{
    struct rj_lending *lending = &shard->lending;
    drop(shard, progress);
    if (!RJ_ARRAY_MAKE_ROOM(lending) ||
        (progress->leases = rj_leases_create(entry->key, progress->group_id)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    progress->leases->based_at = entry->position;
    set_alarm(lending, lending->count++, (struct rj_lease_alarm){RJ_NEVER, progress->leases});
    return RJ_OK;
}

static enum rj_err take_in(struct rj_shard *shard, struct rj_group_progress *progress,
                           const struct rj_entry *entry)
{
    /* Halves have nothing but their leases, so those go on even if damage took the start. */
    bool starts =
        entry->tag == RJ_LEASES_WHOLE || (progress->leases == NULL && rj_key_is_own(entry->key));
    enum rj_err err = starts ? start_over(shard, progress, entry) : RJ_OK;
    struct rj_leases *leases = progress->leases;
    /* Without the start of the series, a change only moves the group's offset. */
    if (err != RJ_OK || leases == NULL) {
        return err;
    }
    size_t open = leases->open;
    uint64_t due_ms = RJ_NEVER;
    err = rj_leases_apply(leases, entry->payload, &due_ms);
    rj_counter_add(&shard->open_leases, leases->open - open);
    if (due_ms < shard->lending.items[leases->alarm].at_ms) {
        set_alarm(&shard->lending, leases->alarm, (struct rj_lease_alarm){due_ms, leases});
    }
    return err;
}

enum rj_err rj_shard_apply_to_group(struct rj_shard *shard, const struct rj_entry *entry)
{
    if (entry->payload.len < sizeof(uint64_t)) {
        return RJ_ERR_TRUNCATED;
    }
    struct rj_queue *queue = rj_shard_ensure_queue(shard, entry->key);
    struct rj_group_progress *progress =
        queue != NULL ? rj_shard_ensure_group(shard, queue, rj_load_le64(entry->payload.data))
                      : NULL;
    if (progress == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    if (progress->committed == RJ_NEVER) {
        shard->echoes.first_offset_at = entry->position;
    }
    progress->committed = entry->offset;
    progress->seen_ms = rj_max(progress->seen_ms, entry->time_ms);
    progress->logged_at = rj_max(progress->logged_at, entry->position);
    bool has_reached_leases = entry->position < progress->leases_end;
    if (entry->kind != RJ_ENTRY_PROGRESS) {
        return has_reached_leases ? RJ_OK : take_in(shard, progress, entry);
    }
    if (!has_reached_leases) {
        drop(shard, progress);
    }
    return rj_shard_apply_bookmark(shard, queue, progress, entry);
}

static struct rj_builder payload_in_log(const struct rj_shard *shard, size_t run_count)
{
    return rj_builder_over(rj_log_at(shard->log, shard->write_at) + RJ_ENTRY_HEADER_BYTES,
                           rj_lease_payload_bytes(run_count));
}

static struct rj_entry whole_entry(const struct rj_group_progress *progress,
                                   struct rj_builder *payload)
{
    rj_leases_encode(payload, progress->leases);
    return (struct rj_entry){
        .kind = RJ_ENTRY_LEASES,
        .key = progress->leases->queue_key,
        .offset = rj_leases_floor(progress->leases),
        .time_ms = progress->seen_ms,
        .tag = RJ_LEASES_WHOLE,
        .payload = rj_builder_slice(payload),
    };
}

static void watch_clock(struct rj_shard *shard, uint64_t now_ms)
{
    if (shard->lending.count > 0 && shard->lending.items[0].at_ms != RJ_NEVER) {
        uint64_t wait_ms = rj_max(shard->lending.items[0].at_ms, now_ms) - now_ms;
        shard->deadline_ns = rj_min(
            shard->deadline_ns, shard->now.mono_ns + rj_min(wait_ms, UINT32_MAX) * RJ_NS_PER_MS);
    }
}

void rj_shard_write_leases(struct rj_shard *shard, struct rj_queue *queue,
                           const struct rj_lease_change *change)
{
    struct rj_group_progress *progress = rj_shard_ensure_group(shard, queue, change->group_id);
    struct rj_builder payload = payload_in_log(shard, change->run_count);
    rj_lease_change_encode(&payload, change);
    struct rj_entry entry = {
        .kind = RJ_ENTRY_LEASES,
        .position = shard->write_at,
        .key = queue->node.key,
        .time_ms = rj_shard_running_ms(shard),
        .tag = progress != NULL && progress->leases != NULL ? 0 : RJ_LEASES_WHOLE,
        .payload = rj_builder_slice(&payload),
    };
    if (progress != NULL && take_in(shard, progress, &entry) == RJ_OK) {
        entry.offset = progress->offset = rj_leases_floor(progress->leases);
        progress->seen_ms = entry.time_ms;
        progress->leases_end = rj_entry_end(&entry);
    } else {
        rj_report(RJ_ERROR, "cannot record a lease (%s)", rj_err_text(RJ_ERR_NO_MEMORY));
        rj_log_fail(shard->log);
    }
    rj_shard_write(shard, &entry);
    watch_clock(shard, entry.time_ms);
}

enum rj_err rj_shard_change_leases(struct rj_shard *shard, struct rj_queue *queue,
                                   const struct rj_lease_change *change, struct rj_append *with)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, change->group_id);
    if (change->run_count == 0 && with == NULL && progress != NULL && progress->leases != NULL &&
        change->cursor <= progress->leases->cursor && !rj_shard_is_long_unseen(shard, progress)) {
        return RJ_OK;
    }
    uint64_t bytes = rj_lease_change_span(change->run_count) + (with != NULL ? with->bytes : 0);
    enum rj_err err =
        bytes <= RJ_MAX_APPEND_BYTES
            ? rj_shard_reserve(shard, with != NULL ? with->tier : RJ_TIER_STATE, bytes)
            : RJ_ERR_TOO_LARGE;
    if (err != RJ_OK) {
        return rj_shard_answer_caller(shard, err);
    }
    if (with != NULL) {
        with->fill(with, shard);
    }
    rj_shard_write_leases(shard, queue, change);
    rj_shard_finish(shard);
    return RJ_OK;
}

enum rj_err rj_shard_restate_leases(struct rj_shard *shard, struct rj_group_progress *progress)
{
    size_t run_count = rj_leases_run_count(progress->leases);
    enum rj_err err = rj_shard_reserve(shard, RJ_TIER_UPKEEP, rj_lease_change_span(run_count));
    if (err == RJ_OK) {
        struct rj_builder payload = payload_in_log(shard, run_count);
        struct rj_entry entry = whole_entry(progress, &payload);
        rj_shard_write(shard, &entry);
        rj_shard_finish(shard);
        progress->leases->based_at = entry.position;
        progress->leases_end = rj_entry_end(&entry);
    }
    return err;
}

void rj_shard_save_leases(struct rj_shard *shard)
{
    for (size_t i = 0; i < shard->lending.count; i++) {
        const struct rj_leases *leases = shard->lending.items[i].leases;
        const struct rj_group_progress *progress =
            rj_queue_progress(rj_shard_find_queue(shard, leases->queue_key), leases->group_id);
        struct rj_builder payload = rj_builder_over(shard->scratch, RJ_MAX_APPEND_BYTES);
        struct rj_entry entry = whole_entry(progress, &payload);
        entry.position = leases->based_at;
        rj_entry_put(&shard->checkpoint, &entry, shard->log->salt);
        shard->checkpoint_needs = rj_max(shard->checkpoint_needs, progress->leases_end);
    }
}

void rj_shard_stir(struct rj_shard *shard, struct rj_queue *queue)
{
    if (rj_queue_is_watched(queue) && !queue->grown) {
        queue->grown = rj_keys_add(&shard->grown, queue->node.key) == RJ_OK;
    }
}

unsigned rj_shard_ring_alarms(struct rj_shard *shard)
{
    struct rj_lending *lending = &shard->lending;
    if (lending->count == 0) {
        return 0;
    }
    uint64_t now_ms = rj_shard_running_ms(shard);
    unsigned work = 0;
    for (; work < MAX_ALARMS_PER_TURN && lending->items[0].at_ms <= now_ms; work++) {
        struct rj_leases *leases = lending->items[0].leases;
        set_alarm(lending, 0,
                  (struct rj_lease_alarm){rj_leases_next_due_ms(leases, now_ms), leases});
        if (leases->due_ms <= now_ms) {
            list(lending, leases, leases->group_id == RJ_TIMER_GROUP);
            rj_shard_stir(shard, rj_shard_find_queue(shard, leases->queue_key));
        }
    }
    watch_clock(shard, now_ms);
    return work;
}

struct rj_leases *rj_shard_next_lapsed(struct rj_shard *shard)
{
    struct rj_leases *leases = NULL;
    while ((leases = TAILQ_FIRST(&shard->lending.lapsed)) != NULL) {
        struct rj_lease lease;
        list(&shard->lending, leases,
             rj_leases_lapsed(leases, rj_shard_running_ms(shard), &lease, 1) > 0);
        if (leases->listed) {
            break;
        }
    }
    return leases;
}

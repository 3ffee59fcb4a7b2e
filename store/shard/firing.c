/* Takes timers from their queues when they have waited there long enough, and delivers them or
 * moves them down the ladder. One append holds a batch of them and the new offsets of the queues
 * that they left, so a timer is always in exactly one place. */
#include "store/base/array.h"
#include "store/base/heap.h"
#include "store/os/region.h"
#include "store/shard/internal.h"
#include "store/shard/room.h"

enum {
    MAX_TAKEN_PER_TURN = 512, /* To deliver, and as many to move. */
    MAX_TAKEN_PER_VISIT = 128,
    MAX_READING_QUEUES = 48, /* Of one level. */
    /* A message is read from the disk this long before it is due. */
    READ_AHEAD_MS = 24,
    /* Moves are gathered for this long at most, while more are being read. */
    GATHER_MS = 4,
};

#define PROGRESS_SPAN rj_entry_span(RJ_PROGRESS_PAYLOAD_BYTES)

/* The state of one turn's work on one batch. */
struct round {
    struct rj_shard *shard;
    struct rj_timer_batch *batch;
    uint64_t now_ms;
    unsigned taken;
    bool full;    /* The batch must be written before it takes another. */
    bool pending; /* Timers whose time has come are left in their queues. */
};

enum rj_err rj_clockwork_init(struct rj_clockwork *clockwork)
{
    clockwork->deliveries.memory = rj_region_map(RJ_MAX_APPEND_BYTES, false);
    clockwork->moves.memory = rj_region_map(RJ_MAX_APPEND_BYTES, false);
    bool mapped = clockwork->deliveries.memory != NULL && clockwork->moves.memory != NULL;
    return mapped ? RJ_OK : RJ_ERR_NO_MEMORY;
}

void rj_clockwork_fini(struct rj_clockwork *clockwork)
{
    uint8_t *regions[] = {clockwork->deliveries.memory, clockwork->moves.memory};
    for (size_t i = 0; i < RJ_COUNT_OF(regions) && regions[i] != NULL; i++) {
        rj_region_unmap(regions[i], RJ_MAX_APPEND_BYTES);
    }
    for (unsigned level = 0; level < RJ_LADDER_LEVELS; level++) {
        free(clockwork->levels[level].items);
    }
    rj_recalls_fini(&clockwork->recalls);
}

static bool precedes(const void *one, const void *other)
{
    const struct rj_alarm *a = one;
    const struct rj_alarm *b = other;
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->position < b->position;
}

/* The heap has room. */
static void push(struct rj_alarms *heap, struct rj_alarm alarm)
{
    heap->count++;
    RJ_HEAP_SIFT(heap, heap->count - 1, &alarm, precedes, NULL);
}

static struct rj_alarm pop(struct rj_alarms *heap)
{
    struct rj_alarm first = heap->items[0];
    struct rj_alarm last = heap->items[--heap->count];
    RJ_HEAP_SIFT(heap, 0, &last, precedes, NULL);
    return first;
}

static unsigned level_of(const struct rj_queue *queue)
{
    return rj_rung_level(rj_key_rung(queue->node.key));
}

/* When to visit a queue whose first timer leaves at `leave_ms`. */
static uint64_t alarm_time(const struct rj_queue *queue, uint64_t leave_ms, uint64_t now_ms)
{
    if (level_of(queue) > 0) {
        return rj_align_up(leave_ms, RJ_MOVE_WINDOW_MS);
    }
    return leave_ms > now_ms + RJ_GROUND_MS ? leave_ms - READ_AHEAD_MS : leave_ms;
}

static enum rj_err schedule(struct rj_shard *shard, struct rj_alarm alarm)
{
    struct rj_alarms *heap = &shard->clockwork.levels[level_of(alarm.queue)];
    if (!RJ_ARRAY_MAKE_ROOM(heap)) {
        return RJ_ERR_NO_MEMORY;
    }
    alarm.queue->scheduled = true;
    push(heap, alarm);
    return RJ_OK;
}

enum rj_err rj_shard_note_timer(struct rj_shard *shard, struct rj_queue *queue,
                                const struct rj_entry *entry)
{
    if (queue->scheduled) {
        return RJ_OK;
    }
    uint64_t at_ms = alarm_time(queue, entry->time_ms, rj_shard_running_ms(shard));
    return schedule(shard, (struct rj_alarm){at_ms, entry->position, queue});
}

enum rj_err rj_shard_resume_timers(struct rj_shard *shard)
{
    for (unsigned level = 0; level < RJ_LADDER_LEVELS; level++) {
        shard->clockwork.levels[level].count = 0;
    }
    uint64_t pending = 0;
    enum rj_err err = RJ_OK;
    for (size_t i = 0; err == RJ_OK && i < shard->timer_queues.count; i++) {
        struct rj_queue *queue = rj_shard_find_queue(shard, shard->timer_queues.items[i]);
        const struct rj_group_progress *progress = rj_queue_progress(queue, RJ_TIMER_GROUP);
        queue->taken = rj_max(progress != NULL ? progress->offset : 0, queue->min_offset);
        /* It may have passed offsets that damage left unused, before the log had them. */
        queue->max_offset = queue->next_offset = rj_max(queue->max_offset, queue->taken);
        pending += queue->max_offset - queue->taken;
        err = schedule(shard, (struct rj_alarm){shard->log->earlier_running_ms, 0, queue});
    }
    rj_counter_set(&shard->timers_pending,
                   pending - rj_min(pending, rj_shard_resume_recalls(shard)));
    return err;
}

/* Moves the queue on to `end`, in the batch's append. */
static void advance(struct round *round, struct rj_queue *queue, uint64_t end)
{
    struct rj_timer_batch *batch = round->batch;
    if (batch->bytes == 0) {
        batch->write_by_ms = round->now_ms + GATHER_MS;
    }
    if (!queue->batched) {
        queue->batched = true;
        batch->sources[batch->source_count++] = queue;
        batch->bytes += PROGRESS_SPAN;
    }
    queue->taken = end;
    round->taken++;
}

static bool has_room(struct round *round, const struct rj_item *item)
{
    const struct rj_timer_batch *batch = round->batch;
    round->full = batch->count == RJ_BATCH_TIMERS || batch->source_count == RJ_BATCH_TIMERS ||
                  (batch->bytes > 0 &&
                   batch->bytes + item->payload_bytes > rj_log_burst_bytes(round->shard->log));
    return !round->full;
}

static bool is_sound(const struct rj_queue *queue, const struct rj_entry *entry,
                     const struct rj_timer *timer, uint64_t now_ms)
{
    bool is_plain = timer->kind <= UINT8_MAX && timer->kind != RJ_ENTRY_TIMER &&
                    rj_entry_is_message(&(struct rj_entry){.kind = timer->kind});
    return entry->payload.len >= RJ_TIMER_PREFIX_BYTES && is_plain &&
           rj_key_can_deliver(queue->node.key, timer->target) &&
           timer->due_ms - rj_min(timer->due_ms, now_ms) <= 2 * RJ_MAX_DELAY_MS;
}

/* Sets `*leave_ms`, and adds the timer to the batch if that time has come. */
static enum rj_err take(struct round *round, struct rj_queue *queue, const struct rj_item *item,
                        uint64_t *leave_ms)
{
    struct rj_timer_batch *batch = round->batch;
    struct rj_entry entry;
    enum rj_err err = rj_shard_load(round->shard, item, batch->memory + batch->used, &entry);
    if (err != RJ_OK && err != RJ_ERR_DAMAGED) {
        return err;
    }
    struct rj_timer timer = {0};
    if (err == RJ_OK) {
        timer = rj_timer_read(round->shard->log, &entry, leave_ms);
    }
    if (err != RJ_OK || !is_sound(queue, &entry, &timer, round->now_ms)) {
        *leave_ms = 0;
        advance(round, queue, item->end);
    } else if (*leave_ms <= round->now_ms) {
        batch->has_old_timers |= item->position < round->shard->log->run_start;
        advance(round, queue, item->end);
        batch->timers[batch->count++].timer = timer;
        batch->used += item->payload_bytes;
        batch->bytes += rj_entry_span(item->payload_bytes);
    }
    return RJ_OK;
}

/* Starts the reads for the timers that leave by `until_ms`. */
static void start_reads(struct rj_shard *shard, struct rj_item_run run, uint64_t until_ms)
{
    for (const struct rj_item *item = run.items; item < run.items + run.count; item++) {
        if (item->time_ms > until_ms) {
            return;
        }
        enum rj_err err = (item->tag == RJ_TIMER_SCATTERED ? rj_reader_want_only : rj_reader_want)(
            shard->reader, item->position, RJ_ENTRY_HEADER_BYTES + item->payload_bytes);
        if (err != RJ_OK && err != RJ_ERR_WAIT) {
            return;
        }
    }
}

/* Takes some of the timers at the front of the alarm's queue, and sets when to come back. */
static enum rj_err visit(struct round *round, struct rj_alarm *alarm)
{
    struct rj_shard *shard = round->shard;
    struct rj_queue *queue = alarm->queue;
    const struct rj_group_progress *progress = rj_queue_add_group(queue, RJ_TIMER_GROUP);
    if (progress == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    if (progress->committed != RJ_NEVER) {
        rj_index_trim(&queue->index, progress->committed);
    }
    struct rj_item_run run;
    enum rj_err err =
        rj_shard_find_items(shard, queue, (struct rj_index_query){.offset = queue->taken}, &run);
    if (err != RJ_OK) {
        return err == RJ_ERR_DAMAGED ? RJ_ERR_WAIT : err;
    }
    if (run.count == 0) {
        /* Damage may have left offsets without timers. */
        if (queue->taken < queue->max_offset && has_room(round, &(struct rj_item){0})) {
            advance(round, queue, queue->max_offset);
        }
        queue->scheduled = queue->taken < queue->max_offset;
        return RJ_OK;
    }
    run.count = rj_min(run.count, MAX_TAKEN_PER_VISIT);
    start_reads(shard, run, round->now_ms + (level_of(queue) == 0 ? READ_AHEAD_MS : 0));
    for (const struct rj_item *item = run.items; item < run.items + run.count; item++) {
        uint64_t leave_ms = item->time_ms;
        alarm->position = item->position;
        if ((leave_ms <= round->now_ms || item->position < shard->log->run_start) &&
            (!has_room(round, item) || (err = take(round, queue, item, &leave_ms)) != RJ_OK)) {
            return err;
        }
        alarm->at_ms = rj_max(alarm->at_ms, alarm_time(queue, leave_ms, round->now_ms));
        if (leave_ms > round->now_ms) {
            return RJ_OK;
        }
        alarm->at_ms = rj_min(alarm->at_ms, round->now_ms);
    }
    queue->scheduled = queue->taken < queue->max_offset;
    return RJ_OK;
}

static void visit_level(struct round *round, struct rj_alarms *heap, bool reads_ended)
{
    struct rj_shard *shard = round->shard;
    struct rj_alarm reading[MAX_READING_QUEUES];
    size_t reading_count = 0;
    bool resting = !reads_ended && shard->now.mono_ns < heap->retry_ns;
    while (heap->count > 0 && heap->items[0].at_ms <= round->now_ms) {
        if (resting || round->full || round->taken >= MAX_TAKEN_PER_TURN ||
            reading_count == MAX_READING_QUEUES) {
            round->pending = true;
            break;
        }
        struct rj_alarm alarm = pop(heap);
        enum rj_err err = visit(round, &alarm);
        if (err == RJ_ERR_WAIT) {
            reading[reading_count++] = alarm;
        } else if (alarm.queue->scheduled) {
            alarm.at_ms = err == RJ_OK ? alarm.at_ms : round->now_ms + RJ_RETRY_REFUSAL_MS;
            push(heap, alarm);
        }
    }
    if (!resting) {
        heap->retry_ns = reading_count > 0 ? shard->now.mono_ns + RJ_RETRY_WAIT_NS : 0;
    }
    round->pending |= reading_count > 0;
    while (reading_count > 0) {
        push(heap, reading[--reading_count]);
    }
}

/* Decides where a timer goes, and adds the room that takes to `*bytes`. */
static enum rj_err direct(const struct round *round, struct rj_taken_timer *taken, uint64_t *bytes)
{
    struct rj_shard *shard = round->shard;
    struct rj_timer *timer = &taken->timer;
    uint64_t key = timer->target;
    taken->recalled = rj_shard_is_recalled(shard, timer->id);
    if (timer->due_ms > round->now_ms) {
        /* A recalled one keeps its place until it is due, as its recall has to. */
        timer->payload.len = taken->recalled ? 0 : timer->payload.len;
        key = rj_rung_key(rj_key_lane(key), rj_rung_for(timer->due_ms - round->now_ms));
        *bytes += rj_entry_span(RJ_TIMER_PREFIX_BYTES + timer->payload.len);
    } else if (taken->recalled || rj_shard_is_orphan(shard, key)) {
        *bytes += taken->recalled ? RJ_RECALLS_SPAN : 0;
        taken->to = NULL;
        return RJ_OK;
    } else {
        *bytes += rj_entry_span(timer->payload.len);
    }
    taken->to = rj_shard_ensure_queue(shard, key);
    return taken->to != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

static void write_timer(struct rj_shard *shard, const struct rj_taken_timer *taken)
{
    const struct rj_timer *timer = &taken->timer;
    if (taken->to == NULL) {
        if (taken->recalled) {
            rj_shard_forget_recall(shard, timer->id);
        }
        return;
    }
    bool moves = rj_key_is_timer(taken->to->node.key);
    struct rj_draft draft = {
        .delay_ms = moves,
        .kind = timer->kind,
        .tag = timer->tag,
        .payload_bytes = (uint32_t)timer->payload.len,
    };
    memcpy(rj_shard_payload_at(shard, &draft), timer->payload.data, timer->payload.len);
    if (moves) {
        (void)rj_timer_write(shard, taken->to, timer, RJ_TIMER_SCATTERED);
    } else {
        (void)rj_shard_write_message(shard, taken->to, &draft);
    }
    rj_counter_add(moves ? &shard->timers_moved : &shard->timers_fired, 1);
}

static unsigned rung_of(const struct rj_taken_timer *taken)
{
    return taken->to != NULL ? rj_key_rung(taken->to->node.key) : 0;
}

/* Rung by rung, since all that enters a rung together is read together. */
static void write_in_rung_order(struct rj_shard *shard, const struct rj_timer_batch *batch)
{
    uint16_t starts[RJ_LADDER_LEVELS * RJ_LEVEL_RUNGS + 1] = {0};
    uint16_t order[RJ_BATCH_TIMERS] = {0};
    for (size_t i = 0; i < batch->count; i++) {
        starts[rung_of(&batch->timers[i]) + 1]++;
    }
    for (size_t rung = 1; rung < RJ_COUNT_OF(starts); rung++) {
        starts[rung] += starts[rung - 1];
    }
    for (size_t i = 0; i < batch->count; i++) {
        order[starts[rung_of(&batch->timers[i])]++] = (uint16_t)i;
    }
    for (size_t i = 0; i < batch->count; i++) {
        write_timer(shard, &batch->timers[order[i]]);
    }
}

static enum rj_err write_batch(const struct round *round)
{
    struct rj_shard *shard = round->shard;
    struct rj_timer_batch *batch = round->batch;
    uint64_t bytes = batch->source_count * PROGRESS_SPAN;
    enum rj_err err = RJ_OK;
    for (size_t i = 0; err == RJ_OK && batch->has_old_timers && i < batch->source_count; i++) {
        err = rj_shard_note_start(shard, rj_key_lane(batch->sources[i]->node.key));
    }
    for (size_t i = 0; err == RJ_OK && i < batch->count; i++) {
        err = direct(round, &batch->timers[i], &bytes);
    }
    if (err == RJ_OK &&
        (err = rj_shard_reserve(shard, RJ_TIER_MESSAGES, bytes)) == RJ_ERR_STORE_FULL) {
        /* Timers may be what fills the store, and each that leaves lets its own entry go. */
        err = rj_shard_reserve(shard, RJ_TIER_STATE, bytes);
    }
    if (err != RJ_OK) {
        return err;
    }
    write_in_rung_order(shard, batch);
    for (size_t i = 0; i < batch->source_count; i++) {
        struct rj_queue *queue = batch->sources[i];
        const struct rj_group_progress *progress = rj_queue_progress(queue, RJ_TIMER_GROUP);
        rj_counter_add(&shard->timers_pending,
                       rj_max(progress->offset, queue->min_offset) - queue->taken);
        queue->batched = false;
        rj_shard_write_progress(shard, queue, RJ_TIMER_GROUP, queue->taken);
    }
    rj_shard_finish(shard);
    batch->count = batch->source_count = batch->used = batch->bytes = 0;
    batch->has_old_timers = false;
    return RJ_OK;
}

static void watch_clock(struct rj_shard *shard, const struct rj_alarms *heap, uint64_t now_ms)
{
    if (heap->count > 0 && heap->items[0].at_ms <= now_ms) {
        rj_shard_retry_later(shard, RJ_ERR_WAIT);
    } else if (heap->count > 0) {
        const struct rj_log *log = shard->log;
        shard->deadline_ns = rj_min(
            shard->deadline_ns,
            log->started.mono_ns + (heap->items[0].at_ms - log->earlier_running_ms) * RJ_NS_PER_MS);
    }
}

/* Works on the levels from `first` up to `end`, the lower first since their timers are due sooner.
 */
static unsigned run_round(struct round round, unsigned first, unsigned end, bool reads_ended)
{
    struct rj_shard *shard = round.shard;
    struct rj_timer_batch *batch = round.batch;
    if (shard->now.mono_ns < batch->retry_ns) {
        shard->deadline_ns = rj_min(shard->deadline_ns, batch->retry_ns);
        return 0;
    }
    for (unsigned level = first; level < end; level++) {
        visit_level(&round, &shard->clockwork.levels[level], reads_ended);
        watch_clock(shard, &shard->clockwork.levels[level], round.now_ms);
    }
    bool gathers = first > 0 && round.pending && !round.full && round.now_ms < batch->write_by_ms;
    if (batch->bytes == 0 || gathers) {
        return round.taken;
    }
    enum rj_err err = write_batch(&round);
    if (err != RJ_OK) {
        batch->retry_ns =
            shard->now.mono_ns +
            (err == RJ_ERR_WAIT ? RJ_RETRY_WAIT_NS : RJ_RETRY_REFUSAL_MS * RJ_NS_PER_MS);
        rj_shard_retry_later(shard, err);
    }
    return round.taken + (err == RJ_OK);
}

unsigned rj_shard_fire_timers(struct rj_shard *shard, bool reads_ended)
{
    if (shard->timer_queues.count == 0) {
        return 0;
    }
    struct round round = {.shard = shard, .now_ms = rj_shard_running_ms(shard)};
    round.batch = &shard->clockwork.deliveries;
    unsigned work = run_round(round, 0, 1, reads_ended);
    round.batch = &shard->clockwork.moves;
    return work + run_round(round, 1, RJ_LADDER_LEVELS, reads_ended);
}

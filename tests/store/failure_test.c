/* Whichever allocation or disk call fails, the store refuses or stops, and loses nothing. */
#include <stdio.h>

#include "store/shard/batches.h"
#include "store/shard/bookmarks.h"
#include "store/shard/internal.h"
#include "tests/store/sweep.h"

enum {
    PAGE_MESSAGES = 130,
    SHORT_MS = 50,
};

/* What has been acknowledged. */
static struct {
    uint64_t key;
    uint64_t group;
    uint64_t sent;
    uint64_t committed;
    uint64_t offered; /* The last commit, which may be stored although its answer was a failure. */
    uint64_t delivered; /* To the next queue. */
    uint64_t position;
} so_far;

static void prepare_topic(void)
{
    use_small_segments();
    open_store();
    so_far = (__typeof__(so_far)){.key = new_queue_of_four("t"), .group = define(RJ_GROUP, "g")};
}

static void wait_for(uint64_t ms)
{
    rj_test_store_run_for(rig, ms);
    (void)survives(RJ_OK);
}

static void close_and_open(void)
{
    (void)survives(RJ_OK);
    rj_test_store_close(rig);
    assert_ok(open_at_last());
}

static enum rj_err call_queue(struct rj_shard *shard, void *draft)
{
    return rj_shard_queue_for(shard, draft) != NULL ? RJ_OK : RJ_ERR_NO_MEMORY;
}

/* The rig's own sends take their queues for granted. */
static bool has_queue(uint64_t key, uint64_t delay_ms, bool on_the_clock)
{
    struct rj_draft draft = {.queue_key = key, .delay_ms = delay_ms, .on_the_clock = on_the_clock};
    return survives(call_on_shard(key, call_queue, &draft));
}

static void send(unsigned count, uint32_t payload_bytes)
{
    if (has_queue(so_far.key, 0, false)) {
        struct rj_test_send job =
            rj_test_send(so_far.key, (uint32_t)queue_at(so_far.key)->next_offset, payload_bytes);
        job.count = count;
        if (survives(run_for_queue(so_far.key, &job.job))) {
            so_far.sent = job.receipt.offset + count;
            so_far.position = job.receipt.position;
        }
    }
}

static void read_some(uint64_t key, uint64_t offset, bool inspects)
{
    (void)survives(try_read(&(struct reading){key, offset, 4, inspects}));
}

static enum rj_err call_fetch(struct rj_shard *shard, void *position)
{
    struct rj_entry entry;
    return rj_shard_fetch(shard, *(uint64_t *)position, &entry);
}

static enum rj_err call_reset(struct rj_shard *shard, void *unused)
{
    (void)unused;
    struct rj_queue *queue = rj_shard_queue(shard, so_far.key + 2);
    return queue != NULL ? rj_shard_reset_progress(shard, queue, so_far.group, 0)
                         : RJ_ERR_NO_MEMORY;
}

static enum rj_err call_bookmark(struct rj_shard *shard, void *unused)
{
    (void)unused;
    struct rj_bookmark bookmark = {so_far.group, 0, RJ_LITERAL("a note")};
    struct rj_queue *queue = rj_shard_queue(shard, so_far.key + 2);
    enum rj_err err = queue != NULL
                          ? rj_shard_reserve(shard, RJ_TIER_STATE, rj_bookmark_span(bookmark))
                          : RJ_ERR_NO_MEMORY;
    if (err == RJ_OK) {
        rj_shard_write_bookmark(shard, queue, bookmark);
        rj_shard_finish(shard);
    }
    return rj_shard_answer_caller(shard, err);
}

static void commit_to(uint64_t offset)
{
    so_far.offered = offset;
    if (has_queue(so_far.key, 0, false) && survives(try_commit(so_far.key, so_far.group, offset))) {
        so_far.committed = offset;
    }
}

static void check_nothing_is_lost(void)
{
    crash_and_open();
    rj_test_store_run_for(rig, 1); /* Retention may have a round to finish. */
    assert_non_null(find_object(RJ_TOPIC, "t"));
    uint64_t end = send_one(so_far.key, 100).offset;
    uint64_t stored = committed_offset(so_far.key, so_far.group);
    assert_true(end >= so_far.sent && stored >= so_far.committed);
    assert_true(queue_at(so_far.key)->min_offset <=
                (stored == so_far.offered ? stored : so_far.committed));
    assert_holds(so_far.key, queue_at(so_far.key)->min_offset, end + 1);
}

static enum rj_err call_watch(struct rj_shard *shard, void *unused)
{
    (void)unused;
    struct rj_queue *queue = rj_shard_queue(shard, so_far.key);
    if (queue != NULL) {
        queue->flashes = true;
    }
    return RJ_OK;
}

static void send_commit_and_read(void)
{
    for (unsigned i = 0; i < 20; i++) {
        char name[8];
        (void)snprintf(name, sizeof name, "g%u", i);
        struct rj_test_change change = rj_test_change(RJ_GROUP, name);
        (void)survives(run_for_queue(0, &change.job));
    }
    (void)survives(call_on_shard(so_far.key, call_watch, NULL));
    send(PAGE_MESSAGES, 100);
    commit_to(1);
    (void)survives(call_on_shard(so_far.key + 2, call_reset, NULL));
    (void)survives(call_on_shard(so_far.key + 2, call_bookmark, NULL));
    (void)survives(lend(so_far.key + 3, so_far.group, 0));
    send(20, 100);
    wait_for(300);
    close_and_open();
    (void)survives(call_on_shard(so_far.key, call_fetch, &so_far.position));
    read_some(so_far.key, 0, false);
    read_some(so_far.key, 100, true);
    crash();
    remove_checkpoints();
    assert_ok(open_at_last());
}

static void sends_commits_reads_and_starts_outlast_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_topic, send_commit_and_read, check_nothing_is_lost}) >
                50);
}

static void start_anew(void)
{
    assert_ok(open_at_last());
}

static void prepare_torn_start(void)
{
    use_small_segments();
    open_store();
    crash();
    damage_log(8);
}

static void check_it_serves(void)
{
    crash_and_open();
    assert_int_equal(send_one(new_queue("new"), 100).offset, 0);
}

static void a_first_start_outlasts_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_torn_start, start_anew, check_it_serves}) > 10);
}

static enum rj_err call_list_timers(struct rj_shard *shard, void *unused)
{
    (void)unused;
    struct rj_pending_timer timer;
    return rj_shard_next_timer(shard, &(struct rj_timer_walk){0}, &timer);
}

static enum rj_err call_confirm(struct rj_shard *shard, void *context)
{
    const struct rj_new_half *half = context;
    return rj_shard_confirm_outcome(shard, half->id, half->position, false,
                                    &(struct rj_mark_search){0});
}

static void defer(void)
{
    uint64_t target = so_far.key + 1;
    struct rj_new_half halves[2] = {0};
    struct timer timer;
    bool put = survives(try_put_half(target, &halves[0]));
    put &= survives(try_put_half(target, &halves[1]));
    for (uint64_t delay_ms = SHORT_MS; delay_ms <= 3 * SHORT_MS; delay_ms += 2 * SHORT_MS) {
        if (has_queue(target, rig->now.wall_ms + delay_ms, true) &&
            survives(try_set_timer(target, delay_ms, &timer))) {
            so_far.delivered += delay_ms == SHORT_MS;
            (void)survives(delay_ms == SHORT_MS ? RJ_OK : recall_timer(timer));
        }
    }
    close_and_open();
    (void)survives(call_on_shard(target, call_list_timers, NULL));
    wait_for(4 * SHORT_MS);
    close_and_open();
    if (put) {
        so_far.delivered += survives(decide_half(halves[0].id, true));
        (void)survives(decide_half(halves[1].id, false));
        (void)survives(call_on_shard(target, call_confirm, &halves[1]));
    }
}

static void check_deliveries(void)
{
    crash_and_open();
    rj_test_store_run_for(rig, 4 * SHORT_MS);
    assert_in_range(send_one(so_far.key + 1, 100).offset, so_far.delivered, 3);
}

static void timers_and_transactions_outlast_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_topic, defer, check_deliveries}) > 50);
}

static void fill_batch(struct rj_append *append, struct rj_shard *shard);

static struct {
    struct rj_test_job job;
    struct rj_slice bytes;
    enum rj_batch_outcome outcome;
} batch = {.job.append.fill = fill_batch};

static void fill_batch(struct rj_append *append, struct rj_shard *shard)
{
    (void)append;
    uint64_t offset = 0;
    so_far.position = shard->write_at;
    batch.outcome = rj_shard_write_batch(shard, rj_shard_find_queue(shard, so_far.key + 1),
                                         batch.bytes, 1, &offset);
}

static enum rj_err run_batch(struct rj_test_job *job, struct rj_shard *shard)
{
    job->append.bytes = (uint32_t)rj_entry_span(batch.bytes.len);
    rj_shard_stage(shard, &job->append);
    return RJ_OK;
}

/* Of two messages, from an idempotent producer. */
static void send_batch(void)
{
    static uint8_t memory[TEST_BATCH_BYTES];
    batch.bytes = two_records(memory, 2);
    batch.job.run = run_batch;
    if (has_queue(so_far.key + 1, 0, false) &&
        survives(run_for_queue(so_far.key + 1, &batch.job)) && batch.outcome == RJ_BATCH_STORED) {
        so_far.delivered = 2;
    }
}

static enum rj_err call_seek_stamp(struct rj_shard *shard, void *unused)
{
    (void)unused;
    const struct rj_queue *queue = rj_shard_find_queue(shard, so_far.key + 1);
    return queue != NULL ? rj_shard_seek_stamp(shard, queue, &(uint64_t){0}, &(int64_t){1})
                         : RJ_ERR_NOT_FOUND;
}

static void send_and_read_batch(void)
{
    send_batch();
    close_and_open();
    (void)survives(call_on_shard(so_far.key + 1, call_seek_stamp, NULL));
    close_and_open();
    read_some(so_far.key + 1, 0, false);
    close_and_open();
    (void)survives(call_on_shard(so_far.key, call_fetch, &(uint64_t){so_far.position + 1}));
}

static void batches_outlast_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_topic, send_and_read_batch, check_deliveries}) > 20);
}

static void prepare_held_segments(void)
{
    rig->settings.retention_ms = 1000;
    prepare_topic();
    commit(so_far.key, so_far.group, 0);
    send(PAGE_MESSAGES, 100);
    assert_ok(lend(so_far.key + 3, so_far.group, 0));
    assert_ok(recall_timer(set_timer(so_far.key + 2, RJ_TEST_MS_PER_HOUR)));
    send_batch();
    fill_segments(so_far.key + 1, 2);
    restart();
}

static void expire(void)
{
    wait_for(2500);
    commit_to(so_far.sent - 1);
    rj_test_store_skip(rig, 31000);
    wait_for(1);
}

static void retention_outlasts_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_held_segments, expire, check_nothing_is_lost}) > 20);
}

static void prepare_for_spares(void)
{
    rig->settings.keeps_spares = true;
    use_small_segments();
}

static void drain_full_disk(void)
{
    assert_ok(open_at_last());
    wait_for(1100);
    struct rj_test_change change = rj_test_change(RJ_GROUP, "g");
    (void)survives(run_for_queue(0, &change.job));
    rj_test_disk_set_capacity(rig->disk, rj_test_disk_usage(rig->disk).allocated_bytes);
    change.definition.text = rj_slice_of((uint8_t[30000]){0}, 30000);
    for (unsigned i = 0; i < 18; i++) {
        change.definition.group.max_retries = i;
        (void)survives(run_for_queue(0, &change.job));
    }
    rj_test_disk_set_capacity(rig->disk, RJ_GIB);
    wait_for(1100);
}

static void a_full_disk_outlasts_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_for_spares, drain_full_disk, check_it_serves}) > 20);
}

static void prepare_damaged_page(void)
{
    prepare_topic();
    send(PAGE_MESSAGES, 100);
    send(PAGE_MESSAGES, 100);
    rj_test_store_settle(rig);
    uint64_t page = queue_at(so_far.key)->index.items[1].position;
    rj_test_store_close(rig);
    damage_log(page + 60);
    open_store();
}

static void read_damaged_page(void)
{
    read_some(so_far.key, PAGE_MESSAGES + 1, false);
}

static void the_rebuilding_of_a_page_outlasts_any_one_failure(void **state)
{
    (void)state;
    assert_true(
        sweep((struct story){prepare_damaged_page, read_damaged_page, check_nothing_is_lost}) > 5);
}

/* A damaged message and definition, a topic and a recall that are lost, and a torn tail. */
static void prepare_damaged_log(void)
{
    prepare_topic();
    uint64_t defined_at = find_object(RJ_TOPIC, "t")->logged_at;
    struct timer timer = set_timer(so_far.key, 60000);
    uint64_t damaged = send_one(so_far.key + 1, 100).position;
    uint64_t skipped = send_one(so_far.key + 2, 100).position;
    (void)send_one(so_far.key + 2, 100);
    seal();
    uint64_t start = log_end();
    uint64_t lost = new_queue("lost");
    assert_ok(recall_timer(timer));
    seal();
    uint64_t end = log_end();
    (void)send_one(lost, 100);
    uint64_t last = send_one(so_far.key + 3, 100).position;
    uint64_t torn = send_one(so_far.key + 3, 2 * RJ_BLOCK_BYTES).position;
    crash();
    for (uint64_t at = start; at < end; at += RJ_BLOCK_BYTES) {
        zero_block(at);
    }
    zero_block(skipped);
    const uint64_t flipped[] = {defined_at + 60, damaged + 60, last + 60, torn + RJ_BLOCK_BYTES};
    for (size_t i = 0; i < RJ_COUNT_OF(flipped); i++) {
        damage_log(flipped[i]);
    }
}

static void repair_at_last(void)
{
    if (try_repair(&(struct rj_repair){.timers = RJ_TIMERS_DROP}) != RJ_OK) {
        (void)repair(RJ_TIMERS_DROP);
    }
}

static void check_repair(void)
{
    open_store();
    assert_non_null(find_object(RJ_TOPIC, "t"));
    assert_non_null(find_object(RJ_TOPIC, "LOST_3"));
    assert_int_equal(metric("ramjet_timers_pending"), 0);
    assert_true(send_one(so_far.key + 1, 100).offset > 0);
}

static void a_repair_outlasts_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_damaged_log, repair_at_last, check_repair}) > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_first_start_outlasts_any_one_failure),
        rig_test(sends_commits_reads_and_starts_outlast_any_one_failure),
        rig_test(timers_and_transactions_outlast_any_one_failure),
        rig_test(batches_outlast_any_one_failure),
        rig_test(retention_outlasts_any_one_failure),
        rig_test(a_full_disk_outlasts_any_one_failure),
        rig_test(the_rebuilding_of_a_page_outlasts_any_one_failure),
        rig_test(a_repair_outlasts_any_one_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

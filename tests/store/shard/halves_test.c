#include "store/shard/halves.h"

#include "tests/store/support.h"

#define RETENTION_MS 60000
#define PAYLOAD_BYTES 100

static uint64_t key;

/* One transaction, and the job that takes it a step further. Its number is its message's id. */
struct deal {
    struct rj_test_job job;
    struct rj_new_half half;
    struct rj_mark_search search;
    enum action {
        PUT,
        COMMIT,
        ROLL_BACK,
        CHECK,
        CONFIRM_COMMIT,
        CONFIRM_ROLLBACK,
    } action;
};

static void fill(struct rj_new_half *half, uint8_t *payload)
{
    rj_test_payload_fill(payload, half->draft.payload_bytes, half->draft.tag);
}

static enum rj_err act(struct deal *deal, struct rj_shard *shard)
{
    if (deal->action == PUT) {
        return rj_shard_put_half(shard, &deal->half);
    }
    if (deal->action >= CONFIRM_COMMIT) {
        return rj_shard_confirm_outcome(shard, deal->half.id, deal->half.position,
                                        deal->action == CONFIRM_COMMIT, &deal->search);
    }
    struct rj_half half;
    enum rj_err err = rj_shard_load_half(shard, deal->half.id, &half);
    if (err != RJ_OK) {
        return err;
    }
    if (deal->action == CHECK) {
        return rj_shard_postpone_half(shard, &half, 1000, true);
    }
    return deal->action == COMMIT ? rj_shard_commit_half(shard, &half)
                                  : rj_shard_roll_back_half(shard, &half);
}

static enum rj_err run_deal(struct rj_test_job *job, struct rj_shard *shard)
{
    enum rj_err err = act(RJ_CONTAINER_OF(job, struct deal, job), shard);
    if (err == RJ_OK) {
        rj_shard_stage(shard, &job->append);
    }
    return err;
}

static void begin(struct deal *deal, enum action action)
{
    deal->job = (struct rj_test_job){.run = run_deal, .append.tier = RJ_TIER_MESSAGES};
    deal->action = action;
    deal->search = (struct rj_mark_search){0};
    start_for(key, &deal->job);
}

static enum rj_err attempt(struct deal *deal, enum action action)
{
    begin(deal, action);
    return rj_test_store_await(rig, &deal->job);
}

static struct deal put(uint32_t number)
{
    struct deal deal = {
        .half = {.fill = fill,
                 .draft = {.queue_key = key, .tag = number, .payload_bytes = PAYLOAD_BYTES}},
    };
    assert_ok(attempt(&deal, PUT));
    return deal;
}

static void open_with_queue(void)
{
    rig->settings.retention_ms = RETENTION_MS;
    open_store();
    key = new_queue("t");
}

static void reopen_from_the_log_alone(void)
{
    crash();
    remove_checkpoints();
    rig->settings.shard_count = rig->settings.shard_count % RJ_TEST_MAX_SHARDS + 1;
    open_store();
    assert_no_complaint();
}

static void an_outcome_is_known_for_as_long_as_its_half_is_kept(void **state)
{
    (void)state;
    open_with_queue();
    struct deal undecided = put(1);
    struct deal dropped = put(2);
    struct deal kept = put(3);
    assert_ok(attempt(&dropped, ROLL_BACK));
    assert_ok(attempt(&kept, COMMIT));
    send_many(new_queue("bulk"), 9, BIG_BYTES);
    rj_test_store_run_for(rig, RETENTION_MS + 5000);
    assert_true(rj_test_disk_usage(rig->disk).allocated_bytes < 2 * RJ_TEST_SEGMENT_BYTES + RJ_MIB);
    for (unsigned round = 0; round < 2; round++) {
        assert_int_equal(attempt(&dropped, CONFIRM_COMMIT), RJ_ERR_INVALID);
        assert_ok(attempt(&dropped, CONFIRM_ROLLBACK));
        assert_ok(attempt(&kept, CONFIRM_COMMIT));
        reopen_from_the_log_alone();
    }
    assert_ok(attempt(&undecided, COMMIT));
    rj_test_store_run_for(rig, 65000);
    assert_false(file_exists(FIRST_SEGMENT));
    assert_int_equal(attempt(&dropped, CONFIRM_COMMIT), RJ_ERR_NOT_FOUND);
}

static void an_outcome_is_found_behind_more_rollbacks_than_the_cache_holds(void **state)
{
    (void)state;
    rig->settings.cache_bytes = RJ_MIB;
    rig->settings.index_bytes = 2 * RJ_KIB; /* For short pages. */
    open_with_queue();
    struct deal kept = put(0);
    struct deal late = put(1);
    assert_ok(attempt(&kept, COMMIT));
    for (uint32_t i = 0; i < 4000; i++) {
        struct deal dropped = put(i);
        assert_ok(attempt(&dropped, ROLL_BACK));
    }
    assert_ok(attempt(&late, ROLL_BACK));
    crash_and_open();
    assert_ok(attempt(&kept, CONFIRM_COMMIT));
    assert_int_equal(attempt(&late, CONFIRM_COMMIT), RJ_ERR_INVALID);
}

enum {
    DEALS = 24
};

static bool is_delivered(uint32_t number)
{
    const struct rj_selection *found = read_from(key, 0, DEALS);
    unsigned copies = 0;
    for (size_t i = 0; i < found->count; i++) {
        copies += found->items[i].tag == number;
    }
    assert_in_range(copies, 0, 1);
    return copies == 1;
}

/* Each half is put in one stretch of the log and some are decided in the next, so that thinning
 * leaves the entries that open leases and takes those that close them. The power then fails among
 * the writes of retention and of the remaining outcomes. */
static void halves_end_once_across_thinning_and_power_cuts(void **state)
{
    (void)state;
    open_with_queue();
    uint64_t bulk = new_queue("bulk");
    commit(key, define(RJ_GROUP, "g"), 0);
    static struct deal deals[DEALS];
    for (uint32_t i = 0; i < DEALS; i++) {
        deals[i] = put(i);
        (void)send_one(bulk, RJ_MIB);
    }
    for (uint32_t i = 2; i < DEALS; i += 3) {
        assert_ok(attempt(&deals[i], ROLL_BACK));
        (void)send_one(bulk, RJ_MIB);
    }
    send_many(bulk, 1, BIG_BYTES);
    for (uint32_t i = 0; i < DEALS; i++) {
        if (i % 3 == 2) {
            continue;
        }
        rj_test_store_skip(rig, RETENTION_MS + 1000);
        rj_test_disk_power_cut_at(rig->disk, 1 + rj_random_below(&rig->random, 2 + 4 * i));
        begin(&deals[i], COMMIT);
        while (!rj_test_disk_is_off(rig->disk) && rj_test_store_step(rig)) {
        }
        bool acknowledged = deals[i].job.result == RJ_OK;
        if (i % 2 == 0) {
            reopen_from_the_log_alone();
        } else {
            crash_and_open();
        }
        bool delivered = is_delivered(i);
        assert_true(delivered || !acknowledged);
        assert_int_equal(attempt(&deals[i], COMMIT), delivered ? RJ_ERR_NOT_FOUND : RJ_OK);
        assert_true(is_delivered(i));
        assert_int_equal(attempt(&deals[DEALS - 1], COMMIT), RJ_ERR_NOT_FOUND);
        assert_int_equal(metric("ramjet_transactions_undecided") + queue_at(key)->max_offset,
                         DEALS - DEALS / 3);
        if (i == 0) {
            rj_test_store_run_for(rig, RETENTION_MS + 5000);
            assert_int_equal(queue_at(bulk)->min_offset, 31);
        }
    }
    assert_int_equal(read_from(key, 0, DEALS)->count, DEALS - DEALS / 3);
}

static void an_outcome_that_is_written_is_not_refused_with_the_sends_around_it(void **state)
{
    (void)state;
    rig->settings.max_bytes = RJ_MIN_SEGMENTS * RJ_TEST_SEGMENT_BYTES;
    open_with_queue();
    commit(key, define(RJ_GROUP, "g"), 0);
    struct deal deal = put(1);
    assert_int_equal(fill_store(key), RJ_ERR_STORE_FULL);
    while (try_send(key, RJ_MIB / 2) == RJ_OK) {
    }
    assert_ok(attempt(&deal, CHECK)); /* It is in the cache now. */
    uint64_t end = queue_at(key)->max_offset;
    struct rj_test_send send = rj_test_send(key, 0, RJ_MIB / 2);
    start_for(key, &send.job);
    assert_ok(attempt(&deal, COMMIT));
    assert_int_equal(send.job.result, RJ_ERR_STORE_FULL);
    assert_int_equal(queue_at(key)->max_offset, end + 1);
}

static void no_check_is_spent_while_a_commit_would_be_refused(void **state)
{
    (void)state;
    rig->settings.min_free_bytes = RJ_TEST_SEGMENT_BYTES;
    rj_test_disk_set_capacity(rig->disk, 4 * RJ_TEST_SEGMENT_BYTES);
    open_with_queue();
    struct deal deal = put(1);
    assert_int_equal(fill_store(key), RJ_ERR_DISK_FULL);
    for (uint32_t bytes = RJ_MIB; bytes > 0; bytes /= 16) {
        while (try_send(key, bytes) == RJ_OK) {
        }
    }
    assert_int_equal(attempt(&deal, COMMIT), RJ_ERR_DISK_FULL);
    assert_int_equal(attempt(&deal, CHECK), RJ_ERR_DISK_FULL);
    assert_int_equal(metric("ramjet_transaction_checks_total"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(an_outcome_is_known_for_as_long_as_its_half_is_kept),
        rig_test(an_outcome_is_found_behind_more_rollbacks_than_the_cache_holds),
        rig_test(halves_end_once_across_thinning_and_power_cuts),
        rig_test(an_outcome_that_is_written_is_not_refused_with_the_sends_around_it),
        rig_test(no_check_is_spent_while_a_commit_would_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

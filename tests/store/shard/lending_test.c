#include "store/shard/lending.h"

#include "tests/store/support.h"

#define RETENTION_MS 60000

static uint64_t key;
static uint64_t group;

struct changing {
    struct rj_test_job job;
    struct rj_lease_run run;
};

static struct rj_shard *owner(void)
{
    return rj_store_shard(rig->store, rj_key_shard(key, rig->shard_count));
}

static struct rj_leases *leases(void)
{
    return rj_queue_leases(queue_at(key), group);
}

static enum rj_err run_change(struct rj_test_job *job, struct rj_shard *shard)
{
    struct rj_lease_change change = {
        .group_id = group,
        .runs = &RJ_CONTAINER_OF(job, struct changing, job)->run,
        .run_count = 1,
    };
    enum rj_err err = rj_shard_change_leases(shard, rj_shard_queue(shard, key), &change, NULL);
    if (err == RJ_OK) {
        rj_shard_stage(shard, &job->append);
    }
    return err;
}

static struct changing changing(struct rj_lease_run run)
{
    return (struct changing){{.run = run_change, .result = RJ_ERR_WAIT}, run};
}

static void change(struct rj_lease_run run)
{
    struct changing job = changing(run);
    assert_ok(run_for_queue(key, &job.job));
}

static void lend(uint64_t offset, uint32_t length, uint64_t for_ms)
{
    change((struct rj_lease_run){
        offset, length, {.due_ms = rj_shard_running_ms(owner()) + for_ms, .deliveries = 1}});
}

static void settle(uint64_t offset, uint32_t length)
{
    change((struct rj_lease_run){offset, length, RJ_LEASE_CLOSED});
}

static size_t lapsed_count(void)
{
    struct rj_lease found[512];
    return rj_leases_lapsed(leases(), rj_shard_running_ms(owner()), found, RJ_COUNT_OF(found));
}

static void open_with_messages(void)
{
    rig->settings.retention_ms = RETENTION_MS;
    open_store();
    key = new_queue("t");
    group = define(RJ_GROUP, "g");
    send_many(key, 300, 100);
}

static void the_offset_follows_the_first_open_lease(void **state)
{
    (void)state;
    open_with_messages();
    lend(0, 10, 5000);
    settle(1, 5);
    assert_int_equal(committed_offset(key, group), 0);
    settle(0, 1);
    assert_int_equal(committed_offset(key, group), 6);
    assert_int_equal(metric("ramjet_open_leases"), 4);
    settle(0, 300);
    assert_int_equal(committed_offset(key, group), 10);
}

static void setting_the_offset_ends_the_leases(void **state)
{
    (void)state;
    open_with_messages();
    lend(0, 10, 5000);
    commit(key, group, 0);
    assert_null(leases());
    crash_and_open();
    assert_null(leases());
    assert_int_equal(metric("ramjet_open_leases"), 0);
}

static void leases_lapse_on_time_whatever_the_wall_clock_does(void **state)
{
    (void)state;
    open_with_messages();
    group = RJ_TIMER_GROUP;
    lend(0, 100, 9000);
    lend(100, 100, 5000);
    rig->now.wall_ms += RJ_TEST_MS_PER_HOUR * 24 * 365;
    rj_test_store_run_for(rig, 4990);
    assert_null(rj_shard_next_lapsed(owner()));
    rj_test_store_run_for(rig, 20);
    assert_ptr_equal(rj_shard_next_lapsed(owner()), leases());
    assert_int_equal(lapsed_count(), 100);
    lend(100, 100, 60000);
    assert_null(rj_shard_next_lapsed(owner()));
    rig->now.wall_ms -= RJ_TEST_MS_PER_HOUR * 24 * 700;
    rj_test_store_run_for(rig, 4000);
    assert_ptr_equal(rj_shard_next_lapsed(owner()), leases());
    assert_int_equal(lapsed_count(), 100);
}

static void open_leases_and_their_messages_outlast_retention(void **state)
{
    (void)state;
    open_with_messages();
    lend(0, 200, RJ_TEST_MS_PER_HOUR);
    settle(0, 30);
    settle(31, 168);
    send_many(new_queue("bulk"), 17, BIG_BYTES);
    rj_test_store_run_for(rig, RETENTION_MS + 5000);
    crash();
    remove_checkpoints();
    open_store();
    assert_no_complaint();
    assert_holds(key, 30, 300);
    assert_int_equal(leases()->open, 2);
    assert_int_equal(leases()->cursor, 200);
    assert_int_equal(rj_leases_from(leases(), 31)->offset, 199);
}

static void one_group_has_room_for_a_stated_number(void **state)
{
    (void)state;
    open_with_messages();
    assert_int_equal(rj_shard_lease_room(owner(), NULL), RJ_MAX_LEASES);
    lend(0, RJ_MAX_LEASES - 1, 5000);
    assert_int_equal(rj_shard_lease_room(owner(), leases()), 1);
}

static enum rj_err apply_run(struct rj_leases *to, uint64_t offset, uint32_t length)
{
    uint8_t memory[256];
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    struct rj_lease_run run = {offset, length, {.due_ms = offset}};
    rj_lease_change_encode(&out, &(struct rj_lease_change){.runs = &run, .run_count = 1});
    uint64_t due_ms = 0;
    return rj_leases_apply(to, rj_builder_slice(&out), &due_ms);
}

static void a_run_may_precede_or_overlap_others_but_not_pass_the_limits(void **state)
{
    (void)state;
    struct rj_leases *some = rj_leases_create(1, 1);
    assert_ok(apply_run(some, 1000, 200));
    assert_ok(apply_run(some, 900, 150));
    assert_ok(apply_run(some, 5000, 0));
    assert_int_equal(apply_run(some, 0, RJ_MAX_LEASES + 1), RJ_ERR_TOO_LARGE);
    assert_int_equal(apply_run(some, UINT64_MAX - 1, 2), RJ_ERR_TOO_LARGE);
    assert_int_equal(some->open, 300);
    assert_int_equal(rj_leases_find(some, 1049)->terms.due_ms, 900);
    assert_int_equal(rj_leases_find(some, 1050)->terms.due_ms, 1000);
    assert_int_equal(rj_leases_next_due_ms(some, 900), 1000);
    rj_leases_destroy(some);
}

enum {
    MODEL_OFFSETS = 300
};

static void assert_matches(const uint64_t *stamps)
{
    size_t open = 0;
    for (uint64_t offset = 0; offset < MODEL_OFFSETS; offset++) {
        const struct rj_lease *lease = rj_leases_find(leases(), offset);
        assert_int_equal(lease != NULL ? lease->terms.stamp : 0, stamps[offset]);
        open += lease != NULL;
    }
    assert_int_equal(leases()->open, open);
    assert_int_equal(lapsed_count(), open);
    assert_int_equal(committed_offset(key, group), rj_leases_floor(leases()));
}

/* Several changes are in flight at once, so checkpoints fall among them. */
static void random_changes_survive_checkpoints_and_crashes(void **state)
{
    (void)state;
    rig->settings.checkpoint_bytes = 16 * RJ_KIB;
    open_with_messages();
    uint64_t stamps[MODEL_OFFSETS] = {0};
    uint64_t stamp = 0;
    for (unsigned round = 1; round <= 200; round++) {
        struct changing jobs[6];
        rig->janitor.busy = true;
        for (size_t i = 0; i < RJ_COUNT_OF(jobs); i++) {
            struct rj_lease_run run = {.terms.stamp = ++stamp};
            run.offset = rj_random_below(&rig->random, MODEL_OFFSETS - 20);
            run.length = 1 + (uint32_t)rj_random_below(&rig->random, 20);
            if (rj_random_below(&rig->random, 2) == 0) {
                run.terms = RJ_LEASE_CLOSED;
            }
            for (uint32_t j = 0; j < run.length; j++) {
                stamps[run.offset + j] = run.terms.stamp;
            }
            jobs[i] = changing(run);
            start_for(key, &jobs[i].job);
            for (uint64_t steps = rj_random_below(&rig->random, 6); steps > 0; steps--) {
                (void)rj_test_store_step(rig);
            }
        }
        assert_ok(rj_test_store_await(rig, &jobs[RJ_COUNT_OF(jobs) - 1].job));
        if (round % 20 == 0) {
            assert_true(metric("ramjet_checkpoints_total") > 0);
            crash_and_open();
        }
        assert_matches(stamps);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_offset_follows_the_first_open_lease),
        rig_test(setting_the_offset_ends_the_leases),
        rig_test(leases_lapse_on_time_whatever_the_wall_clock_does),
        rig_test(open_leases_and_their_messages_outlast_retention),
        rig_test(one_group_has_room_for_a_stated_number),
        cmocka_unit_test(a_run_may_precede_or_overlap_others_but_not_pass_the_limits),
        rig_test(random_changes_survive_checkpoints_and_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

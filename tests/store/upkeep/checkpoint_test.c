#include "store/upkeep/checkpoint.h"

#include "tests/store/support.h"

static uint64_t key;
static uint64_t group;

/* Leaves a closed store with two checkpoints, at 300 and at 600 messages. */
static void prepare(void)
{
    for (uint64_t end = 300; end <= 600; end += 300) {
        open_store();
        key = new_queue("t");
        group = define(RJ_GROUP, "g");
        send_many(key, 300, 100);
        commit(key, group, end - 1);
        rj_test_store_close(rig);
    }
}

static void assert_opens_with_everything(void)
{
    open_store();
    assert_non_null(find_object(RJ_TOPIC, "t"));
    assert_holds(key, 0, 600);
    assert_int_equal(committed_offset(key, group), 599);
}

static uint64_t operations_to_open(void)
{
    uint64_t before = rj_test_disk_usage(rig->disk).operations;
    open_store();
    return rj_test_disk_usage(rig->disk).operations - before;
}

static void a_start_reads_only_what_follows_the_checkpoint(void **state)
{
    (void)state;
    rig->settings.checkpoint_bytes = 16 * RJ_MIB;
    open_store();
    key = new_queue("t");
    send_many(key, 42, BIG_BYTES);
    assert_true(metric("ramjet_checkpoints_total") >= 3);
    crash();
    uint64_t with = operations_to_open();
    assert_holds(key, 0, 42);
    crash();
    remove_checkpoints();
    assert_true(operations_to_open() > with + 25);
    assert_holds(key, 0, 42);
}

static void deleted_checkpoints_cost_nothing_but_time(void **state)
{
    (void)state;
    prepare();
    remove_checkpoints();
    assert_opens_with_everything();
    assert_no_complaint();
}

static void a_shortened_checkpoint_gives_way_to_the_older_one(void **state)
{
    (void)state;
    prepare();
    rj_test_disk_shorten(rig->disk, "checkpoint", 100);
    assert_opens_with_everything();
    assert_reported("\"checkpoint\" is damaged; rebuilding");
    assert_true(file_exists("checkpoint.old"));
}

static void zeroed_and_emptied_checkpoints_give_way_to_the_log(void **state)
{
    (void)state;
    prepare();
    rj_test_disk_zero(rig->disk, "checkpoint", 0, RJ_BLOCK_BYTES);
    rj_test_disk_shorten(rig->disk, "checkpoint.old", 0);
    assert_opens_with_everything();
    assert_reported("\"checkpoint.old\" is damaged");
}

static void one_flipped_bit_in_a_checkpoint_is_noticed(void **state)
{
    (void)state;
    prepare();
    rj_test_disk_flip_bit(rig->disk, "checkpoint", 300, 3);
    assert_opens_with_everything();
    assert_reported("is damaged");
}

static void an_older_log_beside_a_newer_checkpoint_is_reported_and_new_timers_fire(void **state)
{
    (void)state;
    prepare();
    rj_test_disk_copy(rig->disk, FIRST_SEGMENT, "backup");
    for (unsigned i = 0; i < 2; i++) {
        open_store();
        (void)send_delayed(key, 600, 10, 1000);
        commit(key, group, 600);
        rj_test_store_close(rig);
    }
    rj_test_disk_copy(rig->disk, "backup", FIRST_SEGMENT);
    open_store();
    assert_reported("the log ends before");
    assert_holds(key, 0, 600);
    assert_int_equal(committed_offset(key, group), 600);
    (void)send_delayed(key, 600, 10, 1000);
    rj_test_store_run_for(rig, 1002);
    assert_holds(key, 0, 601);
}

static void a_checkpoint_without_a_log_is_not_taken_for_a_new_store(void **state)
{
    (void)state;
    prepare();
    rj_test_disk_copy(rig->disk, FIRST_SEGMENT, "backup");
    rj_test_disk_shorten(rig->disk, FIRST_SEGMENT, 0);
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_DAMAGED);
    assert_true(rj_test_ever_reported("has a checkpoint, but no log"));
    rj_test_disk_copy(rig->disk, "backup", FIRST_SEGMENT);
    assert_opens_with_everything();
}

static void a_checkpoint_that_cannot_be_written_stops_nothing(void **state)
{
    (void)state;
    rig->settings.checkpoint_bytes = RJ_MIB;
    open_store();
    key = new_queue("t");
    rj_test_disk_set_capacity(rig->disk, rj_test_disk_usage(rig->disk).allocated_bytes);
    (void)send_one(key, 2 * RJ_MIB);
    rj_test_store_run_for(rig, 2000);
    assert_true(rj_test_ever_reported("cannot write a checkpoint"));
    rj_test_disk_set_capacity(rig->disk, RJ_GIB);
    (void)send_one(key, 2 * RJ_MIB);
    rj_test_store_run_for(rig, 2000);
    assert_int_equal(metric("ramjet_checkpoints_total"), 1);
}

static void in_interval_mode_a_checkpoint_may_fall_where_a_shard_already_stands(void **state)
{
    (void)state;
    rig->settings.sync = RJ_SYNC_INTERVAL;
    rig->settings.checkpoint_bytes = RJ_MIB;
    open_store();
    key = new_queue("t");
    rig->janitor.paused = true;
    (void)send_one(key, 2 * RJ_MIB);
    rj_test_store_settle(rig);
    (void)send_one(key, RJ_BLOCK_BYTES - RJ_FLUSH_BYTES - RJ_ENTRY_HEADER_BYTES);
    rig->janitor.paused = false;
    rig->janitor.busy = true;
    rj_test_store_settle(rig);
    assert_int_equal(metric("ramjet_checkpoints_total"), 1);
    crash_and_open();
    assert_holds(key, 0, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_start_reads_only_what_follows_the_checkpoint),
        rig_test(deleted_checkpoints_cost_nothing_but_time),
        rig_test(a_shortened_checkpoint_gives_way_to_the_older_one),
        rig_test(zeroed_and_emptied_checkpoints_give_way_to_the_log),
        rig_test(one_flipped_bit_in_a_checkpoint_is_noticed),
        rig_test(an_older_log_beside_a_newer_checkpoint_is_reported_and_new_timers_fire),
        rig_test(a_checkpoint_without_a_log_is_not_taken_for_a_new_store),
        rig_test(a_checkpoint_that_cannot_be_written_stops_nothing),
        rig_test(in_interval_mode_a_checkpoint_may_fall_where_a_shard_already_stands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

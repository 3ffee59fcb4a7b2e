#include "store/upkeep/space.h"

#include "tests/store/damage_support.h"

#define MAX_BYTES (RJ_MIN_SEGMENTS * RJ_TEST_SEGMENT_BYTES)

static uint64_t key;
static uint64_t group;

/* With a group that reads nothing of `key` unless the test says so. */
static void open_capped(void)
{
    rig->settings.max_bytes = MAX_BYTES;
    open_store();
    key = new_queue("t");
    group = define(RJ_GROUP, "g");
    commit(key, group, 0);
}

static void assert_sends_resume(void)
{
    rj_test_store_run_for(rig, 3000);
    assert_ok(try_send(key, BIG_BYTES));
}

static void a_capped_store_recycles_its_segments_and_never_refuses(void **state)
{
    (void)state;
    open_capped();
    send_many(key, 200, 100);
    for (unsigned i = 0; i < 20; i++) {
        send_many(key + 1, 8, BIG_BYTES);
        assert_true(rj_test_disk_usage(rig->disk).allocated_bytes < MAX_BYTES + RJ_MIB);
    }
    assert_no_complaint();
    crash();
    remove_checkpoints();
    open_store();
    assert_holds(key, 0, 200);
    assert_in_range(count_messages(key + 1), 32, 64);
    assert_int_equal(queue_at(key + 1)->max_offset, 160);
    assert_no_complaint();
}

static void a_store_full_of_unread_messages_refuses_until_they_are_read(void **state)
{
    (void)state;
    open_capped();
    assert_int_equal(fill_store(key), RJ_ERR_STORE_FULL);
    assert_int_equal(metric("ramjet_store_full"), 1);
    uint64_t end = queue_at(key)->next_offset;
    assert_in_range(end, 56, 64);
    restart();
    assert_int_equal(try_send(key, BIG_BYTES), RJ_ERR_STORE_FULL);
    assert_holds(key, 0, end);
    commit(key, group, 20);
    assert_sends_resume();
    assert_holds(key, 20, end + 1);
}

static void commits_never_run_out_of_room_at_max_size(void **state)
{
    (void)state;
    open_capped();
    assert_int_equal(fill_store(key), RJ_ERR_STORE_FULL);
    /* Each takes a block, so these fill more than a segment. */
    for (uint64_t i = 0; i < 12000; i++) {
        commit(key + 1, group, i);
    }
    rj_test_store_run_for(rig, 3000);
    assert_true(metric("ramjet_store_bytes") <= MAX_BYTES + RJ_TEST_SEGMENT_BYTES);
    assert_int_equal(try_send(key, BIG_BYTES), RJ_ERR_STORE_FULL);
    commit(key, group, 40);
    assert_sends_resume();
}

static void a_commit_that_a_full_disk_refuses_moves_nothing(void **state)
{
    (void)state;
    rj_test_disk_set_capacity(rig->disk, 2 * RJ_TEST_SEGMENT_BYTES + RJ_MIB);
    open_store();
    key = new_queue("t");
    group = define(RJ_GROUP, "g");
    assert_int_equal(fill_store(key), RJ_ERR_DISK_FULL);
    uint64_t offset = 0;
    while (try_commit(key, group, offset + 1) == RJ_OK) {
        offset++;
    }
    assert_int_equal(rj_queue_progress(queue_at(key), group)->offset, offset);
}

static void a_store_full_of_timers_still_delivers_them(void **state)
{
    (void)state;
    open_capped();
    struct rj_test_send send;
    uint32_t count = 0;
    do {
        send = rj_test_send(key, count, BIG_BYTES);
        send.draft.delay_ms = 60000;
    } while (run_for_queue(key, &send.job) == RJ_OK && ++count < 100);
    assert_int_equal(send.job.result, RJ_ERR_STORE_FULL);
    rj_test_store_run_for(rig, 120000);
    assert_holds(key, 0, count);
    assert_true(metric("ramjet_store_bytes") <= MAX_BYTES + 2 * RJ_TEST_SEGMENT_BYTES);
    commit(key, group, count);
    assert_sends_resume();
}

static void drop_oldest_takes_unread_messages_and_counts_them(void **state)
{
    (void)state;
    rig->settings.when_full = RJ_FULL_DROP_OLDEST;
    open_capped();
    (void)send_delayed(key + 1, 0, 100, 60000);
    send_many(key, 100, BIG_BYTES);
    rj_test_store_settle(rig);
    uint64_t first = queue_at(key)->min_offset;
    assert_in_range(first, 36, 64);
    assert_holds(key, first, 100);
    assert_int_equal(metric("ramjet_unread_messages_dropped_total"), first);
    assert_true(rj_test_ever_reported("group \"g\" loses 8 unread messages of topic \"t\""));
    rj_test_store_run_for(rig, 60002);
    assert_holds(key + 1, 0, 1);
}

static void a_full_disk_refuses_sends_only_and_resumes_by_itself(void **state)
{
    (void)state;
    rig->settings.min_free_bytes = 10 * RJ_MIB;
    open_capped();
    rj_test_disk_set_capacity(rig->disk, 100 * RJ_MIB);
    assert_int_equal(fill_store(key), RJ_ERR_DISK_FULL);
    assert_reported("the disk is full");
    assert_true(rj_test_disk_usage(rig->disk).allocated_bytes <= 90 * RJ_MIB);
    uint64_t end = queue_at(key)->next_offset;
    commit(key, group, end);
    (void)define(RJ_GROUP, "another");
    crash_and_open();
    rj_test_store_run_for(rig, 60000);
    assert_holds(key, 0, end);
    assert_int_equal(try_send(key, BIG_BYTES), RJ_ERR_DISK_FULL);

    rj_test_disk_set_capacity(rig->disk, RJ_GIB);
    assert_sends_resume();
    assert_reported("can grow again");
    assert_holds(key, 0, end + 1);
}

/* Sends until the disk refuses, and then commits many segments' worth, across a crash. */
static void assert_commits_outlast_a_full_disk(uint64_t free_bytes)
{
    use_small_segments();
    rig->settings.retention_ms = RJ_TEST_MS_PER_HOUR;
    rig->settings.min_free_bytes = 3 * SMALL_SEGMENT_BYTES;
    open_store();
    key = new_queue("t");
    group = define(RJ_GROUP, "g");
    fill_segments(key, 6);
    rj_test_store_run_for(rig, 2000);
    rj_test_disk_set_capacity(rig->disk,
                              rj_test_disk_usage(rig->disk).allocated_bytes + free_bytes);
    while (try_send(key, 1000) == RJ_OK) {
    }
    uint64_t end = queue_at(key)->next_offset;
    for (uint64_t i = 0; i < 10 * SMALL_SEGMENT_BYTES / RJ_BLOCK_BYTES; i++) {
        commit(key, group, end - i % 2);
        if (i == 150 && rig->settings.keeps_spares) {
            crash_and_open();
        }
    }
    assert_int_equal(try_send(key, 1000), RJ_ERR_DISK_FULL);
    crash();
    remove_checkpoints();
    open_store();
    rj_test_store_run_for(rig, 60000);
    assert_holds(key, 0, end);
    assert_int_equal(metric("ramjet_log_damaged_ranges"), 0);
    commit(key, group, end);
    rj_test_store_run_for(rig, RJ_TEST_MS_PER_HOUR);
    assert_holds(key, end, end);
    assert_ok(try_send(key, 1000));
}

static void commits_never_run_out_of_room_at_min_free(void **state)
{
    (void)state;
    assert_commits_outlast_a_full_disk(3 * SMALL_SEGMENT_BYTES);
}

static void commits_go_on_in_the_spares_when_another_file_has_filled_the_disk(void **state)
{
    (void)state;
    rig->settings.keeps_spares = true;
    assert_commits_outlast_a_full_disk(0);
}

static void a_small_disk_gives_its_room_to_messages_rather_than_spares(void **state)
{
    (void)state;
    for (uint64_t segments = 5; segments <= 6; segments++) {
        renew_rig(segments);
        use_small_segments();
        rig->settings.keeps_spares = true;
        rig->settings.min_free_bytes = 0;
        rj_test_disk_set_capacity(rig->disk, segments * SMALL_SEGMENT_BYTES);
        open_store();
        assert_int_equal(file_exists("spare.0"), segments == 6);
        assert_int_equal(file_exists("spare.1"), segments == 6);
    }
}

static void a_deletion_frees_a_disk_that_has_no_room_even_for_commits(void **state)
{
    (void)state;
    rig->settings.retention_ms = 1;
    open_capped();
    rj_test_disk_set_capacity(rig->disk, 3 * RJ_TEST_SEGMENT_BYTES + RJ_MIB);
    assert_int_equal(fill_store(key), RJ_ERR_DISK_FULL);
    uint64_t commits = 0;
    while (commits < 10000 && try_commit(key + 1, group, commits) == RJ_OK) {
        commits++;
    }
    assert_in_range(commits, 1000, 9999);
    undefine(RJ_GROUP, "g");
    assert_sends_resume();
}

static void a_store_starts_on_a_disk_without_room_for_one_segment(void **state)
{
    (void)state;
    rj_test_disk_set_capacity(rig->disk, RJ_MIB);
    open_store();
    struct rj_test_change change = rj_test_change(RJ_TOPIC, "t");
    assert_int_equal(run_for_queue(0, &change.job), RJ_ERR_DISK_FULL);
    rj_test_disk_set_capacity(rig->disk, RJ_GIB);
    rj_test_store_run_for(rig, 1000);
    key = new_queue("t");
    assert_sends_resume();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_capped_store_recycles_its_segments_and_never_refuses),
        rig_test(a_store_full_of_unread_messages_refuses_until_they_are_read),
        rig_test(commits_never_run_out_of_room_at_max_size),
        rig_test(a_commit_that_a_full_disk_refuses_moves_nothing),
        rig_test(a_store_full_of_timers_still_delivers_them),
        rig_test(drop_oldest_takes_unread_messages_and_counts_them),
        rig_test(a_full_disk_refuses_sends_only_and_resumes_by_itself),
        rig_test(commits_never_run_out_of_room_at_min_free),
        rig_test(commits_go_on_in_the_spares_when_another_file_has_filled_the_disk),
        rig_test(a_small_disk_gives_its_room_to_messages_rather_than_spares),
        rig_test(a_deletion_frees_a_disk_that_has_no_room_even_for_commits),
        rig_test(a_store_starts_on_a_disk_without_room_for_one_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

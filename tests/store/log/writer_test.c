#include "store/log/writer.h"

#include "tests/store/support.h"

static void a_send_is_neither_acknowledged_nor_seen_before_it_is_on_disk(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    struct rj_test_send send = rj_test_send(key, 0, 100);
    rj_test_disk_stall(rig->disk, true);
    assert_int_equal(run_for_queue(key, &send.job), RJ_ERR_WAIT);
    assert_holds(key, 0, 0);

    rj_test_disk_stall(rig->disk, false);
    assert_ok(rj_test_store_await(rig, &send.job));
    crash_and_open();
    assert_holds(key, 0, 1);
}

static void sends_that_come_during_a_write_share_a_flush(void **state)
{
    (void)state;
    static struct rj_test_send sends[100];
    open_store();
    uint64_t key = new_queue("t");
    uint64_t before = metric("ramjet_log_flushes_total");
    rj_test_disk_stall(rig->disk, true);
    for (uint32_t i = 0; i < RJ_COUNT_OF(sends); i++) {
        sends[i] = rj_test_send(key, i, 100);
        start_for(key, &sends[i].job);
        rj_test_store_settle(rig);
    }
    rj_test_disk_stall(rig->disk, false);
    assert_ok(rj_test_store_await(rig, &sends[99].job));
    assert_int_equal(metric("ramjet_log_flushes_total") - before, 5);
    assert_holds(key, 0, 100);
}

static void a_stalled_disk_delays_more_than_the_buffer_holds_and_refuses_nothing(void **state)
{
    (void)state;
    struct rj_test_send sends[12];
    open_store();
    uint64_t key = new_queue("t");
    rj_test_disk_stall(rig->disk, true);
    for (uint32_t i = 0; i < RJ_COUNT_OF(sends); i++) {
        sends[i] = rj_test_send(key, i, BIG_BYTES);
        start_for(key, &sends[i].job);
    }
    rj_test_store_run_for(rig, 500);
    assert_true(metric("ramjet_log_waits_total") > 0);
    rj_test_disk_stall(rig->disk, false);
    assert_ok(rj_test_store_await(rig, &sends[11].job));
    assert_holds(key, 0, 12);
}

static void interval_mode_acknowledges_at_once_and_writes_within_the_interval(void **state)
{
    (void)state;
    rig->settings.sync = RJ_SYNC_INTERVAL;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 10, 100);
    assert_holds(key, 0, 10);
    assert_int_equal(metric("ramjet_log_flushes_total"), 0);

    rj_test_store_run_for(rig, rig->settings.sync_interval_ms);
    send_many(key, 5, 100);
    crash_and_open();
    assert_holds(key, 0, 10);
}

static void a_clean_stop_in_interval_mode_loses_nothing(void **state)
{
    (void)state;
    rig->settings.sync = RJ_SYNC_INTERVAL;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 10, 100);
    rj_test_store_close(rig);
    crash_and_open();
    assert_holds(key, 0, 10);
}

static void the_log_rolls_over_laps_and_segments_whichever_is_longer(void **state)
{
    (void)state;
    for (uint64_t longer_segments = 0; longer_segments < 2; longer_segments++) {
        renew_rig(longer_segments);
        rig->settings.segment_bytes <<= longer_segments;
        rig->settings.buffer_bytes <<= 1 - longer_segments;
        open_store();
        uint64_t key = new_queue("t");
        send_many(key, 30, 5 * RJ_MIB);
        assert_holds(key, 0, 30);
        crash_and_open();
        assert_holds(key, 0, 30);
        assert_no_complaint();
    }
}

static void an_entry_may_end_exactly_with_its_segment(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 7, BIG_BYTES);
    assert_true(send_one(key, payload_to_end_first_segment()).position < RJ_TEST_SEGMENT_BYTES);
    assert_int_equal(send_one(key, 1).position, RJ_TEST_SEGMENT_BYTES + RJ_FLUSH_BYTES);
    crash_and_open();
    assert_holds(key, 0, 9);
}

static void an_idle_log_is_sealed_once_and_then_left_alone(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    rj_test_store_run_for(rig, 2000);
    (void)send_one(key, 100);
    uint64_t before = metric("ramjet_log_flushes_total");
    rj_test_store_run_for(rig, 60000);
    assert_int_equal(metric("ramjet_log_flushes_total"), before + 1);
}

static void after_a_failed_write_nothing_more_is_acknowledged(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 3, 100);
    rj_test_store_settle(rig);
    rj_test_disk_fail(rig->disk, RJ_TEST_DISK_WRITE, RJ_ERR_IO, 1);
    struct rj_test_send doubtful = rj_test_send(key, 3, 100);
    assert_int_equal(run_for_queue(key, &doubtful.job), RJ_ERR_WAIT);
    assert_true(rj_store_failed(rig->store));
    assert_reported("nothing more will be acknowledged");
    assert_int_equal(try_send(key, 100), RJ_ERR_IO);
    assert_holds(key, 0, 3);

    restart();
    assert_in_range(count_messages(key), 3, 4);
    assert_ok(try_send(key, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_send_is_neither_acknowledged_nor_seen_before_it_is_on_disk),
        rig_test(sends_that_come_during_a_write_share_a_flush),
        rig_test(a_stalled_disk_delays_more_than_the_buffer_holds_and_refuses_nothing),
        rig_test(interval_mode_acknowledges_at_once_and_writes_within_the_interval),
        rig_test(a_clean_stop_in_interval_mode_loses_nothing),
        rig_test(the_log_rolls_over_laps_and_segments_whichever_is_longer),
        rig_test(an_entry_may_end_exactly_with_its_segment),
        rig_test(an_idle_log_is_sealed_once_and_then_left_alone),
        rig_test(after_a_failed_write_nothing_more_is_acknowledged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "store/log/recovery.h"

#include "tests/store/damage_support.h"

/* Three messages whose flushes are in flight together and all land, though none is acknowledged.
 * Each flush vouches only for what precedes the first. */
static void land_unacknowledged(uint64_t key, uint64_t positions[3])
{
    struct rj_test_send sends[3];
    uint32_t next = (uint32_t)queue_at(key)->next_offset;
    rj_test_store_settle(rig);
    rj_test_disk_stall(rig->disk, true);
    for (uint32_t i = 0; i < 3; i++) {
        sends[i] = rj_test_send(key, next + i, 600 * RJ_KIB);
        start_for(key, &sends[i].job);
        rj_test_store_settle(rig);
        positions[i] = sends[i].receipt.position;
    }
    rj_test_disk_stall(rig->disk, false);
    (void)rj_test_disk_drain(rig->disk);
    crash();
}

static void an_empty_store_survives_a_crash_at_each_step_of_its_creation(void **state)
{
    (void)state;
    bool opened = false;
    for (uint64_t nth = 1; !opened; nth++) {
        renew_rig(nth);
        rj_test_disk_power_cut_at(rig->disk, nth);
        opened = rj_test_store_open(rig) == RJ_OK && !rj_test_disk_is_off(rig->disk);
        crash_and_open();
        assert_int_equal(send_one(new_queue("t"), 100).offset, 0);
        assert_no_complaint();
    }
}

static void every_number_of_shards_finds_the_same_state(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    uint64_t group = define(RJ_GROUP, "g");
    for (unsigned round = 1; round <= 8; round++) {
        for (uint64_t queue = key; queue < key + 5; queue++) {
            send_many(queue, 100, 50);
            commit(queue, group, round);
        }
        rig->settings.shard_count = 1 + round % RJ_TEST_MAX_SHARDS;
        (round % 3 == 0 ? restart : crash_and_open)();
        for (uint64_t queue = key; queue < key + 5; queue++) {
            assert_holds(queue, 0, 100 * round);
            assert_int_equal(committed_offset(queue, group), round);
        }
    }
}

static void a_torn_flush_ends_the_log_and_what_landed_beyond_never_returns(void **state)
{
    (void)state;
    uint64_t positions[3];
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    land_unacknowledged(key, positions);
    damage_log(positions[0] + 1000);
    /* In this mode the writer puts no zeros ahead of itself, so only recovery can erase. */
    rig->settings.sync = RJ_SYNC_INTERVAL;
    open_store();
    assert_holds(key, 0, 1);
    assert_true(rj_test_ever_reported("unfinished writes"));

    /* The new flush ends exactly where the second of the old ones began. */
    assert_int_equal(send_one(key, 600 * RJ_KIB).position, positions[0]);
    rj_test_store_settle(rig);
    crash_and_open();
    assert_holds(key, 0, 2);
    assert_no_complaint();
}

static void flushes_that_all_landed_are_kept(void **state)
{
    (void)state;
    uint64_t positions[3];
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    land_unacknowledged(key, positions);
    open_store();
    assert_holds(key, 0, 4);
}

static void what_is_served_after_a_kill_survives_a_power_cut(void **state)
{
    (void)state;
    unsigned landed = 0;
    for (uint64_t seed = 0; seed < 8; seed++) {
        renew_rig(seed);
        open_store();
        uint64_t key = new_queue("t");
        send_many(key, 7, BIG_BYTES);
        /* It ends its segment, so nothing but recovery has a reason to sync that. */
        struct rj_test_send last = rj_test_send(key, 7, payload_to_end_first_segment());
        rj_test_store_settle(rig);
        rj_test_disk_stall(rig->disk, true);
        start_for(key, &last.job);
        rj_test_store_settle(rig);
        rj_test_disk_kill(rig->disk);
        rj_test_store_abandon(rig);
        open_store();
        uint64_t end = queue_at(key)->max_offset;
        landed += end == 8;
        crash_and_open();
        assert_holds(key, 0, end);
    }
    assert_true(landed > 0);
}

static void an_append_survives_whole_or_not_at_all(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    struct rj_test_send batch = rj_test_send(key, 1, 1000);
    batch.count = 50;
    assert_ok(run_for_queue(key, &batch.job));
    crash();
    damage_log(batch.receipt.position + 40000);
    open_store();
    assert_holds(key, 0, 1);
}

static void damage_in_the_middle_is_reported_and_costs_only_what_it_hit(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 10, 100);
    struct rj_test_send batch = rj_test_send(key, 10, 1000);
    batch.count = 20;
    assert_ok(run_for_queue(key, &batch.job));
    send_many(key, 10, 100);
    crash();
    damage_log(batch.receipt.position - RJ_FLUSH_BYTES);
    damage_log(batch.receipt.position + 5 * rj_entry_span(1000) + 4);
    open_store();
    assert_reported("the log is damaged");
    assert_reported(FIRST_SEGMENT);
    assert_int_equal(metric("ramjet_log_damaged_ranges"), 1);
    assert_int_equal(count_messages(key), 39);
    assert_int_equal(read_from(key, 15, 1)->items[0].tag, 16);
    assert_int_equal(send_one(key, 100).offset, 40);
}

static void damage_to_a_sealed_tail_is_not_taken_for_a_tear(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    uint64_t position = send_one(key, 100).position;
    rj_test_store_run_for(rig, 1000);
    crash();
    damage_log(position + 60);
    open_store();
    assert_reported("the log is damaged");
    assert_int_equal(count_messages(key), 1);
}

static void salvage_does_not_run_on_into_a_torn_flush(void **state)
{
    (void)state;
    uint64_t positions[3];
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    uint64_t damaged = send_one(key + 1, 100).position;
    land_unacknowledged(key, positions);
    damage_log(damaged);
    damage_log(positions[0] - RJ_FLUSH_BYTES);
    open_store();
    assert_true(rj_test_ever_reported("the log is damaged"));
    assert_int_equal(count_messages(key), 1);
    (void)send_one(key, 100);
    crash_and_open();
    assert_int_equal(count_messages(key), 2);
}

static void damage_beside_a_torn_tail_outlasts_a_second_crash_at_any_moment(void **state)
{
    (void)state;
    bool opened = false;
    for (uint64_t nth = 1; !opened; nth++) {
        renew_rig(nth);
        use_small_segments();
        open_store();
        uint64_t key = new_queue("t");
        struct rj_test_send batch = rj_test_send(key, 0, 100);
        batch.count = 3;
        assert_ok(run_for_queue(key, &batch.job));
        /* Only this flush vouches for the batch, and it is torn. */
        uint64_t torn = send_one(key, 2 * RJ_BLOCK_BYTES).position;
        crash();
        damage_log(torn + RJ_BLOCK_BYTES);
        damage_log(batch.receipt.position + 60);
        rj_test_disk_power_cut_at(rig->disk, nth);
        opened = rj_test_store_open(rig) == RJ_OK && !rj_test_disk_is_off(rig->disk);
        crash_and_open();
        assert_int_equal(count_messages(key), 2);
        assert_int_equal(send_one(key, 100).offset, 3);
    }
}

static void damage_behind_the_checkpoint_is_skipped_by_readers_and_never_served(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    uint64_t position = send_one(key, 100).position;
    (void)send_one(key, 100);
    rj_test_store_close(rig);
    damage_log(position + 100);
    open_store();
    assert_int_equal(count_messages(key), 2);
    assert_reported("skipping the damaged message of topic \"t\", queue 0 at offset 1");
    assert_int_equal(metric("ramjet_damaged_reads_total"), 1);
}

static void a_missing_segment_is_reported_and_the_later_ones_are_kept(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 20, BIG_BYTES);
    crash();
    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    assert_ok(disk->remove(disk, "0000000002000000.log"));
    open_store();
    assert_reported("0000000002000000.log");
    assert_int_equal(count_messages(key), 12);
    assert_int_equal(queue_at(key)->max_offset, 20);
}

static void a_damaged_first_block_does_not_hide_the_store(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 10, 100);
    crash();
    rj_test_disk_zero(rig->disk, FIRST_SEGMENT, 0, RJ_BLOCK_BYTES);
    open_store();
    assert_holds(key, 0, 10);
}

static void files_that_hold_something_else_are_refused_and_left_alone(void **state)
{
    (void)state;
    open_store();
    crash();
    rj_test_disk_zero(rig->disk, FIRST_SEGMENT, 0, RJ_BLOCK_BYTES);
    damage_log(3 * RJ_BLOCK_BYTES);
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_DAMAGED);
    assert_true(rj_test_ever_reported("no part of a Ramjet log"));
    uint8_t byte = 0;
    rj_test_disk_peek(rig->disk, FIRST_SEGMENT, 3 * RJ_BLOCK_BYTES, &byte, 1);
    assert_int_equal(byte, 1);
}

/* Changes one byte of an entry in the first block of a flush, and mends its checksum. */
static void forge(uint64_t position, size_t at, uint8_t value)
{
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES];
    uint64_t start = rj_align_down(position, RJ_BLOCK_BYTES);
    uint8_t *header = block + (position - start);
    rj_test_disk_peek(rig->disk, FIRST_SEGMENT, start, block, sizeof block);
    header[at] = value;
    struct rj_entry entry = rj_entry_read(header, 0);
    rj_entry_write(header, &entry, 0);

    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    int file = -1;
    assert_ok(disk->open(disk, FIRST_SEGMENT, RJ_OPEN_WRITE, &file));
    assert_ok(disk->write(disk, file, start, block, sizeof block));
    disk->close(disk, file);
}

static void a_log_from_a_newer_release_is_refused_and_left_alone(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    uint64_t position = send_one(key, 100).position;
    crash();
    const struct {
        uint64_t position;
        size_t at;
        uint8_t value;
    } known[] = {
        {0, RJ_ENTRY_HEADER_BYTES, RJ_FORMAT_VERSION},
        {position - RJ_FLUSH_BYTES, RJ_ENTRY_HEADER_BYTES, RJ_FORMAT_VERSION},
        {position, 44, RJ_ENTRY_RECORD},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(known); i++) {
        forge(known[i].position, known[i].at, 200);
        assert_int_equal(rj_test_store_open(rig), RJ_ERR_UNSUPPORTED);
        assert_reported("a newer release");
        forge(known[i].position, known[i].at, known[i].value);
    }
    open_store();
    assert_holds(key, 0, 1);
}

static void a_read_error_stops_the_start_rather_than_cut_the_log(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 10, 100);
    crash();
    rj_test_disk_fail(rig->disk, RJ_TEST_DISK_READ, RJ_ERR_IO, 1);
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_IO);
    open_store();
    assert_holds(key, 0, 10);
}

static void a_store_keeps_its_segment_size_and_room_for_eight(void **state)
{
    (void)state;
    rig->settings.segment_bytes = 64 * RJ_MIB;
    open_store();
    rig->settings.segment_bytes = 32 * RJ_MIB;
    rig->settings.max_bytes = 256 * RJ_MIB;
    restart();
    assert_true(rj_test_ever_reported("keeps the segments of 64 MiB"));
    assert_reported("store.max_size is raised to 512 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(an_empty_store_survives_a_crash_at_each_step_of_its_creation),
        rig_test(every_number_of_shards_finds_the_same_state),
        rig_test(a_torn_flush_ends_the_log_and_what_landed_beyond_never_returns),
        rig_test(flushes_that_all_landed_are_kept),
        rig_test(what_is_served_after_a_kill_survives_a_power_cut),
        rig_test(an_append_survives_whole_or_not_at_all),
        rig_test(damage_in_the_middle_is_reported_and_costs_only_what_it_hit),
        rig_test(damage_to_a_sealed_tail_is_not_taken_for_a_tear),
        rig_test(salvage_does_not_run_on_into_a_torn_flush),
        rig_test(damage_beside_a_torn_tail_outlasts_a_second_crash_at_any_moment),
        rig_test(damage_behind_the_checkpoint_is_skipped_by_readers_and_never_served),
        rig_test(a_missing_segment_is_reported_and_the_later_ones_are_kept),
        rig_test(a_damaged_first_block_does_not_hide_the_store),
        rig_test(files_that_hold_something_else_are_refused_and_left_alone),
        rig_test(a_log_from_a_newer_release_is_refused_and_left_alone),
        rig_test(a_read_error_stops_the_start_rather_than_cut_the_log),
        rig_test(a_store_keeps_its_segment_size_and_room_for_eight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "store/log/reader.h"

#include "store/shard/internal.h"
#include "tests/store/damage_support.h"

static uint64_t read_bytes(void)
{
    return metric("ramjet_log_read_bytes_total");
}

struct fetch {
    struct rj_test_job job;
    uint64_t position;
    struct rj_entry entry;
};

static enum rj_err run_fetch(struct rj_test_job *job, struct rj_shard *shard)
{
    struct fetch *fetch = RJ_CONTAINER_OF(job, struct fetch, job);
    return rj_shard_fetch(shard, fetch->position, &fetch->entry);
}

/* The offset of the message at `position`, or RJ_NEVER. */
static uint64_t fetch_offset(uint64_t position)
{
    struct fetch fetch = {.job.run = run_fetch, .position = position};
    if (run_for_queue(0, &fetch.job) != RJ_ERR_NOT_FOUND) {
        assert_ok(fetch.job.result);
        return fetch.entry.offset;
    }
    return RJ_NEVER;
}

static void the_tail_is_read_from_memory(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 5000, 1000);
    assert_holds(key, 0, 5000);
    assert_int_equal(read_bytes(), 0);
}

static void a_cold_message_costs_one_small_read_and_then_none(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 100, 100);
    restart();
    assert_int_equal(read_from(key, 0, 1)->count, 1);
    uint64_t first = read_bytes();
    assert_in_range(first, 1, 8 * RJ_KIB);
    assert_int_equal(read_from(key, 0, 1)->count, 1);
    assert_int_equal(read_bytes(), first);
}

static void a_sparse_queue_does_not_read_its_neighbours(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    for (unsigned i = 0; i < 40; i++) {
        (void)send_one(key, 100);
        (void)send_one(key + 1, RJ_MIB);
    }
    restart();
    assert_holds(key, 0, 40);
    assert_in_range(read_bytes(), 1, 16 * RJ_KIB * 40);
}

static void a_backlog_is_read_once_in_large_pieces(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 60000, 1000);
    restart();
    uint64_t before = rj_test_disk_usage(rig->disk).operations;
    for (uint64_t offset = 0; offset < 60000; offset += 32) {
        assert_int_equal(read_from(key, offset, 32)->offset, offset + 32);
    }
    assert_true(read_bytes() < metric("ramjet_log_durable_position") / 10 * 11);
    assert_true(rj_test_disk_usage(rig->disk).operations - before < 400);
}

static void one_queue_among_many_is_read_in_small_pieces(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    for (unsigned i = 0; i < 100; i++) {
        (void)send_one(key, 100);
        (void)send_one(key + 1, 60 * RJ_KIB);
    }
    restart();
    assert_holds(key, 0, 100);
    assert_in_range(read_bytes(), 1, 16 * RJ_KIB * 100);
}

static void small_reads_that_a_large_one_covers_are_called_off(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 100, 4000);
    restart();
    uint64_t before = rj_test_disk_usage(rig->disk).operations;
    assert_int_equal(read_from(key, 0, 100)->count, 100);
    assert_in_range(rj_test_disk_usage(rig->disk).operations - before, 1, 16);
}

static uint64_t bytes_started_for_4_mib(uint64_t key, uint64_t offset)
{
    static struct rj_test_read read;
    rj_test_store_settle(rig);
    rj_test_disk_stall(rig->disk, true);
    uint64_t before = read_bytes();
    rj_test_read_init(&read, key, offset, 1);
    start_for(key, &read.job);
    rj_test_store_settle(rig);
    uint64_t started = read_bytes() - before;
    rj_test_disk_stall(rig->disk, false);
    assert_ok(rj_test_store_await(rig, &read.job));
    return started;
}

static void the_disk_gets_a_slice_of_a_read_at_a_time_while_the_log_is_written(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 3, 4 * RJ_MIB);
    restart();
    (void)read_from(key, 1, 1);
    (void)send_one(key, 100);
    assert_in_range(bytes_started_for_4_mib(key, 2), 1, 256 * RJ_KIB);
    rj_test_store_run_for(rig, 5000);
    assert_in_range(bytes_started_for_4_mib(key, 0), 2 * RJ_MIB, 4 * RJ_MIB);
}

static enum rj_err want_until_refused(struct rj_shard *shard, void *count)
{
    enum rj_err err = RJ_ERR_WAIT;
    for (uint64_t *reads = count; err == RJ_ERR_WAIT; *reads += err == RJ_ERR_WAIT) {
        err = rj_reader_want_only(shard->reader, *reads * 8 * RJ_KIB, 1);
    }
    return err;
}

static void only_so_many_reads_wait_for_the_disk(void **state)
{
    (void)state;
    rig->settings.cache_bytes = 64 * RJ_MIB;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 2, 4 * RJ_MIB);
    restart();
    uint64_t reads = 0;
    assert_int_equal(call_on_shard(key, want_until_refused, &reads), RJ_ERR_FULL);
    assert_int_equal(reads, 512);
    assert_holds(key, 0, 2);
}

static enum rj_pick skip_all(void *context, uint32_t tag)
{
    (void)context, (void)tag;
    return RJ_PICK_SKIP;
}

static void a_filter_by_tag_reads_only_the_index_and_far_ahead(void **state)
{
    (void)state;
    static struct rj_test_read read;
    open_store();
    uint64_t key = new_queue("t");
    for (unsigned i = 0; i < 80; i++) {
        send_many(key, 128, 500);
    }
    restart();
    unsigned selections = 0;
    for (uint64_t offset = 0; offset < queue_at(key)->max_offset; selections++) {
        rj_test_read_init(&read, key, offset, 32);
        read.selection.pick = skip_all;
        assert_ok(run_for_queue(key, &read.job));
        offset = read.selection.offset;
        rj_test_store_settle(rig);
    }
    assert_in_range(selections, 1, 8);
    assert_in_range(read_bytes(), 1, 16 * RJ_KIB * 80);
}

static void readers_of_6_mib_messages_all_finish_in_a_cache_for_two(void **state)
{
    (void)state;
    static struct rj_test_read reads[10];
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 10, 6 * RJ_MIB);
    restart();
    for (size_t i = 0; i < RJ_COUNT_OF(reads); i++) {
        rj_test_read_init(&reads[i], key, i, 32);
        start_for(key, &reads[i].job);
    }
    rj_test_store_settle(rig);
    for (size_t i = 0; i < RJ_COUNT_OF(reads); i++) {
        assert_ok(reads[i].job.result);
        assert_int_equal(reads[i].selection.count, 1);
    }
    assert_true(read_bytes() < 2 * metric("ramjet_log_durable_position"));
}

static void a_reader_that_finds_the_cache_full_of_hits_is_woken(void **state)
{
    (void)state;
    static struct rj_test_read reads[2];
    open_store();
    uint64_t key = new_queue("t");
    /* One for each MiB of the log. Each takes a large piece, and the cache has room for 28. */
    for (unsigned i = 0; i < 29; i++) {
        (void)send_one(key, 64 * RJ_KIB);
        (void)send_one(key + 1, RJ_MIB - 70 * RJ_KIB);
    }
    restart();
    assert_int_equal(read_from(key, 0, 28)->count, 28);
    rj_test_read_init(&reads[0], key, 0, 28);
    rj_test_read_init(&reads[1], key, 28, 1);
    start_for(key, &reads[0].job);
    assert_ok(run_for_queue(key, &reads[1].job));
}

static void many_scattered_readers_all_finish_in_a_thrashing_cache(void **state)
{
    (void)state;
    static struct rj_test_read reads[60];
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 12000, 5000);
    restart();
    for (size_t i = 0; i < RJ_COUNT_OF(reads); i++) {
        rj_test_read_init(&reads[i], key, rj_random_below(&rig->random, 12000), 1 + i * i / 4);
        start_for(key, &reads[i].job);
    }
    rj_test_store_settle(rig);
    for (size_t i = 0; i < RJ_COUNT_OF(reads); i++) {
        assert_ok(reads[i].job.result);
        assert_true(reads[i].selection.count > 0);
    }
}

static void a_filter_whose_messages_outnumber_the_caches_pieces_gets_on(void **state)
{
    (void)state;
    use_small_segments();
    open_store();
    uint64_t key = new_queue_of_four("t");
    for (unsigned i = 0; i < 60; i++) {
        (void)send_one(key, 100);
        (void)send_one(key + 1, 64 * RJ_KIB);
    }
    restart();
    for (struct reading reading = {key, 0, 60, true}; reading.offset < 60;) {
        uint64_t offset = reading.offset;
        assert_ok(try_read(&reading));
        assert_true(reading.offset > offset);
    }
}

static void a_failed_read_fails_one_request_only(void **state)
{
    (void)state;
    static struct rj_test_read read;
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    restart();
    rj_test_disk_fail(rig->disk, RJ_TEST_DISK_READ, RJ_ERR_IO, 1);
    rj_test_read_init(&read, key, 0, 1);
    assert_int_equal(run_for_queue(key, &read.job), RJ_ERR_IO);
    assert_holds(key, 0, 1);
}

/* The disk fails once the first page is at hand, and the second is being read ahead. */
static enum rj_err seek_in_two_pages(struct rj_shard *shard, void *key)
{
    const struct rj_queue *queue = rj_shard_find_queue(shard, *(uint64_t *)key);
    struct rj_item item;
    enum rj_err err = rj_shard_seek(shard, queue, (struct rj_index_query){0}, &item);
    if (err != RJ_OK) {
        return err;
    }
    rj_test_disk_fail(rig->disk, RJ_TEST_DISK_READ, RJ_ERR_IO, 100);
    struct rj_index_query second_page = {.offset = queue->index.items[0].end};
    return rj_shard_seek(shard, queue, second_page, &item);
}

static void reading_ahead_does_not_hide_a_failure_from_the_one_who_needs_the_bytes(void **state)
{
    (void)state;
    rig->settings.index_bytes = 2 * RJ_KIB; /* For pages that take one read each. */
    open_store();
    uint64_t key = new_queue("t");
    for (unsigned i = 0; i < 200; i++) {
        (void)send_one(key, 2000);
    }
    restart();
    assert_int_equal(call_on_shard(key, seek_in_two_pages, &key), RJ_ERR_IO);
    assert_in_range(rj_test_disk_usage(rig->disk).failed_calls, 1, 4);
}

static void an_idle_reader_closes_its_files(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    push_out_of_buffer();
    rj_test_store_run_for(rig, 2000);
    unsigned before = rj_test_disk_usage(rig->disk).open_files;
    assert_holds(key, 0, 1);
    assert_int_equal(rj_test_disk_usage(rig->disk).open_files, before + 1);
    rj_test_store_run_for(rig, 2000);
    assert_int_equal(rj_test_disk_usage(rig->disk).open_files, before);
}

static void a_position_from_a_client_finds_a_message_or_nothing(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    (void)send_one(key, 100);
    uint64_t position = send_one(key, 100).position;
    uint64_t timer = send_delayed(key, 2, 100, 60000);
    const uint64_t wrong[] = {0,     1,      position + 8, position - RJ_FLUSH_BYTES,
                              timer, RJ_GIB, RJ_NEVER - 7};
    for (unsigned cold = 0; cold < 2; cold++, restart()) {
        assert_int_equal(fetch_offset(position), 1);
        for (size_t i = 0; i < RJ_COUNT_OF(wrong); i++) {
            assert_int_equal(fetch_offset(wrong[i]), RJ_NEVER);
        }
    }
    undefine(RJ_TOPIC, "t");
    assert_int_equal(fetch_offset(position), RJ_NEVER);
}

static void a_position_is_still_found_with_a_smaller_buffer(void **state)
{
    (void)state;
    rig->settings.segment_bytes = rig->settings.buffer_bytes = 64 * RJ_MIB;
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 6, 5 * RJ_MIB);
    uint64_t position = send_one(key, 5 * RJ_MIB).position;
    rig->settings.buffer_bytes = 32 * RJ_MIB;
    restart();
    assert_int_equal(fetch_offset(position), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_tail_is_read_from_memory),
        rig_test(a_cold_message_costs_one_small_read_and_then_none),
        rig_test(a_sparse_queue_does_not_read_its_neighbours),
        rig_test(a_backlog_is_read_once_in_large_pieces),
        rig_test(one_queue_among_many_is_read_in_small_pieces),
        rig_test(small_reads_that_a_large_one_covers_are_called_off),
        rig_test(the_disk_gets_a_slice_of_a_read_at_a_time_while_the_log_is_written),
        rig_test(only_so_many_reads_wait_for_the_disk),
        rig_test(a_filter_by_tag_reads_only_the_index_and_far_ahead),
        rig_test(readers_of_6_mib_messages_all_finish_in_a_cache_for_two),
        rig_test(a_reader_that_finds_the_cache_full_of_hits_is_woken),
        rig_test(many_scattered_readers_all_finish_in_a_thrashing_cache),
        rig_test(a_filter_whose_messages_outnumber_the_caches_pieces_gets_on),
        rig_test(a_failed_read_fails_one_request_only),
        rig_test(reading_ahead_does_not_hide_a_failure_from_the_one_who_needs_the_bytes),
        rig_test(an_idle_reader_closes_its_files),
        rig_test(a_position_from_a_client_finds_a_message_or_nothing),
        rig_test(a_position_is_still_found_with_a_smaller_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

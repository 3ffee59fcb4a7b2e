/* Fetch and ListOffsets. */
#include "codec/rocketmq/packing.h"
#include "tests/dataplane/kafka/support.h"

#define YEAR_MS (INT64_C(365) * 24 * 3600 * 1000)
#define FETCH(...) ((struct rj_kafka_fetch_request){__VA_ARGS__})

static struct rj_kafka_fetched_partition fetched[4];

/* Of every partition. Limits that are 0 become large. */
static void post_fetch(int64_t offset, int32_t partition_bytes,
                       struct rj_kafka_fetch_request request)
{
    request.max_bytes = request.max_bytes > 0 ? request.max_bytes : INT32_MAX;
    request.session_epoch = -1;
    request.topics.count = 1;
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_FETCH, 12);
    rj_kafka_put(writer, &rj_kafka_fetch_request_layout, &request);
    RJ_KAFKA_PUT(writer, fetch_topic, .name = RJ_LITERAL(TOPIC), .partitions.count = 4);
    for (int32_t i = 0; i < 4; i++) {
        RJ_KAFKA_PUT(writer, fetch_partition, .index = i, .offset = offset,
                     .max_bytes = partition_bytes > 0 ? partition_bytes : INT32_MAX);
    }
    rj_test_kafka_send(client);
}

static void await_fetch(void)
{
    struct rj_kafka_fetch_response response;
    struct rj_kafka_fetched_topic topic;
    assert_true(RJ_TEST_KAFKA_AWAIT(client, fetch_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, fetched_topic, &topic));
    for (int32_t i = 0; i < 4; i++) {
        assert_true(RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &fetched[i]));
        assert_int_equal(fetched[i].index, i);
    }
}

static void fetch(int64_t offset, int32_t partition_bytes, int32_t max_bytes)
{
    post_fetch(offset, partition_bytes, FETCH(.max_bytes = max_bytes));
    await_fetch();
}

/* Checks each batch that the partition got as a producer's would be, and that they span this. */
static void assert_spans(int partition, int64_t first, int64_t end)
{
    struct rj_inflater inflater = {0};
    struct rj_kafka_check check = {&inflater, SIZE_MAX, RJ_MAX_INFLATED_BYTES, .allows_zstd = true};
    assert_int_equal(fetched[partition].error, RJ_KAFKA_OK);
    for (struct rj_slice rest = fetched[partition].records; rest.len > 0;) {
        struct rj_slice batch = rj_slice_of(rest.data, rj_kafka_batch_bytes(rest.data));
        assert_int_equal(rj_load_be64(batch.data), first);
        rj_store_be64((uint8_t *)batch.data, 0);
        assert_int_equal(rj_kafka_batch_check(batch, &check), RJ_KAFKA_OK);
        first += check.batch.count;
        rest = rj_slice_after(rest, batch.len);
    }
    assert_int_equal(first, end);
    rj_inflater_fini(&inflater);
}

static void fill_all(int batches, struct rj_test_batch batch)
{
    for (int i = 0; i < batches; i++) {
        rj_test_kafka_produce(client, TOPIC, ALL_PARTITIONS, batch);
    }
    for (int i = 0; i < batches; i++) {
        assert_int_equal(await_outcome(), i * batch.count);
    }
}

static void batches_come_back_as_stored_from_the_buffer_and_from_the_disk(void **state)
{
    start(state);
    fill_all(300, BATCH(3, 500, .codec = RJ_CODEC_LZ4));
    for (int round = 0; round < 2; round++) {
        fetch(4, 0, 0);
        for (int i = 0; i < 4; i++) {
            assert_spans(i, 3, 900);
            assert_int_equal(fetched[i].stable_offset, 900);
        }
        struct rj_slice sent = rj_test_batch_bytes(BATCH(3, 500, .codec = RJ_CODEC_LZ4));
        assert_memory_equal(fetched[2].records.data, sent.data, sent.len);
        reopen();
    }
    fetch(900, 0, 0);
    assert_spans(1, 0, 0);
    fetch(901, 0, 0);
    assert_int_equal(fetched[1].error, RJ_KAFKA_OFFSET_OUT_OF_RANGE);
}

static void only_the_first_batch_of_the_first_partition_passes_the_limits(void **state)
{
    start(state);
    fill_all(3, BATCH(2, 1000));
    fetch(0, 10, 10);
    for (int i = 0; i < 4; i++) {
        assert_spans(i, 0, i == 0 ? 2 : 0);
    }
    fetch(0, 5000, 0);
    for (int i = 0; i < 4; i++) {
        assert_spans(i, 0, 4);
    }
    fetch(0, 0, 9000);
    assert_spans(0, 0, 6);
    assert_in_range(fetched[1].records.len + fetched[2].records.len + fetched[3].records.len, 0,
                    2200);
}

static void a_long_poll_ends_when_any_partition_grows_or_its_time_is_up(void **state)
{
    start(state);
    post_fetch(0, 0, FETCH(.max_wait_ms = 500, .min_bytes = 1));
    rj_test_broker_run_for(broker, 499);
    assert_false(rj_test_kafka_has_response(client));
    rj_test_broker_run_for(broker, 2);
    assert_true(rj_test_kafka_has_response(client));
    await_fetch();
    for (int i = 0; i < 4; i++) {
        assert_reply(
            rj_test_ask(peer, rj_test_request(RJ_REQUEST_DELETE_TOPIC_IN_BROKER, "topic=" TOPIC)),
            SUCCESS);
        assert_reply(rj_test_ask(peer, rj_java_create_topic(TOPIC, 4)), SUCCESS);
        post_fetch(0, 0, FETCH(.max_wait_ms = 5000, .min_bytes = 1));
        rj_test_broker_run_for(broker, 100);
        assert_int_equal(parked_count(broker), 1);
        assert_reply(ask_at_once(peer, send_of(i, 10)), SUCCESS);
        assert_true(rj_test_kafka_has_response(client));
        await_fetch();
        assert_spans(i, 0, 1);
    }
}

static void min_bytes_is_summed_over_the_partitions(void **state)
{
    start(state);
    post_fetch(0, 0, FETCH(.max_wait_ms = 5000, .min_bytes = 3000));
    for (int i = 0; i < 3; i++) {
        rj_test_broker_run_for(broker, 100);
        assert_false(rj_test_kafka_has_response(client));
        assert_reply(ask_at_once(peer, send_of(i, 1000)), SUCCESS);
    }
    assert_true(rj_test_kafka_has_response(client));
    await_fetch();
    assert_spans(0, 0, 1);
    assert_spans(2, 0, 1);

    post_fetch(0, 0, FETCH(.max_wait_ms = 5000, .min_bytes = 100000));
    rj_test_broker_run_for(broker, 100);
    rj_test_broker_stop(broker);
    await_fetch();
    assert_spans(1, 0, 1);
}

static void messages_and_batches_of_one_queue_are_fetched_together(void **state)
{
    start(state);
    for (int round = 0; round < 3; round++) {
        int32_t first = post_many(peer, send_of(0, 3000), 5);
        assert_replies(peer, first, 5, SUCCESS);
        assert_int_equal(produce(BATCH(5)), 10 * round + 5);
    }
    fetch(2, 0, 0);
    assert_spans(0, 2, 30);
    fetch(0, 7000, 0);
    assert_spans(0, 0, 2);
}

static void an_offset_is_found_by_its_producers_time_however_those_run(void **state)
{
    start(state);
    int64_t now_ms = (int64_t)broker->now.wall_ms;
    int64_t old_ms = now_ms - YEAR_MS;
    for (int i = 0; i < 600; i++) {
        int64_t time_ms = i == 400 ? now_ms + 5000 : i < 200 ? old_ms + 10 * i : now_ms - i;
        rj_test_kafka_produce(client, TOPIC, 1, BATCH(4, .time_ms = time_ms));
    }
    for (int i = 0; i < 600; i++) {
        assert_int_equal(await_outcome(), 4 * i);
    }
    rj_test_broker_run_for(broker, 9000);
    assert_reply(rj_test_ask(peer, send_of(0, 1)), SUCCESS);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(offset_at(0).offset, 0);
        assert_int_equal(offset_at(old_ms + 1502).offset, 602);
        assert_int_equal(offset_at(old_ms + 1504).time_ms, old_ms + 1510);
        assert_int_equal(offset_at(now_ms - 500).offset, 800);
        assert_int_equal(offset_at(now_ms + 5003).offset, 1603);
        assert_int_equal(offset_at(now_ms + 5004).offset, 2400);
        assert_int_equal(offset_at(now_ms + YEAR_MS).offset, -1);
        assert_int_equal(offset_at(-1).offset, 2401);
        reopen();
    }
}

static void retention_keeps_the_whole_batch_in_which_a_group_stands(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.retention_ms = 60000;
    start(state);
    fill_all(3, BATCH(10, 20000));
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 0, 15)), SUCCESS);
    bury();
    rj_test_broker_run_for(broker, 70000);
    reopen();
    assert_int_equal(offset_at(-2).offset, 10);
    fetch(15, 0, 0);
    assert_spans(0, 10, 30);
    assert_int_equal(fetched[1].error, RJ_KAFKA_OFFSET_OUT_OF_RANGE);
    assert_int_equal(fetched[1].start_offset, 30);
}

static uint64_t position_of(int64_t offset)
{
    struct rj_placement placement;
    (void)rj_test_record(rj_test_ask(peer, rj_java_pull(GROUP, TOPIC, 0, offset, 0)), 0,
                         &placement);
    return placement.log_offset;
}

static void a_damaged_batch_is_passed_over_and_a_damaged_page_is_rebuilt(void **state)
{
    start(state);
    for (int i = 0; i < 128; i++) {
        assert_int_equal(produce(BATCH(2, 100)), 2 * i);
    }
    rj_test_broker_run_for(broker, 100);
    const struct rj_object *topic =
        rj_catalog_find(rj_store_catalog(broker->store), RJ_TOPIC, RJ_LITERAL(TOPIC));
    struct rj_item page =
        rj_shard_find_queue(rj_store_shard(broker->store, 0), rj_queue_key(topic->id, 0))
            ->index.items[0];
    assert_int_equal(page.level, 1);
    uint64_t second = position_of(2);
    reopen();
    rj_test_disk_flip_bit(broker->disk, "0000000000000000.log", second + 200, 0);
    rj_test_disk_flip_bit(broker->disk, "0000000000000000.log", page.position + 200, 0);
    fetch(2, 10, 0);
    assert_spans(0, 4, 6);
    fetch(4, 0, 0);
    assert_spans(0, 4, 256);
}

static void fetched_records_count_as_delivered(void **state)
{
    start(state);
    rj_test_kafka_produce(client, TOPIC, 0xf, (struct rj_test_batch){.count = 5});
    (void)rj_test_kafka_produced(client);
    fetch(2, 0, 0);
    assert_int_equal(metric("ramjet_messages_delivered_total"), 4 * 3);
    assert_int_equal(metric("ramjet_message_bytes_delivered_total"), 4 * fetched[0].records.len);
}

static void wide_fetches_that_wait_leave_the_memory_for_their_records_free(void **state)
{
    enum {
        PARTITIONS = 16384
    };
    struct rj_test_kafka *clients[10];
    start(state);
    for (size_t i = 0; i < RJ_COUNT_OF(clients); i++) {
        clients[i] = rj_test_kafka_connect(broker);
        struct rj_kafka_writer *writer = rj_test_kafka_begin(clients[i], RJ_KAFKA_FETCH, 4);
        RJ_KAFKA_PUT(writer, fetch_request, .max_wait_ms = 5000, .min_bytes = 1, .max_bytes = 1,
                     .topics.count = 1);
        RJ_KAFKA_PUT(writer, fetch_topic, .name = RJ_LITERAL(TOPIC),
                     .partitions.count = PARTITIONS);
        for (int32_t n = 0; n < PARTITIONS; n++) {
            RJ_KAFKA_PUT(writer, fetch_partition, .index = n == 0 ? 0 : 1);
        }
        rj_test_kafka_send(clients[i]);
    }
    rj_test_broker_settle(broker);
    assert_int_equal(parked_count(broker), RJ_COUNT_OF(clients));
    assert_int_equal(produce(BATCH(1)), 0);
    for (size_t i = 0; i < RJ_COUNT_OF(clients); i++) {
        struct rj_kafka_fetch_response response;
        struct rj_kafka_fetched_topic topic;
        assert_true(RJ_TEST_KAFKA_AWAIT(clients[i], fetch_response, &response));
        assert_true(RJ_KAFKA_NEXT(&response.topics, fetched_topic, &topic));
        assert_true(RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &fetched[0]));
        assert_spans(0, 0, 1);
        rj_test_kafka_destroy(clients[i]);
    }
}

static void a_body_that_inflates_to_the_limit_is_served_whatever_follows_it(void **state)
{
    start(state);
    struct rj_builder packed = rj_builder_growing();
    void *zeros = calloc(1, 8 * RJ_MIB);
    assert_int_equal(rj_compress(RJ_COMPRESSION_ZSTD, rj_slice_of(zeros, 8 * RJ_MIB), &packed),
                     RJ_OK);
    free(zeros);
    struct rj_test_request send = rj_java_send(TOPIC, 0, rj_builder_slice(&packed), "");
    assert_reply(rj_test_ask(peer, rj_test_with(send, "f=%d", RJ_SYS_FLAG_COMPRESSED | 0x200)),
                 SUCCESS);
    rj_builder_fini(&packed);
    assert_reply(rj_test_ask(peer, send_of(0, 3 * RJ_MIB)), SUCCESS);
    fetch(0, 0, 0);
    assert_spans(0, 0, 1);
    assert_in_range(fetched[0].records.len, 8 * RJ_MIB, 9 * RJ_MIB);
}

static void a_fetch_that_is_held_for_a_slow_reader_goes_on_once_that_reads(void **state)
{
    start(state);
    assert_reply(rj_test_ask(peer, send_of(0, 3 * RJ_MIB)), SUCCESS);
    rj_test_client_set_window(client->peer->client, 0);
    for (int i = 0; i < 3; i++) {
        post_fetch(0, 0, FETCH(.min_bytes = 1));
    }
    rj_test_broker_settle(broker);
    rj_test_client_set_window(client->peer->client, SIZE_MAX);
    uint64_t opened_ns = broker->now.mono_ns;
    for (int i = 0; i < 3; i++) {
        await_fetch();
        assert_spans(0, 0, 1);
    }
    assert_int_equal(broker->now.mono_ns, opened_ns);
}

static size_t pull_many(int64_t offset)
{
    return rj_test_record_count(
        rj_test_ask(peer, rj_test_with(rj_java_pull("G", TOPIC, 0, offset, 0), "maxMsgNums=250")));
}

static void a_pull_of_more_batches_than_the_cache_holds_is_answered(void **state)
{
    start(state);
    for (int i = 0; i < 512; i++) {
        assert_int_equal(produce(BATCH(1, .value_bytes = 100)), i);
        rj_test_post(peer, rj_java_send(TOPIC, 1, body_of(32 * RJ_KIB), ""));
    }
    broker->store_settings.cache_bytes = RJ_MIB;
    reopen();
    for (int64_t offset = 0; offset < 512; offset += 16) {
        assert_true(pull_many(offset) > 0);
    }
}

static void a_pull_is_whole_though_the_open_batches_are_dropped_in_its_course(void **state)
{
    start(state);
    for (int64_t offset = 0; offset < 2250; offset += 250) {
        for (int i = 0; i < 250; i++) {
            rj_test_kafka_produce(client, TOPIC, 1, BATCH(1));
        }
        for (int i = 0; i < 250; i++) {
            assert_int_equal(await_outcome(), offset + i);
        }
        assert_int_equal(pull_many(offset), 250);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(batches_come_back_as_stored_from_the_buffer_and_from_the_disk),
        ON_EACH_PLAN(only_the_first_batch_of_the_first_partition_passes_the_limits),
        ON_EACH_PLAN(a_long_poll_ends_when_any_partition_grows_or_its_time_is_up),
        ON_EACH_PLAN(min_bytes_is_summed_over_the_partitions),
        ON_PLAN(a_fetch_that_is_held_for_a_slow_reader_goes_on_once_that_reads, "idw"),
        ON_PLAN(a_pull_of_more_batches_than_the_cache_holds_is_answered, "idw"),
        ON_PLAN(a_pull_is_whole_though_the_open_batches_are_dropped_in_its_course, "idw"),
        ON_PLAN(fetched_records_count_as_delivered, "id id w"),
        ON_PLAN(messages_and_batches_of_one_queue_are_fetched_together, "id id w"),
        ON_PLAN(an_offset_is_found_by_its_producers_time_however_those_run, "id id w"),
        ON_PLAN(retention_keeps_the_whole_batch_in_which_a_group_stands, "id id w"),
        ON_PLAN(a_damaged_batch_is_passed_over_and_a_damaged_page_is_rebuilt, "idw"),
        ON_PLAN(wide_fetches_that_wait_leave_the_memory_for_their_records_free, "idw"),
        ON_PLAN(a_body_that_inflates_to_the_limit_is_served_whatever_follows_it, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

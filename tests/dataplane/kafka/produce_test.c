/* Produce, the order of pipelined requests, and idempotent producers. */
#include <inttypes.h>

#include "tests/dataplane/kafka/support.h"

#define DAY_MS (24 * RJ_TEST_MS_PER_HOUR)
#define FROM(id, first, ...) BATCH(2, .producer_id = (id), .sequence = (first), __VA_ARGS__)

static void pipelined_requests_take_effect_and_are_answered_in_order(void **state)
{
    enum {
        REQUESTS = 150
    };
    start(state);
    print_message("RJ_TEST_SEED=%" PRIu64 "\n", rj_test_setting("RJ_TEST_SEED", 1));
    uint64_t masks[REQUESTS];
    uint64_t mask = 1;
    client->peer->piece_bytes = 1000;
    for (size_t i = 0; i < REQUESTS; i++) {
        if (rj_random_below(&broker->random, 3) == 0) {
            mask = 1 + rj_random_below(&broker->random, ALL_PARTITIONS);
        }
        /* These go by the slow lane. */
        bool large = rj_random_below(&broker->random, 20) == 0;
        rj_test_kafka_produce(client, TOPIC, masks[i] = mask,
                              BATCH(3, large ? 100000 : 10, .codec = large ? RJ_CODEC_ZSTD : 0));
    }
    int64_t ends[4] = {0};
    for (size_t i = 0; i < REQUESTS; i++) {
        struct rj_kafka_array partitions = rj_test_kafka_produced(client);
        for (mask = masks[i]; mask != 0; mask &= mask - 1) {
            assert_int_equal(next_outcome(&partitions), ends[__builtin_ctzll(mask)]);
            ends[__builtin_ctzll(mask)] += 3;
        }
    }
    assert_int_equal(max_offset_of(peer, 3), ends[3]);
}

static void requests_overlap_while_the_disk_is_slow_and_a_question_waits_for_them(void **state)
{
    start(state);
    rj_test_disk_stall(broker->disk, true);
    for (unsigned i = 0; i < 8; i++) {
        rj_test_kafka_produce(client, TOPIC, 1U << i % 4, BATCH(1));
    }
    rj_test_kafka_send(client);
    rj_test_broker_settle(broker);
    assert_int_equal(metric("ramjet_requests_in_flight"), 8);
    assert_false(rj_test_kafka_has_response(client));

    (void)rj_test_kafka_begin(client, RJ_KAFKA_API_VERSIONS, 0);
    rj_test_kafka_produce(client, TOPIC, 1, BATCH(1));
    rj_test_kafka_send(client);
    rj_test_broker_settle(broker);
    assert_int_equal(metric("ramjet_requests_in_flight"), 9);
    rj_test_disk_stall(broker->disk, false);
    for (unsigned i = 0; i < 8; i++) {
        assert_int_equal(await_outcome(), i / 4);
    }
    struct rj_kafka_api_versions_response versions;
    assert_true(RJ_TEST_KAFKA_AWAIT(client, api_versions_response, &versions));
    assert_int_equal(await_outcome(), 2);
}

static void a_client_may_leave_while_its_requests_wait_for_each_other(void **state)
{
    start(state);
    rj_test_disk_stall(broker->disk, true);
    rj_test_kafka_produce(client, TOPIC, 1, BATCH(1));
    rj_test_kafka_produce(client, TOPIC, ALL_PARTITIONS, BATCH(3, 100000, .codec = RJ_CODEC_LZ4));
    rj_test_kafka_send(client);
    rj_test_broker_settle(broker);
    rj_test_client_break(client->peer->client);
    rj_test_broker_settle(broker);
    rj_test_disk_stall(broker->disk, false);
    rj_test_broker_run_for(broker, 1000);
    assert_int_equal(max_offset_of(peer, 0), 1);
}

static void a_refusal_that_closes_follows_earlier_responses_and_stops_later_requests(void **state)
{
    start(state);
    rj_test_kafka_produce(client, TOPIC, 1, BATCH(1));
    (void)rj_test_kafka_begin(client, RJ_KAFKA_FETCH, 3);
    rj_test_kafka_produce(client, TOPIC, 1, BATCH(1));
    assert_int_equal(await_outcome(), 0);
    struct rj_kafka_fetch_response response;
    assert_false(RJ_TEST_KAFKA_AWAIT(client, fetch_response, &response));
    assert_int_equal(closes_for(broker, "refused_request"), 1);
    assert_int_equal(max_offset_of(peer, 0), 1);
}

static void a_request_may_be_larger_than_one_append(void **state)
{
    start(state);
    rj_test_kafka_produce(client, TOPIC, 0x1f, BATCH(3, RJ_MIB));
    struct rj_kafka_array partitions = rj_test_kafka_produced(client);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(next_outcome(&partitions), 0);
        assert_int_equal(max_offset_of(peer, i), 3);
    }
    assert_int_equal(next_outcome(&partitions), -RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
}

/* Of one record, which the frame holds uncompressed. */
static int64_t produce_framed(enum rj_codec codec, struct rj_slice frame_header)
{
    struct rj_slice record =
        rj_slice_after(rj_test_batch_bytes(BATCH(1)), RJ_KAFKA_BATCH_HEADER_BYTES);
    uint8_t memory[256];
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    (void)rj_builder_extend(&out, RJ_KAFKA_BATCH_HEADER_BYTES);
    rj_builder_put(&out, frame_header);
    if (codec == RJ_CODEC_LZ4) {
        rj_builder_le32(&out, (uint32_t)record.len | UINT32_C(1) << 31);
        rj_builder_put(&out, record);
        rj_builder_le32(&out, 0);
    } else {
        rj_builder_le16(&out, (uint16_t)(record.len << 3 | 1));
        rj_builder_u8(&out, 0);
        rj_builder_put(&out, record);
    }
    struct rj_kafka_batch batch = {.producer_id = -1, .count = 1, .attributes = (uint16_t)codec};
    batch.packed.len = out.len - RJ_KAFKA_BATCH_HEADER_BYTES;
    rj_kafka_batch_seal(memory, &batch);
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_PRODUCE, 9);
    RJ_KAFKA_PUT(writer, produce_request, .acks = -1, .topics.count = 1);
    RJ_KAFKA_PUT(writer, produce_topic, .name = RJ_LITERAL(TOPIC), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, produce_partition, .records = rj_builder_slice(&out));
    return await_outcome();
}

static void a_frame_that_consumers_cannot_decompress_is_refused(void **state)
{
    start(state);
    assert_int_equal(produce_framed(RJ_CODEC_LZ4, RJ_LITERAL("\x04\x22\x4d\x18\x40\x40\xc0")),
                     -RJ_KAFKA_INVALID_RECORD);
    assert_int_equal(produce_framed(RJ_CODEC_ZSTD, RJ_LITERAL("\x28\xb5\x2f\xfd\x00\x89")),
                     -RJ_KAFKA_INVALID_RECORD);
    assert_int_equal(produce_framed(RJ_CODEC_LZ4, RJ_LITERAL("\x04\x22\x4d\x18\x60\x40\x82")), 0);
    assert_int_equal(produce_framed(RJ_CODEC_ZSTD, RJ_LITERAL("\x28\xb5\x2f\xfd\x00\x88")), 1);
}

static void sequences_and_epochs_are_judged_among_batches_in_flight(void **state)
{
    static const struct {
        int32_t sequence;
        int16_t epoch;
        int64_t outcome;
    } rows[] = {
        {INT32_MAX - 2, 1, 0},
        {INT32_MAX, 1, 2},
        {INT32_MAX - 2, 1, 0},
        {3, 1, -RJ_KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER},
        {1, 1, 4},
        {3, 1, 6},
        {5, 1, 8},
        {7, 1, 10},
        {INT32_MAX, 1, 2},
        {INT32_MAX - 2, 1, -RJ_KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER},
        {9, 0, -RJ_KAFKA_INVALID_PRODUCER_EPOCH},
        {9, 2, -RJ_KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER},
        {0, 2, 12},
        {7, 1, -RJ_KAFKA_INVALID_PRODUCER_EPOCH},
    };
    start(state);
    for (size_t i = 0; i < RJ_COUNT_OF(rows); i++) {
        rj_test_kafka_produce(client, TOPIC, 1, FROM(7, rows[i].sequence, .epoch = rows[i].epoch));
    }
    for (size_t i = 0; i < RJ_COUNT_OF(rows); i++) {
        assert_int_equal(await_outcome(), rows[i].outcome);
    }
    assert_int_equal(max_offset_of(peer, 0), 14);
    assert_int_equal(metric("ramjet_repeated_batches_total"), 2);
}

static void assert_remembers(void)
{
    assert_int_equal(produce(FROM(7, 0, .epoch = 0)), 0);
    assert_int_equal(produce(FROM(7, 2, .epoch = 0)), 2);
    assert_int_equal(produce(FROM(7, 6, .epoch = 0)), -RJ_KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_int_equal(max_offset_of(peer, 0), 4);
}

static void reopen_from_the_log_alone(void)
{
    rj_test_broker_close(broker);
    struct rj_disk *disk = rj_test_disk_interface(broker->disk);
    assert_int_equal(disk->remove(disk, "checkpoint"), RJ_OK);
    (void)!disk->remove(disk, "checkpoint.old");
    rj_test_broker_start(broker);
    reopen();
}

static void a_producer_outlives_a_crash_a_checkpoint_and_its_segments(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.retention_ms = 60000;
    start(state);
    assert_int_equal(produce(FROM(7, 0, .epoch = 0)), 0);
    assert_int_equal(produce(FROM(7, 2, .epoch = 0)), 2);
    rj_test_disk_power_cut(broker->disk);
    reopen();
    assert_remembers();
    reopen();
    assert_remembers();

    bury();
    rj_test_broker_run_for(broker, 70000);
    assert_int_equal(offset_at(-2).offset, 4);
    reopen_from_the_log_alone();
    assert_remembers();
}

/* However the cut falls, a retry of every batch leaves each stored once. */
static void retries_after_a_power_cut_fill_in_exactly_what_was_lost(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.checkpoint_bytes = RJ_MIB;
    start(state);
    for (int32_t round = 0; round < 8; round++) {
        for (int attempt = 0; attempt < 2; attempt++) {
            for (int32_t i = 5 * round; i < 5 * round + 5; i++) {
                rj_test_kafka_produce(client, TOPIC, 1, FROM(7, 2 * i, .value_bytes = 60000));
            }
            if (attempt == 0) {
                rj_test_kafka_send(client);
                rj_test_disk_power_cut_at(broker->disk, 1 + rj_random_below(&broker->random, 4));
                while (!rj_test_disk_is_off(broker->disk) && rj_test_broker_step(broker)) {
                }
                rj_test_disk_power_cut(broker->disk);
                reopen();
            }
        }
        for (int32_t i = 5 * round; i < 5 * round + 5; i++) {
            assert_int_equal(await_outcome(), 2 * i);
        }
    }
    assert_int_equal(max_offset_of(peer, 0), 80);
}

static void an_idle_producer_is_forgotten_and_carries_on(void **state)
{
    start(state);
    assert_int_equal(produce(FROM(7, 0, .epoch = 0)), 0);
    rj_test_broker_skip(broker, DAY_MS - 60000);
    assert_int_equal(produce(FROM(7, 50, .epoch = 0)), -RJ_KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER);
    rj_test_broker_skip(broker, 60000);
    assert_int_equal(produce(FROM(7, 50, .epoch = 0)), 2);
    assert_int_equal(produce(FROM(7, 50, .epoch = 0)), 2);
}

static void the_longest_silent_producers_make_room_for_new_ones(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.index_bytes = 100 * 512;
    start(state);
    for (int64_t id = 1; id <= 106; id++) {
        assert_int_equal(produce(FROM(id, 0, .epoch = 0)), 2 * (id - 1));
    }
    assert_int_equal(metric("ramjet_idempotent_producers"), 100);
    assert_int_equal(produce(FROM(7, 0, .epoch = 0)), 12);
}

static void retention_does_not_make_silent_producers_look_live(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.index_bytes = 100 * 512;
    ((struct rj_test_broker *)*state)->store_settings.retention_ms = 60000;
    start(state);
    for (int64_t id = 1; id < 100; id++) {
        assert_true(produce(FROM(id, 0, .epoch = 0)) >= 0);
    }
    bury();
    assert_int_equal(produce(FROM(200, 0, .epoch = 0)), 198);
    rj_test_broker_run_for(broker, 70000);
    reopen_from_the_log_alone();
    assert_int_equal(produce(FROM(201, 0, .epoch = 0)), 200);
    assert_int_equal(produce(FROM(200, 0, .epoch = 0)), 198);
}

static void fewer_dispatchers_keep_the_latest_producers_of_each(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.index_bytes = 100 * 512;
    start(state);
    for (int64_t id = 1; id <= 90; id++) {
        for (unsigned partition = 0; partition < 2; partition++) {
            rj_test_kafka_produce(client, TOPIC, 1U << partition, FROM(id, 0, .epoch = 0));
            assert_int_equal(await_outcome(), 2 * (id - 1));
        }
    }
    rj_test_broker_stop(broker);
    rj_test_broker_set_plan(broker, "idw");
    reopen();
    assert_int_equal(metric("ramjet_idempotent_producers"), 100);
    for (unsigned partition = 0; partition < 2; partition++) {
        rj_test_kafka_produce(client, TOPIC, 1U << partition, FROM(41, 0, .epoch = 0));
        assert_int_equal(await_outcome(), 80);
    }
}

/* Once it is forgotten, retention passes its entry in the checkpoint without restating it. */
static void a_producer_that_was_forgotten_and_came_back_outlives_two_starts(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.index_bytes = 100 * 512;
    ((struct rj_test_broker *)*state)->store_settings.retention_ms = 60000;
    start(state);
    assert_int_equal(produce(FROM(200, 0, .epoch = 0)), 0);
    bury();
    reopen();
    for (int64_t id = 1; id <= 100; id++) {
        assert_true(produce(FROM(id, 0, .epoch = 0)) >= 0);
    }
    rj_test_broker_run_for(broker, 70000);
    assert_int_equal(produce(FROM(200, 2, .epoch = 0)), 202);
    rj_test_disk_power_cut(broker->disk);
    reopen();
    reopen();
    assert_int_equal(produce(FROM(200, 2, .epoch = 0)), 202);
}

static void a_batch_that_a_full_disk_refuses_can_be_sent_again(void **state)
{
    start(state);
    rj_test_disk_set_capacity(broker->disk, rj_test_disk_usage(broker->disk).allocated_bytes);
    int32_t sequence = 0;
    int64_t outcome = 0;
    while ((outcome = produce(FROM(7, sequence, .value_bytes = RJ_MIB))) >= 0) {
        sequence += 2;
    }
    assert_int_equal(outcome, -RJ_KAFKA_STORAGE_ERROR);
    rj_test_disk_set_capacity(broker->disk, 100 * RJ_GIB);
    rj_test_broker_run_for(broker, 10000);
    assert_int_equal(produce(FROM(7, sequence, .value_bytes = RJ_MIB)), sequence);
    assert_int_equal(max_offset_of(peer, 0), sequence + 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(pipelined_requests_take_effect_and_are_answered_in_order),
        ON_EACH_PLAN(requests_overlap_while_the_disk_is_slow_and_a_question_waits_for_them),
        ON_EACH_PLAN(a_client_may_leave_while_its_requests_wait_for_each_other),
        ON_EACH_PLAN(a_refusal_that_closes_follows_earlier_responses_and_stops_later_requests),
        ON_PLAN(a_request_may_be_larger_than_one_append, "idw"),
        ON_PLAN(a_request_may_be_larger_than_one_append, "i i d d dw"),
        ON_PLAN(a_frame_that_consumers_cannot_decompress_is_refused, "idw"),
        ON_EACH_PLAN(sequences_and_epochs_are_judged_among_batches_in_flight),
        ON_PLAN(a_producer_outlives_a_crash_a_checkpoint_and_its_segments, "id id w"),
        ON_PLAN(retries_after_a_power_cut_fill_in_exactly_what_was_lost, "id id w"),
        ON_PLAN(an_idle_producer_is_forgotten_and_carries_on, "idw"),
        ON_PLAN(retention_does_not_make_silent_producers_look_live, "idw"),
        ON_PLAN(fewer_dispatchers_keep_the_latest_producers_of_each, "i i d d dw"),
        ON_PLAN(a_producer_that_was_forgotten_and_came_back_outlives_two_starts, "idw"),
        ON_PLAN(the_longest_silent_producers_make_room_for_new_ones, "idw"),
        ON_PLAN(a_batch_that_a_full_disk_refuses_can_be_sent_again, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

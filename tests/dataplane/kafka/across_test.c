/* What RocketMQ's requests make of the records in Kafka's batches. */
#include <inttypes.h>

#include "tests/dataplane/kafka/support.h"

static struct rj_placement assert_record(const struct rj_command *reply, size_t index,
                                         uint64_t offset, uint8_t n)
{
    struct rj_placement placement;
    assert_reply(reply, SUCCESS);
    struct rj_record record = rj_test_record(reply, index, &placement);
    assert_int_equal(placement.queue_offset, offset);
    assert_true(rj_slice_equal(record.topic, RJ_LITERAL(TOPIC)));
    assert_int_equal(record.body.data[record.body.len - 1], n);
    return placement;
}

static const struct rj_command *pull(int64_t offset, const char *fields)
{
    return rj_test_ask(peer, rj_test_with(rj_java_pull(GROUP, TOPIC, 0, offset, 0), "%s", fields));
}

static const struct rj_command *view(uint64_t position)
{
    return rj_test_ask(peer,
                       rj_test_request(RJ_REQUEST_VIEW_MESSAGE_BY_ID, "offset=%" PRIu64, position));
}

static void pulls_start_and_stop_inside_batches_and_filter_their_records(void **state)
{
    start(state);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(produce(BATCH(20, 100, .codec = i == 1 ? RJ_CODEC_ZSTD : 0)), 20 * i);
    }
    for (int round = 0; round < 2; round++) {
        const struct rj_command *reply = pull(15, "maxMsgNums=32");
        assert_int_equal(rj_test_number(reply, "nextBeginOffset"), 47);
        for (size_t i = 0; i < 32; i++) {
            (void)assert_record(reply, i, 15 + i, (15 + i) % 20);
        }
        reply = pull(18, "subscription=t2 maxMsgNums=2");
        (void)assert_record(reply, 0, 22, 2);
        (void)assert_record(reply, 1, 25, 5);
        reply = pull(0, "expressionType=SQL92 subscription=n>18");
        assert_int_equal(rj_test_record_count(reply), 3);
        (void)assert_record(reply, 2, 59, 19);
        reopen();
    }
    const struct rj_command *found =
        rj_test_ask(peer, rj_test_request(RJ_REQUEST_SEARCH_OFFSET_BY_TIMESTAMP,
                                          "topic=" TOPIC " queueId=0 timestamp=1"));
    assert_int_equal(rj_test_number(found, "offset"), 0);
}

static void a_position_names_one_record_and_no_other_names_any(void **state)
{
    start(state);
    assert_int_equal(produce(BATCH(20000, 1, .codec = RJ_CODEC_ZSTD)), 0);
    uint64_t first = assert_record(pull(0, "maxMsgNums=1"), 0, 0, 0).log_offset;
    reopen();
    for (uint64_t n = 20000; n-- > 0; n -= rj_min(n, 2856)) {
        assert_int_equal(assert_record(view(first + n), 0, n, (uint8_t)n).log_offset, first + n);
    }
    (void)assert_record(view(first), 0, 0, 0);
    assert_reply(view(first + 20000), SYSTEM_ERROR);
    assert_reply(view(first - 1), SYSTEM_ERROR);
}

static void more_batches_than_stay_open_are_read_in_turn(void **state)
{
    start(state);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(produce(BATCH(4, 2 * RJ_MIB, .codec = RJ_CODEC_ZSTD)), 4 * i);
    }
    static const uint8_t offsets[] = {1, 6, 11, 3, 8, 4};
    for (size_t i = 0; i < sizeof offsets; i++) {
        (void)assert_record(pull(offsets[i], "maxMsgNums=1"), 0, offsets[i], offsets[i] % 4);
    }
}

static void a_key_finds_its_records_with_the_index_and_without(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.key_index = true;
    ((struct rj_test_broker *)*state)->store_settings.key_index_bytes_per_s = 512 * RJ_MIB;
    start(state);
    assert_int_equal(produce(BATCH(10, 10)), 0);
    assert_int_equal(produce(BATCH(10, 10, .codec = RJ_CODEC_LZ4)), 10);
    struct rj_test_request query = rj_test_request(
        RJ_REQUEST_QUERY_MESSAGE, "topic=" TOPIC " maxNum=4 beginTimestamp=0 endTimestamp=%" PRId64,
        INT64_MAX);
    for (int round = 0; round < 2; round++) {
        const struct rj_command *reply = rj_test_ask(peer, rj_test_with(query, "key=k7"));
        assert_int_equal(rj_test_record_count(reply), 2);
        (void)assert_record(reply, 0, 7, 7);
        (void)assert_record(reply, 1, 17, 7);
        reply = rj_test_ask(peer, rj_test_with(query, "key=t1 indexType=T"));
        assert_int_equal(rj_test_record_count(reply), 4);
        (void)assert_record(reply, 0, 7, 7);
        (void)assert_record(reply, 1, 11, 1);
        if (round == 0) {
            bury();
            rj_test_broker_run_for(broker, 10000);
            for (int step = 0;
                 !rj_test_disk_has(broker->disk, "0000000000000000.keys") || step++ < 9;) {
                rj_test_broker_skip(broker, 20);
                (void)rj_store_index_keys(broker->store, broker->now);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(pulls_start_and_stop_inside_batches_and_filter_their_records),
        ON_PLAN(a_position_names_one_record_and_no_other_names_any, "id id w"),
        ON_PLAN(more_batches_than_stay_open_are_read_in_turn, "idw"),
        ON_PLAN(a_key_finds_its_records_with_the_index_and_without, "id id w"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "codec/kafka/frame.h"
#include "tests/support/test.h"

static const struct rj_kafka_dialect classic = {1, false};
static const struct rj_kafka_dialect flexible = {9, true};

static void absent_fields_get_their_defaults_and_unknown_tags_are_skipped(void **state)
{
    (void)state;
    struct rj_kafka_metadata_request request;
    struct rj_kafka_named topic;
    assert_int_equal(
        RJ_KAFKA_READ(RJ_LITERAL("\xff\xff\xff\xff"), classic, metadata_request, &request), RJ_OK);
    assert_int_equal(request.topics.count, RJ_KAFKA_NULL);
    assert_true(request.may_create);
    assert_false(RJ_KAFKA_NEXT(&request.topics, named, &topic));

    struct rj_slice wire = RJ_LITERAL("\3\2x\1\7\2??\3yz\0\0\0\1\0");
    assert_int_equal(RJ_KAFKA_READ(wire, flexible, metadata_request, &request), RJ_OK);
    assert_true(!request.may_create && request.with_topic_operations);
    assert_true(RJ_KAFKA_NEXT(&request.topics, named, &topic));
    assert_true(RJ_KAFKA_NEXT(&request.topics, named, &topic));
    assert_true(rj_slice_equal(topic.name, RJ_LITERAL("yz")));
    while (wire.len-- > 0) {
        assert_int_equal(RJ_KAFKA_READ(wire, flexible, metadata_request, &request),
                         RJ_ERR_MALFORMED);
    }
}

static void lengths_that_cannot_be_are_refused(void **state)
{
    (void)state;
    struct rj_kafka_metadata_request request;
    const struct rj_slice wires[] = {RJ_LITERAL("\xff\xff\xff\xfe"), RJ_LITERAL("\x7f\xff\xff\xff"),
                                     RJ_LITERAL("\0\0\0\1\xff\xff")};
    for (size_t i = 0; i < RJ_COUNT_OF(wires); i++) {
        assert_int_equal(RJ_KAFKA_READ(wires[i], classic, metadata_request, &request),
                         RJ_ERR_MALFORMED);
    }
}

static void what_is_written_reads_back_in_every_version(void **state)
{
    (void)state;
    for (int16_t version = 3; version <= 9; version++) {
        struct rj_kafka_dialect dialect = rj_kafka_dialect_of(RJ_KAFKA_PRODUCE, version);
        struct rj_builder out = rj_builder_growing();
        struct rj_kafka_writer writer;
        rj_kafka_writer_init(&writer, &out, dialect);
        RJ_KAFKA_PUT(&writer, produce_response, .topics.count = 1, .throttle_ms = 5);
        RJ_KAFKA_PUT(&writer, produced_topic, .partitions.count = RJ_KAFKA_OPEN);
        for (int32_t i = 0; i < 200; i++) {
            RJ_KAFKA_PUT(&writer, produced_partition, .index = i, .record_errors.count = 1,
                         .message = RJ_LITERAL("why"));
            RJ_KAFKA_PUT(&writer, record_error, .index = 7);
        }
        rj_kafka_close_array(&writer);
        assert_int_equal(writer.depth, 0);

        struct rj_kafka_produce_response response;
        struct rj_kafka_produced_topic topic;
        struct rj_kafka_produced_partition partition;
        assert_int_equal(
            RJ_KAFKA_READ(rj_builder_slice(&out), dialect, produce_response, &response), RJ_OK);
        assert_int_equal(response.throttle_ms, 5);
        assert_true(RJ_KAFKA_NEXT(&response.topics, produced_topic, &topic));
        for (int32_t i = 0; i < 200; i++) {
            assert_true(RJ_KAFKA_NEXT(&topic.partitions, produced_partition, &partition));
            assert_int_equal(partition.index, i);
            assert_int_equal(partition.record_errors.count, version >= 8);
            assert_int_equal(partition.message.len, version >= 8 ? 3 : 0);
        }
        rj_builder_fini(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_fields_get_their_defaults_and_unknown_tags_are_skipped),
        cmocka_unit_test(lengths_that_cannot_be_are_refused),
        cmocka_unit_test(what_is_written_reads_back_in_every_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

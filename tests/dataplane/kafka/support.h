/* What the tests of Kafka's processors share: one broker with TOPIC, and a client of each protocol.
 */
#pragma once
#include "tests/dataplane/plans.h"
#include "tests/support/test_kafka.h"

#define ALL_PARTITIONS 0xf
#define BATCH(...) ((struct rj_test_batch){.count = __VA_ARGS__})

static struct rj_test_broker *broker;
static struct rj_test_kafka *client;
static struct rj_test_peer *peer;

static inline void connect_client(void)
{
    if (client != NULL) {
        rj_test_kafka_destroy(client);
    }
    client = rj_test_kafka_connect(broker);
}

static inline void start(void **state)
{
    broker = *state;
    rj_test_kafka_listen(broker);
    peer = start_with_topic(broker);
    connect_client();
}

static inline void reopen(void)
{
    rj_test_broker_close(broker);
    rj_test_broker_start(broker);
    peer = rj_test_connect(broker);
    connect_client();
}

static inline uint64_t metric(const char *name)
{
    return rj_test_broker_metric(broker, name, NULL);
}

/* The offset of the next partition of a Produce response, or its error negated. */
static inline int64_t next_outcome(struct rj_kafka_array *partitions)
{
    struct rj_kafka_produced_partition partition;
    assert_true(RJ_KAFKA_NEXT(partitions, produced_partition, &partition));
    return partition.error != 0 ? -partition.error : partition.base_offset;
}

static inline int64_t await_outcome(void)
{
    struct rj_kafka_array partitions = rj_test_kafka_produced(client);
    return next_outcome(&partitions);
}

/* To partition 0. */
static inline int64_t produce(struct rj_test_batch batch)
{
    rj_test_kafka_produce(client, TOPIC, 1, batch);
    return await_outcome();
}

/* Pushes what is stored out of the log's buffer, and closes its segment. */
static inline void bury(void)
{
    for (unsigned i = 0; i < 12; i++) {
        assert_reply(rj_test_ask(peer, rj_java_send("Filler", 0, body_of(3 * RJ_MIB), "")),
                     SUCCESS);
    }
}

/* ListOffsets, of partition 0. */
static inline struct rj_kafka_listed_partition offset_at(int64_t time_ms)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_LIST_OFFSETS, 6);
    RJ_KAFKA_PUT(writer, list_offsets_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, list_offsets_topic, .name = RJ_LITERAL(TOPIC), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, list_offsets_partition, .time_ms = time_ms);
    struct rj_kafka_list_offsets_response response;
    struct rj_kafka_listed_topic topic;
    struct rj_kafka_listed_partition partition;
    assert_true(RJ_TEST_KAFKA_AWAIT(client, list_offsets_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, listed_topic, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, listed_partition, &partition));
    assert_int_equal(partition.error, RJ_KAFKA_OK);
    return partition;
}

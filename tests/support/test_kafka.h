/* A Kafka client of a test broker:
 *
 *     rj_test_kafka_listen(broker);  (before the broker starts)
 *     struct rj_test_kafka *client = rj_test_kafka_connect(broker);
 *     RJ_KAFKA_PUT(rj_test_kafka_begin(client, RJ_KAFKA_METADATA, 9), metadata_request, 0);
 *     rj_test_kafka_send(client);
 *     assert_true(RJ_TEST_KAFKA_AWAIT(client, metadata_response, &response));
 *
 * A response that is out of order or malformed fails an assertion. */
#pragma once
#include "codec/kafka/batch.h"
#include "tests/support/test_peer.h"

#define RJ_TEST_KAFKA_MAX_AWAITED 1024

struct rj_test_kafka {
    struct rj_test_peer *peer; /* Its connection, which lives until the broker is closed. */
    struct rj_builder unsent;
    struct rj_builder response;
    struct rj_kafka_writer writer;
    bool writing;
    size_t frame_at;
    int32_t sent_count;
    int32_t received_count;
    struct rj_kafka_header awaited[RJ_TEST_KAFKA_MAX_AWAITED];
};

/* Adds a listener on RJ_TEST_KAFKA_PORT, for the next start. */
void rj_test_kafka_listen(struct rj_test_broker *broker);
struct rj_test_kafka *rj_test_kafka_connect(struct rj_test_broker *broker);
void rj_test_kafka_destroy(struct rj_test_kafka *client);

/* Starts a request, whose structs the caller puts. Several may precede one send. */
struct rj_kafka_writer *rj_test_kafka_begin(struct rj_test_kafka *client, enum rj_kafka_key key,
                                            int16_t version);
/* It steps nothing. */
void rj_test_kafka_send(struct rj_test_kafka *client);
bool rj_test_kafka_has_response(struct rj_test_kafka *client);
/* Sends what is unsent, and steps until the next response comes, which lasts until the one after.
 * False if the connection ends first, or two pretend minutes do. */
#define RJ_TEST_KAFKA_AWAIT(client, name, out) \
    rj_test_kafka_await(client, &rj_kafka_##name##_layout, RJ_KAFKA_AS(name, out))
RJ_MUST_USE bool rj_test_kafka_await(struct rj_test_kafka *client,
                                     const struct rj_kafka_layout *layout, void *out);

/* A batch of `count` records. Record N has the key "kN", the tag "tM" where M is N modulo 3, the
 * header "n" with N, the time `time_ms` + N, and a value of `value_bytes` bytes that are all N. */
struct rj_test_batch {
    int32_t count;
    size_t value_bytes;
    int64_t time_ms;
    enum rj_codec codec; /* None, LZ4 or zstd. */
    int64_t producer_id; /* 0 for none. */
    int32_t sequence;
    int16_t epoch;
};

/* The result is valid until the next call. */
struct rj_slice rj_test_batch_bytes(struct rj_test_batch batch);

/* Begins a Produce with the same batch for each partition whose bit is in `partitions`. */
void rj_test_kafka_produce(struct rj_test_kafka *client, const char *topic, uint64_t partitions,
                           struct rj_test_batch batch);
/* Awaits a response to that, and gives its partitions. */
struct rj_kafka_array rj_test_kafka_produced(struct rj_test_kafka *client);

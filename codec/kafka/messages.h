/* The structs of Kafka's requests and responses, each described once. See layout.h.
 *
 * A plain field is F(S, type, name, since) and an array is A(S, element, name, since). Either may
 * go on with members of struct rj_kafka_field: `.before`, `.nullable` or `.absent`. */
#pragma once
#include "codec/kafka/admin_messages.h"
#include "codec/kafka/group_messages.h"
#include "codec/kafka/layout.h"

/* clang-format off */
#define RJ_KAFKA_FIELDS_string(F, A, S) \
    F(S, STRING, value, 0)
/* A topic in Metadata. Its id is always 0, which stands for none. */
#define RJ_KAFKA_FIELDS_named(F, A, S) \
    F(S, INT64, id_high, 10) \
    F(S, INT64, id_low, 10) \
    F(S, STRING, name, 0)

#define RJ_KAFKA_FIELDS_api_range(F, A, S) \
    F(S, INT16, key, 0) \
    F(S, INT16, min_version, 0) \
    F(S, INT16, max_version, 0)
#define RJ_KAFKA_FIELDS_api_versions_request(F, A, S) \
    F(S, STRING, software_name, 3) \
    F(S, STRING, software_version, 3)
#define RJ_KAFKA_FIELDS_api_versions_response(F, A, S) \
    F(S, INT16, error, 0) \
    A(S, api_range, apis, 0) \
    F(S, INT32, throttle_ms, 1)

#define RJ_KAFKA_FIELDS_metadata_request(F, A, S) \
    A(S, named, topics, 0, .nullable = true) \
    F(S, BOOL, may_create, 4, .absent = true) \
    F(S, BOOL, with_cluster_operations, 8) \
    F(S, BOOL, with_topic_operations, 8)
#define RJ_KAFKA_FIELDS_metadata_broker(F, A, S) \
    F(S, INT32, id, 0) \
    F(S, STRING, host, 0) \
    F(S, INT32, port, 0) \
    F(S, STRING, rack, 1, .nullable = true)
#define RJ_KAFKA_FIELDS_metadata_partition(F, A, S) \
    F(S, INT16, error, 0) \
    F(S, INT32, index, 0) \
    F(S, INT32, leader, 0) \
    F(S, INT32, leader_epoch, 7) \
    F(S, INT32S, replicas, 0) \
    F(S, INT32S, in_sync, 0) \
    F(S, INT32S, offline, 5)
#define RJ_KAFKA_FIELDS_metadata_topic(F, A, S) \
    F(S, INT16, error, 0) \
    F(S, STRING, name, 0) \
    F(S, INT64, id_high, 10) \
    F(S, INT64, id_low, 10) \
    F(S, BOOL, internal, 1) \
    A(S, metadata_partition, partitions, 0) \
    F(S, INT32, operations, 8)
#define RJ_KAFKA_FIELDS_metadata_response(F, A, S) \
    F(S, INT32, throttle_ms, 3) \
    A(S, metadata_broker, brokers, 0) \
    F(S, STRING, cluster_id, 2, .nullable = true) \
    F(S, INT32, controller, 1) \
    A(S, metadata_topic, topics, 0) \
    F(S, INT32, operations, 8)

#define RJ_KAFKA_FIELDS_produce_partition(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, BYTES, records, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_produce_topic(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, produce_partition, partitions, 0)
#define RJ_KAFKA_FIELDS_produce_request(F, A, S) \
    F(S, STRING, transactional_id, 3, .nullable = true) \
    F(S, INT16, acks, 0) \
    F(S, INT32, timeout_ms, 0) \
    A(S, produce_topic, topics, 0)
#define RJ_KAFKA_FIELDS_record_error(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, STRING, message, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_produced_partition(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT16, error, 0) \
    F(S, INT64, base_offset, 0) \
    F(S, INT64, append_time_ms, 2) \
    F(S, INT64, start_offset, 5) \
    A(S, record_error, record_errors, 8) \
    F(S, STRING, message, 8, .nullable = true)
#define RJ_KAFKA_FIELDS_produced_topic(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, produced_partition, partitions, 0)
#define RJ_KAFKA_FIELDS_produce_response(F, A, S) \
    A(S, produced_topic, topics, 0) \
    F(S, INT32, throttle_ms, 1)

#define RJ_KAFKA_FIELDS_init_producer_request(F, A, S) \
    F(S, STRING, transactional_id, 0, .nullable = true) \
    F(S, INT32, timeout_ms, 0) \
    F(S, INT64, producer_id, 3, .absent = -1) \
    F(S, INT16, epoch, 3, .absent = -1)
#define RJ_KAFKA_FIELDS_init_producer_response(F, A, S) \
    F(S, INT32, throttle_ms, 0) \
    F(S, INT16, error, 0) \
    F(S, INT64, producer_id, 0) \
    F(S, INT16, epoch, 0)

#define RJ_KAFKA_FIELDS_fetch_partition(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT32, leader_epoch, 9, .absent = -1) \
    F(S, INT64, offset, 0) \
    F(S, INT32, last_epoch, 12, .absent = -1) \
    F(S, INT64, start_offset, 5, .absent = -1) \
    F(S, INT32, max_bytes, 0)
#define RJ_KAFKA_FIELDS_fetch_topic(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, fetch_partition, partitions, 0)
#define RJ_KAFKA_FIELDS_topic_partitions(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, INT32S, partitions, 0)
#define RJ_KAFKA_FIELDS_fetch_request(F, A, S) \
    F(S, INT32, replica_id, 0) \
    F(S, INT32, max_wait_ms, 0) \
    F(S, INT32, min_bytes, 0) \
    F(S, INT32, max_bytes, 3, .absent = INT32_MAX) \
    F(S, INT8, isolation, 4) \
    F(S, INT32, session_id, 7) \
    F(S, INT32, session_epoch, 7, .absent = -1) \
    A(S, fetch_topic, topics, 0) \
    A(S, topic_partitions, forgotten, 7) \
    F(S, STRING, rack, 11)
#define RJ_KAFKA_FIELDS_aborted_transaction(F, A, S) \
    F(S, INT64, producer_id, 0) \
    F(S, INT64, first_offset, 0)
#define RJ_KAFKA_FIELDS_fetched_partition(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT16, error, 0) \
    F(S, INT64, high_watermark, 0) \
    F(S, INT64, stable_offset, 4) \
    F(S, INT64, start_offset, 5) \
    A(S, aborted_transaction, aborted, 4, .nullable = true) \
    F(S, INT32, preferred_replica, 11) \
    F(S, BYTES, records, 0)
#define RJ_KAFKA_FIELDS_fetched_topic(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, fetched_partition, partitions, 0)
#define RJ_KAFKA_FIELDS_fetch_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    F(S, INT16, error, 7) \
    F(S, INT32, session_id, 7) \
    A(S, fetched_topic, topics, 0)

#define RJ_KAFKA_FIELDS_list_offsets_partition(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT32, leader_epoch, 4, .absent = -1) \
    F(S, INT64, time_ms, 0)
#define RJ_KAFKA_FIELDS_list_offsets_topic(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, list_offsets_partition, partitions, 0)
#define RJ_KAFKA_FIELDS_list_offsets_request(F, A, S) \
    F(S, INT32, replica_id, 0) \
    F(S, INT8, isolation, 2) \
    A(S, list_offsets_topic, topics, 0)
#define RJ_KAFKA_FIELDS_listed_partition(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT16, error, 0) \
    F(S, INT64, time_ms, 1) \
    F(S, INT64, offset, 1) \
    F(S, INT32, leader_epoch, 4)
#define RJ_KAFKA_FIELDS_listed_topic(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, listed_partition, partitions, 0)
#define RJ_KAFKA_FIELDS_list_offsets_response(F, A, S) \
    F(S, INT32, throttle_ms, 2) \
    A(S, listed_topic, topics, 0)

/* Every struct above: X for an ordinary one, and BARE for a plain value in an array. */
#define RJ_KAFKA_STRUCTS(X, BARE) \
    RJ_KAFKA_GROUP_STRUCTS(X) RJ_KAFKA_ADMIN_STRUCTS(X) \
    BARE(string) X(named) X(topic_partitions) \
    X(api_range) X(api_versions_request) X(api_versions_response) \
    X(metadata_request) X(metadata_broker) X(metadata_partition) X(metadata_topic) \
    X(metadata_response) \
    X(produce_partition) X(produce_topic) X(produce_request) \
    X(record_error) X(produced_partition) X(produced_topic) X(produce_response) \
    X(init_producer_request) X(init_producer_response) \
    X(fetch_partition) X(fetch_topic) X(fetch_request) \
    X(aborted_transaction) X(fetched_partition) X(fetched_topic) X(fetch_response) \
    X(list_offsets_partition) X(list_offsets_topic) X(list_offsets_request) \
    X(listed_partition) X(listed_topic) X(list_offsets_response)
/* clang-format on */

#define RJ_KAFKA_MEMBER(S, type, name, ...) RJ_KAFKA_MEMBER_##type name;
#define RJ_KAFKA_ARRAY_MEMBER(S, element, name, ...) struct rj_kafka_array name;
#define X(name)                                                              \
    struct rj_kafka_##name {                                                 \
        RJ_KAFKA_FIELDS_##name(RJ_KAFKA_MEMBER, RJ_KAFKA_ARRAY_MEMBER, name) \
    };                                                                       \
    extern const struct rj_kafka_layout rj_kafka_##name##_layout;
RJ_KAFKA_STRUCTS(X, X)
#undef X

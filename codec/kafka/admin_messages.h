/* The structs of the requests that administer topics and configs, and that log in, in the form of
 * messages.h. */
#pragma once

/* clang-format off */
#define RJ_KAFKA_FIELDS_placement(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT32S, brokers, 0)
#define RJ_KAFKA_FIELDS_setting(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, STRING, value, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_new_topic(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, INT32, partitions, 0) \
    F(S, INT16, replicas, 0) \
    A(S, placement, placements, 0) \
    A(S, setting, settings, 0)
#define RJ_KAFKA_FIELDS_create_topics_request(F, A, S) \
    A(S, new_topic, topics, 0) \
    F(S, INT32, timeout_ms, 0) \
    F(S, BOOL, only_validates, 1)
#define RJ_KAFKA_FIELDS_topic_result(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, INT16, error, 0) \
    F(S, STRING, message, 0, .nullable = true)
/* The response to CreateTopics 2 to 4, and to CreatePartitions. */
#define RJ_KAFKA_FIELDS_topic_results(F, A, S) \
    F(S, INT32, throttle_ms, 0) \
    A(S, topic_result, topics, 0)

#define RJ_KAFKA_FIELDS_new_placement(F, A, S) \
    F(S, INT32S, brokers, 0)
#define RJ_KAFKA_FIELDS_grown_topic(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, INT32, partitions, 0) \
    A(S, new_placement, placements, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_create_partitions_request(F, A, S) \
    A(S, grown_topic, topics, 0) \
    F(S, INT32, timeout_ms, 0) \
    F(S, BOOL, only_validates, 0)

#define RJ_KAFKA_FIELDS_delete_topics_request(F, A, S) \
    A(S, string, topics, 0) \
    F(S, INT32, timeout_ms, 0)
#define RJ_KAFKA_FIELDS_deleted_topic(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, INT16, error, 0)
#define RJ_KAFKA_FIELDS_delete_topics_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    A(S, deleted_topic, topics, 0)

#define RJ_KAFKA_FIELDS_asked_resource(F, A, S) \
    F(S, INT8, type, 0) \
    F(S, STRING, name, 0) \
    A(S, string, keys, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_describe_configs_request(F, A, S) \
    A(S, asked_resource, resources, 0) \
    F(S, BOOL, with_synonyms, 1) \
    F(S, BOOL, with_documentation, 3)
#define RJ_KAFKA_FIELDS_synonym(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, STRING, value, 0, .nullable = true) \
    F(S, INT8, source, 0)
#define RJ_KAFKA_FIELDS_described_config(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, STRING, value, 0, .nullable = true) \
    F(S, BOOL, read_only, 0) \
    F(S, INT8, source, 1) \
    F(S, BOOL, sensitive, 0) \
    A(S, synonym, synonyms, 1) \
    F(S, INT8, type, 3) \
    F(S, STRING, documentation, 3, .nullable = true)
#define RJ_KAFKA_FIELDS_described_resource(F, A, S) \
    F(S, INT16, error, 0) \
    F(S, STRING, message, 0, .nullable = true) \
    F(S, INT8, type, 0) \
    F(S, STRING, name, 0) \
    A(S, described_config, configs, 0)
#define RJ_KAFKA_FIELDS_describe_configs_response(F, A, S) \
    F(S, INT32, throttle_ms, 0) \
    A(S, described_resource, resources, 0)

#define RJ_KAFKA_FIELDS_altered_resource(F, A, S) \
    F(S, INT8, type, 0) \
    F(S, STRING, name, 0) \
    A(S, setting, settings, 0)
#define RJ_KAFKA_FIELDS_alter_configs_request(F, A, S) \
    A(S, altered_resource, resources, 0) \
    F(S, BOOL, only_validates, 0)
#define RJ_KAFKA_FIELDS_amendment(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, INT8, operation, 0) \
    F(S, STRING, value, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_amended_resource(F, A, S) \
    F(S, INT8, type, 0) \
    F(S, STRING, name, 0) \
    A(S, amendment, amendments, 0)
#define RJ_KAFKA_FIELDS_amend_configs_request(F, A, S) \
    A(S, amended_resource, resources, 0) \
    F(S, BOOL, only_validates, 0)
#define RJ_KAFKA_FIELDS_resource_result(F, A, S) \
    F(S, INT16, error, 0) \
    F(S, STRING, message, 0, .nullable = true) \
    F(S, INT8, type, 0) \
    F(S, STRING, name, 0)
/* The response to AlterConfigs and to IncrementalAlterConfigs. */
#define RJ_KAFKA_FIELDS_resource_results(F, A, S) \
    F(S, INT32, throttle_ms, 0) \
    A(S, resource_result, resources, 0)

#define RJ_KAFKA_FIELDS_handshake_request(F, A, S) \
    F(S, STRING, mechanism, 0)
#define RJ_KAFKA_FIELDS_handshake_response(F, A, S) \
    F(S, INT16, error, 0) \
    A(S, string, mechanisms, 0)
#define RJ_KAFKA_FIELDS_authenticate_request(F, A, S) \
    F(S, BYTES, token, 0)
#define RJ_KAFKA_FIELDS_authenticate_response(F, A, S) \
    F(S, INT16, error, 0) \
    F(S, STRING, message, 0, .nullable = true) \
    F(S, BYTES, token, 0) \
    F(S, INT64, lifetime_ms, 1)

#define RJ_KAFKA_ADMIN_STRUCTS(X) \
    X(placement) X(setting) X(new_topic) X(create_topics_request) \
    X(topic_result) X(topic_results) X(new_placement) X(grown_topic) X(create_partitions_request) \
    X(delete_topics_request) X(deleted_topic) X(delete_topics_response) \
    X(asked_resource) X(describe_configs_request) X(synonym) X(described_config) \
    X(described_resource) X(describe_configs_response) \
    X(altered_resource) X(alter_configs_request) \
    X(amendment) X(amended_resource) X(amend_configs_request) \
    X(resource_result) X(resource_results) \
    X(handshake_request) X(handshake_response) X(authenticate_request) X(authenticate_response)
/* clang-format on */

enum rj_kafka_resource_type {
    RJ_KAFKA_TOPIC_RESOURCE = 2,
    RJ_KAFKA_BROKER_RESOURCE = 4,
};

enum rj_kafka_config_operation {
    RJ_KAFKA_SET,
    RJ_KAFKA_UNSET,
    RJ_KAFKA_APPEND,
};

enum rj_kafka_config_source {
    RJ_KAFKA_FROM_TOPIC = 1,
    RJ_KAFKA_FROM_BROKER = 4,
    RJ_KAFKA_FROM_DEFAULT = 5,
};

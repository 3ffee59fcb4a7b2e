/* The structs of the requests about groups and their offsets, in the form of messages.h. */
#pragma once

/* clang-format off */
#define RJ_KAFKA_FIELDS_find_coordinator_request(F, A, S) \
    F(S, STRING, key, 0, .before = 4) \
    F(S, INT8, key_type, 1) \
    A(S, string, keys, 4)
#define RJ_KAFKA_FIELDS_found_coordinator(F, A, S) \
    F(S, STRING, key, 0) \
    F(S, INT32, node, 0) \
    F(S, STRING, host, 0) \
    F(S, INT32, port, 0) \
    F(S, INT16, error, 0) \
    F(S, STRING, message, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_find_coordinator_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    F(S, INT16, error, 0, .before = 4) \
    F(S, STRING, message, 1, .before = 4, .nullable = true) \
    F(S, INT32, node, 0, .before = 4) \
    F(S, STRING, host, 0, .before = 4) \
    F(S, INT32, port, 0, .before = 4) \
    A(S, found_coordinator, coordinators, 4)

#define RJ_KAFKA_FIELDS_named_bytes(F, A, S) \
    F(S, STRING, name, 0) \
    F(S, BYTES, bytes, 0)
#define RJ_KAFKA_FIELDS_join_request(F, A, S) \
    F(S, STRING, group, 0) \
    F(S, INT32, session_ms, 0) \
    F(S, INT32, rebalance_ms, 1, .absent = -1) \
    F(S, STRING, member, 0) \
    F(S, STRING, instance, 5, .nullable = true) \
    F(S, STRING, protocol_type, 0) \
    A(S, named_bytes, protocols, 0) \
    F(S, STRING, reason, 8, .nullable = true)
#define RJ_KAFKA_FIELDS_joined_member(F, A, S) \
    F(S, STRING, member, 0) \
    F(S, STRING, instance, 5, .nullable = true) \
    F(S, BYTES, metadata, 0)
#define RJ_KAFKA_FIELDS_join_response(F, A, S) \
    F(S, INT32, throttle_ms, 2) \
    F(S, INT16, error, 0) \
    F(S, INT32, generation, 0) \
    F(S, STRING, protocol_type, 7, .nullable = true) \
    F(S, STRING, protocol, 0) \
    F(S, STRING, leader, 0) \
    F(S, BOOL, skips_assignment, 9) \
    F(S, STRING, member, 0) \
    A(S, joined_member, members, 0)

#define RJ_KAFKA_FIELDS_sync_request(F, A, S) \
    F(S, STRING, group, 0) \
    F(S, INT32, generation, 0) \
    F(S, STRING, member, 0) \
    F(S, STRING, instance, 3, .nullable = true) \
    F(S, STRING, protocol_type, 5, .nullable = true) \
    F(S, STRING, protocol, 5, .nullable = true) \
    A(S, named_bytes, assignments, 0)
#define RJ_KAFKA_FIELDS_sync_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    F(S, INT16, error, 0) \
    F(S, STRING, protocol_type, 5, .nullable = true) \
    F(S, STRING, protocol, 5, .nullable = true) \
    F(S, BYTES, assignment, 0)

#define RJ_KAFKA_FIELDS_heartbeat_request(F, A, S) \
    F(S, STRING, group, 0) \
    F(S, INT32, generation, 0) \
    F(S, STRING, member, 0) \
    F(S, STRING, instance, 3, .nullable = true)
#define RJ_KAFKA_FIELDS_heartbeat_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    F(S, INT16, error, 0)

#define RJ_KAFKA_FIELDS_leaving_member(F, A, S) \
    F(S, STRING, member, 0) \
    F(S, STRING, instance, 0, .nullable = true) \
    F(S, STRING, reason, 5, .nullable = true)
#define RJ_KAFKA_FIELDS_leave_request(F, A, S) \
    F(S, STRING, group, 0) \
    F(S, STRING, member, 0, .before = 3) \
    A(S, leaving_member, members, 3)
#define RJ_KAFKA_FIELDS_left_member(F, A, S) \
    F(S, STRING, member, 0) \
    F(S, STRING, instance, 0, .nullable = true) \
    F(S, INT16, error, 0)
#define RJ_KAFKA_FIELDS_leave_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    F(S, INT16, error, 0) \
    A(S, left_member, members, 3)

#define RJ_KAFKA_FIELDS_describe_groups_request(F, A, S) \
    A(S, string, groups, 0) \
    F(S, BOOL, with_operations, 3)
#define RJ_KAFKA_FIELDS_described_member(F, A, S) \
    F(S, STRING, member, 0) \
    F(S, STRING, instance, 4, .nullable = true) \
    F(S, STRING, client_id, 0) \
    F(S, STRING, host, 0) \
    F(S, BYTES, metadata, 0) \
    F(S, BYTES, assignment, 0)
#define RJ_KAFKA_FIELDS_described_group(F, A, S) \
    F(S, INT16, error, 0) \
    F(S, STRING, group, 0) \
    F(S, STRING, state, 0) \
    F(S, STRING, protocol_type, 0) \
    F(S, STRING, protocol, 0) \
    A(S, described_member, members, 0) \
    F(S, INT32, operations, 3)
#define RJ_KAFKA_FIELDS_describe_groups_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    A(S, described_group, groups, 0)

#define RJ_KAFKA_FIELDS_list_groups_request(F, A, S) \
    A(S, string, states, 4)
#define RJ_KAFKA_FIELDS_listed_group(F, A, S) \
    F(S, STRING, group, 0) \
    F(S, STRING, protocol_type, 0) \
    F(S, STRING, state, 4)
#define RJ_KAFKA_FIELDS_list_groups_response(F, A, S) \
    F(S, INT32, throttle_ms, 1) \
    F(S, INT16, error, 0) \
    A(S, listed_group, groups, 0)

#define RJ_KAFKA_FIELDS_delete_groups_request(F, A, S) \
    A(S, string, groups, 0)
#define RJ_KAFKA_FIELDS_deleted_group(F, A, S) \
    F(S, STRING, group, 0) \
    F(S, INT16, error, 0)
#define RJ_KAFKA_FIELDS_delete_groups_response(F, A, S) \
    F(S, INT32, throttle_ms, 0) \
    A(S, deleted_group, groups, 0)

#define RJ_KAFKA_FIELDS_commit_partition(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT64, offset, 0) \
    F(S, INT32, leader_epoch, 6, .absent = -1) \
    F(S, STRING, metadata, 0, .nullable = true)
#define RJ_KAFKA_FIELDS_commit_topic(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, commit_partition, partitions, 0)
#define RJ_KAFKA_FIELDS_commit_request(F, A, S) \
    F(S, STRING, group, 0) \
    F(S, INT32, generation, 1) \
    F(S, STRING, member, 1) \
    F(S, STRING, instance, 7, .nullable = true) \
    F(S, INT64, retention_ms, 2, .before = 5) \
    A(S, commit_topic, topics, 0)
#define RJ_KAFKA_FIELDS_partition_error(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT16, error, 0)
#define RJ_KAFKA_FIELDS_topic_errors(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, partition_error, partitions, 0)
#define RJ_KAFKA_FIELDS_commit_response(F, A, S) \
    F(S, INT32, throttle_ms, 3) \
    A(S, topic_errors, topics, 0)

#define RJ_KAFKA_FIELDS_offset_fetch_request(F, A, S) \
    F(S, STRING, group, 0) \
    A(S, topic_partitions, topics, 0, .nullable = true) \
    F(S, BOOL, requires_stable, 7)
#define RJ_KAFKA_FIELDS_partition_offset(F, A, S) \
    F(S, INT32, index, 0) \
    F(S, INT64, offset, 0) \
    F(S, INT32, leader_epoch, 5) \
    F(S, STRING, metadata, 0) \
    F(S, INT16, error, 0)
#define RJ_KAFKA_FIELDS_topic_offsets(F, A, S) \
    F(S, STRING, name, 0) \
    A(S, partition_offset, partitions, 0)
#define RJ_KAFKA_FIELDS_offset_fetch_response(F, A, S) \
    F(S, INT32, throttle_ms, 3) \
    A(S, topic_offsets, topics, 0) \
    F(S, INT16, error, 2)

#define RJ_KAFKA_FIELDS_offset_delete_request(F, A, S) \
    F(S, STRING, group, 0) \
    A(S, topic_partitions, topics, 0)
#define RJ_KAFKA_FIELDS_offset_delete_response(F, A, S) \
    F(S, INT16, error, 0) \
    F(S, INT32, throttle_ms, 0) \
    A(S, topic_errors, topics, 0)

/* How the metadata of a member starts, if the protocol type is "consumer". It is never flexible. */
#define RJ_KAFKA_FIELDS_subscription(F, A, S) \
    F(S, INT16, version, 0) \
    A(S, string, topics, 0)

#define RJ_KAFKA_GROUP_STRUCTS(X) \
    X(find_coordinator_request) X(found_coordinator) X(find_coordinator_response) \
    X(named_bytes) X(join_request) X(joined_member) X(join_response) \
    X(sync_request) X(sync_response) X(heartbeat_request) X(heartbeat_response) \
    X(leaving_member) X(leave_request) X(left_member) X(leave_response) \
    X(describe_groups_request) X(described_member) X(described_group) \
    X(describe_groups_response) X(list_groups_request) X(listed_group) X(list_groups_response) \
    X(delete_groups_request) X(deleted_group) X(delete_groups_response) \
    X(commit_partition) X(commit_topic) X(commit_request) \
    X(partition_error) X(topic_errors) X(commit_response) \
    X(offset_fetch_request) X(partition_offset) X(topic_offsets) X(offset_fetch_response) \
    X(offset_delete_request) X(offset_delete_response) X(subscription)
/* clang-format on */

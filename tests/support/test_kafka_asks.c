#include "tests/support/test_kafka_asks.h"

#include <stdio.h>

#include "dataplane/kafka/table.h"

#define TEXT(text) ((text) != NULL ? rj_slice_of_text(text) : rj_slice_of(NULL, 0))
/* Declares `response`. */
#define AWAIT(client, name)          \
    struct rj_kafka_##name response; \
    bool answered = RJ_TEST_KAFKA_AWAIT(client, name, &response)
/* The first element of an array, or zeros. */
#define FIRST(array, name)                                              \
    (*(struct rj_kafka_##name *)first(array, &rj_kafka_##name##_layout, \
                                      &(struct rj_kafka_##name){0}))

int16_t rj_test_kafka_version = RJ_TEST_NEWEST;

static void *first(struct rj_kafka_array array, const struct rj_kafka_layout *layout, void *out)
{
    (void)rj_kafka_next(&array, layout, out);
    return out;
}

struct rj_kafka_writer *rj_test_kafka_ask(struct rj_test_kafka *client, enum rj_kafka_key key)
{
    static const struct rj_kafka_api_range ranges[] = {
#define X(api, processor, oldest, newest, ...) [RJ_KAFKA_##api] = {0, oldest, newest},
        RJ_KAFKA_ROWS(X)
#undef X
    };
    uint64_t version = rj_min((uint64_t)rj_test_kafka_version, (uint64_t)ranges[key].max_version);
    return rj_test_kafka_begin(client, key,
                               (int16_t)rj_max(version, (uint64_t)ranges[key].min_version));
}

#define WHO(who)                                                        \
    .group = TEXT((who)->group), .member = rj_slice_of_text((who)->id), \
    .instance = TEXT((who)->instance)

void rj_test_post_join(struct rj_test_member *member)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_JOIN_GROUP);
    RJ_KAFKA_PUT(writer, join_request, WHO(member), .session_ms = 10000, .rebalance_ms = 30000,
                 .protocol_type = RJ_LITERAL("consumer"), .protocols.count = 1);
    RJ_KAFKA_PUT(writer, named_bytes, RJ_LITERAL("range"), RJ_LITERAL("\0\0\0\0\0\1\0\6Orders"));
    rj_test_kafka_send(member->client);
}

int rj_test_await_join(struct rj_test_member *member)
{
    struct rj_kafka_join_response *joined = &member->joined;
    while (RJ_TEST_KAFKA_AWAIT(member->client, join_response, joined)) {
        (void)snprintf(member->id, sizeof member->id, "%.*s", RJ_SLICE_ARGS(joined->member));
        if (joined->error != RJ_KAFKA_MEMBER_ID_REQUIRED) {
            member->generation = joined->generation;
            return joined->error;
        }
        rj_test_post_join(member);
    }
    return RJ_TEST_CLOSED;
}

int rj_test_join(struct rj_test_member *member)
{
    rj_test_post_join(member);
    return rj_test_await_join(member);
}

void rj_test_post_sync(struct rj_test_member *member, const struct rj_test_member *members,
                       int32_t count)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_SYNC_GROUP);
    RJ_KAFKA_PUT(writer, sync_request, WHO(member), .generation = member->generation,
                 .assignments.count = count);
    for (int32_t i = 0; i < count; i++) {
        struct rj_slice id = rj_slice_of_text(members[i].id);
        RJ_KAFKA_PUT(writer, named_bytes, id, id);
    }
    rj_test_kafka_send(member->client);
}

int rj_test_await_sync(struct rj_test_member *member)
{
    AWAIT(member->client, sync_response);
    RJ_ASSERT(!answered || response.error != RJ_KAFKA_OK ||
              (member->instance != NULL
                   ? rj_slice_starts_with(response.assignment, TEXT(member->instance))
                   : rj_slice_equal(response.assignment, rj_slice_of_text(member->id))));
    return answered ? response.error : RJ_TEST_CLOSED;
}

int rj_test_heartbeat(struct rj_test_member *member)
{
    RJ_KAFKA_PUT(rj_test_kafka_ask(member->client, RJ_KAFKA_HEARTBEAT), heartbeat_request,
                 WHO(member), .generation = member->generation);
    AWAIT(member->client, heartbeat_response);
    return answered ? response.error : RJ_TEST_CLOSED;
}

static int either(int16_t error, int16_t otherwise)
{
    return error != RJ_KAFKA_OK ? error : otherwise;
}

int rj_test_leave(struct rj_test_member *member)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_LEAVE_GROUP);
    struct rj_slice id = rj_slice_of_text(member->id);
    RJ_KAFKA_PUT(writer, leave_request, TEXT(member->group), id, .members.count = 1);
    RJ_KAFKA_PUT(writer, leaving_member, id, .instance = TEXT(member->instance));
    AWAIT(member->client, leave_response);
    return answered ? either(response.error, FIRST(response.members, left_member).error)
                    : RJ_TEST_CLOSED;
}

static int16_t first_error(struct rj_kafka_array topics)
{
    struct rj_kafka_array partitions = FIRST(topics, topic_errors).partitions;
    struct rj_kafka_partition_error one = {0};
    while (one.error == RJ_KAFKA_OK && RJ_KAFKA_NEXT(&partitions, partition_error, &one)) {
    }
    return one.error;
}

int rj_test_commit_offsets(struct rj_test_member *member, const char *topic, int32_t count,
                           int64_t offset, struct rj_slice metadata)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_OFFSET_COMMIT);
    RJ_KAFKA_PUT(writer, commit_request, WHO(member), .generation = member->generation,
                 .topics.count = 1);
    RJ_KAFKA_PUT(writer, commit_topic, TEXT(topic), .partitions.count = count);
    for (int32_t i = 0; i < count; i++) {
        RJ_KAFKA_PUT(writer, commit_partition, i, offset + i, .metadata = metadata);
    }
    AWAIT(member->client, commit_response);
    return answered ? first_error(response.topics) : RJ_TEST_CLOSED;
}

static void put_partition(struct rj_kafka_writer *writer, const char *topic, int32_t index)
{
    uint8_t bytes[sizeof index];
    rj_store_be32(bytes, (uint32_t)index);
    RJ_KAFKA_PUT(writer, topic_partitions, TEXT(topic), rj_slice_of(bytes, sizeof bytes));
}

int rj_test_fetch_offset(struct rj_test_member *member, const char *topic, int32_t index,
                         struct rj_kafka_partition_offset *out)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_OFFSET_FETCH);
    RJ_KAFKA_PUT(writer, offset_fetch_request, TEXT(member->group), .topics.count = 1);
    put_partition(writer, topic, index);
    AWAIT(member->client, offset_fetch_response);
    if (!answered) {
        return RJ_TEST_CLOSED;
    }
    *out = FIRST(FIRST(response.topics, topic_offsets).partitions, partition_offset);
    return out->error;
}

int rj_test_delete_offset(struct rj_test_member *member, const char *topic, int32_t index)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_OFFSET_DELETE);
    RJ_KAFKA_PUT(writer, offset_delete_request, TEXT(member->group), .topics.count = 1);
    put_partition(writer, topic, index);
    AWAIT(member->client, offset_delete_response);
    return answered ? either(response.error, first_error(response.topics)) : RJ_TEST_CLOSED;
}

int rj_test_describe_group(struct rj_test_member *member, struct rj_kafka_described_group *out)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_DESCRIBE_GROUPS);
    RJ_KAFKA_PUT(writer, describe_groups_request, .groups.count = 1);
    RJ_KAFKA_PUT(writer, string, TEXT(member->group));
    AWAIT(member->client, describe_groups_response);
    return answered ? (*out = FIRST(response.groups, described_group)).error : RJ_TEST_CLOSED;
}

int rj_test_delete_group(struct rj_test_member *member)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(member->client, RJ_KAFKA_DELETE_GROUPS);
    RJ_KAFKA_PUT(writer, delete_groups_request, .groups.count = 1);
    RJ_KAFKA_PUT(writer, string, TEXT(member->group));
    AWAIT(member->client, delete_groups_response);
    return answered ? FIRST(response.groups, deleted_group).error : RJ_TEST_CLOSED;
}

int rj_test_list_groups(struct rj_test_kafka *client, const char *state, const char *id)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_LIST_GROUPS);
    RJ_KAFKA_PUT(writer, list_groups_request, .states.count = state != NULL);
    if (state != NULL) {
        RJ_KAFKA_PUT(writer, string, TEXT(state));
    }
    AWAIT(client, list_groups_response);
    int count = answered ? 0 : RJ_TEST_CLOSED;
    for (struct rj_kafka_listed_group one;
         answered && RJ_KAFKA_NEXT(&response.groups, listed_group, &one);) {
        count += id == NULL || rj_slice_equal(one.group, TEXT(id));
    }
    return count;
}

int rj_test_find_coordinator(struct rj_test_kafka *client, int8_t key_type)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_FIND_COORDINATOR);
    RJ_KAFKA_PUT(writer, find_coordinator_request, RJ_LITERAL("g"), key_type, .keys.count = 1);
    RJ_KAFKA_PUT(writer, string, RJ_LITERAL("g"));
    AWAIT(client, find_coordinator_response);
    if (!answered) {
        return RJ_TEST_CLOSED;
    }
    struct rj_kafka_found_coordinator found = FIRST(response.coordinators, found_coordinator);
    int error = either(response.error, found.error);
    RJ_ASSERT(error != RJ_KAFKA_OK || response.port + found.port == RJ_TEST_KAFKA_PORT);
    return error != RJ_KAFKA_OK ? -error : response.node + found.node;
}

static struct rj_kafka_setting setting_of(const char *config)
{
    struct rj_slice value = rj_slice_of_text(config);
    struct rj_slice name = rj_slice_cut(&value, '=');
    return (struct rj_kafka_setting){name, value.len > 0 ? value : rj_slice_of(NULL, 0)};
}

static int await_result(struct rj_test_kafka *client)
{
    AWAIT(client, topic_results);
    return answered ? FIRST(response.topics, topic_result).error : RJ_TEST_CLOSED;
}

int rj_test_create_topic(struct rj_test_kafka *client, struct rj_kafka_new_topic topic,
                         const char *config, bool only_validates)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_CREATE_TOPICS);
    RJ_KAFKA_PUT(writer, create_topics_request, .topics.count = 1,
                 .only_validates = only_validates);
    topic.settings.count = config != NULL;
    rj_kafka_put(writer, &rj_kafka_new_topic_layout, &topic);
    for (int32_t i = 0; i < topic.placements.count; i++) {
        RJ_KAFKA_PUT(writer, placement, i, i < 2 ? RJ_LITERAL("\0\0\0\1") : RJ_LITERAL("\0\0\0\2"));
    }
    if (config != NULL) {
        struct rj_kafka_setting setting = setting_of(config);
        rj_kafka_put(writer, &rj_kafka_setting_layout, &setting);
    }
    return await_result(client);
}

int rj_test_grow_topic(struct rj_test_kafka *client, const char *topic, int32_t partitions)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_CREATE_PARTITIONS);
    RJ_KAFKA_PUT(writer, create_partitions_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, grown_topic, TEXT(topic), partitions, .placements.count = RJ_KAFKA_NULL);
    return await_result(client);
}

int rj_test_delete_topic(struct rj_test_kafka *client, const char *topic)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_DELETE_TOPICS);
    RJ_KAFKA_PUT(writer, delete_topics_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, string, TEXT(topic));
    AWAIT(client, delete_topics_response);
    return answered ? FIRST(response.topics, deleted_topic).error : RJ_TEST_CLOSED;
}

static int8_t type_of(const char *name)
{
    return name[0] <= '9' ? RJ_KAFKA_BROKER_RESOURCE : RJ_KAFKA_TOPIC_RESOURCE;
}

int rj_test_alter_config(struct rj_test_kafka *client, enum rj_kafka_key key, const char *name,
                         const char *config)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, key);
    struct rj_kafka_setting setting = setting_of(config);
    if (key == RJ_KAFKA_ALTER_CONFIGS) {
        RJ_KAFKA_PUT(writer, alter_configs_request, .resources.count = 1);
        RJ_KAFKA_PUT(writer, altered_resource, type_of(name), TEXT(name), .settings.count = 1);
        rj_kafka_put(writer, &rj_kafka_setting_layout, &setting);
    } else {
        RJ_KAFKA_PUT(writer, amend_configs_request, .resources.count = 1);
        RJ_KAFKA_PUT(writer, amended_resource, type_of(name), TEXT(name), .amendments.count = 1);
        RJ_KAFKA_PUT(writer, amendment, setting.name,
                     setting.value.len > 0 ? RJ_KAFKA_SET : RJ_KAFKA_UNSET, setting.value);
    }
    AWAIT(client, resource_results);
    return answered ? FIRST(response.resources, resource_result).error : RJ_TEST_CLOSED;
}

int rj_test_describe_config(struct rj_test_kafka *client, const char *name, const char *key,
                            struct rj_kafka_described_config *out)
{
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_DESCRIBE_CONFIGS);
    RJ_KAFKA_PUT(writer, describe_configs_request, .resources.count = 1, .with_synonyms = true);
    RJ_KAFKA_PUT(writer, asked_resource, type_of(name), TEXT(name), .keys.count = 1);
    RJ_KAFKA_PUT(writer, string, TEXT(key));
    AWAIT(client, describe_configs_response);
    if (!answered) {
        return RJ_TEST_CLOSED;
    }
    struct rj_kafka_described_resource resource = FIRST(response.resources, described_resource);
    *out = FIRST(resource.configs, described_config);
    return resource.error;
}

int rj_test_handshake(struct rj_test_kafka *client, int16_t version, const char *mechanism)
{
    RJ_KAFKA_PUT(rj_test_kafka_begin(client, RJ_KAFKA_SASL_HANDSHAKE, version), handshake_request,
                 TEXT(mechanism));
    AWAIT(client, handshake_response);
    return answered ? response.error : RJ_TEST_CLOSED;
}

int rj_test_authenticate(struct rj_test_kafka *client, struct rj_slice token,
                         struct rj_slice *answer)
{
    RJ_KAFKA_PUT(rj_test_kafka_ask(client, RJ_KAFKA_SASL_AUTHENTICATE), authenticate_request,
                 token);
    AWAIT(client, authenticate_response);
    *answer = answered ? response.token : rj_slice_of(NULL, 0);
    return answered ? response.error : RJ_TEST_CLOSED;
}

int rj_test_log_in(struct rj_test_kafka *client, const char *account, const char *secret)
{
    uint8_t memory[256];
    struct rj_builder token = rj_builder_over(memory, sizeof memory);
    rj_builder_printf(&token, "%c%s%c%s", 0, account, 0, secret);
    int error = rj_test_handshake(client, 1, "PLAIN");
    return error != RJ_KAFKA_OK
               ? error
               : rj_test_authenticate(client, rj_builder_slice(&token), &(struct rj_slice){0});
}

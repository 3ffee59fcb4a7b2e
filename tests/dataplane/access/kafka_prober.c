/* A sample of each request of Kafka's protocol, and what it needs. */
#include "dataplane/kafka/kafka.h"
#include "tests/dataplane/access/prober.h"
#include "tests/support/test_kafka_asks.h"

static int produce(struct rj_test_kafka *client)
{
    rj_test_kafka_produce(client, "Orders", 1, (struct rj_test_batch){.count = 1});
    struct rj_kafka_produce_response response;
    struct rj_kafka_produced_topic topic;
    struct rj_kafka_produced_partition partition;
    if (!RJ_TEST_KAFKA_AWAIT(client, produce_response, &response)) {
        return RJ_TEST_CLOSED;
    }
    assert_true(RJ_KAFKA_NEXT(&response.topics, produced_topic, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, produced_partition, &partition));
    return partition.error;
}

static int fetch(struct rj_test_kafka *client)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_FETCH, 12);
    RJ_KAFKA_PUT(writer, fetch_request, .max_bytes = 1, .session_epoch = -1, .topics.count = 1);
    RJ_KAFKA_PUT(writer, fetch_topic, .name = RJ_LITERAL("Orders"), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, fetch_partition, .max_bytes = 1);
    struct rj_kafka_fetch_response response;
    struct rj_kafka_fetched_topic topic;
    struct rj_kafka_fetched_partition partition;
    if (!RJ_TEST_KAFKA_AWAIT(client, fetch_response, &response)) {
        return RJ_TEST_CLOSED;
    }
    assert_true(RJ_KAFKA_NEXT(&response.topics, fetched_topic, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &partition));
    return partition.error;
}

static int list_offsets(struct rj_test_kafka *client)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_LIST_OFFSETS, 6);
    RJ_KAFKA_PUT(writer, list_offsets_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, list_offsets_topic, .name = RJ_LITERAL("Orders"), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, list_offsets_partition, .time_ms = -1);
    struct rj_kafka_list_offsets_response response;
    struct rj_kafka_listed_topic topic;
    struct rj_kafka_listed_partition partition;
    if (!RJ_TEST_KAFKA_AWAIT(client, list_offsets_response, &response)) {
        return RJ_TEST_CLOSED;
    }
    assert_true(RJ_KAFKA_NEXT(&response.topics, listed_topic, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, listed_partition, &partition));
    return partition.error;
}

static int metadata(struct rj_test_kafka *client)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_METADATA, 9);
    RJ_KAFKA_PUT(writer, metadata_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, named, .name = RJ_LITERAL("Orders"));
    struct rj_kafka_metadata_response response;
    struct rj_kafka_metadata_topic topic;
    if (!RJ_TEST_KAFKA_AWAIT(client, metadata_response, &response)) {
        return RJ_TEST_CLOSED;
    }
    assert_true(RJ_KAFKA_NEXT(&response.topics, metadata_topic, &topic));
    return topic.error;
}

static int init_producer(struct rj_test_kafka *client)
{
    RJ_KAFKA_PUT(rj_test_kafka_begin(client, RJ_KAFKA_INIT_PRODUCER_ID, 0), init_producer_request,
                 0);
    struct rj_kafka_init_producer_response response;
    return RJ_TEST_KAFKA_AWAIT(client, init_producer_response, &response) ? response.error
                                                                          : RJ_TEST_CLOSED;
}

static int api_versions(struct rj_test_kafka *client)
{
    (void)rj_test_kafka_begin(client, RJ_KAFKA_API_VERSIONS, 0);
    struct rj_kafka_api_versions_response response;
    return RJ_TEST_KAFKA_AWAIT(client, api_versions_response, &response) ? response.error
                                                                         : RJ_TEST_CLOSED;
}

#define OUTSIDER (&(struct rj_test_member){client, "billing", .generation = -1})

static int find_coordinator(struct rj_test_kafka *client)
{
    return rj_test_find_coordinator(client, 0);
}

static int join(struct rj_test_kafka *client)
{
    return rj_test_join(&(struct rj_test_member){client, "billing", .id = "gone"});
}

static int heartbeat(struct rj_test_kafka *client)
{
    return rj_test_heartbeat(OUTSIDER);
}

static int leave(struct rj_test_kafka *client)
{
    return rj_test_leave(OUTSIDER);
}

static int describe_group(struct rj_test_kafka *client)
{
    return rj_test_describe_group(OUTSIDER, &(struct rj_kafka_described_group){0});
}

static int list_groups(struct rj_test_kafka *client)
{
    return rj_test_list_groups(client, NULL, "none");
}

static int delete_group(struct rj_test_kafka *client)
{
    return rj_test_delete_group(&(struct rj_test_member){client, .group = "doomed"});
}

static int commit(struct rj_test_kafka *client)
{
    return rj_test_commit_offsets(OUTSIDER, "Orders", 1, 0, RJ_LITERAL(""));
}

static int fetch_offset(struct rj_test_kafka *client)
{
    return rj_test_fetch_offset(OUTSIDER, "Orders", 0, &(struct rj_kafka_partition_offset){0});
}

static int delete_offset(struct rj_test_kafka *client)
{
    return rj_test_delete_offset(OUTSIDER, "Orders", 0);
}

static int create_topic(struct rj_test_kafka *client)
{
    return rj_test_create_topic(client, (struct rj_kafka_new_topic){.name = RJ_LITERAL("Orders")},
                                NULL, false);
}

static int grow_topic(struct rj_test_kafka *client)
{
    return rj_test_grow_topic(client, "Orders", 1);
}

static int delete_topic(struct rj_test_kafka *client)
{
    return rj_test_delete_topic(client, "Doomed");
}

static int handshake(struct rj_test_kafka *client)
{
    return rj_test_handshake(client, 1, "PLAIN");
}

static int authenticate(struct rj_test_kafka *client)
{
    return rj_test_log_in(client, RJ_RIG_ADMIN, RJ_RIG_ADMIN "-secret");
}

static int sync_group(struct rj_test_kafka *client)
{
    rj_test_post_sync(OUTSIDER, NULL, 0);
    return rj_test_await_sync(OUTSIDER);
}

static bool is_refusal(int error)
{
    return error == RJ_TEST_CLOSED || error == RJ_KAFKA_TOPIC_AUTHORIZATION_FAILED ||
           error == RJ_KAFKA_GROUP_AUTHORIZATION_FAILED ||
           error == RJ_KAFKA_CLUSTER_AUTHORIZATION_FAILED;
}

static int describe_configs(struct rj_test_kafka *client)
{
    struct rj_kafka_described_config config;
    int error = rj_test_describe_config(client, "Orders", "retention.ms", &config);
    return is_refusal(error) ? error : rj_test_describe_config(client, "1", "broker.id", &config);
}

static int alter_by(struct rj_test_kafka *client, enum rj_kafka_key key)
{
    int error = rj_test_alter_config(client, key, "Orders", "retention.ms");
    return is_refusal(error) ? error : rj_test_alter_config(client, key, "1", "store.retention=1h");
}

static int alter_configs(struct rj_test_kafka *client)
{
    return alter_by(client, RJ_KAFKA_ALTER_CONFIGS);
}

static int amend_configs(struct rj_test_kafka *client)
{
    return alter_by(client, RJ_KAFKA_INCREMENTAL_ALTER_CONFIGS);
}

/* To serve this row is to close the connection. */
static int unsupported(struct rj_test_kafka *client)
{
    (void)rj_test_kafka_begin(client, RJ_KAFKA_FETCH, 0);
    struct rj_kafka_fetch_response response;
    assert_false(RJ_TEST_KAFKA_AWAIT(client, fetch_response, &response));
    return RJ_KAFKA_OK;
}

/* clang-format off */
#define TOPIC(actions) {.all = {{"Topic:Orders", actions}}}
#define GROUP(actions) {.all = {{"Group:kafka.billing", actions}}}
#define GROUP_AND_TOPIC(first, second) {.all = {{"Group:kafka.billing", first}, {"Topic:Orders", second}}}
#define TOPIC_AND_CLUSTER(actions) {.all = {{"Topic:Orders", actions}, {"Cluster:DefaultCluster", actions}}}
#define SEEING (RJ_MAY_SUB | RJ_MAY_GET)

static const struct sample {
    const char *row;
    int (*ask)(struct rj_test_kafka *client);
    struct rj_needs needs;
} samples[] = {
    {"KAFKA_PRODUCE", produce, TOPIC(RJ_MAY_PUB)},
    {"KAFKA_FETCH", fetch, TOPIC(RJ_MAY_SUB)},
    {"KAFKA_LIST_OFFSETS", list_offsets, TOPIC(RJ_MAY_SUB | RJ_MAY_GET)},
    {"KAFKA_METADATA", metadata, TOPIC(RJ_MAY_PUB | RJ_MAY_SUB | RJ_MAY_GET)},
    {"KAFKA_INIT_PRODUCER_ID", init_producer, {.audience = RJ_FOR_ANY_ACCOUNT}},
    {"KAFKA_FIND_COORDINATOR", find_coordinator, {.audience = RJ_FOR_ANY_ACCOUNT}},
    {"KAFKA_JOIN_GROUP", join, GROUP(RJ_MAY_SUB)},
    {"KAFKA_SYNC_GROUP", sync_group, GROUP(RJ_MAY_SUB)},
    {"KAFKA_HEARTBEAT", heartbeat, GROUP(RJ_MAY_SUB)},
    {"KAFKA_LEAVE_GROUP", leave, GROUP(RJ_MAY_SUB)},
    {"KAFKA_DESCRIBE_GROUPS", describe_group, GROUP(SEEING)},
    {"KAFKA_LIST_GROUPS", list_groups, {.audience = RJ_FOR_ANY_ACCOUNT}},
    {"KAFKA_DELETE_GROUPS", delete_group, {.all = {{"Group:kafka.doomed", RJ_MAY_DELETE}}}},
    {"KAFKA_OFFSET_COMMIT", commit, GROUP_AND_TOPIC(RJ_MAY_SUB, RJ_MAY_SUB)},
    {"KAFKA_OFFSET_FETCH", fetch_offset, GROUP_AND_TOPIC(SEEING, SEEING)},
    {"KAFKA_OFFSET_DELETE", delete_offset, GROUP_AND_TOPIC(RJ_MAY_DELETE, SEEING)},
    {"KAFKA_CREATE_TOPICS", create_topic, TOPIC(RJ_MAY_CREATE)},
    {"KAFKA_CREATE_PARTITIONS", grow_topic, TOPIC(RJ_MAY_UPDATE)},
    {"KAFKA_DELETE_TOPICS", delete_topic, {.all = {{"Topic:Doomed", RJ_MAY_DELETE}}}},
    {"KAFKA_DESCRIBE_CONFIGS", describe_configs, TOPIC_AND_CLUSTER(RJ_MAY_GET)},
    {"KAFKA_ALTER_CONFIGS", alter_configs, TOPIC_AND_CLUSTER(RJ_MAY_UPDATE)},
    {"KAFKA_INCREMENTAL_ALTER_CONFIGS", amend_configs, TOPIC_AND_CLUSTER(RJ_MAY_UPDATE)},
    {"KAFKA_SASL_HANDSHAKE", handshake, {.audience = RJ_FOR_ANYONE}},
    {"KAFKA_SASL_AUTHENTICATE", authenticate, {.audience = RJ_FOR_ANYONE}},
    {"KAFKA_API_VERSIONS", api_versions, {.audience = RJ_FOR_ANYONE}},
    {"KAFKA_UNSUPPORTED", unsupported, {.audience = RJ_FOR_ANYONE}},
};
/* clang-format on */

static const struct sample *sample_of(const struct rj_row *row)
{
    for (size_t i = 0; i < RJ_COUNT_OF(samples); i++) {
        if (strcmp(samples[i].row, row->name) == 0) {
            return &samples[i];
        }
    }
    return NULL;
}

static const struct rj_needs *needs(const struct rj_row *row)
{
    const struct sample *sample = sample_of(row);
    return sample != NULL ? &sample->needs : NULL;
}

static bool is_refused(struct rj_test_peer *admin, const struct rj_row *row, const char *account,
                       const char *secret)
{
    struct rj_test_kafka *client = rj_test_kafka_connect(admin->broker);
    bool admitted = account == NULL || rj_test_log_in(client, account, secret) == RJ_KAFKA_OK;
    int error = admitted ? sample_of(row)->ask(client) : RJ_TEST_CLOSED;
    rj_test_client_break(client->peer->client);
    rj_test_kafka_destroy(client);
    return is_refusal(error);
}

const struct rj_prober rj_kafka_prober = {
    .protocol = &rj_kafka_protocol,
    .configure = rj_test_kafka_listen,
    .needs = needs,
    .is_refused = is_refused,
};

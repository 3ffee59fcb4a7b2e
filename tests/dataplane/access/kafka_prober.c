/* A sample of each request of Kafka's protocol, and what it needs. */
#include "dataplane/io/internal.h"
#include "dataplane/kafka/kafka.h"
#include "tests/dataplane/access/prober.h"
#include "tests/support/test_kafka.h"

/* What a sample gives, in place of an error code, when the connection ends. */
#define CLOSED INT16_MIN

static int produce(struct rj_test_kafka *client)
{
    rj_test_kafka_produce(client, "Orders", 1, (struct rj_test_batch){.count = 1});
    struct rj_kafka_produce_response response;
    struct rj_kafka_produced_topic topic;
    struct rj_kafka_produced_partition partition;
    if (!RJ_TEST_KAFKA_AWAIT(client, produce_response, &response)) {
        return CLOSED;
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
        return CLOSED;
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
        return CLOSED;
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
        return CLOSED;
    }
    assert_true(RJ_KAFKA_NEXT(&response.topics, metadata_topic, &topic));
    return topic.error;
}

static int init_producer(struct rj_test_kafka *client)
{
    RJ_KAFKA_PUT(rj_test_kafka_begin(client, RJ_KAFKA_INIT_PRODUCER_ID, 0), init_producer_request,
                 0);
    struct rj_kafka_init_producer_response response;
    return RJ_TEST_KAFKA_AWAIT(client, init_producer_response, &response) ? response.error : CLOSED;
}

static int api_versions(struct rj_test_kafka *client)
{
    (void)rj_test_kafka_begin(client, RJ_KAFKA_API_VERSIONS, 0);
    struct rj_kafka_api_versions_response response;
    return RJ_TEST_KAFKA_AWAIT(client, api_versions_response, &response) ? response.error : CLOSED;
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

/* Leaves on the newest connection what a SASL exchange would. */
static void log_in(struct rj_test_broker *broker, const char *account, const char *secret)
{
    rj_test_broker_settle(broker);
    struct rj_plant *plant = &broker->dataplane->plant;
    struct rj_map_node *node = plant->ios[0]->connections.first;
    while (rj_map_next(node) != NULL) {
        node = rj_map_next(node);
    }
    struct rj_peer *peer = &RJ_CONTAINER_OF(node, struct rj_connection, node)->peer;
    struct rj_caller caller = {
        .from = &peer->remote, .request = "SASL", .now_ns = broker->now.mono_ns};
    peer->login = rj_access_log_in(plant->access, &caller, rj_slice_of_text(account),
                                   rj_slice_of_text(secret));
}

static bool is_refused(struct rj_test_peer *admin, const struct rj_row *row, const char *account,
                       const char *secret)
{
    struct rj_test_kafka *client = rj_test_kafka_connect(admin->broker);
    if (account != NULL) {
        log_in(admin->broker, account, secret);
    }
    int error = sample_of(row)->ask(client);
    rj_test_client_break(client->peer->client);
    rj_test_kafka_destroy(client);
    return error == CLOSED || error == RJ_KAFKA_TOPIC_AUTHORIZATION_FAILED;
}

const struct rj_prober rj_kafka_prober = {
    .protocol = &rj_kafka_protocol,
    .configure = rj_test_kafka_listen,
    .needs = needs,
    .is_refused = is_refused,
};

/* The administration of topics and configs. */
#include <stdio.h>

#include "tests/dataplane/kafka/support.h"
#include "tests/support/test_kafka_asks.h"

#define WISH(name, ...) ((struct rj_kafka_new_topic){RJ_LITERAL(name), .partitions = __VA_ARGS__})

static int create(struct rj_kafka_new_topic topic, const char *config)
{
    topic.replicas = (int16_t)(topic.replicas != 0 ? topic.replicas : -1);
    return rj_test_create_topic(client, topic, config, false);
}

static int amend(const char *name, const char *config)
{
    return rj_test_alter_config(client, RJ_KAFKA_INCREMENTAL_ALTER_CONFIGS, name, config);
}

static void assert_config(const char *name, const char *key, const char *value, int source)
{
    struct rj_kafka_described_config config;
    assert_int_equal(rj_test_describe_config(client, name, key, &config), RJ_KAFKA_OK);
    assert_true(rj_slice_equal(config.value, rj_slice_of_text(value)));
    assert_int_equal(config.source, source);
}

/* -1 if there is no such topic. */
static int64_t partitions_of(const char *stored_name)
{
    const struct rj_object *topic =
        rj_catalog_find(rj_store_catalog(broker->store), RJ_TOPIC, rj_slice_of_text(stored_name));
    return topic != NULL ? (int64_t)topic->is.topic.write_queues : -1;
}

static void a_topic_is_made_changed_and_deleted_in_every_version(void **state)
{
    start(state);
    for (rj_test_kafka_version = 0; rj_test_kafka_version <= 4; rj_test_kafka_version++) {
        assert_int_equal(create(WISH("eu.orders", 3), "retention.ms=-1"), RJ_KAFKA_OK);
        assert_int_equal(create(WISH("eu.orders", 3), NULL), RJ_KAFKA_TOPIC_ALREADY_EXISTS);
        assert_int_equal(rj_test_grow_topic(client, "eu.orders", 3), RJ_KAFKA_INVALID_PARTITIONS);
        assert_int_equal(rj_test_grow_topic(client, "eu.orders", 5), RJ_KAFKA_OK);
        assert_int_equal(partitions_of("eu|orders"), 5);
        assert_int_equal(amend("eu.orders", "max.message.bytes= 500"), RJ_KAFKA_OK);
        assert_config("eu.orders", "retention.ms", "-1", RJ_KAFKA_FROM_TOPIC);
        assert_config("eu.orders", "max.message.bytes", "500", RJ_KAFKA_FROM_TOPIC);
        assert_int_equal(
            rj_test_alter_config(client, RJ_KAFKA_ALTER_CONFIGS, "eu.orders", "retention.ms=9"),
            RJ_KAFKA_OK);
        assert_config("eu.orders", "max.message.bytes", "4194304", RJ_KAFKA_FROM_DEFAULT);

        rj_test_kafka_produce(client, "eu.orders", 1, BATCH(2));
        assert_int_equal(await_outcome(), 0);
        assert_int_equal(rj_test_delete_topic(client, "eu.orders"), RJ_KAFKA_OK);
        assert_int_equal(rj_test_delete_topic(client, "eu.orders"),
                         RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    }
    rj_test_kafka_version = RJ_TEST_NEWEST;
}

static void what_cannot_be_honoured_is_refused_and_creates_nothing(void **state)
{
    static const char *const configs[] = {
        "cleanup.policy=compact",   "cleanup.policy=delete,compact",
        "min.insync.replicas=2",    "segment.ms=1",
        "retention.ms=soon",        "retention.ms=-2",
        "max.message.bytes=4194305"};
    start(state);
    for (size_t i = 0; i < RJ_COUNT_OF(configs); i++) {
        assert_int_equal(create(WISH("t", 1), configs[i]), RJ_KAFKA_INVALID_CONFIG);
        assert_int_equal(amend(TOPIC, configs[i]), RJ_KAFKA_INVALID_CONFIG);
    }
    assert_int_equal(create(WISH("t", 0), NULL), RJ_KAFKA_INVALID_PARTITIONS);
    assert_int_equal(create(WISH("t", 65537), NULL), RJ_KAFKA_INVALID_PARTITIONS);
    assert_int_equal(create(WISH("t", 1, .replicas = 3), NULL),
                     RJ_KAFKA_INVALID_REPLICATION_FACTOR);
    assert_int_equal(create(WISH("t", -1, .placements.count = 3), NULL),
                     RJ_KAFKA_INVALID_REPLICA_ASSIGNMENT);
    assert_int_equal(create(WISH("a/b", 1), NULL), RJ_KAFKA_INVALID_TOPIC);
    assert_int_equal(rj_test_delete_topic(client, "TBW102"), RJ_KAFKA_INVALID_TOPIC);
    assert_int_equal(rj_test_create_topic(client, WISH("t", 1, .replicas = 1), NULL, true),
                     RJ_KAFKA_OK);
    assert_int_equal(partitions_of("t"), -1);
    assert_int_equal(create(WISH("t", -1, .placements.count = 2), "cleanup.policy=delete"),
                     RJ_KAFKA_OK);
    assert_int_equal(partitions_of("t"), 2);
}

static void of_many_wishes_for_a_name_one_is_granted(void **state)
{
    start(state);
    struct rj_kafka_writer *writer = rj_test_kafka_ask(client, RJ_KAFKA_CREATE_TOPICS);
    RJ_KAFKA_PUT(writer, create_topics_request, .topics.count = 200);
    for (int32_t i = 0; i < 200; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "t%d", i / 2);
        RJ_KAFKA_PUT(writer, new_topic, rj_slice_of_text(name), 1 + i % 2, .replicas = 1);
    }
    struct rj_kafka_topic_results results;
    assert_true(RJ_TEST_KAFKA_AWAIT(client, topic_results, &results));
    for (int32_t i = 0; i < 200; i++) {
        struct rj_kafka_topic_result result;
        assert_true(RJ_KAFKA_NEXT(&results.topics, topic_result, &result));
        assert_int_equal(result.error, i % 2 == 0 ? RJ_KAFKA_OK : RJ_KAFKA_TOPIC_ALREADY_EXISTS);
    }
    assert_int_equal(partitions_of("t99"), 1);
}

static void a_topic_limits_its_batches(void **state)
{
    start(state);
    assert_int_equal(amend(TOPIC, "max.message.bytes=1000"), RJ_KAFKA_OK);
    assert_reply(rj_test_ask(peer, rj_java_create_topic(TOPIC, 6)), SUCCESS);
    assert_int_equal(produce(BATCH(1, .value_bytes = 1000)), -RJ_KAFKA_MESSAGE_TOO_LARGE);
    assert_int_equal(produce(BATCH(1, .value_bytes = 800)), 0);
    assert_int_equal(amend(TOPIC, "max.message.bytes"), RJ_KAFKA_OK);
    assert_int_equal(produce(BATCH(1, .value_bytes = 1000)), 1);
}

static void a_topic_keeps_its_messages_for_longer_or_shorter_than_the_store(void **state)
{
    ((struct rj_test_broker *)*state)->store_settings.retention_ms = 100000;
    start(state);
    assert_int_equal(amend(TOPIC, "retention.ms=200000"), RJ_KAFKA_OK);
    assert_int_equal(produce(BATCH(2)), 0);
    bury();
    rj_test_broker_run_for(broker, 150000);
    reopen();
    assert_int_equal(offset_at(-2).offset, 0);
    assert_reply(rj_test_ask(peer, rj_java_pull(GROUP, TOPIC, 0, 0, 0)), SUCCESS);
    rj_test_broker_run_for(broker, 90000);
    assert_int_equal(offset_at(-2).offset, 2);

    assert_int_equal(amend(TOPIC, "retention.ms=40000"), RJ_KAFKA_OK);
    assert_int_equal(produce(BATCH(2)), 2);
    rj_test_broker_run_for(broker, 39000);
    assert_int_equal(produce(BATCH(2)), 4);
    assert_int_equal(offset_at(-2).offset, 2);
    rj_test_broker_run_for(broker, 35000);
    assert_int_equal(offset_at(-2).offset, 4);
}

static char changed[128];

static void list(struct rj_config_service *service, struct rj_builder *out)
{
    (void)service;
    rj_builder_printf(out, "store.sync=always\nflushDiskType=SYNC_FLUSH\n");
}

static enum rj_err change(struct rj_config_service *service, struct rj_slice lines,
                          struct rj_builder *problem)
{
    (void)service;
    (void)snprintf(changed, sizeof changed, "%.*s", RJ_SLICE_ARGS(lines));
    rj_builder_printf(problem, "no");
    return strstr(changed, "dir") != NULL ? RJ_ERR_DENIED : RJ_OK;
}

static void the_broker_is_configured_through_the_control_plane(void **state)
{
    static struct rj_config_service service = {.list = list, .change = change};
    ((struct rj_test_broker *)*state)->settings.config = &service;
    start(state);
    assert_config("1", "store.sync", "always", RJ_KAFKA_FROM_BROKER);
    assert_config("1", "num.partitions", "1", RJ_KAFKA_FROM_BROKER);
    assert_int_equal(amend("1", "log.retention.ms=5000"), RJ_KAFKA_OK);
    assert_int_equal(amend("1", "store.retention=1h\nbroker.max_topics=1"),
                     RJ_KAFKA_INVALID_CONFIG);
    assert_int_equal(amend("2", "store.retention=1h"), RJ_KAFKA_INVALID_REQUEST);
    assert_string_equal(changed, "store.retention=5000ms\n");
    assert_int_equal(rj_test_alter_config(client, RJ_KAFKA_ALTER_CONFIGS, "1", "store.dir=x"),
                     RJ_KAFKA_INVALID_CONFIG);
}

static void long_lists_that_wait_for_the_disk_take_bounded_memory(void **state)
{
    enum {
        TOPICS = 16384
    };
    start(state);
    rj_test_disk_stall(broker->disk, true);
    for (unsigned i = 0; i < 8; i++) {
        connect_client();
        struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_DELETE_TOPICS, 4);
        RJ_KAFKA_PUT(writer, delete_topics_request, .topics.count = TOPICS);
        for (unsigned n = 0; n < TOPICS; n++) {
            RJ_KAFKA_PUT(writer, string, n == 0 ? RJ_LITERAL(TOPIC) : RJ_LITERAL(""));
        }
        rj_test_kafka_send(client);
        rj_test_broker_settle(broker);
    }
    assert_in_range(metric("ramjet_requests_in_flight"), 1, 4);
    rj_test_disk_stall(broker->disk, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(a_topic_is_made_changed_and_deleted_in_every_version),
        ON_PLAN(what_cannot_be_honoured_is_refused_and_creates_nothing, "idw"),
        ON_PLAN(of_many_wishes_for_a_name_one_is_granted, "id id w"),
        ON_PLAN(a_topic_limits_its_batches, "idw"),
        ON_PLAN(a_topic_keeps_its_messages_for_longer_or_shorter_than_the_store, "id id w"),
        ON_PLAN(the_broker_is_configured_through_the_control_plane, "i i d d dw"),
        ON_PLAN(long_lists_that_wait_for_the_disk_take_bounded_memory, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

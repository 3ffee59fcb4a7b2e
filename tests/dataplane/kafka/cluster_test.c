/* What clients see of a cluster as its brokers, topics and reports change. */
#include "tests/dataplane/kafka/cluster.h"

#define LOST (-RJ_KAFKA_NOT_LEADER_OR_FOLLOWER)

/* The offset, or the error negated. */
static int64_t produce(struct member *member, unsigned partition)
{
    rj_test_kafka_produce(member->client, TOPIC, UINT64_C(1) << partition,
                          (struct rj_test_batch){.count = 1});
    struct rj_kafka_array partitions = rj_test_kafka_produced(member->client);
    struct rj_kafka_produced_partition produced;
    assert_true(RJ_KAFKA_NEXT(&partitions, produced_partition, &produced));
    return produced.error != 0 ? -produced.error : produced.base_offset;
}

/* 1 if the partition has records, 0 if not, or the error negated. */
static int64_t fetch(struct member *member, int32_t partition)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(member->client, RJ_KAFKA_FETCH, 12);
    RJ_KAFKA_PUT(writer, fetch_request, .max_bytes = 9999, .session_epoch = -1, .topics.count = 1);
    RJ_KAFKA_PUT(writer, fetch_topic, .name = RJ_LITERAL(TOPIC), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, fetch_partition, .index = partition, .max_bytes = 9999);
    struct rj_kafka_fetch_response response;
    struct rj_kafka_fetched_topic topic;
    struct rj_kafka_fetched_partition fetched;
    assert_true(RJ_TEST_KAFKA_AWAIT(member->client, fetch_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, fetched_topic, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &fetched));
    return fetched.error != 0 ? -fetched.error : fetched.records.len > 0;
}

static int32_t coordinator_at(struct member *member)
{
    RJ_KAFKA_PUT(rj_test_kafka_begin(member->client, RJ_KAFKA_FIND_COORDINATOR, 3),
                 find_coordinator_request, .key = RJ_LITERAL(GROUP));
    struct rj_kafka_find_coordinator_response found;
    assert_true(RJ_TEST_KAFKA_AWAIT(member->client, find_coordinator_response, &found));
    assert_true(found.error != 0 || rj_slice_equal(found.host, RJ_LITERAL("10.0.0.1")));
    return found.error != 0 ? -found.error : found.node;
}

static int16_t commit(struct member *member, int32_t partition, int64_t offset)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(member->client, RJ_KAFKA_OFFSET_COMMIT, 8);
    RJ_KAFKA_PUT(writer, commit_request, .group = RJ_LITERAL(GROUP), .generation = -1,
                 .topics.count = 1);
    RJ_KAFKA_PUT(writer, commit_topic, .name = RJ_LITERAL(TOPIC), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, commit_partition, .index = partition, .offset = offset);
    struct rj_kafka_commit_response response;
    struct rj_kafka_topic_errors topic;
    struct rj_kafka_partition_error outcome;
    assert_true(RJ_TEST_KAFKA_AWAIT(member->client, commit_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, topic_errors, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, partition_error, &outcome));
    return outcome.error;
}

static int16_t ask_offsets(bool by_name, struct rj_builder *out)
{
    uint8_t numbers[8 * sizeof(int32_t)];
    for (uint32_t i = 0; i < 8; i++) {
        rj_store_be32(numbers + i * sizeof(int32_t), i);
    }
    struct rj_kafka_writer *writer = rj_test_kafka_begin(a->client, RJ_KAFKA_OFFSET_FETCH, 7);
    RJ_KAFKA_PUT(writer, offset_fetch_request, .group = RJ_LITERAL(GROUP),
                 .topics.count = by_name ? 1 : RJ_KAFKA_NULL);
    if (by_name) {
        RJ_KAFKA_PUT(writer, topic_partitions, .name = RJ_LITERAL(TOPIC),
                     .partitions = {numbers, sizeof numbers});
    }
    struct rj_kafka_offset_fetch_response response;
    struct rj_kafka_topic_offsets topic;
    assert_true(RJ_TEST_KAFKA_AWAIT(a->client, offset_fetch_response, &response));
    assert_true(response.topics.count <= 1);
    while (RJ_KAFKA_NEXT(&response.topics, topic_offsets, &topic)) {
        assert_true(rj_slice_equal(topic.name, RJ_LITERAL(TOPIC)));
        for (struct rj_kafka_partition_offset one;
             RJ_KAFKA_NEXT(&topic.partitions, partition_offset, &one);) {
            if (one.offset >= 0) {
                rj_builder_printf(out, "%d@%d ", one.index, (int)one.offset);
            }
        }
    }
    rj_builder_u8(out, 0);
    return response.error;
}

/* The group's offsets, as "PARTITION@OFFSET ", which are the same when asked for by name. */
static const char *offsets(void)
{
    static char texts[2][128];
    for (int i = 0; i < 2; i++) {
        struct rj_builder out = rj_builder_over(texts[i], sizeof texts[i]);
        assert_int_equal(ask_offsets(i == 1, &out), RJ_KAFKA_OK);
    }
    assert_string_equal(texts[0], texts[1]);
    return texts[0];
}

static void offsets_are_not_called_missing_while_a_topic_has_no_table(void **state)
{
    (void)state;
    report(a);
    set_queues(a, 2);
    report(a);
    assert_int_equal(commit(a, 0, 0), RJ_KAFKA_OK);
    set_queues(a, 0);
    report(a);
    set_queues(a, 2);
    char text[128];
    struct rj_builder out = rj_builder_over(text, sizeof text);
    assert_int_equal(ask_offsets(true, &out), RJ_KAFKA_COORDINATOR_LOAD_IN_PROGRESS);
    report(a);
    assert_string_equal(offsets(), "");
}

static void every_broker_shows_the_same_cluster_and_serves_only_its_own_partitions(void **state)
{
    (void)state;
    spread();
    assert_all_show(ALL_UP "11222");
    assert_int_equal(produce(b, 3), 0);
    assert_int_equal(max_offset_of(b->peer, 1), 1);
    assert_int_equal(fetch(b, 3), 1);
    assert_int_equal(fetch(b, 2), 0);
    assert_int_equal(produce(a, 1), 0);
    assert_int_equal(max_offset_of(a->peer, 1), 1);

    assert_int_equal(produce(b, 1), LOST);
    assert_int_equal(produce(a, 2), LOST);
    assert_int_equal(produce(c, 0), LOST);
    assert_int_equal(fetch(b, 1), LOST);
    assert_int_equal(fetch(c, 3), LOST);
    assert_int_equal(produce(b, 5), -RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    assert_int_equal(max_offset_of(b->peer, 1), 1);
}

static void a_client_is_given_the_addresses_of_the_listener_that_it_came_by(void **state)
{
    (void)state;
    spread();
    set_queues(c, 1);
    converge();
    b->client->peer = rj_test_connect_to(b->broker, OUTSIDE_PORT, "198.51.100.1:5");
    assert_string_equal(picture(b->client, false), "1*=192.0.2.1 2=192.0.2.2 | 11222-");
}

static void partitions_keep_their_numbers_as_queues_and_brokers_come_and_go(void **state)
{
    (void)state;
    spread();
    set_queues(c, 1);
    report(c);
    set_queues(a, 3);
    set_queues(b, 1);
    assert_int_equal(produce(b, 4), LOST);
    converge();
    assert_all_show(ALL_UP "112--31");
    set_queues(b, 4);
    converge();
    for (size_t i = 0; i < RJ_COUNT_OF(members); i++) {
        crash_and_reopen(&members[i]);
    }
    assert_all_show(ALL_UP "11222312");
    assert_int_equal(produce(b, 7), 0);
    assert_int_equal(max_offset_of(b->peer, 3), 1);
    converge();
    assert_all_show(ALL_UP "11222312");
}

static void a_broker_that_is_down_leaves_its_partitions_without_a_leader(void **state)
{
    (void)state;
    spread();
    rj_test_broker_run_for(a->broker, 5001);
    report(c);
    report(a);
    report(c);
    assert_string_equal(picture(c->client, false), "1*=10.0.0.1 3=10.0.0.3 | 11---");
    converge();
    assert_all_show(ALL_UP "11222");
    assert_reply(send_report(b, a, false), SUCCESS);
    assert_string_equal(picture(a->client, false), "1*=10.0.0.1 3=10.0.0.3 | 11---");

    b->broker->dataplane->plant.kafka->cluster.controller_is_lost = true;
    assert_string_equal(picture(b->client, false), "2=10.0.0.2 3=10.0.0.3 | --222");
    assert_int_equal(coordinator_at(b), -RJ_KAFKA_COORDINATOR_NOT_AVAILABLE);
    assert_int_equal(produce(b, 2), 0);
}

static void the_controller_keeps_offsets_for_every_partition_across_a_crash(void **state)
{
    (void)state;
    a->broker->store_settings.retention_ms = 60000;
    crash_and_reopen(a);
    spread();
    set_queues(a, 3);
    converge();
    for (size_t i = 0; i < RJ_COUNT_OF(members); i++) {
        assert_int_equal(coordinator_at(&members[i]), 1);
    }
    assert_int_equal(commit(b, 2, 1), RJ_KAFKA_NOT_COORDINATOR);
    assert_int_equal(commit(a, 6, 1), RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    for (int32_t i = 0; i < 6; i++) {
        assert_int_equal(commit(a, i, 10 + i), RJ_KAFKA_OK);
    }
    crash_and_reopen(a);
    assert_string_equal(offsets(), "0@10 1@11 2@12 3@13 4@14 5@15 ");

    /* Enough to checkpoint, and to trim the segment in which all that was written. */
    for (unsigned i = 0; i < 12; i++) {
        assert_reply(rj_test_ask(a->peer, rj_java_send("Filler", 0, body_of(3 * RJ_MIB), "")),
                     SUCCESS);
    }
    rj_test_broker_run_for(a->broker, 70000);
    struct rj_test_request start =
        rj_test_request(RJ_REQUEST_GET_MIN_OFFSET, "topic=Filler queueId=0");
    assert_true(rj_test_number(rj_test_ask(a->peer, start), "offset") > 0);
    close_member(a);
    open_member(a);
    assert_string_equal(offsets(), "0@10 1@11 2@12 3@13 4@14 5@15 ");
    assert_string_equal(picture(a->client, false), ALL_UP "112221");
}

static void offsets_end_with_their_queues_and_numbers_with_the_whole_topic(void **state)
{
    (void)state;
    spread();
    assert_int_equal(commit(a, 0, 7), RJ_KAFKA_OK);
    assert_int_equal(commit(a, 2, 8), RJ_KAFKA_OK);
    set_queues(b, 0);
    set_queues(b, 3);
    assert_int_equal(produce(b, 2), LOST);
    converge();
    assert_all_show(ALL_UP "11222");
    assert_string_equal(offsets(), "0@7 ");

    set_queues(a, 0);
    converge();
    assert_all_show(ALL_UP "--222");
    assert_int_equal(commit(a, 2, 9), RJ_KAFKA_OK);
    assert_string_equal(offsets(), "2@9 ");
    set_queues(b, 0);
    converge();
    assert_all_show(ALL_UP "error 3");
    assert_int_equal(rj_store_catalog(a->broker->store)->by_name[RJ_CHART].count, 3);

    set_queues(c, 1);
    assert_string_equal(picture(c->client, false), ALL_UP "error 5");
    assert_int_equal(produce(c, 0), LOST);
    converge();
    assert_all_show(ALL_UP "3");
    assert_string_equal(offsets(), "");
}

static void a_topic_that_is_asked_for_on_every_broker_is_created_once(void **state)
{
    (void)state;
    converge();
    for (size_t i = 0; i < RJ_COUNT_OF(members); i++) {
        assert_string_equal(picture(members[i].client, true), ALL_UP "error 5");
    }
    report(b);
    converge();
    assert_all_show(ALL_UP "11");
}

static int16_t await_result(struct member *member)
{
    struct rj_kafka_topic_results response;
    struct rj_kafka_topic_result result;
    assert_true(RJ_TEST_KAFKA_AWAIT(member->client, topic_results, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, topic_result, &result));
    return result.error;
}

/* With one partition, and a retention.ms of 1234. */
static int16_t create_topic(struct member *member)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(member->client, RJ_KAFKA_CREATE_TOPICS, 4);
    RJ_KAFKA_PUT(writer, create_topics_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, new_topic, .name = RJ_LITERAL(TOPIC), .partitions = 1, .replicas = 1,
                 .settings.count = 1);
    RJ_KAFKA_PUT(writer, setting, .name = RJ_LITERAL("retention.ms"), .value = RJ_LITERAL("1234"));
    return await_result(member);
}

static int16_t grow_topic(struct member *member, int32_t partitions)
{
    struct rj_kafka_writer *writer =
        rj_test_kafka_begin(member->client, RJ_KAFKA_CREATE_PARTITIONS, 3);
    RJ_KAFKA_PUT(writer, create_partitions_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, grown_topic, .name = RJ_LITERAL(TOPIC), .partitions = partitions);
    return await_result(member);
}

static int16_t delete_topic(struct member *member)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(member->client, RJ_KAFKA_DELETE_TOPICS, 4);
    RJ_KAFKA_PUT(writer, delete_topics_request, .topics.count = 1);
    RJ_KAFKA_PUT(writer, string, .value = RJ_LITERAL(TOPIC));
    struct rj_kafka_delete_topics_response response;
    struct rj_kafka_deleted_topic deleted;
    assert_true(RJ_TEST_KAFKA_AWAIT(member->client, delete_topics_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, deleted_topic, &deleted));
    return deleted.error;
}

static bool has_config(struct member *member, int8_t type, const char *name, const char *key,
                       const char *value)
{
    struct rj_kafka_writer *writer =
        rj_test_kafka_begin(member->client, RJ_KAFKA_DESCRIBE_CONFIGS, 4);
    RJ_KAFKA_PUT(writer, describe_configs_request, .resources.count = 1);
    RJ_KAFKA_PUT(writer, asked_resource, .type = type, .name = rj_slice_of_text(name),
                 .keys.count = 1);
    RJ_KAFKA_PUT(writer, string, .value = rj_slice_of_text(key));
    struct rj_kafka_describe_configs_response response;
    struct rj_kafka_described_resource resource;
    struct rj_kafka_described_config config;
    assert_true(RJ_TEST_KAFKA_AWAIT(member->client, describe_configs_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.resources, described_resource, &resource));
    return RJ_KAFKA_NEXT(&resource.configs, described_config, &config) &&
           rj_slice_equal(config.value, rj_slice_of_text(value));
}

static void administration_counts_every_brokers_partitions_and_changes_only_its_own(void **state)
{
    (void)state;
    converge();
    assert_int_equal(create_topic(b), RJ_KAFKA_NOT_CONTROLLER);
    assert_int_equal(create_topic(a), RJ_KAFKA_OK);
    assert_int_equal(grow_topic(a, 4), RJ_KAFKA_OK);
    converge();
    assert_all_show(ALL_UP "1111");
    assert_true(has_config(c, RJ_KAFKA_TOPIC_RESOURCE, TOPIC, "retention.ms", "1234"));
    assert_true(has_config(c, RJ_KAFKA_BROKER_RESOURCE, "3", "broker.id", "3"));

    /* All before the table has heard of any. */
    assert_int_equal(delete_topic(a), RJ_KAFKA_OK);
    assert_int_equal(create_topic(a), RJ_KAFKA_OK);
    assert_int_equal(grow_topic(a, 2), RJ_KAFKA_OK);
    converge();
    set_queues(b, 2);
    converge();
    assert_int_equal(grow_topic(b, 5), RJ_KAFKA_NOT_CONTROLLER);
    assert_int_equal(grow_topic(a, 4), RJ_KAFKA_INVALID_PARTITIONS);
    assert_int_equal(grow_topic(a, 5), RJ_KAFKA_OK);
    assert_int_equal(delete_topic(a), RJ_KAFKA_POLICY_VIOLATION);
    converge();
    assert_all_show(ALL_UP "11221");

    set_queues(a, 0);
    assert_int_equal(create_topic(a), RJ_KAFKA_TOPIC_ALREADY_EXISTS);
    assert_int_equal(grow_topic(a, 9), RJ_KAFKA_POLICY_VIOLATION);
}

static void more_topics_than_a_report_holds_are_charted_in_a_few_rounds(void **state)
{
    (void)state;
    for (int i = 0; i < RJ_KAFKA_MAX_REPORT_ITEMS + 9; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "t%d", i);
        (void)rj_test_post(b->peer, rj_java_create_topic(name, 1));
    }
    rj_test_broker_run_for(b->broker, 1000);
    converge();
    assert_int_equal(rj_store_catalog(c->broker->store)->by_name[RJ_CHART].count,
                     3 + RJ_KAFKA_MAX_REPORT_ITEMS + 9);
    assert_int_equal(rj_command_body(send_report(b, a, true)).len, sizeof(uint64_t));
}

static void producer_ids_differ_between_brokers_with_the_same_clock(void **state)
{
    (void)state;
    struct rj_kafka_init_producer_response given[2];
    for (size_t i = 0; i < 2; i++) {
        RJ_KAFKA_PUT(rj_test_kafka_begin(members[i].client, RJ_KAFKA_INIT_PRODUCER_ID, 4),
                     init_producer_request, 0);
        assert_true(RJ_TEST_KAFKA_AWAIT(members[i].client, init_producer_response, &given[i]));
    }
    assert_int_equal(a->broker->now.mono_ns, b->broker->now.mono_ns);
    assert_int_not_equal(given[0].producer_id, given[1].producer_id);
}

#define assert_refused(reply, why) assert_true(rj_test_mentions(reply, why))

static void a_broker_that_does_not_belong_is_refused_rather_than_guessed_at(void **state)
{
    set_queues(b, 1);
    assert_int_equal(produce(b, 0), LOST);
    assert_false(ask_metadata(b->client, false, &(struct rj_kafka_metadata_response){0}));
    assert_reported("yet to join");
    assert_refused(send_report(b, a, true), "still starting");
    converge();
    assert_refused(send_report(c, b, true), "does not name it");
    assert_refused(send_report(a, a, true), "has this broker.name");

    struct rj_broker_settings *settings = &c->broker->dataplane->plant.settings.broker;
    strcpy(settings->name, "broker-b");
    assert_refused(send_report(c, a, true), "has this broker.name");
    strcpy(settings->cluster, "Other");
    assert_refused(send_report(c, a, true), "another broker.cluster");

    close_member(a);
    rj_test_broker_destroy(a->broker);
    create_member(a, *state);
    report(a);
    assert_refused(send_report(b, a, true), "its store is not the one");
}

static void a_store_leaves_its_cluster_only_when_told_to(void **state)
{
    (void)state;
    spread();
    close_member(b);
    struct rj_dataplane_settings *settings = &b->broker->settings;
    settings->kafka.controller[0] = '\0';
    settings->kafka.leaves_cluster = true;
    open_member(b);
    struct rj_plant *plant = &b->broker->dataplane->plant;
    struct rj_kafka_cluster probe = {0};
    plant->settings.kafka.leaves_cluster = false;
    assert_int_equal(rj_kafka_cluster_init(&probe, plant), RJ_ERR_INVALID);
    assert_reported("belongs to the Kafka cluster of broker-a");
    rj_kafka_cluster_fini(&probe);

    assert_string_equal(complete(b, rj_kafka_chart_adopt(plant, RJ_LITERAL(""))), "");
    settings->kafka.leaves_cluster = false;
    crash_and_reopen(b);
    assert_string_equal(picture(b->client, false), "1*=10.0.0.2 | 111");
}

static void reports_and_answers_that_are_cut_short_change_nothing(void **state)
{
    (void)state;
    spread();
    struct rj_plant *plant = &c->broker->dataplane->plant;
    c->reporter.version = 0;
    struct rj_slice answer = rj_command_body(send_report(c, a, true));
    assert_string_equal(
        complete(c, rj_kafka_chart_adopt(plant, rj_slice_of(answer.data, answer.len - 1))),
        "its answer is malformed");
    set_queues(c, 1);
    struct rj_builder whole = rj_builder_growing();
    rj_kafka_report_compose(plant, &c->reporter, true, &whole);
    size_t items_at = whole.len - (1 + strlen(TOPIC) + 28);
    for (size_t len = 0; len < whole.len; len++) {
        const struct rj_command *reply = ask_with(a, rj_slice_of(whole.data, len));
        assert_int_equal(rj_test_mentions(reply, "malformed"), len != items_at);
    }
    rj_builder_fini(&whole);
    assert_string_equal(picture(a->client, false), ALL_UP "11222");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(every_broker_shows_the_same_cluster_and_serves_only_its_own_partitions, "id id w"),
        ON(a_client_is_given_the_addresses_of_the_listener_that_it_came_by, "idw"),
        ON(partitions_keep_their_numbers_as_queues_and_brokers_come_and_go, "idw"),
        ON(a_broker_that_is_down_leaves_its_partitions_without_a_leader, "idw"),
        ON(the_controller_keeps_offsets_for_every_partition_across_a_crash, "id id w"),
        ON(offsets_are_not_called_missing_while_a_topic_has_no_table, "idw"),
        ON(offsets_end_with_their_queues_and_numbers_with_the_whole_topic, "id id w"),
        ON(a_topic_that_is_asked_for_on_every_broker_is_created_once, "id id w"),
        ON(administration_counts_every_brokers_partitions_and_changes_only_its_own, "idw"),
        ON(more_topics_than_a_report_holds_are_charted_in_a_few_rounds, "idw"),
        ON(producer_ids_differ_between_brokers_with_the_same_clock, "idw"),
        ON(a_store_leaves_its_cluster_only_when_told_to, "idw"),
        ON(reports_and_answers_that_are_cut_short_change_nothing, "idw"),
        ON(a_broker_that_does_not_belong_is_refused_rather_than_guessed_at, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

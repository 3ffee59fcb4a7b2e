/* Three brokers as one Kafka cluster. The test carries their reports, as the liaison does. */
#pragma once
#include <stdio.h>

#include "codec/rocketmq/codes.h"
#include "dataplane/kafka/cluster/exchange.h"
#include "dataplane/kafka/state.h"
#include "tests/dataplane/plans.h"
#include "tests/support/test_kafka.h"

#define OUTSIDE_PORT 9093

static struct member {
    struct rj_test_broker *broker;
    struct rj_test_peer *peer;
    struct rj_test_kafka *client;
    struct rj_kafka_reporter reporter;
} members[3];

static struct member *const a = &members[0];
static struct member *const b = &members[1];
static struct member *const c = &members[2];

static inline void open_member(struct member *member)
{
    rj_test_broker_start(member->broker);
    member->peer = rj_test_connect(member->broker);
    member->client = rj_test_kafka_connect(member->broker);
    member->reporter = (struct rj_kafka_reporter){0};
}

static inline void close_member(struct member *member)
{
    rj_test_kafka_destroy(member->client);
    rj_test_broker_close(member->broker);
}

static inline void crash_and_reopen(struct member *member)
{
    rj_test_disk_power_cut(member->broker->disk);
    close_member(member);
    open_member(member);
}

/* Broker N is at 10.0.0.N. The first two also listen for clients outside, at 192.0.2.N. */
static inline void create_member(struct member *member, const char *plan)
{
    static uint64_t created;
    uint8_t number = (uint8_t)(member - members + 1);
    member->broker = rj_test_broker_create(rj_test_setting("RJ_TEST_SEED", 1) + created++, plan);
    struct rj_dataplane_settings *settings = &member->broker->settings;
    rj_test_kafka_listen(member->broker);
    struct rj_listener_settings *inside = &settings->listeners[settings->listener_count - 1];
    inside->broker = (struct rj_address){{10, 0, 0, number}, RJ_TEST_KAFKA_PORT, 4};
    strcpy(inside->name, "kafka");
    if (member != c) {
        struct rj_listener_settings *outside = &settings->listeners[settings->listener_count++];
        *outside = *inside;
        outside->bind.port = OUTSIDE_PORT;
        outside->broker = (struct rj_address){{192, 0, 2, number}, OUTSIDE_PORT, 4};
        strcpy(outside->name, "outside");
    }
    (void)snprintf(settings->broker.name, sizeof settings->broker.name, "broker-%c",
                   'a' + number - 1);
    strcpy(settings->kafka.controller, "broker-a");
    settings->kafka.default_partitions = 2;
    open_member(member);
}

static inline int setup(void **state)
{
    for (size_t i = 0; i < RJ_COUNT_OF(members); i++) {
        create_member(&members[i], *state);
    }
    return 0;
}

static inline int teardown(void **state)
{
    (void)state;
    int result = 0;
    for (size_t i = 0; i < RJ_COUNT_OF(members); i++) {
        rj_test_kafka_destroy(members[i].client);
        result |= plan_teardown((void **)&members[i].broker);
    }
    return result;
}

static inline bool has_ended(void *errand)
{
    return !((struct rj_errand *)errand)->running;
}

static inline const char *complete(struct member *member, struct rj_errand *errand)
{
    assert_true(rj_test_broker_run_until(member->broker, has_ended, errand, 5000));
    const char *problem = rj_kafka_errand_outcome(errand, &member->reporter);
    rj_errand_release(errand);
    return problem != NULL ? problem : "";
}

static inline const struct rj_command *ask_with(struct member *to, struct rj_slice report)
{
    struct rj_test_request request = rj_test_request(RJ_REQUEST_KAFKA_REPORT, "%s", "");
    request.body = report;
    return rj_test_ask(to->peer, request);
}

static inline const struct rj_command *send_report(struct member *from, struct member *to, bool up)
{
    struct rj_builder report = rj_builder_growing();
    rj_kafka_report_compose(&from->broker->dataplane->plant, &from->reporter, up, &report);
    const struct rj_command *reply = ask_with(to, rj_builder_slice(&report));
    rj_builder_fini(&report);
    return reply;
}

static inline void report(struct member *member)
{
    struct rj_plant *plant = &member->broker->dataplane->plant;
    struct rj_errand *errand = NULL;
    if (member == a) {
        struct rj_builder own = rj_builder_growing();
        rj_kafka_report_compose(plant, &a->reporter, true, &own);
        errand = rj_kafka_report_to_self(plant, rj_builder_slice(&own));
        rj_builder_fini(&own);
    } else {
        const struct rj_command *reply = send_report(member, a, true);
        assert_reply(reply, SUCCESS);
        errand = rj_kafka_chart_adopt(plant, rj_command_body(reply));
    }
    assert_string_equal(complete(member, errand), "");
    rj_test_broker_settle(member->broker);
}

static inline void converge(void)
{
    for (size_t i = 0; i < 2 * RJ_COUNT_OF(members); i++) {
        report(&members[i % RJ_COUNT_OF(members)]);
    }
}

/* With 0 it deletes the topic. */
static inline void set_queues(struct member *member, int count)
{
    assert_reply(
        rj_test_ask(member->peer,
                    count > 0 ? rj_java_create_topic(TOPIC, count)
                              : rj_test_request(RJ_REQUEST_DELETE_TOPIC_IN_BROKER, "topic=" TOPIC)),
        SUCCESS);
}

/* Partitions 0 and 1 are on a, and 2 to 4 on b. */
static inline void spread(void)
{
    report(a);
    set_queues(a, 2);
    set_queues(b, 3);
    report(b); /* Before the controller has reported its own queues. */
    converge();
}

static inline bool ask_metadata(struct rj_test_kafka *client, bool creates,
                                struct rj_kafka_metadata_response *response)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_METADATA, 9);
    RJ_KAFKA_PUT(writer, metadata_request, .topics.count = 1, .may_create = creates);
    RJ_KAFKA_PUT(writer, named, .name = RJ_LITERAL(TOPIC));
    return RJ_TEST_KAFKA_AWAIT(client, metadata_response, response);
}

/* As "1*=10.0.0.1 2=10.0.0.2 | 12-": the brokers, with a star on the controller, and then each
 * partition's leader or the topic's error. */
static inline const char *picture(struct rj_test_kafka *client, bool creates)
{
    static char text[256];
    struct rj_builder out = rj_builder_over(text, sizeof text);
    struct rj_kafka_metadata_response response;
    assert_true(ask_metadata(client, creates, &response));
    for (struct rj_kafka_metadata_broker node;
         RJ_KAFKA_NEXT(&response.brokers, metadata_broker, &node);) {
        rj_builder_printf(&out, "%d%s=%.*s ", node.id, node.id == response.controller ? "*" : "",
                          RJ_SLICE_ARGS(node.host));
    }
    struct rj_kafka_metadata_topic topic;
    assert_true(RJ_KAFKA_NEXT(&response.topics, metadata_topic, &topic));
    rj_builder_printf(&out, topic.error != RJ_KAFKA_OK ? "| error %d" : "| ", topic.error);
    struct rj_kafka_metadata_partition partition;
    for (int32_t i = 0; RJ_KAFKA_NEXT(&topic.partitions, metadata_partition, &partition); i++) {
        assert_int_equal(partition.index, i);
        assert_int_equal(partition.error, partition.leader < 0 ? RJ_KAFKA_LEADER_NOT_AVAILABLE : 0);
        rj_builder_u8(&out, (uint8_t)(partition.leader < 0 ? '-' : '0' + partition.leader));
    }
    rj_builder_u8(&out, 0);
    return text;
}

#define ALL_UP "1*=10.0.0.1 2=10.0.0.2 3=10.0.0.3 | "
#define assert_all_show(expected)                                            \
    for (size_t each = 0; each < RJ_COUNT_OF(members); each++) {             \
        assert_string_equal(picture(members[each].client, false), expected); \
    }

#define ON(test, plan) cmocka_unit_test_prestate_setup_teardown(test, setup, teardown, plan)

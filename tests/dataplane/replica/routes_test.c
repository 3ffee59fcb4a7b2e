/* Where any member of a replica group sends RocketMQ's and Kafka's clients. */
#include "codec/rocketmq/registration.h"
#include "dataplane/kafka/cluster/exchange.h"
#include "tests/dataplane/replica/group.h"

static const struct rj_command *route_of(struct rj_test_peer *asker, const char *topic)
{
    return rj_test_ask(asker,
                       rj_test_request(RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC, "topic=%s", topic));
}

static void any_member_gives_the_leaders_address(void **state)
{
    strcpy(((struct rj_test_broker *)*state)->settings.listeners[0].name, "outside");
    start_leading(state);
    struct rj_test_peer *asker = connect_to_name_server();
    assert_false(rj_test_mentions(route_of(asker, TOPIC), "10.0.1."));
    follow();
    assert_true(rj_test_mentions(route_of(asker, TOPIC), "\"10.0.1.2:10911\""));

    add_door(1, "outside", RJ_SERVICE_NAMESERVER, 20911);
    const struct rj_test_request questions[] = {
        rj_test_request(RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC, "topic=%s", TOPIC),
        rj_test_request(RJ_REQUEST_GET_BROKER_CLUSTER_INFO, "a=b"),
        rj_test_request(RJ_REQUEST_GET_BROKER_MEMBER_GROUP,
                        "clusterName=DefaultCluster brokerName=broker-a"),
        rj_test_request(RJ_REQUEST_GET_SYSTEM_TOPIC_LIST_FROM_NS, "a=b"),
    };
    for (size_t i = 0; i < RJ_COUNT_OF(questions); i++) {
        assert_true(rj_test_mentions(rj_test_ask(asker, questions[i]), ":\"10.0.1.2:20911\""));
    }
    assert_reply(route_of(asker, "Missing"), TOPIC_NOT_EXIST);
    roster.seats[0].in_sync = false;
    assert_reply(route_of(asker, TOPIC), SUCCESS);
    assert_reply(route_of(asker, "Missing"), SERVICE_NOT_AVAILABLE);
}

static void a_member_that_is_adrift_sends_clients_to_the_next(void **state)
{
    start_leading(state);
    follow();
    struct rj_test_peer *asker = connect_to_name_server();
    (void)rj_test_connect_to(broker, RJ_TEST_NAMESERVER_PORT, "10.0.0.2:4000");
    rj_test_broker_run_for(broker, 1000);
    assert_int_equal(closes_for(broker, "refused_request"), 0);
    roster.adrift = true;
    assert_reply(route_of(asker, TOPIC), SERVICE_NOT_AVAILABLE);
    rj_test_broker_run_for(broker, 1000);
    assert_int_equal(closes_for(broker, "refused_request"), 2);

    struct rj_kafka_metadata_response response;
    assert_int_equal(rj_test_find_coordinator(client, 0), -RJ_KAFKA_COORDINATOR_NOT_AVAILABLE);
    assert_false(ask_metadata(TOPIC, &response));
}

static const struct rj_command *enrol(const char *name, const char *address, int64_t epoch)
{
    const struct rj_registered_topic topics[] = {{RJ_LITERAL("Far"), {1, 1, 6, 0}},
                                                 {RJ_LITERAL("Wide"), {1, 1, 6, 0}}};
    struct rj_builder body = rj_builder_growing();
    rj_registration_encode(&body, &(struct rj_registration){{.state = epoch}, topics, 2});
    struct rj_test_request request = rj_test_request(
        RJ_REQUEST_REGISTER_BROKER,
        "clusterName=DefaultCluster brokerName=%s brokerAddr=%s brokerId=0 ramjetRun=-1", name,
        address);
    request.body = rj_builder_slice(&body);
    const struct rj_command *reply = rj_test_ask(connect_to_name_server(), request);
    rj_builder_fini(&body);
    return reply;
}

static void a_follower_keeps_the_latest_leader_of_another_group(void **state)
{
    start_leading(state);
    follow();
    struct rj_test_peer *asker = connect_to_name_server();
    assert_reply(enrol("broker-a", "10.0.1.2:10911", 8), SUCCESS);
    assert_reply(route_of(asker, "Far"), TOPIC_NOT_EXIST);

    assert_reply(enrol("broker-b", "10.0.2.1:10911", 3), SUCCESS);
    assert_reply(enrol("broker-b", "10.0.2.2:10911", 4), SUCCESS);
    assert_reply(enrol("broker-b", "10.0.2.1:10911", 3), SYSTEM_ERROR);
    assert_true(rj_test_mentions(route_of(asker, "Far"), "10.0.2.2:10911"));
}

static void put_ids(struct rj_builder *text, const char *label, struct rj_slice ids)
{
    rj_builder_printf(text, " %s", label);
    for (size_t i = 0; i < ids.len; i += sizeof(int32_t)) {
        rj_builder_printf(text, " %u", rj_load_be32(ids.data + i));
    }
}

/* The brokers, the controller, and the topic's last partition. */
static const char *metadata_text(const char *name)
{
    static uint8_t memory[512];
    struct rj_builder text = rj_builder_over(memory, sizeof memory);
    struct rj_kafka_metadata_response response;
    assert_true(ask_metadata(name, &response));
    for (struct rj_kafka_metadata_broker one;
         RJ_KAFKA_NEXT(&response.brokers, metadata_broker, &one);) {
        bool is_self = one.id == 1001 + (int32_t)roster.self;
        rj_builder_printf(&text, "%d=%.*s ", one.id,
                          RJ_SLICE_ARGS(is_self ? RJ_LITERAL("self") : one.host));
    }
    struct rj_kafka_metadata_topic topic;
    struct rj_kafka_metadata_partition partition = {0};
    assert_true(RJ_KAFKA_NEXT(&response.topics, metadata_topic, &topic));
    rj_builder_printf(&text, "controller %d error %d", response.controller, topic.error);
    while (topic.partitions.count > 0) {
        assert_true(RJ_KAFKA_NEXT(&topic.partitions, metadata_partition, &partition));
    }
    if (topic.error == RJ_KAFKA_OK) {
        rj_builder_printf(&text, " leader %d epoch %d", partition.leader, partition.leader_epoch);
        put_ids(&text, "replicas", partition.replicas);
        put_ids(&text, "in sync", partition.in_sync);
        put_ids(&text, "offline", partition.offline);
    }
    rj_builder_u8(&text, 0);
    return (const char *)memory;
}

static void metadata_lists_the_members_and_follows_the_leader(void **state)
{
    start_leading(state);
    assert_string_equal(metadata_text(TOPIC),
                        "1001=self 1002=10.0.1.2 1003=10.0.1.3 controller 1001 error 0 leader 1001 "
                        "epoch 7 replicas 1001 1002 1003 in sync 1001 1002 1003 offline");
    follow();
    roster.seats[2].present = roster.seats[2].in_sync = false;
    assert_string_equal(metadata_text(TOPIC),
                        "1001=self 1002=10.0.1.2 controller 1002 error 0 leader 1002 epoch 8 "
                        "replicas 1002 1003 1001 in sync 1002 1001 offline 1003");
    assert_int_equal(rj_test_find_coordinator(client, 0), 1002);

    roster.min_in_sync = 1;
    assert_string_equal(metadata_text("Fresh"),
                        "1001=self 1002=10.0.1.2 1003=10.0.1.3 controller 1002 error 5");
    rj_test_broker_run_for(broker, 1000);
    assert_int_equal(closes_for(broker, "refused_request"), 1);
}

static void report_to_self(void)
{
    struct rj_plant *plant = &broker->dataplane->plant;
    struct rj_kafka_reporter reporter = {0};
    struct rj_builder report = rj_builder_growing();
    rj_kafka_report_compose(plant, &reporter, true, &report);
    struct rj_errand *errand = rj_kafka_report_to_self(plant, rj_builder_slice(&report));
    rj_test_broker_run_for(broker, 100);
    assert_true(rj_errand_wait(errand, 0));
    assert_null(rj_kafka_errand_outcome(errand, &reporter));
    rj_errand_release(errand);
    rj_builder_fini(&report);
}

/* As that member of the group broker-b, which has one queue of TOPIC. */
static const struct rj_command *report_as_other(unsigned leader, uint64_t epoch)
{
    struct rj_replica_roster other = roster;
    other.leader = other.self = leader;
    other.epoch = epoch;
    static struct rj_dataplane_settings settings = {
        .listener_count = 1, .listeners = {{.name = "kafka", .service = RJ_SERVICE_KAFKA}}};
    settings.listeners[0].broker = other.seats[leader].at.doors[2].broker;
    struct rj_builder node = rj_builder_growing();
    rj_kafka_node_encode(&node,
                         &(struct rj_kafka_node){.up = true, .name = RJ_LITERAL("broker-b")});
    rj_kafka_listeners_encode(&node, &settings);
    rj_kafka_crew_encode(&node, &other);

    struct rj_builder report = rj_builder_growing();
    rj_builder_le64(&report, 0);
    rj_builder_printf(&report, "%cDefaultCluster", 14);
    rj_builder_le16(&report, (uint16_t)node.len);
    rj_builder_put(&report, rj_builder_slice(&node));
    rj_builder_printf(&report, "%c%s", (int)strlen(TOPIC), TOPIC);
    rj_kafka_holding_encode(&report, &(struct rj_kafka_holding){.queues = 1, .topic_id = 9});
    struct rj_test_request request = rj_test_request(RJ_REQUEST_KAFKA_REPORT, "a=b");
    request.body = rj_builder_slice(&report);
    const struct rj_command *reply = rj_test_ask(peer, request);
    rj_builder_fini(&node);
    rj_builder_fini(&report);
    return reply;
}

static void a_cluster_of_groups_follows_each_groups_leader(void **state)
{
    struct rj_dataplane_settings *settings = &((struct rj_test_broker *)*state)->settings;
    strcpy(settings->kafka.controller, "broker-a");
    start_leading(state);
    strcpy(broker->dataplane->plant.settings.listeners[settings->listener_count - 1].name, "kafka");
    report_to_self();
    assert_reply(report_as_other(0, 3), SUCCESS);
    assert_reply(report_as_other(2, 4), SUCCESS);
    assert_reply(report_as_other(0, 3), SYSTEM_ERROR);
    follow();
    assert_string_equal(metadata_text(TOPIC),
                        "1001=self 1002=10.0.1.2 1003=10.0.1.3 2001=10.0.1.1 2002=10.0.1.2 "
                        "2003=10.0.1.3 controller 1002 error 0 leader 2003 epoch -1 "
                        "replicas 2003 2001 2002 in sync 2003 2001 2002 offline");
    assert_reply(report_as_other(2, 4), SERVICE_NOT_AVAILABLE);
}

static void any_member_shows_the_group_on_either_port(void **state)
{
    start_leading(state);
    struct rj_test_request question = rj_test_request(RJ_REQUEST_GET_REPLICAS, "a=b");
    assert_true(rj_test_mentions(rj_test_ask(peer, question), "\"accepts\":true"));
    assert_int_equal(metric("ramjet_cluster_accepting"), 1);
    follow();
    roster.seats[0].lag_bytes = 4096;
    roster.seats[2] = (struct rj_roster_seat){roster.seats[2].at, .lag_bytes = RJ_NEVER};
    const char *const parts[] = {
        "\"epoch\":8,\"leader\":\"m2\",\"self\":\"m1\",\"accepts\":false,\"in_sync\":2,",
        "{\"name\":\"m1\",\"role\":\"follower\",\"in_sync\":true,\"lag_bytes\":4096,",
        "\"role\":\"absent\",\"in_sync\":false,\"lag_bytes\":null,\"address\":\"10.0.1.3:10911\"}",
    };
    for (size_t i = 0; i < RJ_COUNT_OF(parts); i++) {
        assert_true(rj_test_mentions(rj_test_ask(peer, question), parts[i]));
        assert_true(rj_test_mentions(rj_test_ask(connect_to_name_server(), question), parts[i]));
    }
    assert_int_equal(metric("ramjet_cluster_leader") + metric("ramjet_cluster_accepting"), 0);
    assert_int_equal(metric("ramjet_cluster_epoch"), 8);
    assert_int_equal(metric("ramjet_cluster_in_sync"), 2);
    assert_int_equal(metric("ramjet_cluster_member_present"), 2);
    assert_int_equal(metric("ramjet_cluster_member_lag_bytes"), 4096);
}

static void only_the_leader_changes_the_group(void **state)
{
    start_leading(state);
    assert_reply(rj_test_ask(peer, rj_test_request(RJ_REQUEST_HAND_OVER, "a=b")), SUCCESS);
    assert_string_equal(last_order, "hand over ");
    const struct rj_command *reply =
        rj_test_ask(peer, rj_test_request(RJ_REQUEST_HAND_OVER, "member=stranger"));
    assert_reply(reply, ILLEGAL_OPERATION);
    assert_true(rj_test_mentions(reply, "no member has that name"));
    assert_reply(rj_test_ask(peer, rj_test_request(RJ_REQUEST_FORGET_REPLICA, "a=b")),
                 SYSTEM_ERROR);

    set_log(RJ_ERR_TOO_FEW_REPLICAS, RJ_ERR_TOO_FEW_REPLICAS);
    assert_reply(rj_test_ask(peer, rj_test_request(RJ_REQUEST_FORGET_REPLICA, "member=m3")),
                 SUCCESS);
    follow();
    assert_reply(rj_test_ask(peer, rj_test_request(RJ_REQUEST_HAND_OVER, "member=m3")),
                 SERVICE_NOT_AVAILABLE);
    assert_string_equal(last_order, "forget m3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_GROUP_PLANS(any_member_gives_the_leaders_address),
        ON_GROUP_PLANS(a_member_that_is_adrift_sends_clients_to_the_next),
        ON_GROUP_PLANS(a_follower_keeps_the_latest_leader_of_another_group),
        ON_GROUP_PLANS(metadata_lists_the_members_and_follows_the_leader),
        ON_GROUP_PLANS(a_cluster_of_groups_follows_each_groups_leader),
        ON_PLAN(any_member_shows_the_group_on_either_port, "idw"),
        ON_PLAN(only_the_leader_changes_the_group, "idw"),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rj_test_kafka_destroy(client);
    return failures;
}

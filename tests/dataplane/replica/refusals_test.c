/* What a member of a replica group refuses, and what becomes of requests that it cannot commit. */
#include "dataplane/rocketmq/table.h"
#include "dataplane/stomp/state.h"
#include "tests/dataplane/replica/group.h"

#define NEW_TOPIC(...) \
    ((struct rj_kafka_new_topic){.name = RJ_LITERAL("Fresh"), .partitions = 1, __VA_ARGS__})

static void assert_refused(const struct rj_command *reply, const char *why)
{
    assert_reply(reply, SERVICE_NOT_AVAILABLE);
    assert_true(rj_test_mentions(reply, why));
}

static void a_follower_refuses_every_broker_request_and_names_the_leader(void **state)
{
    static const int32_t codes[] = {
#define X(code, ...) RJ_REQUEST_##code,
        RJ_REMOTING_ROWS(X)
#undef X
    };
    start_leading(state);
    follow();
    unsigned refused = 0;
    for (size_t i = 0; i < RJ_COUNT_OF(codes); i++) {
        if ((rj_remoting_row_for(RJ_SERVICE_BROKER, codes[i])->flags & RJ_ROW_ASIDE) == 0 &&
            codes[i] != RJ_REQUEST_QUERY_CONSUMER_OFFSET) {
            assert_refused(rj_test_ask(peer, rj_test_request(codes[i], "topic=%s", TOPIC)),
                           "the leader is m2 at 10.0.1.2:10911");
            refused++;
        }
    }
    assert_true(refused > 70);
    assert_refused(
        rj_test_ask(connect_to_name_server(),
                    rj_test_request(RJ_REQUEST_PUT_KV_CONFIG, "namespace=n key=k value=v")),
        "the leader is m2");
}

static void a_follower_hangs_up_rather_than_refuse_to_give_an_offset(void **state)
{
    start_leading(state);
    follow();
    assert_null(rj_test_ask(peer, rj_java_query_offset(GROUP, TOPIC, 0)));
    rj_test_broker_settle(broker);
    assert_int_equal(closes_for(broker, "refused_request"), 1);
}

static void a_follower_sends_kafka_clients_to_the_leader(void **state)
{
    start_leading(state);
    struct rj_test_member member = {.client = client, .group = "g", .generation = -1};
    assert_int_equal(rj_test_commit_offsets(&member, TOPIC, 1, 5, RJ_LITERAL("")), RJ_KAFKA_OK);
    assert_int_equal(rj_test_list_groups(client, NULL, "g"), 1);
    follow();

    assert_int_equal(produce(BATCH(1)), -RJ_KAFKA_NOT_LEADER_OR_FOLLOWER);
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_FETCH, 11);
    RJ_KAFKA_PUT(writer, fetch_request, .max_wait_ms = 500, .min_bytes = 1, .max_bytes = 100,
                 .session_epoch = -1, .topics.count = 1);
    RJ_KAFKA_PUT(writer, fetch_topic, .name = RJ_LITERAL(TOPIC), .partitions.count = 1);
    RJ_KAFKA_PUT(writer, fetch_partition, .offset = 9, .max_bytes = 100);
    struct rj_kafka_fetch_response response;
    struct rj_kafka_fetched_topic topic;
    struct rj_kafka_fetched_partition partition;
    assert_true(RJ_TEST_KAFKA_AWAIT(client, fetch_response, &response));
    assert_true(RJ_KAFKA_NEXT(&response.topics, fetched_topic, &topic));
    assert_true(RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &partition));
    assert_int_equal(partition.error, RJ_KAFKA_NOT_LEADER_OR_FOLLOWER);

    struct rj_kafka_partition_offset offset;
    assert_int_equal(rj_test_join(&member), RJ_KAFKA_NOT_COORDINATOR);
    assert_int_equal(rj_test_heartbeat(&member), RJ_KAFKA_NOT_COORDINATOR);
    assert_int_equal(rj_test_commit_offsets(&member, TOPIC, 1, 6, RJ_LITERAL("")),
                     RJ_KAFKA_NOT_COORDINATOR);
    assert_int_equal(rj_test_fetch_offset(&member, TOPIC, 0, &offset), RJ_KAFKA_NOT_COORDINATOR);
    assert_int_equal(rj_test_delete_group(&member), RJ_KAFKA_NOT_COORDINATOR);
    assert_int_equal(rj_test_list_groups(client, NULL, "g"), 0);
    assert_int_equal(rj_test_create_topic(client, NEW_TOPIC(.replicas = 1), NULL, false),
                     RJ_KAFKA_NOT_CONTROLLER);
    assert_int_equal(rj_test_grow_topic(client, TOPIC, 9), RJ_KAFKA_NOT_CONTROLLER);
    assert_int_equal(rj_test_delete_topic(client, TOPIC), RJ_KAFKA_NOT_CONTROLLER);
    assert_int_equal(
        rj_test_alter_config(client, RJ_KAFKA_INCREMENTAL_ALTER_CONFIGS, TOPIC, "retention.ms=5"),
        RJ_TEST_CLOSED);
}

static void a_follower_refuses_stomp_at_connect(void **state)
{
    start_leading(state);
    follow();
    struct rj_test_peer *stomp = rj_test_stomp_dial(broker);
    rj_test_stomp_post(stomp, "CONNECT\naccept-version:1.2\nhost:/\n\n");
    assert_non_null(strstr(rj_test_stomp_header(rj_test_stomp_take(stomp), "message"),
                           "the leader is m2 at 10.0.1.2"));
    rj_test_broker_run_for(broker, 1000);
    assert_int_equal(closes_for(broker, "refused_request"), 1);
}

static void below_the_minimum_writes_are_refused_and_reads_go_on(void **state)
{
    start_leading(state);
    assert_reply(rj_test_ask(peer, send_of(0, 10)), SUCCESS);
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 0, 1)), SUCCESS);
    struct rj_test_peer *stomp = rj_test_stomp_connect(broker, "");
    set_log(RJ_OK, RJ_ERR_TOO_FEW_REPLICAS);

    assert_refused(rj_test_ask(peer, send_of(0, 10)), "too few replicas are in sync");
    assert_int_equal(produce(BATCH(1)), -RJ_KAFKA_NOT_ENOUGH_REPLICAS);
    assert_non_null(strstr(rj_test_stomp_ask(stomp, "SEND", "destination:/topic/%s\n\nx", TOPIC),
                           "nothing was stored\\c too few replicas"));
    assert_stored(peer, 0, 0, 10);
    assert_int_equal(offset_at(-1).offset, 1);
    assert_reply(rj_test_ask(peer, rj_java_query_offset(GROUP, TOPIC, 0)), SUCCESS);

    roster.adrift = true;
    assert_int_equal(produce(BATCH(1)), -RJ_KAFKA_NOT_LEADER_OR_FOLLOWER);
    set_log(RJ_OK, RJ_OK);
    assert_int_equal(produce(BATCH(1)), 1);
}

static void stranded_appends_are_unconfirmed_and_may_commit_later(void **state)
{
    start_leading(state);
    struct rj_test_peer *stomp = rj_test_stomp_connect(broker, "");
    hold_commits(true);
    int32_t sends = post_many(peer, send_of(0, 10), 100);
    int32_t commit = rj_test_post(peer, rj_java_commit(GROUP, TOPIC, 1, 0));
    int32_t half = rj_test_post(peer, rj_java_send(TOPIC, 2, body_of(5), "TRAN_MSG=true PGROUP=p"));
    rj_test_kafka_produce(client, TOPIC, ALL_PARTITIONS, BATCH(1));
    rj_test_kafka_send(client);
    rj_test_stomp_post(stomp, "SEND\ndestination:/topic/%s\nreceipt:1\n\nx", TOPIC);
    rj_test_broker_settle(broker);
    assert_null(rj_test_reply(peer, sends));

    set_log(RJ_OK, RJ_ERR_TOO_FEW_REPLICAS);
    for (int32_t i = 0; i < 100; i++) {
        assert_refused(rj_test_await(peer, sends + i), "may or may not");
    }
    assert_refused(rj_test_await(peer, commit), "may or may not");
    assert_refused(rj_test_await(peer, half), "may or may not");
    struct rj_kafka_array partitions = rj_test_kafka_produced(client);
    unsigned written = 0;
    while (partitions.count > 0) {
        int64_t outcome = next_outcome(&partitions);
        written += outcome == -RJ_KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND;
        assert_in_range(-outcome, RJ_KAFKA_NOT_ENOUGH_REPLICAS,
                        RJ_KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND);
    }
    assert_true(written > 0);
    assert_non_null(strstr(rj_test_stomp_header(rj_test_stomp_take(stomp), "message"),
                           "the outcome is unknown"));
    assert_int_equal(max_offset_of(peer, 0), 0);

    hold_commits(false);
    set_log(RJ_OK, RJ_OK);
    rj_test_broker_run_for(broker, 10);
    assert_int_equal(metric("ramjet_messages_stored_total"), 101 + written);
    assert_reply(rj_test_ask(peer, rj_java_query_offset(GROUP, TOPIC, 1)), SUCCESS);
}

static void requests_that_wait_for_the_catalog_are_not_left_waiting(void **state)
{
    ((struct rj_test_broker *)*state)->settings.nameserver_count = 1;
    start_leading(state);
    hold_commits(true);
    int32_t creation = rj_test_post(peer, rj_java_create_topic("Fresh", 2));
    int32_t send = rj_test_post(peer, rj_java_send("Other", 0, body_of(5), ""));
    struct rj_test_member member = {.client = rj_test_kafka_connect(broker), .group = "g"};
    rj_test_post_join(&member);
    rj_test_broker_run_for(broker, 10);
    assert_null(rj_test_reply(peer, creation));

    set_log(RJ_OK, RJ_ERR_TOO_FEW_REPLICAS);
    assert_refused(rj_test_await(peer, creation), "may or may not");
    assert_refused(rj_test_await(peer, send), "may or may not");
    assert_int_equal(rj_test_await_join(&member), RJ_KAFKA_COORDINATOR_NOT_AVAILABLE);
    assert_int_equal(rj_test_create_topic(client, NEW_TOPIC(.replicas = 1), NULL, false),
                     RJ_KAFKA_REQUEST_TIMED_OUT);
    rj_test_kafka_destroy(member.client);

    hold_commits(false);
    set_log(RJ_OK, RJ_OK);
    assert_reply(rj_test_ask(peer, rj_java_send("Fresh", 1, body_of(5), "")), SUCCESS);
}

static void a_tour_is_unconfirmed_if_any_dispatcher_is_stranded(void **state)
{
    start_leading(state);
    hold_commits(true);
    (void)rj_test_post(peer, rj_java_create_topic("Fresh", 2)); /* Only the first writes that. */
    rj_test_broker_run_for(broker, 10);
    set_log(RJ_OK, RJ_ERR_TOO_FEW_REPLICAS);
    struct rj_test_request acks = rj_test_request(RJ_REQUEST_BATCH_ACK_MESSAGE, "a=b");
    acks.body = RJ_LITERAL("{\"acks\":[{\"c\":\"billing\",\"t\":\"Orders\",\"r\":\"0\",\"so\":0,"
                           "\"q\":0,\"rq\":0,\"pt\":1,\"it\":1,\"b\":\"AQ==\"}]}");
    assert_refused(rj_test_ask(peer, acks), "may or may not");
    hold_commits(false);
    set_log(RJ_OK, RJ_OK);
    rj_test_broker_run_for(broker, 10);
    assert_reply(rj_test_ask(peer, acks), SUCCESS);
}

static void a_handover_lets_what_is_written_commit(void **state)
{
    start_leading(state);
    hold_commits(true);
    int32_t send = rj_test_post(peer, send_of(0, 10));
    rj_test_broker_settle(broker);
    set_log(RJ_OK, RJ_ERR_NOT_LEADER);
    assert_refused(rj_test_ask(peer, send_of(0, 10)), "changing hands");
    assert_null(rj_test_reply(peer, send));
    hold_commits(false);
    assert_reply(rj_test_await(peer, send), SUCCESS);
}

static void post_transaction(struct rj_test_peer *stomp)
{
    rj_test_stomp_post(stomp, "BEGIN\ntransaction:t\n\n");
    for (unsigned i = 0; i < 8; i++) {
        rj_test_stomp_post(stomp, "SEND\ndestination:/queue/q%u\ntransaction:t\n\nx", i);
    }
    rj_test_stomp_post(stomp, "COMMIT\ntransaction:t\n\n");
}

/* The group falls below its minimum, for a while, after each step that the transaction takes. */
static void a_stranded_transaction_is_played_at_most_once(void **state)
{
    start_leading(state);
    post_transaction(rj_test_stomp_connect(broker, ""));
    rj_test_broker_run_for(broker, 100);
    for (unsigned steps = 0; steps < 60; steps++) {
        uint64_t before = metric("ramjet_messages_stored_total");
        post_transaction(rj_test_stomp_connect(broker, ""));
        for (unsigned i = 0; i < 2 * steps && rj_test_broker_step(broker); i++) {
        }
        hold_commits(true);
        rj_test_broker_settle(broker);
        set_log(RJ_OK, RJ_ERR_TOO_FEW_REPLICAS);
        rj_test_broker_run_for(broker, 5);
        set_log(RJ_OK, RJ_OK);
        rj_test_broker_skip(broker, 1500);
        rj_test_broker_run_for(broker, 5);
        hold_commits(false);
        rj_test_broker_run_for(broker, 1500);
        /* Its eight messages, and its record in the journal. */
        assert_int_equal(metric("ramjet_messages_stored_total") - before, 9);
    }
}

static void own_work_waits_until_the_leader_stands(void **state)
{
    start_leading(state);
    post_transaction(rj_test_stomp_connect(broker, ""));
    rj_test_broker_run_for(broker, 100);
    rj_test_broker_close(broker);
    rj_test_broker_start(broker);
    set_log(RJ_ERR_TOO_FEW_REPLICAS, RJ_ERR_TOO_FEW_REPLICAS);
    rj_test_broker_run_for(broker, 5000);
    assert_false(broker->dataplane->plant.stomp->roles[0].plays_journal);
    assert_refused(rj_test_ask(rj_test_connect(broker), rj_java_pull(GROUP, TOPIC, 0, 0, 0)),
                   "too few replicas");
    set_log(RJ_OK, RJ_OK);
    rj_test_broker_settle(broker);
    assert_true(broker->dataplane->plant.stomp->roles[0].plays_journal);
}

static void a_halt_answers_stranded_requests_and_is_over_at_once(void **state)
{
    start_leading(state);
    struct rj_test_peer *stomp = rj_test_stomp_connect(broker, "");
    (void)rj_test_stomp_ask(stomp, "SUBSCRIBE", "id:1\ndestination:/queue/q0\nack:client\n\n");
    (void)rj_test_post(peer, rj_java_pull(GROUP, TOPIC, 3, 0, 15000));
    hold_commits(true);
    int32_t sends = post_many(peer, send_of(0, 10), 50);
    (void)rj_test_post(peer, rj_java_create_topic("Fresh", 2));
    rj_test_kafka_produce(client, TOPIC, ALL_PARTITIONS, BATCH(1));
    rj_test_kafka_send(client);
    post_transaction(stomp);
    rj_test_broker_run_for(broker, 2);

    set_log(RJ_ERR_NOT_LEADER, RJ_ERR_NOT_LEADER);
    rj_log_fail(the_log());
    hold_commits(false);
    uint64_t began_ns = broker->now.mono_ns;
    rj_dataplane_hurry(broker->dataplane);
    rj_test_broker_stop(broker);
    assert_in_range(broker->now.mono_ns - began_ns, 0, 10 * RJ_NS_PER_MS);
    assert_refused(rj_test_reply(peer, sends + 49), "may or may not");
    reopen();
}

static void topics_may_ask_for_the_replicas_that_the_group_has(void **state)
{
    start_leading(state);
    assert_int_equal(rj_test_create_topic(client, NEW_TOPIC(.replicas = 4), NULL, false),
                     RJ_KAFKA_INVALID_REPLICATION_FACTOR);
    assert_int_equal(
        rj_test_create_topic(client, NEW_TOPIC(.replicas = 3), "min.insync.replicas=3", false),
        RJ_KAFKA_INVALID_CONFIG);
    assert_int_equal(
        rj_test_create_topic(client, NEW_TOPIC(.replicas = 3), "min.insync.replicas=2", false),
        RJ_KAFKA_OK);
    struct rj_kafka_described_config config = {0};
    assert_int_equal(rj_test_describe_config(client, "Fresh", "min.insync.replicas", &config), 0);
    assert_true(rj_slice_equal(config.value, RJ_LITERAL("2")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_GROUP_PLANS(a_follower_refuses_every_broker_request_and_names_the_leader),
        ON_GROUP_PLANS(a_follower_hangs_up_rather_than_refuse_to_give_an_offset),
        ON_GROUP_PLANS(a_follower_sends_kafka_clients_to_the_leader),
        ON_GROUP_PLANS(a_follower_refuses_stomp_at_connect),
        ON_GROUP_PLANS(below_the_minimum_writes_are_refused_and_reads_go_on),
        ON_GROUP_PLANS(stranded_appends_are_unconfirmed_and_may_commit_later),
        ON_GROUP_PLANS(requests_that_wait_for_the_catalog_are_not_left_waiting),
        ON_PLAN(a_tour_is_unconfirmed_if_any_dispatcher_is_stranded, "i d d w"),
        ON_GROUP_PLANS(a_handover_lets_what_is_written_commit),
        ON_PLAN(a_stranded_transaction_is_played_at_most_once, "i d d w"),
        ON_PLAN(own_work_waits_until_the_leader_stands, "i d d w"),
        ON_GROUP_PLANS(a_halt_answers_stranded_requests_and_is_over_at_once),
        ON_PLAN(topics_may_ask_for_the_replicas_that_the_group_has, "idw"),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rj_test_kafka_destroy(client);
    return failures;
}

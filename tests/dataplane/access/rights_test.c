/* Which rule decides, what clients may do unasked, and how soon a change takes hold. */
#include <inttypes.h>

#include "codec/rocketmq/batch.h"
#include "codec/rocketmq/names.h"
#include "tests/dataplane/access/fixture.h"

static struct rj_test_request send_to(const char *topic)
{
    return rj_java_send(topic, 0, RJ_LITERAL("body"), "");
}

static const struct rj_command *ask(struct rj_test_request request)
{
    return rj_rig_ask(peer, "shop", request);
}

static void put_policies(const char *policies)
{
    struct rj_test_request request =
        rj_test_request(RJ_REQUEST_AUTH_CREATE_ACL, "subject=User:shop");
    assert_reply(
        rj_rig_ask(peer, RJ_RIG_ADMIN, rj_rig_json(request, "{'policies':[%s]}", policies)),
        SUCCESS);
}

static void the_most_specific_rule_decides(void **state)
{
    (void)state;
    rj_rig_allow(peer, "shop", "Topic:shop-secret-open", RJ_MAY_PUB);
    rj_rig_allow(peer, "shop", "*", RJ_MAY_ALL);
    rj_rig_deny(peer, "shop", "Topic:shop-secret*", RJ_MAY_PUB);
    rj_rig_deny(peer, "shop", "Topic:shop-a", RJ_MAY_SUB);
    rj_rig_allow(peer, "shop", "Topic:shop-*", RJ_MAY_PUB);
    assert_reply(ask(send_to("bank")), SUCCESS);
    rj_rig_deny(peer, "shop", "Topic:*", RJ_MAY_ALL);
    assert_reply(ask(send_to("bank")), NO_PERMISSION);
    assert_reported("refused SEND_MESSAGE_V2 from 10.0.0.1:");
    assert_reported("as \"shop\": the account has no right to Pub on Topic:bank");
    assert_reply(ask(send_to("shop-a")), SUCCESS);
    assert_reply(ask(send_to("Shop-a")), NO_PERMISSION);
    assert_reply(ask(send_to("shop-secret")), NO_PERMISSION);
    assert_reply(ask(send_to("shop-secret-open")), SUCCESS);
    assert_reply(ask(send_to("shop-secret-opened")), NO_PERMISSION);
}

static void custom_rules_come_before_default_ones_and_a_denial_wins_a_tie(void **state)
{
    (void)state;
    put_policies("{'policyType':'Default','entries':["
                 "{'resource':'Topic:a1','actions':['Pub'],'decision':'Deny'},"
                 "{'resource':'Topic:*','actions':['Pub'],'decision':'Allow'}]},"
                 "{'entries':[{'resource':'Topic:a*','actions':['Pub'],'decision':'Allow'},"
                 "{'resource':'Topic:b','actions':['Pub'],'decision':'Deny'},"
                 "{'resource':'Topic:b','actions':['Pub'],'decision':'Allow'}]}");
    assert_reply(ask(send_to("a1")), SUCCESS);
    assert_reply(ask(send_to("b")), NO_PERMISSION);
    assert_reply(ask(send_to("c")), SUCCESS);
}

static void a_rule_with_sources_holds_only_for_them(void **state)
{
    (void)state;
    put_policies("{'entries':[{'resource':'Topic:*','actions':['Pub'],'decision':'Allow',"
                 "'sourceIps':['10.1.128.0/17','10.2.0.7','2001:db8::/32']}]}");
    static const struct {
        const char *from;
        const char *outcome;
    } cases[] = {
        {"10.1.128.0:1", "SUCCESS"},         {"10.1.255.255:1", "SUCCESS"},
        {"10.1.127.255:1", "NO_PERMISSION"}, {"10.2.0.7:1", "SUCCESS"},
        {"10.2.0.6:1", "NO_PERMISSION"},     {"[::ffff:10.2.0.7]:1", "SUCCESS"},
        {"[2001:db8:1::1]:1", "SUCCESS"},    {"[2001:db9::1]:1", "NO_PERMISSION"},
        {"[a02:7::]:1", "NO_PERMISSION"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        peer = rj_test_connect_to(broker, RJ_TEST_BROKER_PORT, cases[i].from);
        assert_string_equal(rj_test_outcome(ask(send_to("Orders")), cases[i].outcome),
                            cases[i].outcome);
    }
}

static void a_second_name_for_the_topic_does_not_mislead_the_check(void **state)
{
    (void)state;
    rj_rig_allow(peer, "shop", "Topic:Own", RJ_MAY_PUB);
    assert_reply(ask(rj_test_with(send_to("Own"), "topic=Foreign")), NO_PERMISSION);
    assert_reply(ask(rj_test_with(send_to("Own"), "b=Foreign")), NO_PERMISSION);
    assert_reply(ask(rj_test_with(send_to("Foreign"), "topic=Own")), SUCCESS);
    assert_null(rj_catalog_find(rj_store_catalog(broker->store), RJ_TOPIC, RJ_LITERAL("Foreign")));
}

static void retries_and_dead_letters_follow_their_group(void **state)
{
    (void)state;
    rj_rig_allow(peer, "shop", "Topic:*", RJ_MAY_ALL);
    rj_rig_allow(peer, "shop", "Group:own", RJ_MAY_SUB);
    assert_reply(ask(send_to("%RETRY%own")), SUCCESS);
    assert_reply(ask(send_to("%DLQ%own")), SUCCESS);
    assert_reply(ask(rj_java_pull("own", "%DLQ%own", 0, 0, 0)), SUCCESS);
    assert_reply(ask(rj_test_with(send_to("%RETRY%other"), "a=own")), NO_PERMISSION);

    uint64_t position = rj_rig_store(peer, "%DLQ%other", "", NULL);
    struct rj_test_request back =
        rj_test_request(RJ_REQUEST_CONSUMER_SEND_MSG_BACK, "group=own offset=%" PRIu64, position);
    assert_reply(ask(back), NO_PERMISSION);
    assert_false(rj_test_mentions(ask(back), "other"));
    assert_reply(ask(rj_java_pull("own", "%RETRY%other", 0, 0, 0)), NO_PERMISSION);
    assert_reply(ask(rj_java_pull("own", "%DLQ%other", 0, 0, 0)), NO_PERMISSION);
    rj_rig_allow(peer, "shop", "Topic:%DLQ%*", RJ_MAY_SUB);
    assert_reply(ask(rj_java_pull("own", "%DLQ%other", 0, 0, 0)), SUCCESS);
}

static void traces_and_replies_need_no_rule_of_their_own(void **state)
{
    (void)state;
    struct rj_test_request reply = send_to("DefaultCluster_REPLY_TOPIC");
    reply.code = RJ_REQUEST_SEND_REPLY_MESSAGE_V2;
    assert_reply(ask(send_to(RJ_TRACE_TOPIC)), NO_PERMISSION);
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    assert_reply(ask(send_to(RJ_TRACE_TOPIC)), SUCCESS);
    assert_reply(ask(reply), NO_PERMISSION);
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_SUB);
    rj_rig_allow(peer, "shop", "Group:own", RJ_MAY_SUB);
    assert_true(rj_test_mentions(ask(reply), "REPLY_TO_CLIENT"));
    assert_reply(ask(send_to("DefaultCluster_REPLY_TOPIC")), NO_PERMISSION);
    assert_reply(ask(rj_java_pull("own", RJ_TRACE_TOPIC, 0, 0, 0)), NO_PERMISSION);
    rj_rig_deny(peer, "shop", "Topic:" RJ_TRACE_TOPIC, RJ_MAY_PUB);
    assert_reply(ask(send_to(RJ_TRACE_TOPIC)), NO_PERMISSION);
}

static void a_check_back_goes_only_to_a_producer_that_may_send_to_the_topic(void **state)
{
    (void)state;
    struct rj_test_request join =
        rj_rig_json(rj_test_request(RJ_REQUEST_HEART_BEAT, "a=b"),
                    "{'clientID':'c','producerDataSet':[{'groupName':'bank'}]}");
    assert_reply(ask(join), SUCCESS);
    (void)rj_rig_store(peer, "Orders", "TRAN_MSG=true PGROUP=bank", NULL);
    rj_test_broker_run_for(broker, 40000);
    assert_null(rj_test_take_call(peer));
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    rj_test_broker_run_for(broker, 40000);
    assert_non_null(rj_test_take_call(peer));
}

static void a_reply_does_not_go_to_another_account_that_claims_the_client_id(void **state)
{
    (void)state;
    struct rj_test_request join =
        rj_rig_json(rj_test_request(RJ_REQUEST_HEART_BEAT, "a=b"),
                    "{'clientID':'asker','producerDataSet':[{'groupName':'bank'}]}");
    struct rj_test_request reply = rj_java_send("DefaultCluster_REPLY_TOPIC", 0,
                                                RJ_LITERAL("private"), "REPLY_TO_CLIENT=asker");
    reply.code = RJ_REQUEST_SEND_REPLY_MESSAGE_V2;
    struct rj_test_peer *impostor = rj_test_connect(broker);
    struct rj_test_peer *asker = rj_test_connect(broker);
    assert_reply(rj_rig_ask(impostor, "shop", join), SUCCESS);
    assert_reply(rj_rig_ask(asker, RJ_RIG_ADMIN, join), SUCCESS);
    assert_reply(rj_rig_ask(peer, RJ_RIG_ADMIN, reply), NO_PERMISSION);
    assert_reported("clients of two accounts");
    assert_null(rj_test_take_call(impostor));

    assert_reply(rj_rig_ask(impostor, "shop",
                            rj_test_request(RJ_REQUEST_UNREGISTER_CLIENT, "producerGroup=bank")),
                 SUCCESS);
    (void)rj_rig_post(peer, RJ_RIG_ADMIN, reply);
    rj_test_broker_run_for(broker, 10);
    assert_non_null(rj_test_take_call(asker));
}

static void a_poll_that_waits_gets_nothing_once_its_right_is_gone(void **state)
{
    (void)state;
    rj_rig_allow(peer, "shop", "*", RJ_MAY_SUB);
    (void)rj_rig_store(peer, "Orders", "", NULL);
    int32_t kept = rj_rig_post(peer, "shop", rj_java_pull("kept", "Orders", 0, 1, 15000));
    int32_t pull = rj_rig_post(peer, "shop", rj_java_pull("lost", "Orders", 0, 1, 15000));
    struct rj_test_request popping = rj_test_request(
        RJ_REQUEST_POP_MESSAGE, "consumerGroup=lost-too topic=Orders queueId=-1 maxMsgNums=1 "
                                "initMode=0 invisibleTime=60000 pollTime=15000 bornTime=0");
    assert_reply(ask(popping), SUCCESS);
    int32_t pop = rj_rig_post(peer, "shop", popping);
    rj_test_broker_run_for(broker, 100);
    rj_rig_deny(peer, "shop", "Group:lost*", RJ_MAY_SUB);
    assert_null(rj_test_reply(peer, pull));
    assert_null(rj_test_reply(peer, pop));
    (void)rj_rig_store(peer, "Orders", "", NULL);
    assert_int_equal(rj_test_record_count(rj_test_await(peer, kept)), 1);
    assert_reply(rj_test_await(peer, pull), NO_PERMISSION);
    assert_reply(rj_test_await(peer, pop), NO_PERMISSION);
    rj_test_broker_settle(broker);
    assert_true(rj_test_broker_holds_nothing(broker));
}

/* Offers `request` 20 times every 100 ms, over both I/O roles, and counts those that are stored. */
static unsigned offer_for(unsigned seconds, struct rj_test_request request)
{
    struct rj_test_peer *peers[] = {rj_test_connect(broker), rj_test_connect(broker)};
    unsigned stored = 0;
    for (unsigned i = 0; i < seconds * 200; i++) {
        const struct rj_command *reply = rj_rig_ask(peers[i % 2], "shop", request);
        if (reply->code != RJ_REPLY_SUCCESS) {
            assert_reply(reply, FLOW_CONTROL);
        }
        stored += reply->code == RJ_REPLY_SUCCESS;
        rj_test_broker_skip(broker, i % 20 == 19 ? 100 : 0);
    }
    return stored;
}

static void an_account_sends_at_its_limit_after_a_burst_of_one_second(void **state)
{
    (void)state;
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    rj_rig_update(peer, "shop", "'messagesPerSecond':50");
    unsigned stored = offer_for(2, send_to("Orders"));
    assert_in_range(stored, 140, 151);
    assert_int_equal(rj_rig_refusals(broker, "rate"), 400 - stored);
    (void)rj_rig_store(peer, "Orders", "", NULL);

    static uint8_t body[10000];
    rj_rig_update(peer, "shop", "'messagesPerSecond':0,'bytesPerSecond':100000");
    assert_in_range(offer_for(1, rj_java_send("Orders", 0, rj_slice_of(body, sizeof body), "")), 18,
                    21);
    rj_rig_update(peer, "shop", "'bytesPerSecond':0");
    assert_int_equal(offer_for(1, send_to("Orders")), 200);
}

static void a_batch_over_the_limit_passes_and_is_paid_for_afterwards(void **state)
{
    (void)state;
    rj_rig_allow(peer, "shop", "Topic:Orders", RJ_MAY_PUB);
    rj_rig_update(peer, "shop", "'messagesPerSecond':10");
    uint8_t memory[2048];
    struct rj_builder batch = rj_builder_over(memory, sizeof memory);
    for (int i = 0; i < 50; i++) {
        rj_batch_append(&batch, &(struct rj_batch_entry){.body = RJ_LITERAL("body")});
    }
    assert_reply(
        ask(rj_test_with(rj_java_send("Orders", 0, rj_builder_slice(&batch), ""), "m=true")),
        SUCCESS);
    rj_test_broker_run_for(broker, 3900);
    assert_reply(ask(send_to("Orders")), FLOW_CONTROL);
    rj_test_broker_run_for(broker, 200);
    assert_reply(ask(send_to("Orders")), SUCCESS);
}

static void a_flood_of_refusals_is_counted_in_full_and_logged_in_part(void **state)
{
    (void)state;
    rj_test_capture_reports();
    for (int i = 0; i < 200; i++) {
        assert_reply(rj_test_ask(peer, send_to("Orders")), NO_PERMISSION);
    }
    assert_int_equal(rj_rig_refusals(broker, "login"), 200);
    assert_int_equal(rj_test_reports.count, 20);
    assert_reply(ask(send_to("Orders")), NO_PERMISSION);
    assert_reported("no right to Pub");
    rj_test_broker_run_for(broker, 1000);
    assert_reply(rj_test_ask(peer, send_to("Orders")), NO_PERMISSION);
    assert_reported("not signed");
}

static bool lists(struct rj_test_peer *server, int32_t code, const char *name)
{
    const struct rj_command *reply =
        rj_rig_ask(server, "shop", (struct rj_test_request){.code = code});
    assert_reply(reply, SUCCESS);
    struct rj_slice body = rj_command_body(reply);
    return memmem(body.data, body.len, name, strlen(name)) != NULL;
}

static void a_list_of_all_leaves_out_the_names_that_are_denied(void **state)
{
    (void)state;
    static const char *const names[] = {"open", "hidden"};
    for (size_t i = 0; i < RJ_COUNT_OF(names); i++) {
        (void)rj_rig_store(peer, names[i], "", &(int64_t){0});
        assert_reply(rj_rig_ask(peer, RJ_RIG_ADMIN,
                                rj_test_request(RJ_REQUEST_GET_SUBSCRIPTIONGROUP_CONFIG, "group=%s",
                                                names[i])),
                     SUCCESS);
    }
    rj_rig_allow(peer, "shop", "*", RJ_MAY_GET);
    rj_rig_deny(peer, "shop", "Topic:hid*", RJ_MAY_GET);
    rj_rig_deny(peer, "shop", "Group:hidden", RJ_MAY_ALL);
    struct rj_test_peer *nameserver =
        rj_test_connect_to(broker, RJ_TEST_NAMESERVER_PORT, "10.0.0.1:4000");
    for (size_t i = 0; i < RJ_COUNT_OF(names); i++) {
        assert_int_equal(lists(peer, RJ_REQUEST_GET_ALL_TOPIC_CONFIG, names[i]), i == 0);
        assert_int_equal(lists(peer, RJ_REQUEST_GET_ALL_SUBSCRIPTIONGROUP_CONFIG, names[i]),
                         i == 0);
        assert_int_equal(lists(nameserver, RJ_REQUEST_GET_ALL_TOPIC_LIST_FROM_NAMESERVER, names[i]),
                         i == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(the_most_specific_rule_decides),
        fresh_test(custom_rules_come_before_default_ones_and_a_denial_wins_a_tie),
        fresh_test(a_rule_with_sources_holds_only_for_them),
        fresh_test(a_second_name_for_the_topic_does_not_mislead_the_check),
        fresh_test(retries_and_dead_letters_follow_their_group),
        fresh_test(traces_and_replies_need_no_rule_of_their_own),
        fresh_test(a_check_back_goes_only_to_a_producer_that_may_send_to_the_topic),
        fresh_test(a_reply_does_not_go_to_another_account_that_claims_the_client_id),
        fresh_test(a_poll_that_waits_gets_nothing_once_its_right_is_gone),
        fresh_test(an_account_sends_at_its_limit_after_a_burst_of_one_second),
        fresh_test(a_batch_over_the_limit_passes_and_is_paid_for_afterwards),
        fresh_test(a_flood_of_refusals_is_counted_in_full_and_logged_in_part),
        fresh_test(a_list_of_all_leaves_out_the_names_that_are_denied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

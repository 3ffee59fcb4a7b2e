/* Rights, rates and users' hooks, where one frame is not enough to show them. */
#include "dataplane/stomp/stomp.h"
#include "tests/dataplane/access/rig.h"
#include "tests/dataplane/stomp/dialogue.h"

#define DURABLE "durable-subscription-name:d\n"

static struct rj_test_broker *broker;
static struct rj_test_peer *admin;
static struct rj_test_peer *sender;
static struct rj_test_peer *shop;

static int start(void **state)
{
    (void)state;
    broker = rj_rig_create("id id w");
    rj_test_stomp_listen(broker);
    rj_test_broker_start(broker);
    admin = rj_test_connect(broker);
    rj_rig_add_account(admin, "shop");
    sender = rj_test_stomp_connect(broker, "login:admin\npasscode:admin-secret\n");
    shop = rj_test_stomp_connect(broker, "login:shop\npasscode:shop-secret\n");
    return 0;
}

static int end(void **state)
{
    (void)state;
    rj_test_broker_destroy(broker);
    return 0;
}

static uint64_t count_of(enum rj_object_kind kind)
{
    return rj_counter_read(&rj_store_catalog(broker->store)->counts[kind]);
}

static void a_lost_right_ends_the_session_and_loses_no_message(void **state)
{
    (void)state;
    rj_rig_allow(admin, "shop", "Topic:q", RJ_MAY_SUB);
    assert_served(shop, "SUBSCRIBE", "id:1\ndestination:/queue/q\n\n");
    send_words(sender, "/queue/q", "a");
    assert_bodies(shop, "a");
    rj_rig_clear_rules(admin, "shop");
    send_words(sender, "/queue/q", "b");
    assert_header(rj_test_stomp_take(shop), "message",
                  "the account may no longer read a destination");
    rj_test_broker_run_for(broker, 500);
    assert_true(rj_test_client_is_closed(shop->client));
    assert_served(sender, "SUBSCRIBE", "id:1\ndestination:/queue/q\n\n");
    assert_bodies(sender, "b");
}

static void a_pattern_takes_only_what_the_account_may_read(void **state)
{
    (void)state;
    rj_rig_allow(admin, "shop", "Topic:open*", RJ_MAY_SUB);
    send_words(sender, "/topic/open.old", "a");
    send_words(sender, "/topic/secret.old", "b");
    assert_served(shop, "SUBSCRIBE", "id:1\ndestination:/topic/#\nx-stream-offset:first\n\n");
    assert_bodies(shop, "a");
    send_words(sender, "/topic/secret.new", "c");
    send_words(sender, "/topic/open.new", "d");
    assert_bodies(shop, "d");
}

static void an_account_makes_no_topic_or_group_without_the_right(void **state)
{
    (void)state;
    uint64_t topics = count_of(RJ_TOPIC);
    uint64_t groups = count_of(RJ_GROUP);
    assert_refused("temporary", shop, "SEND", "destination:/temp-queue/x\n\nm");
    assert_refused("%STOMP%d-", shop, "SUBSCRIBE", "id:1\ndestination:/topic/#\n" DURABLE "\n");
    assert_int_equal(count_of(RJ_GROUP), groups);

    rj_rig_allow(admin, "shop", "Topic:t", RJ_MAY_SUB);
    rj_rig_allow(admin, "shop", "Group:%STOMP%d-*", RJ_MAY_SUB);
    assert_served(shop, "SUBSCRIBE", "id:1\ndestination:/topic/t\n" DURABLE "\n");
    assert_int_equal(count_of(RJ_TOPIC), topics);
    send_words(sender, "/topic/t", "a");
    assert_bodies(shop, "a");
}

static void a_sender_over_its_rate_is_slowed_and_loses_nothing(void **state)
{
    (void)state;
    rj_rig_allow(admin, "shop", "Topic:t", RJ_MAY_PUB);
    rj_rig_update(admin, "shop", "'messagesPerSecond':10");
    assert_served(sender, "SUBSCRIBE", "id:1\ndestination:/topic/t\n\n");
    for (int i = 0; i < 40; i++) {
        rj_test_stomp_post(shop, "SEND\ndestination:/topic/t\n\n%d", i);
    }
    long next = 0;
    rj_test_broker_run_for(broker, 1000);
    take_numbers(sender, &next);
    assert_in_range(next, 19, 22);
    rj_test_broker_run_for(broker, 2200);
    take_numbers(sender, &next);
    assert_int_equal(next, 40);
    assert_bodies(shop, "");
}

struct inquiry {
    struct rj_subject subject;
    bool refuses;
};

static void judge(struct rj_subject *subject, enum rj_subject_kind kind, struct rj_slice name)
{
    RJ_CONTAINER_OF(subject, struct inquiry, subject)->refuses |=
        kind == RJ_SUBJECT_TOPIC && rj_slice_starts_with(name, RJ_LITERAL("secret"));
}

static bool keep_secrets(void *context, struct rj_station *at, struct rj_request *req)
{
    (void)context;
    struct inquiry inquiry = {{.add = judge}, req->stomp.command == RJ_STOMP_MALFORMED};
    rj_stomp_protocol.describe(req, &inquiry.subject);
    if (inquiry.refuses) {
        rj_stomp_protocol.refuse(at, req, RJ_ERR_DENIED, "by the hook");
    }
    return !inquiry.refuses;
}

static void neither_a_pattern_nor_a_malformed_frame_gets_past_a_hook(void **state)
{
    (void)state;
    send_words(sender, "/topic/secret.x", "a");
    send_words(sender, "/topic/open", "b");
    rj_dataplane_add_hook(broker->dataplane, (struct rj_hook){.before = keep_secrets});
    assert_refused("by the hook", sender, "SUBSCRIBE", "id:1\ndestination:/topic/secret.x\n\n");
    assert_served(sender, "SUBSCRIBE", "id:1\ndestination:/topic/#\nx-stream-offset:first\n\n");
    assert_bodies(sender, "b");

    rj_test_stomp_post(sender, "SEND\nno colon\n\n");
    rj_test_broker_run_for(broker, 500);
    assert_true(rj_test_client_is_closed(sender->client));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_lost_right_ends_the_session_and_loses_no_message),
        TEST(a_pattern_takes_only_what_the_account_may_read),
        TEST(an_account_makes_no_topic_or_group_without_the_right),
        TEST(a_sender_over_its_rate_is_slowed_and_loses_nothing),
        TEST(neither_a_pattern_nor_a_malformed_frame_gets_past_a_hook),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What becomes of a request under each verdict, and the hooks around it. */
#include "dataplane/dispatch/dispatcher.h"

#include "dataplane/rocketmq/reply.h"
#include "tests/dataplane/plans.h"

#define OWN_CODE 9999

static char trail[64];

static void leave_mark(char mark)
{
    size_t len = strlen(trail);
    assert_true(len + 1 < sizeof trail);
    trail[len] = mark;
    trail[len + 1] = '\0';
}

static void add_hook(struct rj_test_broker *broker, struct rj_hook hook)
{
    trail[0] = '\0';
    rj_hooks_add(&broker->dataplane->plant.hooks, hook);
}

static bool use_row(void *row, struct rj_station *at, struct rj_request *req)
{
    (void)at;
    req->row = req->command.code == OWN_CODE ? row : req->row;
    return true;
}

static unsigned route_first(const struct rj_station *at, const struct rj_request *req)
{
    (void)at;
    (void)req;
    return 0;
}

/* Returns a request that `process` serves. */
static struct rj_test_request serve_with(struct rj_test_broker *broker, rj_step_fn *process,
                                         enum rj_lane lane)
{
    static struct rj_row row;
    row = (struct rj_row){"OWN", process, route_first, lane, 0, RJ_MAX_ROWS - 1, RJ_NEEDS_NOTHING};
    add_hook(broker, (struct rj_hook){.before = use_row, .context = &row});
    return rj_test_request(OWN_CODE, "word=kept");
}

static void nothing_is_acknowledged_or_seen_before_the_disk_has_it(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    int32_t pull = rj_test_post(peer, rj_java_pull(GROUP, TOPIC, 0, 0, 15000));
    rj_test_disk_stall(broker->disk, true);
    int32_t send = rj_test_post(peer, send_of(0, 10));
    int32_t commit = rj_test_post(peer, rj_java_commit(GROUP, TOPIC, 1, 7));
    int32_t create = rj_test_post(peer, rj_java_create_topic("Refunds", 1));
    rj_test_broker_run_for(broker, 2000);
    for (int32_t opaque = pull; opaque <= create; opaque++) {
        assert_null(rj_test_reply(peer, opaque));
    }
    assert_int_equal(max_offset_of(peer, 0), 0);

    rj_test_disk_stall(broker->disk, false);
    assert_reply(rj_test_await(peer, send), SUCCESS);
    assert_reply(rj_test_await(peer, commit), SUCCESS);
    rj_test_disk_power_cut(broker->disk);
    rj_test_broker_close(broker);
    rj_test_broker_start(broker);
    peer = rj_test_connect(broker);
    assert_int_equal(max_offset_of(peer, 0), 1);
    assert_int_equal(
        rj_test_number(rj_test_ask(peer, rj_java_query_offset(GROUP, TOPIC, 1)), "offset"), 7);
}

static void interval_mode_acknowledges_without_the_disk(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->store_settings.sync = RJ_SYNC_INTERVAL;
    struct rj_test_peer *peer = start_with_topic(broker);
    rj_test_disk_stall(broker->disk, true);
    assert_reply(ask_at_once(peer, send_of(0, 10)), SUCCESS);
}

static void a_oneway_request_gets_no_reply_even_on_error(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    size_t before = rj_test_reply_count(peer);
    assert_null(ask_at_once(peer, rj_test_oneway(send_of(0, RJ_MIB))));
    (void)rj_test_post(peer, rj_test_oneway(send_of(99, 10)));
    (void)rj_test_post(peer, rj_test_oneway(rj_test_request(OWN_CODE, "a=b")));
    (void)rj_test_post(peer, rj_test_oneway(rj_test_request(RJ_REQUEST_HEART_BEAT, "a=b")));
    (void)post_many(peer, rj_test_oneway(rj_java_pull(GROUP, TOPIC, 0, 0, 0)), 10);
    rj_test_broker_settle(broker);

    assert_int_equal(rj_test_reply_count(peer), before);
    assert_int_equal(rj_test_broker_metric(broker, "ramjet_requests_refused_total", NULL), 3);
    assert_true(rj_test_broker_holds_nothing(broker));
    assert_int_equal(rj_test_record_count(ask_at_once(peer, rj_java_pull(GROUP, TOPIC, 0, 0, 0))),
                     1);
}

/* The context is a name of two letters. A request that mentions it is refused. */
static bool mark_before(void *name, struct rj_station *at, struct rj_request *req)
{
    assert_null(at->shard);
    leave_mark(((const char *)name)[0]);
    if (rj_command_find(&req->command, rj_slice_of_text(name)).data == NULL) {
        return true;
    }
    req->peer->protocol->refuse(at, req, RJ_ERR_DENIED, name);
    return false;
}

static void mark_after(void *name, struct rj_station *at, struct rj_request *req)
{
    assert_non_null(at->shard);
    assert_true(req->reply != NULL || req->encode != NULL);
    leave_mark(((const char *)name)[1]);
}

static struct rj_test_peer *start_with_marks(struct rj_test_broker *broker)
{
    struct rj_test_peer *peer = start_with_topic(broker);
    add_hook(broker, (struct rj_hook){mark_before, mark_after, "Aa"});
    add_hook(broker, (struct rj_hook){mark_before, mark_after, "Bb"});
    return peer;
}

static void hooks_run_in_order_before_and_in_reverse_after(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_marks(broker);
    rj_test_disk_stall(broker->disk, true);
    int32_t send = rj_test_post(peer, send_of(0, 10));
    rj_test_broker_settle(broker);
    assert_string_equal(trail, "AB");
    rj_test_disk_stall(broker->disk, false);
    assert_reply(rj_test_await(peer, send), SUCCESS);
    assert_reply(rj_test_ask(peer, rj_java_heartbeat("ann", GROUP, TOPIC, "*", "LAST")), SUCCESS);
    assert_string_equal(trail, "ABbaABba");
}

static void a_hook_that_refuses_stops_the_chain_and_the_processor(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_marks(broker);
    assert_reply(ask_at_once(peer, rj_test_with(send_of(0, 10), "Aa=1")), NO_PERMISSION);
    assert_reply(ask_at_once(peer, rj_test_with(rj_java_lock("ann", GROUP, TOPIC, 0), "Bb=1")),
                 NO_PERMISSION);
    assert_reply(ask_at_once(peer, rj_test_with(rj_java_pull(GROUP, TOPIC, 0, 0, 100), "Bb=1")),
                 NO_PERMISSION);
    assert_string_equal(trail, "AbaABbaABba");
    assert_int_equal(broker->slow_lane.turns, 0);
    assert_int_equal(max_offset_of(peer, 0), 0);
    assert_int_equal(
        rj_test_broker_metric(broker, "ramjet_requests_refused_total", "SEND_MESSAGE_V2"), 1);
}

static void withhold_bulk(void *context, struct rj_station *at, struct rj_request *req)
{
    (void)context;
    if (req->bulk) {
        req->peer->protocol->refuse(at, req, RJ_ERR_DENIED, "over the quota");
    }
}

static void a_hook_may_replace_a_bulk_reply(void **state)
{
    struct rj_test_peer *peer = start_with_topic(*state);
    assert_reply(rj_test_ask(peer, send_of(0, RJ_MIB)), SUCCESS);
    add_hook(*state, (struct rj_hook){.after = withhold_bulk});
    struct rj_test_request pull = rj_java_pull(GROUP, TOPIC, 0, 0, 0);
    (void)rj_test_post(peer, rj_test_oneway(pull));
    int32_t first = post_many(peer, pull, 10);
    assert_replies(peer, first, 10, NO_PERMISSION);
}

static enum rj_verdict echo(struct rj_station *at, struct rj_request *req)
{
    leave_mark(at->shard != NULL ? (char)('0' + at->number) : 's');
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    rj_encoder_remark(&enc, rj_command_find(&req->command, RJ_LITERAL("word")));
    return rj_reply_end(at, req, &enc);
}

static void slow_work_holds_up_no_send(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    broker->slow_lane.paused = true;
    int32_t slow = rj_test_post(peer, serve_with(broker, echo, RJ_LANE_SLOW));
    assert_reply(ask_at_once(peer, send_of(0, 10)), SUCCESS);
    assert_null(rj_test_reply(peer, slow));
    assert_int_equal(rj_test_transport_held_inputs(broker->cores[0].transport), 0);

    broker->slow_lane.paused = false;
    rj_test_broker_settle(broker);
    assert_true(rj_test_mentions(rj_test_reply(peer, slow), "kept"));
    assert_string_equal(trail, "s");
}

static enum rj_verdict move_to_echo(struct rj_station *at, struct rj_request *req)
{
    leave_mark(at->shard == NULL ? 's' : '?');
    req->step = echo;
    return rj_move(req, 1);
}

static enum rj_verdict tour(struct rj_station *at, struct rj_request *req)
{
    leave_mark((char)('0' + at->number));
    return rj_tour_continues(at, req) ? RJ_MOVE : rj_then(req, RJ_SLOW, move_to_echo);
}

static void a_request_keeps_its_frame_wherever_it_goes(void **state)
{
    struct rj_test_peer *peer = start_with_topic(*state);
    assert_true(
        rj_test_mentions(ask_at_once(peer, serve_with(*state, tour, RJ_LANE_FAST)), "kept"));
    assert_string_equal(trail, "012s1");
}

static void a_heartbeat_that_its_connections_end_overtakes_joins_nothing(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    broker->slow_lane.paused = true;
    assert_null(ask_at_once(peer, rj_java_heartbeat("ann", GROUP, TOPIC, "*", "FIRST")));
    rj_test_client_break(peer->client);
    rj_test_broker_run_for(broker, 100);
    broker->slow_lane.paused = false;
    rj_test_broker_settle(broker);
    assert_int_equal(rj_test_broker_metric(broker, "ramjet_consumers", NULL), 0);
}

static void a_parked_pull_wakes_for_its_queue_or_at_its_deadline(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    int32_t lucky = rj_test_post(peer, rj_java_pull(GROUP, TOPIC, 1, 0, 15000));
    int32_t unlucky = rj_test_post(peer, rj_java_pull(GROUP, TOPIC, 2, 0, 15000));
    rj_test_broker_run_for(broker, 14999);
    assert_reply(ask_at_once(rj_test_connect(broker), send_of(1, 10)), SUCCESS);
    assert_int_equal(rj_test_record_count(rj_test_reply(peer, lucky)), 1);
    assert_null(rj_test_reply(peer, unlucky));
    rj_test_broker_run_for(broker, 1);
    assert_reply(rj_test_reply(peer, unlucky), PULL_NOT_FOUND);
}

static void cores_with_nothing_due_take_few_turns(void **state)
{
    enum {
        SECONDS = 30
    };
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    (void)post_many(peer, rj_java_pull(GROUP, TOPIC, 0, 0, 60000), 100);
    rj_test_disk_stall(broker->disk, true);
    (void)rj_test_post(peer, send_of(1, 10));
    rj_test_broker_settle(broker);
    for (unsigned i = 0; i < RJ_TEST_MAX_CORES; i++) {
        broker->cores[i].turns = 0;
    }
    rj_test_broker_run_for(broker, SECONDS * UINT64_C(1000));
    for (unsigned i = 0; i < RJ_TEST_MAX_CORES; i++) {
        assert_in_range(broker->cores[i].turns, 0, 5 * SECONDS);
    }
}

static void a_full_store_refuses_sends_and_serves_everything_else(void **state)
{
    struct rj_test_broker *broker = *state;
    rj_test_disk_set_capacity(broker->disk, 2 * RJ_TEST_SEGMENT_BYTES + 8 * RJ_MIB);
    struct rj_test_peer *peer = start_with_topic(broker);
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 0, 0)), SUCCESS);
    const struct rj_command *reply = NULL;
    int64_t stored = 0;
    while ((reply = rj_test_ask(peer, send_of(0, RJ_MIB))) != NULL && reply->code == 0) {
        assert_in_range(++stored, 1, 64);
    }
    assert_reply(reply, SERVICE_NOT_AVAILABLE);
    assert_true(rj_test_mentions(reply, "the disk is full"));

    int32_t first = post_many(peer, send_of(0, RJ_MIB), 20);
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 0, 1)), SUCCESS);
    assert_reply(rj_test_ask(peer, rj_java_pull(GROUP, TOPIC, 0, 1, 0)), SUCCESS);
    assert_replies(peer, first, 20, SERVICE_NOT_AVAILABLE);
    assert_int_equal(max_offset_of(peer, 0), stored);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(nothing_is_acknowledged_or_seen_before_the_disk_has_it),
        ON_EACH_PLAN(interval_mode_acknowledges_without_the_disk),
        ON_EACH_PLAN(a_oneway_request_gets_no_reply_even_on_error),
        ON_EACH_PLAN(hooks_run_in_order_before_and_in_reverse_after),
        ON_EACH_PLAN(a_hook_that_refuses_stops_the_chain_and_the_processor),
        ON_EACH_PLAN(a_hook_may_replace_a_bulk_reply),
        ON_EACH_PLAN(slow_work_holds_up_no_send),
        ON_PLAN(a_request_keeps_its_frame_wherever_it_goes, "i i d d dw"),
        ON_EACH_PLAN(a_heartbeat_that_its_connections_end_overtakes_joins_nothing),
        ON_EACH_PLAN(a_parked_pull_wakes_for_its_queue_or_at_its_deadline),
        ON_EACH_PLAN(cores_with_nothing_due_take_few_turns),
        ON_PLAN(a_full_store_refuses_sends_and_serves_everything_else, "idw"),
        ON_PLAN(a_full_store_refuses_sends_and_serves_everything_else, "i d dw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

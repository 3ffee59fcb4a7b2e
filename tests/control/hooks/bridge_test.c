#include "control/hooks/bridge.h"

#include <stdio.h>

#include "codec/rocketmq/codes.h"
#include "tests/dataplane/plans.h"

static struct rj_plugins plugins;
static char trail[256];
static const char *request_verdict;
static const char *reply_verdict;
static uint8_t reply_frame[4096];
static size_t reply_size;

RJ_PRINTF(1, 2) static void note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(trail + strlen(trail), sizeof trail - strlen(trail), format, args);
    va_end(args);
}

static const char *open_watcher(const struct ramjet_hook_setup *setup, void **state)
{
    (void)state;
    assert_int_equal(setup->add_counter(setup, "steps"), 0);
    assert_int_equal(setup->add_counter(setup, "steps"), -1);
    assert_int_equal(setup->add_counter(setup, "two words"), -1);
    return NULL;
}

static const char *watch_request(void *state, const struct ramjet_hook_request *request)
{
    (void)state;
    const struct ramjet_hook_call *call = request->call;
    assert_true(call->thread < plugins.thread_count);
    assert_memory_equal(call->ip, "\x0a\0\0\x01", call->ip_size);
    note("%s %s", call->protocol, call->request);
    for (const struct ramjet_hook_name *name = request->names;
         name < request->names + request->name_count; name++) {
        note(" %s=%.*s", name->kind == RAMJET_HOOK_TOPIC ? "topic" : "group", (int)name->text.size,
             name->text.data);
    }
    note(" body=%zu;", request->body.size);
    call->count(call, 0, 1);
    call->count(call, -1, 1);
    call->count(call, RJ_PLUGIN_EVENTS, 1);
    return request_verdict;
}

static const char *watch_reply(void *state, const struct ramjet_hook_reply *reply)
{
    (void)state;
    uint8_t start[3];
    reply_size = reply->read(reply, reply_frame, sizeof reply_frame);
    assert_int_equal(reply->read(reply, start, sizeof start), reply_size);
    assert_memory_equal(start, reply_frame, sizeof start);
    note(reply->refused ? " refused" : " served");
    reply->call->count(reply->call, 0, 1);
    return reply_verdict;
}

static const char *follow_request(void *state, const struct ramjet_hook_request *request)
{
    (void)state;
    (void)request;
    note(" next");
    return NULL;
}

static struct rj_test_peer *start(struct rj_test_broker *broker)
{
    static const struct ramjet_hook watcher = {.name = "watcher",
                                               .open = open_watcher,
                                               .on_request = watch_request,
                                               .on_reply = watch_reply};
    static const struct ramjet_hook follower = {.name = "follower", .on_request = follow_request};
    struct rj_test_peer *peer = start_with_topic(broker);
    struct rj_plant *plant = &broker->dataplane->plant;
    rj_plugins_fini(&plugins);
    plugins = (struct rj_plugins){.count = 2, .items = {{.hook = &watcher}, {.hook = &follower}}};
    assert_int_equal(rj_plugins_open(&plugins, plant->io_count + plant->dispatcher_count), RJ_OK);
    rj_dataplane_add_hook(broker->dataplane, rj_plugins_as_hook(&plugins));
    request_verdict = reply_verdict = NULL;
    return peer;
}

static const struct rj_command *ask(struct rj_test_peer *peer, struct rj_test_request request)
{
    trail[0] = '\0';
    return rj_test_ask(peer, request);
}

static void take_sample(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    (void)sink;
    note("%s/%s=%.0f ", sample->labels[0].value, sample->labels[1].value, sample->value);
}

static const char *counts(void)
{
    trail[0] = '\0';
    rj_plugins_collect(&plugins, &(struct rj_sample_sink){take_sample});
    return trail;
}

static void a_hook_sees_the_request_and_the_reply_that_leaves(void **state)
{
    struct rj_test_peer *peer = start(*state);
    const struct rj_command *reply = ask(peer, send_of(1, 100));
    assert_reply(reply, SUCCESS);
    assert_string_equal(trail, "remoting SEND_MESSAGE_V2 topic=Orders body=100; next served");
    assert_int_equal(reply_size, rj_command_frame_bytes(reply));

    reply = ask(peer, rj_java_pull(GROUP, TOPIC, 1, 0, 0));
    assert_string_equal(trail,
                        "remoting PULL_MESSAGE topic=Orders group=billing body=0; next served");
    assert_int_equal(reply_size, rj_command_frame_bytes(reply));
    assert_memory_equal(reply_frame + reply->body.at, rj_command_body(reply).data, reply->body.len);
    assert_string_equal(counts(), "watcher/steps=4 watcher/request=0 watcher/reply=0 "
                                  "follower/request=0 follower/reply=0 ");
}

static void a_refused_request_has_no_effect_and_reaches_no_later_hook(void **state)
{
    struct rj_test_peer *peer = start(*state);
    request_verdict = "not %s today";
    const struct rj_command *reply = ask(peer, send_of(2, 10));
    assert_reply(reply, NO_PERMISSION);
    assert_true(rj_test_mentions(reply, "not %s today"));
    assert_string_equal(trail, "remoting SEND_MESSAGE_V2 topic=Orders body=10; refused");
    request_verdict = NULL;
    assert_int_equal(max_offset_of(peer, 2), 0);
    assert_non_null(strstr(counts(), "watcher/request=1 watcher/reply=0"));
}

static void a_refused_reply_is_withheld_and_undoes_nothing(void **state)
{
    struct rj_test_peer *peer = start(*state);
    reply_verdict = "withheld";
    assert_reply(ask(peer, send_of(3, 10)), NO_PERMISSION);
    const struct rj_command *reply = ask(peer, rj_java_pull(GROUP, TOPIC, 3, 0, 0));
    assert_reply(reply, NO_PERMISSION);
    assert_int_equal(reply->body.len, 0);
    reply_verdict = NULL;
    assert_stored(peer, 3, 0, 10);
    assert_non_null(strstr(counts(), "watcher/request=0 watcher/reply=2"));
}

static void a_second_field_cannot_hide_a_name(void **state)
{
    struct rj_test_peer *peer = start(*state);
    (void)ask(peer, rj_test_request(RJ_REQUEST_CONSUMER_SEND_MSG_BACK, "consumerGroup=a group=b"));
    assert_non_null(strstr(trail, " group=a group=b "));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(a_hook_sees_the_request_and_the_reply_that_leaves),
        ON_EACH_PLAN(a_refused_request_has_no_effect_and_reaches_no_later_hook),
        ON_EACH_PLAN(a_refused_reply_is_withheld_and_undoes_nothing),
        ON_PLAN(a_second_field_cannot_hide_a_name, "idw"),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rj_plugins_fini(&plugins);
    return failures;
}

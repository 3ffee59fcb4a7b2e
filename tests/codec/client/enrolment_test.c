#include "codec/client/enrolment.h"

#include <stdio.h>

#include "codec/rocketmq/encoder.h"
#include "codec/rocketmq/fields.h"
#include "tests/support/test.h"

/* Change number N creates the topic "tN". */
struct rig {
    struct rj_topic_source source;
    uint64_t topic_count;
    unsigned question_count;
    unsigned answer_count;
    struct rj_enrolment enrolment;
};

struct call {
    int32_t code;
    int32_t opaque;
    size_t topic_count;
    int64_t counter;
};

static uint64_t changes(struct rj_topic_source *source)
{
    return ((struct rig *)source)->topic_count;
}

static void list(struct rj_topic_source *source, uint64_t since, struct rj_enrolment *to)
{
    for (uint64_t i = since == RJ_NEVER ? 0 : since; i < changes(source); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "t%u", (unsigned)i);
        rj_enrolment_add(to, &(struct rj_registered_topic){rj_slice_of_text(name), {4, 4, 6, 0}});
    }
}

static struct rj_slice question(struct rj_topic_source *source)
{
    struct rig *rig = (struct rig *)source;
    return rig->answer_count < rig->question_count ? RJ_LITERAL("wanted") : RJ_LITERAL("");
}

static void take_answer(struct rj_topic_source *source, struct rj_slice route)
{
    assert_int_equal(route.len, 0);
    ((struct rig *)source)->answer_count++;
}

static void begin(struct rig *rig, uint64_t topic_count)
{
    *rig =
        (struct rig){.source = {changes, list, question, take_answer}, .topic_count = topic_count};
    rj_enrolment_init(&rig->enrolment,
                      &(struct rj_enrolling_broker){"c", "b", "10.0.0.1:1", .run = 7}, &rig->source,
                      (struct rj_time){0, 1000});
}

/* Its code is 0 when there is none. */
static struct call step(struct rig *rig, uint64_t now_ns)
{
    struct rj_builder *output = &rig->enrolment.output;
    assert_int_equal(rj_enrolment_step(&rig->enrolment, now_ns), RJ_OK);
    if (output->len == 0) {
        return (struct call){0};
    }
    struct rj_command command;
    assert_int_equal(rj_command_decode(output->data, output->len, &command), RJ_OK);
    struct rj_registration body = {0};
    if (command.code == RJ_REQUEST_REGISTER_BROKER) {
        struct rj_json_document doc;
        assert_int_equal(rj_registration_decode(&doc, rj_command_body(&command), &body), RJ_OK);
        rj_json_document_fini(&doc);
    }
    rj_enrolment_sent(&rig->enrolment, output->len);
    return (struct call){command.code, command.opaque, body.topic_count, body.version.counter};
}

/* A byte at a time. */
static enum rj_err answer(struct rig *rig, struct call call, int32_t code)
{
    struct rj_builder frame = rj_builder_growing();
    struct rj_encoder enc = rj_encoder_begin(
        &frame, rj_envelope_of(RJ_ENCODING_JSON, code, call.opaque, RJ_COMMAND_REPLY));
    rj_encoder_remark(&enc, RJ_LITERAL("the reason"));
    enum rj_err err = rj_encoder_end(&enc);
    for (size_t i = 0; err == RJ_OK && i < frame.len; i++) {
        err = rj_enrolment_receive(&rig->enrolment, rj_slice_of(frame.data + i, 1));
    }
    rj_builder_fini(&frame);
    return err;
}

static struct call exchange(struct rig *rig, uint64_t now_ns)
{
    struct call call = step(rig, now_ns);
    assert_int_equal(answer(rig, call, RJ_REPLY_SUCCESS), RJ_OK);
    return call;
}

static void a_change_goes_at_once_and_a_refresh_keeps_the_version(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig, 3);
    struct call first = exchange(&rig, 0);
    assert_int_equal(first.topic_count, 3);
    assert_int_equal(step(&rig, 1).code, 0);

    rig.topic_count++;
    struct call change = step(&rig, 2);
    assert_int_equal(change.topic_count, 1);
    assert_true(change.counter > first.counter);
    assert_int_equal(answer(&rig, first, RJ_REPLY_SUCCESS), RJ_OK);
    assert_int_equal(rig.enrolment.announced, 3);
    assert_int_equal(answer(&rig, change, RJ_REPLY_SUCCESS), RJ_OK);
    assert_int_equal(rig.enrolment.announced, 4);

    assert_int_equal(rj_enrolment_deadline_ns(&rig.enrolment), RJ_ENROLMENT_REFRESH_NS);
    assert_int_equal(step(&rig, RJ_ENROLMENT_REFRESH_NS - 1).code, 0);
    struct call refresh = exchange(&rig, RJ_ENROLMENT_REFRESH_NS);
    assert_int_equal(refresh.topic_count, 4);
    assert_int_equal(refresh.counter, change.counter);
    rj_enrolment_fini(&rig.enrolment);
}

static void many_topics_go_in_parts_and_a_change_meanwhile_follows(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig, RJ_ENROLMENT_TOPICS_PER_CALL + 5);
    struct call first = exchange(&rig, 0);
    assert_int_equal(first.topic_count, RJ_ENROLMENT_TOPICS_PER_CALL);
    assert_false(rig.enrolment.registered);
    rig.topic_count += 2;
    struct call second = exchange(&rig, 1);
    assert_int_equal(second.topic_count, 5);
    assert_true(rig.enrolment.registered && second.counter > first.counter);
    assert_int_equal(exchange(&rig, 2).topic_count, 2);
    assert_int_equal(rig.enrolment.announced, rig.topic_count);
    rj_enrolment_fini(&rig.enrolment);
}

static void the_farewell_follows_the_call_in_flight_and_is_the_last(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig, 2);
    struct call call = step(&rig, 0);
    rj_enrolment_leave(&rig.enrolment);
    assert_int_equal(step(&rig, 1).code, 0);
    assert_int_equal(answer(&rig, call, RJ_REPLY_SUCCESS), RJ_OK);
    assert_false(rig.enrolment.left);
    assert_int_equal(exchange(&rig, 2).code, RJ_REQUEST_UNREGISTER_BROKER);
    assert_true(rig.enrolment.left);
    assert_int_equal(step(&rig, RJ_ENROLMENT_REFRESH_NS).code, 0);
    rj_enrolment_fini(&rig.enrolment);
}

static void silence_a_refusal_and_a_stranger_are_each_named(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig, 2);
    (void)step(&rig, 0);
    assert_int_equal(step(&rig, RJ_ENROLMENT_TIMEOUT_NS - 1).code, 0);
    assert_int_equal(rj_enrolment_step(&rig.enrolment, RJ_ENROLMENT_TIMEOUT_NS), RJ_ERR_TIMEOUT);
    rj_enrolment_fini(&rig.enrolment);

    begin(&rig, 2);
    assert_int_equal(answer(&rig, step(&rig, 0), RJ_REPLY_SYSTEM_ERROR), RJ_ERR_DENIED);
    assert_string_equal(rig.enrolment.problem, "it refuses with code 1: the reason");
    rj_enrolment_fini(&rig.enrolment);

    begin(&rig, 2);
    assert_int_equal(rj_enrolment_receive(&rig.enrolment, RJ_LITERAL("HTTP/1.1 400")),
                     RJ_ERR_TOO_LARGE);
    rj_enrolment_fini(&rig.enrolment);
}

static void every_question_gets_one_answer_and_none_holds_up_a_change(void **state)
{
    (void)state;
    struct rig rig;
    begin(&rig, 2);
    rig.question_count = 2;
    assert_int_equal(exchange(&rig, 0).code, RJ_REQUEST_REGISTER_BROKER);
    struct call call = step(&rig, 1);
    assert_int_equal(call.code, RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC);
    rig.topic_count++;
    assert_int_equal(answer(&rig, call, RJ_REPLY_TOPIC_NOT_EXIST), RJ_OK);
    assert_int_equal(rig.answer_count, 1);
    assert_int_equal(exchange(&rig, 2).code, RJ_REQUEST_REGISTER_BROKER);
    assert_int_equal(step(&rig, 3).code, RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC);
    rj_enrolment_fini(&rig.enrolment);
    assert_int_equal(rig.answer_count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_goes_at_once_and_a_refresh_keeps_the_version),
        cmocka_unit_test(many_topics_go_in_parts_and_a_change_meanwhile_follows),
        cmocka_unit_test(the_farewell_follows_the_call_in_flight_and_is_the_last),
        cmocka_unit_test(silence_a_refusal_and_a_stranger_are_each_named),
        cmocka_unit_test(every_question_gets_one_answer_and_none_holds_up_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The broker's own decoders read what a client writes, and the client reads what they answer. */
#include "codec/client/asks.h"

#include "codec/client/answers.h"
#include "codec/client/frames.h"
#include "codec/client/unique_key.h"
#include "codec/rocketmq/pull.h"
#include "codec/rocketmq/send.h"
#include "tests/support/test.h"

static const struct rj_queue_name queue = {"broker-a", "orders", 3};

static void assert_text(struct rj_slice slice, const char *text)
{
    assert_true(rj_slice_equal(slice, rj_slice_of_text(text)));
}

/* It is valid until the next call. */
static struct rj_command written(const struct rj_voice *voice, const struct rj_ask *ask)
{
    static uint8_t memory[1024];
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    (void)rj_ask_encode(&out, voice, ask, 7);
    rj_builder_put(&out, ask->body);
    struct rj_command command;
    assert_ok(rj_command_decode(memory, out.len, &command));
    return command;
}

static struct rj_command with_fields(const struct rj_request_field *fields)
{
    struct rj_ask ask;
    rj_ask_init(&ask, 0, fields);
    return written(&(struct rj_voice){0}, &ask);
}

static void a_signed_send_is_read_and_verified_in_both_encodings(void **state)
{
    (void)state;
    struct rj_credentials credentials;
    assert_null(rj_credentials_init(&credentials, RJ_LITERAL("app"), RJ_LITERAL("a-long-secret")));
    struct rj_send_terms terms = {RJ_SEND_BATCH, "shop", RJ_LITERAL("A\1\"\2"), RJ_LITERAL("body"),
                                  .flag = -5};
    for (enum rj_encoding encoding = 0; encoding <= RJ_ENCODING_BINARY; encoding++) {
        struct rj_ask ask;
        rj_ask_send(&ask, &queue, &terms);
        ask.oneway = true;
        struct rj_command command =
            written(&(struct rj_voice){encoding, .credentials = &credentials}, &ask);
        struct rj_field_reader in = rj_field_reader_over(&command);
        struct rj_send send;
        assert_ok(rj_send_decode(&in, &send));
        assert_int_equal(command.code, RJ_REQUEST_SEND_BATCH_MESSAGE);
        assert_int_equal(command.flag, RJ_COMMAND_ONEWAY);
        assert_int_equal(command.encoding, encoding);
        assert_text(send.topic, "orders");
        assert_text(send.properties, "A\1\"\2");
        assert_true(send.batch && send.queue_id == 3 && send.flag == -5);
        assert_true(rj_signature_verify(&command, &credentials.key));
        command.base[command.body.at] ^= 1;
        assert_false(rj_signature_verify(&command, &credentials.key));
    }
}

static void a_signed_binary_header_has_no_empty_field(void **state)
{
    (void)state;
    struct rj_credentials credentials;
    assert_null(rj_credentials_init(&credentials, RJ_LITERAL("app"), RJ_LITERAL("a-long-secret")));
    const struct rj_request_field fields[] = {{"filter", .text = ""}, {"a", .text = "b"}, {0}};
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_AUTH_LIST_USER, fields);
    struct rj_command command =
        written(&(struct rj_voice){RJ_ENCODING_BINARY, .credentials = &credentials}, &ask);
    assert_null(memmem(command.base, command.body.at, "filter", strlen("filter")));
    assert_text(rj_command_find(&command, RJ_LITERAL("a")), "b");
    assert_true(rj_signature_verify(&command, &credentials.key));
}

static void a_code_too_large_for_a_binary_header_goes_in_json(void **state)
{
    (void)state;
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_POP_MESSAGE, NULL);
    assert_int_equal(written(&(struct rj_voice){.encoding = RJ_ENCODING_BINARY}, &ask).code,
                     RJ_REQUEST_POP_MESSAGE);
}

static void a_pull_carries_its_subscription_and_commits_nothing(void **state)
{
    (void)state;
    struct rj_ask ask;
    rj_ask_pull(&ask, &queue, &(struct rj_pull_terms){"shop", "a > 1", true, true, 41, 32, 999});
    struct rj_command command = written(&(struct rj_voice){0}, &ask);
    struct rj_field_reader in = rj_field_reader_over(&command);
    struct rj_pull pull;
    assert_ok(rj_pull_decode(&in, &pull));
    assert_int_equal(pull.sys_flag, RJ_PULL_HAS_SUBSCRIPTION | RJ_PULL_MAY_PARK);
    assert_int_equal(pull.queue_offset, 41);
    assert_text(pull.subscription, "a > 1");
    assert_text(pull.expression_type, "SQL92");
}

static void replies_that_lack_what_they_must_have_are_refused(void **state)
{
    (void)state;
    struct rj_request_field fields[] = {
        {"msgId", .text = "AA,BB"},
        {"queueId", .number = 2},
        {"queueOffset", .number = 9},
        {"nextBeginOffset", .number = -1},
        {0},
    };
    struct rj_command reply = with_fields(fields);
    struct rj_send_answer sent;
    struct rj_pull_answer pulled;
    int64_t offset = 0;
    assert_ok(rj_answer_send(&reply, &sent));
    assert_text(sent.offset_id, "AA");
    assert_true(sent.queue_id == 2 && sent.queue_offset == 9);
    assert_int_equal(rj_answer_pull(&reply, &pulled), RJ_ERR_MALFORMED);
    assert_int_equal(rj_answer_offset(&reply, &offset), RJ_ERR_NOT_FOUND);

    fields[0].text = "000000000011111111112222222222333333333344444444445555555";
    reply = with_fields(fields);
    assert_int_equal(rj_answer_send(&reply, &sent), RJ_ERR_MALFORMED);
    reply = with_fields(fields + 1);
    assert_int_equal(rj_answer_send(&reply, &sent), RJ_ERR_NOT_FOUND);
}

static void frames_come_whole_however_the_bytes_arrive(void **state)
{
    (void)state;
    static const uint8_t body[300000];
    const size_t sizes[] = {0, 5000, 1, sizeof body, 3};
    struct rj_builder wire = rj_builder_growing();
    for (size_t i = 0; i < RJ_COUNT_OF(sizes); i++) {
        struct rj_ask ask = {.body = rj_slice_of(body, sizes[i])};
        (void)rj_ask_encode(&wire, &(struct rj_voice){0}, &ask, (int32_t)i);
        rj_builder_put(&wire, ask.body);
    }
    for (size_t step = 3; step < 2 * wire.len; step *= 7) {
        struct rj_frames frames = {0};
        struct rj_command frame;
        size_t taken = 0;
        for (size_t at = 0, room = 0; at < wire.len; at += room) {
            uint8_t *to = rj_frames_room(&frames, &room);
            room = rj_min(rj_min(room, step), wire.len - at);
            memcpy(to, wire.data + at, room);
            rj_frames_fill(&frames, room);
            for (; rj_frames_next(&frames, &frame) == RJ_OK; taken++) {
                assert_true(frame.opaque == (int32_t)taken && frame.body.len == sizes[taken]);
            }
        }
        assert_int_equal(taken, RJ_COUNT_OF(sizes));
        rj_frames_fini(&frames);
    }
    rj_builder_fini(&wire);
}

static void a_key_states_a_time_half_a_day_early_within_its_month(void **state)
{
    (void)state;
    uint8_t key[RJ_UNIQUE_KEY_BYTES];
    /* 29 February 2024 at 12:00:00.001, which is 28.5 days into the month; then 1 March at 0:00. */
    rj_unique_key_make(key, 0x0102030405060708, 0x1aabbccdd, 1709208000001);
    assert_memory_equal(key, "0102030405060709AABB90321001CCDD", sizeof key);
    rj_unique_key_make(key, 0, 0, 1709251200000);
    assert_memory_equal(key, "00000000000000000000000000000000", sizeof key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signed_send_is_read_and_verified_in_both_encodings),
        cmocka_unit_test(a_signed_binary_header_has_no_empty_field),
        cmocka_unit_test(a_code_too_large_for_a_binary_header_goes_in_json),
        cmocka_unit_test(a_pull_carries_its_subscription_and_commits_nothing),
        cmocka_unit_test(replies_that_lack_what_they_must_have_are_refused),
        cmocka_unit_test(frames_come_whole_however_the_bytes_arrive),
        cmocka_unit_test(a_key_states_a_time_half_a_day_early_within_its_month),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

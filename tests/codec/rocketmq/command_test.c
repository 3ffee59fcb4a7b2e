#include "codec/rocketmq/command.h"

#include "codec/rocketmq/fields.h"
#include "tests/codec/rocketmq/frames.h"
#include "tests/codec/rocketmq/samples.h"
#include "tests/codec/support.h"

#define BINARY_HEADER                              \
    "\x01\x36\x09\x02\x03\xff\xff\xff\xfe\0\0\0\2" \
    "\0\0\0\2hi\0\0\0\x14"                         \
    "\0\1e\0\0\0\0\0\1b\0\0\0\6Orders"

static struct rj_command command;

static enum rj_err decode(const char *header)
{
    return decode_json(rj_slice_of_text(header), &command);
}

static enum rj_err decode_frame(struct rj_slice frame)
{
    return rj_command_decode(isolated(frame), frame.len, &command);
}

static struct rj_slice field(const char *name)
{
    return rj_command_find(&command, rj_slice_of_text(name));
}

static void the_length_word_is_checked_before_the_frame_arrives(void **state)
{
    (void)state;
    size_t bytes = 0;
    assert_err(rj_frame_bytes(RJ_LITERAL("\0\0\0"), &bytes), RJ_ERR_TRUNCATED);
    assert_err(rj_frame_bytes(RJ_LITERAL("\0\0\0\3"), &bytes), RJ_ERR_MALFORMED);
    assert_err(rj_frame_bytes(RJ_LITERAL("\0\xff\xff\xfd"), &bytes), RJ_ERR_TOO_LARGE);
    assert_err(rj_frame_bytes(RJ_LITERAL("\xff\xff\xff\xff"), &bytes), RJ_ERR_TOO_LARGE);
    assert_ok(rj_frame_bytes(RJ_LITERAL("\0\xff\xff\xfc"), &bytes));
    assert_int_equal(bytes, RJ_FRAME_MAX_BYTES);
}

static void a_prefix_that_disagrees_with_the_frame_is_refused(void **state)
{
    (void)state;
    assert_ok(decode_frame(RJ_LITERAL("\0\0\0\6\0\0\0\2{}")));
    assert_err(decode_frame(RJ_LITERAL("\0\0\0\7\0\0\0\2{}")), RJ_ERR_TRUNCATED);
    assert_err(decode_frame(RJ_LITERAL("\0\0\0\5\0\0\0\2{}")), RJ_ERR_TRAILING);
    assert_err(decode_frame(RJ_LITERAL("\0\0\0\6\0\0\0\3{}")), RJ_ERR_TRUNCATED);
    assert_err(decode_frame(RJ_LITERAL("\0\0\0\6\2\0\0\2{}")), RJ_ERR_UNSUPPORTED);
}

static void each_clients_header_is_read(void **state)
{
    (void)state;
    assert_ok(decode(JAVA_SEND));
    assert_int_equal(command.code, 310);
    assert_int_equal(command.opaque, INT32_MIN);
    assert_int_equal(command.version, 515);
    assert_int_equal(command.field_count, 13);
    assert_text(field("i"), "WAIT\1true\2TAGS\1A\2");

    assert_ok(decode(GO_SEND));
    assert_string_equal(rj_language_name(command.language), "GO");
    assert_text(field("topic"), "Orders");

    assert_ok(decode(CPP_SEND));
    assert_int_equal(command.language, RJ_LANGUAGE_CPP);
    assert_text(field("h"), "-7");
    assert_non_null(field("Signature").data);
}

static void java_and_go_take_the_fast_scanner(void **state)
{
    (void)state;
    const struct rj_slice headers[] = {RJ_LITERAL("12345678" JAVA_SEND),
                                       RJ_LITERAL("12345678" GO_SEND)};
    if (rj_scanner_best() == RJ_SCANNER_PORTABLE) {
        skip();
    }
    for (size_t i = 0; i < RJ_COUNT_OF(headers); i++) {
        command =
            (struct rj_command){.base = isolated(headers[i]), .body.at = (uint32_t)headers[i].len};
        assert_ok(rj_header_scan_compact(rj_scanner_best(), &command));
    }
}

static void many_escapes_take_the_fast_scanner_up_to_its_limit(void **state)
{
    (void)state;
    if (rj_scanner_best() == RJ_SCANNER_PORTABLE) {
        skip();
    }
    for (size_t count = RJ_JSON_INDEX_MAX_ESCAPES; count <= RJ_JSON_INDEX_MAX_ESCAPES + 1;
         count++) {
        struct rj_builder frame = rj_builder_growing();
        rj_builder_put(&frame, RJ_LITERAL("12345678{\"extFields\":{\"i\":\""));
        for (size_t i = 0; i < count; i++) {
            rj_builder_put(&frame, i % 8 != 0 ? RJ_LITERAL("\\\\") : RJ_LITERAL("\\u0001a"));
        }
        rj_builder_put(&frame, RJ_LITERAL("\"},\"code\":310}"));
        assert_ok(
            decode_json(rj_slice_after(rj_builder_slice(&frame), RJ_FRAME_PREFIX_BYTES), &command));
        command = (struct rj_command){.base = frame.data, .body.at = (uint32_t)frame.len};
        assert_err(rj_header_scan_compact(rj_scanner_best(), &command),
                   count <= RJ_JSON_INDEX_MAX_ESCAPES ? RJ_OK : RJ_ERR_UNSUPPORTED);
        rj_builder_fini(&frame);
    }
}

static void a_binary_header_is_read_without_its_empty_values(void **state)
{
    (void)state;
    assert_ok(decode_frame(RJ_LITERAL("\0\0\0\x33\1\0\0\x2b" BINARY_HEADER "body")));
    assert_int_equal(command.code, 310);
    assert_int_equal(command.language, RJ_LANGUAGE_GO);
    assert_int_equal(command.version, 515);
    assert_int_equal(command.opaque, -2);
    assert_int_equal(command.flag, RJ_COMMAND_ONEWAY);
    assert_text(rj_command_remark(&command), "hi");
    assert_text(rj_command_body(&command), "body");
    assert_text(field("b"), "Orders");
    assert_null(field("e").data);
}

static void a_command_moves_with_its_frame(void **state)
{
    (void)state;
    static uint8_t parked[sizeof JAVA_SEND + RJ_FRAME_PREFIX_BYTES];
    assert_ok(decode(JAVA_SEND));
    memcpy(parked, command.base, rj_command_frame_bytes(&command));
    memset(command.base, 0, rj_command_frame_bytes(&command));
    command.base = parked;
    assert_text(field("n"), "broker-a");
}

static void loose_headers_are_accepted(void **state)
{
    (void)state;
    assert_ok(
        decode(" {\r\n\t\"code\" : 200050 , \"remark\":null, \"extFields\":null, \"language\":12,"
               "\"new\":{\"a\":[1.5e+3,{\"code\":[]},\"]\"],\"b\":{}}, \"fl\\u0061g\":\"1\"} "));
    assert_int_equal(command.code, 200050);
    assert_int_equal(command.flag, 1);
    assert_int_equal(command.language, RJ_LANGUAGE_RUST);
    assert_int_equal(command.field_count, 0);

    assert_ok(
        decode("{\"language\":\"ZIG\",\"extFields\":{\"a\":null,\"b\":true,\"b\":\"second\"}}"));
    assert_int_equal(command.language, RJ_LANGUAGE_OTHER);
    assert_null(field("a").data);
    assert_text(field("b"), "true");
}

static void escapes_become_utf8(void **state)
{
    (void)state;
    assert_ok(decode(
        "{\"extFields\":{\"a\":\"\\\"\\/\\b\\f\\n\\r\\t\\u0000\\u00e9\\u4E2D\\ud83d\\ude00\","
        "\"b\":\"\\ud83dx\\ude00\\ud83d\\u0041\"}}"));
    assert_text(field("a"), "\"/\b\f\n\r\t\0é中😀");
    assert_text(field("b"), "\uFFFDx\uFFFD\uFFFDA");
}

static void broken_json_is_refused(void **state)
{
    (void)state;
    static const char *const headers[] = {
        "[]",
        "{\"code\":}",
        "{\"code\":1,}",
        "{\"code\" 1}",
        "{\"code\":1.5}",
        "{\"opaque\":2147483648}",
        "{\"extFields\":[]}",
        "{\"extFields\":1}",
        "{\"extFields\":{\"a\":{}}}",
        "{\"remark\":\"\\x\"}",
        "{\"remark\":\"\\u12g4\"}",
        "{\"x\":[1}}",
        "{\"x\":{1:2}}",
    };
    for (size_t i = 0; i < RJ_COUNT_OF(headers); i++) {
        assert_err(decode(headers[i]), RJ_ERR_MALFORMED);
    }
    assert_err(decode("{}x"), RJ_ERR_TRAILING);
    assert_err(decode("{\"x\":[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]}"), RJ_ERR_TOO_LARGE);
}

static enum rj_err decode_generated(enum rj_encoding encoding, size_t count, size_t name_bytes,
                                    size_t value_bytes)
{
    static uint8_t value[100000];
    char name[RJ_FIELD_NAME_MAX_BYTES + 2] = "";
    memset(name, 'n', name_bytes);
    memset(value, 'v', value_bytes);
    struct rj_builder out = rj_builder_growing();
    struct rj_encoder enc = rj_encoder_begin(&out, rj_envelope_of(encoding, 1, 2, 0));
    for (size_t i = 0; i < count; i++) {
        rj_encoder_text(&enc, name, rj_slice_of(value, value_bytes));
    }
    assert_ok(rj_encoder_end(&enc));
    enum rj_err err = decode_frame(rj_builder_slice(&out));
    rj_builder_fini(&out);
    if (err == RJ_OK) {
        assert_int_equal(command.field_count, count);
        assert_int_equal(field(name).len, value_bytes);
    }
    return err;
}

static void the_limits_on_fields_are_exact(void **state)
{
    (void)state;
    for (unsigned encoding = 0; encoding <= RJ_ENCODING_BINARY; encoding++) {
        assert_ok(decode_generated(encoding, RJ_COMMAND_MAX_FIELDS, RJ_FIELD_NAME_MAX_BYTES, 1));
        assert_ok(decode_generated(encoding, 2, 1, 100000));
        assert_err(decode_generated(encoding, RJ_COMMAND_MAX_FIELDS + 1, 1, 1), RJ_ERR_TOO_LARGE);
        assert_err(decode_generated(encoding, 1, RJ_FIELD_NAME_MAX_BYTES + 1, 1), RJ_ERR_TOO_LARGE);
    }
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    const struct rj_slice headers[] = {RJ_LITERAL(JAVA_SEND), RJ_LITERAL(GO_SEND),
                                       rj_slice_of(CPP_SEND, strlen(CPP_SEND) - 1)};
    for (size_t i = 0; i < RJ_COUNT_OF(headers); i++) {
        for (size_t len = 0; len < headers[i].len; len++) {
            assert_err(decode_json(rj_slice_of(headers[i].data, len), &command), RJ_ERR_MALFORMED);
        }
    }
    for (size_t len = 0; len < sizeof BINARY_HEADER - 1; len++) {
        assert_err(decode_header_with(RJ_SCANNER_PORTABLE, RJ_ENCODING_BINARY,
                                      rj_slice_of(BINARY_HEADER, len), &command),
                   RJ_ERR_TRUNCATED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_length_word_is_checked_before_the_frame_arrives),
        cmocka_unit_test(a_prefix_that_disagrees_with_the_frame_is_refused),
        cmocka_unit_test(each_clients_header_is_read),
        cmocka_unit_test(java_and_go_take_the_fast_scanner),
        cmocka_unit_test(many_escapes_take_the_fast_scanner_up_to_its_limit),
        cmocka_unit_test(a_binary_header_is_read_without_its_empty_values),
        cmocka_unit_test(a_command_moves_with_its_frame),
        cmocka_unit_test(loose_headers_are_accepted),
        cmocka_unit_test(escapes_become_utf8),
        cmocka_unit_test(broken_json_is_refused),
        cmocka_unit_test(the_limits_on_fields_are_exact),
        cmocka_unit_test(every_truncation_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "codec/rocketmq/signature.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "codec/rocketmq/fields.h"
#include "tests/support/test.h"

static uint8_t memory[16384];
static struct rj_command command;

/* What a client makes of `content`, by OpenSSL's own HMAC. */
static const char *expected(const char *secret, const char *content)
{
    static uint8_t text[32];
    uint8_t digest[20];
    HMAC(EVP_sha1(), secret, (int)strlen(secret), (const uint8_t *)content, strlen(content), digest,
         NULL);
    EVP_EncodeBlock(text, digest, sizeof digest);
    return (const char *)text;
}

/* `fields` are names and values in turn, and end with NULL. */
static bool verifies(int32_t version, const char *signed_content, const char *const *fields)
{
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    struct rj_envelope envelope = rj_envelope_of(RJ_ENCODING_BINARY, 10, 1, 0);
    envelope.version = version;
    struct rj_encoder enc = rj_encoder_begin(&out, envelope);
    for (; *fields != NULL; fields += 2) {
        rj_encoder_text(&enc, fields[0], rj_slice_of_text(fields[1]));
    }
    rj_encoder_text(&enc, "Signature", rj_slice_of_text(expected("key", signed_content)));
    rj_builder_put(rj_encoder_body(&enc), RJ_LITERAL("."));
    assert_ok(rj_encoder_end(&enc));
    assert_ok(rj_command_decode(memory, out.len, &command));
    struct rj_signing_key key = rj_signing_key_of(RJ_LITERAL("key"));
    return rj_signature_verify(&command, &key);
}

#define FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void values_are_signed_in_the_order_of_their_names_and_then_the_body(void **state)
{
    (void)state;
    const char *const *fields = FIELDS("b", "4", "ab", "3", "Z", "1", "a", "2");
    assert_true(verifies(479, "1234.", fields));
    assert_false(verifies(479, "4312.", fields));
    assert_false(verifies(479, "1234", fields));
    assert_false(verifies(479, "123.", fields));
}

static void each_client_s_own_habits_are_accepted(void **state)
{
    (void)state;
    assert_true(verifies(479, "12.", FIELDS("b", "2", "a", "1", "a", "1", "b", "2")));
    assert_false(verifies(479, "1.", FIELDS("a", "2", "a", "1")));
    assert_true(verifies(479, "T1.", FIELDS("a", "1", "SecurityToken", "T")));
    assert_true(verifies(317, "1.", FIELDS("a", "1", "SecurityToken", "T")));
    assert_true(verifies(399, "1.", FIELDS("a", "1", "_UNIQUE_KEY_QUERY", "true")));
    assert_false(verifies(401, "1.", FIELDS("a", "1", "_UNIQUE_KEY_QUERY", "true")));
}

static void a_signed_frame_agrees_with_openssl_for_any_key_and_header(void **state)
{
    (void)state;
    static char long_value[6000];
    memset(long_value, '"', sizeof long_value - 1);
    for (size_t bytes = 1; bytes <= RJ_SECRET_MAX_BYTES; bytes++) {
        char secret[RJ_SECRET_MAX_BYTES + 1] = "";
        memset(secret, 'a' + (int)(bytes % 26), bytes);
        struct rj_credentials credentials;
        assert_null(rj_credentials_init(&credentials, RJ_LITERAL("me"), rj_slice_of_text(secret)));
        const char *value = bytes % 3 == 0 ? long_value : "\1\xc3\xa9\\";

        struct rj_builder out = rj_builder_over(memory, sizeof memory);
        rj_builder_put(&out, RJ_LITERAL("before"));
        struct rj_encoder enc = rj_encoder_begin(&out, rj_envelope_of(bytes % 2, 10, 1, 0));
        size_t mark = rj_signature_reserve(&enc, &credentials);
        rj_encoder_text(&enc, "i", rj_slice_of_text(value));
        rj_builder_put(rj_encoder_body(&enc), RJ_LITERAL("bo"));
        assert_ok(rj_encoder_end_before(&enc, 2));
        assert_ok(rj_signature_fill(&credentials, memory + 6, out.len - 6, mark, RJ_LITERAL("dy")));
        rj_builder_put(&out, RJ_LITERAL("dy"));
        assert_ok(rj_command_decode(memory + 6, out.len - 6, &command));

        struct rj_builder content = rj_builder_growing();
        rj_builder_printf(&content, "me%sbody%c", value, 0);
        assert_true(rj_slice_equal(rj_command_find(&command, RJ_LITERAL("Signature")),
                                   rj_slice_of_text(expected(secret, (char *)content.data))));
        assert_true(rj_signature_verify(&command, &credentials.key));
        rj_builder_fini(&content);
    }
}

static void a_file_of_credentials_is_read_as_people_save_it(void **state)
{
    (void)state;
    static const char *const files[] = {
        "accessKey: me\nsecretKey: a#b:c\n",
        "\357\273\277ACCESSKEY :me \r\n\r\n  secretkey:  a#b:c # ours\r\n",
        "# accessKey: you\n---\nsecretKey: 'a#b:c' # ours\naccessKey: \"me\"",
    };
    struct rj_slice name;
    struct rj_slice secret;
    for (size_t i = 0; i < RJ_COUNT_OF(files); i++) {
        assert_null(rj_credentials_parse(rj_slice_of_text(files[i]), &name, &secret));
        assert_true(rj_slice_equal(name, RJ_LITERAL("me")));
        assert_true(rj_slice_equal(secret, RJ_LITERAL("a#b:c")));
    }
    assert_non_null(rj_credentials_parse(RJ_LITERAL("accessKey: me\nsecretKey:"), &name, &secret));
    assert_non_null(rj_credentials_parse(RJ_LITERAL(""), &name, &secret));
    assert_non_null(rj_secret_problem(RJ_LITERAL("a\0")));
    assert_non_null(rj_access_key_problem(RJ_LITERAL("a\nb")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_signed_in_the_order_of_their_names_and_then_the_body),
        cmocka_unit_test(each_client_s_own_habits_are_accepted),
        cmocka_unit_test(a_signed_frame_agrees_with_openssl_for_any_key_and_header),
        cmocka_unit_test(a_file_of_credentials_is_read_as_people_save_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "codec/base/base64.h"

#include <openssl/evp.h>

#include "tests/codec/support.h"

static void text_is_as_openssl_writes_it_and_reads_back_in_exactly_its_room(void **state)
{
    (void)state;
    uint8_t plain[256];
    uint8_t expected[2 * sizeof plain];
    uint8_t memory[2 * sizeof plain];
    for (size_t i = 0; i < sizeof plain; i++) {
        plain[i] = (uint8_t)~i;
    }
    for (size_t len = 0; len <= sizeof plain; len++) {
        struct rj_slice text =
            rj_slice_of(expected, (size_t)EVP_EncodeBlock(expected, plain, (int)len));
        struct rj_builder out = rj_builder_over(memory, text.len);
        rj_base64_put(&out, rj_slice_of(plain, len), RJ_BASE64_STANDARD);
        assert_slices_equal(rj_builder_slice(&out), text);
        out = rj_builder_over(memory, len);
        assert_true(rj_base64_read(&out, text, RJ_BASE64_STANDARD));
        assert_slices_equal(rj_builder_slice(&out), rj_slice_of(plain, len));
    }
}

static void foreign_characters_and_a_lack_of_room_are_refused(void **state)
{
    (void)state;
    uint8_t memory[4];
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    rj_base64_put(&out, RJ_LITERAL("\xfb\xff"), RJ_BASE64_URL_SAFE);
    assert_slices_equal(rj_builder_slice(&out), RJ_LITERAL("-_8="));
    assert_true(rj_base64_read(rj_builder_reset(&out), RJ_LITERAL("-_8"), RJ_BASE64_URL_SAFE));
    assert_false(rj_base64_read(rj_builder_reset(&out), RJ_LITERAL("-_8"), RJ_BASE64_STANDARD));
    assert_false(rj_base64_read(rj_builder_reset(&out), RJ_LITERAL("A\0"), RJ_BASE64_STANDARD));
    assert_false(rj_base64_read(rj_builder_reset(&out), RJ_LITERAL("AAAAAAA"), RJ_BASE64_STANDARD));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_as_openssl_writes_it_and_reads_back_in_exactly_its_room),
        cmocka_unit_test(foreign_characters_and_a_lack_of_room_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

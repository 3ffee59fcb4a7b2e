#include "tools/cli/output/text.h"

#include <locale.h>

#include "codec/base/utf8.h"
#include "tests/support/test.h"
#include "tools/cli/output/show.h"

static void any_two_bytes_give_valid_json_and_no_control_character(void **state)
{
    (void)state;
    for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
        const uint8_t bytes[] = {(uint8_t)(pair >> 8), (uint8_t)pair};
        struct rj_slice text = rj_slice_of(bytes, sizeof bytes);
        uint8_t memory[64];
        struct rj_builder out = rj_builder_over(memory, sizeof memory);
        rj_text_put_json(&out, text);
        json_t *read = json_loadb((char *)memory, out.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_non_null(read);
        assert_int_equal(rj_slice_equal(rj_doc_bytes(read), text), rj_utf8_is_valid(text));
        json_decref(read);
        rj_text_put_safe(&out, text, false);
        assert_true(rj_utf8_is_valid(rj_builder_slice(&out)));
        for (size_t i = 0; i < out.len; i++) {
            assert_false(memory[i] < ' ' || memory[i] == 0x7f ||
                         (memory[i] == 0xc2 && memory[i + 1] < 0xa0));
        }
    }
}

static void a_table_aligns_wide_characters_and_reads_units_from_names(void **state)
{
    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    json_t *rows =
        rj_scratch_keep(json_loads("[{\"name\":\"订单\",\"size_bytes\":1536,\"age_ms\":200000},"
                                   "{\"name\":\"a\\nb\",\"age_ms\":5,\"tags\":[\"x\",\"y\"]}]",
                                   0, NULL));
    struct rj_builder out = rj_builder_growing();
    rj_show_put_table(&out, rows, "name size_bytes age_ms tags");
    assert_string_equal(rj_scratch_finish(&out), "NAME     SIZE    AGE  TAGS\n"
                                                 "订单  1.5 KiB  3m20s  -\n"
                                                 "a\\nb        -    5ms  x,y\n");
    assert_string_equal(rj_text_digits(-123456), "-123,456");
    rj_scratch_release();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_two_bytes_give_valid_json_and_no_control_character),
        cmocka_unit_test(a_table_aligns_wide_characters_and_reads_units_from_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "control/config/properties.h"

#include "tests/control/support.h"

/* Each entry as "LINE<KEY|VALUE>", and then any problem. */
static const char *entries_of(struct rj_slice text)
{
    struct rj_builder out = rj_builder_growing();
    struct rj_properties_reader reader = rj_properties_reader_over(text);
    while (rj_properties_reader_next(&reader)) {
        rj_builder_printf(&out, "%u<%.*s|%.*s>", reader.line, RJ_SLICE_ARGS(reader.key),
                          RJ_SLICE_ARGS(reader.value));
    }
    rj_builder_printf(&out, "%s", reader.problem != NULL ? reader.problem : "");
    rj_properties_reader_fini(&reader);
    return finish(&out);
}

static void assert_entries(const char *text, const char *expected)
{
    assert_string_equal(entries_of(rj_slice_of_text(text)), expected);
}

static void a_key_ends_at_an_equals_sign_a_colon_or_a_space(void **state)
{
    (void)state;
    assert_entries("a=1\n b : 2 \r\nc\t3\rd\ne==5\nf = x:1;y:2 # z",
                   "1<a|1>2<b|2>3<c|3>4<d|>5<e|=5>6<f|x:1;y:2 # z>");
}

static void a_comment_is_a_whole_line_and_is_never_continued(void **state)
{
    (void)state;
    assert_entries("# a=1\\\nb=2\n\n  ! c=3\n", "2<b|2>");
}

static void an_odd_backslash_continues_a_line(void **state)
{
    (void)state;
    assert_entries("a=1s \\\r\n    2s \\\n #3s\nb=c\\\\\nd=e\\", "1<a|1s 2s #3s>4<b|c\\>5<d|e>");
    assert_entries("a=1\\\n\nb=2", "1<a|1>3<b|2>");
}

static void escapes_become_their_characters(void **state)
{
    (void)state;
    assert_entries("a\\=b\\ c=x\\:1\\ty\\q", "1<a=b c|x:1\tyq>");
    assert_entries("a=\\u0041\\u00e9\\u8ba2\\uD83D\\uDE00\xc3\xa9",
                   "1<a|A\xc3\xa9\xe8\xae\xa2\xf0\x9f\x98\x80\xc3\xa9>");
}

static void a_broken_escape_or_a_nul_byte_ends_the_reading(void **state)
{
    (void)state;
    const char *const broken[] = {"a=\\u",     "a=\\u12",          "a=C:\\users",
                                  "a=\\ud83d", "a=\\ud83d\\u0041", "a=\\ude00"};
    for (size_t i = 0; i < RJ_COUNT_OF(broken); i++) {
        assert_contains(entries_of(rj_slice_of_text(broken[i])), "must start a character");
    }
    assert_contains(entries_of(RJ_LITERAL("a=1\nb\0=2")), "1<a|1>holds a NUL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_ends_at_an_equals_sign_a_colon_or_a_space),
        cmocka_unit_test(a_comment_is_a_whole_line_and_is_never_continued),
        cmocka_unit_test(an_odd_backslash_continues_a_line),
        cmocka_unit_test(escapes_become_their_characters),
        cmocka_unit_test(a_broken_escape_or_a_nul_byte_ends_the_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

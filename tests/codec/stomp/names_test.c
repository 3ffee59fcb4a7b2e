/* Destinations, patterns and media types. */
#include "codec/base/random.h"
#include "codec/stomp/mapping.h"
#include "tests/support/test.h"

static bool matches(const char *pattern, const char *name)
{
    return rj_stomp_pattern_matches(rj_slice_of_text(pattern), rj_slice_of_text(name));
}

static void wildcards_stand_for_whole_words(void **state)
{
    (void)state;
    assert_true(matches("a.*", "a.b") && matches("*/b", "a/b") && matches("#", "a.b/c"));
    assert_true(matches("a.#", "a") && matches("a.>", "a.b.c") && matches("a/**/d", "a/b/c/d"));
    assert_true(matches("#.b.#.d", "b.b.c.d") && matches("a.#.b", "a.b") && matches("#.*", "a"));
    assert_false(matches("a.*", "a") || matches("a.*", "a.b.c") || matches("a.*", "a/b"));
    assert_false(matches("a.#", "ab") || matches("#.b", "a.b.c") || matches("a*.#", "ab.c"));
}

static void a_name_and_its_stored_topic_give_each_other(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "Z", ".", "/", "|", "%", "2F", " ", "\xc3\xa9", "-"};
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct rj_random random = {seed};
        struct rj_stomp_destination destination = {.kind = RJ_STOMP_QUEUE};
        struct rj_builder name = rj_builder_over(destination.name, sizeof destination.name);
        for (uint64_t count = 1 + rj_random_below(&random, 20); count > 0; count--) {
            rj_builder_put(&name,
                           rj_slice_of_text(parts[rj_random_below(&random, RJ_COUNT_OF(parts))]));
        }
        destination.name_bytes = (uint8_t)name.len;
        uint8_t stored[RJ_TOPIC_NAME_MAX_BYTES];
        uint8_t back[RJ_TOPIC_NAME_MAX_BYTES];
        struct rj_slice topic = rj_stomp_topic_of(&destination, stored);
        if (rj_topic_name_problem(topic) != NULL ||
            !rj_slice_equal(rj_stomp_name_from_topic(topic, back), rj_builder_slice(&name))) {
            fail_msg("seed %d", (int)seed);
        }
    }
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    assert_int_equal(rj_stomp_name_from_topic(RJ_LITERAL("%RETRY%g"), memory).len, 0);
    assert_int_equal(rj_stomp_name_from_topic(RJ_LITERAL("%41"), memory).len, 0);
}

static void a_session_name_ends_with_user_and_an_id(void **state)
{
    (void)state;
    assert_true(rj_stomp_is_session_name(RJ_LITERAL("errors-user0a1b-2c")));
    assert_false(rj_stomp_is_session_name(RJ_LITERAL("errors-user")));
    assert_false(rj_stomp_is_session_name(RJ_LITERAL("errors-user1.old")));
}

static bool is_type(const char *text)
{
    return rj_stomp_is_media_type(rj_slice_of_text(text));
}

static void only_what_spring_can_parse_is_a_media_type(void **state)
{
    (void)state;
    assert_true(is_type("application/ld+json") && is_type("text/plain; charset=\"UTF-8\";a=b"));
    assert_false(is_type("json") || is_type("") || is_type("*/json") || is_type("a/") ||
                 is_type("a/b c"));
    assert_false(is_type("text/plain;charset=klingon") || is_type("a/b;c") || is_type("a/b;c=\"d"));
    assert_false(is_type("text/plain;charset=utf-8;Charset=utf-8"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wildcards_stand_for_whole_words),
        cmocka_unit_test(a_name_and_its_stored_topic_give_each_other),
        cmocka_unit_test(a_session_name_ends_with_user_and_an_id),
        cmocka_unit_test(only_what_spring_can_parse_is_a_media_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

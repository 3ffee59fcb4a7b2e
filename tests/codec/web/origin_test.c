#include "codec/web/origin.h"

#include "tests/support/test.h"

static bool is_ours(const char *host, const char *names)
{
    return rj_web_host_is_ours(rj_slice_of_text(host), rj_slice_of_text(names));
}

static bool is_allowed(const char *origin, const char *origins)
{
    return rj_web_origin_is_allowed(rj_slice_of_text(origin), RJ_LITERAL("localhost:15674"),
                                    rj_slice_of_text(origins));
}

static void a_host_is_ours_only_by_address_or_by_a_known_name(void **state)
{
    (void)state;
    assert_true(is_ours("127.0.0.1:80", "") && is_ours("[::1]:80", "") && is_ours("LocalHost", ""));
    assert_true(is_ours("mq.example:15674", "a.example , MQ.example") && is_ours("any", "*"));
    assert_false(is_ours("", ",") || is_ours("localhost.example", ""));
    assert_false(is_ours("127.0.0.1.example:80", "") || is_ours("a.mq.example", "mq.example"));
}

static void an_origin_is_allowed_only_if_it_is_the_hosts_or_listed(void **state)
{
    (void)state;
    assert_true(is_allowed("http://localhost:15674", "") && is_allowed("null", "*"));
    assert_true(is_allowed("https://shop.example", "http://a, HTTPS://shop.example/"));
    assert_false(is_allowed("http://localhost:8080", "") || is_allowed("null", ""));
    assert_false(is_allowed("", ",") || is_allowed("http://localhost:15674.example", ""));
    assert_false(is_allowed("http://shop.example", "https://shop.example"));
    assert_false(is_allowed("https://shop.example.net", "https://shop.example"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_is_ours_only_by_address_or_by_a_known_name),
        cmocka_unit_test(an_origin_is_allowed_only_if_it_is_the_hosts_or_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/control/support.h"

#define CERTIFIED "[tls]\ncertificate = a.pem\n"
#define OPEN "[auth]\nmode = none\n[http]\nbind = 0.0.0.0\n"

static void the_console_is_not_opened_by_accident(void **state)
{
    (void)state;
    assert_ok(make_plan(""));
    assert_true(plan.console);
    assert_ok(make_plan(OPEN));
    assert_false(plan.console);
    assert_ok(make_plan(OPEN "console = on\n"));
    assert_true(plan.console);
    assert_ok(make_plan("[auth]\nmode = required\n[http]\nbind = 0.0.0.0\n"));
    assert_true(plan.console);
    assert_contains(last_report(), "passwords reach this port in clear");
    assert_ok(make_plan(CERTIFIED "client_authority = b.pem\n"));
    assert_false(plan.console);
}

static void https_follows_the_certificate_beyond_loopback(void **state)
{
    (void)state;
    assert_ok(make_plan(CERTIFIED));
    assert_false(plan.https);
    assert_ok(make_plan(CERTIFIED OPEN));
    assert_true(plan.https);
    assert_refused(make_plan("[http]\ntls = on\n"), "http.tls: needs tls.certificate");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(the_console_is_not_opened_by_accident),
        fresh_test(https_follows_the_certificate_beyond_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

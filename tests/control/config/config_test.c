#include <stdio.h>

#include "control/config/reference.h"
#include "tests/control/support.h"

static void an_unknown_key_is_answered_with_the_nearest(void **state)
{
    (void)state;
    assert_refused(rj_config_assign(&config, "store.retension=1h"),
                   "--set: no key \"store.retension\"; the closest is \"store.retention\"");
    assert_refused(rj_config_assign(&config, "core.io=1"), "\"cores.io\"");
    assert_refused(rj_config_assign(&config, "sync=always"), "\"store.sync\"");
    assert_refused(rj_config_assign(&config, "net.max_topics=1"), "\"broker.max_topics\"");
    assert_refused(rj_config_assign(&config, "listener.a.prot=1"), "\"listener.a.port\"");
    assert_refused(rj_config_assign(&config, "=1"), "no key \"\"");
}

static void an_assignment_splits_at_its_first_equals_sign(void **state)
{
    (void)state;
    assert_ok(rj_config_assign(&config, " Store.Dir = a=b #c "));
    assert_string_equal(config.store_dir, "a=b #c");
    assert_refused(rj_config_assign(&config, "store.dir"), "not of the form section.key=value");
}

static void an_assignment_replaces_the_file_silently_and_another_with_a_warning(void **state)
{
    (void)state;
    assert_ok(read_config("[cores]\nio = 1,2\n"));
    assert_ok(rj_config_assign(&config, "cores.io=auto"));
    assert_int_equal(config.cores_io.count, 0);
    assert_string_equal(last_report(), "");
    assert_ok(rj_config_assign(&config, "cores.io=3"));
    assert_int_equal(config.cores_io.items[0], 3);
    assert_string_equal(last_report(), "--set: cores.io: given twice; the last value wins");
}

static void listeners_are_made_by_name_up_to_the_limit(void **state)
{
    (void)state;
    char assignment[64];
    for (unsigned i = 0; i < RJ_MAX_NAMED_LISTENERS; i++) {
        (void)snprintf(assignment, sizeof assignment, "listener.l%u.port=%u", i, 100 + i);
        assert_ok(rj_config_assign(&config, assignment));
    }
    assert_ok(rj_config_assign(&config, "LISTENER.L1.service=nameserver"));
    assert_int_equal(config.listeners[1].port, 101);
    assert_int_equal(config.listeners[1].service, RJ_SERVICE_NAMESERVER);
    assert_int_equal(config.listeners[2].service, RJ_SERVICE_BROKER);
    assert_refused(rj_config_assign(&config, "listener.more.port=1"), "there can be at most");
    assert_refused(rj_config_assign(&config, "listener.a/b.port=1"), "cannot name a listener");
    assert_refused(rj_config_assign(&config, "listener.port=1"), "needs a name");
}

static void the_manual_ends_with_the_current_reference(void **state)
{
    (void)state;
    static char manual[256 * RJ_KIB];
    FILE *file = fopen(RJ_SOURCE_ROOT "/docs/configuration.md", "re");
    assert_non_null(file);
    assert_in_range(fread(manual, 1, sizeof manual, file), 1, sizeof manual - 1);
    assert_int_equal(fclose(file), 0);

    struct rj_builder reference = rj_builder_growing();
    rj_reference_put_markdown(&reference);
    const char *keys = strstr(manual, "## Keys\n");
    if (keys == NULL || strcmp(keys, finish(&reference)) != 0) {
        fail_msg("in docs/configuration.md, replace \"Keys\" with `ramjetd --reference`");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(an_unknown_key_is_answered_with_the_nearest),
        fresh_test(an_assignment_splits_at_its_first_equals_sign),
        fresh_test(an_assignment_replaces_the_file_silently_and_another_with_a_warning),
        fresh_test(listeners_are_made_by_name_up_to_the_limit),
        fresh_test(the_manual_ends_with_the_current_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/control/support.h"

#include "store/os/cpus.h"

static enum rj_err set(const char *key, const char *value)
{
    rj_config_init(&config);
    return rj_config_set(&config, rj_slice_of_text(key), rj_slice_of_text(value), "--set", 0);
}

/* `values` are separated by '|'. */
static void assert_all_refused(const char *key, const char *values)
{
    char copy[512];
    char *rest = strcpy(copy, values);
    while (rest != NULL) {
        const char *value = strsep(&rest, "|");
        if (set(key, value) == RJ_OK) {
            fail_msg("%s took \"%s\"", key, value);
        }
        assert_contains(last_report(), key);
    }
}

static void sizes_are_binary_in_every_spelling(void **state)
{
    (void)state;
    static const char *const spellings[] = {"1610612736", "1610612736B", "1572864k", "1536MiB",
                                            "1536 mb",    "1.5G",        "1.50 GiB"};
    for (size_t i = 0; i < RJ_COUNT_OF(spellings); i++) {
        assert_ok(set("store.min_free", spellings[i]));
        assert_int_equal(config.store_min_free, 1536 * RJ_MIB);
    }
    assert_all_refused("store.min_free", "|G|-1|+1|1.G|.5G|1.5|1,5G|1.000M|1 0|1X|0x10|1e3|1025T|"
                                         "18446744073709551616|16777216T|1.99999999999999999999G");
}

static void durations_need_a_unit_unless_zero(void **state)
{
    (void)state;
    assert_ok(set("store.group_patience", "1.5 H"));
    assert_int_equal(config.store_group_patience, 5400 * RJ_NS_PER_S);
    assert_ok(set("store.group_patience", "2min"));
    assert_int_equal(config.store_group_patience, 120 * RJ_NS_PER_S);
    assert_ok(set("store.group_patience", "0"));
    assert_int_equal(config.store_group_patience, 0);
    assert_all_refused("store.group_patience", "72|h|1h30m|-1s|1w|36501d|999999999999d");
}

static void both_ends_of_a_range_are_allowed_and_named(void **state)
{
    (void)state;
    assert_ok(set("store.segment_size", "32M"));
    assert_ok(set("store.segment_size", "1G"));
    assert_all_refused("store.segment_size", "16M|2G|100M");
    assert_contains(last_report(), "a size from `32MiB` to `1GiB` that is a power of two");
    assert_all_refused("remoting.port", "0|2|65536|80x|80.0");
    assert_contains(last_report(), "a number from `3` to `65535`, or `off`");
}

static void words_stand_in_for_values(void **state)
{
    (void)state;
    assert_ok(set("cores.spin", "Always"));
    assert_int_equal(config.cores_spin, RJ_NEVER);
    assert_ok(set("http.port", "OFF"));
    assert_int_equal(config.http_port, 0);
    assert_ok(set("broker.auto_create_topics", "No"));
    assert_false(config.broker_auto_create_topics);
    assert_ok(set("store.when_full", "DROP_OLDEST"));
    assert_int_equal(config.store_when_full, RJ_FULL_DROP_OLDEST);
    assert_all_refused("broker.auto_create_topics", "|2|maybe");
    assert_refused(set("net.transport", "epoll"), "`uring`");
}

static void cpu_lists_keep_their_order_and_repeats(void **state)
{
    (void)state;
    assert_ok(set("cores.io", "5, 1 - 3,1"));
    static const uint64_t expected[] = {5, 1, 2, 3, 1};
    assert_int_equal(config.cores_io.count, 5);
    assert_memory_equal(config.cores_io.items, expected, sizeof expected);
    assert_ok(set("cores.io", "0-63"));
    assert_ok(set("cores.control", "0-1023"));
    assert_all_refused("cores.io", "|,|1,,2|3-1|1-|-1|1-2-3|1 2|a|1024|0-64|0-63,0");
    assert_all_refused("cores.writer", "0,1|0-1");
}

static void cpu_sets_are_written_with_ranges(void **state)
{
    (void)state;
    CPU_CLR(1, &host.cpus);
    CPU_CLR(4, &host.cpus);
    CPU_SET(CPU_SETSIZE - 1, &host.cpus);
    struct rj_builder text = rj_builder_growing();
    rj_cpus_put(&text, &host.cpus);
    assert_string_equal(finish(&text), "0,2-3,5-7,1023");
}

static void delay_levels_take_spaces_or_commas_up_to_the_limit(void **state)
{
    (void)state;
    assert_ok(set("broker.delay_levels", "100ms,  2s\t3m"));
    assert_int_equal(config.broker_delay_levels.count, 3);
    assert_int_equal(config.broker_delay_levels.items[2], 180 * RJ_NS_PER_S);
    assert_all_refused("broker.delay_levels", "|,|1s 5|1s 0s");

    char levels[3 * (RJ_MAX_DELAY_LEVELS + 1) + 1] = "";
    for (size_t count = 1; count <= RJ_MAX_DELAY_LEVELS + 1; count++) {
        strcpy(levels + 3 * (count - 1), "1s ");
        assert_int_equal(set("broker.delay_levels", levels) == RJ_OK, count <= RJ_MAX_DELAY_LEVELS);
    }
}

static void addresses_must_suit_their_use(void **state)
{
    (void)state;
    char text[RJ_ADDRESS_TEXT_BYTES];
    assert_ok(set("net.bind", "LocalHost"));
    assert_string_equal(rj_address_format_ip(&config.net_bind, text), "127.0.0.1");
    assert_ok(set("net.advertise", "[2001:db8::1]:7"));
    assert_string_equal(rj_address_format(&config.net_advertise, text), "[2001:db8::1]:7");
    assert_all_refused("net.bind", "|127.0.0.1:80|broker.example|1.2.3");
    assert_all_refused("net.advertise", "0.0.0.0|0.0.0.0:80|::|192.0.2.1:65536|:80");
}

static void overrides_give_each_address_one_limit(void **state)
{
    (void)state;
    assert_ok(set("net.max_connections_overrides", "192.0.2.1 = 100000, ::1=0"));
    const struct rj_ip_limits *limits = &config.net_max_connections_overrides;
    assert_int_equal(limits->count, 2);
    assert_int_equal(limits->items[0].max, 100000);
    assert_int_equal(limits->items[1].ip.ip_bytes, 16);
    assert_int_equal(limits->items[1].max, 0);
    assert_all_refused("net.max_connections_overrides", "|::1|::1=|=1|::1=x|::1=1,::1=2");
}

static void names_and_paths_are_never_cut_or_allowed_to_break_a_line(void **state)
{
    (void)state;
    char name[RJ_BROKER_NAME_BYTES + 1] = "";
    memset(name, 'n', RJ_BROKER_NAME_BYTES);
    assert_all_refused("broker.name", name);
    assert_ok(set("broker.name", name + 1));
    assert_string_equal(config.broker_name, name + 1);
    assert_all_refused("broker.name", "|a b|a\"b|a@b");
    assert_all_refused("store.dir", "|a\nb");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fresh_test(sizes_are_binary_in_every_spelling),
        fresh_test(durations_need_a_unit_unless_zero),
        fresh_test(both_ends_of_a_range_are_allowed_and_named),
        fresh_test(words_stand_in_for_values),
        fresh_test(cpu_lists_keep_their_order_and_repeats),
        fresh_test(cpu_sets_are_written_with_ranges),
        fresh_test(delay_levels_take_spaces_or_commas_up_to_the_limit),
        fresh_test(addresses_must_suit_their_use),
        fresh_test(overrides_give_each_address_one_limit),
        fresh_test(names_and_paths_are_never_cut_or_allowed_to_break_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

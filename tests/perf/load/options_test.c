#include "tests/perf/load/command_line.h"
#include "tests/support/test.h"

static struct rj_load_options parse(const char *line)
{
    struct rj_load_options options;
    struct rj_problem problem = {0};
    bool parsed = parse_command_line(line, &options, &problem);
    assert_string_equal(problem.text, "");
    assert_true(parsed);
    return options;
}

static void values_take_units_in_any_case_and_every_usual_spelling(void **state)
{
    (void)state;
    struct rj_load_options options =
        parse("-bb:1 e2e --size=16kib -r 1.5M -d 0.25 --warmup 1.1ms -c4 --count 20K --binary");
    assert_int_equal(options.mode, RJ_LOAD_E2E);
    assert_string_equal(options.broker, "b:1");
    assert_int_equal(options.body_bytes, 16384);
    assert_int_equal(options.rate, 1500000);
    assert_int_equal(options.duration_ns, 250000000);
    assert_int_equal(options.warmup_ns, 1100000);
    assert_int_equal(options.connections, 4);
    assert_int_equal(options.count, 20000);
    assert_true(options.binary);
}

static void defaults_follow_the_mode(void **state)
{
    (void)state;
    assert_int_equal(parse("send -b b:1").duration_ns, 10 * RJ_NS_PER_S);
    assert_int_equal(parse("send -b b:1 --count 5").duration_ns, 0);
    assert_int_equal(parse("pull -b b:1").duration_ns, 0);
    assert_int_equal(parse("send -b b:1").window, 128);
    assert_int_equal(parse("send -b b:1 -r 5").window, 4096);
    assert_int_equal(parse("send -b b:1 -r 5 -c 1024").window, 1024);
    assert_int_equal(parse("pull -b b:1").window, 1);
    assert_int_equal(parse("send -b b:1").queues, 8);
    assert_int_equal(parse("send -b b:1 --stomp").queues, 1);
    assert_true(parse("--help").help);
}

static void a_mistake_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"-b b:1", "what to measure"},
        {"push -b b:1", "no command \"push\""},
        {"send", "--nameserver or --broker"},
        {"send -b b:1 -n n:1", "--nameserver or --broker"},
        {"pull --stomp -b b:1", "needs --count"},
        {"pop --stomp -b b:1", "--stomp has no pop"},
        {"pull --nats -b b:1", "--nats is for send"},
        {"send --nats --kafka -b b:1", "no other protocol"},
        {"send --kafka -b b:1 --topics 2", "--kafka takes no"},
        {"pull -b b:1 --topics 2", "--topics is for send"},
        {"send -b b:1 --groups 2", "--groups is for e2e"},
        {"pull -b b:1 --groups 10k -q 1k", "--groups times --queues"},
        {"pull -b b:1 --sql --tag", "one of them"},
        {"send -b b:1 --escaped", "needs --properties"},
        {"send -b b:1 --batch 2 --tag", "a --batch to send"},
        {"send --stomp -n n:1", "with --broker"},
        {"send --stomp -b b:1 --sql", "--stomp takes no"},
        {"e2e -b b:1 --subscribers 2", "--subscribers is for e2e --stomp"},
        {"e2e --stomp -b b:1 --subscribers 100k -q 2", "at most 100k"},
        {"send pull", "no option \"pull\""},
        {"send -", "no option \"-\""},
        {"send --sizes 1", "no option \"--sizes\""},
        {"send --size", "--size needs BYTES"},
        {"send --json=1", "--json takes no value"},
        {"send -s 0", "--size must be from 1 to 15MiB"},
        {"send -s 16M", "--size must be from 1 to 15MiB"},
        {"send -c 99999999999999999999999", "--connections must be from"},
        {"send -c 1.5", "--connections takes a whole number"},
        {"send -c -1", "--connections takes a whole number"},
        {"send -c 0x10", "--connections takes a whole number"},
        {"send -d nan", "--duration takes a time"},
        {"send -d 3days", "--duration takes a time"},
        {"send -b b:1 -t a\"b", "--topic: "},
        {"send -b b:1 -g a#b", "--group: "},
        {"send -b b:1 -c 2k -w 2k", "--window times --connections"},
        {"e2e -b b:1 -s 15", "at least 16"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        struct rj_load_options options;
        struct rj_problem problem = {0};
        if (parse_command_line(cases[i][0], &options, &problem) ||
            strstr(problem.text, cases[i][1]) == NULL) {
            fail_msg("\"%s\" gave \"%s\"", cases[i][0], problem.text);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_take_units_in_any_case_and_every_usual_spelling),
        cmocka_unit_test(defaults_follow_the_mode),
        cmocka_unit_test(a_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <stdlib.h>
#include <time.h>

#include "tests/support/test.h"
#include "tools/cli/usage/args.h"

#define NOW_MS INT64_C(1800000000000) /* 2027-01-15T08:00:00Z */

static void no_command_has_two_options_of_one_name_or_letter(void **state)
{
    (void)state;
    for (const struct rj_verb *verb = rj_verbs; verb->name != NULL; verb++) {
        for (enum rj_option a = RJ_OPT_HELP; a < RJ_OPT_END; a++) {
            for (enum rj_option b = RJ_OPT_HELP; b < a && rj_verb_takes(verb, a); b++) {
                bool alike =
                    strcmp(rj_options[a].name, rj_options[b].name) == 0 ||
                    (rj_options[a].letter != 0 && rj_options[a].letter == rj_options[b].letter);
                if (alike && rj_verb_takes(verb, b)) {
                    fail_msg("%s: --%s and --%s", verb->name, rj_options[a].name,
                             rj_options[b].name);
                }
            }
        }
    }
}

/* Reads the words after "ramjet", up to a pipe or the like. Quotes group words. */
static void parse(struct rj_args *args, const char *line)
{
    char *words[32];
    size_t count = 0;
    const char *start = strstr(line, "ramjet ") + strlen("ramjet ");
    for (struct rj_slice rest = rj_slice_of(start, strcspn(start, "|>)")); rest.len > 0;) {
        bool quoted = rest.data[0] == '\'';
        rest = rj_slice_after(rest, quoted);
        struct rj_slice word = rj_slice_cut(&rest, quoted ? '\'' : ' ');
        if (word.len > 0) {
            words[count++] = (char *)rj_scratch_text(word);
        }
    }
    rj_args_init(args, count, words, NOW_MS);
}

static void every_example_is_a_valid_line_of_its_command(void **state)
{
    (void)state;
    for (const struct rj_verb *verb = rj_verbs; verb->name != NULL; verb++) {
        for (size_t i = 0; verb->examples[i] != NULL; i++) {
            struct rj_args args;
            parse(&args, verb->examples[i]);
            assert_int_equal(rj_args_check(&args), RJ_EXIT_OK);
            assert_string_equal(args.verb->name, verb->name);
            rj_args_fini(&args);
        }
    }
    rj_scratch_release();
}

static void options_come_in_every_usual_form(void **state)
{
    (void)state;
    struct rj_args args;
    parse(&args, "ramjet -n h:1 send -0ka t --key=b=c -k -x -- --json");
    assert_null(args.problem);
    assert_string_equal(rj_args_text(&args, RJ_OPT_NAMESERVER), "h:1");
    assert_true(rj_args_has(&args, RJ_OPT_NULL_IN));
    assert_string_equal(rj_args_joined(&args, RJ_OPT_KEY, " "), "a b=c -x");
    assert_string_equal(rj_args_operand(&args, 1), "--json");
    rj_args_fini(&args);
    rj_scratch_release();
}

static void values_are_read_or_refused(void **state)
{
    (void)state;
    static const struct {
        const char *type;
        const char *text;
        int64_t number; /* -1 if it is refused. */
    } cases[] = {
        {"DURATION", "1h30m", 5400000},
        {"DURATION", "1.5S", 1500},
        {"DURATION", "0", 0},
        {"DURATION", "5", -1},
        {"DURATION", "s", -1},
        {"DURATION", "1.2.3s", -1},
        {"DURATION", "99999999999999999999d", -1},
        {"SIZE", "1.5M", 3 << 19},
        {"SIZE", "12", 12},
        {"SIZE", "-1", -1},
        {"N", "-1", -1},
        {"N", "9223372036854775808", -1},
        {"TIME", "-10m", NOW_MS - 600000},
        {"TIME", "+1s", NOW_MS + 1000},
        {"TIME", "2027-01-15T08:00:00.25Z", NOW_MS + 250},
        {"TIME", "2027-01-15 05:00-03:00", NOW_MS},
        {"TIME", "10:00", NOW_MS},
        {"TIME", "2027-01-15", NOW_MS - 10 * INT64_C(3600000)},
        {"TIME", "2027-02-30", -1},
        {"TIME", "25:00", -1},
        {"TIME", "10m", -1},
        {"TIME", "", -1},
        {"[BROKER:]ID", "b:3", 3},
        {"[BROKER:]ID", ":3", -1},
        {"[BROKER:]ID", "4294967296", -1},
        {"a|bc", "BC", 1},
        {"a|bc", "b", -1},
    };
    assert_int_equal(setenv("TZ", "EET-2", 1), 0);
    tzset();
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        struct rj_typed typed = {0};
        const char *wanted =
            rj_typed_read(rj_slice_of_text(cases[i].type), cases[i].text, NOW_MS, &typed);
        if ((wanted != NULL ? -1 : typed.number) != cases[i].number) {
            fail_msg("%s \"%s\" gives %lld", cases[i].type, cases[i].text, (long long)typed.number);
        }
    }
    rj_scratch_release();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_command_has_two_options_of_one_name_or_letter),
        cmocka_unit_test(every_example_is_a_valid_line_of_its_command),
        cmocka_unit_test(options_come_in_every_usual_form),
        cmocka_unit_test(values_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

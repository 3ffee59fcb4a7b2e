/* How the headers of a SEND become properties. */
#include "codec/stomp/mapping.h"

#include <stdio.h>

#include "tests/codec/support.h"

#define KIND "STOMP\1topic\2"

static uint8_t memory[RJ_STOMP_MAX_HEAD_BYTES];

/* Gives the problem instead, if there is one. */
static struct rj_slice properties_of(struct rj_slice wire)
{
    struct rj_stomp_frame frame;
    rj_stomp_decode(isolated_slice(wire), RJ_STOMP_1_2, &frame);
    assert_int_equal(frame.command, RJ_STOMP_SEND);
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    const char *problem = rj_stomp_put_properties(&out, &frame, RJ_STOMP_TOPIC, RJ_LITERAL(""));
    return problem != NULL ? rj_slice_of_text(problem) : rj_builder_slice(&out);
}

static void the_first_header_of_a_name_counts_among_the_most_that_fit(void **state)
{
    (void)state;
    for (unsigned names = 1; names <= RJ_STOMP_MAX_HEADERS; names *= 2) {
        struct rj_builder wire = rj_builder_growing();
        struct rj_builder wanted = rj_builder_growing();
        rj_builder_put(&wire, RJ_LITERAL("SEND\n"));
        rj_builder_put(&wanted, RJ_LITERAL(KIND));
        for (unsigned i = 0; i < RJ_STOMP_MAX_HEADERS; i++) {
            rj_builder_printf(&wire, "name%u:%u\n", i % names, i);
            if (i < names) {
                rj_builder_printf(&wanted, "name%u\1%u\2", i, i);
            }
        }
        rj_builder_put(&wire, RJ_LITERAL("\n\0"));
        assert_slices_equal(properties_of(rj_builder_slice(&wire)), rj_builder_slice(&wanted));
        rj_builder_fini(&wanted);
        rj_builder_fini(&wire);
    }
}

/* Puts `odd` at each place in a value of each length. */
static void assert_everywhere(const char *odd, const char *meaning)
{
    for (int before = 0; before < 36; before++) {
        for (int after = 1; after < 20; after++) {
            char wire[80];
            char wanted[80] = "a header is not UTF-8, or has the control character 1 or 2";
            int len =
                snprintf(wire, sizeof wire, "SEND\nn:%*s%s%*s\n\n", before, "", odd, after, "");
            if (meaning != NULL) {
                (void)snprintf(wanted, sizeof wanted, KIND "n\1%*s%s%*s\2", before, "", meaning,
                               after, "");
            }
            assert_slices_equal(properties_of(rj_slice_of(wire, (size_t)len + 1)),
                                rj_slice_of_text(wanted));
        }
    }
}

static void what_is_not_plain_text_is_noticed_wherever_it_stands(void **state)
{
    (void)state;
    assert_everywhere("x", "x");
    assert_everywhere("\\c", ":");
    assert_everywhere("\xc3\xa9", "\xc3\xa9");
    assert_everywhere("\1", NULL);
    assert_everywhere("\2", NULL);
    assert_everywhere("\xff", NULL);
}

static void a_long_run_of_escapes_is_undone_whole(void **state)
{
    (void)state;
    struct rj_builder wire = rj_builder_growing();
    struct rj_builder wanted = rj_builder_growing();
    rj_builder_put(&wire, RJ_LITERAL("SEND\nn:"));
    rj_builder_put(&wanted, RJ_LITERAL(KIND "n\1"));
    for (int i = 0; i < 100; i++) {
        rj_builder_put(&wire, RJ_LITERAL("a\\\\n\\n\\r"));
        rj_builder_put(&wanted, RJ_LITERAL("a\\n\n\r"));
    }
    rj_builder_put(&wire, RJ_LITERAL("\n\n\0"));
    rj_builder_u8(&wanted, 2);
    assert_slices_equal(properties_of(rj_builder_slice(&wire)), rj_builder_slice(&wanted));
    rj_builder_fini(&wanted);
    rj_builder_fini(&wire);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_header_of_a_name_counts_among_the_most_that_fit),
        cmocka_unit_test(what_is_not_plain_text_is_noticed_wherever_it_stands),
        cmocka_unit_test(a_long_run_of_escapes_is_undone_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tools/cli/send/input.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/test.h"

/* Feeds `text` through a pipe, `step` bytes at a time, and expects each piece in brackets. */
static void check_cuts(enum rj_cut cut, struct rj_slice text, size_t step, const char *expected)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    struct rj_input input = {.file = ends[0], .cut = cut};
    char found[128] = "";
    struct rj_builder out = rj_builder_over(found, sizeof found - 1);
    struct rj_slice piece;
    for (enum rj_piece kind; (kind = rj_input_take(&input, &piece)) != RJ_PIECE_END;) {
        if (kind == RJ_PIECE_TAKEN) {
            rj_builder_printf(&out, "[%.*s]", RJ_SLICE_ARGS(piece));
            continue;
        }
        size_t count = rj_min(step, text.len);
        assert_int_equal(count > 0 ? write(ends[1], text.data, count) : close(ends[1]), count);
        text = rj_slice_after(text, count);
        assert_int_equal(rj_input_fill(&input, -1), 0);
    }
    assert_string_equal(found, expected);
    rj_input_fini(&input);
    (void)close(ends[0]);
}

static void pieces_do_not_depend_on_how_the_bytes_arrive(void **state)
{
    (void)state;
    for (size_t step = 1; step < 20; step++) {
        check_cuts(RJ_CUT_LINES, RJ_LITERAL("\xef\xbb\xbfx\r\n\r\nb\rc\n\nlast"), step,
                   "[x][][b\rc][][last]");
        check_cuts(RJ_CUT_LINES, RJ_LITERAL("a\n"), step, "[a]");
        check_cuts(RJ_CUT_ZEROS, RJ_LITERAL("a\r\n\0b"), step, "[a\r\n][b]");
        check_cuts(RJ_CUT_NOWHERE, RJ_LITERAL("a\r\nb\n"), step, "[a\r\nb\n]");
    }
    check_cuts(RJ_CUT_LINES, RJ_LITERAL(""), 1, "");
    check_cuts(RJ_CUT_NOWHERE, RJ_LITERAL(""), 1, "[]");
}

static enum rj_piece take(struct rj_input *input, struct rj_slice *piece)
{
    enum rj_piece kind;
    while ((kind = rj_input_take(input, piece)) == RJ_PIECE_NEEDS_MORE) {
        assert_int_equal(rj_input_fill(input, -1), 0);
    }
    return kind;
}

static void an_overlong_line_is_skipped_in_bounded_memory(void **state)
{
    (void)state;
    struct rj_input input = {.file = memfd_create("input", MFD_CLOEXEC), .cut = RJ_CUT_LINES};
    assert_int_equal(pwrite(input.file, "\nnext", 5, 3 * RJ_INPUT_MAX_BYTES), 5);
    struct rj_slice piece;
    assert_int_equal(take(&input, &piece), RJ_PIECE_TOO_LONG);
    assert_in_range(input.buffer.capacity, 1, 2 * RJ_INPUT_MAX_BYTES);
    assert_int_equal(take(&input, &piece), RJ_PIECE_TAKEN);
    assert_true(rj_slice_equal(piece, RJ_LITERAL("next")));
    assert_int_equal(input.number, 2);
    assert_int_equal(take(&input, &piece), RJ_PIECE_END);
    rj_input_fini(&input);
    (void)close(input.file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_do_not_depend_on_how_the_bytes_arrive),
        cmocka_unit_test(an_overlong_line_is_skipped_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

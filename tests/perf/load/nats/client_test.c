#include "perf/load/nats/client.h"

#include "tests/support/test.h"

static void replies_are_found_wherever_the_stream_is_cut(void **state)
{
    (void)state;
    struct rj_slice stream = RJ_LITERAL("INFO {}\r\n"
                                        "MSG _INBOX.1.0.7 1 22\r\n{\"stream\":\"s\",\"seq\":1}\r\n"
                                        "PING\r\n"
                                        "MSG _INBOX.1.0.8 1 14\r\n{\"error\":\r\n{}}\r\n");
    struct rj_session session = {0};
    struct rj_flow flow = {.session = &session};
    struct iovec pieces[2];
    struct rj_link link = {.pieces = pieces, .room = 1};
    int32_t next_id = 7;
    for (size_t at = 0; at < stream.len; at++) {
        assert_true(rj_frames_put(&link.input, rj_slice_of(stream.data + at, 1)));
        for (struct rj_load_nats_reply reply; rj_load_nats_next(&flow, &link, &reply); next_id++) {
            assert_int_equal(reply.id, next_id);
            assert_int_equal(rj_load_nats_is_error(&reply), reply.id == 8);
        }
    }
    assert_int_equal(next_id, 9);
    assert_string_equal(session.problem.text, "");
    assert_int_equal(link.piece_count, 1);
    assert_memory_equal(pieces[0].iov_base, "PONG\r\n", pieces[0].iov_len);
    rj_frames_fini(&link.input);
}

static void an_error_of_the_server_ends_the_run(void **state)
{
    (void)state;
    struct rj_session session = {0};
    struct rj_flow flow = {.session = &session};
    struct rj_link link = {0};
    struct rj_load_nats_reply reply;
    assert_true(rj_frames_put(&link.input, RJ_LITERAL("-ERR 'Maximum Payload Violation'\r\n")));
    assert_false(rj_load_nats_next(&flow, &link, &reply));
    assert_string_equal(session.problem.text, "the server sent -ERR 'Maximum Payload Violation'");
    rj_frames_fini(&link.input);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_are_found_wherever_the_stream_is_cut),
        cmocka_unit_test(an_error_of_the_server_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <limits.h>

#include "tests/dataplane/tcp/peer.h"

static void output_leaves_at_the_end_of_a_turn_and_stays_until_acknowledged(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    talker_write(talker, 1000);
    talker_link(talker, 1000);
    assert_silent();
    host_turn(host, NULL);
    assert_heard(RJ_ACK, 0, MSS, 0);
    assert_heard(RJ_ACK, MSS, 2000 - MSS, 0);
    assert_int_equal(talker->stream.output.bytes, 2000);
    say(.ack = 1500);
    assert_int_equal(talker->sent, 1500);
}

static void slow_start_doubles_from_ten_segments_and_restarts_after_idling(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    assert_int_equal(write_and_count(talker, 30 * MSS), 10);
    say(.ack = 10 * MSS);
    assert_int_equal(frames_waiting(), 20);
    frames_clear(&host->outbox);
    say(.ack = 30 * MSS);
    host_wait(host, SECONDS);
    assert_int_equal(write_and_count(talker, 30 * MSS), 10);
}

static void a_full_link_delays_output_and_loses_none(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    host->room = 1;
    assert_int_equal(write_and_count(talker, 2 * MSS), 1);
    host->room = UINT_MAX;
    host_wait(host, MS / 10);
    assert_heard(RJ_ACK, MSS, MSS, 0);
    assert_int_equal(figure_of(host, RETRANSMITS), 0);
}

static void sack_repairs_only_the_gaps_and_cuts_the_window_once(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 10 * MSS);
    say(.sacks = {{MSS, 4 * MSS}, {5 * MSS, 10 * MSS}});
    assert_heard(RJ_ACK, 0, MSS, 0);
    assert_heard(RJ_ACK, 4 * MSS, MSS, 0);
    assert_silent();
    say(.ack = 10 * MSS);
    assert_int_equal(figure_of(host, RECOVERIES), 1);
    assert_int_equal(write_and_count(talker, 10 * MSS), 7);
}

static void a_small_gap_is_given_time_to_be_reordering(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 4 * MSS);
    say(.sacks = {{MSS, 2 * MSS}});
    say(.ack = 2 * MSS);
    say(.ack = 2 * MSS, .sacks = {{3 * MSS, 4 * MSS}});
    assert_silent();
    host_wait(host, MS / 2);
    assert_heard(RJ_ACK, 2 * MSS, MSS, 0);
    assert_silent();
}

static void a_lost_retransmission_is_repaired_without_a_timeout(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 5 * MSS);
    say(.sacks = {{MSS, 5 * MSS}});
    assert_heard(RJ_ACK, 0, MSS, 0);
    assert_int_equal(write_and_count(talker, MSS), 1);
    say(.sacks = {{MSS, 6 * MSS}});
    assert_heard(RJ_ACK, 0, MSS, 0);
    host_wait(host, 3 * MS);
    assert_heard(RJ_ACK, 0, MSS, 0);
    assert_int_equal(figure_of(host, TIMEOUTS), 0);
}

static void sack_blocks_outside_the_flight_are_ignored(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 5 * MSS);
    say(.sacks = {{MSS, 9 * MSS}, {4 * MSS, MSS}, {0U - MSS, 4 * MSS}});
    host_wait(host, MS);
    assert_silent();
}

static void a_lost_tail_is_probed_and_the_repair_slows_the_sender(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 3 * MSS);
    host_wait(host, 5 * MS);
    assert_heard(RJ_ACK, 2 * MSS, MSS, 0);
    say(.ack = 3 * MSS);
    (void)write_and_count(talker, 1);
    say(.ack = 3 * MSS + 1);
    assert_int_equal(write_and_count(talker, 10 * MSS), 7);
}

static void a_needless_probe_costs_no_window(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 100);
    host_wait(host, 45 * MS);
    assert_silent();
    host_wait(host, 10 * MS);
    assert_heard(RJ_ACK, 0, 100, 0);
    say(.ack = 100, .sacks = {{0, 100}});
    (void)write_and_count(talker, 1);
    say(.ack = 101);
    assert_int_equal(write_and_count(talker, 10 * MSS), 10);
}

static void without_sack_three_duplicates_and_each_partial_ack_repair_a_segment(void **state)
{
    (void)state;
    peer.offer.sack = false;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 8 * MSS);
    say(.ack = 0);
    say(.ack = 0);
    assert_silent();
    say(.ack = 0);
    assert_heard(RJ_ACK, 0, MSS, 0);
    say(.ack = 4 * MSS);
    assert_heard(RJ_ACK, 4 * MSS, MSS, 0);
    assert_silent();
}

static void timeouts_double_and_end_in_giving_up(void **state)
{
    (void)state;
    peer.offer.sack = false;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 3 * MSS);
    for (uint64_t wait_ms = 201; wait_ms < 1000; wait_ms *= 2) {
        host_wait(host, (wait_ms - 2) * MS);
        assert_silent();
        host_wait(host, 2 * MS + MS / 10);
        assert_heard(RJ_ACK, 0, MSS, 0);
    }
    host_wait(host, 100 * SECONDS);
    assert_int_equal(talker->broken, RJ_OK);
    host_wait(host, 100 * SECONDS);
    assert_int_equal(talker->broken, RJ_ERR_TIMEOUT);
}

static void a_shut_window_is_probed_for_as_long_as_the_peer_answers(void **state)
{
    (void)state;
    peer.window = 0;
    struct talker *talker = peer_connect();
    assert_int_equal(write_and_count(talker, 1000), 0);
    for (unsigned i = 0; i < 40; i++) {
        while (frames_waiting() == 0) {
            host_wait(host, 100 * MS);
        }
        assert_heard(RJ_ACK, -1, 0, 0);
        say(.ack = 0);
    }
    assert_true(host->now_ns > 1600 * SECONDS);
    peer.window = 1;
    say(.ack = 0);
    assert_heard(RJ_ACK, 0, 128, 0);
}

static void keep_alives_hold_a_live_peer_and_find_a_dead_one(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    for (unsigned i = 0; i < 10; i++) {
        host_wait(host, 61 * SECONDS);
        assert_heard(RJ_ACK, -1, 0, 0);
        assert_silent();
        say(.ack = 0);
    }
    host_wait(host, 121 * SECONDS);
    assert_int_equal(talker->broken, RJ_ERR_TIMEOUT);
}

static void what_a_shut_window_dropped_is_sent_as_soon_as_it_opens(void **state)
{
    (void)state;
    struct talker *talker = peer_connect();
    (void)write_and_count(talker, 3 * MSS);
    peer.window = 0;
    for (unsigned i = 0; i < 40; i++) {
        say(.ack = 0);
        host_wait(host, SECONDS);
    }
    frames_clear(&host->outbox);
    peer.window = 8192;
    say(.ack = 0);
    assert_heard(RJ_ACK, 0, MSS, 0);
}

static void segments_too_small_for_a_nic_to_cut_are_cut_in_software(void **state)
{
    (void)state;
    host->link.max_offload_bytes = 8000;
    peer.offer.mss = 212; /* Timestamps take 12. */
    assert_int_equal(write_and_count(peer_connect(), 1000), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        peer_test(output_leaves_at_the_end_of_a_turn_and_stays_until_acknowledged),
        peer_test(slow_start_doubles_from_ten_segments_and_restarts_after_idling),
        peer_test(a_full_link_delays_output_and_loses_none),
        peer_test(sack_repairs_only_the_gaps_and_cuts_the_window_once),
        peer_test(a_small_gap_is_given_time_to_be_reordering),
        peer_test(a_lost_retransmission_is_repaired_without_a_timeout),
        peer_test(sack_blocks_outside_the_flight_are_ignored),
        peer_test(a_lost_tail_is_probed_and_the_repair_slows_the_sender),
        peer_test(a_needless_probe_costs_no_window),
        peer_test(without_sack_three_duplicates_and_each_partial_ack_repair_a_segment),
        peer_test(timeouts_double_and_end_in_giving_up),
        peer_test(a_shut_window_is_probed_for_as_long_as_the_peer_answers),
        peer_test(keep_alives_hold_a_live_peer_and_find_a_dead_one),
        peer_test(what_a_shut_window_dropped_is_sent_as_soon_as_it_opens),
        peer_test(segments_too_small_for_a_nic_to_cut_are_cut_in_software),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/dataplane/net/loopback.h"
#include "tests/support/test.h"
#include "tests/support/test_reports.h"

static void assert_between(const struct peer *peer, const char *ip)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    struct sockaddr_in6 client = {0};
    assert_int_equal(getsockname(peer->client, (void *)&client, &(socklen_t){sizeof client}), 0);
    assert_string_equal(rj_address_format_ip(&peer->incoming.remote, text), ip);
    assert_string_equal(rj_address_format_ip(&peer->incoming.local, text), ip);
    assert_int_equal(peer->incoming.remote.port, ntohs(client.sin6_port));
    assert_int_equal(peer->incoming.local.port, net.port);
}

static int option_of(const struct peer *peer, int level, int name)
{
    int value = 0;
    assert_int_equal(
        getsockopt((int)peer->incoming.handle, level, name, &value, &(socklen_t){sizeof value}), 0);
    return value;
}

static struct rj_listen_options options_for_current_port(void)
{
    return (struct rj_listen_options){
        .address = {.ip = {127, 0, 0, 1}, .ip_bytes = 4, .port = net.port}};
}

static void a_peer_comes_with_its_addresses_and_listener(void **state)
{
    (void)state;
    assert_int_equal(loopback_connect("127.0.0.1")->incoming.listener, 0);
    assert_ok(loopback_listen("127.0.0.1", 7));
    struct peer *peer = loopback_connect("127.0.0.1");
    assert_int_equal(peer->incoming.listener, 7);
    assert_between(peer, "127.0.0.1");
}

static void ipv6_works_and_mapped_addresses_come_out_as_ipv4(void **state)
{
    (void)state;
    enum rj_err err = loopback_listen("::1", 1);
    if (err == RJ_ERR_UNSUPPORTED) {
        assert_ok(loopback_listen("127.0.0.1", 1));
        skip();
    }
    assert_ok(err);
    assert_between(loopback_connect("::1"), "::1");
    assert_ok(loopback_listen("::ffff:127.0.0.1", 2));
    assert_between(loopback_connect("127.0.0.1"), "127.0.0.1");
}

static void a_stopped_port_refuses_peers_and_is_free_at_once(void **state)
{
    (void)state;
    struct peer *peer = loopback_connect("127.0.0.1");
    net.transport->stop_listening(net.transport);
    assert_int_equal(loopback_dial("127.0.0.1"), -1);

    struct rj_listen_options options = options_for_current_port();
    assert_ok(net.transport->listen(net.transport, &options));
    assert_int_equal(peer_write(peer, 10), 10);
    (void)loopback_connect("127.0.0.1");
    while (peer->received < 10) {
        (void)loopback_turn();
    }
}

static void accepted_sockets_inherit_their_options(void **state)
{
    (void)state;
    net.transport->stop_listening(net.transport);
    struct rj_listen_options options = options_for_current_port();
    options.send_buffer_bytes = 20000;
    options.receive_buffer_bytes = 30000;
    assert_ok(net.transport->listen(net.transport, &options));
    struct peer *peer = loopback_connect("127.0.0.1");
    assert_int_equal(option_of(peer, IPPROTO_TCP, TCP_NODELAY), 1);
    assert_int_equal(option_of(peer, SOL_SOCKET, SO_KEEPALIVE), 1);
    assert_int_equal(option_of(peer, IPPROTO_TCP, TCP_KEEPIDLE), 60);
    /* Linux doubles both, for its own overhead. */
    assert_int_equal(option_of(peer, SOL_SOCKET, SO_SNDBUF), 40000);
    assert_int_equal(option_of(peer, SOL_SOCKET, SO_RCVBUF), 60000);
}

static void a_taken_port_is_reported_with_its_address_and_a_remedy(void **state)
{
    (void)state;
    char text[RJ_ADDRESS_TEXT_BYTES];
    struct rj_listen_options options = options_for_current_port();
    assert_int_equal(net.transport->listen(net.transport, &options), RJ_ERR_LOCKED);
    assert_reported(rj_address_format(&options.address, text));
    assert_reported("another port");
}

static void a_rejected_peer_sees_the_end_of_its_stream(void **state)
{
    (void)state;
    net.rejecting = true;
    struct peer peer = {.client = loopback_dial("127.0.0.1")};
    while (peer_read(&peer)) {
        (void)loopback_turn();
    }
    assert_int_equal(net.accepted, 0);
    peer_reset(&peer);
}

static void without_descriptors_it_rests_and_then_accepts_who_waited(void **state)
{
    (void)state;
    /* The kernel reads the limit when the accept is submitted, which is in the first turn. */
    net.peers[net.dialled++].client = loopback_dial("127.0.0.1");
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    unsigned completions = 0;
    for (unsigned turn = 0; turn < 1000; turn++) {
        completions += net.transport->step(net.transport, 1) + rj_reactor_poll(net.reactor);
    }
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);

    assert_in_range(completions, 1, 4);
    assert_int_equal(net.accepted, 0);
    assert_in_range(net.transport->prepare_sleep(net.transport, 1), 2, RJ_NS_PER_S);
    assert_int_equal(rj_test_reports.count, 1);
    assert_reported("ulimit -n");
    while (net.accepted == 0) {
        (void)loopback_turn();
    }
    assert_int_equal(net.transport->prepare_sleep(net.transport, 1), RJ_NEVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOOPBACK_TEST(a_peer_comes_with_its_addresses_and_listener),
        LOOPBACK_TEST(ipv6_works_and_mapped_addresses_come_out_as_ipv4),
        LOOPBACK_TEST(a_stopped_port_refuses_peers_and_is_free_at_once),
        LOOPBACK_TEST(accepted_sockets_inherit_their_options),
        LOOPBACK_TEST(a_taken_port_is_reported_with_its_address_and_a_remedy),
        LOOPBACK_TEST(a_rejected_peer_sees_the_end_of_its_stream),
        LOOPBACK_TEST(without_descriptors_it_rests_and_then_accepts_who_waited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

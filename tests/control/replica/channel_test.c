/* The dialler has a thread of its own for the handshake; all else runs on the test's. */
#include "control/replica/channel.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codec/base/random.h"
#include "codec/base/tls.h"
#include "dataplane/net/kernel_socket.h"
#include "store/os/clock.h"
#include "tests/control/support.h"
#include "tests/support/test_settings.h"

#define PATIENCE_NS (60 * RJ_NS_PER_S)
#define PATIENCE_MS 60000
#define BRIEF_NS (20 * RJ_NS_PER_MS)
#define MARK "a message that is not for other eyes"
#define SECRET "0123456789abcdef0123456789abcdef"

static const struct rj_channel_secret ours = {{1}};
static const struct rj_channel_secret another = {{2}};

static struct rig {
    int listener;
    struct rj_address address;
    struct rj_channel dialled;
    struct rj_channel answered;
    enum rj_err dial_result;
    pthread_t dialler;
    /* A proxy from loopback to a socket that is not, which keeps the start of what it carries. */
    pthread_t proxy;
    int proxy_ends[2];
    uint8_t carried[4096];
    size_t carried_bytes;
} rig;

static int set_up(void **state)
{
    rig = (struct rig){.dialled.fd = -1, .answered.fd = -1, .proxy_ends = {-1, -1}};
    assert_ok(rj_address_parse(RJ_LITERAL("127.0.0.1"), &rig.address));
    assert_ok(rj_channel_listen(&rig.address, &rig.listener));
    union rj_socket_address bound = {.v6 = {0}};
    assert_int_equal(getsockname(rig.listener, &bound.any, &(socklen_t){sizeof bound}), 0);
    rig.address = rj_socket_address_read(&bound);
    return start_afresh(state);
}

static void hang_up(void)
{
    rj_channel_close(&rig.dialled);
    rj_channel_close(&rig.answered);
    if (rig.proxy_ends[0] >= 0) {
        assert_int_equal(pthread_join(rig.proxy, NULL), 0);
        rig.proxy_ends[0] = -1;
    }
}

static int tear_down(void **state)
{
    (void)state;
    hang_up();
    return close(rig.listener);
}

static void await(int fd, short event)
{
    assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = event}, 1, PATIENCE_MS), 1);
}

static int accept_one(void)
{
    await(rig.listener, POLLIN);
    return accept(rig.listener, NULL, NULL);
}

static void *dial(void *secret)
{
    rig.dial_result = rj_channel_dial(&rig.dialled, &rig.address, secret, PATIENCE_NS);
    return NULL;
}

static int start_dialling(const struct rj_channel_secret *secret)
{
    assert_int_equal(pthread_create(&rig.dialler, NULL, dial, (void *)secret), 0);
    return accept_one();
}

static enum rj_err finish_dialling(void)
{
    assert_int_equal(pthread_join(rig.dialler, NULL), 0);
    return rig.dial_result;
}

static bool carry(int from, int to)
{
    uint8_t bytes[8192];
    ssize_t count = recv(from, bytes, sizeof bytes, 0);
    if (count <= 0) {
        return false;
    }
    size_t kept = rj_min((size_t)count, sizeof rig.carried - rig.carried_bytes);
    memcpy(rig.carried + rig.carried_bytes, bytes, kept);
    rig.carried_bytes += kept;
    return send(to, bytes, (size_t)count, MSG_NOSIGNAL) == count;
}

static void *run_proxy(void *unused)
{
    struct pollfd ends[] = {{rig.proxy_ends[0], POLLIN, 0}, {rig.proxy_ends[1], POLLIN, 0}};
    while (poll(ends, 2, PATIENCE_MS) > 0 && (!ends[0].revents || carry(ends[0].fd, ends[1].fd)) &&
           (!ends[1].revents || carry(ends[1].fd, ends[0].fd))) {
    }
    (void)close(ends[0].fd);
    (void)close(ends[1].fd);
    return unused;
}

static void link_up(bool by_proxy)
{
    int fd = start_dialling(&ours);
    if (by_proxy) {
        int pair[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
        rig.proxy_ends[0] = fd;
        rig.proxy_ends[1] = pair[0];
        fd = pair[1];
        assert_int_equal(pthread_create(&rig.proxy, NULL, run_proxy, NULL), 0);
    }
    assert_ok(rj_channel_answer(&rig.answered, fd, &ours, PATIENCE_NS));
    assert_ok(finish_dialling());
}

static void send_mark(struct rj_channel *from)
{
    size_t sent = 0;
    assert_ok(
        from->pipe.send(&from->pipe, rj_slice_of(MARK, 5), rj_slice_of_text(&MARK[5]), &sent));
    assert_int_equal(sent, strlen(MARK));
}

/* Waits for a byte or more, or a failure. */
static enum rj_err receive_some(struct rj_channel *to, uint8_t *bytes, size_t most, size_t *count)
{
    enum rj_err err = RJ_OK;
    while ((err = to->pipe.receive(&to->pipe, bytes, most, count)) == RJ_OK && *count == 0) {
        await(to->fd, POLLIN);
    }
    return err;
}

static void expect_mark(struct rj_channel *to)
{
    char text[2 * sizeof MARK] = "";
    size_t count = 0;
    assert_ok(receive_some(to, (uint8_t *)text, sizeof text - 1, &count));
    assert_string_equal(text, MARK);
}

static void on_loopback_bytes_go_as_they_are(void **state)
{
    (void)state;
    link_up(false);
    assert_true(rj_address_is_loopback(&rig.answered.remote));
    send_mark(&rig.answered);
    expect_mark(&rig.dialled);
    send_mark(&rig.dialled);
    char raw[2 * sizeof MARK] = "";
    await(rig.answered.fd, POLLIN);
    assert_int_equal(recv(rig.answered.fd, raw, sizeof raw - 1, 0), strlen(MARK));
    assert_string_equal(raw, MARK);
}

static void if_either_end_is_beyond_loopback_they_are_encrypted(void **state)
{
    (void)state;
    link_up(true);
    send_mark(&rig.answered);
    expect_mark(&rig.dialled);
    send_mark(&rig.dialled);
    expect_mark(&rig.answered);
    hang_up();
    assert_in_range(rig.carried_bytes, 2 * strlen(MARK), sizeof rig.carried - 1);
    assert_null(memmem(rig.carried, rig.carried_bytes, "other eyes", strlen("other eyes")));
}

/* Each try is from new memory, and cut anew into a head and a body. */
static size_t send_part(struct rj_random *random, struct rj_slice part)
{
    size_t head_bytes = rj_random_below(random, 2) ? rj_random_below(random, 64)
                                                   : rj_random_below(random, part.len + 1);
    head_bytes = rj_min(head_bytes, part.len);
    uint8_t *copy = malloc(part.len + 1);
    memcpy(copy, part.data, head_bytes);
    memcpy(copy + head_bytes + 1, part.data + head_bytes, part.len - head_bytes);
    size_t sent = 0;
    assert_ok(rig.dialled.pipe.send(&rig.dialled.pipe, rj_slice_of(copy, head_bytes),
                                    rj_slice_of(copy + head_bytes + 1, part.len - head_bytes),
                                    &sent));
    free(copy);
    return sent;
}

/* The receiver reads only while the sender is stuck, so many sends are cut short. */
static void stream_through_small_buffers(void)
{
    static uint8_t stream[4 * RJ_MIB];
    static uint8_t arrived[sizeof stream];
    uint64_t seed = rj_test_setting("RJ_TEST_SEED", 1);
    struct rj_random random = {seed};
    for (size_t at = 0; at < sizeof stream; at += sizeof(uint64_t)) {
        rj_store_le64(&stream[at], rj_random_next(&random));
    }
    (void)setsockopt(rig.dialled.fd, SOL_SOCKET, SO_SNDBUF, &(int){70000}, sizeof(int));
    size_t offered = 0;
    size_t sent = 0;
    unsigned stalls = 0;
    for (size_t received = 0, count = 0; received < sizeof stream; received += count) {
        while (sent < sizeof stream) {
            offered =
                rj_max(offered, rj_min(sent + 1 + rj_random_below(&random, 50000), sizeof stream));
            sent += send_part(&random, rj_slice_of(stream + sent, offered - sent));
            if (sent < offered) {
                stalls++;
                break;
            }
        }
        size_t most = rj_min(1 + rj_random_below(&random, 100000), sizeof stream - received);
        assert_ok(rig.answered.pipe.receive(&rig.answered.pipe, arrived + received, most, &count));
        struct pollfd ends[] = {{rig.answered.fd, POLLIN, 0},
                                {rig.dialled.fd, sent < sizeof stream ? POLLOUT : 0, 0}};
        assert_true(count > 0 || poll(ends, 2, PATIENCE_MS) > 0);
        /* The key is due for a change, often while a record is half written. */
        rig.dialled.worn_bytes = rj_max(rig.dialled.worn_bytes, RJ_TLS_BYTES_PER_KEY - 1);
    }
    if (memcmp(stream, arrived, sizeof stream) != 0 || stalls == 0) {
        fail_msg("RJ_TEST_SEED=%" PRIu64 ", %u stalls", seed, stalls);
    }
}

static void a_stream_arrives_whole_however_it_is_cut(void **state)
{
    (void)state;
    for (int by_proxy = 0; by_proxy <= 1; by_proxy++) {
        link_up(by_proxy);
        stream_through_small_buffers();
        hang_up();
    }
}

static void the_key_changes_before_it_wears_out(void **state)
{
    (void)state;
    link_up(true);
    rig.answered.worn_bytes = RJ_TLS_BYTES_PER_KEY;
    send_mark(&rig.answered);
    expect_mark(&rig.dialled);
    assert_in_range(rig.answered.worn_bytes, 1, RJ_KIB);
}

/* SIGPIPE would end this program. */
static void the_last_bytes_come_before_the_end_and_sending_then_fails(void **state)
{
    (void)state;
    for (int by_proxy = 0; by_proxy <= 1; by_proxy++) {
        link_up(by_proxy);
        send_mark(&rig.dialled);
        rj_channel_close(&rig.dialled);
        await(rig.answered.fd, POLLRDHUP);
        expect_mark(&rig.answered);
        size_t count = 0;
        assert_int_equal(receive_some(&rig.answered, &(uint8_t){0}, 1, &count), RJ_ERR_CLOSED);
        assert_string_equal(rig.answered.problem, "it closed the connection");
        hang_up();

        link_up(by_proxy);
        rj_channel_close(&rig.dialled);
        struct rj_pipe *pipe = &rig.answered.pipe;
        await(rig.answered.fd, POLLRDHUP);
        (void)pipe->send(pipe, RJ_LITERAL("a"), RJ_LITERAL("b"), &count);
        await(rig.answered.fd, POLLHUP);
        assert_int_equal(pipe->send(pipe, RJ_LITERAL("a"), RJ_LITERAL("b"), &count), RJ_ERR_CLOSED);
        hang_up();
    }
}

static void another_secret_is_denied_at_both_ends(void **state)
{
    (void)state;
    int fd = start_dialling(&another);
    assert_int_equal(rj_channel_answer(&rig.answered, fd, &ours, PATIENCE_NS), RJ_ERR_DENIED);
    assert_int_equal(finish_dialling(), RJ_ERR_DENIED);
    assert_contains(rig.answered.problem, "cluster.secret_file");
    assert_contains(rig.dialled.problem, "cluster.secret_file");
    assert_int_equal(rig.answered.fd, -1);
    assert_int_equal(rig.dialled.fd, -1);
}

static int connect_a_stranger(void)
{
    union rj_socket_address address = rj_socket_address_of(&rig.address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, &address.any, sizeof address), 0);
    return fd;
}

static void another_protocol_is_turned_away(void **state)
{
    (void)state;
    int stranger = connect_a_stranger();
    assert_true(dprintf(stranger, "GET / HTTP/1.1\r\n\r\n") > 0);
    assert_int_equal(rj_channel_answer(&rig.answered, accept_one(), &ours, PATIENCE_NS),
                     RJ_ERR_MALFORMED);
    (void)close(stranger);

    stranger = start_dialling(&ours);
    assert_true(dprintf(stranger, "HTTP/1.1 400 Bad Request\r\n\r\n") > 0);
    assert_int_equal(finish_dialling(), RJ_ERR_MALFORMED);
    assert_contains(rig.dialled.problem, "does not speak as a member does");
    (void)close(stranger);
}

static void silence_times_out(void **state)
{
    (void)state;
    int stranger = connect_a_stranger();
    assert_int_equal(rj_channel_answer(&rig.answered, accept_one(), &ours, BRIEF_NS),
                     RJ_ERR_TIMEOUT);
    (void)close(stranger);
    assert_int_equal(rj_channel_dial(&rig.dialled, &rig.address, &ours, BRIEF_NS), RJ_ERR_TIMEOUT);
}

static void a_port_with_no_listener_is_told_apart(void **state)
{
    (void)state;
    /* It is bound, so that no other program can have it. */
    union rj_socket_address address = rj_socket_address_of(&rig.address);
    address.v4.sin_port = 0;
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(holder, &address.any, sizeof address), 0);
    assert_int_equal(getsockname(holder, &address.any, &(socklen_t){sizeof address}), 0);
    struct rj_address to = rj_socket_address_read(&address);
    assert_int_equal(rj_channel_dial(&rig.dialled, &to, &ours, PATIENCE_NS), RJ_ERR_NOT_FOUND);
    (void)close(holder);
}

static enum rj_err load_secret(const char *text, mode_t mode, struct rj_channel_secret *out)
{
    char *path = config.cluster_secret_file;
    (void)snprintf(path, sizeof config.cluster_secret_file, P_tmpdir "/ramjet-secret-XXXXXX");
    int fd = mkstemp(path);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    assert_int_equal(fchmod(fd, mode), 0);
    enum rj_err err = rj_channel_secret_load(&config, out);
    assert_int_equal(unlink(path) | close(fd), 0);
    return err;
}

static void a_secret_is_long_and_private_however_it_was_saved(void **state)
{
    (void)state;
    struct rj_channel_secret clean;
    struct rj_channel_secret other;
    assert_ok(load_secret(SECRET, 0600, &clean));
    assert_ok(load_secret("\ufeff" SECRET " \r\n\r\n", 0640, &other));
    assert_memory_equal(&clean, &other, sizeof clean);
    assert_ok(load_secret(SECRET "0", 0600, &other));
    assert_memory_not_equal(&clean, &other, sizeof clean);

    assert_refused(load_secret(SECRET, 0644, &other), "chmod 600");
    assert_refused(load_secret("short                               \n", 0600, &other), "32 char");
    assert_refused(rj_channel_secret_load(&config, &other), "No such file");
}

static void both_parts_go_into_the_secret_of_a_link(void **state)
{
    (void)state;
    struct rj_channel_secret mixed[] = {
        rj_channel_secret_mix(&ours, ours.bytes), rj_channel_secret_mix(&ours, ours.bytes),
        rj_channel_secret_mix(&another, ours.bytes), rj_channel_secret_mix(&ours, another.bytes)};
    assert_memory_equal(&mixed[0], &mixed[1], sizeof mixed[0]);
    assert_memory_not_equal(&mixed[0], &mixed[2], sizeof mixed[0]);
    assert_memory_not_equal(&mixed[0], &mixed[3], sizeof mixed[0]);
}

#define rig_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(on_loopback_bytes_go_as_they_are),
        rig_test(if_either_end_is_beyond_loopback_they_are_encrypted),
        rig_test(a_stream_arrives_whole_however_it_is_cut),
        rig_test(the_key_changes_before_it_wears_out),
        rig_test(the_last_bytes_come_before_the_end_and_sending_then_fails),
        rig_test(another_secret_is_denied_at_both_ends),
        rig_test(another_protocol_is_turned_away),
        rig_test(silence_times_out),
        rig_test(a_port_with_no_listener_is_told_apart),
        fresh_test(a_secret_is_long_and_private_however_it_was_saved),
        fresh_test(both_parts_go_into_the_secret_of_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What STOMP's tests share. Each runs on the brokers of plans.h. */
#pragma once
#include <stdlib.h>

#include "tests/dataplane/plans.h"
#include "tests/support/test_stomp.h"

#define assert_served(peer, ...) \
    assert_string_equal(rj_test_stomp_ask(peer, __VA_ARGS__), "RECEIPT")
#define assert_bodies(peer, text) assert_string_equal(rj_test_stomp_bodies(peer), text)
#define assert_header(frame, name, text) \
    assert_string_equal(rj_test_stomp_header(frame, name) ?: "(absent)", text)
#define assert_refused(part, peer, ...)                                  \
    do {                                                                 \
        const char *answer = rj_test_stomp_ask(peer, __VA_ARGS__);       \
        assert_string_equal(strstr(answer, part) ? part : answer, part); \
    } while (0)

static inline struct rj_test_peer *start_stomp(struct rj_test_broker *broker)
{
    rj_test_stomp_listen(broker);
    rj_test_broker_start(broker);
    return rj_test_stomp_connect(broker, "");
}

/* Sends each word as a message. */
static inline void send_words(struct rj_test_peer *peer, const char *destination, const char *words)
{
    for (struct rj_slice rest = rj_slice_of_text(words); rest.len > 0;) {
        struct rj_slice word = rj_slice_cut(&rest, ' ');
        assert_served(peer, "SEND", "destination:%s\n\n%.*s", destination, RJ_SLICE_ARGS(word));
    }
}

/* A new client, with the subscription "s". */
static inline struct rj_test_peer *subscriber(struct rj_test_broker *broker,
                                              const char *destination, const char *headers)
{
    struct rj_test_peer *peer = rj_test_stomp_connect(broker, "");
    assert_served(peer, "SUBSCRIBE", "id:s\ndestination:%s\n%s\n", destination, headers);
    return peer;
}

/* Takes a message with that body, and gives its `ack` header. */
static inline const char *take_for_ack(struct rj_test_peer *peer, const char *body)
{
    struct rj_slice frame = rj_test_stomp_take(peer);
    assert_true(frame.len > 0);
    assert_true(rj_slice_equal(rj_test_stomp_body(frame), rj_slice_of_text(body)));
    return rj_test_stomp_header(frame, "ack");
}

/* Takes what has come, which must be the numbers from `*next` on. */
static inline void take_numbers(struct rj_test_peer *peer, long *next)
{
    for (struct rj_slice frame; (frame = rj_test_stomp_take(peer)).len > 0;) {
        assert_int_equal(strtol((const char *)rj_test_stomp_body(frame).data, NULL, 10), (*next)++);
    }
}

static inline void crash_and_start(struct rj_test_broker *broker)
{
    rj_test_disk_power_cut(broker->disk);
    rj_test_broker_close(broker);
    rj_test_broker_start(broker);
}

static inline uint64_t metric(struct rj_test_broker *broker, const char *name)
{
    return rj_test_broker_metric(broker, name, NULL);
}

#include "tests/support/test_stomp.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/stomp/extent.h"

#define TEXT_BYTES 16384
#define RECEIPT_LINE RJ_LITERAL("\nreceipt-id:asked\n")

void rj_test_stomp_listen(struct rj_test_broker *broker)
{
    struct rj_dataplane_settings *settings = &broker->settings;
    settings->listeners[settings->listener_count++] = (struct rj_listener_settings){
        .service = RJ_SERVICE_STOMP,
        .bind = {.port = RJ_TEST_STOMP_PORT, .ip_bytes = 4},
        .io_mask = settings->listeners[0].io_mask,
    };
}

struct rj_test_peer *rj_test_stomp_dial(struct rj_test_broker *broker)
{
    return rj_test_connect_to(broker, RJ_TEST_STOMP_PORT, "10.0.0.3:40000");
}

struct rj_test_peer *rj_test_stomp_connect(struct rj_test_broker *broker, const char *headers)
{
    struct rj_test_peer *peer = rj_test_stomp_dial(broker);
    rj_test_stomp_post(peer, "CONNECT\n%saccept-version:1.2\n\n", headers);
    bool connected = rj_slice_starts_with(rj_test_stomp_take(peer), RJ_LITERAL("CONNECTED\n"));
    RJ_ASSERT(connected);
    return peer;
}

static RJ_PRINTF(2, 0) void post(struct rj_test_peer *peer, const char *format, va_list arguments)
{
    char *text = NULL;
    int bytes = vasprintf(&text, format, arguments);
    RJ_ASSERT(bytes >= 0);
    rj_test_client_send(peer->client, rj_slice_of(text, (size_t)bytes + 1), peer->piece_bytes);
    free(text);
}

void rj_test_stomp_post(struct rj_test_peer *peer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    post(peer, format, arguments);
    va_end(arguments);
}

/* `unparsed` holds what has come, of which the first `calls_taken` bytes are done with. */
static struct rj_slice unread(struct rj_test_peer *peer)
{
    struct rj_slice more = rj_test_client_received(peer->client);
    if (peer->calls_taken == peer->unparsed.len) {
        peer->calls_taken = peer->unparsed.len = 0;
    }
    rj_builder_put(&peer->unparsed, more);
    rj_test_client_consume(peer->client, more.len);
    return rj_slice_after(rj_builder_slice(&peer->unparsed), peer->calls_taken);
}

static struct rj_slice next_frame(struct rj_slice *rest)
{
    struct rj_stomp_extent extent;
    *rest = rj_slice_after(*rest, rj_stomp_gap_bytes(*rest));
    enum rj_err err = rj_stomp_measure(*rest, &extent);
    RJ_ASSERT(err != RJ_ERR_MALFORMED);
    struct rj_slice frame = rj_slice_of(rest->data, err == RJ_OK ? extent.bytes : 0);
    *rest = rj_slice_after(*rest, frame.len);
    return frame;
}

struct rj_slice rj_test_stomp_take(struct rj_test_peer *peer)
{
    rj_test_broker_settle(peer->broker);
    struct rj_slice rest = unread(peer);
    struct rj_slice frame = next_frame(&rest);
    peer->calls_taken = peer->unparsed.len - rest.len;
    return frame;
}

static struct rj_slice find_answer(struct rj_test_peer *peer)
{
    struct rj_slice rest = unread(peer);
    struct rj_slice frame;
    while ((frame = next_frame(&rest)).len > 0 &&
           !rj_slice_starts_with(frame, RJ_LITERAL("ERROR")) &&
           memmem(frame.data, frame.len, RECEIPT_LINE.data, RECEIPT_LINE.len) == NULL) {
    }
    return frame;
}

static bool is_answered(void *peer)
{
    return find_answer(peer).len > 0 ||
           rj_test_client_is_closed(((struct rj_test_peer *)peer)->client);
}

const char *rj_test_stomp_ask(struct rj_test_peer *peer, const char *command, const char *format,
                              ...)
{
    va_list arguments;
    va_start(arguments, format);
    rj_test_client_send(peer->client, rj_slice_of_text(command), peer->piece_bytes);
    rj_test_client_send(peer->client, RJ_LITERAL("\nreceipt:asked\n"), peer->piece_bytes);
    post(peer, format, arguments);
    va_end(arguments);
    bool answered = rj_test_broker_run_until(peer->broker, is_answered, peer, 120000);
    struct rj_slice answer = find_answer(peer);
    if (answer.len == 0) {
        return answered ? "closed" : "no answer";
    }
    const char *message = rj_test_stomp_header(answer, "message");
    memset(peer->unparsed.data + (answer.data - peer->unparsed.data), '\n', answer.len);
    return message != NULL ? message : "RECEIPT";
}

static struct rj_builder next_text(void)
{
    static char texts[8][TEXT_BYTES];
    static unsigned next;
    return rj_builder_over(memset(texts[next++ % 8], 0, TEXT_BYTES), TEXT_BYTES - 1);
}

const char *rj_test_stomp_header(struct rj_slice frame, const char *name)
{
    struct rj_slice each;
    struct rj_slice value;
    while (rj_stomp_next_header(&frame, RJ_STOMP_1_2, &each, &value)) {
        if (rj_slice_equal(each, rj_slice_of_text(name))) {
            struct rj_builder text = next_text();
            rj_builder_put(&text, value);
            return (const char *)text.data;
        }
    }
    return NULL;
}

struct rj_slice rj_test_stomp_body(struct rj_slice frame)
{
    struct rj_stomp_extent extent;
    enum rj_err err = rj_stomp_measure(frame, &extent);
    RJ_ASSERT(err == RJ_OK);
    return rj_slice_of(frame.data + extent.head_bytes, extent.bytes - extent.head_bytes - 1);
}

const char *rj_test_stomp_bodies(struct rj_test_peer *peer)
{
    struct rj_builder text = next_text();
    for (struct rj_slice frame; (frame = rj_test_stomp_take(peer)).len > 0;) {
        rj_builder_put(&text, text.len > 0 ? RJ_LITERAL(" ") : RJ_LITERAL(""));
        rj_builder_put(&text, rj_test_stomp_body(frame));
    }
    return (const char *)text.data;
}

/* A STOMP client of a test broker. It lives until that is closed. Frames are written without their
 * final NUL, and a frame that the client has received is valid until it takes the next. */
#pragma once
#include "codec/stomp/frame.h"
#include "tests/support/test_peer.h"

#define RJ_TEST_STOMP_PORT 61613

/* Before the broker starts. */
void rj_test_stomp_listen(struct rj_test_broker *broker);

/* With no session yet. */
struct rj_test_peer *rj_test_stomp_dial(struct rj_test_broker *broker);
/* With a session of 1.2. `headers` are further lines of its CONNECT. */
struct rj_test_peer *rj_test_stomp_connect(struct rj_test_broker *broker, const char *headers);

/* It steps nothing. */
RJ_PRINTF(2, 3) void rj_test_stomp_post(struct rj_test_peer *peer, const char *format, ...);

/* Settles the broker, and takes the next frame. Empty if there is none. */
struct rj_slice rj_test_stomp_take(struct rj_test_peer *peer);

/* Posts a frame of this command with a receipt, lets time pass until that or an ERROR comes, and
 * takes it. Other frames stay. Gives "RECEIPT", the ERROR's message, or "closed". */
RJ_PRINTF(3, 4)
const char *rj_test_stomp_ask(struct rj_test_peer *peer, const char *command, const char *format,
                              ...);

/* Parts of a frame, as text that is valid for the next few calls. An absent header gives NULL. */
const char *rj_test_stomp_header(struct rj_slice frame, const char *name);
struct rj_slice rj_test_stomp_body(struct rj_slice frame);
/* Takes all the frames that have come, and joins their bodies with spaces. */
const char *rj_test_stomp_bodies(struct rj_test_peer *peer);

/* A Remoting connection and its calls in flight, with what several kinds of client do on one. */
#pragma once
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/fields.h"
#include "codec/rocketmq/record.h"
#include "tests/simulation/client.h"
#include "tests/simulation/model.h"
#include "tests/simulation/network.h"
#include "tests/support/test_peer.h"

#define MAX_CALLS 24

struct call {
    /* `reply` is NULL if the connection ends first, or a leader cannot tell the outcome. The
     * request may then still take effect. */
    void (*answered)(const struct call *call, const struct rj_command *reply);
    /* These three are the caller's. */
    void *subject;
    uint64_t number;
    struct bounds known;
    struct moment began;
    int32_t opaque;
};

struct session {
    struct connection connection;
    /* A request from the broker, which is ignored if this is NULL. */
    void (*called)(const struct rj_command *request);
    struct call calls[MAX_CALLS];
    unsigned call_count;
    unsigned losses;
    uint64_t rests_until_ms;
};

void session_begin(struct session *session);
bool session_is_full(const struct session *session);
/* It awaits no reply, and is not resting. */
bool session_is_idle(const struct session *session);
/* Lets a little time pass before it is idle again. A refusal does so too. */
void session_rest(struct session *session);
/* It is not full. */
void session_ask(struct session *session, struct rj_test_request request, struct call call);

bool succeeded(const struct rj_command *reply);
/* Fails unless the reply is a success, or a refusal by the store, or is about a closed topic. */
void expect_usual(const struct rj_command *reply, const struct topic *topic);
/* The log position in a send's reply. */
uint64_t position_in(const struct rj_command *reply);

/* `properties` are pairs, each ended by \1 and \2. */
struct rj_test_request send_request(const struct message *message, const char *properties);
/* Tells the model. True if the send is acknowledged. */
bool note_send_reply(struct message *message, const struct rj_command *reply);

/* Takes a record off the front of `rest`, which is not empty. */
struct rj_record take_record(struct rj_slice *rest, struct rj_placement *placement);

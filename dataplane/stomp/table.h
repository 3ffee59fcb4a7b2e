/* The processor table of STOMP, and what its processors share.
 *
 * A frame is first planned on its I/O role, which has the session. The plan either answers it there
 * and then, or gives it a step for the dispatchers. */
#pragma once
#include "dataplane/stomp/state.h"

/* Command, planner, permission. */
/* clang-format off */
#define RJ_STOMP_ROWS(X) \
    X(SEND,        send,        RJ_NEEDS_NAMED(rj_stomp_may_use, RJ_MAY_PUB)) \
    X(ACK,         ack,         RJ_NEEDS_ACCOUNT) \
    X(NACK,        ack,         RJ_NEEDS_ACCOUNT) \
    X(SUBSCRIBE,   subscribe,   RJ_NEEDS_NAMED(rj_stomp_may_use, RJ_MAY_SUB)) \
    X(UNSUBSCRIBE, unsubscribe, RJ_NEEDS_ACCOUNT) \
    X(BEGIN,       begin,       RJ_NEEDS_ACCOUNT) \
    X(COMMIT,      commit,      RJ_NEEDS_ACCOUNT) \
    X(ABORT,       abort,       RJ_NEEDS_ACCOUNT) \
    X(CONNECT,     connect,     RJ_NEEDS_NOTHING) \
    X(STOMP,       connect,     RJ_NEEDS_NOTHING) \
    X(DISCONNECT,  disconnect,  RJ_NEEDS_NOTHING) \
    X(UNKNOWN,     unknown,     RJ_NEEDS_NOTHING) \
    X(MALFORMED,   unknown,     RJ_NEEDS_NOTHING)
/* clang-format on */

/* As a protocol's `schedule`. `session` is NULL only for the rows that need nothing. */
typedef uint64_t rj_stomp_plan_fn(struct rj_stomp_session *session, struct rj_station *at,
                                  struct rj_request *req);

#define X(command, planner, permission) rj_stomp_plan_fn rj_stomp_plan_##planner;
RJ_STOMP_ROWS(X) /* NOLINT(readability-redundant-declaration): rows share planners. */
#undef X

const struct rj_row *rj_stomp_row(unsigned index);
uint64_t rj_stomp_schedule(struct rj_station *at, struct rj_request *req);

/* --- reply.c --- */

/* Sets the RECEIPT, if one is asked for. It must precede an append, after which the frame is gone.
 */
void rj_stomp_set_receipt(struct rj_station *at, struct rj_request *req);
/* Sets an ERROR instead. The connection stays, unless it has no session yet. */
RJ_PRINTF(3, 4)
enum rj_verdict rj_stomp_refuse(struct rj_station *at, struct rj_request *req, const char *format,
                                ...);
/* RJ_RETRY for RJ_ERR_WAIT, and otherwise an ERROR that names it. */
enum rj_verdict rj_stomp_wait_or_refuse(struct rj_station *at, struct rj_request *req,
                                        enum rj_err err);
/* An ERROR that answers no frame. */
void rj_stomp_tell(struct rj_stomp_session *session, const char *message);

/* For a plan: the reply is set, and only has to keep its place among the others. */
uint64_t rj_stomp_answered(struct rj_station *at, struct rj_request *req);
#define RJ_STOMP_REFUSED(at, req, ...) \
    ((void)rj_stomp_refuse(at, req, __VA_ARGS__), rj_stomp_answered(at, req))

/* --- names.c --- */

/* A destination with its stored topic, whose name is empty for a pattern. */
struct rj_stomp_target {
    struct rj_stomp_destination destination;
    struct rj_slice topic;
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
};

/* Turns a temporary queue into the reply queue that it stands for on this connection. NULL, or a
 * constant sentence that says what is wrong. */
const char *rj_stomp_target_of(const struct rj_request *req, const struct rj_stomp *stomp,
                               enum rj_stomp_header header, struct rj_stomp_target *out);

bool rj_stomp_may_use(struct rj_station *at, struct rj_request *req, unsigned actions);
void rj_stomp_describe(const struct rj_request *req, struct rj_subject *subject);

/* How a topic is used, which decides how it is created. */
enum rj_stomp_use {
    RJ_STOMP_KEEPS_UNREAD = 1,
    RJ_STOMP_TRANSIENT = 2,
    RJ_STOMP_BY_BROKER = 4, /* It is created whatever broker.auto_create_topics says. */
};

unsigned rj_stomp_use_of(const struct rj_stomp_frame *frame, const struct rj_stomp_target *target);
/* The topic, if it is ready for that use. Any station. */
const struct rj_object *rj_stomp_find_topic(const struct rj_station *at, struct rj_slice name,
                                            unsigned use);
/* The same on a dispatcher, where it makes it ready. NULL sets the verdict. */
const struct rj_object *rj_stomp_resolve_topic(struct rj_station *at, struct rj_request *req,
                                               struct rj_slice name, unsigned use,
                                               enum rj_verdict *verdict);
/* Makes the catalog say this. False sets the verdict. */
bool rj_stomp_define(struct rj_station *at, struct rj_request *req,
                     const struct rj_definition *definition, enum rj_verdict *verdict);

/* --- session.c --- */

void rj_stomp_end_session(struct rj_peer *peer);
/* Sends and checks heart-beats. */
void rj_stomp_tend_sessions(struct rj_stomp_role *role);

/* --- subscribe.c --- */

/* Has the session receive what is sent to its temporary queue. NULL, or why it cannot. */
const char *rj_stomp_listen_for_replies(struct rj_stomp_session *session, struct rj_slice id,
                                        const struct rj_stomp_target *target);
struct rj_stomp_subscription *rj_stomp_subscription_named(const struct rj_stomp_session *session,
                                                          struct rj_slice id);
void rj_stomp_subscription_destroy(struct rj_stomp_subscription *subscription);

/* --- seek.c --- */

/* Taps the topics that the subscription names, now and when they are created. False at a limit. */
RJ_MUST_USE bool rj_stomp_seek(struct rj_stomp_subscription *subscription);
bool rj_stomp_session_may_read(const struct rj_stomp_session *session, struct rj_slice topic);
void rj_stomp_stop_seeking(struct rj_stomp_subscription *subscription);
/* On the coordinator: tells the I/O roles of new objects in the catalog. */
void rj_stomp_announce(struct rj_station *at);
unsigned rj_stomp_greet_topics(struct rj_stomp_role *role);
/* Lets one new pattern look at a few more of the topics that are older than it. */
unsigned rj_stomp_sweep_topics(struct rj_stomp_role *role);

/* --- reclaim.c --- */

/* Any station. False if the topic is being deleted, and must be waited for. */
bool rj_stomp_note_send(const struct rj_object *topic, struct rj_time now);
void rj_stomp_note_subscriber(const struct rj_stomp_subscription *subscription);
void rj_stomp_watch_transient(struct rj_stomp_role *role, const struct rj_object *topic);
unsigned rj_stomp_tend_transients(struct rj_stomp_role *role);
uint64_t rj_stomp_transients_deadline_ns(const struct rj_stomp_role *role);

/* --- send.c --- */

/* A connection's messages all go to one of a topic's queues, and so stay in order. */
static inline uint64_t rj_stomp_spread_of(const struct rj_request *req)
{
    return req->peer->id / RJ_MAX_CORES + rj_peer_io(req->peer->id);
}

/* False when the request has been refused. */
bool rj_stomp_choose_queue(struct rj_station *at, struct rj_request *req,
                           const struct rj_object *topic, uint64_t spread, uint32_t *number);

/* A header's text, cut to a size for an ERROR. */
static inline struct rj_slice rj_stomp_shown(const struct rj_request *req,
                                             enum rj_stomp_header header)
{
    struct rj_slice text = rj_stomp_get(&req->stomp, header);
    return rj_slice_of(text.data, rj_min(text.len, 200));
}

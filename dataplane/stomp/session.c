/* A session's beginning, its heart-beats and its end. */
#include <inttypes.h>
#include <stdlib.h>

#include "codec/base/number.h"
#include "codec/base/trim.h"
#include "dataplane/access/guard.h"
#include "dataplane/stomp/table.h"
#include "dataplane/stomp/transaction.h"

#define LEAST_BEAT_MS 1000
#define LONGEST_BEAT_MS (24 * 60 * 60 * 1000)
#define BEAT_EVERY_NS (250 * RJ_NS_PER_MS)

static const char *const versions[] = {
    [RJ_STOMP_1_0] = "1.0", [RJ_STOMP_1_1] = "1.1", [RJ_STOMP_1_2] = "1.2"};

static bool choose_version(const struct rj_stomp_frame *frame, enum rj_stomp_version *out)
{
    struct rj_slice offered = rj_stomp_has(frame, RJ_STOMP_ACCEPT_VERSION)
                                  ? rj_stomp_get(frame, RJ_STOMP_ACCEPT_VERSION)
                                  : RJ_LITERAL("1.0");
    for (unsigned version = RJ_COUNT_OF(versions); version-- > 0;) {
        if (rj_text_lists(offered, rj_slice_of_text(versions[version]))) {
            *out = version;
            return true;
        }
    }
    return false;
}

static bool read_interval(struct rj_slice text, int64_t *ms)
{
    bool valid = rj_number_parse_i64(rj_text_trim(text), ms) && *ms >= 0;
    *ms = valid && *ms > 0 ? (int64_t)rj_min(rj_max((uint64_t)*ms, LEAST_BEAT_MS), LONGEST_BEAT_MS)
                           : 0;
    return valid;
}

static bool log_in(struct rj_station *at, struct rj_request *req)
{
    struct rj_caller caller = rj_guard_caller(at, req);
    rj_login login =
        rj_access_log_in(at->plant->access, &caller, rj_stomp_get(&req->stomp, RJ_STOMP_LOGIN),
                         rj_stomp_get(&req->stomp, RJ_STOMP_PASSCODE));
    atomic_store(&req->peer->login, login);
    return login != RJ_NOBODY;
}

static struct rj_stomp_session *create(struct rj_station *at, struct rj_peer *peer,
                                       struct rj_slice client_id)
{
    struct rj_stomp_role *role = rj_stomp_role_of(at);
    struct rj_stomp_session *session = calloc(1, sizeof *session + client_id.len);
    if (session != NULL) {
        session->peer = peer;
        session->role = role;
        session->client_id_bytes = (uint32_t)client_id.len;
        (void)rj_slice_copy(session->client_id, client_id);
        LIST_INSERT_HEAD(&role->sessions, session, among_all);
        rj_counter_add(&role->sessions_open, 1);
        rj_peer_keep(peer);
    }
    return *rj_stomp_session_at(peer) = session;
}

uint64_t rj_stomp_plan_connect(struct rj_stomp_session *session, struct rj_station *at,
                               struct rj_request *req)
{
    const struct rj_stomp_frame *frame = &req->stomp;
    struct rj_slice client_id = rj_stomp_get(frame, RJ_STOMP_CLIENT_ID);
    struct rj_slice beats = rj_stomp_get(frame, RJ_STOMP_HEART_BEAT);
    enum rj_stomp_version version = RJ_STOMP_1_0;
    int64_t sends_ms = 0;
    int64_t wants_ms = 0;
    if (session != NULL) {
        return RJ_STOMP_REFUSED(at, req, "the connection has a session already");
    }
    if (!choose_version(frame, &version)) {
        return RJ_STOMP_REFUSED(at, req, "the versions here are 1.0, 1.1 and 1.2");
    }
    if (version > RJ_STOMP_1_0 && beats.len > 0 &&
        (!read_interval(rj_slice_cut(&beats, ','), &sends_ms) ||
         !read_interval(beats, &wants_ms))) {
        return RJ_STOMP_REFUSED(at, req, "heart-beat is not two numbers of milliseconds");
    }
    if (client_id.len > RJ_STOMP_MAX_ID_BYTES) {
        return RJ_STOMP_REFUSED(at, req, "client-id is over %d bytes", RJ_STOMP_MAX_ID_BYTES);
    }
    if (rj_guard_is_on(at) && !log_in(at, req)) {
        return RJ_STOMP_REFUSED(at, req, "the login or passcode is wrong");
    }
    if ((session = create(at, req->peer, client_id)) == NULL) {
        return RJ_STOMP_REFUSED(at, req, "the broker is out of memory");
    }
    session->version = version;
    session->send_every_ns = (uint64_t)wants_ms * RJ_NS_PER_MS;
    session->hear_within_ns =
        (uint64_t)sends_ms * RJ_NS_PER_MS * at->plant->settings.stomp.heartbeat_grace;

    struct rj_builder *out = rj_station_text(at);
    rj_builder_printf(out,
                      "CONNECTED\nversion:%s\nheart-beat:%" PRId64 ",%" PRId64 "\nsession:%" PRIu64
                      "\nserver:Ramjet/" RJ_VERSION "\n\n",
                      versions[version], wants_ms, sends_ms, req->peer->id);
    rj_builder_u8(out, '\0');
    rj_request_set_reply(at, req, rj_builder_slice(out));
    req->step = NULL;
    return RJ_ALONE;
}

uint64_t rj_stomp_plan_disconnect(struct rj_stomp_session *session, struct rj_station *at,
                                  struct rj_request *req)
{
    /* Nothing more is lent to it, while its earlier frames are still being stored. */
    while (session != NULL && !LIST_EMPTY(&session->subscriptions)) {
        rj_stomp_subscription_destroy(LIST_FIRST(&session->subscriptions));
    }
    req->closes = true;
    return rj_stomp_answered(at, req);
}

void rj_stomp_end_session(struct rj_peer *peer)
{
    struct rj_stomp_session *session = *rj_stomp_session_at(peer);
    if (session == NULL) {
        return;
    }
    while (!LIST_EMPTY(&session->transactions)) {
        rj_stomp_transaction_destroy(LIST_FIRST(&session->transactions));
    }
    while (!LIST_EMPTY(&session->subscriptions)) {
        rj_stomp_subscription_destroy(LIST_FIRST(&session->subscriptions));
    }
    LIST_REMOVE(session, among_all);
    rj_counter_add(&session->role->sessions_open, UINT64_MAX);
    free(session);
    *rj_stomp_session_at(peer) = NULL;
}

static void beat(struct rj_stomp_session *session)
{
    struct rj_peer *peer = session->peer;
    if (session->hear_within_ns > 0 && rj_peer_silence_ns(peer) > session->hear_within_ns) {
        rj_stomp_tell(session, "the client's heart-beats have stopped");
        rj_peer_dismiss(peer);
    } else if (session->send_every_ns > 0 &&
               rj_peer_lull_ns(peer) + 2 * BEAT_EVERY_NS >= session->send_every_ns) {
        uint8_t *to = rj_peer_write(peer, 1);
        if (to != NULL) {
            *to = '\n';
        }
    }
}

void rj_stomp_tend_sessions(struct rj_stomp_role *role)
{
    if (role->at->now.mono_ns < role->beat_at_ns) {
        return;
    }
    role->beat_at_ns = role->at->now.mono_ns + BEAT_EVERY_NS;
    struct rj_stomp_session *session = NULL;
    LIST_FOREACH (session, &role->sessions, among_all) {
        if ((session->hear_within_ns | session->send_every_ns) != 0 &&
            rj_peer_is_open(session->peer)) {
            beat(session);
        }
    }
}

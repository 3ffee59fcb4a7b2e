#include "dataplane/kafka/sasl.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "codec/kafka/scram.h"
#include "dataplane/access/guard.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/table.h"

/* A connection gets one guess, and hears this late that it was wrong. */
#define REFUSAL_DELAY_NS (100 * RJ_NS_PER_MS)

enum mechanism {
    SCRAM_SHA_256 = RJ_SCRAM_SHA_256,
    SCRAM_SHA_512 = RJ_SCRAM_SHA_512,
    PLAIN,
    MECHANISMS
};

static const char *const mechanisms[] = {
    [SCRAM_SHA_256] = "SCRAM-SHA-256",
    [SCRAM_SHA_512] = "SCRAM-SHA-512",
    [PLAIN] = "PLAIN",
};

struct session {
    enum {
        AWAITS_HANDSHAKE,
        AWAITS_TOKEN,
        LOGGED_IN
    } phase;
    enum mechanism mechanism;
    bool bare;
    struct rj_scram *scram; /* Between the two tokens of its exchange. */
};

static struct session *session_of(const struct rj_request *req)
{
    return RJ_SESSION(req->peer, struct session);
}

bool rj_kafka_decode_bare_token(struct rj_request *req)
{
    bool bare = session_of(req)->bare;
    if (RJ_UNLIKELY(bare)) {
        /* A whole frame reads as the body of version 0: bytes with their length. */
        req->kafka = (struct rj_kafka_header){.key = RJ_KAFKA_SASL_AUTHENTICATE};
    }
    return bare;
}

void rj_kafka_end_session(struct rj_peer *peer)
{
    struct session *session = RJ_SESSION(peer, struct session);
    free(session->scram);
    session->scram = NULL;
}

enum rj_verdict rj_kafka_process_sasl_handshake(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_handshake_request request;
    if (!RJ_KAFKA_REQUEST(req, handshake_request, &request)) {
        return RJ_DONE;
    }
    enum mechanism chosen = 0;
    while (chosen < MECHANISMS &&
           !rj_slice_equal(request.mechanism, rj_slice_of_text(mechanisms[chosen]))) {
        chosen++;
    }
    struct session *session = session_of(req);
    enum rj_kafka_error error = RJ_KAFKA_OK;
    if (session->phase != AWAITS_HANDSHAKE || chosen == MECHANISMS) {
        error = chosen == MECHANISMS ? RJ_KAFKA_UNSUPPORTED_SASL_MECHANISM
                                     : RJ_KAFKA_ILLEGAL_SASL_STATE;
        req->failed = req->closes = true;
    } else {
        *session = (struct session){AWAITS_TOKEN, chosen, .bare = req->kafka.dialect.version == 0};
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, handshake_response, .error = error, .mechanisms.count = MECHANISMS);
    for (size_t i = 0; i < MECHANISMS; i++) {
        RJ_KAFKA_PUT(&writer, string, rj_slice_of_text(mechanisms[i]));
    }
    return rj_kafka_reply_end(at, req, &writer);
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req,
                              struct rj_kafka_authenticate_response response)
{
    req->failed = req->closes = response.error != RJ_KAFKA_OK;
    if (req->kafka.body_at > 0) {
        struct rj_kafka_writer writer;
        rj_kafka_reply_begin(at, req, &writer);
        rj_kafka_put(&writer, &rj_kafka_authenticate_response_layout, &response);
        return rj_kafka_reply_end(at, req, &writer);
    }
    /* A bare token has no way to carry an error. */
    struct rj_builder *out = rj_station_text(at);
    rj_builder_be32(out, (uint32_t)response.token.len);
    rj_builder_put(out, response.token);
    if (!req->failed && !out->failed) {
        rj_request_set_reply(at, req, rj_builder_slice(out));
    }
    req->closes |= req->reply == NULL;
    return RJ_DONE;
}

static enum rj_verdict refuse(struct rj_station *at, struct rj_request *req)
{
    return answer(at, req,
                  (struct rj_kafka_authenticate_response){
                      .error = RJ_KAFKA_SASL_AUTHENTICATION_FAILED,
                      .message = RJ_LITERAL("Authentication failed: the name or secret is wrong"),
                  });
}

static enum rj_verdict conclude(struct rj_station *at, struct rj_request *req, rj_login login,
                                struct rj_slice token)
{
    rj_kafka_end_session(req->peer);
    if (login == RJ_NOBODY) {
        return rj_then(req, rj_park(req, NULL, at->now.mono_ns + REFUSAL_DELAY_NS), refuse);
    }
    atomic_store(&req->peer->login, login);
    *session_of(req) = (struct session){.phase = LOGGED_IN};
    return answer(at, req, (struct rj_kafka_authenticate_response){.token = token});
}

static enum rj_verdict refuse_malformed(struct rj_station *at, struct rj_request *req)
{
    struct rj_caller caller = rj_guard_caller(at, req);
    rj_access_note(at->plant->access, &caller, RJ_REFUSAL_LOGIN,
                   "its SASL token is malformed, or asks to act for another account");
    return conclude(at, req, RJ_NOBODY, RJ_LITERAL(""));
}

static enum rj_verdict take_plain(struct rj_station *at, struct rj_request *req,
                                  struct rj_slice token)
{
    struct rj_slice acts_as = rj_slice_cut(&token, '\0');
    struct rj_slice name = rj_slice_cut(&token, '\0');
    if (acts_as.len > 0 && !rj_slice_equal(acts_as, name)) {
        return refuse_malformed(at, req);
    }
    struct rj_caller caller = rj_guard_caller(at, req);
    return conclude(at, req, rj_access_log_in(at->plant->access, &caller, name, token),
                    RJ_LITERAL(""));
}

static struct rj_scram_account scram_account(const struct rj_station *at,
                                             const struct session *session)
{
    return rj_access_scram(at->plant->access, session->scram->user,
                           (enum rj_scram_hash)session->mechanism);
}

static enum rj_verdict take_first(struct rj_station *at, struct rj_request *req,
                                  struct rj_slice token)
{
    struct session *session = session_of(req);
    uint8_t random[RJ_SCRAM_RANDOM_BYTES];
    if (RAND_bytes(random, sizeof random) != 1 ||
        (session->scram = malloc(sizeof *session->scram)) == NULL) {
        return rj_kafka_close(req, "the broker is out of memory or randomness");
    }
    if (!rj_scram_begin(session->scram, token)) {
        return refuse_malformed(at, req);
    }
    struct rj_scram_account account = scram_account(at, session);
    token = rj_scram_challenge(session->scram, random,
                               rj_slice_of(account.salt, sizeof account.salt), RJ_SCRAM_ITERATIONS);
    return answer(at, req, (struct rj_kafka_authenticate_response){.token = token});
}

static enum rj_verdict take_final(struct rj_station *at, struct rj_request *req,
                                  struct rj_slice token)
{
    struct session *session = session_of(req);
    /* First, so that if the secret changes in between, it is the login that is out of date. */
    const struct rj_object *object = rj_access_find(at->plant->access, session->scram->user);
    struct rj_scram_account account = scram_account(at, session);
    uint8_t memory[2 * RJ_SCRAM_MAX_KEY_BYTES];
    struct rj_builder verifier = rj_builder_over(memory, sizeof memory);
    bool proven = rj_scram_finish(session->scram, token,
                                  session->mechanism == SCRAM_SHA_256 ? EVP_sha256() : EVP_sha512(),
                                  account.keys.stored, account.keys.server, &verifier);
    struct rj_caller caller = rj_guard_caller(at, req);
    return conclude(at, req, rj_access_admit(at->plant->access, &caller, object, proven),
                    rj_builder_slice(&verifier));
}

enum rj_verdict rj_kafka_process_sasl_authenticate(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_authenticate_request request;
    if (!RJ_KAFKA_REQUEST(req, authenticate_request, &request)) {
        return RJ_DONE;
    }
    const struct session *session = session_of(req);
    if (session->phase != AWAITS_TOKEN) {
        return answer(at, req,
                      (struct rj_kafka_authenticate_response){
                          .error = RJ_KAFKA_ILLEGAL_SASL_STATE,
                          .message = RJ_LITERAL("a connection logs in once, after a handshake"),
                      });
    }
    if (session->mechanism == PLAIN) {
        return take_plain(at, req, request.token);
    }
    return session->scram == NULL ? take_first(at, req, request.token)
                                  : take_final(at, req, request.token);
}

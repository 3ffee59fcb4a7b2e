#include "dataplane/rocketmq/access/checks.h"

#include <inttypes.h>

#include "codec/rocketmq/batch.h"
#include "codec/rocketmq/send.h"
#include "dataplane/core/objects.h"
#include "dataplane/rocketmq/reply.h"

rj_login rj_remoting_identify(struct rj_station *at, struct rj_request *req)
{
    struct rj_access *access = at->plant->access;
    struct rj_caller caller = rj_guard_caller(at, req);
    struct rj_slice name = rj_signature_access_key(&req->command);
    if (RJ_UNLIKELY(name.len == 0)) {
        if (req->login != RJ_NOBODY) {
            return req->login; /* The console's stand-in peer, which has checked a password. */
        }
        const char *why = "an account is required, and the request is not signed";
        rj_access_note(access, &caller, RJ_REFUSAL_LOGIN, why);
        (void)rj_refuse(at, req, RJ_REPLY_NO_PERMISSION, "%s", why);
        return RJ_NOBODY;
    }
    /* An unknown name gets the same work and the same answer as a wrong secret. */
    const struct rj_object *account = rj_access_find(access, name);
    struct rj_signing_key key = {0};
    bool proven = account != NULL && rj_account_signing_key(account, &key);
    proven &= rj_signature_verify(&req->command, &key);
    struct rj_login_history *history = RJ_SESSION(req->peer, struct rj_login_history);
    rj_login login = rj_access_admit_on(access, &caller, history, account, proven);
    if (RJ_UNLIKELY(login == RJ_NOBODY)) {
        bool disabled = proven && account->is.account.is_disabled &&
                        !rj_access_bars(access, &caller, history, account);
        (void)rj_refuse(
            at, req, RJ_REPLY_NO_PERMISSION, "%s",
            disabled ? "the account is disabled"
                     : "the access key or the signature is wrong, or too many logins have failed");
    }
    return login;
}

bool rj_check_topic(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_TOPIC, rj_request_field(req, "topic"), actions);
}

bool rj_check_group(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_GROUP, rj_request_field(req, "group"), actions);
}

bool rj_check_group_name(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_GROUP, rj_request_field(req, "groupName"), actions);
}

bool rj_check_consumer_group(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_GROUP, rj_request_field(req, "consumerGroup"), actions);
}

bool rj_check_group_topic(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_check_group(at, req, actions) && rj_check_topic(at, req, actions);
}

bool rj_check_consumer_group_topic(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_check_consumer_group(at, req, actions) && rj_check_topic(at, req, actions);
}

/* A batch that is malformed counts as one, and its processor refuses it. */
static uint64_t count_messages(const struct rj_request *req, const struct rj_send *send)
{
    size_t count = 0;
    return send->batch && rj_batch_validate(rj_command_body(&req->command), &count) == RJ_OK ? count
                                                                                             : 1;
}

static bool is_within_limits(struct rj_station *at, struct rj_request *req,
                             const struct rj_send *send)
{
    uint64_t wait_ns = rj_guard_charge(at, req, count_messages(req, send),
                                       req->command.body.len + send->properties.len);
    if (RJ_UNLIKELY(wait_ns > 0)) {
        (void)rj_refuse(at, req, RJ_REPLY_FLOW_CONTROL,
                        "the account is over its rate limit; try again in %" PRIu64 " ms",
                        wait_ns / RJ_NS_PER_MS + 1);
    }
    return wait_ns == 0;
}

static bool is_reply_topic(const struct rj_station *at, struct rj_slice topic)
{
    struct rj_slice cluster = rj_slice_of_text(at->broker->cluster);
    return rj_slice_starts_with(topic, cluster) &&
           rj_slice_equal(rj_slice_after(topic, cluster.len), RJ_LITERAL(RJ_REPLY_TOPIC_SUFFIX));
}

/* Whoever sends or consumes may write traces, and whoever consumes may reply. */
static bool check_message(struct rj_station *at, struct rj_request *req, bool is_reply)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_send send;
    if (RJ_UNLIKELY(rj_send_decode(&in, &send) != RJ_OK)) {
        (void)rj_refuse_field(at, req, &in);
        return false;
    }
    struct rj_caller caller = rj_guard_caller(at, req);
    bool implied = (is_reply ? is_reply_topic(at, send.topic)
                             : rj_slice_equal(send.topic, RJ_LITERAL(RJ_TRACE_TOPIC))) &&
                   rj_access_implies(at->plant->access, &caller, send.topic,
                                     is_reply ? RJ_MAY_SUB : RJ_MAY_PUB | RJ_MAY_SUB);
    return (implied || rj_guard_require(at, req, RJ_ON_TOPIC, send.topic, RJ_MAY_PUB)) &&
           is_within_limits(at, req, &send);
}

bool rj_check_send(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    (void)actions;
    return check_message(at, req, false);
}

bool rj_check_reply(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    (void)actions;
    return check_message(at, req, true);
}

bool rj_check_all_topics(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_TOPIC, RJ_LITERAL(""), actions);
}

bool rj_check_all_groups(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_GROUP, RJ_LITERAL(""), actions);
}

bool rj_check_topic_or_cluster(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    struct rj_slice topic = rj_request_field(req, "topic");
    return rj_guard_require(at, req, topic.len > 0 ? RJ_ON_TOPIC : RJ_ON_CLUSTER, topic, actions);
}

bool rj_check_leaver(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_request_field(req, "consumerGroup").len == 0 ||
           rj_check_consumer_group(at, req, actions);
}

bool rj_check_topic_setup(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    (void)actions;
    return rj_check_setup(at, req, RJ_TOPIC, rj_request_field(req, "topic"));
}

bool rj_check_clone(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    return rj_guard_require(at, req, RJ_ON_GROUP, rj_request_field(req, "srcGroup"),
                            actions | RJ_MAY_GET) &&
           rj_guard_require(at, req, RJ_ON_GROUP, rj_request_field(req, "destGroup"), actions) &&
           rj_check_topic(at, req, actions);
}

bool rj_check_setup(struct rj_station *at, struct rj_request *req, enum rj_object_kind kind,
                    struct rj_slice name)
{
    bool exists = rj_catalog_find(at->catalog, kind, name) != NULL;
    return rj_guard_require(at, req, kind == RJ_TOPIC ? RJ_ON_TOPIC : RJ_ON_GROUP, name,
                            RJ_MAY_CREATE | (exists ? RJ_MAY_UPDATE : 0));
}

bool rj_check_stored(struct rj_station *at, struct rj_request *req, uint64_t queue_key,
                     unsigned actions)
{
    if (!rj_guard_is_on(at)) {
        return true;
    }
    const struct rj_object *topic = rj_catalog_get(at->catalog, rj_key_topic(queue_key));
    if (topic != NULL && rj_guard_check(at, req, RJ_ON_TOPIC, topic->is.name, actions)) {
        return true;
    }
    /* Only the log names the topic, or positions could be probed for the names of all. */
    (void)rj_refuse(at, req, RJ_REPLY_NO_PERMISSION,
                    "the account has no right to the topic of that message");
    return false;
}

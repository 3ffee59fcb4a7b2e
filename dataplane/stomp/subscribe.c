/* SUBSCRIBE and UNSUBSCRIBE. */
#include <openssl/sha.h>
#include <stdlib.h>

#include "codec/base/assert.h"
#include "codec/base/number.h"
#include "dataplane/access/guard.h"
#include "dataplane/core/objects.h"
#include "dataplane/stomp/deeds.h"
#include "dataplane/stomp/feed.h"
#include "dataplane/stomp/table.h"

#define DEFAULT_PREFETCH 1000
#define SHOWN_NAME_BYTES 64
#define GROUP_HASH_BYTES 12

/* The request's `scratch` holds the group's name. */
struct subscribing {
    struct rj_stomp_subscription *subscription; /* The I/O role's, and NULL for UNSUBSCRIBE. */
    struct rj_stomp_start start;
    uint64_t group_id;
    bool is_durable;
};

struct rj_stomp_subscription *rj_stomp_subscription_named(const struct rj_stomp_session *session,
                                                          struct rj_slice id)
{
    struct rj_stomp_subscription *each = LIST_FIRST(&session->subscriptions);
    while (each != NULL && !rj_slice_equal(each->id, id)) {
        each = LIST_NEXT(each, in_session);
    }
    return each;
}

/* It takes no messages until it seeks. */
static const char *create(struct rj_stomp_session *session, struct rj_slice id,
                          const struct rj_stomp_target *target, struct rj_stomp_subscription **out)
{
    struct rj_stomp_role *role = session->role;
    struct rj_slice name = rj_stomp_name_of(&target->destination);
    if (id.len > RJ_STOMP_MAX_ID_BYTES) {
        return "its id is over 256 bytes";
    }
    if (session->subscription_count >= RJ_STOMP_MAX_SUBSCRIPTIONS) {
        return "a session may have 4096 subscriptions";
    }
    if (rj_max(rj_counter_read(&role->subscriptions_open),
               rj_max(role->tap_count, role->feed_count)) >=
        role->at->plant->settings.max_subscribers) {
        return "memory.budget has no room for more subscriptions";
    }
    struct rj_stomp_subscription *subscription = *out =
        calloc(1, sizeof *subscription + id.len + name.len + target->topic.len);
    if (subscription == NULL) {
        return "the broker is out of memory";
    }
    uint8_t *text = subscription->text;
    subscription->id = rj_slice_keep(&text, id);
    subscription->name = rj_slice_keep(&text, name);
    subscription->topic = rj_slice_keep(&text, target->topic);
    subscription->session = session;
    subscription->serial = ++session->serial;
    subscription->kind = target->destination.kind;
    subscription->is_pattern = target->destination.is_pattern;
    LIST_INSERT_HEAD(&session->subscriptions, subscription, in_session);
    session->subscription_count++;
    rj_counter_add(&role->subscriptions_open, 1);
    return NULL;
}

void rj_stomp_subscription_destroy(struct rj_stomp_subscription *subscription)
{
    struct rj_stomp_role *role = subscription->session->role;
    while (!LIST_EMPTY(&subscription->taps)) {
        rj_stomp_tap_destroy(LIST_FIRST(&subscription->taps));
    }
    struct rj_stomp_deeds back = {.pool = role->at->pool};
    while (subscription->unacked.open > 0) {
        struct rj_stomp_delivery each = rj_stomp_unacked_take_oldest(&subscription->unacked);
        if (subscription->group_id != 0) {
            rj_stomp_add_settlement(&back, subscription->group_id, each.queue_key, each.offset,
                                    (struct rj_lease_terms){.deliveries = each.count});
        }
    }
    rj_stomp_unacked_tidy(&subscription->unacked, &role->unacked_capacity);
    rj_stomp_strike_off(&role->stomp->members, &subscription->member);
    rj_stomp_post_deeds(role, &back);
    rj_stomp_stop_seeking(subscription);
    rj_stomp_selector_release(subscription->selector);
    LIST_REMOVE(subscription, in_session);
    subscription->session->subscription_count--;
    subscription->session->selector_bytes -= subscription->selector_bytes;
    rj_counter_add(&role->subscriptions_open, UINT64_MAX);
    free(subscription);
}

static struct rj_stomp_start from_now(const struct rj_station *at)
{
    return (struct rj_stomp_start){.query.position = rj_store_committed(at->plant->store)};
}

const char *rj_stomp_listen_for_replies(struct rj_stomp_session *session, struct rj_slice id,
                                        const struct rj_stomp_target *target)
{
    struct rj_stomp_subscription *subscription = NULL;
    LIST_FOREACH (subscription, &session->subscriptions, in_session) {
        if (rj_slice_equal(subscription->topic, target->topic)) {
            return NULL;
        }
    }
    const char *problem = create(session, id, target, &subscription);
    if (problem != NULL) {
        return problem;
    }
    subscription->start = from_now(session->role->at);
    if (!rj_stomp_seek(subscription)) {
        rj_stomp_subscription_destroy(subscription);
        return "memory.budget has no room for more subscriptions";
    }
    return NULL;
}

/* --- Reading the frame --- */

static bool read_number(struct rj_slice text, struct rj_slice prefix, uint64_t *out)
{
    int64_t number = 0;
    bool valid = rj_slice_starts_with(text, prefix) &&
                 rj_number_parse_i64(rj_slice_after(text, prefix.len), &number) && number >= 0;
    *out = valid ? (uint64_t)number : 0;
    return valid;
}

/* Leaves the position for `next` to be set when the subscription begins. */
static const char *read_start(const struct rj_stomp_frame *frame, struct rj_stomp_start *out)
{
    struct rj_slice text = rj_stomp_get(frame, RJ_STOMP_START);
    uint64_t seconds = 0;
    *out = (struct rj_stomp_start){.at_last = rj_stomp_says(frame, RJ_STOMP_START, "last")};
    if (text.len == 0 || rj_stomp_says(frame, RJ_STOMP_START, "next")) {
        out->query.position = RJ_NEVER;
    } else if (read_number(text, RJ_LITERAL("timestamp="), &seconds) && seconds <= UINT32_MAX) {
        out->query.time_ms = seconds * 1000;
    } else if (!out->at_last && !rj_stomp_says(frame, RJ_STOMP_START, "first") &&
               !read_number(text, RJ_LITERAL("offset="), &out->query.offset)) {
        return "x-stream-offset is none of first, last, next, offset=N and timestamp=SECONDS";
    }
    return NULL;
}

static const char *read_acks(const struct rj_stomp_frame *frame, struct rj_stomp_subscription *out)
{
    uint64_t prefetch = DEFAULT_PREFETCH;
    enum rj_stomp_header header =
        rj_stomp_has(frame, RJ_STOMP_PREFETCH) ? RJ_STOMP_PREFETCH : RJ_STOMP_ACTIVEMQ_PREFETCH;
    if (rj_stomp_has(frame, header) &&
        !read_number(rj_stomp_get(frame, header), RJ_LITERAL(""), &prefetch)) {
        return "prefetch-count is not a number";
    }
    out->prefetch =
        (uint32_t)(prefetch == 0 ? RJ_STOMP_MAX_PREFETCH : rj_min(prefetch, RJ_STOMP_MAX_PREFETCH));
    if (rj_stomp_says(frame, RJ_STOMP_ACK_MODE, "client")) {
        out->ack_mode = RJ_STOMP_CUMULATIVE;
    } else if (rj_stomp_says(frame, RJ_STOMP_ACK_MODE, "client-individual")) {
        out->ack_mode = RJ_STOMP_INDIVIDUAL;
    } else if (rj_stomp_has(frame, RJ_STOMP_ACK_MODE) &&
               !rj_stomp_says(frame, RJ_STOMP_ACK_MODE, "auto")) {
        return "ack is none of auto, client and client-individual";
    }
    return NULL;
}

static const char *read_selector(const struct rj_stomp_frame *frame,
                                 struct rj_stomp_subscription *out,
                                 char problem[RJ_SQL_PROBLEM_BYTES])
{
    uint8_t memory[RJ_STOMP_MAX_SELECTOR_BYTES];
    struct rj_builder text = rj_builder_over(memory, sizeof memory);
    rj_stomp_unescape(&text, rj_stomp_get(frame, RJ_STOMP_SELECTOR), frame->version);
    if (text.len == 0 || text.failed) {
        return text.failed ? "the selector is over 4 KiB" : NULL;
    }
    out->selector_bytes = (uint32_t)text.len;
    if ((out->session->selector_bytes += out->selector_bytes) > RJ_STOMP_MAX_SELECTORS_BYTES) {
        return "a session's selectors may take 64 KiB";
    }
    if ((out->selector = calloc(1, sizeof *out->selector)) == NULL) {
        return "the broker is out of memory";
    }
    out->selector->holders = 1;
    return rj_sql_compile(rj_builder_slice(&text), &out->selector->sql, problem) == RJ_OK ? NULL
                                                                                          : problem;
}

/* In 1.0 the destination stands in for a missing id. */
static struct rj_slice id_of(const struct rj_stomp_frame *frame)
{
    return rj_stomp_get(frame,
                        rj_stomp_has(frame, RJ_STOMP_ID) ? RJ_STOMP_ID : RJ_STOMP_DESTINATION);
}

/* Empty unless the frame asks for a durable subscription. */
static struct rj_slice durable_name_of(const struct rj_stomp_frame *frame)
{
    if (rj_stomp_has(frame, RJ_STOMP_DURABLE_NAME) || rj_stomp_has(frame, RJ_STOMP_ACTIVEMQ_NAME)) {
        return rj_stomp_get(frame, rj_stomp_has(frame, RJ_STOMP_DURABLE_NAME)
                                       ? RJ_STOMP_DURABLE_NAME
                                       : RJ_STOMP_ACTIVEMQ_NAME);
    }
    if (!rj_stomp_says(frame, RJ_STOMP_DURABLE, "true") ||
        rj_stomp_says(frame, RJ_STOMP_AUTO_DELETE, "true")) {
        return rj_slice_of(NULL, 0);
    }
    return rj_stomp_has(frame, RJ_STOMP_RABBITMQ_NAME) ? rj_stomp_get(frame, RJ_STOMP_RABBITMQ_NAME)
                                                       : id_of(frame);
}

static void put_counted(struct rj_builder *out, struct rj_slice text)
{
    rj_builder_le32(out, (uint32_t)text.len);
    rj_builder_put(out, text);
}

/* Its name shows what the client calls it, and a hash tells it from others so called: those of
 * other accounts and client ids, and where the name is only an id, those of other destinations. */
static void put_durable_group(struct rj_builder *out, const struct rj_stomp_session *session,
                              const struct rj_request *req, struct rj_slice destination)
{
    struct rj_station *at = session->role->at;
    struct rj_slice name = durable_name_of(&req->stomp);
    RJ_ASSERT(name.data != NULL);
    const struct rj_object *account =
        rj_access_account(at->plant->access, atomic_load(&req->peer->login));
    struct rj_builder *identity = rj_station_text(at);
    put_counted(identity, account != NULL ? account->is.name : RJ_LITERAL(""));
    put_counted(identity, rj_slice_of(session->client_id, session->client_id_bytes));
    put_counted(identity, name.data == id_of(&req->stomp).data ? destination : RJ_LITERAL(""));
    put_counted(identity, name);
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};
    out->failed |= SHA256(identity->data, identity->len, digest) == NULL;

    rj_builder_put(out, RJ_LITERAL(RJ_STOMP_GROUP_PREFIX));
    for (size_t i = 0; i < rj_min(name.len, SHOWN_NAME_BYTES); i++) {
        rj_builder_u8(out, rj_name_byte_is_plain(name.data[i]) ? name.data[i] : '_');
    }
    for (size_t i = 0; i < GROUP_HASH_BYTES; i++) {
        rj_builder_printf(out, "%s%02x", i == 0 ? "-" : "", digest[i]);
    }
    out->failed |= identity->failed;
}

/* Puts the name of the frame's group in `scratch`. */
static bool name_group(const struct rj_stomp_session *session, struct rj_request *req,
                       struct rj_slice destination)
{
    if ((req->scratch = rj_pool_overdraw(session->role->at->pool, RJ_GROUP_NAME_MAX_BYTES)) ==
        NULL) {
        return false;
    }
    struct rj_builder name = rj_builder_over(req->scratch->data, RJ_GROUP_NAME_MAX_BYTES);
    if (RJ_STATE(req, struct subscribing)->is_durable) {
        put_durable_group(&name, session, req, destination);
    } else {
        rj_builder_put(&name, RJ_STOMP_QUEUE_GROUP);
    }
    req->scratch->end = (uint32_t)name.len;
    return !name.failed;
}

/* --- On the dispatchers --- */

/* A durable subscription's topic is created, if the account may do that, so that its offsets there
 * hold retention back. */
static enum rj_verdict find_group(struct rj_station *at, struct rj_request *req)
{
    struct subscribing *subscribing = RJ_STATE(req, struct subscribing);
    struct rj_slice name = rj_block_bytes(req->scratch);
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, name);
    enum rj_verdict verdict = RJ_RETRY;
    struct rj_stomp_target target;
    if (subscribing->is_durable &&
        rj_stomp_target_of(req, at->plant->stomp, RJ_STOMP_DESTINATION, &target) == NULL &&
        target.topic.len > 0 && rj_guard_allows(at, req, RJ_ON_TOPIC, target.topic, RJ_MAY_PUB) &&
        rj_stomp_resolve_topic(at, req, target.topic, 0, &verdict) == NULL) {
        return verdict;
    }
    if (group != NULL) {
        subscribing->group_id = group->id;
        subscribing->start = (struct rj_stomp_start){.query.position = group->is.group.since};
        return RJ_DONE;
    }
    struct rj_definition definition = rj_group_default(name);
    if (subscribing->is_durable) {
        uint64_t *since = &subscribing->start.query.position;
        definition.group.since = *since = rj_min(*since, rj_store_committed(at->plant->store));
    }
    (void)rj_stomp_define(at, req, &definition, &verdict);
    return verdict;
}

static enum rj_verdict delete_group(struct rj_station *at, struct rj_request *req)
{
    enum rj_err err = rj_shard_undefine(at->shard, RJ_GROUP, rj_block_bytes(req->scratch));
    return err == RJ_OK ? RJ_DONE : rj_stomp_wait_or_refuse(at, req, err);
}

/* --- Back on the I/O role. The RECEIPT is in the output, and no later frame has been read. --- */

static void begin(struct rj_request *req)
{
    const struct subscribing *subscribing = RJ_STATE(req, const struct subscribing);
    struct rj_stomp_subscription *subscription = subscribing->subscription;
    struct rj_stomp_session *session = *rj_stomp_session_at(req->peer);
    if (session == NULL) {
        return;
    }
    subscription->group_id = subscribing->group_id;
    subscription->start = subscribing->start.query.position == RJ_NEVER
                              ? from_now(session->role->at)
                              : subscribing->start;
    if (req->failed || !rj_peer_is_open(req->peer)) {
        rj_stomp_subscription_destroy(subscription);
    } else if (!rj_stomp_seek(subscription)) {
        rj_stomp_subscription_destroy(subscription);
        rj_stomp_tell(session, "memory.budget has no room for more subscriptions");
    } else if (subscription->group_id != 0) {
        subscription->member.is =
            (struct rj_stomp_identity){req->peer->id, subscription->serial, req->peer->remote};
        rj_stomp_enrol(&session->role->stomp->members, &subscription->member,
                       subscription->group_id);
    }
}

static const char *prepare(struct rj_stomp_session *session, struct rj_request *req,
                           char sql_problem[RJ_SQL_PROBLEM_BYTES])
{
    const struct rj_stomp_frame *frame = &req->stomp;
    struct subscribing *subscribing = RJ_STATE(req, struct subscribing);
    struct rj_stomp_target target;
    const char *problem =
        rj_stomp_target_of(req, session->role->stomp, RJ_STOMP_DESTINATION, &target);
    if (problem != NULL) {
        return problem;
    }
    if (rj_stomp_subscription_named(session, id_of(frame)) != NULL) {
        return "the session has a subscription with that id";
    }
    enum rj_stomp_kind kind = target.destination.kind;
    if (kind != RJ_STOMP_TOPIC && rj_stomp_has(frame, RJ_STOMP_START)) {
        return "x-stream-offset is for topics";
    }
    if ((problem = read_start(frame, &subscribing->start)) != NULL ||
        (problem = create(session, id_of(frame), &target, &subscribing->subscription)) != NULL ||
        (problem = read_acks(frame, subscribing->subscription)) != NULL ||
        (problem = read_selector(frame, subscribing->subscription, sql_problem)) != NULL) {
        return problem;
    }
    subscribing->is_durable = kind == RJ_STOMP_TOPIC && durable_name_of(frame).len > 0;
    if (subscribing->is_durable && subscribing->start.query.position != RJ_NEVER &&
        !rj_stomp_says(frame, RJ_STOMP_START, "first")) {
        return "a durable subscription starts from first or next";
    }
    req->step = kind == RJ_STOMP_QUEUE || subscribing->is_durable ? find_group : NULL;
    return req->step == NULL || name_group(session, req, subscribing->subscription->name)
               ? NULL
               : "the broker is out of memory";
}

uint64_t rj_stomp_plan_subscribe(struct rj_stomp_session *session, struct rj_station *at,
                                 struct rj_request *req)
{
    struct subscribing *subscribing = RJ_STATE(req, struct subscribing);
    char sql_problem[RJ_SQL_PROBLEM_BYTES];
    *subscribing = (struct subscribing){0};
    const char *problem = prepare(session, req, sql_problem);
    if (problem != NULL) {
        if (subscribing->subscription != NULL) {
            rj_stomp_subscription_destroy(subscribing->subscription);
        }
        return RJ_STOMP_REFUSED(at, req, "cannot subscribe to \"%.*s\": %s",
                                RJ_SLICE_ARGS(rj_stomp_shown(req, RJ_STOMP_DESTINATION)), problem);
    }
    if (subscribing->is_durable &&
        !rj_guard_require(at, req, RJ_ON_GROUP, rj_block_bytes(req->scratch), RJ_MAY_SUB)) {
        rj_stomp_subscription_destroy(subscribing->subscription);
        return rj_stomp_answered(at, req);
    }
    rj_stomp_set_receipt(at, req);
    req->cleanup = begin;
    return RJ_ALONE;
}

uint64_t rj_stomp_plan_unsubscribe(struct rj_stomp_session *session, struct rj_station *at,
                                   struct rj_request *req)
{
    const struct rj_stomp_frame *frame = &req->stomp;
    struct rj_stomp_subscription *subscription = rj_stomp_subscription_named(session, id_of(frame));
    struct rj_stomp_destination destination = {0};
    (void)rj_stomp_destination_parse(rj_stomp_get(frame, RJ_STOMP_DESTINATION), frame->version,
                                     &destination);
    bool deletes = durable_name_of(frame).len > 0 &&
                   (subscription == NULL || subscription->kind == RJ_STOMP_TOPIC);
    *RJ_STATE(req, struct subscribing) = (struct subscribing){.is_durable = true};
    if (deletes &&
        !name_group(session, req,
                    subscription != NULL ? subscription->name : rj_stomp_name_of(&destination))) {
        return RJ_STOMP_REFUSED(at, req, "the broker is out of memory");
    }
    deletes =
        deletes && rj_catalog_find(at->catalog, RJ_GROUP, rj_block_bytes(req->scratch)) != NULL;
    if (subscription != NULL) {
        subscription->group_id = deletes ? 0 : subscription->group_id; /* Nothing goes back. */
        rj_stomp_subscription_destroy(subscription);
    } else if (!deletes) {
        return RJ_STOMP_REFUSED(at, req, "there is no subscription \"%.*s\"",
                                RJ_SLICE_ARGS(rj_stomp_shown(req, RJ_STOMP_ID)));
    }
    if (!deletes) {
        return rj_stomp_answered(at, req);
    }
    rj_stomp_set_receipt(at, req);
    req->step = delete_group;
    req->owner = RJ_COORDINATOR;
    return RJ_ALONE;
}

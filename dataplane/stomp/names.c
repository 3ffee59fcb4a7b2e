/* From a frame's destination to a stored topic, with the right to use it. */
#include <inttypes.h>
#include <stdio.h>

#include "codec/base/siphash.h"
#include "dataplane/access/guard.h"
#include "dataplane/core/objects.h"
#include "dataplane/stomp/table.h"

#define HEX_WORD_BYTES 16

/* A reply queue's name is a word and its signature. Knowing it is the right to send there. */
static void sign(const struct rj_stomp *stomp, struct rj_stomp_destination *reply)
{
    uint64_t words[HEX_WORD_BYTES / 8];
    memcpy(words, reply->name, sizeof words);
    (void)snprintf((char *)reply->name + HEX_WORD_BYTES, HEX_WORD_BYTES + 1, "%016" PRIx64,
                   rj_siphash(stomp->run, 1, words, RJ_COUNT_OF(words)));
    reply->name_bytes = 2 * HEX_WORD_BYTES;
    reply->kind = RJ_STOMP_REPLY;
}

static void name_reply_queue(const struct rj_stomp *stomp, uint64_t peer_id,
                             struct rj_stomp_destination *temporary)
{
    uint64_t words[2 + RJ_STOMP_NAME_BYTES / 8] = {peer_id};
    (void)rj_slice_copy((uint8_t *)(words + 1), rj_stomp_name_of(temporary));
    (void)snprintf((char *)temporary->name, HEX_WORD_BYTES + 1, "%016" PRIx64,
                   rj_siphash(stomp->run, 2, words, RJ_COUNT_OF(words)));
    sign(stomp, temporary);
}

static bool is_signed(const struct rj_stomp *stomp, const struct rj_stomp_destination *reply)
{
    struct rj_stomp_destination expected = *reply;
    if (reply->name_bytes == 2 * HEX_WORD_BYTES) {
        sign(stomp, &expected);
    }
    return reply->name_bytes == 2 * HEX_WORD_BYTES &&
           rj_slice_equal(rj_stomp_name_of(reply), rj_stomp_name_of(&expected));
}

const char *rj_stomp_target_of(const struct rj_request *req, const struct rj_stomp *stomp,
                               enum rj_stomp_header header, struct rj_stomp_target *out)
{
    struct rj_stomp_destination *destination = &out->destination;
    bool sends = req->stomp.command == RJ_STOMP_SEND && header == RJ_STOMP_DESTINATION;
    out->topic = rj_slice_of(out->memory, 0);
    if (!rj_stomp_has(&req->stomp, header)) {
        return "the frame has no destination";
    }
    const char *problem = rj_stomp_destination_parse(rj_stomp_get(&req->stomp, header),
                                                     req->stomp.version, destination);
    if (problem != NULL) {
        return problem;
    }
    if (destination->is_pattern) {
        return sends ? "a pattern can only be subscribed to" : NULL;
    }
    if (destination->kind == RJ_STOMP_TEMPORARY) {
        if (sends) { /* It would store messages and make topics with no right at all. */
            return "a temporary queue is for reply-to and SUBSCRIBE";
        }
        name_reply_queue(stomp, req->peer->id, destination);
    } else if (destination->kind == RJ_STOMP_REPLY && (!sends || !is_signed(stomp, destination))) {
        return sends ? "there is no such reply queue" : "only its owner can read a reply queue";
    }
    if ((out->topic = rj_stomp_topic_of(destination, out->memory)).len == 0) {
        return "the destination's name is over 127 characters, where all but letters, digits "
               "and ._- count as 3 for each byte";
    }
    return rj_topic_is_reserved(out->topic) ? "the destination's name is the broker's own" : NULL;
}

/* What cannot be named is refused later, and a pattern's topics are checked one by one. */
bool rj_stomp_may_use(struct rj_station *at, struct rj_request *req, unsigned actions)
{
    struct rj_stomp_target target;
    return rj_stomp_target_of(req, at->plant->stomp, RJ_STOMP_DESTINATION, &target) != NULL ||
           target.destination.is_pattern || target.destination.kind == RJ_STOMP_REPLY ||
           rj_guard_require(at, req, RJ_ON_TOPIC, target.topic, actions);
}

void rj_stomp_describe(const struct rj_request *req, struct rj_subject *subject)
{
    const struct rj_stomp_session *session = *rj_stomp_session_at(req->peer);
    struct rj_stomp_target target;
    subject->body = req->stomp.body;
    if (session != NULL &&
        rj_stomp_target_of(req, session->role->stomp, RJ_STOMP_DESTINATION, &target) == NULL &&
        target.topic.len > 0) {
        subject->add(subject, RJ_SUBJECT_TOPIC, target.topic);
    }
}

unsigned rj_stomp_use_of(const struct rj_stomp_frame *frame, const struct rj_stomp_target *target)
{
    const struct rj_stomp_destination *destination = &target->destination;
    if (destination->kind == RJ_STOMP_REPLY) {
        return RJ_STOMP_TRANSIENT | RJ_STOMP_BY_BROKER;
    }
    /* The name alone would also fit `inbox-user1234`, which must be kept. */
    bool transient = (rj_stomp_has(frame, RJ_STOMP_SPRING_DESTINATION) ||
                      rj_stomp_says(frame, RJ_STOMP_AUTO_DELETE, "true")) &&
                     rj_stomp_is_session_name(rj_stomp_name_of(destination));
    return (destination->kind == RJ_STOMP_QUEUE ? RJ_STOMP_KEEPS_UNREAD : 0U) |
           (transient ? RJ_STOMP_TRANSIENT : 0U);
}

const struct rj_object *rj_stomp_find_topic(const struct rj_station *at, struct rj_slice name,
                                            unsigned use)
{
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, name);
    bool ready = topic != NULL &&
                 ((use & RJ_STOMP_KEEPS_UNREAD) == 0 || topic->is.topic.keeps_unread) &&
                 (!topic->is.topic.transient || rj_stomp_note_send(topic, at->now));
    return ready ? topic : NULL;
}

bool rj_stomp_define(struct rj_station *at, struct rj_request *req,
                     const struct rj_definition *definition, enum rj_verdict *verdict)
{
    if (at->number != RJ_COORDINATOR) {
        *verdict = rj_move(req, RJ_COORDINATOR);
        return false;
    }
    enum rj_err err = rj_object_define(at, req, definition);
    if (err == RJ_ERR_FULL) {
        *verdict =
            rj_stomp_refuse(at, req, "cannot create \"%.*s\": %s", RJ_SLICE_ARGS(definition->name),
                            rj_object_limit_text(definition->kind));
    } else if (err != RJ_OK) {
        *verdict = rj_stomp_wait_or_refuse(at, req, err);
    }
    return err == RJ_OK;
}

const struct rj_object *rj_stomp_resolve_topic(struct rj_station *at, struct rj_request *req,
                                               struct rj_slice name, unsigned use,
                                               enum rj_verdict *verdict)
{
    const struct rj_object *topic = rj_stomp_find_topic(at, name, use);
    if (RJ_LIKELY(topic != NULL)) {
        return topic;
    }
    /* One queue keeps all of a destination's messages in order. */
    struct rj_definition definition = {.kind = RJ_TOPIC, .name = name};
    if ((topic = rj_catalog_find(at->catalog, RJ_TOPIC, name)) != NULL) {
        definition = topic->is;
    } else if (!rj_topic_describe(at, name, &definition.topic)) {
        if (!at->broker->auto_create_topics && (use & RJ_STOMP_BY_BROKER) == 0) {
            *verdict = rj_stomp_refuse(
                at, req, "topic \"%.*s\" does not exist, and broker.auto_create_topics is off",
                RJ_SLICE_ARGS(name));
            return NULL;
        }
        definition = rj_topic_default(name, 1);
        definition.topic.transient = (use & RJ_STOMP_TRANSIENT) != 0;
    }
    definition.topic.keeps_unread |= (use & RJ_STOMP_KEEPS_UNREAD) != 0;
    *verdict = RJ_RETRY; /* Until a topic that is being reclaimed has gone. */
    if (topic == NULL || !topic->is.topic.transient || rj_stomp_note_send(topic, at->now)) {
        (void)rj_stomp_define(at, req, &definition, verdict);
    }
    return NULL;
}

/* A round takes its topics from the source at once, and sends them in calls of a bounded size, one
 * at a time. That works because a registration only adds and updates. */
#include "codec/client/enrolment.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/client/asks.h"
#include "codec/rocketmq/codes.h"
#include "codec/rocketmq/record.h"

void rj_enrolment_init(struct rj_enrolment *enrolment, const struct rj_enrolling_broker *broker,
                       struct rj_topic_source *source, struct rj_time now)
{
    *enrolment = (struct rj_enrolment){
        .output = rj_builder_growing(),
        .broker = *broker,
        .source = source,
        .version = {.timestamp = (int64_t)now.wall_ms, .state = broker->epoch},
        .backlog = rj_builder_growing(),
        .called_ns = RJ_NEVER,
    };
}

void rj_enrolment_fini(struct rj_enrolment *enrolment)
{
    if (enrolment->asking) {
        enrolment->source->answer(enrolment->source, RJ_LITERAL(""));
    }
    rj_builder_fini(&enrolment->output);
    rj_frames_fini(&enrolment->input);
    rj_builder_fini(&enrolment->backlog);
}

RJ_PRINTF(3, 4)
static enum rj_err fail(struct rj_enrolment *enrolment, enum rj_err err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(enrolment->problem, sizeof enrolment->problem, format, args);
    va_end(args);
    return err;
}

void rj_enrolment_add(struct rj_enrolment *enrolment, const struct rj_registered_topic *topic)
{
    rj_builder_le16(&enrolment->backlog, (uint16_t)topic->name.len);
    rj_builder_put(&enrolment->backlog, topic->name);
    rj_builder_put(&enrolment->backlog, rj_slice_of(&topic->shape, sizeof topic->shape));
}

/* Encodes the next part of the backlog. */
static bool take_backlog(struct rj_enrolment *enrolment, struct rj_builder *body)
{
    struct rj_registered_topic *topics = calloc(RJ_ENROLMENT_TOPICS_PER_CALL, sizeof *topics);
    if (topics == NULL) {
        return false;
    }
    struct rj_cursor cur = rj_cursor_over(
        rj_slice_after(rj_builder_slice(&enrolment->backlog), enrolment->backlog_at));
    size_t count = 0;
    for (; cur.rest.len > 0 && count < RJ_ENROLMENT_TOPICS_PER_CALL; count++) {
        uint16_t name_bytes = rj_cursor_le16(&cur);
        topics[count].name = rj_cursor_take(&cur, name_bytes);
        (void)rj_slice_copy((uint8_t *)&topics[count].shape,
                            rj_cursor_take(&cur, sizeof topics->shape));
    }
    enrolment->backlog_at = enrolment->backlog.len - cur.rest.len;
    rj_registration_encode(body, &(struct rj_registration){enrolment->version, topics, count});
    free(topics);
    return !body->failed;
}

static bool call(struct rj_enrolment *enrolment, const struct rj_ask *ask, uint64_t now_ns)
{
    enrolment->called_ns = now_ns;
    enrolment->opaque = enrolment->opaque % INT32_MAX + 1;
    rj_ask_encode(&enrolment->output, &enrolment->broker.voice, ask, enrolment->opaque);
    rj_builder_put(&enrolment->output, ask->body);
    return !enrolment->output.failed;
}

/* Registers the topics in `body`, or with no body unregisters. */
static bool call_as_broker(struct rj_enrolment *enrolment, struct rj_slice body, uint64_t now_ns)
{
    const struct rj_request_field fields[] = {
        {"clusterName", .text = enrolment->broker.cluster},
        {"brokerName", .text = enrolment->broker.name},
        {"brokerAddr", .text = enrolment->broker.address},
        {"brokerId", .number = 0},
        {body.len > 0 ? "haServerAddr" : NULL, .text = ""},
        {"compressed", .text = "false"},
        {"bodyCrc32", .number = rj_record_crc(body)},
        {RJ_ENROLMENT_RUN_FIELD, .number = enrolment->broker.run},
        {0},
    };
    struct rj_ask ask;
    rj_ask_init(&ask, body.len > 0 ? RJ_REQUEST_REGISTER_BROKER : RJ_REQUEST_UNREGISTER_BROKER,
                fields);
    ask.body = body;
    return call(enrolment, &ask, now_ns);
}

static bool register_backlog(struct rj_enrolment *enrolment, uint64_t now_ns)
{
    /* Apache's name server updates a topic only under a new version. A mere refresh keeps the old
     * one, and so leaves a wiped write permission as it is. */
    enrolment->version.counter +=
        enrolment->round_changes != enrolment->announced || !enrolment->registered;
    struct rj_builder body = rj_builder_growing();
    bool made = !enrolment->backlog.failed && take_backlog(enrolment, &body) &&
                call_as_broker(enrolment, rj_builder_slice(&body), now_ns);
    rj_builder_fini(&body);
    return made;
}

/* False when none is due. */
static bool begin_round(struct rj_enrolment *enrolment, uint64_t now_ns)
{
    enrolment->round_changes = enrolment->source->changes(enrolment->source);
    bool whole = now_ns >= enrolment->refresh_ns;
    if (!whole && enrolment->round_changes == enrolment->announced) {
        return false;
    }
    if (whole) {
        enrolment->refresh_ns = now_ns + RJ_ENROLMENT_REFRESH_NS;
    }
    enrolment->source->list(enrolment->source, whole ? RJ_NEVER : enrolment->announced, enrolment);
    return true;
}

static bool ask_if_wanted(struct rj_enrolment *enrolment, uint64_t now_ns)
{
    struct rj_slice topic = enrolment->source->question(enrolment->source);
    enrolment->asking = topic.len > 0;
    if (!enrolment->asking) {
        return true;
    }
    struct rj_ask ask;
    rj_ask_route(&ask, topic);
    return call(enrolment, &ask, now_ns);
}

enum rj_err rj_enrolment_step(struct rj_enrolment *enrolment, uint64_t now_ns)
{
    bool made = true;
    if (enrolment->called_ns != RJ_NEVER) {
        if (now_ns >= rj_enrolment_deadline_ns(enrolment)) {
            return fail(enrolment, RJ_ERR_TIMEOUT, "it does not answer");
        }
    } else if (enrolment->leaving) {
        if (!enrolment->said_farewell) {
            made = call_as_broker(enrolment, RJ_LITERAL(""), now_ns);
            enrolment->said_farewell = true;
        }
    } else if (enrolment->backlog.len > 0 || begin_round(enrolment, now_ns)) {
        made = register_backlog(enrolment, now_ns);
    } else {
        made = ask_if_wanted(enrolment, now_ns);
    }
    return made ? RJ_OK : fail(enrolment, RJ_ERR_NO_MEMORY, "%s", rj_err_text(RJ_ERR_NO_MEMORY));
}

static enum rj_err take_frame(struct rj_enrolment *enrolment, const struct rj_command *reply)
{
    if ((reply->flag & RJ_COMMAND_REPLY) == 0 || reply->opaque != enrolment->opaque ||
        enrolment->called_ns == RJ_NEVER) {
        return RJ_OK;
    }
    if (reply->code != RJ_REPLY_SUCCESS && !enrolment->asking) {
        return fail(enrolment, RJ_ERR_DENIED, "it refuses with code %d: %.*s", reply->code,
                    RJ_SLICE_ARGS(rj_command_remark(reply)));
    }
    enrolment->called_ns = RJ_NEVER;
    if (enrolment->asking) {
        enrolment->asking = false;
        enrolment->source->answer(enrolment->source, reply->code == RJ_REPLY_SUCCESS
                                                         ? rj_command_body(reply)
                                                         : RJ_LITERAL(""));
    } else if (enrolment->said_farewell) {
        enrolment->left = true;
    } else if (enrolment->backlog_at == enrolment->backlog.len) {
        enrolment->registered = true;
        enrolment->announced = enrolment->round_changes;
        enrolment->backlog_at = 0;
        rj_builder_fini(&enrolment->backlog);
        enrolment->backlog = rj_builder_growing();
    }
    return RJ_OK;
}

enum rj_err rj_enrolment_receive(struct rj_enrolment *enrolment, struct rj_slice bytes)
{
    if (!rj_frames_put(&enrolment->input, bytes)) {
        return fail(enrolment, RJ_ERR_NO_MEMORY, "%s", rj_err_text(RJ_ERR_NO_MEMORY));
    }
    struct rj_command reply;
    enum rj_err err = RJ_OK;
    while ((err = rj_frames_next(&enrolment->input, &reply)) == RJ_OK) {
        if ((err = take_frame(enrolment, &reply)) != RJ_OK) {
            return err;
        }
    }
    return err == RJ_ERR_WAIT ? RJ_OK
                              : fail(enrolment, err, "it does not speak RocketMQ's protocol");
}

void rj_enrolment_sent(struct rj_enrolment *enrolment, size_t bytes)
{
    struct rj_builder *output = &enrolment->output;
    output->len -= bytes;
    memmove(output->data, output->data + bytes, output->len);
}

uint64_t rj_enrolment_deadline_ns(const struct rj_enrolment *enrolment)
{
    return enrolment->called_ns != RJ_NEVER ? enrolment->called_ns + RJ_ENROLMENT_TIMEOUT_NS
                                            : enrolment->refresh_ns;
}

void rj_enrolment_leave(struct rj_enrolment *enrolment)
{
    enrolment->leaving = true;
}

#include "tools/libramjet/parcel.h"

#include <stdlib.h>

#include "codec/rocketmq/batch.h"
#include "codec/rocketmq/packing.h"
#include "store/os/clock.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/failure.h"

#define MAX_DELAY_LEVEL 18
/* Leaves room in a frame for any header. */
#define SENT_BODY_MAX_BYTES (RJ_FRAME_MAX_BYTES - 64 * RJ_KIB)

/* A message as the hook has left it. */
struct draft {
    struct ramjet_message message;
    uint8_t id[RJ_UNIQUE_KEY_BYTES];
    struct rj_builder properties;
    uint8_t memory[RJ_PROPERTIES_MAX_BYTES];
};

static bool is_property_text(const char *text)
{
    return text != NULL && *text != '\0' && text[strcspn(text, "\1\2")] == '\0';
}

static bool is_delayed(const struct ramjet_message *message)
{
    return message->delay_level != 0 || message->delay_ms != 0 || message->deliver_at_ms != 0;
}

static const char *problem_of(const struct ramjet_message *message)
{
    if (message->body == NULL || message->body_bytes == 0) {
        return "a message needs a body of at least one byte";
    }
    if (message->body_bytes > RJ_BODY_MAX_BYTES) {
        return "the body is larger than 64 MiB";
    }
    if (message->queue != NULL && (message->order_key != NULL || message->queue->id < 0)) {
        return "a message's queue cannot have a negative id, or go with an order key";
    }
    if (message->delay_level < 0 || message->delay_level > MAX_DELAY_LEVEL ||
        message->delay_ms < 0 || message->deliver_at_ms < 0) {
        return "a delay cannot be negative, and its level is at most 18";
    }
    if ((message->delay_level != 0) + (message->delay_ms != 0) + (message->deliver_at_ms != 0) >
        1) {
        return "only one of delay_level, delay_ms and deliver_at_ms can be set";
    }
    return message->property_count > 0 && message->properties == NULL
               ? "a message has a property_count but no properties"
               : NULL;
}

/* Leaves out an absent or empty text. False if it cannot be a property. */
static bool add_text(struct rj_builder *out, struct rj_slice name, const char *text)
{
    if (text == NULL || *text == '\0') {
        return true;
    }
    rj_properties_append(out, name, rj_slice_of_text(text));
    return is_property_text(text);
}

static void add_number(struct rj_builder *out, enum rj_property property, int64_t number)
{
    if (number != 0) {
        rj_properties_append_number(out, rj_property_name(property), number);
    }
}

/* The last of a name counts, so a message that is passed on with all its properties gets the id
 * that its receipt states. */
static enum ramjet_status write_properties(struct draft *draft, struct rj_slice extra,
                                           struct ramjet_error *error)
{
    const struct ramjet_message *message = &draft->message;
    struct rj_builder *out = &draft->properties;
    *out = rj_builder_over(draft->memory, sizeof draft->memory);
    for (size_t i = 0; i < message->property_count; i++) {
        const struct ramjet_property *each = &message->properties[i];
        if (!is_property_text(each->name) || !is_property_text(each->value)) {
            return rj_fail(error, RAMJET_ERR_INVALID,
                           "property %zu: its name or value is empty, or holds byte 1 or 2", i + 1);
        }
        rj_properties_append(out, rj_slice_of_text(each->name), rj_slice_of_text(each->value));
    }
    if (!add_text(out, RJ_LITERAL("TAGS"), message->tag) ||
        !add_text(out, RJ_LITERAL("KEYS"), message->keys)) {
        return rj_fail(error, RAMJET_ERR_INVALID, "the tag or the keys hold byte 1 or 2");
    }
    add_number(out, RJ_PROPERTY_DELAY, message->delay_level);
    add_number(out, RJ_PROPERTY_TIMER_DELAY_MS, message->delay_ms);
    add_number(out, RJ_PROPERTY_TIMER_DELIVER_MS, message->deliver_at_ms);
    rj_builder_put(out, extra);
    rj_properties_append(out, RJ_LITERAL("UNIQ_KEY"), rj_slice_of(draft->id, sizeof draft->id));
    return out->failed ? rj_fail(error, RAMJET_ERR_INVALID,
                                 "the properties take more than %d bytes", RJ_PROPERTIES_MAX_BYTES)
                       : RAMJET_OK;
}

static enum ramjet_status make_draft(struct rj_producer *producer,
                                     const struct ramjet_message *message, struct rj_slice extra,
                                     uint64_t wall_ms, struct draft *draft,
                                     struct ramjet_error *error)
{
    const struct ramjet_hooks *hooks = &producer->client->engine.hooks;
    draft->message = *message;
    if (hooks->before_send != NULL && !hooks->before_send(hooks->context, &draft->message)) {
        return rj_fail(error, RAMJET_ERR_REFUSED, "the hook before_send refused the message");
    }
    enum ramjet_status status = rj_check_topic(draft->message.topic, error);
    if (status != RAMJET_OK) {
        return status;
    }
    const char *problem = problem_of(&draft->message);
    if (problem != NULL) {
        return rj_fail(error, RAMJET_ERR_INVALID, "%s", problem);
    }
    uint64_t sequence = atomic_fetch_add_explicit(&producer->sequence, 1, memory_order_relaxed);
    rj_unique_key_make(draft->id, producer->seed, sequence, wall_ms);
    return write_properties(draft, extra, error);
}

static struct rj_slice keep(uint8_t **at, struct rj_slice bytes)
{
    struct rj_slice kept = rj_slice_of(*at, bytes.len);
    *at = rj_slice_copy(*at, bytes);
    return kept;
}

static struct rj_slice with_terminator(const char *text)
{
    return rj_slice_of(text, text != NULL ? strlen(text) + 1 : 0);
}

/* Copies what `terms` borrows. `lead` says where it goes. */
static enum ramjet_status wrap(struct rj_producer *producer, const struct draft *lead,
                               const struct rj_send_terms *terms, struct rj_time now,
                               struct rj_parcel **out, struct ramjet_error *error)
{
    const struct ramjet_message *message = &lead->message;
    if (terms->body.len > SENT_BODY_MAX_BYTES) {
        return rj_fail(error, RAMJET_ERR_INVALID, "%zu bytes do not fit a frame of 16 MiB",
                       terms->body.len);
    }
    struct rj_slice topic = with_terminator(message->topic);
    struct rj_slice key = with_terminator(message->order_key);
    struct rj_slice broker = with_terminator(message->queue ? message->queue->broker : NULL);
    size_t bytes =
        sizeof **out + topic.len + key.len + broker.len + terms->properties.len + terms->body.len;
    struct rj_parcel *parcel = rj_spares_take(&producer->spares, bytes);
    if (parcel == NULL) {
        return rj_fail_memory(error);
    }
    uint8_t *at = (uint8_t *)(parcel + 1);
    *parcel = (struct rj_parcel){
        .terms = *terms,
        .queue.id = message->queue != NULL ? message->queue->id : 0,
        .placed = message->queue != NULL,
        .bytes = bytes,
        .producer = producer,
        .deadline_ns = now.mono_ns + producer->client->engine.timeout_ns,
    };
    memcpy(parcel->id, lead->id, sizeof parcel->id);
    parcel->queue.topic = (const char *)keep(&at, topic).data;
    if (key.len > 0) {
        parcel->order_key = rj_slice_of(keep(&at, key).data, key.len - 1);
    }
    if (broker.len > 0) {
        parcel->wanted_broker = (const char *)keep(&at, broker).data;
    }
    parcel->terms.group = producer->group;
    parcel->terms.born_ms = (int64_t)now.wall_ms;
    parcel->terms.properties = keep(&at, terms->properties);
    parcel->terms.body = keep(&at, terms->body);
    *out = parcel;
    return RAMJET_OK;
}

enum ramjet_status rj_parcel_of_message(struct rj_producer *producer,
                                        const struct ramjet_message *message, struct rj_slice extra,
                                        struct rj_parcel **out, struct ramjet_error *error)
{
    struct rj_time now = rj_clock_read();
    struct draft draft;
    enum ramjet_status status = make_draft(producer, message, extra, now.wall_ms, &draft, error);
    if (status != RAMJET_OK) {
        return status;
    }
    struct rj_send_terms terms = {
        .properties = rj_builder_slice(&draft.properties),
        .body = rj_slice_of(draft.message.body, draft.message.body_bytes),
        .flag = draft.message.flag,
    };
    if (terms.body.len < producer->compress_from_bytes) {
        return wrap(producer, &draft, &terms, now, out, error);
    }
    struct rj_builder packed = rj_builder_growing();
    if (rj_compress(producer->compression, terms.body, &packed) == RJ_OK &&
        packed.len < terms.body.len) {
        terms.body = rj_builder_slice(&packed);
        terms.sys_flag = rj_packing_sys_flag(producer->compression);
    }
    status = wrap(producer, &draft, &terms, now, out, error);
    rj_builder_fini(&packed);
    return status;
}

static enum ramjet_status add_entry(struct rj_builder *batch, const struct draft *lead,
                                    const struct draft *draft, struct ramjet_error *error)
{
    const struct ramjet_message *message = &draft->message;
    if (strcmp(message->topic, lead->message.topic) != 0 || is_delayed(message)) {
        return rj_fail(error, RAMJET_ERR_INVALID,
                       "the messages of a batch share one topic, and have no delay");
    }
    if (batch->len + message->body_bytes > SENT_BODY_MAX_BYTES) {
        return rj_fail(error, RAMJET_ERR_INVALID, "the batch does not fit a frame of 16 MiB");
    }
    rj_batch_append(batch,
                    &(struct rj_batch_entry){rj_slice_of(message->body, message->body_bytes),
                                             rj_builder_slice(&draft->properties), message->flag});
    return batch->failed ? rj_fail_memory(error) : RAMJET_OK;
}

enum ramjet_status rj_parcel_of_batch(struct rj_producer *producer,
                                      const struct ramjet_message *messages, size_t count,
                                      struct rj_parcel **out, struct ramjet_error *error)
{
    if (count == 0) {
        return rj_fail(error, RAMJET_ERR_INVALID, "a batch needs at least one message");
    }
    struct draft *drafts = malloc(2 * sizeof *drafts);
    if (drafts == NULL) {
        return rj_fail_memory(error);
    }
    struct rj_time now = rj_clock_read();
    struct rj_builder batch = rj_builder_growing();
    enum ramjet_status status = RAMJET_OK;
    for (size_t i = 0; i < count && status == RAMJET_OK; i++) {
        struct draft *draft = &drafts[i > 0];
        status = make_draft(producer, &messages[i], RJ_LITERAL(""), now.wall_ms, draft, error);
        if (status == RAMJET_OK) {
            status = add_entry(&batch, drafts, draft, error);
        }
    }
    if (status == RAMJET_OK) {
        struct rj_send_terms terms = {
            .kind = RJ_SEND_BATCH,
            .properties = RJ_LITERAL("WAIT\1true\2"),
            .body = rj_builder_slice(&batch),
        };
        status = wrap(producer, drafts, &terms, now, out, error);
    }
    rj_builder_fini(&batch);
    free(drafts);
    return status;
}

#include "tools/cli/output/message.h"

#include <inttypes.h>

#include "codec/base/base64.h"
#include "codec/base/number.h"
#include "codec/base/utf8.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

void rj_message_put_body(json_t *object, struct rj_slice body)
{
    if (rj_utf8_is_valid(body)) {
        rj_doc_put_bytes(object, "body", body);
    } else {
        struct rj_builder text = rj_builder_growing();
        rj_base64_put(&text, body, RJ_BASE64_STANDARD);
        rj_doc_put_text(object, "body_base64", rj_scratch_finish(&text));
    }
}

static struct rj_slice body_of(const struct ramjet_received *message)
{
    return rj_slice_of(message->body, message->body_bytes);
}

void rj_message_show_body(const struct ramjet_received *message)
{
    if (rj_show_is_terminal()) {
        rj_text_put_safe(rj_show_buffer(), body_of(message), true);
    } else {
        rj_show_put(body_of(message));
    }
}

void rj_message_show_heading(const struct ramjet_received *message)
{
    const char *line = rj_scratch_format(
        "# %s.%03d  %s:%" PRId32 "  offset %" PRId64 "%s%s%s%s", rj_text_time(message->stored_ms),
        (int)(message->stored_ms % 1000), message->queue.broker, message->queue.id,
        message->queue_offset, message->tag[0] ? "  tag " : "", message->tag,
        message->keys[0] ? "  keys " : "", message->keys);
    rj_builder_printf(rj_show_buffer(), "%s\n",
                      rj_show_styled("2", rj_text_safe(rj_slice_of_text(line))));
}

/* `tail` prints millions of these, so they are written without a tree. `before` is JSON. */
static void put_text(struct rj_builder *out, const char *before, const char *text)
{
    rj_builder_put(out, rj_slice_of_text(before));
    rj_text_put_json(out, rj_slice_of_text(text));
}

static void put_number(struct rj_builder *out, const char *before, int64_t number)
{
    rj_builder_put(out, rj_slice_of_text(before));
    rj_builder_decimal(out, number);
}

void rj_message_show_json(const struct ramjet_received *message)
{
    struct rj_builder *out = rj_show_buffer();
    put_text(out, "{\"topic\":", message->topic);
    put_text(out, ",\"broker\":", message->queue.broker);
    put_number(out, ",\"queue\":", message->queue.id);
    put_number(out, ",\"offset\":", message->queue_offset);
    put_text(out, ",\"id\":", message->id);
    put_text(out, ",\"offset_id\":", message->offset_id);
    put_text(out, ",\"tag\":", message->tag);
    put_text(out, ",\"keys\":", message->keys);
    put_number(out, ",\"born_at_ms\":", message->born_ms);
    put_number(out, ",\"stored_at_ms\":", message->stored_ms);
    put_number(out, ",\"retries\":", message->retries);
    rj_builder_put(out, RJ_LITERAL(",\"properties\":{"));
    for (size_t i = 0; i < message->property_count; i++) {
        put_text(out, i > 0 ? "," : "", message->properties[i].name);
        put_text(out, ":", message->properties[i].value);
    }
    rj_builder_put(out,
                   message->undecodable ? RJ_LITERAL("},\"compressed\":true") : RJ_LITERAL("}"));
    if (rj_utf8_is_valid(body_of(message))) {
        rj_builder_put(out, RJ_LITERAL(",\"body\":"));
        rj_text_put_json(out, body_of(message));
    } else {
        rj_builder_put(out, RJ_LITERAL(",\"body_base64\":\""));
        rj_base64_put(out, body_of(message), RJ_BASE64_STANDARD);
        rj_builder_u8(out, '"');
    }
    rj_builder_put(out, RJ_LITERAL("}\n"));
}

void rj_message_show_full(const struct ramjet_received *message)
{
    json_t *facts = rj_doc_object();
    rj_doc_put_text(facts, "id", message->id);
    rj_doc_put_text(facts, "offset_id", message->offset_id);
    rj_doc_put_text(facts, "place",
                    rj_scratch_format("%s, queue %s:%" PRId32 ", offset %" PRId64, message->topic,
                                      message->queue.broker, message->queue.id,
                                      message->queue_offset));
    rj_doc_put_number(facts, "stored_at_ms", message->stored_ms);
    rj_doc_put_text(facts, "tag", message->tag);
    rj_doc_put_text(facts, "keys", message->keys);
    rj_doc_put_number(facts, "retries", message->retries);
    rj_doc_put_number(facts, "size_bytes", (int64_t)message->body_bytes);
    json_t *properties = rj_doc_put_object(facts, "properties");
    for (size_t i = 0; i < message->property_count; i++) {
        const struct ramjet_property *property = &message->properties[i];
        if (!rj_slice_lists(RJ_LITERAL("UNIQ_KEY TAGS KEYS"), ' ',
                            rj_slice_of_text(property->name))) {
            rj_doc_put_text(properties, property->name, property->value);
        }
    }
    rj_show_record(facts, "id offset_id place stored_at_ms tag keys retries properties size_bytes");
    rj_show_gap();
    rj_text_put_safe(rj_show_buffer(), body_of(message), true);
    rj_show_gap();
}

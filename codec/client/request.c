#include "codec/client/request.h"

#include "codec/base/assert.h"
#include "codec/base/number.h"
#include "codec/rocketmq/encoder.h"
#include "codec/rocketmq/json_writer.h"

#define JAVA_VERSION 515

/* A request's fields as text. */
struct spelling {
    size_t count;
    const char *names[RJ_COMMAND_MAX_FIELDS];
    struct rj_slice values[RJ_COMMAND_MAX_FIELDS];
    uint8_t digits[RJ_REQUEST_MAX_FIELDS][RJ_NUMBER_MAX_BYTES];
};

void rj_ask_init(struct rj_ask *ask, int32_t code, const struct rj_request_field *fields)
{
    ask->code = code;
    ask->oneway = false;
    ask->body = rj_slice_of(NULL, 0);
    size_t count = 0;
    for (; fields != NULL && fields[count].name != NULL; count++) {
        RJ_ASSERT(count < RJ_REQUEST_MAX_FIELDS);
        ask->fields[count] = fields[count];
    }
    ask->fields[count].name = NULL;
}

struct rj_request_field *rj_ask_field(struct rj_ask *ask, const char *name)
{
    for (struct rj_request_field *field = ask->fields;; field++) {
        RJ_ASSERT(field->name != NULL);
        if (strcmp(field->name, name) == 0) {
            return field;
        }
    }
}

static void spell(const struct rj_request_field *fields, struct spelling *out)
{
    size_t at = 0;
    for (; fields[at].name != NULL; at++) {
        const struct rj_request_field *field = &fields[at];
        uint8_t *digits = out->digits[at];
        out->names[at] = field->name;
        if (field->text != NULL) {
            out->values[at] = rj_slice_of_text(field->text);
        } else if (field->bytes.data != NULL) {
            out->values[at] = field->bytes;
        } else {
            out->values[at] = rj_slice_of(digits, rj_number_format_i64(digits, field->number));
        }
    }
    out->count = at;
}

/* Java sorts the members by name, which the broker's own encoder has no reason to do. */
static void encode_json(struct rj_builder *out, const struct rj_envelope *envelope,
                        const struct spelling *fields, size_t body_bytes)
{
    size_t frame_at = out->len;
    rj_builder_be64(out, 0);

    struct rj_json_writer json = rj_json_writer_over(out);
    rj_json_open_object(&json, NULL);
    rj_json_number(&json, "code", envelope->code);
    rj_json_open_object(&json, "extFields");
    for (size_t i = 0; i < fields->count; i++) {
        rj_json_text(&json, fields->names[i], fields->values[i]);
    }
    rj_json_close_object(&json);
    rj_json_number(&json, "flag", envelope->flag);
    rj_json_text(&json, "language", rj_slice_of_text(rj_language_name(envelope->language)));
    rj_json_number(&json, "opaque", envelope->opaque);
    rj_json_text(&json, "serializeTypeCurrentRPC", RJ_LITERAL("JSON"));
    rj_json_number(&json, "version", envelope->version);
    rj_json_close_object(&json);

    size_t bytes = out->len - frame_at;
    out->failed |= bytes + body_bytes > RJ_FRAME_MAX_BYTES;
    if (!out->failed) {
        rj_frame_put_prefix(out->data + frame_at, RJ_ENCODING_JSON, bytes - RJ_FRAME_PREFIX_BYTES,
                            bytes + body_bytes);
    }
}

size_t rj_ask_encode(struct rj_builder *out, const struct rj_voice *voice, const struct rj_ask *ask,
                     int32_t opaque)
{
    struct spelling fields;
    spell(ask->fields, &fields);
    struct rj_envelope envelope =
        rj_envelope_of(voice->encoding, ask->code, opaque, ask->oneway ? RJ_COMMAND_ONEWAY : 0);
    envelope.version = JAVA_VERSION;
    envelope.language = (uint8_t)voice->language;
    envelope.encoding = ask->code > INT16_MAX ? RJ_ENCODING_JSON : envelope.encoding;
    if (envelope.encoding == RJ_ENCODING_JSON && voice->credentials == NULL) {
        encode_json(out, &envelope, &fields, ask->body.len);
        return 0;
    }
    struct rj_encoder enc = rj_encoder_begin(out, envelope);
    for (size_t i = 0; i < fields.count; i++) {
        /* Apache's broker reads an empty binary field as absent, but signs it as "null". */
        if (fields.values[i].len > 0 || envelope.encoding == RJ_ENCODING_JSON ||
            voice->credentials == NULL) {
            rj_encoder_text(&enc, fields.names[i], fields.values[i]);
        }
    }
    size_t mark = voice->credentials != NULL ? rj_signature_reserve(&enc, voice->credentials) : 0;
    if (rj_encoder_end_before(&enc, ask->body.len) != RJ_OK ||
        (mark != 0 && (ask->body.data != NULL || ask->body.len == 0) &&
         rj_signature_fill(voice->credentials, out->data + enc.frame_at, out->len - enc.frame_at,
                           mark, ask->body) != RJ_OK)) {
        out->failed = true;
    }
    return mark;
}

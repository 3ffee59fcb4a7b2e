#include "codec/kafka/mapping.h"

#include "codec/base/assert.h"
#include "codec/rocketmq/packing.h"
#include "codec/rocketmq/reserved.h"

#define OWN_HEADER_PREFIX "rocketmq-"
#define TAG_HEADER RJ_LITERAL(OWN_HEADER_PREFIX "tag")
#define ID_HEADER RJ_LITERAL(OWN_HEADER_PREFIX "id")
#define COMPRESSED_HEADER RJ_LITERAL(OWN_HEADER_PREFIX "compressed")

#define OWN_PROPERTY_PREFIX "KAFKA_"
#define KEY_PROPERTY RJ_LITERAL(OWN_PROPERTY_PREFIX "KEY")
#define HEADERS_PROPERTY RJ_LITERAL(OWN_PROPERTY_PREFIX "HEADERS")
#define NULL_PROPERTY RJ_LITERAL(OWN_PROPERTY_PREFIX "NULL_VALUE")
#define TRUNCATED_PROPERTY RJ_LITERAL(OWN_PROPERTY_PREFIX "TRUNCATED")
#define TRUNCATED_ROOM_BYTES 32

static struct rj_slice respell(struct rj_slice name, uint8_t dot, uint8_t new_dot, uint8_t *memory)
{
    size_t dots = 0;
    if (name.len > RJ_TOPIC_NAME_MAX_BYTES) {
        return rj_slice_of(NULL, 0);
    }
    for (size_t i = 0; i < name.len; i++) {
        if (name.data[i] != dot && !rj_name_byte_is_plain(name.data[i])) {
            return rj_slice_of(NULL, 0);
        }
        dots += name.data[i] == dot;
        memory[i] = name.data[i] == dot ? new_dot : name.data[i];
    }
    return rj_slice_of(memory, dots == name.len && dots <= 2 ? 0 : name.len);
}

struct rj_slice rj_kafka_topic_to_stored(struct rj_slice name,
                                         uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES])
{
    return respell(name, '.', RJ_STORED_DOT, memory);
}

struct rj_slice rj_kafka_topic_from_stored(struct rj_slice name,
                                           uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES])
{
    return respell(name, RJ_STORED_DOT, '.', memory);
}

/* The properties of one record. What does not fit is left out whole. */
struct draft {
    struct rj_builder out;
    size_t kept_bytes;
    bool truncated;
};

static void keep_if_whole(struct draft *draft)
{
    draft->truncated |= draft->out.failed;
    draft->kept_bytes = draft->out.len = draft->out.failed ? draft->kept_bytes : draft->out.len;
    draft->out.failed = false;
}

static void add(struct draft *draft, struct rj_slice name, struct rj_slice value)
{
    rj_properties_append(&draft->out, name, value);
    keep_if_whole(draft);
}

static void begin_property(struct draft *draft, struct rj_slice name)
{
    rj_builder_put(&draft->out, name);
    rj_builder_u8(&draft->out, RJ_PROPERTY_NAME_END);
}

static void end_property(struct draft *draft)
{
    rj_builder_u8(&draft->out, RJ_PROPERTY_VALUE_END);
    keep_if_whole(draft);
}

static void add_key(struct draft *draft, struct rj_slice key)
{
    if (rj_property_is_text(key)) {
        add(draft, rj_property_name(RJ_PROPERTY_KEYS), key);
    } else if (key.data != NULL) {
        begin_property(draft, KEY_PROPERTY);
        rj_builder_u8(&draft->out, '='); /* A property cannot be empty. */
        rj_name_put_escaped(&draft->out, key, '.');
        end_property(draft);
    }
}

static bool passes(struct rj_slice name, struct rj_slice value)
{
    return rj_property_is_text(name) && rj_property_is_text(value) &&
           !rj_property_is_reserved(name) &&
           !rj_slice_starts_with(name, RJ_LITERAL(OWN_PROPERTY_PREFIX));
}

static void add_other_headers(struct draft *draft, struct rj_slice rest)
{
    struct rj_slice name;
    struct rj_slice value;
    begin_property(draft, HEADERS_PROPERTY);
    for (bool first = true; rj_kafka_header_next(&rest, &name, &value);) {
        if (!passes(name, value)) {
            rj_builder_put(&draft->out, first ? RJ_LITERAL("") : RJ_LITERAL("&"));
            rj_name_put_escaped(&draft->out, name, '.');
            if (value.data != NULL) {
                rj_builder_u8(&draft->out, '=');
                rj_name_put_escaped(&draft->out, value, '.');
            }
            first = false;
        }
    }
    end_property(draft);
}

static void add_headers(struct draft *draft, struct rj_slice headers)
{
    struct rj_slice name;
    struct rj_slice value;
    bool has_others = false;
    for (struct rj_slice rest = headers; rj_kafka_header_next(&rest, &name, &value);) {
        if (passes(name, value)) {
            add(draft, rj_slice_equal(name, TAG_HEADER) ? rj_property_name(RJ_PROPERTY_TAGS) : name,
                value);
        } else {
            has_others = true;
        }
    }
    if (has_others) {
        add_other_headers(draft, headers);
    }
}

struct rj_record rj_kafka_record_to_rocketmq(const struct rj_kafka_record *record,
                                             uint8_t memory[RJ_KAFKA_PROPERTIES_BYTES])
{
    struct draft draft = {
        .out = rj_builder_over(memory, RJ_KAFKA_PROPERTIES_BYTES - TRUNCATED_ROOM_BYTES)};
    if (record->value.data == NULL) {
        add(&draft, NULL_PROPERTY, RJ_LITERAL("true"));
    }
    add_key(&draft, record->key);
    add_headers(&draft, record->headers);
    if (draft.truncated) {
        draft.out.capacity += TRUNCATED_ROOM_BYTES;
        add(&draft, TRUNCATED_PROPERTY, RJ_LITERAL("true"));
    }
    return (struct rj_record){
        .body = record->value,
        .properties = rj_builder_slice(&draft.out),
        .born_ms = record->time_ms,
        .born_host.ip_bytes = 4,
    };
}

static void add_header(struct rj_kafka_record *record, struct rj_builder *headers,
                       struct rj_slice name, struct rj_slice value)
{
    if (value.len > 0) {
        rj_kafka_header_put(headers, name, value);
        record->header_count++;
    }
}

enum rj_err rj_kafka_record_from_rocketmq(const struct rj_record *record,
                                          struct rj_inflater *inflater,
                                          uint8_t memory[RJ_KAFKA_HEADERS_BYTES],
                                          struct rj_kafka_record *out)
{
    struct rj_builder headers = rj_builder_over(memory, RJ_KAFKA_HEADERS_BYTES);
    struct rj_known_properties known;
    rj_properties_scan(record->properties, &known);
    *out = (struct rj_kafka_record){.key = rj_properties_get(&known, RJ_PROPERTY_KEYS)};
    add_header(out, &headers, ID_HEADER, rj_properties_get(&known, RJ_PROPERTY_UNIQ_KEY));
    add_header(out, &headers, TAG_HEADER, rj_properties_get(&known, RJ_PROPERTY_TAGS));

    enum rj_err err = rj_packing_plain_body(record, inflater, &out->value);
    if (err == RJ_ERR_NO_MEMORY) {
        return err;
    }
    if (err != RJ_OK) {
        out->value = record->body;
        add_header(out, &headers, COMPRESSED_HEADER, RJ_LITERAL("true"));
    }
    struct rj_slice name;
    struct rj_slice value;
    for (struct rj_slice rest = record->properties; rj_properties_next(&rest, &name, &value);) {
        if (rj_slice_equal(name, NULL_PROPERTY) && out->value.len == 0) {
            out->value.data = NULL;
        } else if (!rj_property_is_reserved(name) &&
                   !rj_slice_starts_with(name, RJ_LITERAL(OWN_HEADER_PREFIX))) {
            add_header(out, &headers, name, value);
        }
    }
    RJ_ASSERT(!headers.failed);
    out->headers = rj_builder_slice(&headers);
    return RJ_OK;
}

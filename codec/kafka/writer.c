/* Writes any of Kafka's messages by its layout. */
#include "codec/base/assert.h"
#include "codec/kafka/layout.h"
#include "codec/kafka/varint.h"

static void put_length(struct rj_kafka_writer *writer, const struct rj_kafka_field *field,
                       int64_t length)
{
    if (writer->dialect.flexible) {
        rj_builder_uvarint(writer->out, (uint64_t)(length + 1));
    } else if (field->type == RJ_KAFKA_TYPE_STRING) {
        rj_builder_be16(writer->out, (uint16_t)length);
    } else {
        rj_builder_be32(writer->out, (uint32_t)length);
    }
}

static void put_slice(struct rj_kafka_writer *writer, const struct rj_kafka_field *field,
                      struct rj_slice value)
{
    size_t length = field->type == RJ_KAFKA_TYPE_INT32S ? value.len / sizeof(int32_t) : value.len;
    writer->out->failed |= field->type == RJ_KAFKA_TYPE_STRING && length > INT16_MAX;
    bool null = field->nullable && value.data == NULL && length == 0;
    put_length(writer, field, null ? RJ_KAFKA_NULL : (int64_t)length);
    if (value.data != NULL) {
        rj_builder_put(writer->out, value);
    } else if (length > 0) {
        writer->gap_at = writer->out->len;
    }
}

static inline void put_value(struct rj_kafka_writer *writer, const struct rj_kafka_field *field,
                             const void *member)
{
    switch (field->type) {
    case RJ_KAFKA_TYPE_BOOL:
    case RJ_KAFKA_TYPE_INT8:
        rj_builder_u8(writer->out, *(const uint8_t *)member);
        break;
    case RJ_KAFKA_TYPE_INT16:
        rj_builder_be16(writer->out, *(const uint16_t *)member);
        break;
    case RJ_KAFKA_TYPE_INT32:
        rj_builder_be32(writer->out, *(const uint32_t *)member);
        break;
    case RJ_KAFKA_TYPE_INT64:
        rj_builder_be64(writer->out, *(const uint64_t *)member);
        break;
    default:
        put_slice(writer, field, *(const struct rj_slice *)member);
    }
}

/* Writes the rest of a struct, and returns true; or stops at an array that awaits elements. */
static bool go_on(struct rj_kafka_writer *writer, struct rj_kafka_level *level,
                  const uint8_t *members)
{
    const struct rj_kafka_field *end = level->layout->fields + level->layout->field_count;
    for (const struct rj_kafka_field *field = level->field; field < end; field++) {
        const void *member = members + field->member_at;
        bool there = !level->dropped && rj_kafka_has_field(field, writer->dialect);
        if (field->type != RJ_KAFKA_TYPE_ARRAY) {
            if (there) {
                put_value(writer, field, member);
            }
            continue;
        }
        int32_t count = ((const struct rj_kafka_array *)member)->count;
        level->count_at = writer->out->len;
        if (there) {
            put_length(writer, field, count == RJ_KAFKA_OPEN ? 0 : count);
        }
        if (count > 0 || count == RJ_KAFKA_OPEN) {
            level->field = field;
            level->count = count;
            level->written = 0;
            return false;
        }
    }
    if (writer->dialect.flexible && !level->dropped && !level->layout->bare) {
        rj_builder_u8(writer->out, 0);
    }
    return true;
}

static bool drops_elements(const struct rj_kafka_writer *writer, const struct rj_kafka_level *level)
{
    return level->dropped || !rj_kafka_has_field(level->field, writer->dialect);
}

/* Finishes the structs whose arrays are full. */
static void unwind(struct rj_kafka_writer *writer)
{
    for (; writer->depth > 0; writer->depth--) {
        struct rj_kafka_level *level = &writer->levels[writer->depth - 1];
        if (level->written != level->count) {
            return;
        }
        level->field++;
        if (!go_on(writer, level, level->members)) {
            return;
        }
    }
}

void rj_kafka_put(struct rj_kafka_writer *writer, const struct rj_kafka_layout *layout,
                  const void *members)
{
    RJ_ASSERT(writer->depth < RJ_KAFKA_MAX_DEPTH);
    struct rj_kafka_level *level = &writer->levels[writer->depth];
    level->layout = layout;
    level->field = layout->fields;
    level->dropped = false;
    if (writer->depth > 0) {
        RJ_ASSERT(level[-1].field->element == layout);
        level[-1].written++;
        level->dropped = drops_elements(writer, &level[-1]);
    }
    if (go_on(writer, level, members)) {
        unwind(writer);
    } else {
        memcpy(level->members, members, layout->struct_bytes);
        writer->depth++;
    }
}

/* An empty array's length lies at `at`. */
static void correct_length(struct rj_kafka_writer *writer, size_t at, uint32_t count)
{
    struct rj_builder *out = writer->out;
    size_t extra = writer->dialect.flexible ? rj_uvarint_bytes(count + 1) - 1 : 0;
    if (out->failed || (extra > 0 && rj_builder_extend(out, extra) == NULL)) {
        return;
    }
    if (writer->dialect.flexible) {
        memmove(out->data + at + extra, out->data + at, out->len - extra - at);
        (void)rj_uvarint_store(out->data + at, count + 1);
    } else {
        rj_store_be32(out->data + at, count);
    }
}

void rj_kafka_close_array(struct rj_kafka_writer *writer)
{
    RJ_ASSERT(writer->depth > 0);
    struct rj_kafka_level *level = &writer->levels[writer->depth - 1];
    RJ_ASSERT(level->count == RJ_KAFKA_OPEN);
    level->count = level->written;
    if (!drops_elements(writer, level)) {
        correct_length(writer, level->count_at, (uint32_t)level->count);
    }
    unwind(writer);
}

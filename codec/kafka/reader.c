/* Reads any of Kafka's messages by its layout. */
#include "codec/base/assert.h"
#include "codec/kafka/frame.h"
#include "codec/kafka/varint.h"

static void fail(struct rj_cursor *cur)
{
    (void)rj_cursor_take(cur, SIZE_MAX);
}

void rj_kafka_skip_tags(struct rj_cursor *cur)
{
    for (uint64_t count = rj_cursor_uvarint(cur); count > 0 && !cur->failed; count--) {
        (void)rj_cursor_uvarint(cur);
        (void)rj_cursor_take(cur, rj_cursor_uvarint(cur));
    }
}

/* Of a string, bytes or an array: RJ_KAFKA_NULL, or no more than there are bytes left. */
static inline int32_t read_length(struct rj_cursor *cur, bool flexible,
                                  const struct rj_kafka_field *field)
{
    bool is_string = field->type == RJ_KAFKA_TYPE_STRING;
    int64_t length = flexible    ? (int64_t)(rj_cursor_uvarint(cur) - 1)
                     : is_string ? (int16_t)rj_cursor_be16(cur)
                                 : (int32_t)rj_cursor_be32(cur);
    if (length < -(int64_t)field->nullable || length > (int64_t)cur->rest.len ||
        (is_string && length > INT16_MAX)) {
        fail(cur);
        return 0;
    }
    return (int32_t)length;
}

static void read_struct(struct rj_cursor *cur, struct rj_kafka_dialect dialect,
                        const struct rj_kafka_layout *layout, uint8_t *out);

static struct rj_kafka_array read_array(struct rj_cursor *cur, struct rj_kafka_dialect dialect,
                                        const struct rj_kafka_field *field)
{
    struct rj_kafka_array array = {read_length(cur, dialect.flexible, field), dialect, {0}};
    array.rest = cur->rest;
    _Alignas(8) uint8_t unwanted[RJ_KAFKA_MAX_STRUCT_BYTES];
    for (int32_t i = 0; i < array.count && !cur->failed; i++) {
        read_struct(cur, dialect, field->element, unwanted);
    }
    return array;
}

static struct rj_slice read_slice(struct rj_cursor *cur, bool flexible,
                                  const struct rj_kafka_field *field)
{
    int32_t length = read_length(cur, flexible, field);
    size_t unit = field->type == RJ_KAFKA_TYPE_INT32S ? sizeof(int32_t) : 1;
    return length == RJ_KAFKA_NULL ? rj_slice_of(NULL, 0)
                                   : rj_cursor_take(cur, (size_t)length * unit);
}

static void read_struct(struct rj_cursor *cur, struct rj_kafka_dialect dialect,
                        const struct rj_kafka_layout *layout, uint8_t *out)
{
    const struct rj_kafka_field *end = layout->fields + layout->field_count;
    for (const struct rj_kafka_field *field = layout->fields; field < end; field++) {
        void *member = out + field->member_at;
        bool there = rj_kafka_has_field(field, dialect);
        switch (field->type) {
        case RJ_KAFKA_TYPE_BOOL:
            *(bool *)member = (there ? rj_cursor_u8(cur) : field->absent) != 0;
            break;
        case RJ_KAFKA_TYPE_INT8:
            *(int8_t *)member = (int8_t)(there ? rj_cursor_u8(cur) : field->absent);
            break;
        case RJ_KAFKA_TYPE_INT16:
            *(int16_t *)member = (int16_t)(there ? rj_cursor_be16(cur) : field->absent);
            break;
        case RJ_KAFKA_TYPE_INT32:
            *(int32_t *)member = there ? (int32_t)rj_cursor_be32(cur) : field->absent;
            break;
        case RJ_KAFKA_TYPE_INT64:
            *(int64_t *)member = there ? (int64_t)rj_cursor_be64(cur) : field->absent;
            break;
        case RJ_KAFKA_TYPE_ARRAY:
            *(struct rj_kafka_array *)member =
                there ? read_array(cur, dialect, field) : (struct rj_kafka_array){0};
            break;
        default:
            *(struct rj_slice *)member =
                there ? read_slice(cur, dialect.flexible, field) : rj_slice_of(NULL, 0);
        }
    }
    if (dialect.flexible && !layout->bare) {
        rj_kafka_skip_tags(cur);
    }
}

enum rj_err rj_kafka_read(struct rj_slice body, struct rj_kafka_dialect dialect,
                          const struct rj_kafka_layout *layout, void *out)
{
    struct rj_cursor cur = rj_cursor_over(body);
    read_struct(&cur, dialect, layout, out);
    return cur.failed ? RJ_ERR_MALFORMED : RJ_OK;
}

bool rj_kafka_next(struct rj_kafka_array *array, const struct rj_kafka_layout *layout, void *out)
{
    if (array->count <= 0) {
        return false;
    }
    struct rj_cursor cur = rj_cursor_over(array->rest);
    read_struct(&cur, array->dialect, layout, out);
    RJ_ASSERT(!cur.failed);
    array->rest = cur.rest;
    array->count--;
    return true;
}

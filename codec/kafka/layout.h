/* Kafka's messages as data, and the one reader and writer that walk them. Neither allocates.
 *
 * messages.h lists the fields of each struct once. That yields `struct rj_kafka_NAME` and its
 * layout, for every version and for both the classic and the flexible encoding. Tagged fields are
 * skipped when read, and never written.
 *
 *     struct rj_kafka_metadata_request request;
 *     if (RJ_KAFKA_READ(body, dialect, metadata_request, &request) != RJ_OK) ...
 *     for (struct rj_kafka_named topic; RJ_KAFKA_NEXT(&request.topics, named, &topic);) ...
 *
 *     RJ_KAFKA_PUT(&writer, api_versions_response, .apis.count = 1);
 *     RJ_KAFKA_PUT(&writer, api_range, .key = 18, .max_version = 3); */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/error.h"

/* The version of one message, and its encoding. */
struct rj_kafka_dialect {
    int16_t version;
    bool flexible;
};

/* To write one, set only `count`, and put that many elements after the struct that has it. */
struct rj_kafka_array {
    int32_t count; /* Of those yet to be read; RJ_KAFKA_NULL or RJ_KAFKA_OPEN. */
    struct rj_kafka_dialect dialect;
    struct rj_slice rest;
};

#define RJ_KAFKA_NULL (-1)
/* When writing: elements follow until rj_kafka_close_array. */
#define RJ_KAFKA_OPEN (-2)

/* Each type of field and its member. A slice borrows, and its `data` is NULL for null. */
#define RJ_KAFKA_MEMBER_BOOL bool
#define RJ_KAFKA_MEMBER_INT8 int8_t
#define RJ_KAFKA_MEMBER_INT16 int16_t
#define RJ_KAFKA_MEMBER_INT32 int32_t
#define RJ_KAFKA_MEMBER_INT64 int64_t
#define RJ_KAFKA_MEMBER_STRING struct rj_slice
#define RJ_KAFKA_MEMBER_BYTES struct rj_slice
#define RJ_KAFKA_MEMBER_INT32S struct rj_slice /* An array, as its big-endian bytes. */

enum rj_kafka_type {
    RJ_KAFKA_TYPE_BOOL,
    RJ_KAFKA_TYPE_INT8,
    RJ_KAFKA_TYPE_INT16,
    RJ_KAFKA_TYPE_INT32,
    RJ_KAFKA_TYPE_INT64,
    RJ_KAFKA_TYPE_STRING,
    RJ_KAFKA_TYPE_BYTES,
    RJ_KAFKA_TYPE_INT32S,
    RJ_KAFKA_TYPE_ARRAY,
};

struct rj_kafka_field {
    const struct rj_kafka_layout *element;
    uint8_t type;
    uint8_t member_at;
    uint8_t since;
    uint8_t before; /* The first version that has dropped it, or 0. */
    bool nullable;
    int32_t absent; /* What an integer reads as in versions that lack it. */
};

struct rj_kafka_layout {
    const struct rj_kafka_field *fields;
    uint8_t field_count;
    uint8_t struct_bytes;
    bool bare; /* It stands for one plain value in an array, so it has no tagged fields. */
};

static inline bool rj_kafka_has_field(const struct rj_kafka_field *field,
                                      struct rj_kafka_dialect dialect)
{
    return dialect.version >= field->since &&
           (field->before == 0 || dialect.version < field->before);
}

/* Checks a whole message, and reads its outermost struct. Like Kafka, it ignores what follows. */
RJ_MUST_USE enum rj_err rj_kafka_read(struct rj_slice body, struct rj_kafka_dialect dialect,
                                      const struct rj_kafka_layout *layout, void *out);
/* Takes the next element off an array that has been read, or returns false. */
bool rj_kafka_next(struct rj_kafka_array *array, const struct rj_kafka_layout *layout, void *out);

/* `pointer`, which must point to the named struct. */
#define RJ_KAFKA_AS(name, pointer) (1 ? (pointer) : (struct rj_kafka_##name *)NULL)
#define RJ_KAFKA_READ(body, dialect, name, out) \
    rj_kafka_read(body, dialect, &rj_kafka_##name##_layout, RJ_KAFKA_AS(name, out))
#define RJ_KAFKA_NEXT(array, name, out) \
    rj_kafka_next(array, &rj_kafka_##name##_layout, RJ_KAFKA_AS(name, out))

#define RJ_KAFKA_MAX_DEPTH 5
#define RJ_KAFKA_MAX_STRUCT_BYTES 192

/* It writes a struct up to its first array, and the rest once that has all its elements. So slices
 * must last until then. Elements of an array that the version lacks are dropped. */
struct rj_kafka_writer {
    struct rj_builder *out;
    struct rj_kafka_dialect dialect;
    /* BYTES with a length and no `data` are left out, for the caller to splice in here. */
    size_t gap_at;

    unsigned depth;
    struct rj_kafka_level {
        const struct rj_kafka_layout *layout;
        const struct rj_kafka_field *field; /* The array that it has reached. */
        bool dropped;
        int32_t count;
        int32_t written;
        size_t count_at;
        _Alignas(8) uint8_t members[RJ_KAFKA_MAX_STRUCT_BYTES];
    } levels[RJ_KAFKA_MAX_DEPTH];
};

/* `out` is borrowed, and fails as builders do. */
static inline void rj_kafka_writer_init(struct rj_kafka_writer *writer, struct rj_builder *out,
                                        struct rj_kafka_dialect dialect)
{
    writer->out = out;
    writer->dialect = dialect;
    writer->depth = 0;
}

/* The message's outermost struct, or the next element of the innermost array. */
void rj_kafka_put(struct rj_kafka_writer *writer, const struct rj_kafka_layout *layout,
                  const void *members);
/* Ends the innermost array, which is RJ_KAFKA_OPEN. */
void rj_kafka_close_array(struct rj_kafka_writer *writer);

#define RJ_KAFKA_PUT(writer, name, ...) \
    rj_kafka_put(writer, &rj_kafka_##name##_layout, &(struct rj_kafka_##name){__VA_ARGS__})

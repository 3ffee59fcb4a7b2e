#include "codec/kafka/messages.h"

#include <assert.h>

#define AT(S, name) offsetof(struct rj_kafka_##S, name)
#define FIELD(S, kind, name, ...) \
    {.type = RJ_KAFKA_TYPE_##kind, .member_at = AT(S, name), .since = __VA_ARGS__},
#define ARRAY(S, of, name, ...)          \
    {.element = &rj_kafka_##of##_layout, \
     .type = RJ_KAFKA_TYPE_ARRAY,        \
     .member_at = AT(S, name),           \
     .since = __VA_ARGS__},
#define LAYOUT(name, is_bare)                                                                   \
    static_assert(sizeof(struct rj_kafka_##name) <= RJ_KAFKA_MAX_STRUCT_BYTES, "it is copied"); \
    static const struct rj_kafka_field name##_fields[] = {                                      \
        RJ_KAFKA_FIELDS_##name(FIELD, ARRAY, name)};                                            \
    const struct rj_kafka_layout rj_kafka_##name##_layout = {                                   \
        name##_fields, RJ_COUNT_OF(name##_fields), sizeof(struct rj_kafka_##name), is_bare};
#define ORDINARY(name) LAYOUT(name, false)
#define BARE(name) LAYOUT(name, true)

RJ_KAFKA_STRUCTS(ORDINARY, BARE)

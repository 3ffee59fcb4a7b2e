/* The payload of an OBJECT entry, both ways. */
#include "codec/base/cursor.h"
#include "store/catalog/catalog.h"

struct rj_entry rj_catalog_entry(uint64_t id, const struct rj_definition *definition, bool deleted,
                                 uint8_t memory[RJ_MAX_OBJECT_PAYLOAD_BYTES])
{
    struct rj_builder out = rj_builder_over(memory, RJ_MAX_OBJECT_PAYLOAD_BYTES);
    rj_builder_u8(&out, (uint8_t)definition->kind);
    rj_builder_u8(&out, RJ_OBJECT_WORDS);
    rj_builder_le16(&out, (uint16_t)definition->name.len);
    for (size_t i = 0; i < RJ_OBJECT_WORDS; i++) {
        rj_builder_le64(&out, definition->words[i]);
    }
    rj_builder_put(&out, definition->name);
    rj_builder_put(&out, definition->text);
    return (struct rj_entry){
        .kind = RJ_ENTRY_OBJECT,
        .key = id,
        .tag = deleted ? RJ_OBJECT_DELETED : 0,
        .payload = rj_builder_slice(&out),
    };
}

enum rj_err rj_definition_decode(struct rj_slice payload, struct rj_definition *out)
{
    struct rj_cursor cur = rj_cursor_over(payload);
    uint8_t kind = rj_cursor_u8(&cur);
    uint8_t words = rj_cursor_u8(&cur);
    uint16_t name_bytes = rj_cursor_le16(&cur);
    if (kind >= RJ_OBJECT_KINDS || words > RJ_OBJECT_WORDS) {
        return RJ_ERR_UNSUPPORTED;
    }
    *out = (struct rj_definition){.kind = kind};
    for (size_t i = 0; i < words; i++) {
        out->words[i] = rj_cursor_le64(&cur);
    }
    out->name = rj_cursor_take(&cur, name_bytes);
    out->text = rj_cursor_take(&cur, cur.rest.len);
    return rj_cursor_finish(&cur);
}

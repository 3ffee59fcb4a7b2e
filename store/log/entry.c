#include "store/log/entry.h"

#include <isa-l/crc.h>

#include "codec/base/assert.h"

enum {
    CHECKSUM_BYTES = 4
};

uint32_t rj_checksum(uint32_t seed, struct rj_slice bytes)
{
    /* ISA-L takes an int for the length, and does not write through the pointer. */
    while (bytes.len > 0) {
        size_t piece = rj_min(bytes.len, RJ_GIB);
        seed = crc32_iscsi((uint8_t *)bytes.data, (int)piece, seed);
        bytes = rj_slice_after(bytes, piece);
    }
    return seed;
}

void rj_entry_write(uint8_t *at, const struct rj_entry *entry, uint64_t salt)
{
    size_t bytes = RJ_ENTRY_HEADER_BYTES + entry->payload.len;
    RJ_ASSERT(bytes <= RJ_MAX_APPEND_BYTES && entry->count < 1U << 24);

    uint8_t *payload = at + RJ_ENTRY_HEADER_BYTES;
    if (entry->payload.len > 0 && entry->payload.data != payload) {
        memcpy(payload, entry->payload.data, entry->payload.len);
    }
    for (size_t i = bytes; i % RJ_ENTRY_ALIGNMENT != 0; i++) {
        at[i] = 0;
    }
    rj_store_le32(at + 4, (uint32_t)entry->payload.len);
    rj_store_le64(at + 8, entry->position ^ salt);
    rj_store_le64(at + 16, entry->key);
    rj_store_le64(at + 24, entry->offset);
    rj_store_le64(at + 32, entry->time_ms);
    rj_store_le32(at + 40, entry->tag);
    rj_store_le32(at + 44, entry->count << 8 | entry->kind);
    rj_store_le32(
        at, rj_checksum(UINT32_MAX, rj_slice_of(at + CHECKSUM_BYTES, bytes - CHECKSUM_BYTES)));
}

void rj_entry_put(struct rj_builder *out, const struct rj_entry *entry, uint64_t salt)
{
    uint8_t *at = rj_builder_extend(out, rj_entry_span(entry->payload.len));
    if (at != NULL) {
        rj_entry_write(at, entry, salt);
    }
}

bool rj_entry_is_intact(const uint8_t *header, struct rj_slice payload)
{
    struct rj_slice fields =
        rj_slice_of(header + CHECKSUM_BYTES, RJ_ENTRY_HEADER_BYTES - CHECKSUM_BYTES);
    if (payload.data == header + RJ_ENTRY_HEADER_BYTES) {
        /* Ending a checksum costs as much as a kilobyte of it. */
        fields.len += payload.len;
        payload.len = 0;
    }
    return rj_checksum(rj_checksum(UINT32_MAX, fields), payload) == rj_load_le32(header);
}

bool rj_entry_take(struct rj_cursor *cur, uint64_t salt, struct rj_entry *out)
{
    if (cur->rest.len < RJ_ENTRY_HEADER_BYTES) {
        return false;
    }
    *out = rj_entry_read(cur->rest.data, salt);
    (void)rj_cursor_take(cur, rj_entry_span(out->payload.len));
    return !cur->failed;
}

bool rj_entry_has_flipped_header(const uint8_t *header, struct rj_slice payload)
{
    uint8_t changed[RJ_ENTRY_HEADER_BYTES];
    bool mended = false;
    for (size_t bit = (size_t)8 * CHECKSUM_BYTES; bit < 8 * sizeof changed && !mended; bit++) {
        memcpy(changed, header, sizeof changed);
        changed[bit / 8] ^= 1U << bit % 8;
        mended = rj_entry_is_intact(changed, payload);
    }
    return mended;
}

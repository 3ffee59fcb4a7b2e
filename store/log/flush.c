#include "store/log/flush.h"

#include "codec/base/cursor.h"
#include "store/os/disk.h"

#define PAYLOAD_BYTES (RJ_FLUSH_BYTES - RJ_ENTRY_HEADER_BYTES)

void rj_flush_write(uint8_t *at, const struct rj_flush *flush)
{
    struct rj_builder payload = rj_builder_over(at + RJ_ENTRY_HEADER_BYTES, PAYLOAD_BYTES);
    rj_builder_le32(&payload, RJ_FORMAT_VERSION);
    rj_builder_le32(&payload, (uint32_t)__builtin_ctzll(flush->segment_bytes));
    rj_builder_le64(&payload, flush->position);
    rj_builder_le64(&payload, flush->entries_end);
    rj_builder_le64(&payload, flush->next);
    for (size_t stake = 0; stake < RJ_STAKE_COUNT; stake++) {
        rj_builder_le32(&payload, flush->tally.of[stake]);
        rj_builder_le32(&payload, flush->prior_tally.of[stake]);
        rj_builder_le32(&payload, flush->durable_tally.of[stake]);
    }
    rj_builder_le32(&payload, 0);
    struct rj_entry entry = {
        .kind = RJ_ENTRY_FLUSH,
        .position = flush->position,
        .key = flush->run,
        .offset = flush->durable,
        .time_ms = flush->running_ms,
        .payload = rj_builder_slice(&payload),
    };
    rj_entry_write(at, &entry, flush->salt);
}

enum rj_err rj_flush_read(const uint8_t *at, uint64_t position, struct rj_flush *out)
{
    struct rj_entry entry = rj_entry_read(at, 0);
    if (entry.kind != RJ_ENTRY_FLUSH || entry.payload.len != PAYLOAD_BYTES ||
        !rj_entry_is_intact(at, entry.payload)) {
        return RJ_ERR_NOT_FOUND;
    }
    memset(out, 0, sizeof *out);
    struct rj_cursor cur = rj_cursor_over(entry.payload);
    uint32_t version = rj_cursor_le32(&cur);
    out->segment_bytes = UINT64_C(1) << (rj_cursor_le32(&cur) % 64);
    out->position = rj_cursor_le64(&cur);
    out->entries_end = rj_cursor_le64(&cur);
    out->next = rj_cursor_le64(&cur);
    for (size_t stake = 0; stake < RJ_STAKE_COUNT; stake++) {
        out->tally.of[stake] = rj_cursor_le32(&cur);
        out->prior_tally.of[stake] = rj_cursor_le32(&cur);
        out->durable_tally.of[stake] = rj_cursor_le32(&cur);
    }
    out->run = entry.key;
    out->durable = entry.offset;
    out->running_ms = entry.time_ms;
    out->salt = entry.position ^ position;

    if (out->position != position) {
        return RJ_ERR_NOT_FOUND;
    }
    if (version != RJ_FORMAT_VERSION) {
        return RJ_ERR_UNSUPPORTED;
    }
    bool sound = out->segment_bytes >= RJ_MIN_SEGMENT_BYTES && out->segment_bytes <= RJ_GIB &&
                 out->durable <= position && out->durable % RJ_BLOCK_BYTES == 0 &&
                 out->entries_end >= position + RJ_FLUSH_BYTES &&
                 out->entries_end - position <= RJ_MAX_WINDOW_BYTES &&
                 out->next >= out->entries_end && out->next % RJ_BLOCK_BYTES == 0 &&
                 out->next <= rj_align_up(position + 1, out->segment_bytes);
    return sound ? RJ_OK : RJ_ERR_NOT_FOUND;
}

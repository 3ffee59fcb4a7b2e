#include "store/replica/convoy.h"

bool rj_convoy_read_flush(const struct rj_log *log, const uint8_t *at, uint64_t position,
                          struct rj_flush *out)
{
    return rj_flush_read(at, position, out) == RJ_OK && out->salt == log->salt &&
           out->segment_bytes == log->segment_bytes;
}

bool rj_convoy_is_whole(const uint8_t *at, const struct rj_flush *flush)
{
    uint64_t position = flush->position + RJ_FLUSH_BYTES;
    while (position + RJ_ENTRY_HEADER_BYTES <= flush->entries_end) {
        const uint8_t *header = at + (position - flush->position);
        struct rj_entry entry = rj_entry_read(header, flush->salt);
        if (entry.position != position || rj_entry_end(&entry) > flush->entries_end ||
            !rj_entry_is_intact(header, entry.payload)) {
            return false;
        }
        position = rj_entry_end(&entry);
    }
    return position == flush->entries_end;
}

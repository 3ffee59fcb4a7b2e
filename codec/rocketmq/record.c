#include "codec/rocketmq/record.h"

#include <isa-l/crc.h>

#include "codec/base/assert.h"

#define MAGIC_V1 UINT32_C(0xdaa320a7)
#define MAGIC_V2 UINT32_C(0xdaa320ab)

/* Where the members lie, up to the first whose size varies. */
enum {
    MAGIC_AT = 4,
    CRC_AT = 8,
    QUEUE_ID_AT = 12,
    FLAG_AT = 16,
    QUEUE_OFFSET_AT = 20,
    LOG_OFFSET_AT = 28,
    SYS_FLAG_AT = 36,
    BORN_MS_AT = 40,
    BORN_HOST_AT = 48,
};

/* And from the end of the born host on, in a stored record. */
enum {
    STORE_HOST_AT = 8,
    RECONSUME_TIMES_AT = 16,
    PREPARED_OFFSET_AT = 20,
    BODY_BYTES_AT = 28,
    BODY_AT = 32,
};

uint32_t rj_record_crc(struct rj_slice body)
{
    return body.len == 0 ? 0 : crc32_gzip_refl(0, body.data, body.len) & INT32_MAX;
}

static inline uint8_t *put_host(uint8_t *at, const struct rj_address *host)
{
    at = host->ip_bytes == 16 ? rj_slice_copy(at, rj_slice_of(host->ip, 16))
                              : rj_slice_copy(at, rj_slice_of(host->ip, 4));
    rj_store_be32(at, host->port);
    return at + 4;
}

size_t rj_record_encode(uint8_t *to, const struct rj_record *record)
{
    size_t bytes = rj_record_bytes(record);
    size_t properties_bytes = rj_record_properties_bytes(record);
    RJ_ASSERT(properties_bytes <= RJ_PROPERTIES_MAX_BYTES && record->topic.len <= INT16_MAX);
    bool long_topic = record->topic.len > RJ_RECORD_V1_TOPIC_MAX_BYTES;
    int32_t sys_flag = record->sys_flag & ~(RJ_SYS_FLAG_BORN_HOST_V6 | RJ_SYS_FLAG_STORE_HOST_V6);
    sys_flag |= record->born_host.ip_bytes == 16 ? RJ_SYS_FLAG_BORN_HOST_V6 : 0;

    rj_store_be32(to, (uint32_t)bytes);
    rj_store_be32(to + MAGIC_AT, long_topic ? MAGIC_V2 : MAGIC_V1);
    rj_store_be32(to + CRC_AT, rj_record_crc(record->body));
    rj_store_be32(to + QUEUE_ID_AT, (uint32_t)record->queue_id);
    rj_store_be32(to + FLAG_AT, (uint32_t)record->flag);
    memset(to + QUEUE_OFFSET_AT, 0, SYS_FLAG_AT - QUEUE_OFFSET_AT);
    rj_store_be32(to + SYS_FLAG_AT, (uint32_t)sys_flag);
    rj_store_be64(to + BORN_MS_AT, (uint64_t)record->born_ms);

    uint8_t *at = put_host(to + BORN_HOST_AT, &record->born_host);
    memset(at, 0, RECONSUME_TIMES_AT);
    rj_store_be32(at + RECONSUME_TIMES_AT, (uint32_t)record->reconsume_times);
    rj_store_be64(at + PREPARED_OFFSET_AT, record->prepared_offset);
    rj_store_be32(at + BODY_BYTES_AT, (uint32_t)record->body.len);
    at = rj_slice_copy(at + BODY_AT, record->body);

    if (long_topic) {
        *at++ = (uint8_t)(record->topic.len >> 8);
    }
    *at++ = (uint8_t)record->topic.len;
    at = rj_slice_copy(at, record->topic);
    rj_store_be16(at, (uint16_t)properties_bytes);
    at = rj_slice_copy(at + 2, record->properties);
    if (properties_bytes != record->properties.len + record->added_properties.len) {
        *at++ = RJ_PROPERTY_VALUE_END;
    }
    rj_slice_copy(at, record->added_properties);
    return bytes;
}

static void take_host(struct rj_cursor *cur, bool ipv6, struct rj_address *out)
{
    *out = (struct rj_address){.ip_bytes = ipv6 ? 16 : 4};
    rj_slice_copy(out->ip, rj_cursor_take(cur, out->ip_bytes));
    out->port = (uint16_t)rj_cursor_be32(cur);
}

enum rj_err rj_record_decode(struct rj_slice *rest, struct rj_record *out,
                             struct rj_placement *placement)
{
    struct rj_placement unwanted;
    placement = placement != NULL ? placement : &unwanted;
    struct rj_cursor cur = rj_cursor_over(*rest);

    uint32_t bytes = rj_cursor_be32(&cur);
    uint32_t magic = rj_cursor_be32(&cur);
    (void)rj_cursor_be32(&cur); /* The body's CRC. */
    out->queue_id = (int32_t)rj_cursor_be32(&cur);
    out->flag = (int32_t)rj_cursor_be32(&cur);
    placement->queue_offset = rj_cursor_be64(&cur);
    placement->log_offset = rj_cursor_be64(&cur);
    out->sys_flag = (int32_t)rj_cursor_be32(&cur);
    out->born_ms = (int64_t)rj_cursor_be64(&cur);
    take_host(&cur, out->sys_flag & RJ_SYS_FLAG_BORN_HOST_V6, &out->born_host);
    placement->store_ms = rj_cursor_be64(&cur);
    take_host(&cur, out->sys_flag & RJ_SYS_FLAG_STORE_HOST_V6, &placement->store_host);
    out->reconsume_times = (int32_t)rj_cursor_be32(&cur);
    out->prepared_offset = rj_cursor_be64(&cur);
    out->body = rj_cursor_take(&cur, rj_cursor_be32(&cur));
    size_t topic_bytes = magic == MAGIC_V2 ? rj_cursor_be16(&cur) : rj_cursor_u8(&cur);
    out->topic = rj_cursor_take(&cur, topic_bytes);
    out->properties = rj_cursor_take(&cur, rj_cursor_be16(&cur));
    out->added_properties = rj_slice_of(NULL, 0);

    if (cur.failed) {
        return RJ_ERR_TRUNCATED;
    }
    if ((magic != MAGIC_V1 && magic != MAGIC_V2) || bytes != rest->len - cur.rest.len ||
        topic_bytes > INT16_MAX || out->properties.len > RJ_PROPERTIES_MAX_BYTES) {
        return RJ_ERR_MALFORMED;
    }
    *rest = cur.rest;
    return RJ_OK;
}

bool rj_record_peek_properties(struct rj_slice record, struct rj_slice *out)
{
    struct rj_cursor cur = rj_cursor_over(record);
    (void)rj_cursor_take(&cur, MAGIC_AT);
    uint32_t magic = rj_cursor_be32(&cur);
    (void)rj_cursor_take(&cur, SYS_FLAG_AT - CRC_AT);
    size_t host_bytes = rj_cursor_be32(&cur) & RJ_SYS_FLAG_BORN_HOST_V6 ? 20 : 8;
    (void)rj_cursor_take(&cur, BORN_HOST_AT - BORN_MS_AT + host_bytes + BODY_BYTES_AT);
    (void)rj_cursor_take(&cur, rj_cursor_be32(&cur));
    (void)rj_cursor_take(&cur, magic == MAGIC_V2 ? rj_cursor_be16(&cur) : rj_cursor_u8(&cur));
    *out = rj_cursor_take(&cur, rj_cursor_be16(&cur));
    return rj_cursor_finish(&cur) == RJ_OK;
}

void rj_record_set_queue(uint8_t *record, int32_t queue_id)
{
    rj_store_be32(record + QUEUE_ID_AT, (uint32_t)queue_id);
}

size_t rj_record_place(uint8_t *record, const struct rj_placement *placement)
{
    size_t bytes = rj_record_stated_bytes(record);
    uint32_t sys_flag = rj_load_be32(record + SYS_FLAG_AT);
    RJ_ASSERT((sys_flag & RJ_SYS_FLAG_STORE_HOST_V6) == 0);
    uint8_t *at = record + BORN_HOST_AT + (sys_flag & RJ_SYS_FLAG_BORN_HOST_V6 ? 20 : 8);

    if (RJ_UNLIKELY(placement->store_host.ip_bytes == 16)) {
        uint8_t *tail = at + RECONSUME_TIMES_AT;
        memmove(tail + RJ_RECORD_IPV6_EXTRA_BYTES, tail, bytes - (size_t)(tail - record));
        bytes += RJ_RECORD_IPV6_EXTRA_BYTES;
        rj_store_be32(record, (uint32_t)bytes);
        rj_store_be32(record + SYS_FLAG_AT, sys_flag | RJ_SYS_FLAG_STORE_HOST_V6);
    }
    rj_store_be64(record + QUEUE_OFFSET_AT, placement->queue_offset);
    rj_store_be64(record + LOG_OFFSET_AT, placement->log_offset);
    rj_store_be64(at, placement->store_ms);
    put_host(at + STORE_HOST_AT, &placement->store_host);
    return bytes;
}

size_t rj_record_amend(uint8_t *record, uint32_t reconsumed, struct rj_slice properties)
{
    size_t bytes = rj_record_stated_bytes(record);
    struct rj_slice whole = rj_slice_of(record, bytes);
    struct rj_record old;
    if (rj_record_decode(&whole, &old, NULL) != RJ_OK) {
        return bytes;
    }
    uint8_t *at = record + BORN_HOST_AT + old.born_host.ip_bytes + 4 + RECONSUME_TIMES_AT +
                  (old.sys_flag & RJ_SYS_FLAG_STORE_HOST_V6 ? RJ_RECORD_IPV6_EXTRA_BYTES : 0);
    uint64_t earlier = old.reconsume_times > 0 ? (uint64_t)old.reconsume_times : 0;
    rj_store_be32(at, (uint32_t)rj_min(earlier + reconsumed, INT32_MAX));

    old.added_properties = properties;
    size_t properties_bytes = rj_record_properties_bytes(&old);
    if (properties.len == 0 || properties_bytes > RJ_PROPERTIES_MAX_BYTES) {
        return bytes;
    }
    rj_store_be16(record + bytes - old.properties.len - 2, (uint16_t)properties_bytes);
    record[bytes] = RJ_PROPERTY_VALUE_END; /* Stays only if the old ones lack it. */
    bytes += properties_bytes - old.properties.len;
    rj_slice_copy(record + bytes - properties.len, properties);
    rj_store_be32(record, (uint32_t)bytes);
    return bytes;
}

#include "codec/kafka/frame.h"

#include "codec/base/assert.h"

enum {
    SIZE_BYTES = 4,
    CLIENT_ID_AT = 12
};

enum rj_err rj_kafka_frame_bytes(struct rj_slice stream, size_t *bytes)
{
    if (stream.len < SIZE_BYTES) {
        return RJ_ERR_TRUNCATED;
    }
    *bytes = SIZE_BYTES + (size_t)rj_load_be32(stream.data);
    return *bytes <= RJ_KAFKA_MAX_FRAME_BYTES ? RJ_OK : RJ_ERR_TOO_LARGE;
}

static const struct api {
    const char *name;
    int16_t flexible_since;
} apis[] = {
#define X(constant, key, flexible) [key] = {#constant, flexible},
    RJ_KAFKA_APIS(X)
#undef X
};

static bool is_known(int16_t key)
{
    return (uint16_t)key < RJ_COUNT_OF(apis) && apis[key].name != NULL;
}

struct rj_kafka_dialect rj_kafka_dialect_of(int16_t key, int16_t version)
{
    return (struct rj_kafka_dialect){version, is_known(key) && version >= apis[key].flexible_since};
}

const char *rj_kafka_api_name(int16_t key)
{
    return is_known(key) ? apis[key].name : "UNKNOWN";
}

/* Its length is classic in every version. */
static struct rj_slice take_client_id(struct rj_cursor *cur)
{
    int16_t bytes = (int16_t)rj_cursor_be16(cur);
    return rj_cursor_take(cur, bytes == RJ_KAFKA_NULL ? 0 : (size_t)bytes);
}

enum rj_err rj_kafka_header_decode(struct rj_slice frame, struct rj_kafka_header *out)
{
    struct rj_cursor cur = rj_cursor_over(frame);
    (void)rj_cursor_take(&cur, SIZE_BYTES);
    out->key = (int16_t)rj_cursor_be16(&cur);
    out->dialect = rj_kafka_dialect_of(out->key, (int16_t)rj_cursor_be16(&cur));
    out->correlation_id = (int32_t)rj_cursor_be32(&cur);
    (void)take_client_id(&cur);
    if (cur.failed) {
        return RJ_ERR_TRUNCATED;
    }
    /* Bad tags leave an empty body, so that a version from the future still gets its answer. */
    if (out->dialect.flexible) {
        rj_kafka_skip_tags(&cur);
    }
    out->body_at = (uint32_t)(frame.len - cur.rest.len);
    return RJ_OK;
}

struct rj_slice rj_kafka_client_id(struct rj_slice frame)
{
    struct rj_cursor cur = rj_cursor_over(rj_slice_after(frame, CLIENT_ID_AT));
    return take_client_id(&cur);
}

void rj_kafka_begin_request(struct rj_kafka_writer *writer, struct rj_builder *out,
                            const struct rj_kafka_header *header, struct rj_slice client_id)
{
    rj_builder_be32(out, 0);
    rj_builder_be16(out, (uint16_t)header->key);
    rj_builder_be16(out, (uint16_t)header->dialect.version);
    rj_builder_be32(out, (uint32_t)header->correlation_id);
    rj_builder_be16(out, (uint16_t)client_id.len);
    rj_builder_put(out, client_id);
    if (header->dialect.flexible) {
        rj_builder_u8(out, 0);
    }
    rj_kafka_writer_init(writer, out, header->dialect);
}

/* A client must be able to read the answer to ApiVersions before it knows its version. */
static bool response_has_tags(const struct rj_kafka_header *request)
{
    return request->dialect.flexible && request->key != RJ_KAFKA_API_VERSIONS;
}

void rj_kafka_begin_response(struct rj_kafka_writer *writer, struct rj_builder *out,
                             const struct rj_kafka_header *request)
{
    rj_builder_be32(out, 0);
    rj_builder_be32(out, (uint32_t)request->correlation_id);
    if (response_has_tags(request)) {
        rj_builder_u8(out, 0);
    }
    rj_kafka_writer_init(writer, out, request->dialect);
}

enum rj_err rj_kafka_end_frame(struct rj_kafka_writer *writer, size_t frame_at, size_t gap_bytes)
{
    struct rj_builder *out = writer->out;
    RJ_ASSERT(writer->depth == 0);
    if (out->failed) {
        return RJ_ERR_NO_MEMORY;
    }
    rj_store_be32(out->data + frame_at, (uint32_t)(out->len - frame_at - SIZE_BYTES + gap_bytes));
    return RJ_OK;
}

enum rj_err rj_kafka_response_body(struct rj_slice frame, const struct rj_kafka_header *request,
                                   struct rj_slice *body)
{
    struct rj_cursor cur = rj_cursor_over(frame);
    (void)rj_cursor_take(&cur, SIZE_BYTES);
    int32_t correlation_id = (int32_t)rj_cursor_be32(&cur);
    if (response_has_tags(request)) {
        rj_kafka_skip_tags(&cur);
    }
    *body = cur.rest;
    return cur.failed || correlation_id != request->correlation_id ? RJ_ERR_MALFORMED : RJ_OK;
}

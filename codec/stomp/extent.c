#include "codec/stomp/extent.h"

#include "codec/base/number.h"
#include "codec/base/trim.h"

#define LENGTH_HEADER RJ_LITERAL("content-length:")

/* Sets `*length` from the first header that states one. */
static enum rj_err measure_head(struct rj_slice stream, size_t *head_bytes, int64_t *length)
{
    for (struct rj_slice rest = stream; rest.len > 0;) {
        const uint8_t *end = memchr(rest.data, '\n', rest.len);
        if (end == NULL) {
            break;
        }
        struct rj_slice line = rj_slice_of(rest.data, (size_t)(end - rest.data));
        rest = rj_slice_after(rest, line.len + 1);
        if (line.len == 0 || (line.len == 1 && line.data[0] == '\r')) {
            *head_bytes = stream.len - rest.len;
            return RJ_OK;
        }
        if (*length < 0 && rj_slice_starts_with(line, LENGTH_HEADER) &&
            (!rj_number_parse_i64(rj_text_trim(rj_slice_after(line, LENGTH_HEADER.len)), length) ||
             *length < 0)) {
            return RJ_ERR_MALFORMED;
        }
    }
    return RJ_ERR_TRUNCATED;
}

enum rj_err rj_stomp_measure(struct rj_slice stream, struct rj_stomp_extent *out)
{
    int64_t length = -1;
    *out = (struct rj_stomp_extent){0};
    enum rj_err err = measure_head(stream, &out->head_bytes, &length);
    if (err != RJ_OK) {
        return err;
    }
    if (length < 0) {
        struct rj_slice body = rj_slice_after(stream, out->head_bytes);
        const uint8_t *end = memchr(body.data, '\0', body.len);
        out->bytes = end != NULL ? (size_t)(end - stream.data) + 1 : 0;
        return end != NULL ? RJ_OK : RJ_ERR_TRUNCATED;
    }
    out->bytes = out->head_bytes + (size_t)length + 1;
    if (stream.len < out->bytes) {
        return RJ_ERR_TRUNCATED;
    }
    return stream.data[out->bytes - 1] == '\0' ? RJ_OK : RJ_ERR_MALFORMED;
}

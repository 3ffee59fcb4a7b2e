#include "codec/stomp/text_frame.h"

#include "codec/base/assert.h"
#include "codec/base/base64.h"
#include "codec/base/utf8.h"
#include "codec/stomp/extent.h"

static void put_mended(struct rj_builder *out, struct rj_slice text)
{
    while (text.len > 0) {
        size_t valid = rj_utf8_valid_bytes(text);
        rj_builder_put(out, valid > 0 ? rj_slice_of(text.data, valid) : RJ_LITERAL("?"));
        text = rj_slice_after(text, rj_max(valid, 1));
    }
}

void rj_stomp_put_as_text(struct rj_builder *out, struct rj_slice frame)
{
    struct rj_stomp_extent extent;
    enum rj_err err = rj_stomp_measure(frame, &extent);
    RJ_ASSERT(err == RJ_OK);
    struct rj_slice body =
        rj_slice_of(frame.data + extent.head_bytes, extent.bytes - extent.head_bytes - 1);
    if (rj_utf8_is_valid(body)) {
        put_mended(out, frame);
        return;
    }
    struct rj_slice head = rj_slice_of(frame.data, extent.head_bytes);
    put_mended(out, rj_slice_cut(&head, '\n'));
    rj_builder_printf(out, "\ncontent-transfer-encoding:base64\ncontent-length:%zu\n",
                      rj_base64_bytes(body.len));
    while (head.len > 0) {
        struct rj_slice line = rj_slice_cut(&head, '\n');
        if (!rj_slice_starts_with(line, RJ_LITERAL("content-length:"))) {
            put_mended(out, line);
            rj_builder_u8(out, '\n');
        }
    }
    rj_base64_put(out, body, RJ_BASE64_STANDARD);
    rj_builder_u8(out, '\0');
}

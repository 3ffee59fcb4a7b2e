#include "codec/base/inflate.h"

#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "codec/base/cursor.h"

#define JAVA_SNAPPY_MAGIC RJ_LITERAL("\x82SNAPPY\0")
#define JAVA_SNAPPY_HEADER_BYTES 16

void rj_inflater_fini(struct rj_inflater *inflater)
{
    free(inflater->deflate);
    (void)LZ4F_freeDecompressionContext(inflater->lz4);
    (void)ZSTD_freeDCtx(inflater->zstd);
    free(inflater->memory);
    *inflater = (struct rj_inflater){0};
}

static size_t room_in(const struct rj_builder *out)
{
    return out->capacity - out->len;
}

static enum rj_err undo_deflate(struct rj_inflater *inflater, uint32_t wrapper,
                                struct rj_slice packed, struct rj_builder *out)
{
    if (inflater->deflate == NULL &&
        (inflater->deflate = calloc(1, sizeof *inflater->deflate)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    struct inflate_state *state = inflater->deflate;
    isal_inflate_init(state);
    state->crc_flag = wrapper;
    state->next_in = (uint8_t *)packed.data; /* It is only read. */
    state->avail_in = (uint32_t)packed.len;
    state->next_out = out->data + out->len;
    state->avail_out = (uint32_t)room_in(out);
    int result = isal_inflate(state);
    if (result == ISAL_DECOMP_OK && state->block_state == ISAL_BLOCK_FINISH) {
        out->len = out->capacity - state->avail_out;
        /* Clients differ on what follows the first member. */
        return state->avail_in == 0 && state->read_in_length < 8 ? RJ_OK : RJ_ERR_MALFORMED;
    }
    return result >= 0 && state->avail_out == 0 ? RJ_ERR_TOO_LARGE : RJ_ERR_MALFORMED;
}

static enum rj_err undo_snappy_block(struct rj_slice block, struct rj_builder *out)
{
    const char *packed = (const char *)block.data;
    size_t bytes = 0;
    if (snappy_uncompressed_length(packed, block.len, &bytes) != SNAPPY_OK) {
        return RJ_ERR_MALFORMED;
    }
    if (bytes > room_in(out)) {
        return RJ_ERR_TOO_LARGE;
    }
    if (snappy_uncompress(packed, block.len, (char *)out->data + out->len, &bytes) != SNAPPY_OK) {
        return RJ_ERR_MALFORMED;
    }
    out->len += bytes;
    return RJ_OK;
}

static enum rj_err undo_snappy(struct rj_slice packed, struct rj_builder *out)
{
    if (!rj_slice_starts_with(packed, JAVA_SNAPPY_MAGIC)) {
        return undo_snappy_block(packed, out);
    }
    struct rj_cursor cur = rj_cursor_over(packed);
    (void)rj_cursor_take(&cur, JAVA_SNAPPY_HEADER_BYTES);
    enum rj_err err = RJ_OK;
    do {
        struct rj_slice block = rj_cursor_take(&cur, rj_cursor_be32(&cur));
        err = cur.failed ? RJ_ERR_MALFORMED : undo_snappy_block(block, out);
    } while (err == RJ_OK && cur.rest.len > 0);
    return err;
}

static enum rj_err undo_lz4(struct rj_inflater *inflater, struct rj_slice packed,
                            struct rj_builder *out)
{
    if (inflater->lz4 == NULL &&
        LZ4F_isError(LZ4F_createDecompressionContext(&inflater->lz4, LZ4F_VERSION))) {
        return RJ_ERR_NO_MEMORY;
    }
    size_t made = room_in(out);
    size_t taken = packed.len;
    size_t wanted = LZ4F_decompress(inflater->lz4, out->data + out->len, &made, packed.data, &taken,
                                    &(LZ4F_decompressOptions_t){.stableDst = 1});
    if (wanted != 0) {
        /* A reset leaves the size that the broken frame stated, which would fail the next one. */
        (void)LZ4F_freeDecompressionContext(inflater->lz4);
        inflater->lz4 = NULL;
        return !LZ4F_isError(wanted) && made == room_in(out) ? RJ_ERR_TOO_LARGE : RJ_ERR_MALFORMED;
    }
    out->len += made;
    return taken == packed.len ? RJ_OK : RJ_ERR_MALFORMED;
}

static enum rj_err undo_zstd(struct rj_inflater *inflater, struct rj_slice packed,
                             struct rj_builder *out)
{
    if (inflater->zstd == NULL && (inflater->zstd = ZSTD_createDCtx()) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    size_t made = ZSTD_decompressDCtx(inflater->zstd, out->data + out->len, room_in(out),
                                      packed.data, packed.len);
    if (ZSTD_isError(made)) {
        return ZSTD_getErrorCode(made) == ZSTD_error_dstSize_tooSmall ? RJ_ERR_TOO_LARGE
                                                                      : RJ_ERR_MALFORMED;
    }
    out->len += made;
    return RJ_OK;
}

enum rj_err rj_inflate_into(struct rj_inflater *inflater, enum rj_codec method,
                            struct rj_slice packed, struct rj_builder *out)
{
    switch (method) {
    case RJ_CODEC_NONE:
        if (packed.len > room_in(out)) {
            return RJ_ERR_TOO_LARGE;
        }
        rj_builder_put(out, packed);
        return RJ_OK;
    case RJ_CODEC_GZIP:
    case RJ_CODEC_ZLIB:
        return undo_deflate(inflater, method == RJ_CODEC_GZIP ? ISAL_GZIP : ISAL_ZLIB, packed, out);
    case RJ_CODEC_SNAPPY:
        return undo_snappy(packed, out);
    case RJ_CODEC_LZ4:
        return undo_lz4(inflater, packed, out);
    default:
        return undo_zstd(inflater, packed, out);
    }
}

enum rj_err rj_inflate(struct rj_inflater *inflater, enum rj_codec method, struct rj_slice packed,
                       size_t max_bytes, struct rj_slice *out)
{
    *out = packed;
    if (method == RJ_CODEC_NONE) {
        return RJ_OK;
    }
    /* Only the pages that are used take memory. */
    if (inflater->memory == NULL && (inflater->memory = malloc(RJ_MAX_INFLATED_BYTES)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_builder plain = rj_builder_over(inflater->memory, max_bytes);
    enum rj_err err = rj_inflate_into(inflater, method, packed, &plain);
    *out = rj_builder_slice(&plain);
    return err;
}

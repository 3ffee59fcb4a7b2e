#include "codec/base/compression.h"

#include <isa-l/igzip_lib.h>
#include <limits.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#define ZLIB_OR_GZIP (MAX_WBITS + 32)
#define PIECE_BYTES (16 * RJ_KIB)

/* Java's reader refuses blocks that refer to earlier ones. */
static const LZ4F_preferences_t lz4_preferences = {.frameInfo.blockMode = LZ4F_blockIndependent};

static size_t packed_bound(enum rj_compression kind, size_t bytes)
{
    switch (kind) {
    case RJ_COMPRESSION_LZ4:
        return LZ4F_compressFrameBound(bytes, &lz4_preferences);
    case RJ_COMPRESSION_ZSTD:
        return ZSTD_compressBound(bytes);
    default:
        return compressBound(bytes);
    }
}

/* Returns the size, or 0. ISA-L is many times as fast as zlib, for a little more output. */
static size_t compress_zlib(struct rj_slice plain, uint8_t *to, size_t room)
{
    struct {
        struct isal_zstream stream;
        _Alignas(max_align_t) uint8_t tables[ISAL_DEF_LVL2_DEFAULT];
    } *work = room <= UINT32_MAX ? malloc(sizeof *work) : NULL;
    if (work == NULL) {
        return 0;
    }
    struct isal_zstream *stream = &work->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 2;
    stream->level_buf = work->tables;
    stream->level_buf_size = sizeof work->tables;
    stream->gzip_flag = IGZIP_ZLIB;
    stream->end_of_stream = 1;
    stream->next_in = (uint8_t *)plain.data; /* It is only read. */
    stream->avail_in = (uint32_t)plain.len;
    stream->next_out = to;
    stream->avail_out = (uint32_t)room;
    size_t bytes = isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
    free(work);
    return bytes;
}

enum rj_err rj_compress(enum rj_compression kind, struct rj_slice plain, struct rj_builder *out)
{
    size_t bound = packed_bound(kind, plain.len);
    uint8_t *to = rj_builder_extend(out, bound);
    if (to == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    size_t bytes = 0;
    bool failed = false;
    if (kind == RJ_COMPRESSION_LZ4) {
        bytes = LZ4F_compressFrame(to, bound, plain.data, plain.len, &lz4_preferences);
        failed = LZ4F_isError(bytes);
    } else if (kind == RJ_COMPRESSION_ZSTD) {
        bytes = ZSTD_compress(to, bound, plain.data, plain.len, ZSTD_CLEVEL_DEFAULT);
        failed = ZSTD_isError(bytes);
    } else {
        bytes = compress_zlib(plain, to, bound);
        failed = bytes == 0;
    }
    out->len -= failed ? bound : bound - bytes;
    return failed ? RJ_ERR_NO_MEMORY : RJ_OK;
}

/* One turn of a decoder: it is given the sizes of both buffers, and leaves how much it used. */
struct turn {
    const uint8_t *from;
    size_t read;
    uint8_t *to;
    size_t written;
};

/* RJ_OK at the end of the stream, and RJ_ERR_WAIT before it. */
typedef enum rj_err decode_fn(void *decoder, struct turn *turn);

static enum rj_err decode_zlib(void *decoder, struct turn *turn)
{
    z_stream *stream = decoder;
    stream->next_in = turn->from;
    stream->avail_in = (uInt)rj_min(turn->read, UINT_MAX);
    stream->next_out = turn->to;
    stream->avail_out = (uInt)turn->written;
    int result = inflate(stream, Z_NO_FLUSH);
    turn->read = (size_t)(stream->next_in - turn->from);
    turn->written -= stream->avail_out;
    return result == Z_STREAM_END ? RJ_OK : result == Z_OK ? RJ_ERR_WAIT : RJ_ERR_MALFORMED;
}

static enum rj_err decode_lz4(void *decoder, struct turn *turn)
{
    size_t left = LZ4F_decompress(decoder, turn->to, &turn->written, turn->from, &turn->read, NULL);
    return LZ4F_isError(left) ? RJ_ERR_MALFORMED : left == 0 ? RJ_OK : RJ_ERR_WAIT;
}

static enum rj_err decode_zstd(void *decoder, struct turn *turn)
{
    ZSTD_inBuffer in = {turn->from, turn->read, 0};
    ZSTD_outBuffer out = {turn->to, turn->written, 0};
    size_t left = ZSTD_decompressStream(decoder, &out, &in);
    turn->read = in.pos;
    turn->written = out.pos;
    return ZSTD_isError(left) ? RJ_ERR_MALFORMED : left == 0 ? RJ_OK : RJ_ERR_WAIT;
}

static enum rj_err drain(decode_fn *decode, void *decoder, struct rj_slice packed, size_t max_bytes,
                         struct rj_builder *out)
{
    uint8_t piece[PIECE_BYTES];
    enum rj_err err = packed.len > 0 ? RJ_ERR_WAIT : RJ_ERR_MALFORMED;
    while (err == RJ_ERR_WAIT) {
        struct turn turn = {packed.data, packed.len, piece, sizeof piece};
        err = decode(decoder, &turn);
        if (err == RJ_ERR_MALFORMED || (err == RJ_ERR_WAIT && turn.read + turn.written == 0)) {
            return RJ_ERR_MALFORMED;
        }
        if (turn.written > max_bytes) {
            return RJ_ERR_TOO_LARGE;
        }
        max_bytes -= turn.written;
        packed = rj_slice_after(packed, turn.read);
        rj_builder_put(out, rj_slice_of(piece, turn.written));
        if (out->failed) {
            return RJ_ERR_NO_MEMORY;
        }
    }
    return packed.len > 0 ? RJ_ERR_MALFORMED : err;
}

enum rj_err rj_decompress(enum rj_compression kind, struct rj_slice packed, size_t max_bytes,
                          struct rj_builder *out)
{
    enum rj_err err = RJ_ERR_NO_MEMORY;
    if (kind == RJ_COMPRESSION_LZ4) {
        LZ4F_dctx *decoder = NULL;
        if (!LZ4F_isError(LZ4F_createDecompressionContext(&decoder, LZ4F_VERSION))) {
            err = drain(decode_lz4, decoder, packed, max_bytes, out);
        }
        (void)LZ4F_freeDecompressionContext(decoder);
    } else if (kind == RJ_COMPRESSION_ZSTD) {
        ZSTD_DCtx *decoder = ZSTD_createDCtx();
        if (decoder != NULL) {
            err = drain(decode_zstd, decoder, packed, max_bytes, out);
        }
        (void)ZSTD_freeDCtx(decoder);
    } else {
        z_stream decoder = {0};
        if (inflateInit2(&decoder, ZLIB_OR_GZIP) == Z_OK) {
            err = drain(decode_zlib, &decoder, packed, max_bytes, out);
            (void)inflateEnd(&decoder);
        }
    }
    return err;
}

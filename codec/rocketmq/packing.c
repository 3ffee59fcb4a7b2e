#include "codec/rocketmq/packing.h"

#define TYPE_SHIFT 8
#define TYPE_MASK 7
#define ZLIB_TYPE 3

static const struct packing {
    int32_t type;
    enum rj_compression kind;
    enum rj_codec method;
} packings[] = {
    {1, RJ_COMPRESSION_LZ4, RJ_CODEC_LZ4},
    {2, RJ_COMPRESSION_ZSTD, RJ_CODEC_ZSTD},
    {ZLIB_TYPE, RJ_COMPRESSION_ZLIB, RJ_CODEC_ZLIB},
};

static const struct packing *packing_of(const struct rj_record *record)
{
    int32_t type = record->sys_flag >> TYPE_SHIFT & TYPE_MASK;
    for (size_t i = 0; i < RJ_COUNT_OF(packings); i++) {
        /* Producers that know only zlib name no type. */
        if (packings[i].type == (type != 0 ? type : ZLIB_TYPE)) {
            return &packings[i];
        }
    }
    return NULL;
}

int32_t rj_packing_sys_flag(enum rj_compression kind)
{
    int32_t type = 0;
    for (size_t i = 0; i < RJ_COUNT_OF(packings); i++) {
        type = packings[i].kind == kind ? packings[i].type : type;
    }
    return RJ_SYS_FLAG_COMPRESSED | type << TYPE_SHIFT;
}

enum rj_err rj_packing_inflate(const struct rj_record *record, size_t max_bytes,
                               struct rj_builder *out)
{
    const struct packing *packing = packing_of(record);
    return packing != NULL ? rj_decompress(packing->kind, record->body, max_bytes, out)
                           : RJ_ERR_UNSUPPORTED;
}

enum rj_err rj_packing_method(const struct rj_record *record, enum rj_codec *out)
{
    const struct packing *packing = packing_of(record);
    if (packing == NULL) {
        return RJ_ERR_UNSUPPORTED;
    }
    *out = packing->method;
    return RJ_OK;
}

#include "codec/kafka/group_name.h"

#include <openssl/sha.h>

#include "codec/base/builder.h"
#include "codec/rocketmq/names.h"

enum {
    SHOWN_DIGEST_BYTES = 16
};

static void put_hex(struct rj_builder *out, uint8_t byte)
{
    static const uint8_t digits[] = "0123456789ABCDEF";
    rj_builder_u8(out, digits[byte / 16]);
    rj_builder_u8(out, digits[byte % 16]);
}

struct rj_slice rj_kafka_group_to_stored(struct rj_slice id,
                                         uint8_t memory[RJ_KAFKA_GROUP_NAME_BYTES])
{
    struct rj_builder out = rj_builder_over(memory, RJ_KAFKA_GROUP_NAME_BYTES);
    rj_builder_put(&out, RJ_LITERAL("kafka."));
    rj_name_put_escaped(&out, id, '.');
    if (!out.failed) {
        return rj_builder_slice(&out);
    }
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (SHA256(id.data, id.len, digest) == NULL) {
        return rj_slice_of(NULL, 0);
    }
    out = rj_builder_over(memory, RJ_KAFKA_GROUP_NAME_BYTES);
    out.len = RJ_KAFKA_GROUP_NAME_BYTES - 1 - 2 * SHOWN_DIGEST_BYTES;
    rj_builder_u8(&out, '~');
    for (size_t i = 0; i < SHOWN_DIGEST_BYTES; i++) {
        put_hex(&out, digest[i]);
    }
    return rj_builder_slice(&out);
}

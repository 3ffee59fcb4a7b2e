#include "codec/kafka/scram.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

enum {
    BASE64_BYTES = 2 * RJ_SCRAM_MAX_MESSAGE_BYTES
};

/* Of at most RJ_SCRAM_MAX_MESSAGE_BYTES. */
static struct rj_slice base64(struct rj_slice bytes, uint8_t memory[BASE64_BYTES])
{
    return rj_slice_of(memory, (size_t)EVP_EncodeBlock(memory, bytes.data, (int)bytes.len));
}

/* Takes the next attribute off `rest`, and gives its value if it is `name`'s. */
static bool take(struct rj_slice *rest, uint8_t name, struct rj_slice *value)
{
    struct rj_slice attribute = rj_slice_cut(rest, ',');
    bool found = attribute.len > 2 && attribute.data[0] == name && attribute.data[1] == '=';
    *value = rj_slice_after(attribute, found ? 2 : attribute.len);
    return found;
}

static bool unescape_user(struct rj_scram *scram, struct rj_slice name)
{
    struct rj_builder out = rj_builder_over(scram->user_memory, sizeof scram->user_memory);
    while (name.len > 0) {
        bool comma = rj_slice_starts_with(name, RJ_LITERAL("=2C"));
        bool escaped = name.data[0] == '=';
        if (escaped && !comma && !rj_slice_starts_with(name, RJ_LITERAL("=3D"))) {
            return false;
        }
        rj_builder_u8(&out, comma ? ',' : name.data[0]);
        name = rj_slice_after(name, escaped ? 3 : 1);
    }
    scram->user = rj_builder_slice(&out);
    return true;
}

bool rj_scram_begin(struct rj_scram *scram, struct rj_slice message)
{
    if (message.len == 0 || message.len > RJ_SCRAM_MAX_MESSAGE_BYTES) {
        return false;
    }
    scram->transcript = rj_builder_over(scram->memory, sizeof scram->memory);
    rj_builder_put(&scram->transcript, message);
    struct rj_slice rest = rj_builder_slice(&scram->transcript);
    struct rj_slice flag = rj_slice_cut(&rest, ',');
    struct rj_slice acts_as = rj_slice_cut(&rest, ',');
    scram->binding = rj_slice_of(scram->memory, message.len - rest.len);
    struct rj_slice name;
    struct rj_slice other;
    return (rj_slice_equal(flag, RJ_LITERAL("n")) || rj_slice_equal(flag, RJ_LITERAL("y"))) &&
           take(&rest, 'n', &name) && take(&rest, 'r', &scram->nonce) &&
           (acts_as.len == 0 || (take(&acts_as, 'a', &other) && rj_slice_equal(other, name))) &&
           unescape_user(scram, name);
}

struct rj_slice rj_scram_challenge(struct rj_scram *scram,
                                   const uint8_t random[RJ_SCRAM_RANDOM_BYTES],
                                   struct rj_slice salt, unsigned iterations)
{
    uint8_t memory[BASE64_BYTES];
    struct rj_builder *out = &scram->transcript;
    size_t start = out->len + 1;
    rj_builder_put(out, RJ_LITERAL(",r="));
    size_t nonce_at = out->len;
    scram->client_nonce_bytes = scram->nonce.len;
    rj_builder_put(out, scram->nonce);
    /* Hex, since some clients take only letters and digits. */
    for (size_t i = 0; i < RJ_SCRAM_RANDOM_BYTES; i++) {
        rj_builder_printf(out, "%02x", random[i]);
    }
    scram->nonce = rj_slice_after(rj_builder_slice(out), nonce_at);
    struct rj_slice encoded = base64(salt, memory);
    rj_builder_printf(out, ",s=%.*s,i=%u", RJ_SLICE_ARGS(encoded), iterations);
    return rj_slice_after(rj_builder_slice(out), start);
}

static bool is_our_nonce(const struct rj_scram *scram, struct rj_slice nonce)
{
    /* librdkafka before 2.6.1 puts its own part in front once more. */
    struct rj_slice own = rj_slice_of(scram->nonce.data, scram->client_nonce_bytes);
    return rj_slice_equal(nonce, scram->nonce) ||
           (rj_slice_starts_with(nonce, own) &&
            rj_slice_equal(rj_slice_after(nonce, own.len), scram->nonce));
}

static bool sign(const struct rj_scram *scram, const EVP_MD *hash, const uint8_t *key,
                 uint8_t out[EVP_MAX_MD_SIZE])
{
    struct rj_slice text = rj_slice_after(rj_builder_slice(&scram->transcript), scram->binding.len);
    return HMAC(hash, key, EVP_MD_get_size(hash), text.data, text.len, out, NULL) != NULL;
}

static bool proves(const struct rj_scram *scram, struct rj_slice proof, const EVP_MD *hash,
                   const uint8_t *stored_key)
{
    size_t bytes = (size_t)EVP_MD_get_size(hash);
    uint8_t key[EVP_MAX_MD_SIZE + 3] = {0};
    uint8_t signature[EVP_MAX_MD_SIZE];
    if (proof.len != (bytes + 2) / 3 * 4 ||
        EVP_DecodeBlock(key, proof.data, (int)proof.len) < (int)bytes ||
        !sign(scram, hash, stored_key, signature)) {
        return false;
    }
    for (size_t i = 0; i < bytes; i++) {
        key[i] ^= signature[i];
    }
    bool proven = EVP_Digest(key, bytes, signature, NULL, hash, NULL) == 1 &&
                  CRYPTO_memcmp(signature, stored_key, bytes) == 0;
    OPENSSL_cleanse(key, sizeof key);
    return proven;
}

bool rj_scram_finish(struct rj_scram *scram, struct rj_slice message, const EVP_MD *hash,
                     const uint8_t *stored_key, const uint8_t *server_key, struct rj_builder *out)
{
    const uint8_t *last_comma = message.len > 0 ? memrchr(message.data, ',', message.len) : NULL;
    if (last_comma == NULL) {
        return false;
    }
    struct rj_slice said = rj_slice_of(message.data, (size_t)(last_comma - message.data));
    struct rj_slice last = rj_slice_after(message, said.len + 1);
    rj_builder_u8(&scram->transcript, ',');
    rj_builder_put(&scram->transcript, said);

    uint8_t memory[BASE64_BYTES];
    uint8_t signature[EVP_MAX_MD_SIZE];
    struct rj_slice value;
    bool proven = !scram->transcript.failed && take(&said, 'c', &value) &&
                  rj_slice_equal(value, base64(scram->binding, memory)) &&
                  take(&said, 'r', &value) && is_our_nonce(scram, value) &&
                  take(&last, 'p', &value) && proves(scram, value, hash, stored_key) &&
                  sign(scram, hash, server_key, signature);
    if (proven) {
        rj_builder_put(out, RJ_LITERAL("v="));
        rj_builder_put(out, base64(rj_slice_of(signature, (size_t)EVP_MD_get_size(hash)), memory));
    }
    return proven;
}

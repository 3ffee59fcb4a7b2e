#include "codec/rocketmq/signature.h"

/* OpenSSL 3's EVP calls allocate whenever they start from a saved state, and these do not. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "codec/base/trim.h"
#include "codec/base/utf8.h"
#include "codec/rocketmq/fields.h"

#define SIGNATURE RJ_LITERAL("Signature")

enum {
    TEXT_BYTES = 28, /* A digest in base64. */
    SMALL_HEADER_BYTES = 4096,
    VERSION_4_9_3 = 399,
};

static bool is_printable(struct rj_slice text)
{
    while (text.len > 0) {
        uint32_t point = 0;
        size_t bytes = rj_utf8_read(text, &point);
        if (bytes == 0 || point < ' ' || (point >= 0x7f && point < 0xa0)) {
            return false;
        }
        text = rj_slice_after(text, bytes);
    }
    return true;
}

const char *rj_access_key_problem(struct rj_slice name)
{
    if (name.len == 0 || name.len > RJ_ACCESS_KEY_MAX_BYTES) {
        return "an account's name takes 1 to 128 bytes";
    }
    return is_printable(name) && rj_text_trim(name).len == name.len
               ? NULL
               : "an account's name is printable UTF-8, with no space at either end";
}

const char *rj_secret_problem(struct rj_slice secret)
{
    if (secret.len == 0 || secret.len > RJ_SECRET_MAX_BYTES) {
        return "a secret takes 1 to 256 bytes";
    }
    /* HMAC pads a key with zeros, so one that ended in them would equal one that did not. */
    return is_printable(secret) ? NULL : "a secret is printable UTF-8";
}

static void save_state(const SHA_CTX *sha, uint8_t *to)
{
    const uint32_t words[] = {sha->h0, sha->h1, sha->h2, sha->h3, sha->h4};
    for (size_t i = 0; i < RJ_COUNT_OF(words); i++) {
        rj_store_be32(to + 4 * i, words[i]);
    }
}

static SHA_CTX resume(const uint8_t *state)
{
    return (SHA_CTX){
        .h0 = rj_load_be32(state),
        .h1 = rj_load_be32(state + 4),
        .h2 = rj_load_be32(state + 8),
        .h3 = rj_load_be32(state + 12),
        .h4 = rj_load_be32(state + 16),
        .Nl = SHA_CBLOCK * 8,
    };
}

struct rj_signing_key rj_signing_key_of(struct rj_slice secret)
{
    struct rj_signing_key key;
    uint8_t block[SHA_CBLOCK] = {0};
    SHA_CTX sha;
    if (secret.len > sizeof block) {
        SHA1_Init(&sha);
        SHA1_Update(&sha, secret.data, secret.len);
        SHA1_Final(block, &sha);
    } else {
        rj_slice_copy(block, secret);
    }
    static const uint8_t pads[] = {0x36, 0x36 ^ 0x5c}; /* The second goes on top of the first. */
    for (size_t pass = 0; pass < RJ_COUNT_OF(pads); pass++) {
        for (size_t i = 0; i < sizeof block; i++) {
            block[i] ^= pads[pass];
        }
        SHA1_Init(&sha);
        SHA1_Update(&sha, block, sizeof block);
        save_state(&sha, key.states[pass]);
    }
    OPENSSL_cleanse(block, sizeof block);
    OPENSSL_cleanse(&sha, sizeof sha);
    return key;
}

const char *rj_credentials_init(struct rj_credentials *out, struct rj_slice name,
                                struct rj_slice secret)
{
    const char *problem = rj_access_key_problem(name);
    if (problem == NULL && (problem = rj_secret_problem(secret)) == NULL) {
        *out = (struct rj_credentials){.key = rj_signing_key_of(secret)};
        rj_slice_copy((uint8_t *)out->name, name);
    }
    return problem;
}

/* A YAML scalar: in quotes, or else up to a comment. */
static struct rj_slice scalar_of(struct rj_slice text)
{
    text = rj_text_trim(text);
    if (text.len > 0 && (text.data[0] == '"' || text.data[0] == '\'')) {
        struct rj_slice inside = rj_slice_after(text, 1);
        return rj_slice_cut(&inside, text.data[0]);
    }
    const uint8_t *comment = text.len > 0 ? memmem(text.data, text.len, " #", 2) : NULL;
    return comment != NULL ? rj_text_trim(rj_slice_of(text.data, (size_t)(comment - text.data)))
                           : text;
}

const char *rj_credentials_parse(struct rj_slice text, struct rj_slice *name,
                                 struct rj_slice *secret)
{
    *name = *secret = RJ_LITERAL("");
    text = rj_text_unmark(text);
    while (text.len > 0) {
        struct rj_slice line = rj_slice_cut(&text, '\n');
        struct rj_slice key = rj_text_trim(rj_slice_cut(&line, ':'));
        if (rj_slice_equal_nocase(key, RJ_LITERAL("accessKey"))) {
            *name = scalar_of(line);
        } else if (rj_slice_equal_nocase(key, RJ_LITERAL("secretKey"))) {
            *secret = scalar_of(line);
        }
    }
    if (name->len == 0 || secret->len == 0) {
        return "it needs the lines `accessKey: NAME` and `secretKey: SECRET`";
    }
    const char *problem = rj_access_key_problem(*name);
    return problem != NULL ? problem : rj_secret_problem(*secret);
}

static int compare_names(const struct rj_command *command, size_t a, size_t b)
{
    struct rj_slice first = rj_command_field_name(command, a);
    struct rj_slice second = rj_command_field_name(command, b);
    if (RJ_LIKELY(first.len > 0 && second.len > 0 && first.data[0] != second.data[0])) {
        return first.data[0] - second.data[0];
    }
    return rj_slice_compare(first, second);
}

/* Lists the signed fields by name. Java's binary header repeats its fields once they are signed,
 * so of those with one name only the first is listed: the one that processors read. */
static size_t sort_fields(const struct rj_command *command, struct rj_slice left_out,
                          uint8_t order[RJ_COMMAND_MAX_FIELDS])
{
    size_t count = 0;
    for (uint8_t field = 0; field < command->field_count; field++) {
        struct rj_slice name = rj_command_field_name(command, field);
        if (rj_slice_equal(name, SIGNATURE) || rj_slice_equal(name, left_out)) {
            continue;
        }
        size_t at = count;
        int sign = -1;
        while (at > 0 && (sign = compare_names(command, order[at - 1], field)) > 0) {
            at--;
        }
        if (sign != 0) {
            for (size_t i = count++; i > at; i--) {
                order[i] = order[i - 1];
            }
            order[at] = field;
        }
    }
    return count;
}

/* The body is `body` and then `rest`. */
static void sign(const struct rj_command *command, const struct rj_signing_key *key,
                 struct rj_slice left_out, struct rj_slice body, struct rj_slice rest,
                 uint8_t text[TEXT_BYTES + 1])
{
    uint8_t order[RJ_COMMAND_MAX_FIELDS];
    size_t count = sort_fields(command, left_out, order);
    SHA_CTX sha = resume(key->states[0]);
    for (size_t i = 0; i < count; i++) {
        struct rj_slice value = rj_command_field_value(command, order[i]);
        SHA1_Update(&sha, value.data, value.len);
    }
    SHA1_Update(&sha, body.data, body.len);
    SHA1_Update(&sha, rest.data, rest.len);
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA1_Final(digest, &sha);
    sha = resume(key->states[1]);
    SHA1_Update(&sha, digest, sizeof digest);
    SHA1_Final(digest, &sha);
    (void)EVP_EncodeBlock(text, digest, sizeof digest);
}

size_t rj_signature_reserve(struct rj_encoder *enc, const struct rj_credentials *credentials)
{
    rj_encoder_text(enc, "AccessKey", rj_slice_of_text(credentials->name));
    size_t value_at = rj_encoder_open_field(enc, "Signature");
    uint8_t *text = rj_builder_extend(enc->out, TEXT_BYTES);
    if (text != NULL) {
        memset(text, '=', TEXT_BYTES);
    }
    rj_encoder_close_field(enc, value_at);
    return value_at - enc->frame_at;
}

enum rj_err rj_signature_fill(const struct rj_credentials *credentials, uint8_t *frame,
                              size_t bytes, size_t mark, struct rj_slice rest)
{
    if (bytes < RJ_FRAME_PREFIX_BYTES) {
        return RJ_ERR_TRUNCATED;
    }
    size_t head_bytes = RJ_FRAME_PREFIX_BYTES + (rj_load_be32(frame + 4) & 0xffffff);
    if (head_bytes > bytes || mark + TEXT_BYTES > head_bytes) {
        return RJ_ERR_TRUNCATED;
    }
    /* Decoding unescapes in place, so it gets a copy of the header, as a frame with no body. */
    uint8_t small[SMALL_HEADER_BYTES];
    uint8_t *head = head_bytes <= sizeof small ? small : malloc(head_bytes);
    if (head == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memcpy(head, frame, head_bytes);
    rj_store_be32(head, (uint32_t)head_bytes - 4);
    struct rj_command command;
    enum rj_err err = rj_command_decode(head, head_bytes, &command);
    if (err == RJ_OK) {
        uint8_t text[TEXT_BYTES + 1];
        sign(&command, &credentials->key, SIGNATURE,
             rj_slice_of(frame + head_bytes, bytes - head_bytes), rest, text);
        memcpy(frame + mark, text, TEXT_BYTES);
    }
    if (head != small) {
        free(head);
    }
    return err;
}

struct rj_slice rj_signature_access_key(const struct rj_command *command)
{
    return rj_command_find(command, RJ_LITERAL("AccessKey"));
}

static bool matches(const struct rj_command *command, const struct rj_signing_key *key,
                    struct rj_slice left_out, struct rj_slice given)
{
    uint8_t text[TEXT_BYTES + 1];
    sign(command, key, left_out, rj_command_body(command), RJ_LITERAL(""), text);
    return CRYPTO_memcmp(text, given.data, TEXT_BYTES) == 0;
}

static bool matches_without(const struct rj_command *command, const struct rj_signing_key *key,
                            struct rj_slice field, struct rj_slice given)
{
    return rj_command_find(command, field).len > 0 && matches(command, key, field, given);
}

bool rj_signature_verify(const struct rj_command *command, const struct rj_signing_key *key)
{
    struct rj_slice given = rj_command_find(command, SIGNATURE);
    if (given.len != TEXT_BYTES) {
        return false;
    }
    /* Go does not sign its token, nor Java up to 4.9.3 the mark of a look-up by unique key. */
    return matches(command, key, SIGNATURE, given) ||
           matches_without(command, key, RJ_LITERAL("SecurityToken"), given) ||
           (command->version <= VERSION_4_9_3 &&
            matches_without(command, key, RJ_LITERAL("_UNIQUE_KEY_QUERY"), given));
}

/* RocketMQ's signature: HMAC-SHA1 over a request's field values, in the order of their names, and
 * then its body. To sign:
 *
 *     size_t mark = rj_signature_reserve(&enc, credentials);   among the other fields
 *     ... rj_encoder_end(&enc) ...
 *     err = rj_signature_fill(credentials, frame, frame_bytes, mark, RJ_LITERAL(""));
 *
 * It covers neither the code nor `opaque`, so a signed frame can be a template. Any thread. */
#pragma once
#include "codec/rocketmq/encoder.h"

#define RJ_ACCESS_KEY_MAX_BYTES 128
#define RJ_SECRET_MAX_BYTES 256
/* The most that rj_signature_reserve adds, if every byte of the name needs an escape. */
#define RJ_SIGNATURE_FIELDS_MAX_BYTES (80 + 6 * RJ_ACCESS_KEY_MAX_BYTES)

/* SHA-1's state after HMAC's inner and outer pads. It signs as the secret does: guard it alike. */
struct rj_signing_key {
    uint8_t states[2][20];
};

struct rj_credentials {
    char name[RJ_ACCESS_KEY_MAX_BYTES + 1]; /* Terminated; empty for none. */
    struct rj_signing_key key;
};

/* NULL if it can be an account's name or secret, or else a constant sentence. */
const char *rj_access_key_problem(struct rj_slice name);
const char *rj_secret_problem(struct rj_slice secret);

struct rj_signing_key rj_signing_key_of(struct rj_slice secret);

/* Gives NULL, or one of those sentences. */
RJ_MUST_USE const char *rj_credentials_init(struct rj_credentials *out, struct rj_slice name,
                                            struct rj_slice secret);

/* Reads the lines `accessKey: NAME` and `secretKey: SECRET` of a file like mqadmin's tools.yml. The
 * results borrow from `text`. Gives NULL, or a constant sentence. */
RJ_MUST_USE const char *rj_credentials_parse(struct rj_slice text, struct rj_slice *name,
                                             struct rj_slice *secret);

/* Adds the fields AccessKey and Signature, and returns the place of the latter in the frame. */
size_t rj_signature_reserve(struct rj_encoder *enc, const struct rj_credentials *credentials);

/* Signs a frame that has been ended. Its first `bytes` are at `frame`, the whole header among them,
 * and `rest` follows. It allocates only for a header of several KiB, and may be called again after
 * a change. */
RJ_MUST_USE enum rj_err rj_signature_fill(const struct rj_credentials *credentials, uint8_t *frame,
                                          size_t bytes, size_t mark, struct rj_slice rest);

/* The account that the request claims to be from; empty if it claims none. */
struct rj_slice rj_signature_access_key(const struct rj_command *command);

/* Whether `key` signed the request. It compares in constant time, and does not allocate. */
RJ_MUST_USE bool rj_signature_verify(const struct rj_command *command,
                                     const struct rj_signing_key *key);

/* The server's side of SCRAM (RFC 5802) without channel binding, as Kafka's clients speak it. It
 * draws no randomness and looks up no account. */
#pragma once
#include <openssl/types.h>

#include "codec/base/builder.h"

#define RJ_SCRAM_MAX_MESSAGE_BYTES 1024
#define RJ_SCRAM_RANDOM_BYTES 24

/* One exchange. Its slices point into it, so it must not move. */
struct rj_scram {
    struct rj_slice user;
    struct rj_slice binding; /* What the first message starts with, and the final one repeats. */
    struct rj_slice nonce;   /* The client's, and after the challenge both. */
    struct rj_builder transcript;
    size_t client_nonce_bytes;
    uint8_t user_memory[RJ_SCRAM_MAX_MESSAGE_BYTES];
    uint8_t memory[4 * RJ_SCRAM_MAX_MESSAGE_BYTES];
};

/* Reads the client's first message, which gives `user`. False if it is malformed, or asks for what
 * is not served. */
RJ_MUST_USE bool rj_scram_begin(struct rj_scram *scram, struct rj_slice message);

/* The server's first message, which points into `scram`. The salt has at most 64 bytes. */
struct rj_slice rj_scram_challenge(struct rj_scram *scram,
                                   const uint8_t random[RJ_SCRAM_RANDOM_BYTES],
                                   struct rj_slice salt, unsigned iterations);

/* Whether the client's final message proves that it knows the secret. If so, the server's final
 * message is added to `out`. Each key is as long as the hash. */
RJ_MUST_USE bool rj_scram_finish(struct rj_scram *scram, struct rj_slice message,
                                 const EVP_MD *hash, const uint8_t *stored_key,
                                 const uint8_t *server_key, struct rj_builder *out);

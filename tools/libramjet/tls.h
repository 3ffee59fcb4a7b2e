/* The client's side of TLS, on bytes that the owner moves to and from the network. */
#pragma once
#include <sys/types.h>

#include "codec/base/builder.h"
#include "tools/libramjet/ramjet.h"

/* Whom to trust, and who we are. Thread: any. */
struct rj_trust;
/* One connection's session. Thread: one owner. */
struct rj_cipher;

static inline bool rj_tls_wanted(const struct ramjet_tls *tls)
{
    return tls->enabled || tls->ca_file != NULL || tls->cert_file != NULL || tls->key_file != NULL;
}

/* Reads the files. NULL on failure. */
struct rj_trust *rj_trust_create(const struct ramjet_tls *tls, struct ramjet_error *error);
/* After its ciphers. Accepts NULL. */
void rj_trust_destroy(struct rj_trust *trust);

/* All that is to be sent is added to `output`. The first rj_cipher_read starts the handshake.
 * Returns NULL without memory. */
struct rj_cipher *rj_cipher_create(struct rj_trust *trust, const char *host,
                                   struct rj_builder *output);
/* Accepts NULL. */
void rj_cipher_destroy(struct rj_cipher *cipher);

/* Whether the handshake is over, so that rj_cipher_write may be called. */
bool rj_cipher_ready(const struct rj_cipher *cipher);

/* Takes from the front of `input`, and returns the bytes of plain text that it wrote to `to`: 0
 * once all of `input` is used up, or -1 at the end of the session. `address` is for the error. */
ssize_t rj_cipher_read(struct rj_cipher *cipher, struct rj_slice *input, uint8_t *to, size_t bytes,
                       const char *address, struct ramjet_error *error);

/* Takes all of `plain`, or fails for lack of memory. */
RJ_MUST_USE bool rj_cipher_write(struct rj_cipher *cipher, struct rj_slice plain);

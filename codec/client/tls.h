/* The client's side of TLS, on bytes that the owner moves to and from the network. Only creating a
 * trust does any I/O. */
#pragma once
#include "codec/base/builder.h"
#include "codec/client/frames.h"

#define RJ_TLS_PROBLEM_BYTES 256

/* Whom to trust, and who we are. Thread: any. */
struct rj_trust;
/* One connection's session. Thread: one owner. */
struct rj_cipher;

/* Paths of PEM files. Each member may be NULL. */
struct rj_trust_terms {
    const char *authority;   /* NULL for the system's. */
    const char *certificate; /* Our own, with its chain. */
    const char *key;         /* NULL if it is in `certificate`. */
    const char *server_name; /* NULL for the host that is dialled. */
    bool insecure;           /* Accepts any certificate. */
};

/* Reads the files. Returns NULL after writing a sentence into `problem`. */
struct rj_trust *rj_trust_create(const struct rj_trust_terms *terms,
                                 char problem[RJ_TLS_PROBLEM_BYTES]);
/* After its ciphers. Accepts NULL. */
void rj_trust_destroy(struct rj_trust *trust);

/* Starts a handshake. All that is to be sent, now and later, is added to `output`. Returns NULL
 * without memory. */
struct rj_cipher *rj_cipher_create(struct rj_trust *trust, const char *host,
                                   struct rj_builder *output);
/* Accepts NULL. */
void rj_cipher_destroy(struct rj_cipher *cipher);

/* Whether the handshake is over, so that rj_cipher_seal may be called. */
bool rj_cipher_ready(const struct rj_cipher *cipher);

/* Takes all of `plain`, or fails for lack of memory. */
RJ_MUST_USE bool rj_cipher_seal(struct rj_cipher *cipher, struct rj_slice plain);

/* Takes all of `sealed`, and adds its plain text to `plain`. RJ_ERR_CLOSED at the orderly end of
 * the session, and RJ_ERR_DENIED at any other; some text may have come before it. */
RJ_MUST_USE enum rj_err rj_cipher_unseal(struct rj_cipher *cipher, struct rj_slice sealed,
                                         struct rj_frames *plain);

/* After that has failed: why, as a clause about the server such as "it closed the connection". */
const char *rj_cipher_problem(const struct rj_cipher *cipher);

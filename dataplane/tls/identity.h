/* The certificate that the broker shows, and the authority whose client certificates it accepts.
 * Thread: any. A connection keeps what was loaded when its handshake began. */
#pragma once
#include <openssl/types.h>

#include "codec/base/error.h"
#include "store/base/counter.h"

struct rj_tls_identity;

/* Paths of PEM files. */
struct rj_tls_files {
    const char *certificate; /* With its chain. */
    const char *key;
    const char *client_authority; /* NULL asks clients for no certificate. */
};

/* A failure is reported, with the file and the cause. */
RJ_MUST_USE enum rj_err rj_tls_identity_create(const struct rj_tls_files *files,
                                               struct rj_tls_identity **out);
/* Accepts NULL. */
void rj_tls_identity_destroy(struct rj_tls_identity *identity);

/* Takes `newer`, and uses what that holds from now on. */
void rj_tls_identity_replace(struct rj_tls_identity *identity, struct rj_tls_identity *newer);

/* A server's end of a new connection, for the caller to free, or NULL. */
SSL *rj_tls_identity_accept(struct rj_tls_identity *identity);

void rj_tls_identity_collect(struct rj_tls_identity *identity, struct rj_sample_sink *sink);

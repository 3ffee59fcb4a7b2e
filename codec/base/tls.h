/* What every end of a TLS connection asks of OpenSSL in the same way. Thread: any. */
#pragma once
#include <openssl/bio.h>

#include "codec/base/slice.h"

/* RFC 8446 allows one AES-GCM key nearly three times as much, and OpenSSL does not count. */
#define RJ_TLS_BYTES_PER_KEY (UINT64_C(1) << 37)

/* Refuses TLS before 1.2, and keeps a higher floor that the host's openssl.cnf has set. */
RJ_MUST_USE bool rj_tls_refuse_old_versions(SSL_CTX *context);

/* A kind of BIO that has nothing to flush, and is yet to be told how to read and write; or NULL. */
BIO_METHOD *rj_tls_method_create(void);
/* Has `ssl` read and write through a BIO of that kind, whose data is `owner`. */
RJ_MUST_USE bool rj_tls_attach(SSL *ssl, const BIO_METHOD *method, void *owner);
/* Does the work of a BIO's read_ex, by taking from the front of `input`. */
int rj_tls_read_from(struct rj_slice *input, BIO *bio, char *to, size_t room, size_t *bytes);

/* SSL_write_ex, which adds to `*worn_bytes`. */
RJ_MUST_USE bool rj_tls_write(SSL *ssl, struct rj_slice plain, size_t *written,
                              uint64_t *worn_bytes);
/* Call it before a write that repeats none. That changes a worn key, if the version is 1.3. */
void rj_tls_renew_key(SSL *ssl, uint64_t *worn_bytes);

/* One of SSL_R_*, or 0 for an error of another library, whose numbers mean other things. */
int rj_tls_reason_of(unsigned long error);
/* Empties this thread's queue of OpenSSL errors, and names the first. */
const char *rj_tls_take_error(void);

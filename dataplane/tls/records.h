/* The server's end of one connection's TLS, between plain text and the records on the wire.
 * Thread: one I/O core. No I/O and no clock. */
#pragma once
#include <openssl/bio.h>

#include "dataplane/net/transport.h"
#include "dataplane/tls/identity.h"

/* Starts zeroed but for the first two, which are borrowed. It stays in place. */
struct rj_tls_records {
    struct rj_output *wire; /* Gets all that is to be sent. */
    struct rj_pool *pool;   /* For that. */
    struct rj_slice feed;   /* What has arrived. The owner sets it, and reading takes from it. */
    SSL *ssl;               /* NULL before the handshake. */
    size_t carried_bytes;   /* No less than OpenSSL holds of an unfinished record. */
    uint64_t worn_bytes;
};

/* Only a peer that provokes alerts and does not read them gets `wire` past this, and then fails. */
#define RJ_TLS_MAX_WIRE_BYTES RJ_MIB

/* What connections may share, or NULL. It outlasts them. */
BIO_METHOD *rj_tls_records_method_create(void);
/* Accepts NULL. */
void rj_tls_records_method_destroy(BIO_METHOD *method);

void rj_tls_records_fini(struct rj_tls_records *records);

/* After RJ_ERR_DENIED from either of the next two, `*why` is set, and only fini may follow. */

/* Goes on with the handshake. RJ_ERR_WAIT: it has used up the feed, and needs more. */
RJ_MUST_USE enum rj_err rj_tls_records_shake(struct rj_tls_records *records,
                                             struct rj_tls_identity *identity,
                                             const BIO_METHOD *method, const char **why);
/* Decrypts the feed into `input`, which is empty and has the room that the call below asks for.
 * RJ_ERR_CLOSED at the orderly end of the stream. Text may have come before any end. */
RJ_MUST_USE enum rj_err rj_tls_records_unseal(struct rj_tls_records *records,
                                              struct rj_input *input, const char **why);
size_t rj_tls_records_room_bytes(const struct rj_tls_records *records);

/* Adds all of `plain` to the wire: as it is, if no handshake has begun. False for lack of memory,
 * after which only fini may follow. */
RJ_MUST_USE bool rj_tls_records_seal(struct rj_tls_records *records, struct rj_slice plain);
/* Adds the alert that ends the stream in order. */
void rj_tls_records_part(struct rj_tls_records *records);

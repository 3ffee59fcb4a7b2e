#include "dataplane/tls/records.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "codec/base/tls.h"

static int read_feed(BIO *bio, char *to, size_t room, size_t *bytes)
{
    struct rj_tls_records *records = BIO_get_data(bio);
    return rj_tls_read_from(&records->feed, bio, to, room, bytes);
}

static bool add_to_wire(struct rj_tls_records *records, struct rj_slice bytes)
{
    uint8_t *to = records->wire->bytes < RJ_TLS_MAX_WIRE_BYTES
                      ? rj_output_reserve(records->wire, records->pool, bytes.len)
                      : NULL;
    if (to != NULL) {
        memcpy(to, bytes.data, bytes.len);
        rj_output_commit(records->wire, bytes.len);
    }
    return to != NULL;
}

static int write_wire(BIO *bio, const char *data, size_t bytes, size_t *written)
{
    *written = add_to_wire(BIO_get_data(bio), rj_slice_of(data, bytes)) ? bytes : 0;
    return *written > 0;
}

BIO_METHOD *rj_tls_records_method_create(void)
{
    BIO_METHOD *method = rj_tls_method_create();
    if (method != NULL) {
        (void)BIO_meth_set_read_ex(method, read_feed);
        (void)BIO_meth_set_write_ex(method, write_wire);
    }
    return method;
}

void rj_tls_records_method_destroy(BIO_METHOD *method)
{
    BIO_meth_free(method);
}

void rj_tls_records_fini(struct rj_tls_records *records)
{
    SSL_free(records->ssl);
}

enum rj_err rj_tls_records_shake(struct rj_tls_records *records, struct rj_tls_identity *identity,
                                 const BIO_METHOD *method, const char **why)
{
    if (records->ssl == NULL && ((records->ssl = rj_tls_identity_accept(identity)) == NULL ||
                                 !rj_tls_attach(records->ssl, method, records))) {
        *why = "out of memory";
        return RJ_ERR_DENIED;
    }
    ERR_clear_error(); /* SSL_get_error takes anything in the thread's queue for a failure. */
    int outcome = SSL_get_error(records->ssl, SSL_do_handshake(records->ssl));
    if (outcome == SSL_ERROR_NONE || outcome == SSL_ERROR_WANT_READ) {
        return outcome == SSL_ERROR_NONE ? RJ_OK : RJ_ERR_WAIT;
    }
    const char *reason = rj_tls_take_error();
    long verdict = SSL_get_verify_result(records->ssl);
    *why = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : reason;
    return RJ_ERR_DENIED;
}

size_t rj_tls_records_room_bytes(const struct rj_tls_records *records)
{
    return records->carried_bytes + records->feed.len + 1;
}

enum rj_err rj_tls_records_unseal(struct rj_tls_records *records, struct rj_input *input,
                                  const char **why)
{
    size_t room = rj_tls_records_room_bytes(records);
    size_t unfinished_bytes = room;
    ERR_clear_error();
    for (size_t bytes = 0;
         SSL_read_ex(records->ssl, input->data + input->bytes, room - input->bytes, &bytes) == 1;) {
        input->bytes += (uint32_t)bytes;
        unfinished_bytes = records->feed.len;
    }
    records->carried_bytes = rj_min(unfinished_bytes, SSL3_RT_MAX_PACKET_SIZE);
    int outcome = SSL_get_error(records->ssl, 0);
    if (outcome == SSL_ERROR_WANT_READ) {
        return RJ_OK;
    }
    *why = rj_tls_take_error();
    return outcome == SSL_ERROR_ZERO_RETURN ? RJ_ERR_CLOSED : RJ_ERR_DENIED;
}

bool rj_tls_records_seal(struct rj_tls_records *records, struct rj_slice plain)
{
    if (records->ssl == NULL) {
        return add_to_wire(records, plain);
    }
    size_t written = 0;
    rj_tls_renew_key(records->ssl, &records->worn_bytes);
    if (!rj_tls_write(records->ssl, plain, &written, &records->worn_bytes)) {
        ERR_clear_error();
        return false;
    }
    return true;
}

void rj_tls_records_part(struct rj_tls_records *records)
{
    (void)SSL_shutdown(records->ssl);
    ERR_clear_error();
}

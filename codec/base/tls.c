#include "codec/base/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

/* However short a record is, it takes a block for its tag and may leave one part filled. */
#define WEAR_PER_WRITE_BYTES 32

bool rj_tls_refuse_old_versions(SSL_CTX *context)
{
    return SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
           SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* A process gets only 127 indexes from BIO_get_new_index, and only BIO_find_type needs one. */
BIO_METHOD *rj_tls_method_create(void)
{
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "ramjet");
    if (method != NULL) {
        (void)BIO_meth_set_ctrl(method, control);
    }
    return method;
}

bool rj_tls_attach(SSL *ssl, const BIO_METHOD *method, void *owner)
{
    BIO *bio = BIO_new(method);
    if (bio != NULL) {
        BIO_set_data(bio, owner);
        BIO_set_init(bio, 1);
        SSL_set_bio(ssl, bio, bio);
    }
    return bio != NULL;
}

int rj_tls_read_from(struct rj_slice *input, BIO *bio, char *to, size_t room, size_t *bytes)
{
    *bytes = rj_min(room, input->len);
    BIO_clear_retry_flags(bio);
    if (*bytes == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(to, input->data, *bytes);
    *input = rj_slice_after(*input, *bytes);
    return 1;
}

bool rj_tls_write(SSL *ssl, struct rj_slice plain, size_t *written, uint64_t *worn_bytes)
{
    if (SSL_write_ex(ssl, plain.data, plain.len, written) != 1) {
        return false;
    }
    *worn_bytes += *written + WEAR_PER_WRITE_BYTES;
    return true;
}

void rj_tls_renew_key(SSL *ssl, uint64_t *worn_bytes)
{
    if (*worn_bytes >= RJ_TLS_BYTES_PER_KEY && SSL_version(ssl) == TLS1_3_VERSION &&
        SSL_is_init_finished(ssl) && SSL_key_update(ssl, SSL_KEY_UPDATE_NOT_REQUESTED) == 1) {
        *worn_bytes = 0;
    }
}

int rj_tls_reason_of(unsigned long error)
{
    return ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
}

const char *rj_tls_take_error(void)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    const char *text = ERR_SYSTEM_ERROR(error) ? strerrordesc_np(ERR_GET_REASON(error))
                                               : ERR_reason_error_string(error);
    return text != NULL ? text : "no reason given";
}

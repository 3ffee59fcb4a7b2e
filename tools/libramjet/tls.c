#include "tools/libramjet/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "tools/libramjet/failure.h"

struct rj_trust {
    SSL_CTX *context;
    BIO_METHOD *method;
    char *server_name;
};

struct rj_cipher {
    SSL *ssl;
    struct rj_builder *output;
    struct rj_slice input;
};

static int take_output(BIO *bio, const char *data, size_t bytes, size_t *written)
{
    struct rj_cipher *cipher = BIO_get_data(bio);
    rj_builder_put(cipher->output, rj_slice_of(data, bytes));
    *written = bytes;
    return !cipher->output->failed;
}

static int give_input(BIO *bio, char *to, size_t bytes, size_t *given)
{
    struct rj_cipher *cipher = BIO_get_data(bio);
    *given = rj_min(bytes, cipher->input.len);
    (void)rj_slice_copy((uint8_t *)to, rj_slice_of(cipher->input.data, *given));
    cipher->input = rj_slice_after(cipher->input, *given);
    BIO_clear_retry_flags(bio);
    if (*given == 0) {
        BIO_set_retry_read(bio);
    }
    return *given > 0;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* Also empties the thread's queue of errors, which the application may be using too. */
static const char *take_reason(void)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerrordesc_np(ERR_GET_REASON(code))
                                                : ERR_reason_error_string(code);
    return reason != NULL ? reason : "unknown reason";
}

/* What could not be read, or NULL. */
static const char *load_files(SSL_CTX *context, const struct ramjet_tls *tls)
{
    const char *key_file = tls->key_file != NULL ? tls->key_file : tls->cert_file;
    /* An empty passphrase, where OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)"");
    if (tls->ca_file != NULL && SSL_CTX_load_verify_file(context, tls->ca_file) != 1) {
        return tls->ca_file;
    }
    if (tls->ca_file == NULL && !tls->insecure && SSL_CTX_set_default_verify_paths(context) != 1) {
        return "the system's authorities";
    }
    if (tls->cert_file == NULL) {
        return NULL;
    }
    if (SSL_CTX_use_certificate_chain_file(context, tls->cert_file) != 1) {
        return tls->cert_file;
    }
    return SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) == 1 &&
                   SSL_CTX_check_private_key(context) == 1
               ? NULL
               : key_file;
}

struct rj_trust *rj_trust_create(const struct ramjet_tls *tls, struct ramjet_error *error)
{
    if (tls->key_file != NULL && tls->cert_file == NULL) {
        rj_fail(error, RAMJET_ERR_INVALID, "a TLS key needs its certificate");
        return NULL;
    }
    struct rj_trust *trust = calloc(1, sizeof *trust);
    if (trust == NULL || (trust->context = SSL_CTX_new(TLS_client_method())) == NULL ||
        (trust->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "ramjet")) == NULL ||
        (tls->server_name != NULL && (trust->server_name = strdup(tls->server_name)) == NULL)) {
        rj_fail_memory(error);
        rj_trust_destroy(trust);
        return NULL;
    }
    BIO_meth_set_write_ex(trust->method, take_output);
    BIO_meth_set_read_ex(trust->method, give_input);
    BIO_meth_set_ctrl(trust->method, control);
    SSL_CTX_set_min_proto_version(trust->context, TLS1_2_VERSION);
    SSL_CTX_set_options(trust->context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_verify(trust->context, tls->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    ERR_clear_error();
    const char *unusable = load_files(trust->context, tls);
    if (unusable != NULL) {
        rj_fail(error, RAMJET_ERR_INVALID, "cannot use %s for TLS: %s", unusable, take_reason());
        rj_trust_destroy(trust);
        return NULL;
    }
    return trust;
}

void rj_trust_destroy(struct rj_trust *trust)
{
    if (trust != NULL) {
        SSL_CTX_free(trust->context);
        BIO_meth_free(trust->method);
        free(trust->server_name);
        free(trust);
    }
}

/* An address is checked against the certificate's addresses, and is not sent as a name. */
static bool expect_name(SSL *ssl, const char *name)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) == 1) {
        return true;
    }
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return *name != '\0' && SSL_set1_host(ssl, name) == 1 &&
           SSL_set_tlsext_host_name(ssl, name) == 1;
}

struct rj_cipher *rj_cipher_create(struct rj_trust *trust, const char *host,
                                   struct rj_builder *output)
{
    struct rj_cipher *cipher = calloc(1, sizeof *cipher);
    const char *name =
        trust->server_name != NULL && *trust->server_name ? trust->server_name : host;
    BIO *bio = NULL;
    if (cipher == NULL || (cipher->ssl = SSL_new(trust->context)) == NULL ||
        !expect_name(cipher->ssl, name) || (bio = BIO_new(trust->method)) == NULL) {
        rj_cipher_destroy(cipher);
        return NULL;
    }
    cipher->output = output;
    BIO_set_data(bio, cipher);
    BIO_set_init(bio, 1);
    SSL_set_bio(cipher->ssl, bio, bio);
    SSL_set_connect_state(cipher->ssl);
    return cipher;
}

void rj_cipher_destroy(struct rj_cipher *cipher)
{
    if (cipher != NULL) {
        SSL_free(cipher->ssl);
        free(cipher);
    }
}

bool rj_cipher_ready(const struct rj_cipher *cipher)
{
    return SSL_is_init_finished(cipher->ssl);
}

ssize_t rj_cipher_read(struct rj_cipher *cipher, struct rj_slice *input, uint8_t *to, size_t bytes,
                       const char *address, struct ramjet_error *error)
{
    size_t got = 0;
    cipher->input = *input;
    ERR_clear_error();
    int result = SSL_read_ex(cipher->ssl, to, bytes, &got);
    *input = cipher->input;
    cipher->input.len = 0;
    int cause = SSL_get_error(cipher->ssl, result);
    if (cause == SSL_ERROR_NONE || cause == SSL_ERROR_WANT_READ) {
        return (ssize_t)got;
    }
    if (cause == SSL_ERROR_ZERO_RETURN) {
        rj_fail(error, RAMJET_ERR_NETWORK, "%s closed the connection", address);
    } else if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        rj_fail(error, RAMJET_ERR_TLS, "the certificate of %s is not trusted: %s", address,
                X509_verify_cert_error_string(SSL_get_verify_result(cipher->ssl)));
    } else {
        rj_fail(error, RAMJET_ERR_TLS, "TLS with %s failed: %s", address, take_reason());
    }
    return -1;
}

bool rj_cipher_write(struct rj_cipher *cipher, struct rj_slice plain)
{
    size_t written = 0;
    return plain.len == 0 || SSL_write_ex(cipher->ssl, plain.data, plain.len, &written) == 1;
}

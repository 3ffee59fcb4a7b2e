#include "codec/client/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "codec/base/tls.h"

struct rj_trust {
    SSL_CTX *context;
    BIO_METHOD *method;
    char *server_name;
};

struct rj_cipher {
    SSL *ssl;
    struct rj_builder *output;
    struct rj_slice input;
    uint64_t worn_bytes;
    char problem[RJ_TLS_PROBLEM_BYTES];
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
    return rj_tls_read_from(&cipher->input, bio, to, bytes, given);
}

/* What could not be read, or NULL. */
static const char *load_files(SSL_CTX *context, const struct rj_trust_terms *terms)
{
    const char *key_file = terms->key != NULL ? terms->key : terms->certificate;
    /* An empty passphrase, where OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)"");
    if (terms->authority != NULL && SSL_CTX_load_verify_file(context, terms->authority) != 1) {
        return terms->authority;
    }
    if (terms->authority == NULL && !terms->insecure &&
        SSL_CTX_set_default_verify_paths(context) != 1) {
        return "the system's authorities";
    }
    if (terms->certificate == NULL) {
        return NULL;
    }
    if (SSL_CTX_use_certificate_chain_file(context, terms->certificate) != 1) {
        return terms->certificate;
    }
    return SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) == 1 &&
                   SSL_CTX_check_private_key(context) == 1
               ? NULL
               : key_file;
}

struct rj_trust *rj_trust_create(const struct rj_trust_terms *terms,
                                 char problem[RJ_TLS_PROBLEM_BYTES])
{
    if (terms->key != NULL && terms->certificate == NULL) {
        (void)snprintf(problem, RJ_TLS_PROBLEM_BYTES, "a TLS key needs its certificate");
        return NULL;
    }
    struct rj_trust *trust = calloc(1, sizeof *trust);
    if (trust == NULL || (trust->context = SSL_CTX_new(TLS_client_method())) == NULL ||
        !rj_tls_refuse_old_versions(trust->context) ||
        (trust->method = rj_tls_method_create()) == NULL ||
        (terms->server_name != NULL && (trust->server_name = strdup(terms->server_name)) == NULL)) {
        (void)snprintf(problem, RJ_TLS_PROBLEM_BYTES, "%s", rj_err_text(RJ_ERR_NO_MEMORY));
        rj_trust_destroy(trust);
        return NULL;
    }
    BIO_meth_set_write_ex(trust->method, take_output);
    BIO_meth_set_read_ex(trust->method, give_input);
    SSL_CTX_set_options(trust->context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_verify(trust->context, terms->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    ERR_clear_error();
    const char *unusable = load_files(trust->context, terms);
    if (unusable != NULL) {
        (void)snprintf(problem, RJ_TLS_PROBLEM_BYTES, "cannot use %s for TLS: %s", unusable,
                       rj_tls_take_error());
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
    if (cipher == NULL || (cipher->ssl = SSL_new(trust->context)) == NULL ||
        !expect_name(cipher->ssl, name) || !rj_tls_attach(cipher->ssl, trust->method, cipher)) {
        ERR_clear_error();
        rj_cipher_destroy(cipher);
        return NULL;
    }
    cipher->output = output;
    ERR_clear_error();
    if (SSL_get_error(cipher->ssl, SSL_connect(cipher->ssl)) != SSL_ERROR_WANT_READ) {
        ERR_clear_error();
        rj_cipher_destroy(cipher);
        return NULL;
    }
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

static enum rj_err fail(struct rj_cipher *cipher, enum rj_err err, const char *what,
                        const char *why)
{
    (void)snprintf(cipher->problem, sizeof cipher->problem, "%s%s", what, why);
    ERR_clear_error();
    return err;
}

enum rj_err rj_cipher_unseal(struct rj_cipher *cipher, struct rj_slice sealed,
                             struct rj_frames *plain)
{
    cipher->input = sealed;
    ERR_clear_error();
    size_t got = 0;
    do {
        size_t room = 0;
        rj_frames_fill(plain, got);
        uint8_t *to = rj_frames_room(plain, &room);
        if (to == NULL) {
            return fail(cipher, RJ_ERR_NO_MEMORY, "", rj_err_text(RJ_ERR_NO_MEMORY));
        }
        if (SSL_read_ex(cipher->ssl, to, room, &got) != 1) {
            got = 0;
        }
    } while (got > 0);
    int cause = SSL_get_error(cipher->ssl, 0);
    if (cause == SSL_ERROR_WANT_READ) {
        return RJ_OK;
    }
    if (cause == SSL_ERROR_ZERO_RETURN) {
        return fail(cipher, RJ_ERR_CLOSED, "it closed the connection", "");
    }
    /* A bad signature leaves the errors of the arithmetic in front of this one. */
    if (rj_tls_reason_of(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        return fail(cipher, RJ_ERR_DENIED, "its certificate is not trusted: ",
                    X509_verify_cert_error_string(SSL_get_verify_result(cipher->ssl)));
    }
    return fail(cipher, RJ_ERR_DENIED, "TLS with it failed: ", rj_tls_take_error());
}

const char *rj_cipher_problem(const struct rj_cipher *cipher)
{
    return cipher->problem;
}

bool rj_cipher_seal(struct rj_cipher *cipher, struct rj_slice plain)
{
    size_t written = 0;
    if (plain.len == 0) {
        return true;
    }
    rj_tls_renew_key(cipher->ssl, &cipher->worn_bytes);
    if (!rj_tls_write(cipher->ssl, plain, &written, &cipher->worn_bytes)) {
        ERR_clear_error();
        return false;
    }
    return true;
}

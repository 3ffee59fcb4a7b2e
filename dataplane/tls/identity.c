#include "dataplane/tls/identity.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "codec/base/tls.h"
#include "store/os/report.h"

/* AES-128-GCM is the cheapest wherever the CPU has AES instructions. */
#define SUITES_1_3 "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define SUITES_1_2 "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20"

struct rj_tls_identity {
    pthread_mutex_t lock; /* Held only to swap or to take a reference. */
    SSL_CTX *context;
    uint64_t expires_s;
};

static bool refuse(const char *key, const char *path)
{
    rj_report(RJ_ERROR, "%s: cannot use %s: %s", key, path, rj_tls_take_error());
    return false;
}

/* OpenSSL would otherwise ask on the terminal. */
static int no_passphrase(char *to, int room, int writing, void *asked) /* NOLINT: OpenSSL's type. */
{
    (void)to;
    (void)room;
    (void)writing;
    *(bool *)asked = true;
    return -1;
}

static bool load_key(SSL_CTX *context, const char *path)
{
    bool encrypted = false;
    SSL_CTX_set_default_passwd_cb(context, no_passphrase);
    SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
    bool loaded = SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1;
    SSL_CTX_set_default_passwd_cb(context, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    if (!loaded && encrypted) {
        ERR_clear_error();
        rj_report(RJ_ERROR, "tls.key: %s needs a passphrase; remove that with `openssl pkey`",
                  path);
        return false;
    }
    if (!loaded || SSL_CTX_check_private_key(context) != 1) {
        return refuse("tls.key", path);
    }
    struct stat status;
    if (stat(path, &status) == 0 && (status.st_mode & S_IRWXO) != 0) {
        rj_report(RJ_ERROR,
                  "tls.key: %s is open to every user; make it private with chmod o=", path);
        return false;
    }
    return true;
}

static bool load_authority(SSL_CTX *context, const char *path)
{
    if (SSL_CTX_load_verify_file(context, path) != 1) {
        return refuse("tls.client_authority", path);
    }
    /* By these names a client with several certificates picks one. */
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(path));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return true;
}

/* Sessions are not resumed: clients keep their connections, and a resumed one would skip the check
 * of a certificate that has expired since. */
static bool configure(SSL_CTX *context, const struct rj_tls_files *files)
{
    (void)SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                           SSL_OP_CIPHER_SERVER_PREFERENCE |
                                           SSL_OP_PRIORITIZE_CHACHA);
    (void)SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    (void)SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    if (SSL_CTX_set_num_tickets(context, 0) != 1 || !rj_tls_refuse_old_versions(context) ||
        SSL_CTX_set_ciphersuites(context, SUITES_1_3) != 1 ||
        SSL_CTX_set_cipher_list(context, SUITES_1_2) != 1 ||
        SSL_CTX_use_certificate_chain_file(context, files->certificate) != 1) {
        return refuse("tls.certificate", files->certificate);
    }
    return load_key(context, files->key) &&
           (files->client_authority == NULL || load_authority(context, files->client_authority));
}

static uint64_t expiry_of(const SSL_CTX *context, const char *path)
{
    const ASN1_TIME *end = X509_get0_notAfter(SSL_CTX_get0_certificate(context));
    if (X509_cmp_current_time(end) < 0) {
        rj_report(RJ_WARNING, "tls.certificate: %s has expired, so clients will refuse it", path);
    }
    struct tm parts;
    return ASN1_TIME_to_tm(end, &parts) == 1 ? (uint64_t)timegm(&parts) : 0;
}

enum rj_err rj_tls_identity_create(const struct rj_tls_files *files, struct rj_tls_identity **out)
{
    struct rj_tls_identity *identity = calloc(1, sizeof *identity);
    if (identity == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    (void)pthread_mutex_init(&identity->lock, NULL);
    ERR_clear_error(); /* A refusal names the first in the queue. */
    identity->context = SSL_CTX_new(TLS_server_method());
    if (identity->context == NULL ? !refuse("tls.certificate", files->certificate)
                                  : !configure(identity->context, files)) {
        rj_tls_identity_destroy(identity);
        return RJ_ERR_INVALID;
    }
    identity->expires_s = expiry_of(identity->context, files->certificate);
    *out = identity;
    return RJ_OK;
}

void rj_tls_identity_replace(struct rj_tls_identity *identity, struct rj_tls_identity *newer)
{
    (void)pthread_mutex_lock(&identity->lock);
    SSL_CTX *earlier = identity->context;
    identity->context = newer->context;
    identity->expires_s = newer->expires_s;
    (void)pthread_mutex_unlock(&identity->lock);
    newer->context = earlier;
    rj_tls_identity_destroy(newer);
}

void rj_tls_identity_destroy(struct rj_tls_identity *identity)
{
    if (identity != NULL) {
        SSL_CTX_free(identity->context);
        (void)pthread_mutex_destroy(&identity->lock);
        free(identity);
    }
}

SSL *rj_tls_identity_accept(struct rj_tls_identity *identity)
{
    (void)pthread_mutex_lock(&identity->lock);
    SSL_CTX *context = identity->context;
    (void)SSL_CTX_up_ref(context);
    (void)pthread_mutex_unlock(&identity->lock);
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    if (ssl != NULL) {
        SSL_set_accept_state(ssl);
    }
    return ssl;
}

void rj_tls_identity_collect(struct rj_tls_identity *identity, struct rj_sample_sink *sink)
{
    (void)pthread_mutex_lock(&identity->lock);
    uint64_t expires_s = identity->expires_s;
    (void)pthread_mutex_unlock(&identity->lock);
    rj_sample_put(sink, "ramjet_tls_certificate_expiry_seconds",
                  "When the broker's certificate expires, in Unix time.", expires_s);
}

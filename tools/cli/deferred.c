/* Stands in for OpenSSL and Snappy, and loads each when one of its functions is first called. Most
 * runs of the command need neither, and loading them would take half of a short one's time.
 * Calling a function that has no row here works too, but then every run loads its library.
 * Thread: any. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <dlfcn.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <snappy-c.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/cli/output/outcome.h"

/* It brings libcrypto with it. */
#define OPENSSL_SONAME "libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#define SNAPPY_SONAME "libsnappy.so.1"

typedef long bio_control_fn(BIO *, int, long, void *);
typedef int bio_read_fn(BIO *, char *, size_t, size_t *);
typedef int bio_write_fn(BIO *, const char *, size_t, size_t *);

/* Library, result, name, the number of parameters, and their types. The compiler checks each row
 * against the library's header. */
#define DEFERRED(X)                                                                        \
    X(OPENSSL, void, BIO_clear_flags, 2, BIO *, int)                                       \
    X(OPENSSL, void *, BIO_get_data, 1, BIO *)                                             \
    X(OPENSSL, void, BIO_meth_free, 1, BIO_METHOD *)                                       \
    X(OPENSSL, BIO_METHOD *, BIO_meth_new, 2, int, const char *)                           \
    X(OPENSSL, int, BIO_meth_set_ctrl, 2, BIO_METHOD *, bio_control_fn *)                  \
    X(OPENSSL, int, BIO_meth_set_read_ex, 2, BIO_METHOD *, bio_read_fn *)                  \
    X(OPENSSL, int, BIO_meth_set_write_ex, 2, BIO_METHOD *, bio_write_fn *)                \
    X(OPENSSL, BIO *, BIO_new, 1, const BIO_METHOD *)                                      \
    X(OPENSSL, void, BIO_set_data, 2, BIO *, void *)                                       \
    X(OPENSSL, void, BIO_set_flags, 2, BIO *, int)                                         \
    X(OPENSSL, void, BIO_set_init, 2, BIO *, int)                                          \
    X(OPENSSL, int, CRYPTO_memcmp, 3, const void *, const void *, size_t)                  \
    X(OPENSSL, void, ERR_clear_error, 0, void)                                             \
    X(OPENSSL, unsigned long, ERR_get_error, 0, void)                                      \
    X(OPENSSL, unsigned long, ERR_peek_last_error, 0, void)                                \
    X(OPENSSL, const char *, ERR_reason_error_string, 1, unsigned long)                    \
    X(OPENSSL, int, EVP_EncodeBlock, 3, unsigned char *, const unsigned char *, int)       \
    X(OPENSSL, void, OPENSSL_cleanse, 2, void *, size_t)                                   \
    X(OPENSSL, int, SHA1_Final, 2, unsigned char *, SHA_CTX *)                             \
    X(OPENSSL, int, SHA1_Init, 1, SHA_CTX *)                                               \
    X(OPENSSL, int, SHA1_Update, 3, SHA_CTX *, const void *, size_t)                       \
    X(OPENSSL, int, SSL_CTX_check_private_key, 1, const SSL_CTX *)                         \
    X(OPENSSL, long, SSL_CTX_ctrl, 4, SSL_CTX *, int, long, void *)                        \
    X(OPENSSL, void, SSL_CTX_free, 1, SSL_CTX *)                                           \
    X(OPENSSL, int, SSL_CTX_load_verify_file, 2, SSL_CTX *, const char *)                  \
    X(OPENSSL, SSL_CTX *, SSL_CTX_new, 1, const SSL_METHOD *)                              \
    X(OPENSSL, void, SSL_CTX_set_default_passwd_cb_userdata, 2, SSL_CTX *, void *)         \
    X(OPENSSL, int, SSL_CTX_set_default_verify_paths, 1, SSL_CTX *)                        \
    X(OPENSSL, uint64_t, SSL_CTX_set_options, 2, SSL_CTX *, uint64_t)                      \
    X(OPENSSL, void, SSL_CTX_set_verify, 3, SSL_CTX *, int, SSL_verify_cb)                 \
    X(OPENSSL, int, SSL_CTX_use_PrivateKey_file, 3, SSL_CTX *, const char *, int)          \
    X(OPENSSL, int, SSL_CTX_use_certificate_chain_file, 2, SSL_CTX *, const char *)        \
    X(OPENSSL, int, SSL_connect, 1, SSL *)                                                 \
    X(OPENSSL, long, SSL_ctrl, 4, SSL *, int, long, void *)                                \
    X(OPENSSL, void, SSL_free, 1, SSL *)                                                   \
    X(OPENSSL, X509_VERIFY_PARAM *, SSL_get0_param, 1, SSL *)                              \
    X(OPENSSL, int, SSL_get_error, 2, const SSL *, int)                                    \
    X(OPENSSL, long, SSL_get_verify_result, 1, const SSL *)                                \
    X(OPENSSL, int, SSL_is_init_finished, 1, const SSL *)                                  \
    X(OPENSSL, int, SSL_key_update, 2, SSL *, int)                                         \
    X(OPENSSL, SSL *, SSL_new, 1, SSL_CTX *)                                               \
    X(OPENSSL, int, SSL_read_ex, 4, SSL *, void *, size_t, size_t *)                       \
    X(OPENSSL, int, SSL_set1_host, 2, SSL *, const char *)                                 \
    X(OPENSSL, void, SSL_set_bio, 3, SSL *, BIO *, BIO *)                                  \
    X(OPENSSL, void, SSL_set_hostflags, 2, SSL *, unsigned)                                \
    X(OPENSSL, int, SSL_version, 1, const SSL *)                                           \
    X(OPENSSL, int, SSL_write_ex, 4, SSL *, const void *, size_t, size_t *)                \
    X(OPENSSL, const SSL_METHOD *, TLS_client_method, 0, void)                             \
    X(OPENSSL, int, X509_VERIFY_PARAM_set1_ip_asc, 2, X509_VERIFY_PARAM *, const char *)   \
    X(OPENSSL, const char *, X509_verify_cert_error_string, 1, long)                       \
    X(SNAPPY, snappy_status, snappy_uncompress, 4, const char *, size_t, char *, size_t *) \
    X(SNAPPY, snappy_status, snappy_uncompressed_length, 3, const char *, size_t, size_t *)

static void *find(void *_Atomic *known, const char *file, const char *name)
{
    void *function = atomic_load(known);
    if (function == NULL) {
        void *library = dlopen(file, RTLD_LAZY);
        if (library == NULL || (function = dlsym(library, name)) == NULL) {
            (void)fprintf(stderr, "ramjet: %s\n", dlerror());
            _exit(RJ_EXIT_FAILED);
        }
        atomic_store(known, function);
    }
    return function;
}

#define PARAMETERS_0(A) A
#define PARAMETERS_1(A) A a
#define PARAMETERS_2(A, B) A a, B b
#define PARAMETERS_3(A, B, C) A a, B b, C c
#define PARAMETERS_4(A, B, C, D) A a, B b, C c, D d
#define ARGUMENTS_0
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d

/* They are hidden, so that the libraries' own calls do not come here. */
#define X(library, result, name, count, ...)                                                   \
    __attribute__((visibility("hidden"))) result name(PARAMETERS_##count(__VA_ARGS__))         \
    {                                                                                          \
        static void *_Atomic known;                                                            \
        return ((__typeof__(name) *)find(&known, library##_SONAME, #name))(ARGUMENTS_##count); \
    }
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): rows give no names. */
DEFERRED(X)
#undef X

#include "codec/base/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "tests/codec/support.h"

static void the_oldest_version_is_raised_and_never_lowered(void **state)
{
    (void)state;
    static const int floors[][2] = {
        {0, TLS1_2_VERSION}, {TLS1_VERSION, TLS1_2_VERSION}, {TLS1_3_VERSION, TLS1_3_VERSION}};
    for (size_t i = 0; i < RJ_COUNT_OF(floors); i++) {
        SSL_CTX *context = SSL_CTX_new(TLS_method());
        assert_int_equal(SSL_CTX_set_min_proto_version(context, floors[i][0]), 1);
        assert_true(rj_tls_refuse_old_versions(context));
        assert_int_equal(SSL_CTX_get_min_proto_version(context), floors[i][1]);
        SSL_CTX_free(context);
    }
}

static void another_librarys_reason_is_not_taken_for_one_of_tls(void **state)
{
    (void)state;
    ERR_raise(ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED);
    ERR_raise(ERR_LIB_EVP, SSL_R_CERTIFICATE_VERIFY_FAILED);
    assert_int_equal(rj_tls_reason_of(ERR_get_error()), SSL_R_CERTIFICATE_VERIFY_FAILED);
    assert_int_equal(rj_tls_reason_of(ERR_get_error()), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_version_is_raised_and_never_lowered),
        cmocka_unit_test(another_librarys_reason_is_not_taken_for_one_of_tls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

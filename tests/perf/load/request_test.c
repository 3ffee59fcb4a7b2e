/* The expected frames are the Java 5.5.1 client's, with our key and opaque in place of its own. */
#include "perf/load/request.h"

#include "tests/support/test.h"

/* With a run id of 0. */
#define KEY                \
    "00000000000000000000" \
    "0123456789AB"

static void assert_send(enum rj_encoding encoding, int32_t queue_id, struct rj_slice expected)
{
    struct rj_request_target target = {encoding, "broker-a", "PerfTest", .group = "ramjet-perf"};
    struct rj_send_template template;
    rj_send_template_init(&template, &target, queue_id, 4, 0);
    rj_send_template_patch(&template, template.frame.data, 1798883075601, 0x0123456789ab,
                           0x41424344);
    assert_int_equal(template.frame.len, expected.len);
    assert_memory_equal(template.frame.data, expected.data, expected.len);
    rj_builder_fini(&template.frame);
}

static void a_json_send_is_the_java_clients(void **state)
{
    (void)state;
    assert_send(
        RJ_ENCODING_JSON, 1,
        RJ_LITERAL("\0\0\1\164\0\0\1\154{\"code\":310,\"extFields\":{\"a\":\"ramjet-perf\","
                   "\"b\":\"PerfTest\",\"c\":\"TBW102\",\"d\":\"4\",\"e\":\"1\",\"f\":\"0\","
                   "\"g\":\"1798883075601\",\"h\":\"0\",\"i\":\"UNIQ_KEY\\u0001" KEY
                   "\\u0002WAIT\\u0001true\\u0002TAGS\\u0001TagA\\u0002\",\"j\":\"0\","
                   "\"k\":\"false\",\"m\":\"false\",\"n\":\"broker-a\"},\"flag\":0,"
                   "\"language\":\"JAVA\",\"opaque\":1094861636,"
                   "\"serializeTypeCurrentRPC\":\"JSON\",\"version\":515}"));
}

static void a_binary_send_is_the_java_clients(void **state)
{
    (void)state;
    assert_send(
        RJ_ENCODING_BINARY, 2,
        RJ_LITERAL("\0\0\0\363\1\0\0\353\0016\0\2\3ABCD\0\0\0\0\0\0\0\0\0\0\0\326"
                   "\0\1a\0\0\0\vramjet-perf\0\1b\0\0\0\10PerfTest\0\1c\0\0\0\6TBW102"
                   "\0\1d\0\0\0\0014\0\1e\0\0\0\0012\0\1f\0\0\0\0010\0\1g\0\0\0\r1798883075601"
                   "\0\1h\0\0\0\0010\0\1i\0\0\0\076UNIQ_KEY\1" KEY "\2WAIT\1true\2TAGS\1TagA\2"
                   "\0\1j\0\0\0\0010\0\1k\0\0\0\5false\0\1m\0\0\0\5false\0\1n\0\0\0\10broker-a"));
}

static void one_template_serves_every_queue_with_as_many_digits(void **state)
{
    (void)state;
    static const enum rj_encoding encodings[] = {RJ_ENCODING_JSON, RJ_ENCODING_BINARY};
    for (size_t i = 0; i < RJ_COUNT_OF(encodings); i++) {
        struct rj_request_target target = {encodings[i], "e", "e", .group = "e"};
        struct rj_send_template patched;
        struct rj_send_template expected;
        rj_send_template_init(&patched, &target, 100, 4, 0);
        rj_send_template_init(&expected, &target, 987, 4, 0);
        rj_send_template_set_queue(&patched, patched.frame.data, 987);
        assert_int_equal(patched.frame.len, expected.frame.len);
        assert_memory_equal(patched.frame.data, expected.frame.data, expected.frame.len);
        rj_builder_fini(&patched.frame);
        rj_builder_fini(&expected.frame);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_json_send_is_the_java_clients),
        cmocka_unit_test(a_binary_send_is_the_java_clients),
        cmocka_unit_test(one_template_serves_every_queue_with_as_many_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

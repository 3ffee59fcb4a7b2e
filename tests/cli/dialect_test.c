#include "tools/cli/cluster/dialect.h"

#include "tests/support/test.h"

static const char reply[] = "{\"addrs\":{0:\"a:1\", -1:\"b\"},\"list\":[1,{\"x\":\"{,\\\"\"}],"
                            "\"table\":{{\"topic\":\"}:\\\\\",\"queueId\":3}:{\"max\":7}}}";

static void bare_and_object_keys_become_texts(void **state)
{
    (void)state;
    json_t *root = rj_dialect_parse(rj_slice_of_text(reply));
    assert_string_equal(rj_doc_text(json_object_get(root, "addrs"), "0"), "a:1");
    assert_string_equal(rj_doc_text(json_object_get(root, "addrs"), "-1"), "b");
    assert_string_equal(rj_doc_text(json_array_get(json_object_get(root, "list"), 1), "x"), "{,\"");
    void *entry = json_object_iter(json_object_get(root, "table"));
    json_t *key = rj_dialect_parse(rj_slice_of_text(json_object_iter_key(entry)));
    assert_string_equal(rj_doc_text(key, "topic"), "}:\\");
    assert_int_equal(rj_doc_number(json_object_iter_value(entry), "max"), 7);
    rj_scratch_release();
}

static void a_reply_that_is_cut_short_or_too_deep_is_refused(void **state)
{
    (void)state;
    for (size_t len = 0; len < strlen(reply); len++) {
        assert_null(rj_dialect_parse(rj_slice_of(reply, len)));
    }
    char deep[2000];
    memset(deep, '[', sizeof deep / 2);
    memset(deep + sizeof deep / 2, ']', sizeof deep / 2);
    assert_null(rj_dialect_parse(rj_slice_of(deep, sizeof deep)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bare_and_object_keys_become_texts),
        cmocka_unit_test(a_reply_that_is_cut_short_or_too_deep_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

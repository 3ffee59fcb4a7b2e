#include "tools/libramjet/received.h"

#include "tests/support/test.h"

static void the_last_property_of_a_name_counts_and_broken_ones_do_not(void **state)
{
    (void)state;
    struct rj_record record = {
        .body = RJ_LITERAL("body"),
        .topic = RJ_LITERAL("%RETRY%group"),
        .properties = RJ_LITERAL("TAGS\1old\2\2bare\2KEYS\1\2RETRY_TOPIC\1own\2TAGS\1new"),
    };
    for (int retried = 0; retried < 2; retried++) {
        struct rj_received *received = rj_received_make(
            &record, &(struct rj_placement){0},
            &(struct rj_received_terms){.broker_name = "broker", .retried = retried});
        struct ramjet_received *message = &received->message;
        assert_string_equal(message->body, "body");
        assert_string_equal(message->topic, retried ? "own" : "%RETRY%group");
        assert_string_equal(message->tag, "new");
        assert_string_equal(message->keys, "");
        assert_string_equal(message->id, "");
        assert_int_equal(message->property_count, 3);
        assert_string_equal(message->properties[0].name, "TAGS");
        assert_string_equal(message->properties[0].value, "old");
        ramjet_received_free(message);
    }
}

static void a_body_that_stays_in_its_haul_is_terminated_there(void **state)
{
    (void)state;
    uint8_t haul[256];
    struct rj_record record = {.body = RJ_LITERAL("body"), .topic = RJ_LITERAL("topic")};
    struct rj_slice wire = rj_slice_of(haul, rj_record_encode(haul, &record));
    struct rj_placement placement;
    assert_int_equal(rj_record_decode(&wire, &record, &placement), RJ_OK);
    struct rj_received *received = rj_received_make(
        &record, &placement, &(struct rj_received_terms){.broker_name = "", .haul = (void *)haul});
    assert_ptr_equal(received->message.body, record.body.data);
    assert_string_equal(received->message.body, "body");
    assert_string_equal(received->message.topic, "topic");
    ramjet_received_free(&received->message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_property_of_a_name_counts_and_broken_ones_do_not),
        cmocka_unit_test(a_body_that_stays_in_its_haul_is_terminated_there),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

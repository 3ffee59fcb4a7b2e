#include "codec/client/routing.h"

#include <stdlib.h>

#include "codec/client/answers.h"
#include "tests/support/test.h"

#define BROKER(name, id) \
    "{\"brokerName\":\"" name "\",\"brokerAddrs\":{\"" #id "\":\"" name ":1\"}}"
#define QUEUES(name, perm, count)                                               \
    "{\"brokerName\":\"" name "\",\"perm\":" #perm ",\"readQueueNums\":" #count \
    ",\"writeQueueNums\":" #count "}"
#define ROUTE(brokers, queues) \
    RJ_LITERAL("{\"brokerDatas\":[" brokers "],\"queueDatas\":[" queues "]}")

static void assert_queue(struct rj_routing *routing, enum rj_queue_use use, size_t index,
                         const char *address, int32_t id)
{
    int32_t found = -1;
    assert_string_equal(rj_routing_queue(routing, use, index, &found)->address, address);
    assert_int_equal(found, id);
}

static void queues_are_numbered_by_broker_name_where_they_may_be_used(void **state)
{
    (void)state;
    struct rj_routing *routing = NULL;
    /* b is read-only, c has only a replica, and e is no broker. */
    /* clang-format off */
    assert_ok(rj_routing_decode(
        ROUTE(BROKER("d", 0) "," BROKER("b", 0) "," BROKER("c", 1) "," BROKER("a", 0),
              QUEUES("c", 6, 1) "," QUEUES("d", 6, 8) "," QUEUES("a", 6, 2) ","
              QUEUES("b", 4, 3) "," QUEUES("e", 6, 5)),
        &routing));
    /* clang-format on */
    assert_int_equal(routing->queues[RJ_READING], 14);
    assert_int_equal(routing->queues[RJ_WRITING], 10);
    assert_queue(routing, RJ_WRITING, 1, "a:1", 1);
    assert_queue(routing, RJ_WRITING, 2, "d:1", 0);
    assert_queue(routing, RJ_READING, 4, "b:1", 2);
    assert_queue(routing, RJ_READING, 5, "", 0);
    assert_string_equal(rj_routing_find(routing, NULL)->name, "a");
    assert_null(rj_routing_find(routing, "e"));
    rj_routing_borrow(routing);
    assert_int_equal(routing->queues[RJ_WRITING], 2 + 4);
    free(routing);

    assert_int_equal(rj_routing_decode(ROUTE(BROKER("a", 0), QUEUES("a", 6, 65537)), &routing),
                     RJ_ERR_TOO_LARGE);
}

static void a_key_picks_by_javas_hash(void **state)
{
    (void)state;
    assert_int_equal(rj_routing_index_of_key(RJ_LITERAL("hello"), 1000), 99162322 % 1000);
    /* This one's hash is INT32_MIN. */
    assert_int_equal(rj_routing_index_of_key(RJ_LITERAL("polygenelubricants"), 1000), 648);
    assert_int_equal(rj_routing_index_of_key(RJ_LITERAL("\xf0\x9f\x9a\x80"), 65536),
                     (0xd83d * 31 + 0xde80) % 65536);
}

static void members_take_blocks_of_queues_in_the_order_of_their_ids(void **state)
{
    (void)state;
    static const struct {
        const char *id;
        size_t queues;
        unsigned owned; /* A bit for each queue. */
    } cases[] = {{"a", 8, 0x07}, {"b", 8, 0x38}, {"c", 8, 0xc0},
                 {"b", 2, 0x02}, {"c", 2, 0x00}, {"stranger", 8, 0x00}};
    struct rj_standing standing;
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        assert_ok(rj_answer_standing(RJ_LITERAL("{\"consumerIdList\":[\"c\",\"a\",\"b\"]}"),
                                     rj_slice_of_text(cases[i].id), &standing));
        for (size_t queue = 0; queue < cases[i].queues; queue++) {
            assert_int_equal(rj_standing_owns(standing, queue, cases[i].queues),
                             cases[i].owned >> queue & 1);
        }
    }
    assert_int_equal(
        rj_answer_standing(RJ_LITERAL("{\"consumerIdList\":[1]}"), RJ_LITERAL("a"), &standing),
        RJ_ERR_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queues_are_numbered_by_broker_name_where_they_may_be_used),
        cmocka_unit_test(a_key_picks_by_javas_hash),
        cmocka_unit_test(members_take_blocks_of_queues_in_the_order_of_their_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

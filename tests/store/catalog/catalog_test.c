#include "store/catalog/catalog.h"

#include <stdio.h>

#include "tests/store/support.h"

static void a_definition_comes_back_whole_from_the_log_and_from_a_checkpoint(void **state)
{
    (void)state;
    open_store();
    struct rj_test_change change = rj_test_change(RJ_TOPIC, "../Örders/.");
    change.definition.text = RJ_LITERAL("+message.type=FIFO");
    change.definition.topic = (struct rj_topic_settings){
        .read_queues = 8, .write_queues = 4, .perm = 6, .sys_flag = 1, .ordered = 1};
    uint64_t id = define_as(change);
    for (unsigned pass = 0; pass < 2; pass++) {
        (pass == 0 ? crash_and_open : restart)();
        const struct rj_object *object = find_object(RJ_TOPIC, "../Örders/.");
        assert_true(rj_definition_equal(&object->is, &change.definition));
        assert_ptr_equal(rj_catalog_get(rj_store_catalog(rig->store), id), object);
        assert_null(find_object(RJ_GROUP, "../Örders/."));
    }
}

static void a_change_keeps_the_id_and_a_repeat_writes_nothing(void **state)
{
    (void)state;
    open_store();
    uint64_t id = define(RJ_TOPIC, "t");
    struct rj_test_change change = rj_test_change(RJ_TOPIC, "t");
    change.definition.topic.perm = 4;
    assert_int_equal(define_as(change), id);
    assert_int_equal(find_object(RJ_TOPIC, "t")->is.topic.perm, 4);
    uint64_t position = metric("ramjet_log_durable_position");
    assert_int_equal(define_as(change), id);
    assert_int_equal(metric("ramjet_log_durable_position"), position);
}

static void a_definition_is_not_seen_before_it_is_on_disk(void **state)
{
    (void)state;
    open_store();
    struct rj_test_change change = rj_test_change(RJ_TOPIC, "t");
    rj_test_disk_stall(rig->disk, true);
    assert_int_equal(run_for_queue(0, &change.job), RJ_ERR_WAIT);
    assert_null(find_object(RJ_TOPIC, "t"));
}

static void an_id_is_not_reused_even_when_every_trace_of_its_topic_has_expired(void **state)
{
    (void)state;
    rig->settings.retention_ms = 1;
    open_store();
    uint64_t key = new_queue("filler");
    uint64_t id = define(RJ_TOPIC, "t");
    undefine(RJ_TOPIC, "t");
    send_many(key, 9, BIG_BYTES);
    rj_test_store_run_for(rig, 2000);
    assert_false(file_exists(FIRST_SEGMENT));
    crash();
    remove_checkpoints();
    open_store();
    assert_null(find_object(RJ_TOPIC, "t"));
    assert_true(define(RJ_TOPIC, "t") > id);
}

static void many_changes_at_once_all_finish_up_to_the_limit(void **state)
{
    (void)state;
    static char names[300][8];
    static struct rj_test_change changes[300];
    rig->settings.max_topics = 100;
    open_store();
    for (size_t i = 0; i < RJ_COUNT_OF(changes); i++) {
        (void)snprintf(names[i], sizeof names[i], "t%zu", i / 2);
        changes[i] = rj_test_change(RJ_TOPIC, names[i]);
        start_for(0, &changes[i].job);
    }
    rj_test_store_settle(rig);
    for (size_t i = 0; i < RJ_COUNT_OF(changes); i++) {
        assert_int_equal(changes[i].job.result, i < 200 ? RJ_OK : RJ_ERR_FULL);
    }
    assert_int_equal(metric("ramjet_topics"), 100);
    undefine(RJ_TOPIC, "t0");
    (void)define(RJ_TOPIC, "another");
}

static void an_oversized_name_is_refused(void **state)
{
    (void)state;
    static char name[RJ_MAX_OBJECT_NAME_BYTES + 2];
    memset(name, 'n', sizeof name - 1);
    open_store();
    struct rj_test_change change = rj_test_change(RJ_GROUP, name);
    assert_int_equal(run_for_queue(0, &change.job), RJ_ERR_TOO_LARGE);
    (void)define(RJ_GROUP, name + 1);
}

static void a_change_that_must_wait_for_the_next_segment_is_woken(void **state)
{
    (void)state;
    static uint8_t text[RJ_MAX_OBJECT_TEXT_BYTES];
    open_store();
    uint64_t key = new_queue("t");
    send_many(key, 7, BIG_BYTES);
    (void)send_one(key, payload_to_end_first_segment() - 20000);
    rj_test_store_settle(rig);
    struct rj_test_change change = rj_test_change(RJ_TOPIC, "long");
    change.definition.text = rj_slice_of(text, sizeof text);
    (void)define_as(change);
}

static void the_queues_of_a_deleted_topic_are_freed(void **state)
{
    (void)state;
    open_store();
    uint64_t key = new_queue("t");
    for (uint64_t queue = key; queue < key + 8; queue++) {
        send_many(queue, 10, 10);
    }
    undefine(RJ_TOPIC, "t");
    rj_test_store_run_for(rig, 60000);
    assert_int_equal(metric("ramjet_queues"), 0);
    assert_int_equal(metric("ramjet_index_memory_bytes"), 0);
    crash_and_open();
    assert_int_equal(metric("ramjet_queues"), 0);
    assert_int_equal(send_one(new_queue("t"), 10).offset, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_definition_comes_back_whole_from_the_log_and_from_a_checkpoint),
        rig_test(a_change_keeps_the_id_and_a_repeat_writes_nothing),
        rig_test(a_definition_is_not_seen_before_it_is_on_disk),
        rig_test(an_id_is_not_reused_even_when_every_trace_of_its_topic_has_expired),
        rig_test(many_changes_at_once_all_finish_up_to_the_limit),
        rig_test(an_oversized_name_is_refused),
        rig_test(a_change_that_must_wait_for_the_next_segment_is_woken),
        rig_test(the_queues_of_a_deleted_topic_are_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Whichever allocation or disk call fails, the key index, here apart from a store, recovers. */
#include "codec/rocketmq/record.h"
#include "store/keys/indexer.h"
#include "store/keys/search.h"
#include "tests/store/sweep.h"

/* It has one stretch, whose only entry has a key. */
static struct rj_log keyed_log;
static unsigned successes;

static void prepare_keyed_stretch(void)
{
    struct rj_disk *disk = rj_test_disk_interface(rig->disk);
    keyed_log = (struct rj_log){
        .disk = disk,
        .segment_bytes = RJ_STRETCH_BYTES,
        .salt = RJ_NEVER,
        .committed = RJ_STRETCH_BYTES,
        .durable = RJ_STRETCH_BYTES,
    };
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES] = {0};
    uint8_t *payload = block + RJ_ENTRY_HEADER_BYTES;
    struct rj_record record = {
        .born_host.ip_bytes = 4, .topic = RJ_LITERAL("t"), .properties = RJ_LITERAL("KEYS\1k\2")};
    struct rj_entry entry = {.kind = RJ_ENTRY_RECORD, .count = 1};
    entry.payload = rj_slice_of(payload, rj_record_encode(payload, &record));
    rj_entry_write(block, &entry, keyed_log.salt);
    int file = -1;
    assert_ok(disk->open(disk, FIRST_SEGMENT, RJ_OPEN_CREATE, &file));
    assert_ok(disk->write(disk, file, 0, block, sizeof block));
    disk->close(disk, file);
    rj_test_disk_copy(rig->disk, FIRST_SEGMENT, "0000000002000000.keys");
}

/* One run of a broker. A search that succeeds finds the message. */
static bool index_and_search(void)
{
    struct rj_store_settings settings = {.key_index = true, .key_index_bytes_per_s = RJ_GIB};
    struct rj_segments segments = {.items = &(struct rj_segment){0}, .count = 1};
    struct rj_key_index index;
    struct rj_indexer *indexer = NULL;
    struct rj_search search = {
        .term = {RJ_TERM_KEY, RJ_LITERAL("k")},
        .period = {0, RJ_NEVER},
        .max_count = 1,
        .spare_bytes = RJ_GIB,
    };
    enum rj_err err = rj_key_index_init(&index, &keyed_log, &settings, &segments);
    if (err == RJ_OK && (err = rj_indexer_create(&index, &indexer)) == RJ_OK) {
        /* It asks for a long rest once it is done, or has failed. */
        for (uint64_t now_ns = 0; now_ns < RJ_NS_PER_S;) {
            now_ns = rj_indexer_step(indexer, now_ns, 0);
        }
        rj_search_begin(&index, &search);
        err = rj_search_step(&index, &search);
        assert_true(err != RJ_OK || search.count == 1);
    }
    rj_indexer_destroy(indexer);
    rj_key_index_fini(&index);
    return err == RJ_OK;
}

static void index_and_search_twice(void)
{
    successes = index_and_search() + index_and_search();
}

static void check_one_search_succeeded(void)
{
    assert_true(successes > 0);
    assert_int_equal(rj_test_disk_usage(rig->disk).open_files, 0);
}

static void the_key_index_outlasts_any_one_failure(void **state)
{
    (void)state;
    assert_true(sweep((struct story){prepare_keyed_stretch, index_and_search_twice,
                                     check_one_search_succeeded}) > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_key_index_outlasts_any_one_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

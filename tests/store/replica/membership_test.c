#include "store/replica/membership.h"

#include "store/os/whole.h"
#include "store/replica/replica.h"
#include "tests/store/damage_support.h"

enum {
    CHECKSUM_AT = 8,
    VERSION_AT = 12,
    SEGMENT_BYTES_AT = 56,
    FITNESS_AT = 64,
    LINEAGE_AT = 68,
};

static const struct rj_membership sample = {
    .group_id = 1,
    .store_id = 2,
    .fitness = RJ_FIT_FOR_COPY,
    .accepted_before = 3,
    .cut_start = RJ_BLOCK_BYTES,
    .cut_end = 2 * RJ_BLOCK_BYTES,
    .segment_bytes = RJ_MIB,
    .lineage = {2, {{4, 0}, {5, RJ_BLOCK_BYTES}}},
};

static struct rj_membership loaded;

static struct rj_disk *disk(void)
{
    return rj_test_disk_interface(rig->disk);
}

static enum rj_err load(void)
{
    memset(&loaded, 0, sizeof loaded);
    return rj_membership_load(disk(), &loaded);
}

static void it_comes_back_as_it_was_saved(void **state)
{
    (void)state;
    assert_int_equal(load(), RJ_ERR_NOT_FOUND);
    assert_no_complaint();
    assert_ok(rj_membership_save(disk(), &sample));
    assert_ok(load());
    assert_memory_equal(&loaded, &sample, sizeof sample);
}

static void a_power_cut_leaves_the_old_file_or_the_new(void **state)
{
    (void)state;
    struct rj_membership next = sample;
    next.store_id++;
    for (uint64_t seed = 0; seed < 200; seed++) {
        renew_rig(seed);
        assert_ok(rj_membership_save(disk(), &sample));
        rj_test_disk_power_cut_at(rig->disk, 1 + seed % 7);
        bool saved = rj_membership_save(disk(), &next) == RJ_OK;
        crash();
        assert_ok(load());
        assert_in_range(loaded.store_id, saved ? next.store_id : sample.store_id, next.store_id);
    }
}

static void a_damaged_one_stops_the_start_and_names_the_ways_out(void **state)
{
    (void)state;
    struct rj_replica replica;
    for (uint64_t at = 0; at < RJ_BLOCK_BYTES; at += 1 + at / 32) {
        assert_ok(rj_membership_save(disk(), &sample));
        rj_test_disk_flip_bit(rig->disk, RJ_MEMBERSHIP_NAME, at, at % 8);
        assert_int_equal(rj_replica_init(&replica, disk(), RJ_LITERAL("a"), 1), RJ_ERR_DAMAGED);
        assert_reported("empty store.dir");
    }
    rj_test_disk_shorten(rig->disk, RJ_MEMBERSHIP_NAME, 0);
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_DAMAGED);
}

/* With the checksum made good. */
static enum rj_err load_with(size_t at, uint32_t value)
{
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES];
    assert_ok(rj_membership_save(disk(), &sample));
    rj_test_disk_peek(rig->disk, RJ_MEMBERSHIP_NAME, 0, block, sizeof block);
    rj_store_le32(block + at, value);
    rj_store_le32(
        block + CHECKSUM_AT,
        rj_checksum(UINT32_MAX, rj_slice_of(block + VERSION_AT, sizeof block - VERSION_AT)));
    assert_ok(rj_whole_write(disk(), RJ_MEMBERSHIP_NAME, block, sizeof block));
    return load();
}

static void one_that_is_newer_or_makes_no_sense_is_refused(void **state)
{
    (void)state;
    assert_ok(load_with(FITNESS_AT, RJ_FIT));
    assert_int_equal(load_with(VERSION_AT, RJ_FORMAT_VERSION + 1), RJ_ERR_UNSUPPORTED);
    assert_reported("a newer release");
    assert_int_equal(load_with(FITNESS_AT, RJ_FIT_FOR_NOTHING + 1), RJ_ERR_DAMAGED);
    assert_int_equal(load_with(SEGMENT_BYTES_AT, 0), RJ_ERR_DAMAGED);
    assert_int_equal(load_with(LINEAGE_AT, 3), RJ_ERR_DAMAGED);
}

static void a_members_store_does_not_run_alone(void **state)
{
    (void)state;
    use_small_segments();
    assert_ok(rj_membership_save(disk(), &sample));
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_DENIED);
    assert_reported("belongs to a replica group");
    assert_ok(load_with(FITNESS_AT, RJ_FIT_FOR_NOTHING));
    assert_int_equal(rj_test_store_open(rig), RJ_ERR_DENIED);
    assert_reported("an unfinished copy");
    assert_ok(rj_membership_save(disk(), &(struct rj_membership){.store_id = 1}));
    open_store();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(it_comes_back_as_it_was_saved),
        rig_test(a_power_cut_leaves_the_old_file_or_the_new),
        rig_test(a_damaged_one_stops_the_start_and_names_the_ways_out),
        rig_test(one_that_is_newer_or_makes_no_sense_is_refused),
        rig_test(a_members_store_does_not_run_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The first byte says who gets the rest: a relay, a mirror or a copier as memos, or the reader of
 * the membership file as its contents, with the checksum made good. */
#include "store/log/entry.h"
#include "store/os/whole.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test_pair.h"

enum target {
    RELAY,
    MIRROR,
    COPIER,
    MEMBERSHIP,
    TARGET_COUNT
};

enum {
    CHECKSUM_AT = 8,
    CHECKED_FROM = 12
};

static void read_membership(struct rj_disk *disk, struct rj_slice contents)
{
    _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES] = "RAMJETMB";
    struct rj_slice checked = rj_slice_of(block + CHECKED_FROM, sizeof block - CHECKED_FROM);
    contents.len = rj_min(contents.len, checked.len);
    (void)rj_slice_copy(block + CHECKED_FROM, contents);
    rj_store_le32(block + CHECKSUM_AT, rj_checksum(UINT32_MAX, checked));
    enum rj_err err = rj_whole_write(disk, RJ_MEMBERSHIP_NAME, block, sizeof block);
    RJ_ASSERT(err == RJ_OK);

    struct rj_membership first = {0};
    struct rj_membership second = {0};
    if (rj_membership_load(disk, &first) == RJ_OK) {
        err = rj_membership_save(disk, &first);
        err = err == RJ_OK ? rj_membership_load(disk, &second) : err;
        RJ_ASSERT(err == RJ_OK && first.store_id == second.store_id &&
                  memcmp(&first.lineage, &second.lineage, sizeof first.lineage) == 0);
    }
}

static void take_memos(struct rj_test_pair *pair, enum target target, struct rj_slice memos)
{
    bool is_ready =
        rj_test_pair_lead(pair, 1) == RJ_OK &&
        (target == MIRROR ? rj_test_pair_catch_up(pair) : rj_test_pair_follow(pair) == RJ_OK) &&
        rj_test_pair_link(pair) == RJ_OK;
    RJ_ASSERT(is_ready);
    if (target == RELAY) {
        rj_builder_put(&pair->leaders_end.input, memos);
        (void)rj_test_pair_step_relay(pair);
        /* No word of a follower's may keep the leader from serving another. */
        bool serves = rj_test_pair_catch_up(pair);
        RJ_ASSERT(serves);
    } else {
        rj_builder_put(&pair->followers_end.input, memos);
        (void)rj_test_pair_step_follower(pair);
        (void)!rj_test_pair_follow(pair);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(data, rj_min(size, 64 * RJ_KIB)));
    enum target target = rj_cursor_u8(&cur) % TARGET_COUNT;
    struct rj_test_store *leader = rj_test_store_create(1);
    struct rj_test_store *follower = rj_test_store_create(2);
    if (target == MEMBERSHIP) {
        read_membership(rj_test_disk_interface(leader->disk), cur.rest);
    } else {
        struct rj_test_pair *pair = rj_test_pair_create(leader, follower);
        take_memos(pair, target, cur.rest);
        rj_test_pair_destroy(pair);
    }
    rj_test_store_destroy(follower);
    rj_test_store_destroy(leader);
    return 0;
}

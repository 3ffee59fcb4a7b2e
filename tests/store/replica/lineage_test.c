#include "store/replica/lineage.h"

#include <inttypes.h>

#include "codec/base/random.h"
#include "store/os/disk.h"
#include "tests/support/test.h"
#include "tests/support/test_settings.h"

enum {
    MEMBERS = 4,
    MAX_BLOCKS = 512,
    ROUNDS = 120,
};

/* A log as the epoch that wrote each of its blocks. */
struct member {
    struct rj_lineage lineage;
    uint64_t writers[MAX_BLOCKS];
    uint64_t blocks;
};

static uint64_t shared_blocks(const struct member *a, const struct member *b)
{
    uint64_t count = 0;
    while (count < rj_min(a->blocks, b->blocks) && a->writers[count] == b->writers[count]) {
        count++;
    }
    return count;
}

static bool agrees_with_its_blocks(const struct member *a, const struct member *b)
{
    uint64_t end = rj_min(a->blocks, b->blocks) * RJ_BLOCK_BYTES;
    uint64_t start = rj_lineage_start_of(&a->lineage, (a->blocks - 1) * RJ_BLOCK_BYTES);
    uint64_t first = a->blocks - 1;
    while (first > 0 && a->writers[first - 1] == a->writers[first]) {
        first--;
    }
    return start == first * RJ_BLOCK_BYTES &&
           rj_min(end, rj_lineage_fork(&a->lineage, &b->lineage)) ==
               shared_blocks(a, b) * RJ_BLOCK_BYTES;
}

/* Any member leads, and any others take some of its log, so that forks come in every shape. */
static bool survives_history(struct rj_random *random)
{
    static struct member members[MEMBERS];
    members[0] = (struct member){.writers = {1}, .blocks = 1};
    rj_lineage_begin(&members[0].lineage, 1, RJ_BLOCK_BYTES);
    for (size_t i = 1; i < MEMBERS; i++) {
        members[i] = members[0];
    }
    bool agrees = true;
    for (uint64_t epoch = 2; epoch < ROUNDS; epoch++) {
        struct member *leader = &members[rj_random_below(random, MEMBERS)];
        rj_lineage_begin(&leader->lineage, epoch, leader->blocks * RJ_BLOCK_BYTES);
        for (uint64_t count = rj_random_below(random, 4); count > 0; count--) {
            leader->writers[leader->blocks++] = epoch;
        }
        for (struct member *other = members; other < members + MEMBERS; other++) {
            agrees &= agrees_with_its_blocks(other, leader);
            if (other != leader && rj_random_below(random, 3) == 0) {
                uint64_t kept = shared_blocks(other, leader);
                *other = *leader;
                other->blocks = kept + rj_random_below(random, leader->blocks - kept + 1);
            }
        }
    }
    return agrees;
}

static void logs_part_where_their_lineages_do(void **state)
{
    (void)state;
    uint64_t first = rj_test_setting("RJ_TEST_SEED", 1);
    for (uint64_t seed = first; seed < first + 200; seed++) {
        if (!survives_history(&(struct rj_random){seed})) {
            fail_msg("RJ_TEST_SEED=%" PRIu64, seed);
        }
    }
}

static void the_oldest_epochs_are_forgotten(void **state)
{
    (void)state;
    struct rj_lineage old = {0};
    rj_lineage_begin(&old, 1, RJ_BLOCK_BYTES);
    struct rj_lineage lineage = old;
    for (uint64_t epoch = 2; epoch <= RJ_MAX_EPOCHS + 1; epoch++) {
        assert_int_equal(rj_lineage_fork(&lineage, &old),
                         epoch > 2 ? 2 * RJ_BLOCK_BYTES : RJ_NEVER);
        rj_lineage_begin(&lineage, epoch, epoch * RJ_BLOCK_BYTES);
    }
    assert_int_equal(lineage.count, RJ_MAX_EPOCHS);
    assert_int_equal(rj_lineage_fork(&lineage, &old), 0);
    assert_int_equal(rj_lineage_start_of(&lineage, 0), RJ_NEVER);
}

static bool is_taken(struct rj_lineage lineage, size_t cut_bytes)
{
    uint8_t bytes[RJ_MAX_LINEAGE_BYTES];
    struct rj_builder out = rj_builder_over(bytes, sizeof bytes);
    rj_lineage_put(&lineage, &out);
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(bytes, out.len - cut_bytes));
    struct rj_lineage taken = {0};
    rj_lineage_take(&cur, &taken);
    return rj_cursor_finish(&cur) == RJ_OK && memcmp(&taken, &lineage, sizeof taken) == 0;
}

static void only_a_sound_lineage_is_taken(void **state)
{
    (void)state;
    struct rj_lineage sound = {2, {{1, 0}, {5, RJ_BLOCK_BYTES}}};
    assert_true(is_taken(sound, 0));
    assert_false(is_taken(sound, 1));
    assert_false(is_taken((struct rj_lineage){2, {{5, 0}, {5, RJ_BLOCK_BYTES}}}, 0));
    assert_false(is_taken((struct rj_lineage){2, {{1, 0}, {5, 0}}}, 0));
    assert_false(is_taken((struct rj_lineage){2, {{1, 0}, {5, 1}}}, 0));

    static const uint8_t too_long[2 * RJ_MAX_LINEAGE_BYTES] = {RJ_MAX_EPOCHS + 1};
    struct rj_cursor cur = rj_cursor_over(rj_slice_of(too_long, sizeof too_long));
    rj_lineage_take(&cur, &sound);
    assert_true(cur.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logs_part_where_their_lineages_do),
        cmocka_unit_test(the_oldest_epochs_are_forgotten),
        cmocka_unit_test(only_a_sound_lineage_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

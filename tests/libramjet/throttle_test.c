#include "tools/libramjet/throttle.h"

#include "tests/support/test.h"

#define MARGIN_NS RJ_NS_PER_S
#define DEADLINE_NS (10 * RJ_NS_PER_S)

static struct rj_throttle throttle;
static struct rj_parcel parcels[4];

/* The first `sent` are in flight. */
static void start(bool pinned, size_t sent)
{
    rj_throttle_init(&throttle, MARGIN_NS);
    for (size_t i = 0; i < RJ_COUNT_OF(parcels); i++) {
        parcels[i] = (struct rj_parcel){.placed = pinned, .deadline_ns = DEADLINE_NS};
        if (i < sent) {
            assert_true(rj_throttle_admit(&throttle, &parcels[i]));
            rj_throttle_begin(&throttle);
        }
    }
}

static void assert_takes(uint64_t now_ns, const struct rj_parcel *parcel, bool goes)
{
    bool may_go = false;
    assert_ptr_equal(rj_throttle_take(&throttle, now_ns, &may_go), parcel);
    assert_int_equal(may_go, goes);
    if (may_go) {
        rj_throttle_begin(&throttle);
    }
}

static void after_a_pause_the_window_opens_until_none_is_left(void **state)
{
    (void)state;
    start(false, 2);
    rj_throttle_refuse(&throttle, &parcels[0]);
    assert_false(rj_throttle_admit(&throttle, &parcels[2]));
    rj_throttle_refuse(&throttle, &parcels[1]);
    assert_takes(0, NULL, false);
    throttle.paused = false;
    assert_takes(0, &parcels[0], true);
    assert_takes(0, NULL, false);
    rj_throttle_end(&throttle, &parcels[0]);
    assert_takes(0, &parcels[1], true);
    assert_takes(0, &parcels[2], true);
    rj_throttle_end(&throttle, &parcels[1]);
    rj_throttle_end(&throttle, &parcels[2]);
    assert_takes(0, NULL, false);
    assert_true(rj_throttle_admit(&throttle, &parcels[3]));
}

static void ordered_parcels_go_alone_and_never_after_a_later_one(void **state)
{
    (void)state;
    start(true, 4);
    rj_throttle_refuse(&throttle, &parcels[0]);
    rj_throttle_refuse(&throttle, &parcels[2]);
    rj_throttle_refuse(&throttle, &parcels[3]);
    throttle.paused = false;
    assert_takes(0, NULL, false);
    rj_throttle_end(&throttle, &parcels[1]);
    assert_takes(0, &parcels[0], false);
    assert_takes(0, &parcels[2], true);
    rj_throttle_refuse(&throttle, &parcels[2]);
    throttle.paused = false;
    assert_takes(0, &parcels[2], true);
    throttle.window = RJ_COUNT_OF(parcels);
    assert_takes(0, NULL, false);
    rj_throttle_end(&throttle, &parcels[2]);
    assert_takes(0, &parcels[3], true);
}

static void parcels_are_given_up_before_their_deadline(void **state)
{
    (void)state;
    start(false, 2);
    rj_throttle_refuse(&throttle, &parcels[0]);
    assert_false(rj_throttle_admit(&throttle, &parcels[2]));
    assert_takes(0, NULL, false);
    assert_takes(DEADLINE_NS - MARGIN_NS, &parcels[2], false);
    assert_takes(DEADLINE_NS - MARGIN_NS, &parcels[0], false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_a_pause_the_window_opens_until_none_is_left),
        cmocka_unit_test(ordered_parcels_go_alone_and_never_after_a_later_one),
        cmocka_unit_test(parcels_are_given_up_before_their_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

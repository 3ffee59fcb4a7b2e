#include "tests/simulation/faults.h"

#include "tests/simulation/damage.h"
#include "tests/simulation/network.h"
#include "tests/support/test_time.h"

#define YEAR_MS (UINT64_C(365) * 24 * 3600 * 1000)
#define ROOMY_BYTES (1024 * RJ_GIB)

static void end_stalls(void)
{
    struct rj_test_broker *broker = world.victim;
    rj_test_disk_stall(broker->disk, false);
    broker->janitor.paused = broker->slow_lane.paused = false;
    for (unsigned i = 0; i < RJ_TEST_MAX_CORES; i++) {
        broker->cores[i].paused = false;
    }
}

static void stall(void)
{
    struct rj_test_broker *broker = world.victim;
    tally.stalls++;
    if (one_in(3)) {
        rj_test_disk_stall(broker->disk, true);
    } else if (one_in(2)) {
        (one_in(4) ? &broker->slow_lane : &broker->janitor)->paused = true;
    } else {
        broker->cores[below(broker->settings.core_count)].paused = true;
    }
}

static void fail_calls(void)
{
    enum rj_test_disk_call call = (enum rj_test_disk_call)below(RJ_TEST_DISK_CALL_KINDS);
    rj_test_disk_fail(world.victim->disk, call, RJ_ERR_IO, 1 + (unsigned)any_size(4));
}

static void resize_disk(void)
{
    struct rj_test_disk *disk = world.victim->disk;
    uint64_t room_bytes = any_size(2 * world.victim->store_settings.segment_bytes);
    rj_test_disk_set_capacity(
        disk, one_in(2) ? ROOMY_BYTES : rj_test_disk_usage(disk).allocated_bytes + room_bytes);
}

static void step_clock(void)
{
    uint64_t ms = 1 + (one_in(8) ? below(YEAR_MS / 16) : below(2 * world.max_delay_ms));
    uint64_t true_ms = RJ_TEST_START_TIME.wall_ms +
                       (world.broker->now.mono_ns - RJ_TEST_START_TIME.mono_ns) / RJ_NS_PER_MS;
    uint64_t from_ms = world.broker->now.wall_ms;
    uint64_t to_ms = one_in(2) ? from_ms + ms : from_ms - ms;
    world.broker->now.wall_ms = to_ms = from_ms != true_ms && !one_in(4) ? true_ms : to_ms;
    world.now.stepped_ahead_ms += to_ms - rj_min(to_ms, from_ms);
    world.now.clock_steps++;
    tally.clock_steps++;
}

static const struct fault {
    const char *name;
    void (*strike)(void);
    unsigned seeds;   /* One seed in this many has it, */
    unsigned actions; /* once in about this many actions, */
    unsigned outages; /* and in this many outages. 0 is never. */
} faults[] = {
    {"a stall", stall, 2, 60, 0},
    {"a dropped connection", network_drop_one, 2, 40, 0},
    {"failing calls to the disk", fail_calls, 3, 100, 6},
    {"a change of the free space", resize_disk, 3, 150, 0},
    {"a step of the clock", step_clock, 3, 150, 3},
    {"damage to a message", damage_message, 5, 100, 0},
    {"damage to an index page", damage_page, 6, 50, 0},
    {"damage to an entry that has a copy", damage_copied_entry, 6, 100, 0},
    {"damage to the header of a flush", damage_flush_header, 6, 100, 0},
    {"the loss of checkpoints", damage_checkpoints, 2, 0, 3},
};

static bool enabled[RJ_COUNT_OF(faults)];

void faults_begin(void)
{
    for (size_t i = 0; i < RJ_COUNT_OF(faults); i++) {
        enabled[i] = one_in(faults[i].seeds);
    }
}

static void strike(bool up)
{
    for (size_t i = 0; i < RJ_COUNT_OF(faults); i++) {
        unsigned rarity = up ? faults[i].actions : faults[i].outages;
        if (enabled[i] && rarity > 0 && one_in(rarity)) {
            narrate("%s", faults[i].name);
            faults[i].strike();
        }
    }
}

void faults_while_up(void)
{
    if (one_in(20)) {
        end_stalls();
    }
    strike(true);
}

void faults_while_down(void)
{
    strike(false);
}

void faults_calm(void)
{
    end_stalls();
    for (unsigned call = 0; call < RJ_TEST_DISK_CALL_KINDS; call++) {
        rj_test_disk_fail(world.victim->disk, (enum rj_test_disk_call)call, RJ_OK, 0);
    }
}

void faults_heal(void)
{
    faults_calm();
    rj_test_disk_set_capacity(world.victim->disk, ROOMY_BYTES);
}

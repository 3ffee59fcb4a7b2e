#include "tests/simulation/life.h"

#include "store/os/disk.h"
#include "store/os/report.h"
#include "store/store.h"
#include "tests/simulation/crowd.h"
#include "tests/simulation/damage.h"
#include "tests/simulation/faults.h"
#include "tests/simulation/inside.h"
#include "tests/simulation/network.h"

#define MOST_ACTIONS 240

enum ending {
    POWER_CUT,
    KILL,
    STOP
};

static struct {
    uint64_t trimmed;              /* At the start of this run, */
    uint64_t failed_queued_writes; /* and likewise. */
    bool in_housekeeping;          /* The last step was. */
} life;

static bool is_off(void)
{
    return rj_test_disk_is_off(world.broker->disk);
}

/* Arms a crash within the next `operations` of the disk. */
static void doom(enum ending ending, uint64_t operations)
{
    (ending == KILL ? rj_test_disk_kill_at : rj_test_disk_power_cut_at)(world.broker->disk,
                                                                        1 + below(operations));
}

/* It would come back if a later flush happened to end where it starts, which is too rare to await.
 */
static void expect_no_flush_beyond_the_end(void)
{
    const struct rj_flush *last = inside_last_flush();
    uint8_t header[RJ_ENTRY_HEADER_BYTES];
    for (uint64_t position = last->next; position < last->next + last->segment_bytes &&
                                         inside_peek(position, header, sizeof header);
         position += RJ_BLOCK_BYTES) {
        expect(!rj_entry_is_stamped(header, position, last->salt),
               "recovery leaves an entry at %" PRIu64 ", beyond the end of the log", position);
    }
}

/* A start that a crash or a failing disk may cut short. */
static void start_in_vain(void)
{
    struct rj_test_disk *disk = world.broker->disk;
    enum ending ending = one_in(3) ? KILL : POWER_CUT;
    world_choose_plan(world.broker);
    doom(ending, 60);
    bool started = rj_test_broker_try_start(world.broker) == RJ_OK;
    tally.cuts_in_recovery += is_off();
    rj_test_disk_kill(disk);
    if (started) {
        rj_test_broker_close(world.broker);
    } else {
        rj_test_disk_restart(disk);
    }
}

static void start(void)
{
    struct rj_test_disk *disk = world.broker->disk;
    while (one_in(6)) {
        start_in_vain();
    }
    world_choose_plan(world.broker);
    uint64_t failures = rj_test_disk_usage(disk).failed_calls;
    enum rj_err err = rj_test_broker_try_start(world.broker);
    faults_calm();
    if (err != RJ_OK && rj_test_disk_usage(disk).failed_calls > failures) {
        err = rj_test_broker_try_start(world.broker);
    }
    expect(err == RJ_OK, "the broker does not start: %s", rj_err_text(err));
    world.now.run++;
    world.log_failed = false;
    life.trimmed = inside_trimmed();
    life.failed_queued_writes = rj_test_disk_usage(disk).failed_queued_writes;
    expect_no_flush_beyond_the_end();
}

static void shut_down(void)
{
    inside_tally(world.broker->store);
    tally.trims += inside_trimmed() > life.trimmed;
    network_drop_all();
    rj_test_broker_close(world.broker);
    rj_test_broker_skip(world.broker, any_size(2 * world.max_delay_ms));
}

static bool run_until(bool (*holds)(void *), void *context, uint64_t patience_ms)
{
    return rj_test_broker_run_until(world.broker, holds, context, patience_ms);
}

static void step_some(uint64_t most)
{
    for (uint64_t steps = below(most); steps > 0 && !is_off(); steps--) {
        network_pump(true);
        uint64_t turns = world.broker->janitor.turns;
        if (!rj_test_broker_step(world.broker)) {
            rj_test_broker_skip(world.broker, 1);
            steps = rj_min(steps, 3);
        }
        life.in_housekeeping = world.broker->janitor.turns != turns;
    }
}

static void work(enum ending ending)
{
    uint64_t actions = below(MOST_ACTIONS);
    uint64_t pace = UINT64_C(3) << below(4);
    bool aims_at_housekeeping = one_in(3);
    uint64_t housekeeping = 0;
    bool doomed = false;
    for (uint64_t i = 0; !is_off() && i < actions + (ending == STOP ? 0 : 100); i++) {
        faults_while_up();
        crowd_act();
        step_some(pace);
        if (one_in(16)) {
            rj_test_broker_skip(world.broker, any_size(one_in(4) ? 4000 : 200));
        }
        if (!world.log_failed && !is_off() &&
            rj_test_disk_usage(world.broker->disk).failed_queued_writes >
                life.failed_queued_writes) {
            world.log_failed = true;
            tally.log_failures++;
            actions = rj_min(actions, i);
        }
        housekeeping = i < actions ? inside_housekeeping() : housekeeping;
        if (i >= actions && !doomed && ending != STOP &&
            (!aims_at_housekeeping || housekeeping != inside_housekeeping())) {
            doom(ending, 14);
            doomed = true;
        }
    }
}

static void run_once(enum ending ending)
{
    start();
    if (world.now.run == 1 || !one_in(4)) {
        crowd_audit();
    }
    work(ending);
    tally.cuts_in_housekeeping += ending == POWER_CUT && is_off() && life.in_housekeeping;
    if (ending == STOP) {
        narrate("a clean stop");
        faults_calm();
        rj_test_broker_stop(world.broker);
        tally.stops++;
    } else if (ending == KILL) {
        narrate("a kill");
        rj_test_disk_kill(world.broker->disk);
        tally.kills++;
    } else {
        narrate("a power cut");
        if (!is_off()) {
            rj_test_disk_power_cut(world.broker->disk);
        }
        tally.cuts++;
    }
    shut_down();
    faults_while_down();
}

static void settle_up(void)
{
    faults_heal();
    start();
    crowd_audit();
    crowd_finish();
    shut_down();
}

uint64_t live(uint64_t seed)
{
    world_begin(seed);
    rj_report_redirect(damage_hear_report);
    faults_begin();
    crowd_begin(run_until);
    for (uint64_t last = tally.cuts + CUTS_PER_SEED; tally.cuts < last;) {
        run_once(one_in(6) ? KILL + (enum ending)one_in(3) : POWER_CUT);
    }
    settle_up();
    world_tally_disk(world.broker->disk);
    network_end();
    world_end();
    return world.trace;
}

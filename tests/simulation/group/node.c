/* Stands for control/server.c and control/replica/replication.c, and for the machine. */
#include "tests/simulation/group/group.h"
#include "tests/simulation/group/ledger.h"
#include "tests/simulation/group/storm.h"
#include "tests/simulation/inside.h"
#include "tests/simulation/network.h"

#define RETIRE_PATIENCE_MS 3000

bool is_rung(const struct rj_doorbell *bell)
{
    return atomic_load(&bell->state) == RJ_DOORBELL_RUNG;
}

bool thread_wakes(const struct thread *thread, bool has_news)
{
    return is_due(thread->paused_until_ns) && (has_news || is_due(thread->wake_ns));
}

uint64_t soon_ns(void)
{
    return group.is_stormy && one_in(4) ? in_ms(any_size(one_in(16) ? 1000 : 20)) : now_ns();
}

bool node_listens(const struct node *node)
{
    return node->broker->dataplane != NULL && node->phase != CLOSING;
}

void node_describe(struct node *node)
{
    rj_member_describe(&node->process.member, &node->process.replica);
    rj_doorbell_ring(&node->process.council_bell);
}

bool node_hand_over(struct node *node, const struct node *successor)
{
    struct rj_builder ignored = rj_builder_growing();
    enum rj_err err = rj_member_hand_over(
        &node->process.member, rj_slice_of_text(successor ? successor->settings.self.name : ""),
        now_ns(), &ignored);
    rj_builder_fini(&ignored);
    rj_doorbell_ring(&node->process.council_bell);
    return err == RJ_OK;
}

static void read_roster(struct rj_replica_service *service, struct rj_replica_roster *out)
{
    rj_member_put_roster(&RJ_CONTAINER_OF(service, struct process, service)->member, now_ns(), out);
}

static void start(struct node *node)
{
    struct process *process = &node->process;
    narrate("m%u starts", node->number);
    memset(process, 0, sizeof *process);
    process->service.read = read_roster;
    process->council.etcd.number = node->number;
    struct rj_founding founding = {.group_id = rj_random_next(&world.random) | 1};
    rj_member_init(&process->member, &node->settings, &founding);
    node->broker->settings.replicas = &process->service;
    world_choose_plan(node->broker);
    node->is_unplugged = false;
    node->phase = BETWEEN_TERMS;
}

static struct rj_mandate mandate_of(const struct process *process)
{
    const struct rj_mandate *held = rj_member_mandate(&process->member);
    return held != NULL ? *held : (struct rj_mandate){0};
}

static void close_store(struct node *node)
{
    struct process *process = &node->process;
    group_evict_clients(node);
    if (node->broker->dataplane != NULL) {
        inside_tally(process->store);
        rj_test_broker_close(node->broker);
    } else if (process->store != NULL) {
        rj_store_close(process->store);
    }
    process->store = NULL;
}

static void go_down(struct node *node)
{
    node->phase = DOWN;
    node->epoch = node->paused_until_ns = 0;
    node->main = (struct thread){.wake_ns = in_ms(group.is_stormy ? storm_outage_ms() : 10)};
}

static void exit_process(struct node *node)
{
    narrate("m%u exits", node->number);
    tally.failed_processes += node->process.failed;
    tally.stops += !node->process.failed;
    etcd_leave(&node->process.council.etcd);
    rj_test_disk_power_cut_at(node->broker->disk, 0);
    go_down(node);
    storm_while_down(node);
}

static enum rj_err open_store(struct node *node)
{
    struct process *process = &node->process;
    struct rj_test_broker *broker = node->broker;
    if (!process->has_replica) {
        enum rj_err err = rj_replica_init(&process->replica, rj_test_disk_interface(broker->disk),
                                          rj_slice_of_text(node->settings.self.name),
                                          rj_random_next(&world.random));
        if (err != RJ_OK) {
            return err;
        }
        process->has_replica = true;
    }
    return process->mandate.epoch > 0
               ? rj_replica_lead(&process->replica, &broker->store_settings, process->mandate,
                                 broker->now, &process->store)
               : rj_replica_follow(&process->replica, &broker->store_settings, broker->now,
                                   &process->store);
}

static void recover(struct node *node)
{
    struct process *process = &node->process;
    struct rj_test_disk *disk = node->broker->disk;
    uint64_t failures = rj_test_disk_usage(disk).failed_calls;
    storm_aim_at_recovery(node);
    enum rj_err err = open_store(node);
    process->store = err == RJ_OK ? process->store : NULL;
    if (rj_test_disk_is_off(disk)) {
        return;
    }
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        expect(err == RJ_ERR_DISK_FULL || process->replica.unsure ||
                   rj_test_disk_usage(disk).failed_calls > failures,
               "m%u does not start: %s", node->number, rj_err_text(err));
        process->failed = true;
        exit_process(node);
        return;
    }
    node->epoch = err == RJ_OK ? process->mandate.epoch : 0;
    if (node->epoch > 0) {
        rj_quorum_init(&process->quorum, process->store, node->settings.patience_ns,
                       process->tap_bells, &process->council_bell);
    } else if (process->mandate.epoch > 0) {
        rj_member_stand_down(&process->member, process->mandate.epoch);
    }
    if (err == RJ_OK) {
        ledger_check_opening(node);
    }
    node_describe(node);
    node->phase = RECOVERED;
}

static void begin_term(struct node *node)
{
    struct process *process = &node->process;
    const struct node *rival = group_leader();
    if (process->store != NULL) {
        rj_test_broker_serve(node->broker, process->store);
    }
    process->failed_writes = rj_test_disk_usage(node->broker->disk).failed_queued_writes;
    process->term_ends = process->follower_is_spent = false;
    if (process->council.phase == NOT_SITTING) {
        process->council.phase = SLEEPING;
    }
    narrate("m%u begins a term: epoch %" PRIu64 ", log to %" PRIu64, node->number, node->epoch,
            process->replica.end);
    if (node->epoch == 0) {
        following_begin(node);
    } else {
        tally.epochs++;
        tally.rivalries += rival != NULL;
        rj_member_lead(&process->member, &process->quorum, node->epoch, now_ns());
        rj_doorbell_ring(&process->council_bell);
    }
    node->phase = SERVING;
}

static void end_term(struct node *node)
{
    struct process *process = &node->process;
    if (process->store != NULL && !process->stops && node->epoch == 0) {
        rj_dataplane_hurry(node->broker->dataplane);
    }
    process->term_ends = true;
    rj_doorbell_ring(&process->follower_bell);
    node->phase = UNFOLLOWING;
}

static bool attend(struct node *node)
{
    struct process *process = &node->process;
    process->failed |= process->store != NULL && rj_store_failed(process->store);
    if (process->failed || process->stops) {
        process->stops = process->member.retires = true;
        if (!node_hand_over(node, NULL)) {
            rj_member_leave(&process->member, 0, now_ns());
        }
        process->retire_by_ns = in_ms(RETIRE_PATIENCE_MS);
        node->phase = RETIRING;
    } else if (process->follower_is_spent || mandate_of(process).epoch != node->epoch) {
        end_term(node);
    }
    return node->phase != SERVING;
}

static void stand_down(struct node *node)
{
    struct process *process = &node->process;
    if (node->epoch > 0) {
        rj_quorum_abandon(&process->quorum);
        process->replica.committed =
            rj_max(process->replica.committed, rj_quorum_committed(&process->quorum));
        rj_member_stand_down(&process->member, node->epoch);
    }
    node->phase = UNLINKING;
}

static void stop_roles(struct node *node)
{
    struct process *process = &node->process;
    if (node->epoch > 0) {
        rj_quorum_fini(&process->quorum);
        node->epoch = 0;
    }
    node_describe(node);
    if (process->store != NULL) {
        rj_dataplane_stop(node->broker->dataplane);
    }
    node->phase = CLOSING;
}

static void finish_term(struct node *node)
{
    if (node == group.host) {
        network_pump(false);
    }
    /* Closing writes nothing, and rj_test_broker_close would hide a crash in it. */
    rj_test_disk_power_cut_at(node->broker->disk, 0);
    close_store(node);
    node->phase = BETWEEN_TERMS;
    if (node->process.stops) {
        exit_process(node);
    }
}

static bool is_held_up(const struct node *node)
{
    const struct process *process = &node->process;
    switch (node->phase) {
    case RETIRING:
        return rj_member_holds_on(&process->member) && !is_due(process->retire_by_ns);
    case UNFOLLOWING:
        return process->following.phase != NOT_FOLLOWING;
    case UNLINKING:
        return relays_run(node);
    case CLOSING:
        return process->store != NULL && !rj_core_is_done(node->broker->dataplane->cores);
    default:
        return false;
    }
}

static void take_mandate(struct node *node)
{
    node->process.mandate = mandate_of(&node->process);
    node->phase = RECOVERING;
}

static bool step_main(struct node *node)
{
    static void (*const moves[])(struct node *) = {
        [DOWN] = start,           [BETWEEN_TERMS] = take_mandate, [RECOVERING] = recover,
        [RECOVERED] = begin_term, [RETIRING] = end_term,          [UNFOLLOWING] = stand_down,
        [UNLINKING] = stop_roles, [CLOSING] = finish_term,
    };
    if (!thread_wakes(&node->main, false) || is_held_up(node)) {
        return false;
    }
    if (node->phase == SERVING) {
        return attend(node);
    }
    moves[node->phase](node);
    node->main.wake_ns = node->phase != DOWN ? soon_ns() : node->main.wake_ns;
    return true;
}

static bool step_broker(struct node *node)
{
    if (node->broker->dataplane == NULL) {
        return false;
    }
    if (rj_test_broker_step(node->broker)) {
        return true;
    }
    (void)is_due(rj_test_broker_deadline_ns(node->broker));
    return false;
}

void node_halt(struct node *node)
{
    struct process *process = &node->process;
    struct rj_test_disk *disk = node->broker->disk;
    rj_test_disk_kill(disk);
    if (node->phase != DOWN) {
        links_abandon(node);
        if (node->epoch > 0 && node->broker->dataplane != NULL) {
            rj_quorum_abandon(&process->quorum);
        }
        close_store(node);
        if (node->epoch > 0) {
            rj_quorum_fini(&process->quorum);
        }
        process->member.quorum = NULL;
    }
    if (rj_test_disk_is_off(disk)) {
        rj_test_disk_restart(disk);
    }
    go_down(node);
}

static void tally_cut(const struct node *node)
{
    const struct process *process = &node->process;
    const struct rj_membership *membership = &process->replica.membership;
    tally.cuts++;
    tally.cuts_of_leaders += node->epoch > 0;
    tally.cuts_of_followers += node->epoch == 0 && process->store != NULL;
    tally.cuts_in_erasing += membership->cut_start < membership->cut_end;
    tally.cuts_in_copies += membership->fitness == RJ_FIT_FOR_NOTHING;
    tally.cuts_in_saves += rj_test_disk_has(node->broker->disk, RJ_MEMBERSHIP_NAME ".new");
    tally.cuts_after_claims += mandate_of(process).epoch > 0 && process->member.quorum == NULL;
}

/* Its disk has gone off. */
static void crash(struct node *node)
{
    narrate("m%u %s", node->number, node->doom == KILL ? "is killed" : "loses power");
    group.stepping = node;
    if (node->phase != DOWN && node->doom == POWER_CUT) {
        tally_cut(node);
    }
    tally.kills += node->phase != DOWN && node->doom == KILL;
    tally.cuts_in_recovery += node->phase == RECOVERING;
    node->is_unplugged |= node->doom == POWER_CUT;
    node_halt(node);
    storm_while_down(node);
}

void node_doom(struct node *node, enum ending ending, uint64_t operations)
{
    struct rj_test_disk *disk = node->broker->disk;
    if (ending == STOP) {
        node->process.stops = true;
        return;
    }
    if (rj_test_disk_is_off(disk)) {
        return;
    }
    node->doom = ending;
    if (operations > 0) {
        (ending == KILL ? rj_test_disk_kill_at : rj_test_disk_power_cut_at)(disk,
                                                                            1 + below(operations));
    } else {
        (ending == KILL ? rj_test_disk_kill : rj_test_disk_power_cut)(disk);
        crash(node);
    }
}

static void review_step(struct node *node, uint64_t janitor_turns)
{
    struct process *process = &node->process;
    struct rj_test_disk *disk = node->broker->disk;
    if (node->epoch > 0) {
        ledger_watch_leader(node);
    }
    if (rj_test_disk_is_off(disk)) {
        tally.cuts_in_housekeeping +=
            node->doom == POWER_CUT && node->broker->janitor.turns > janitor_turns;
        crash(node);
        return;
    }
    if (process->has_replica && !process->replica.unsure && node->phase != DOWN) {
        ledger_check_id(node, rj_replica_id(&process->replica));
    }
    if (node == group.host && !world.log_failed &&
        rj_test_disk_usage(disk).failed_queued_writes > process->failed_writes) {
        world.log_failed = true;
        tally.log_failures++;
    }
}

bool node_step(struct node *node)
{
    static bool (*const steps[])(struct node *) = {
        step_main,   council_step, following_step, following_step_disk,
        relays_step, step_broker,  step_broker,
    };
    group.stepping = node;
    if (node->phase == DOWN || !is_due(node->paused_until_ns)) {
        return node->phase == DOWN && step_main(node);
    }
    uint64_t janitor_turns = node->broker->janitor.turns;
    size_t first = below(RJ_COUNT_OF(steps));
    /* The broker has two chances to go first, and needs only one turn. */
    for (size_t i = 0; i < RJ_COUNT_OF(steps); i++) {
        size_t choice = (first + i) % RJ_COUNT_OF(steps);
        if ((i == 0 || choice + 1 < RJ_COUNT_OF(steps)) && steps[choice](node)) {
            review_step(node, janitor_turns);
            return true;
        }
    }
    return false;
}

#include "tests/simulation/group/storm.h"

#include "control/replica/seats.h"
#include "tests/simulation/damage.h"
#include "tests/simulation/faults.h"
#include "tests/simulation/group/group.h"
#include "tests/simulation/group/ledger.h"

/* A copy brings the leader's damage along, and without its checkpoints would find that. */
static bool damage_has_spread;

static uint64_t some_time_ns(void)
{
    return in_ms(1 + (one_in(2) ? any_size : below)(4000));
}

uint64_t storm_outage_ms(void)
{
    return 1 + (one_in(2) ? any_size(1000) : below(one_in(3) ? 12000 : 2000));
}

/* The leader, as often as not. */
static struct node *any_target(void)
{
    struct node *leader = group_leader();
    return leader != NULL && one_in(3) ? leader : group_any_node();
}

static void pause_member(void)
{
    struct node *node = any_target();
    node->paused_until_ns = node->phase != DOWN ? some_time_ns() : 0;
    tally.pauses++;
}

static void pause_thread(void)
{
    struct node *node = any_target();
    struct process *process = &node->process;
    struct thread *threads[] = {&node->main, &process->council.thread, &process->following.thread,
                                &process->relays[below(group.count)].thread};
    struct thread *thread = threads[below(RJ_COUNT_OF(threads))];
    thread->paused_until_ns = some_time_ns();
    tally.thread_pauses++;
}

static void partition(void)
{
    uint64_t until_ns = some_time_ns();
    uint64_t side = UINT64_C(1) << any_target()->number;
    side |= one_in(3) ? UINT64_C(1) << below(group.count) : 0;
    bool loses_etcd = !one_in(3);
    EACH_NODE(from)
    {
        EACH_NODE(to)
        {
            if ((side >> from->number & 1) != (side >> to->number & 1)) {
                links_cut(from, to, until_ns);
            }
        }
        if (loses_etcd && (side >> from->number & 1) != 0) {
            etcd_cut_off(from->number, until_ns);
        }
    }
    tally.partitions++;
}

static void cut_one_way(void)
{
    struct node *from = any_target();
    struct node *to = any_target();
    links_cut(from, to, some_time_ns());
    tally.one_way_cuts += from != to;
}

static void cut_from_etcd(void)
{
    unsigned number = any_target()->number;
    etcd_cut_off(number, some_time_ns());
}

static void stop_etcd(void)
{
    etcd_go_down(some_time_ns());
    tally.etcd_outages++;
}

static void shake_etcd(void)
{
    etcd_flicker(some_time_ns());
}

static void hand_over(void)
{
    struct node *leader = group_leader();
    if (leader != NULL && leader->paused_until_ns <= now_ns()) {
        tally.handovers += node_hand_over(leader, one_in(2) ? group_any_node() : NULL);
    }
}

/* Whichever way the set in sync shrinks, it keeps a store that is not in doubt. */
static bool take_into_doubt(struct node *node)
{
    const struct rj_charter *charter = etcd_charter();
    unsigned doubted = 1;
    EACH_NODE(other)
    {
        doubted += other != node && other->doubted_id != 0;
    }
    if (node->id == 0 ||
        doubted >= rj_min(rj_in_sync_count(charter), rj_min_in_sync(charter, &node->settings))) {
        return false;
    }
    node->doubted_id = node->id;
    return true;
}

static bool may_damage(uint64_t position)
{
    EACH_NODE(node)
    {
        if (node->broker == world.victim) {
            return ledger_vouches(node, position) && take_into_doubt(node);
        }
    }
    return false;
}

static void remove_file(void *disk, const char *name)
{
    (void)((struct rj_disk *)disk)->remove(disk, name);
}

static void wipe(void)
{
    struct node *node = any_target();
    struct rj_disk *disk = rj_test_disk_interface(node->broker->disk);
    if (take_into_doubt(node)) {
        narrate("m%u is wiped", node->number);
        node_halt(node);
        (void)disk->list(disk, remove_file, disk);
        (void)disk->sync_directory(disk);
        node->id = 0;
        tally.wipes++;
    }
}

static const struct {
    const char *name;
    void (*strike)(void);
    unsigned seeds;   /* One seed in this many has it, */
    unsigned actions; /* once in about this many actions. */
} faults[] = {
    {"a pause of a member", pause_member, 2, 300},
    {"a pause of a thread", pause_thread, 2, 150},
    {"a partition", partition, 2, 300},
    {"a route cut one way", cut_one_way, 2, 200},
    {"a dropped link", links_drop_one, 2, 100},
    {"a member cut off from etcd", cut_from_etcd, 3, 300},
    {"an outage of etcd", stop_etcd, 3, 400},
    {"a flicker of etcd", shake_etcd, 2, 100},
    {"a handover", hand_over, 2, 300},
    {"a wipe", wipe, 2, 300},
};

static bool enabled[RJ_COUNT_OF(faults)];

/* A crash is worth most in the few calls to the disk that follow some reports. */
static void aim(uint64_t operations)
{
    if (group.is_stormy && one_in(3)) {
        node_doom(group.stepping, one_in(4) ? KILL : POWER_CUT, operations);
    }
}

static void hear_report(enum rj_level level, const char *message)
{
    narrate("m%u says:", group.stepping->number);
    damage_hear_report(level, message);
    if (strstr(message, "which the leader lacks") != NULL) {
        tally.divergences++;
        aim(16);
    } else if (strstr(message, "copying the leader's") != NULL) {
        aim(one_in(2) ? 16 : 80);
    } else if (strstr(message, "copied ") != NULL) {
        damage_has_spread |= group.stepping->process.following.leader->doubted_id != 0;
        tally.copies++;
        tally.thin_copies += ledger_is_thinned();
        aim(8);
    } else if (strstr(message, "replaced by a copy") != NULL) {
        bool is_behind = strstr(message, "too far behind") != NULL;
        expect(is_behind || strstr(message, "is damaged") != NULL, "m%u: %s",
               group.stepping->number, message);
        ++*(is_behind ? &tally.left_behind : &tally.found_damaged);
        aim(8);
    }
}

void storm_begin(void)
{
    rj_report_redirect(hear_report);
    world.may_damage = may_damage;
    damage_has_spread = false;
    faults_begin();
    for (size_t i = 0; i < RJ_COUNT_OF(faults); i++) {
        enabled[i] = one_in(faults[i].seeds);
    }
}

void storm_strike(void)
{
    for (size_t i = 0; i < RJ_COUNT_OF(faults); i++) {
        if (enabled[i] && one_in(faults[i].actions)) {
            narrate("%s", faults[i].name);
            faults[i].strike();
        }
    }
    world.victim = group_any_node()->broker;
    if (one_in(8)) {
        faults_calm();
    }
    /* Damage is aimed by what a leader has in its memory. */
    if (group.host != NULL && group.host->epoch > 0) {
        world.victim = any_target()->broker;
        faults_while_up();
    }
}

void storm_bring_down(void)
{
    if (one_in(6)) {
        narrate("a blackout");
        EACH_NODE(node)
        {
            node_doom(node, POWER_CUT, 0);
        }
        tally.blackouts++;
        return;
    }
    do {
        struct node *node = any_target();
        enum ending ending = one_in(3) ? KILL + (enum ending)one_in(3) : POWER_CUT;
        node_doom(node, ending, one_in(4) || node->phase == DOWN ? 0 : 14);
    } while (one_in(4));
}

void storm_aim_at_recovery(struct node *node)
{
    if (group.is_stormy && one_in(8)) {
        node_doom(node, one_in(3) ? KILL : POWER_CUT, 60);
    }
}

void storm_while_down(struct node *node)
{
    if (group.is_stormy && !damage_has_spread) {
        world.victim = node->broker;
        faults_while_down();
    }
}

void storm_heal(void)
{
    narrate("the faults stop");
    group.is_stormy = false;
    etcd_heal();
    links_heal();
    EACH_NODE(node)
    {
        struct process *process = &node->process;
        world.victim = node->broker;
        faults_heal();
        rj_test_disk_power_cut_at(node->broker->disk, 0);
        node->main = (struct thread){0};
        node->paused_until_ns = 0;
        process->council.thread.paused_until_ns = process->following.thread.paused_until_ns = 0;
        for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
            process->relays[i].thread.paused_until_ns = 0;
        }
    }
}

#include "tests/simulation/group/life.h"

#include "control/replica/seats.h"
#include "tests/simulation/crowd.h"
#include "tests/simulation/group/group.h"
#include "tests/simulation/group/ledger.h"
#include "tests/simulation/group/storm.h"
#include "tests/simulation/life.h"
#include "tests/simulation/network.h"

#define HEALING_MS 60000
#define MOST_ACTIONS 300

static bool run_until(bool (*holds)(void *), void *context, uint64_t patience_ms)
{
    uint64_t until_ns = in_ms(patience_ms);
    while (!group_seat_clients(false) || !holds(context)) {
        if (!group_step()) {
            if (now_ns() >= until_ns) {
                return false;
            }
            group_wait(until_ns);
        }
    }
    return true;
}

/* Whether every member is in sync and has all of the log, under `wanted` or any leader. */
static bool is_whole(void *wanted)
{
    const struct node *leader = group.host;
    bool whole = leader->epoch == etcd_charter()->epoch && (wanted == NULL || wanted == leader) &&
                 rj_store_standing(leader->process.store) == RJ_OK &&
                 leader->process.member.footing == RJ_FOOTING_FIRM;
    EACH_NODE(node)
    {
        const struct process *process = &node->process;
        whole = whole && node->phase == SERVING && !process->stops &&
                rj_is_in_sync(&leader->process.member.charter, node->id) &&
                (node == leader ||
                 (process->following.phase == LINKED && process->following.follower->is_welcome));
    }
    return whole;
}

static void await_whole(void)
{
    expect(run_until(is_whole, NULL, HEALING_MS), "the group does not heal");
}

static void pump(void)
{
    if (group.host != NULL) {
        network_pump(true);
    }
}

static void step_some(uint64_t most)
{
    for (uint64_t steps = below(most); steps > 0; steps--) {
        pump();
        if (!group_step()) {
            group_wait(in_ms(1));
            steps = rj_min(steps, 3);
        }
    }
}

static void run_for(uint64_t ms)
{
    for (uint64_t until_ns = in_ms(ms); now_ns() < until_ns;) {
        if (!group_step()) {
            pump();
            group_wait(until_ns);
        }
    }
}

static void work(void)
{
    uint64_t pace = UINT64_C(10) << below(4);
    group.is_stormy = true;
    for (uint64_t actions = below(MOST_ACTIONS); actions > 0; actions--) {
        storm_strike();
        /* Clients are slow to learn of a new leader, and meanwhile use the old one. */
        bool stays = group.host != NULL && node_listens(group.host) && !one_in(4);
        bool is_served = false;
        if (stays || group_seat_clients(one_in(8))) {
            crowd_act();
            is_served = rj_store_standing(group.host->process.store) == RJ_OK;
        }
        step_some(pace);
        if (one_in(is_served ? 16 : 2)) {
            run_for(any_size(one_in(4) ? 4000 : 200));
        }
    }
}

static bool takes_over(void *node)
{
    if (is_whole(NULL) && group.host != node) {
        (void)node_hand_over(group.host, node);
    }
    return is_whole(node);
}

/* Each member leads in turn, so that the clients read what retention has left on each disk. */
static void audit_each(void)
{
    unsigned first = group.host->number;
    for (unsigned i = 0; i < group.count; i++) {
        struct node *node = &group.nodes[(first + i) % group.count];
        expect(run_until(takes_over, node, HEALING_MS), "m%u cannot take over", node->number);
        crowd_audit();
    }
}

uint64_t live_in_group(uint64_t seed)
{
    world_begin(seed);
    group_begin();
    storm_begin();
    crowd_begin(run_until);
    /* The founding has its share of faults too. */
    for (unsigned i = one_in(3) ? 8 : 0; i > 0; i--) {
        group.is_stormy = true;
        run_for(any_size(1000));
        node_doom(group_any_node(), POWER_CUT, 40);
    }
    uint64_t last = tally.cuts + CUTS_PER_SEED;
    for (bool audits = true; tally.cuts < last; audits = one_in(5)) {
        if (audits) {
            storm_heal();
            await_whole();
            crowd_audit();
        }
        work();
        storm_bring_down();
        work();
    }
    storm_heal();
    await_whole();
    audit_each();
    crowd_finish();
    await_whole();
    tally.trims += ledger_is_thinned();
    EACH_NODE(node)
    {
        ledger_check_log(node);
    }
    group_end();
    network_end();
    world_end();
    return world.trace;
}

#include "tests/simulation/group/group.h"

#include <stdio.h>

#include "tests/simulation/group/ledger.h"
#include "tests/simulation/network.h"
#include "tests/support/test_time.h"

/* While the log waits for a follower, requests that need it try again, and in so small a cache they
 * evict each other's messages and never rest. So time passes in a long series of steps. One that
 * outlasts any patience can only be a busy loop. */
#define STEPS_PER_SPIN 50000
#define SPIN_NS (100 * RJ_NS_PER_MS)
#define MAX_STEPS (80 * STEPS_PER_SPIN)

struct group group;

static struct rj_replica_settings choose_settings(void)
{
    struct rj_replica_settings settings = {.on = true, .force_epoch = RJ_NEVER};
    settings.min_in_sync = one_in(5) ? 1 + (unsigned)below(3) : 0;
    settings.patience_ns = 400 * RJ_NS_PER_MS << below(3);
    settings.lease_ns = (1 + below(2)) * RJ_NS_PER_S;
    return settings;
}

void group_begin(void)
{
    memset(&group, 0, sizeof group);
    group.count = one_in(5) ? 5 : 3;
    world.is_group = true;
    world.broker->store_settings.sync = RJ_SYNC_ALWAYS;
    struct rj_replica_settings settings = choose_settings();
    narrate("%u members, min_in_sync %u", group.count, settings.min_in_sync);
    EACH_NODE(node)
    {
        node->number = (unsigned)(node - group.nodes);
        node->broker = world.broker;
        if (node->number > 0) {
            node->broker = rj_test_broker_create(rj_random_next(&world.random), "idw");
            node->broker->settings = world.broker->settings;
            node->broker->store_settings = world.broker->store_settings;
        }
        node->queue = rj_test_disk_add_queue(node->broker->disk);
        node->settings = settings;
        (void)snprintf(node->settings.self.name, sizeof settings.self.name, "m%u", node->number);
        node->main.wake_ns = in_ms(any_size(1000));
    }
    etcd_begin(settings.lease_ns);
    links_begin();
    ledger_begin();
}

void group_end(void)
{
    EACH_NODE(node)
    {
        node_halt(node);
        world_tally_disk(node->broker->disk);
    }
    links_end();
    EACH_NODE(node)
    {
        if (node->broker != world.broker) {
            rj_test_broker_destroy(node->broker);
        }
    }
}

uint64_t now_ns(void)
{
    return world.broker->now.mono_ns;
}

uint64_t in_ms(uint64_t ms)
{
    return now_ns() + ms * RJ_NS_PER_MS;
}

bool is_due(uint64_t at_ns)
{
    bool due = at_ns <= now_ns();
    group.next_ns = due ? group.next_ns : rj_min(group.next_ns, at_ns);
    return due;
}

static void share_the_clock(void)
{
    EACH_NODE(node)
    {
        node->broker->now = world.broker->now;
    }
}

bool group_step(void)
{
    expect(++group.steps < MAX_STEPS, "the group is in a busy loop");
    if (group.steps % STEPS_PER_SPIN == 0) {
        rj_test_time_move_to(&world.broker->now, now_ns() + SPIN_NS);
    }
    share_the_clock();
    group.next_ns = RJ_NEVER;
    unsigned first = (unsigned)below(group.count + 1);
    for (unsigned i = 0; i <= group.count; i++) {
        unsigned choice = (first + i) % (group.count + 1);
        if (choice < group.count ? node_step(&group.nodes[choice]) : links_step() || etcd_step()) {
            return true;
        }
    }
    return false;
}

void group_wait(uint64_t until_ns)
{
    rj_test_time_move_to(&world.broker->now, rj_min(until_ns, group.next_ns));
    group.steps = 0;
}

struct node *group_any_node(void)
{
    return &group.nodes[below(group.count)];
}

struct node *group_node_with_id(uint64_t id)
{
    EACH_NODE(node)
    {
        if (node->id == id && id != 0) {
            return node;
        }
    }
    return NULL;
}

struct node *group_leader(void)
{
    struct node *leader = NULL;
    EACH_NODE(node)
    {
        if (node_listens(node) && node->epoch > (leader != NULL ? leader->epoch : 0)) {
            leader = node;
        }
    }
    return leader;
}

static void move_clients_to(struct node *node)
{
    group_evict_clients(group.host);
    share_the_clock();
    group.host = node;
    world.broker = node->broker;
    world.log_failed = false;
    narrate("the clients move to m%u", node->number);
}

bool group_seat_clients(bool may_stray)
{
    struct node *node = group_leader();
    if (node != NULL && node->epoch > group.hosted_epoch) {
        move_clients_to(node);
        group.hosted_epoch = node->epoch;
        world.now.run++;
    } else if (group.host == NULL && may_stray && node_listens(node = group_any_node()) &&
               node->epoch == 0) {
        move_clients_to(node);
    }
    return group.host != NULL && node_listens(group.host);
}

void group_evict_clients(const struct node *node)
{
    if (node == group.host) {
        network_drop_all();
        group.host = NULL;
    }
}

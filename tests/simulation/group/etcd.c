#include "tests/simulation/group/etcd.h"

#include "tests/simulation/group/group.h"
#include "tests/simulation/group/ledger.h"

#define MAX_DELAYED 4

struct request {
    struct rj_motion motion;
    uint64_t lease;
    uint64_t due_ns; /* 0 for none. */
};

static struct {
    uint64_t lease_ns;
    struct {
        uint64_t *items; /* When each lapses. A lease is its index plus one. */
        size_t count;
        size_t capacity;
    } leases;
    uint64_t revision;
    struct rj_charter charter;
    uint64_t leaders_lease;
    struct rj_presence presences[MAX_NODES];
    uint64_t presence_leases[MAX_NODES];

    bool is_down;
    uint64_t down_until_ns;
    uint64_t cut_until_ns[MAX_NODES];
    uint64_t flickers_until_ns;
    struct request delayed[MAX_DELAYED];
} etcd;

void etcd_begin(uint64_t lease_ns)
{
    memset(&etcd, 0, sizeof etcd);
    etcd.lease_ns = lease_ns;
}

static bool is_alive(uint64_t lease)
{
    return lease != 0 && now_ns() < etcd.leases.items[lease - 1];
}

static void extend_all_leases(uint64_t until_ns)
{
    for (size_t i = 0; i < etcd.leases.count; i++) {
        etcd.leases.items[i] = is_alive(i + 1) ? until_ns : 0;
    }
}

static bool flickers(void)
{
    return now_ns() < etcd.flickers_until_ns && one_in(3);
}

static bool is_reached(const struct etcd_client *client)
{
    return !etcd.is_down && now_ns() >= etcd.cut_until_ns[client->number];
}

bool etcd_attend(struct etcd_client *client, const struct rj_presence *self)
{
    if (!is_reached(client)) {
        return false;
    }
    if (!is_alive(client->lease)) {
        PUSH(&etcd.leases, 0);
        client->lease = etcd.leases.count;
    }
    etcd.leases.items[client->lease - 1] = now_ns() + etcd.lease_ns;
    etcd.presences[client->number] = *self;
    etcd.presence_leases[client->number] = client->lease;
    return true;
}

bool etcd_read(const struct etcd_client *client, struct rj_view *out)
{
    if (!is_reached(client) || (flickers() && one_in(2))) {
        return false;
    }
    out->revision = etcd.revision;
    out->charter = etcd.charter;
    out->leader_has_lease = is_alive(etcd.leaders_lease);
    out->presence_count = 0;
    for (unsigned i = 0; i < group.count; i++) {
        if (is_alive(etcd.presence_leases[i])) {
            out->presences[out->presence_count++] = etcd.presences[i];
        }
    }
    return true;
}

static bool swap(const struct rj_motion *motion, uint64_t lease)
{
    if (motion->revision != etcd.revision || (motion->takes_lease && !is_alive(lease))) {
        return false;
    }
    ledger_check_charter(&etcd.charter, &motion->charter);
    etcd.charter = motion->charter;
    etcd.revision++;
    etcd.leaders_lease = motion->takes_lease ? lease : 0;
    return true;
}

bool etcd_move(const struct etcd_client *client, const struct rj_motion *motion)
{
    if (!is_reached(client)) {
        return false;
    }
    /* A mover that then hears nothing for a while cannot tell what has become of its motion. */
    if (flickers()) {
        etcd_cut_off(client->number, in_ms(any_size(2000)));
    }
    if (flickers()) {
        struct request *request = &etcd.delayed[below(MAX_DELAYED)];
        *request = (struct request){*motion, client->lease, in_ms(1 + any_size(4000))};
        return false;
    }
    (void)swap(motion, client->lease);
    bool is_lost = flickers();
    tally.lost_replies += is_lost;
    return !is_lost && (!motion->takes_lease || is_alive(client->lease));
}

void etcd_leave(const struct etcd_client *client)
{
    if (is_reached(client) && client->lease != 0) {
        etcd.leases.items[client->lease - 1] = 0;
    }
}

bool etcd_step(void)
{
    if (etcd.is_down) {
        etcd.is_down = !is_due(etcd.down_until_ns);
        if (!etcd.is_down) {
            extend_all_leases(now_ns() + etcd.lease_ns);
        }
        return !etcd.is_down;
    }
    for (struct request *request = etcd.delayed; request < etcd.delayed + MAX_DELAYED; request++) {
        if (request->due_ns != 0 && is_due(request->due_ns)) {
            request->due_ns = 0;
            tally.late_motions += swap(&request->motion, request->lease);
            return true;
        }
    }
    return false;
}

const struct rj_charter *etcd_charter(void)
{
    return &etcd.charter;
}

void etcd_go_down(uint64_t until_ns)
{
    extend_all_leases(RJ_NEVER);
    etcd.is_down = true;
    etcd.down_until_ns = until_ns;
}

void etcd_cut_off(unsigned number, uint64_t until_ns)
{
    etcd.cut_until_ns[number] = until_ns;
}

void etcd_flicker(uint64_t until_ns)
{
    etcd.flickers_until_ns = until_ns;
}

void etcd_heal(void)
{
    etcd.down_until_ns = etcd.flickers_until_ns = 0;
    memset(etcd.cut_until_ns, 0, sizeof etcd.cut_until_ns);
}

/* What a member makes of etcd, and when it claims the lead. */
#include "control/replica/member.h"

#include <inttypes.h>

#include "control/replica/seats.h"
#include "store/os/report.h"

#define CALM_PAUSE_NS (500 * RJ_NS_PER_MS)
#define RESTLESS_PAUSE_NS (50 * RJ_NS_PER_MS)
#define DRAINING_PAUSE_NS (2 * RJ_NS_PER_MS)
/* The head start of a chosen successor, and of a store that has a log over an empty one. */
#define HEAD_START_NS (600 * RJ_NS_PER_MS)
/* Without the charter, nobody knows how far the other members' epochs have got. */
#define EPOCH_LEAP 1000

void rj_member_init(struct rj_member *member, const struct rj_replica_settings *settings,
                    const struct rj_founding *founding)
{
    *member = (struct rj_member){
        .settings = settings,
        .founding = *founding,
        .self.at = settings->self,
        .view_ns = RJ_NEVER,
        .trusts_view = true,
    };
}

void rj_member_describe(struct rj_member *member, const struct rj_replica *replica)
{
    member->self.id = rj_replica_id(replica);
    member->self.group_id = replica->membership.group_id;
    member->self.committed = replica->committed;
    member->self.has_log = replica->has_log;
    member->log_epoch = rj_lineage_epoch(&replica->membership.lineage);
    member->log_end = replica->end;
}

static bool is_foreign(const struct rj_member *member, const struct rj_view *view)
{
    const struct rj_presence *self = &member->self;
    if (view->revision == 0) {
        return false;
    }
    return self->group_id != 0 ? self->group_id != view->charter.group_id
                               : self->has_log && !rj_is_in_sync(&view->charter, self->id);
}

static bool can_trust(const struct rj_member *member, const struct rj_view *view)
{
    uint64_t epoch = view->revision > 0 ? view->charter.epoch : 0;
    return epoch >= member->log_epoch &&
           (epoch > member->charter.epoch ||
            (epoch == member->charter.epoch && view->revision >= member->revision));
}

static void report_changes(const struct rj_member *member, const struct rj_charter *next)
{
    const struct rj_charter *was = &member->charter;
    unsigned leader = rj_seat_with_id(next, next->leader);
    if (next->epoch != was->epoch && leader != RJ_NO_SEAT) {
        rj_report(RJ_INFO, "%s leads the replica group in epoch %" PRIu64,
                  next->seats[leader].at.name, next->epoch);
    }
    for (const struct rj_seat *seat = next->seats; seat < next->seats + RJ_MAX_REPLICAS; seat++) {
        if (was->epoch > 0 && seat->id != 0 && seat->in_sync != rj_is_in_sync(was, seat->id)) {
            rj_report(seat->in_sync ? RJ_INFO : RJ_WARNING, "%s is %s in sync", seat->at.name,
                      seat->in_sync ? "now" : "no longer");
        }
    }
}

void rj_member_learn(struct rj_member *member, const struct rj_view *view, uint64_t now_ns)
{
    member->just_read = view != NULL;
    if (view == NULL || member->is_foreign) {
        return;
    }
    if (is_foreign(member, view)) {
        rj_report(RJ_ERROR,
                  "the store holds data that is not this replica group's; to join the "
                  "group, start with an empty store.dir, or else choose another broker.name");
        member->is_foreign = true;
        return;
    }
    if (member->view_ns == RJ_NEVER || view->revision != member->view.revision) {
        member->changed_ns = now_ns;
    }
    member->view = *view;
    member->view_ns = now_ns;
    bool trusts = can_trust(member, view);
    if (!trusts && member->trusts_view) {
        rj_report(RJ_ERROR,
                  "etcd has lost the replica group's state, or has gone back to an older one; no "
                  "leader can be chosen until the last one is started with cluster.force_epoch = "
                  "%" PRIu64,
                  view->revision > 0 ? view->charter.epoch : 0);
    }
    member->trusts_view = trusts;
    if (trusts && view->revision > 0 &&
        (view->revision != member->revision || view->charter.epoch != member->charter.epoch)) {
        report_changes(member, &view->charter);
        if (view->charter.epoch != member->charter.epoch) {
            member->was_ousted = rj_member_mandate(member) != NULL;
        }
        member->charter = view->charter;
        member->revision = view->revision;
        member->proposed.count = 0;
    }
}

bool rj_member_hears_etcd(const struct rj_member *member, uint64_t now_ns)
{
    return member->view_ns != RJ_NEVER &&
           (member->just_read || now_ns < member->view_ns + member->settings->lease_ns);
}

/* What won may be a late motion of its store's last process, which founded another group. */
static bool claim_has_won(const struct rj_member *member)
{
    return member->claim.epoch > 0 && member->claim.epoch == member->charter.epoch &&
           member->claim.group_id == member->charter.group_id &&
           member->charter.leader == member->claimed_as;
}

const struct rj_mandate *rj_member_mandate(const struct rj_member *member)
{
    bool holds =
        claim_has_won(member) && !member->resigned && member->claimed_as == member->self.id;
    return holds ? &member->claim : NULL;
}

const struct rj_seat *rj_member_leader(const struct rj_member *member)
{
    const struct rj_charter *charter = &member->charter;
    unsigned seat = rj_seat_with_id(charter, charter->leader);
    bool is_other =
        seat != RJ_NO_SEAT && strcmp(charter->seats[seat].at.name, member->self.at.name) != 0;
    return is_other && !member->is_foreign ? &charter->seats[seat] : NULL;
}

void rj_member_note_contact(struct rj_member *member, uint64_t epoch, enum rj_contact contact)
{
    member->contact_epoch = epoch;
    member->contact = contact;
    enum rj_contact latest = rj_member_contact(member);
    member->was_ousted &= latest != RJ_CONTACT_HEARD && latest != RJ_CONTACT_STALLED;
}

enum rj_contact rj_member_contact(const struct rj_member *member)
{
    return member->contact_epoch == member->charter.epoch ? member->contact : RJ_CONTACT_UNTRIED;
}

void rj_member_stand_down(struct rj_member *member, uint64_t epoch)
{
    member->resigned |= member->claim.epoch == epoch;
    member->quorum = NULL;
}

/* Its name now belongs to another store, as after a wipe. That one's port refuses nobody. */
static bool is_superseded(const struct rj_member *member, const struct rj_seat *seat)
{
    for (size_t i = 0; i < member->view.presence_count; i++) {
        const struct rj_presence *other = &member->view.presences[i];
        if (strcmp(other->at.name, seat->at.name) == 0) {
            return other->id != seat->id;
        }
    }
    return false;
}

static bool is_vacant(const struct rj_member *member, uint64_t now_ns)
{
    const struct rj_charter *charter = &member->charter;
    enum rj_contact contact = rj_member_contact(member);
    if (charter->successor != 0) {
        return charter->successor == member->self.id ||
               now_ns >= member->changed_ns + HEAD_START_NS;
    }
    /* A firewall can refuse too, and two members would then oust each other for ever. */
    if (contact == RJ_CONTACT_REFUSED && member->was_ousted) {
        contact = RJ_CONTACT_LOST;
    }
    const struct rj_seat *leader = rj_member_leader(member);
    /* A lease can lapse while its holder works, and a holder can work unheard by one follower. */
    return leader == NULL || contact == RJ_CONTACT_REFUSED ||
           (contact == RJ_CONTACT_LOST && is_superseded(member, leader)) ||
           (!member->view.leader_has_lease &&
            (contact == RJ_CONTACT_LOST || contact == RJ_CONTACT_STALLED));
}

/* A directory that was restored from a backup has its old id, but not what that id confirmed. */
static bool is_known_to_lack(const struct rj_member *member)
{
    for (size_t i = 0; i < member->view.presence_count; i++) {
        const struct rj_presence *other = &member->view.presences[i];
        if (other->group_id == member->charter.group_id && other->committed > member->log_end) {
            return true;
        }
    }
    return false;
}

static bool another_in_sync_runs(const struct rj_member *member)
{
    for (size_t i = 0; i < member->view.presence_count; i++) {
        uint64_t id = member->view.presences[i].id;
        if (id != member->self.id && rj_is_in_sync(&member->charter, id)) {
            return true;
        }
    }
    return false;
}

static bool may_found(const struct rj_member *member, uint64_t now_ns)
{
    bool may = member->self.has_log || now_ns >= member->changed_ns + HEAD_START_NS;
    for (size_t i = 0; i < member->view.presence_count; i++) {
        const struct rj_presence *other = &member->view.presences[i];
        may = may && other->group_id == 0 && (member->self.has_log || !other->has_log);
    }
    return may;
}

static void start_afresh(const struct rj_member *member, struct rj_charter *next)
{
    const struct rj_presence *self = &member->self;
    *next = (struct rj_charter){
        .group_id = self->group_id != 0 ? self->group_id : member->founding.group_id,
        .epoch =
            self->group_id != 0 ? rj_max(member->log_epoch, member->charter.epoch) + EPOCH_LEAP : 0,
    };
    memcpy(next->key, member->founding.key, sizeof next->key);
}

/* Leaves in `next` the charter to which it would add its claim. */
static bool may_claim(const struct rj_member *member, uint64_t now_ns, struct rj_charter *next,
                      bool *forced)
{
    const struct rj_view *view = &member->view;
    *forced = member->self.has_log &&
              member->settings->force_epoch == (view->revision > 0 ? view->charter.epoch : 0);
    if (!member->trusts_view || view->revision == 0) {
        start_afresh(member, next);
        return member->trusts_view ? may_found(member, now_ns) : *forced;
    }
    if (!is_vacant(member, now_ns)) {
        return false;
    }
    if (rj_is_in_sync(next, member->self.id) && !is_known_to_lack(member)) {
        /* So that the first commit need not wait for a leader that has most likely gone. */
        unsigned former = rj_seat_with_id(next, next->leader);
        if (former != RJ_NO_SEAT &&
            rj_in_sync_count(next) > rj_min_in_sync(next, member->settings)) {
            next->seats[former].in_sync = false;
        }
        return true;
    }
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        next->seats[seat].in_sync = false;
    }
    return *forced && !another_in_sync_runs(member);
}

static bool claim(struct rj_member *member, uint64_t now_ns, struct rj_charter *next)
{
    const struct rj_presence *self = &member->self;
    bool forced = false;
    if (member->retires || !may_claim(member, now_ns, next, &forced)) {
        return false;
    }
    unsigned seat = rj_seat_for(next, &self->at);
    if (seat == RJ_NO_SEAT) {
        return false;
    }
    next->seats[seat] = (struct rj_seat){self->at, self->id, true};
    next->epoch++;
    next->leader = member->claimed_as = self->id;
    next->successor = member->successor = 0;
    member->claim = (struct rj_mandate){next->group_id, next->epoch, forced};
    member->resigned = false;
    return true;
}

bool rj_member_step(struct rj_member *member, uint64_t now_ns, struct rj_motion *motion)
{
    struct rj_charter *next = &motion->charter;
    *next = member->charter;
    motion->revision = member->view.revision;
    motion->takes_lease = true;
    if (rj_member_mandate(member) != NULL) {
        return rj_member_governs(member) && rj_member_review(member, now_ns, next);
    }
    if (!member->just_read || member->is_foreign) {
        return false;
    }
    if (claim_has_won(member) && member->trusts_view && member->view.leader_has_lease) {
        next->successor = member->successor;
        motion->takes_lease = false;
        return true;
    }
    /* The store that it led must be closed before it can lead again. */
    return member->quorum == NULL && claim(member, now_ns, next);
}

bool rj_member_holds_on(const struct rj_member *member)
{
    return rj_member_mandate(member) != NULL ||
           (claim_has_won(member) && member->just_read && member->trusts_view &&
            member->view.leader_has_lease);
}

uint64_t rj_member_pause_ns(const struct rj_member *member)
{
    bool is_calm = rj_member_contact(member) == RJ_CONTACT_HEARD;
    if (member->quorum != NULL) {
        if (member->leaving_since_ns != RJ_NEVER) {
            return DRAINING_PAUSE_NS;
        }
        is_calm = member->footing == RJ_FOOTING_FIRM && !member->is_admitting &&
                  member->blocked_since_ns == RJ_NEVER;
    }
    return is_calm ? rj_min(CALM_PAUSE_NS, member->settings->lease_ns / 8) : RESTLESS_PAUSE_NS;
}

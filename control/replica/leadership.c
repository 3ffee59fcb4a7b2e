/* What a member decides while it leads: who counts, who is in sync, and to whom it hands over. */
#include "control/replica/member.h"
#include "control/replica/seats.h"
#include "store/os/report.h"

/* How long a handover waits for what is written to commit. */
#define DRAIN_NS RJ_NS_PER_S
/* How much longer than its lease etcd may go on showing a member that has died. */
#define AFTERGLOW_NS (2 * RJ_NS_PER_S)

static bool has_id(const struct rj_ids *ids, uint64_t id)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (ids->items[i] == id) {
            return true;
        }
    }
    return false;
}

static bool add_id(struct rj_ids *ids, uint64_t id)
{
    if (!has_id(ids, id) && ids->count < RJ_COUNT_OF(ids->items)) {
        ids->items[ids->count++] = id;
    }
    return has_id(ids, id);
}

/* The followers that etcd lists as in sync, or may come to. */
static struct rj_ids list_bound(const struct rj_member *member)
{
    struct rj_ids ids = member->proposed;
    for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
        const struct rj_seat *seat = &member->charter.seats[i];
        if (seat->in_sync && seat->id != member->self.id) {
            (void)add_id(&ids, seat->id);
        }
    }
    return ids;
}

static bool has_enough(const struct rj_member *member)
{
    return rj_in_sync_count(&member->charter) >= rj_min_in_sync(&member->charter, member->settings);
}

bool rj_member_governs(const struct rj_member *member)
{
    return member->quorum != NULL && rj_member_mandate(member) != NULL &&
           member->led_epoch == member->claim.epoch;
}

void rj_member_lead(struct rj_member *member, struct rj_quorum *quorum, uint64_t epoch,
                    uint64_t now_ns)
{
    member->quorum = quorum;
    member->led_epoch = epoch;
    member->led_since_ns = now_ns;
    member->blocked_since_ns = member->shunned_since_ns = member->leaving_since_ns = RJ_NEVER;
    member->proposed.count = member->met.count = 0;
    member->to_forget[0] = '\0';
    member->footing = has_enough(member) ? RJ_FOOTING_FIRM : RJ_FOOTING_SHORT;
    /* A later charter may list no follower that could stop this epoch's commits. */
    if (rj_member_governs(member)) {
        struct rj_ids bound = list_bound(member);
        rj_quorum_set_footing(quorum, member->footing);
        rj_quorum_count(quorum, &bound, has_enough(member));
    }
}

static bool is_missing(struct rj_member *member, uint64_t id, uint64_t now_ns)
{
    struct rj_progress_report report = rj_quorum_survey(member->quorum, id, now_ns);
    if (report.linked) {
        (void)add_id(&member->met, id);
        return report.late;
    }
    return has_id(&member->met, id) ||
           now_ns >= member->led_since_ns + member->settings->patience_ns;
}

/* A follower counts before it is proposed, and is proposed only once it has all that committed
 * without it. Returns those that are to count. */
static struct rj_ids admit(struct rj_member *member, uint64_t now_ns, struct rj_charter *next)
{
    struct rj_ids counted = list_bound(member);
    for (size_t i = 0; i < member->view.presence_count; i++) {
        const struct rj_presence *other = &member->view.presences[i];
        unsigned seat = rj_seat_for(next, &other->at);
        if (seat == RJ_NO_SEAT || next->seats[seat].id == member->self.id) {
            continue;
        }
        if (next->seats[seat].id == other->id) {
            next->seats[seat].at = other->at;
        }
        struct rj_progress_report report = rj_quorum_survey(member->quorum, other->id, now_ns);
        if (!rj_is_in_sync(next, other->id) && report.keeps_up && add_id(&counted, other->id) &&
            report.has_all && add_id(&member->proposed, other->id)) {
            next->seats[seat] = (struct rj_seat){other->at, other->id, true};
        }
    }
    return counted;
}

/* The set never falls below the minimum, so each of those that are left can take over. Returns
 * whether a missing follower has to stay in it. */
static bool drop_missing(struct rj_member *member, uint64_t now_ns, struct rj_charter *next)
{
    bool is_stuck = false;
    for (struct rj_seat *seat = next->seats; seat < next->seats + RJ_MAX_REPLICAS; seat++) {
        if (seat->in_sync && seat->id != member->self.id && is_missing(member, seat->id, now_ns)) {
            seat->in_sync = rj_in_sync_count(next) <= rj_min_in_sync(next, member->settings);
            is_stuck |= seat->in_sync;
        }
    }
    return is_stuck;
}

static void find_footing(struct rj_member *member, uint64_t now_ns, bool is_stuck)
{
    struct rj_ids bound = list_bound(member);
    bool is_blocked = false;
    for (size_t i = 0; i < bound.count; i++) {
        is_blocked |= is_missing(member, bound.items[i], now_ns);
    }
    member->blocked_since_ns = is_blocked ? rj_min(member->blocked_since_ns, now_ns) : RJ_NEVER;
    bool has_waited =
        is_blocked && now_ns >= member->blocked_since_ns + member->settings->patience_ns;

    enum rj_footing footing = RJ_FOOTING_FIRM;
    if (is_blocked && !rj_member_hears_etcd(member, now_ns)) {
        footing = RJ_FOOTING_ADRIFT;
    } else if (is_stuck || has_waited || !has_enough(member)) {
        footing = RJ_FOOTING_SHORT;
    }
    if (footing != member->footing) {
        static const char *const texts[] = {
            [RJ_FOOTING_FIRM] = "enough replicas are in sync, so sends are accepted",
            [RJ_FOOTING_SHORT] = "too few replicas are in sync, so sends are refused",
            [RJ_FOOTING_ADRIFT] =
                ("neither etcd nor every follower that is in sync answers, so all "
                 "requests are refused"),
        };
        rj_report(footing == RJ_FOOTING_FIRM ? RJ_INFO : RJ_WARNING, "%s", texts[footing]);
        rj_quorum_set_footing(member->quorum, footing);
    }
    member->footing = footing;
}

/* One that is in sync, if those that reach etcd but not this leader could make up the minimum. */
static const struct rj_seat *find_rival(struct rj_member *member, uint64_t now_ns)
{
    const struct rj_charter *charter = &member->charter;
    const struct rj_seat *rival = NULL;
    unsigned count = 0;
    for (size_t i = 0; i < member->view.presence_count; i++) {
        uint64_t id = member->view.presences[i].id;
        unsigned seat = rj_seat_with_id(charter, id);
        if (seat != RJ_NO_SEAT && id != member->self.id &&
            !rj_quorum_survey(member->quorum, id, now_ns).linked) {
            count++;
            rival = charter->seats[seat].in_sync ? &charter->seats[seat] : rival;
        }
    }
    return count >= rj_min_in_sync(charter, member->settings) ? rival : NULL;
}

/* A leader that is cut off from all but etcd keeps its lease, so nobody else would act. One that
 * has never had a link stays, or the lead would circle while no member reaches any other. */
static void yield_if_shunned(struct rj_member *member, uint64_t now_ns, bool can_move)
{
    bool may_yield = can_move && member->footing == RJ_FOOTING_SHORT && member->met.count > 0;
    const struct rj_seat *rival = may_yield ? find_rival(member, now_ns) : NULL;
    member->shunned_since_ns = rival != NULL ? rj_min(member->shunned_since_ns, now_ns) : RJ_NEVER;
    if (rival != NULL &&
        now_ns >= member->shunned_since_ns + member->settings->lease_ns + AFTERGLOW_NS) {
        rj_report(RJ_WARNING, "the others reach etcd but not this member, so it gives way to %s",
                  rival->at.name);
        rj_member_leave(member, rival->id, now_ns);
    }
}

static void vacate_forgotten(struct rj_member *member, struct rj_charter *next)
{
    unsigned seat = rj_seat_named(next, rj_slice_of_text(member->to_forget));
    if (seat != RJ_NO_SEAT && !next->seats[seat].in_sync) {
        next->seats[seat] = (struct rj_seat){0};
    } else {
        member->to_forget[0] = '\0';
    }
}

static bool have_same_seats(const struct rj_charter *a, const struct rj_charter *b)
{
    bool same = true;
    for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
        same = same && a->seats[i].id == b->seats[i].id &&
               a->seats[i].in_sync == b->seats[i].in_sync &&
               memcmp(&a->seats[i].at, &b->seats[i].at, sizeof a->seats[i].at) == 0;
    }
    return same;
}

bool rj_member_review(struct rj_member *member, uint64_t now_ns, struct rj_charter *next)
{
    if (member->leaving_since_ns != RJ_NEVER) {
        member->resigned =
            rj_quorum_is_drained(member->quorum) || now_ns >= member->leaving_since_ns + DRAIN_NS;
        return false;
    }
    bool can_move = member->just_read && member->trusts_view;
    /* One that etcd has not taken is overruled by the next, even if that changes nothing. */
    bool is_unsettled = member->proposed.count > 0;
    struct rj_ids counted = can_move ? admit(member, now_ns, next) : list_bound(member);
    rj_quorum_count(member->quorum, &counted, has_enough(member));
    member->is_admitting = counted.count > list_bound(member).count;
    find_footing(member, now_ns, drop_missing(member, now_ns, next));
    yield_if_shunned(member, now_ns, can_move);
    vacate_forgotten(member, next);
    return can_move && (is_unsettled || !member->view.leader_has_lease ||
                        !have_same_seats(next, &member->charter));
}

void rj_member_leave(struct rj_member *member, uint64_t successor, uint64_t now_ns)
{
    if (rj_member_governs(member) && member->leaving_since_ns == RJ_NEVER) {
        member->successor = successor;
        member->leaving_since_ns = now_ns;
        rj_quorum_set_footing(member->quorum, RJ_FOOTING_LEAVING);
    }
}

static enum rj_err check_leads(const struct rj_member *member, struct rj_builder *problem)
{
    if (!rj_member_governs(member) || member->leaving_since_ns != RJ_NEVER) {
        rj_builder_printf(problem, "%s", rj_err_text(RJ_ERR_NOT_LEADER));
        return RJ_ERR_NOT_LEADER;
    }
    if (!member->just_read || !member->trusts_view) {
        rj_builder_printf(problem, "etcd does not answer, or has lost the group's state");
        return RJ_ERR_TIMEOUT;
    }
    return RJ_OK;
}

static enum rj_err find_named(const struct rj_member *member, struct rj_slice name,
                              const struct rj_seat **out, struct rj_builder *problem)
{
    unsigned seat = name.len > 0 ? rj_seat_named(&member->charter, name) : RJ_NO_SEAT;
    if (seat == RJ_NO_SEAT) {
        name.len = rj_min(name.len, RJ_REPLICA_NAME_BYTES);
        rj_builder_printf(problem, "no member named \"%.*s\" has ever been in sync",
                          RJ_SLICE_ARGS(name));
        return RJ_ERR_NOT_FOUND;
    }
    *out = &member->charter.seats[seat];
    return RJ_OK;
}

static bool can_succeed(struct rj_member *member, const struct rj_seat *seat, uint64_t now_ns)
{
    struct rj_progress_report report = rj_quorum_survey(member->quorum, seat->id, now_ns);
    bool reaches_etcd = false;
    for (size_t i = 0; i < member->view.presence_count; i++) {
        reaches_etcd |= member->view.presences[i].id == seat->id;
    }
    return seat->in_sync && reaches_etcd && report.linked && !report.late;
}

enum rj_err rj_member_hand_over(struct rj_member *member, struct rj_slice name, uint64_t now_ns,
                                struct rj_builder *problem)
{
    const struct rj_seat *seat = member->charter.seats;
    const struct rj_seat *end = seat + RJ_MAX_REPLICAS;
    enum rj_err err = check_leads(member, problem);
    if (err == RJ_OK && name.len > 0 && (err = find_named(member, name, &seat, problem)) == RJ_OK) {
        end = seat + 1;
    }
    if (err != RJ_OK || (name.len > 0 && seat->id == member->self.id)) {
        return err;
    }
    while (seat < end && !can_succeed(member, seat, now_ns)) {
        seat++;
    }
    if (seat == end) {
        rj_builder_printf(problem, name.len > 0
                                       ? "that member is not in sync, or does not reach etcd"
                                       : "no other member is in sync and reaches etcd");
        return RJ_ERR_TOO_FEW_REPLICAS;
    }
    rj_report(RJ_INFO, "handing the lead over to %s", seat->at.name);
    rj_member_leave(member, seat->id, now_ns);
    return RJ_OK;
}

enum rj_err rj_member_forget(struct rj_member *member, struct rj_slice name,
                             struct rj_builder *problem)
{
    const struct rj_seat *seat = NULL;
    enum rj_err err = check_leads(member, problem);
    if (err != RJ_OK || (err = find_named(member, name, &seat, problem)) != RJ_OK) {
        return err;
    }
    bool runs = false;
    for (size_t i = 0; i < member->view.presence_count; i++) {
        runs |= strcmp(member->view.presences[i].at.name, seat->at.name) == 0;
    }
    if (runs || seat->in_sync) {
        rj_builder_printf(
            problem, runs ? "that member still runs; stop it first"
                          : "the minimum in sync needs that member until another has caught up");
        return RJ_ERR_LOCKED;
    }
    memcpy(member->to_forget, seat->at.name, sizeof member->to_forget);
    return RJ_OK;
}

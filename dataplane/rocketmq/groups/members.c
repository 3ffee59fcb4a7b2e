#include "dataplane/rocketmq/groups/members.h"

#include <stdlib.h>

#include "codec/rocketmq/encoder.h"
#include "dataplane/core/plant.h"
#include "dataplane/rocketmq/admin/group_rules.h"

#define SILENCE_NS (120 * RJ_NS_PER_S)
#define RETRY_NS RJ_NS_PER_S

/* The groups that one connection is in. */
struct peer {
    struct rj_map_node node;
    LIST_HEAD(, rj_group_member) members;
};

void rj_members_init(struct rj_members *members, struct rj_rcu *rcu, uint64_t seed)
{
    *members = (struct rj_members){.rcu = rcu};
    for (unsigned side = 0; side < RJ_SIDES; side++) {
        rj_directory_init(&members->rosters[side], rcu, seed);
    }
    TAILQ_INIT(&members->quietest_first);
}

static struct rj_roster *roster_of(struct rj_listing *listing)
{
    return listing != NULL ? RJ_CONTAINER_OF(listing, struct rj_roster, listing) : NULL;
}

static void forget_peer(struct rj_members *members, struct peer *peer)
{
    rj_map_remove(&members->peers, &peer->node);
    free(peer);
}

void rj_members_fini(struct rj_members *members)
{
    for (unsigned side = 0; side < RJ_SIDES; side++) {
        struct rj_directory_walk walk = {0};
        for (struct rj_listing *next;
             (next = rj_directory_next(&members->rosters[side], &walk)) != NULL;) {
            free(roster_of(next));
        }
        rj_directory_fini(&members->rosters[side]);
    }
    for (struct rj_group_member *member = TAILQ_FIRST(&members->quietest_first), *next;
         member != NULL; member = next) {
        next = TAILQ_NEXT(member, age);
        free(member);
    }
    while (members->peers.first != NULL) {
        forget_peer(members, (struct peer *)members->peers.first);
    }
}

const struct rj_roster *rj_members_roster(const struct rj_members *members, enum rj_side side,
                                          struct rj_slice group)
{
    return roster_of(rj_directory_find(&members->rosters[side], group));
}

const struct rj_roster *rj_members_next(const struct rj_members *members, enum rj_side side,
                                        struct rj_directory_walk *walk)
{
    return roster_of(rj_directory_next(&members->rosters[side], walk));
}

static void tell_to_rebalance(struct rj_station *at, const struct rj_roster *roster)
{
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, roster->listing.key);
    if (group != NULL && (group->is.group.flags & RJ_GROUP_NOT_NOTIFIED) != 0) {
        return;
    }
    struct rj_encoder enc =
        rj_encoder_begin(rj_station_text(at),
                         rj_envelope_of(RJ_ENCODING_JSON, RJ_REQUEST_NOTIFY_CONSUMER_IDS_CHANGED, 0,
                                        RJ_COMMAND_ONEWAY));
    rj_encoder_text(&enc, "consumerGroup", roster->listing.key);
    if (rj_encoder_end(&enc) == RJ_OK) {
        for (size_t i = 0; i < roster->member_count; i++) {
            rj_station_push(at, roster->members[i]->peer_id, rj_builder_slice(enc.out));
        }
    }
}

static void count_troubles(struct rj_members *members, const struct rj_roster *roster,
                           uint64_t sign)
{
    rj_counter_add(&members->conflicted_count, sign * roster->conflicted);
    rj_counter_add(&members->duplicated_count, sign * roster->duplicated);
}

static bool have_same_topics(const struct rj_roster *a, const struct rj_roster *b)
{
    bool same = a->interest_count == b->interest_count;
    for (size_t i = 0; same && i < a->interest_count; i++) {
        same = rj_slice_equal(a->interests[i].newest->topic, b->interests[i].newest->topic);
    }
    return same;
}

/* Publishes the group's roster with `joined` in place of `gone`. One of them may be NULL. */
static enum rj_err publish(struct rj_members *members, struct rj_station *at,
                           const struct rj_group_member *gone, const struct rj_group_member *joined)
{
    const struct rj_group_member *either = joined != NULL ? joined : gone;
    struct rj_directory *rosters = &members->rosters[either->side];
    struct rj_roster *old = roster_of(rj_directory_find(rosters, either->group));
    if (joined == NULL && old->member_count == 1) {
        rj_directory_remove(rosters, &old->listing);
    } else {
        struct rj_roster *roster = rj_roster_create(old, gone, joined);
        if (roster == NULL || rj_directory_put(rosters, &roster->listing) != RJ_OK) {
            free(roster);
            return RJ_ERR_NO_MEMORY;
        }
        count_troubles(members, roster, 1);
        bool divides_anew = gone == NULL || joined == NULL || !have_same_topics(old, roster) ||
                            !rj_slice_equal(gone->client_id, joined->client_id);
        if (either->side == RJ_CONSUMERS && rj_roster_shares_offsets(roster) && divides_anew) {
            tell_to_rebalance(at, roster);
        }
    }
    if (old != NULL) {
        count_troubles(members, old, UINT64_MAX);
        rj_rcu_retire(members->rcu, &old->retired);
    }
    return RJ_OK;
}

static void retire(struct rj_members *members, struct rj_group_member *member)
{
    TAILQ_REMOVE(&members->quietest_first, member, age);
    LIST_REMOVE(member, of_peer);
    members->bytes -= member->bytes;
    rj_counter_add(&members->counts[member->side], UINT64_MAX);
    rj_rcu_retire(members->rcu, &member->retired);
}

static struct peer *find_peer(const struct rj_members *members, uint64_t peer_id)
{
    return (struct peer *)rj_map_find(&members->peers, peer_id);
}

static void forget_peer_if_unused(struct rj_members *members, uint64_t peer_id)
{
    struct peer *peer = find_peer(members, peer_id);
    if (peer != NULL && LIST_EMPTY(&peer->members)) {
        forget_peer(members, peer);
    }
}

/* Without memory for the new roster the member stays, and falls silent in the end. */
static bool drop(struct rj_members *members, struct rj_station *at, struct rj_group_member *member)
{
    if (publish(members, at, member, NULL) != RJ_OK) {
        return false;
    }
    retire(members, member);
    forget_peer_if_unused(members, member->peer_id);
    return true;
}

static struct rj_group_member *find_member(const struct rj_members *members, uint64_t peer_id,
                                           enum rj_side side, struct rj_slice group)
{
    struct peer *peer = find_peer(members, peer_id);
    struct rj_group_member *member = peer != NULL ? LIST_FIRST(&peer->members) : NULL;
    while (member != NULL && (member->side != side || !rj_slice_equal(member->group, group))) {
        member = LIST_NEXT(member, of_peer);
    }
    return member;
}

/* Takes `member` on RJ_OK. */
static enum rj_err join(struct rj_members *members, struct rj_station *at,
                        struct rj_group_member *old, struct rj_group_member *member)
{
    if (members->bytes - (old != NULL ? old->bytes : 0) + member->bytes >
        at->plant->settings.member_bytes / 2) {
        return RJ_ERR_FULL;
    }
    struct peer *peer = rj_map_obtain(&members->peers, member->peer_id, sizeof *peer);
    if (peer == NULL || publish(members, at, old, member) != RJ_OK) {
        forget_peer_if_unused(members, member->peer_id);
        return RJ_ERR_NO_MEMORY;
    }
    if (old != NULL) {
        retire(members, old);
    }
    LIST_INSERT_HEAD(&peer->members, member, of_peer);
    TAILQ_INSERT_TAIL(&members->quietest_first, member, age);
    members->bytes += member->bytes;
    rj_counter_add(&members->counts[member->side], 1);
    return RJ_OK;
}

enum rj_err rj_members_hear(struct rj_members *members, struct rj_station *at,
                            const struct rj_request *req, const struct rj_heartbeat *heartbeat,
                            enum rj_side side, const struct rj_heartbeat_consumer *group,
                            bool *resend)
{
    struct rj_group_member *member = find_member(members, req->peer->id, side, group->group);
    bool brief = heartbeat->without_subscriptions;
    *resend |=
        side == RJ_CONSUMERS && (member == NULL || member->fingerprint != heartbeat->fingerprint);
    if (member == NULL || !brief) {
        struct rj_group_member *said =
            rj_group_member_create(req, heartbeat->client_id, side, group);
        if (said == NULL) {
            return RJ_ERR_NO_MEMORY;
        }
        said->heard_ns = at->now.mono_ns;
        bool changed = member == NULL || !rj_group_member_says_the_same(member, said);
        enum rj_err err = changed ? join(members, at, member, said) : RJ_OK;
        if (changed && err == RJ_OK) {
            member = said;
        } else {
            free(said);
        }
        if (err != RJ_OK) {
            return err;
        }
        member->fingerprint = brief ? 0 : heartbeat->fingerprint;
    }
    member->heard_ns = at->now.mono_ns;
    TAILQ_REMOVE(&members->quietest_first, member, age);
    TAILQ_INSERT_TAIL(&members->quietest_first, member, age);
    return RJ_OK;
}

void rj_members_leave(struct rj_members *members, struct rj_station *at, uint64_t peer_id,
                      enum rj_side side, struct rj_slice group)
{
    struct rj_group_member *member = find_member(members, peer_id, side, group);
    if (member != NULL) {
        (void)drop(members, at, member);
    }
}

void rj_members_drop_peer(struct rj_members *members, struct rj_station *at, uint64_t peer_id)
{
    struct peer *peer = NULL;
    while ((peer = find_peer(members, peer_id)) != NULL &&
           drop(members, at, LIST_FIRST(&peer->members))) {
    }
}

uint64_t rj_members_expire(struct rj_members *members, struct rj_station *at)
{
    for (struct rj_group_member *member;
         (member = TAILQ_FIRST(&members->quietest_first)) != NULL;) {
        if (at->now.mono_ns < member->heard_ns + SILENCE_NS) {
            return member->heard_ns + SILENCE_NS;
        }
        if (!drop(members, at, member)) {
            return at->now.mono_ns + RETRY_NS;
        }
    }
    return RJ_NEVER;
}

void rj_members_collect(const struct rj_members *members, struct rj_sample_sink *sink)
{
    rj_sample_put(sink, "ramjet_consumers", "Members of consumer groups.",
                  rj_counter_read(&members->counts[RJ_CONSUMERS]));
    rj_sample_put(sink, "ramjet_producers", "Members of producer groups.",
                  rj_counter_read(&members->counts[RJ_PRODUCERS]));
    rj_sample_put(sink, "ramjet_groups_in_conflict",
                  "Consumer groups whose members differ in their subscriptions.",
                  rj_counter_read(&members->conflicted_count));
    rj_sample_put(sink, "ramjet_groups_with_duplicate_ids",
                  "Consumer groups in which two members have one client id.",
                  rj_counter_read(&members->duplicated_count));
}

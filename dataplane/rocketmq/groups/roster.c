/* Builds and searches the immutable members and rosters. */
#include <stdlib.h>

#include "dataplane/rocketmq/groups/members.h"
#include "store/os/report.h"

static int compare_topics(const void *a, const void *b)
{
    return rj_slice_compare(((const struct rj_subscription *)a)->topic,
                            ((const struct rj_subscription *)b)->topic);
}

struct rj_group_member *rj_group_member_create(const struct rj_request *req,
                                               struct rj_slice client_id, enum rj_side side,
                                               const struct rj_heartbeat_consumer *group)
{
    size_t count = group->subscription_count;
    size_t text_bytes = group->group.len + client_id.len;
    for (size_t i = 0; i < count; i++) {
        text_bytes += group->subscriptions[i].topic.len + group->subscriptions[i].expression.len;
    }
    size_t bytes =
        sizeof(struct rj_group_member) + count * sizeof(struct rj_subscription) + text_bytes;
    struct rj_group_member *member = malloc(bytes);
    if (member == NULL) {
        return NULL;
    }
    *member = (struct rj_group_member){
        .side = side,
        .peer_id = req->peer->id,
        .login = req->login,
        .address = req->peer->remote,
        .broker = req->peer->broker,
        .version = req->command.version,
        .language = req->command.language,
        .type = group->type,
        .model = group->model,
        .from = group->from,
        .bytes = bytes,
        .subscription_count = count,
    };
    struct rj_builder texts = rj_builder_over(&member->subscriptions[count], text_bytes);
    member->group = rj_builder_keep(&texts, group->group);
    member->client_id = rj_builder_keep(&texts, client_id);
    for (size_t i = 0; i < count; i++) {
        const struct rj_heartbeat_subscription *said = &group->subscriptions[i];
        struct rj_subscription *kept = &member->subscriptions[i];
        *kept = (struct rj_subscription){.version = said->version, .sql = said->sql};
        kept->topic = rj_builder_keep(&texts, said->topic);
        kept->expression = rj_builder_keep(&texts, said->expression);
        if (!said->sql) {
            kept->tags = rj_tag_filter_compile(said->expression);
        }
    }
    qsort(member->subscriptions, count, sizeof *member->subscriptions, compare_topics);
    return member;
}

static bool select_the_same(const struct rj_subscription *a, const struct rj_subscription *b)
{
    return a->sql == b->sql && (a->sql ? rj_slice_equal(a->expression, b->expression)
                                       : memcmp(&a->tags, &b->tags, sizeof a->tags) == 0);
}

bool rj_group_member_says_the_same(const struct rj_group_member *a, const struct rj_group_member *b)
{
    bool same = rj_slice_equal(a->client_id, b->client_id) && a->login == b->login &&
                a->type == b->type && a->model == b->model && a->from == b->from &&
                a->subscription_count == b->subscription_count;
    for (size_t i = 0; same && i < a->subscription_count; i++) {
        const struct rj_subscription *left = &a->subscriptions[i];
        const struct rj_subscription *right = &b->subscriptions[i];
        same = compare_topics(left, right) == 0 && left->version == right->version &&
               select_the_same(left, right);
    }
    return same;
}

const struct rj_subscription *rj_group_member_subscription(const struct rj_group_member *member,
                                                           struct rj_slice topic)
{
    struct rj_subscription wanted = {.topic = topic};
    return bsearch(&wanted, member->subscriptions, member->subscription_count, sizeof wanted,
                   compare_topics);
}

static int compare_interests(const void *a, const void *b)
{
    return compare_topics(((const struct rj_interest *)a)->newest,
                          ((const struct rj_interest *)b)->newest);
}

const struct rj_interest *rj_roster_interest(const struct rj_roster *roster, struct rj_slice topic)
{
    struct rj_interest wanted = {.newest = &(struct rj_subscription){.topic = topic}};
    return bsearch(&wanted, roster->interests, roster->interest_count, sizeof wanted,
                   compare_interests);
}

const struct rj_group_member *rj_roster_member_at(const struct rj_roster *roster, uint64_t peer_id)
{
    for (size_t i = 0; i < roster->member_count; i++) {
        if (roster->members[i]->peer_id == peer_id) {
            return roster->members[i];
        }
    }
    return NULL;
}

/* The newest, since after a reconnect the older connection may be dead. */
const struct rj_group_member *rj_roster_member_named(const struct rj_roster *roster,
                                                     struct rj_slice client_id)
{
    for (size_t i = roster->member_count; i-- > 0;) {
        if (rj_slice_equal(roster->members[i]->client_id, client_id)) {
            return roster->members[i];
        }
    }
    return NULL;
}

/* Merges the members' subscriptions, topic by topic. */
static void merge_interests(struct rj_roster *roster)
{
    struct rj_interest *interests = roster->interests;
    size_t count = 0;
    for (size_t i = 0; i < roster->member_count; i++) {
        for (size_t j = 0; j < roster->members[i]->subscription_count; j++) {
            interests[count++] = (struct rj_interest){&roster->members[i]->subscriptions[j], false};
        }
    }
    qsort(interests, count, sizeof *interests, compare_interests);
    for (size_t i = 0; i < count; i++) {
        const struct rj_subscription *next = interests[i].newest;
        struct rj_interest *last =
            &interests[roster->interest_count - (roster->interest_count > 0)];
        if (roster->interest_count == 0 || compare_topics(last->newest, next) != 0) {
            interests[roster->interest_count++] = interests[i];
        } else {
            last->disputed |= !select_the_same(last->newest, next);
            last->newest = next->version > last->newest->version ? next : last->newest;
        }
    }
}

/* A subscription of `a` that `b` lacks or states otherwise, or NULL. A member that has stated none
 * yet differs from nobody. */
static const struct rj_subscription *first_difference(const struct rj_group_member *a,
                                                      const struct rj_group_member *b)
{
    for (size_t i = 0; b->subscription_count > 0 && i < a->subscription_count; i++) {
        const struct rj_subscription *theirs =
            rj_group_member_subscription(b, a->subscriptions[i].topic);
        if (theirs == NULL || !select_the_same(&a->subscriptions[i], theirs)) {
            return &a->subscriptions[i];
        }
    }
    return NULL;
}

static bool find_conflict(const struct rj_group_member *a, const struct rj_group_member *b,
                          bool reports)
{
    const struct rj_subscription *ours = first_difference(a, b);
    if (ours != NULL && reports) {
        const struct rj_subscription *theirs = rj_group_member_subscription(b, ours->topic);
        struct rj_slice expression = theirs != NULL ? theirs->expression : RJ_LITERAL("nothing");
        rj_report(RJ_WARNING,
                  "the members of group \"%.*s\" disagree on topic \"%.*s\": client \"%.*s\" wants "
                  "\"%.*s\" and client \"%.*s\" wants \"%.*s\"; messages wait until they agree",
                  RJ_SLICE_ARGS(a->group), RJ_SLICE_ARGS(ours->topic), RJ_SLICE_ARGS(a->client_id),
                  RJ_SLICE_ARGS(ours->expression), RJ_SLICE_ARGS(b->client_id),
                  RJ_SLICE_ARGS(expression));
    }
    return ours != NULL;
}

static int compare_ids(const void *a, const void *b)
{
    return rj_slice_compare((*(const struct rj_group_member *const *)a)->client_id,
                            (*(const struct rj_group_member *const *)b)->client_id);
}

static void report_duplicate(const struct rj_group_member *a, const struct rj_group_member *b)
{
    char one[RJ_ADDRESS_TEXT_BYTES];
    char other[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_WARNING,
              "client id \"%.*s\" is in group \"%.*s\" twice, from %s and %s; while both are, they "
              "read the same queues and leave as many unread",
              RJ_SLICE_ARGS(a->client_id), RJ_SLICE_ARGS(a->group),
              rj_address_format(&a->address, one), rj_address_format(&b->address, other));
}

/* Looks for what makes a group that divides its queues leave some unread. `spare` has room for the
 * members. */
static void diagnose(struct rj_roster *roster, const struct rj_group_member *joined,
                     const struct rj_group_member **spare)
{
    const struct rj_group_member *speaker = NULL;
    for (size_t i = roster->member_count; i-- > 0 && !roster->conflicted;) {
        const struct rj_group_member *member = roster->members[i];
        if (speaker == NULL) {
            speaker = member->subscription_count > 0 ? member : NULL;
        } else {
            roster->conflicted = find_conflict(speaker, member, speaker == joined) ||
                                 find_conflict(member, speaker, speaker == joined);
        }
    }
    memcpy((void *)spare, (const void *)roster->members, roster->member_count * sizeof *spare);
    qsort((void *)spare, roster->member_count, sizeof *spare, compare_ids);
    for (size_t i = 1; i < roster->member_count; i++) {
        if (rj_slice_equal(spare[i - 1]->client_id, spare[i]->client_id)) {
            roster->duplicated = true;
            if (spare[i - 1] == joined || spare[i] == joined) {
                report_duplicate(spare[i - 1], spare[i]);
            }
        }
    }
}

struct rj_roster *rj_roster_create(const struct rj_roster *old, const struct rj_group_member *gone,
                                   const struct rj_group_member *joined)
{
    size_t old_count = old != NULL ? old->member_count : 0;
    size_t subscriptions = joined != NULL ? joined->subscription_count : 0;
    for (size_t i = 0; i < old_count; i++) {
        subscriptions += old->members[i]->subscription_count;
    }
    size_t places = old_count + 1;
    struct rj_roster *roster =
        calloc(1, sizeof *roster + 2 * places * sizeof(struct rj_group_member *) +
                      subscriptions * sizeof(struct rj_interest));
    if (roster == NULL) {
        return NULL;
    }
    roster->members = (const struct rj_group_member **)(void *)(roster + 1);
    roster->interests = (struct rj_interest *)(void *)(roster->members + 2 * places);
    for (size_t i = 0; i < places; i++) {
        const struct rj_group_member *member = i < old_count ? old->members[i] : joined;
        if (member != NULL && member != gone) {
            roster->members[roster->member_count++] = member;
        }
    }
    RJ_ASSERT(roster->member_count > 0);
    roster->listing.key = roster->members[0]->group;
    merge_interests(roster);
    if (roster->members[0]->side == RJ_CONSUMERS && rj_roster_shares_offsets(roster)) {
        diagnose(roster, joined, roster->members + places);
    }
    return roster;
}

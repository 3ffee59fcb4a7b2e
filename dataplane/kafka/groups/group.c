#include "dataplane/kafka/groups/group.h"

#include "dataplane/kafka/groups/protocols.h"
#include "store/base/array.h"

/* --- Members --- */

/* Counts `bytes` in place of `old_bytes`, unless they do not fit. */
static bool charge(struct rj_kafka_group *group, uint64_t bytes, uint64_t old_bytes)
{
    if (bytes > group->terms->spare_bytes + old_bytes ||
        group->bytes - old_bytes + bytes > RJ_KAFKA_MAX_GROUP_BYTES) {
        return false;
    }
    group->terms->spare_bytes += old_bytes - bytes;
    group->bytes += bytes - old_bytes;
    return true;
}

static void unassign(struct rj_kafka_group *group, struct rj_kafka_member *member)
{
    (void)charge(group, 0, member->assignment.len);
    free((void *)member->assignment.data);
    member->assignment = rj_slice_of(NULL, 0);
}

static void drop(struct rj_kafka_group *group, size_t at)
{
    struct rj_kafka_member *member = group->members.items[at];
    unassign(group, member);
    (void)charge(group, 0, member->bytes);
    group->leader = group->leader == member ? NULL : group->leader;
    group->changes += !member->invited;
    free(member);
    RJ_ARRAY_CLOSE(&group->members, at, 1);
}

void rj_kafka_group_fini(struct rj_kafka_group *group)
{
    while (group->members.count > 0) {
        drop(group, group->members.count - 1);
    }
    free((void *)group->members.items);
}

static void hear(struct rj_kafka_group *group, struct rj_kafka_member *member, uint64_t now_ns)
{
    member->expires_ns = now_ns + member->session_ns;
    group->due_ns = rj_min(group->due_ns, member->expires_ns);
}

/* The place of the member, or their count. An instance decides, if there is one. */
static size_t place_of(const struct rj_kafka_group *group, struct rj_kafka_identity who)
{
    size_t at = 0;
    for (; at < group->members.count; at++) {
        const struct rj_kafka_member *member = group->members.items[at];
        if (who.instance.data != NULL
                ? member->instance.data != NULL && rj_slice_equal(member->instance, who.instance)
                : rj_slice_equal(member->id, who.member)) {
            break;
        }
    }
    return at;
}

static enum rj_kafka_error check_place(const struct rj_kafka_group *group, size_t at,
                                       struct rj_kafka_identity who)
{
    if (at == group->members.count) {
        return RJ_KAFKA_UNKNOWN_MEMBER_ID;
    }
    return rj_slice_equal(group->members.items[at]->id, who.member) ? RJ_KAFKA_OK
                                                                    : RJ_KAFKA_FENCED_INSTANCE_ID;
}

struct rj_kafka_member *rj_kafka_group_find(const struct rj_kafka_group *group,
                                            struct rj_kafka_identity who,
                                            enum rj_kafka_error *error)
{
    size_t at = place_of(group, who);
    *error = check_place(group, at, who);
    if (*error == RJ_KAFKA_OK && group->members.items[at]->invited) {
        *error = RJ_KAFKA_UNKNOWN_MEMBER_ID;
    }
    return *error == RJ_KAFKA_OK ? group->members.items[at] : NULL;
}

static struct rj_kafka_member *find_current(const struct rj_kafka_group *group,
                                            struct rj_kafka_identity who, int32_t generation,
                                            enum rj_kafka_error *error)
{
    struct rj_kafka_member *member = rj_kafka_group_find(group, who, error);
    if (member != NULL && generation != group->generation) {
        *error = RJ_KAFKA_ILLEGAL_GENERATION;
        return NULL;
    }
    return member;
}

size_t rj_kafka_group_size(const struct rj_kafka_group *group)
{
    size_t size = 0;
    for (size_t i = 0; i < group->members.count; i++) {
        size += !group->members.items[i]->invited;
    }
    return size;
}

/* --- Rounds --- */

static void enter(struct rj_kafka_group *group, enum rj_kafka_group_state state, uint64_t now_ns)
{
    group->state = state;
    group->began_ns = now_ns;
    group->gathers_ns = 0;
    group->changes++;
    for (size_t i = 0; i < group->members.count; i++) {
        struct rj_kafka_member *member = group->members.items[i];
        if (member->waits) {
            member->waits = false;
            hear(group, member, now_ns);
        }
    }
}

static void rebalance(struct rj_kafka_group *group, uint64_t now_ns)
{
    if (group->state != RJ_KAFKA_PREPARING) {
        enter(group, RJ_KAFKA_PREPARING, now_ns);
    }
}

/* When a state that waits for members gives up on them. */
static uint64_t patience_ends_ns(const struct rj_kafka_group *group)
{
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < group->members.count; i++) {
        const struct rj_kafka_member *member = group->members.items[i];
        longest_ns = rj_max(longest_ns, member->invited ? 0 : member->rebalance_ns);
    }
    return group->began_ns + longest_ns;
}

static void drop_absent(struct rj_kafka_group *group, bool static_too)
{
    for (size_t i = group->members.count; i-- > 0;) {
        const struct rj_kafka_member *member = group->members.items[i];
        if (!member->waits && !member->invited && (static_too || member->instance.data == NULL)) {
            drop(group, i);
        }
    }
}

static void end_round(struct rj_kafka_group *group, uint64_t now_ns)
{
    drop_absent(group, false);
    bool led = group->leader != NULL && group->leader->waits;
    for (size_t i = 0; !led && i < group->members.count; i++) {
        group->leader = group->members.items[i];
        led = group->leader->waits;
    }
    if (!led) {
        /* Static members alone are left, and none has come. They have until they expire. */
        group->leader = NULL;
        enter(group, rj_kafka_group_size(group) > 0 ? RJ_KAFKA_PREPARING : RJ_KAFKA_EMPTY, now_ns);
        return;
    }
    for (size_t i = 0; i < group->members.count; i++) {
        unassign(group, group->members.items[i]);
    }
    group->generation = group->generation % INT32_MAX + 1;
    group->protocol_at = rj_kafka_group_elect_protocol(group);
    enter(group, RJ_KAFKA_COMPLETING, now_ns);
}

/* Ends a round that is complete or overdue, and sees that the group is looked at in time. */
static void advance(struct rj_kafka_group *group, uint64_t now_ns)
{
    if (group->state == RJ_KAFKA_PREPARING) {
        bool complete = now_ns >= group->gathers_ns;
        for (size_t i = 0; complete && i < group->members.count; i++) {
            complete = group->members.items[i]->waits;
        }
        /* With no member it is overdue at once. */
        if (complete || now_ns >= patience_ends_ns(group)) {
            end_round(group, now_ns);
        }
    }
    if (group->state == RJ_KAFKA_PREPARING || group->state == RJ_KAFKA_COMPLETING) {
        group->due_ns = rj_min(group->due_ns, patience_ends_ns(group));
        group->due_ns =
            rj_min(group->due_ns, group->gathers_ns > now_ns ? group->gathers_ns : RJ_NEVER);
    }
}

static void dismiss(struct rj_kafka_group *group, size_t at, uint64_t now_ns)
{
    bool was_member = !group->members.items[at]->invited;
    drop(group, at);
    if (was_member) {
        rebalance(group, now_ns);
    }
}

void rj_kafka_group_tick(struct rj_kafka_group *group, uint64_t now_ns)
{
    group->due_ns = RJ_NEVER;
    if (group->state == RJ_KAFKA_COMPLETING && now_ns >= patience_ends_ns(group)) {
        drop_absent(group, true);
        rebalance(group, now_ns);
    }
    for (size_t i = group->members.count; i-- > 0;) {
        const struct rj_kafka_member *member = group->members.items[i];
        if (!member->waits && now_ns >= member->expires_ns) {
            dismiss(group, i, now_ns);
        } else if (!member->waits) {
            group->due_ns = rj_min(group->due_ns, member->expires_ns);
        }
    }
    advance(group, now_ns);
}

/* --- Requests --- */

static enum rj_kafka_error check_terms(const struct rj_kafka_join_request *request)
{
    if (request->session_ms < RJ_KAFKA_MIN_SESSION_MS ||
        request->session_ms > RJ_KAFKA_MAX_SESSION_MS) {
        return RJ_KAFKA_INVALID_SESSION_TIMEOUT;
    }
    return request->protocol_type.len == 0 || request->protocols.count < 1 ||
                   request->protocols.count > RJ_KAFKA_MAX_PROTOCOLS
               ? RJ_KAFKA_INCONSISTENT_GROUP_PROTOCOL
               : RJ_KAFKA_OK;
}

static enum rj_kafka_error make_room(struct rj_kafka_group *group,
                                     const struct rj_kafka_member *member,
                                     const struct rj_kafka_member *old)
{
    if (member != NULL && rj_kafka_group_common_protocols(group, member, old) == 0) {
        return RJ_KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    }
    bool fits = member != NULL &&
                (old != NULL || (group->members.count < RJ_KAFKA_MAX_MEMBERS &&
                                 RJ_ARRAY_MAKE_ROOM(&group->members))) &&
                charge(group, member->bytes, old != NULL ? old->bytes : 0);
    return fits ? RJ_KAFKA_OK : RJ_KAFKA_GROUP_MAX_SIZE_REACHED;
}

/* Puts `member` in the place of the one that it was before. True if the generation can stand. */
static bool succeed(struct rj_kafka_group *group, size_t at, struct rj_kafka_member *member)
{
    struct rj_kafka_member *old = group->members.items[at];
    struct rj_slice protocol = rj_kafka_group_protocol(group);
    bool restarted = !rj_slice_equal(old->id, member->id);
    group->members.items[at] = member;
    group->leader = group->leader == old ? member : group->leader;
    group->changes += restarted;
    member->assignment = old->assignment;

    bool stands = false;
    if (restarted && group->state == RJ_KAFKA_STABLE) {
        /* Its metadata is no guide, since that says what it owned when it last joined. */
        group->protocol_at = rj_kafka_group_elect_protocol(group);
        stands = rj_slice_equal(protocol, rj_kafka_group_protocol(group));
    } else if (!restarted && !old->invited && rj_kafka_members_say_the_same(old, member)) {
        /* A leader joins a stable group to have the partitions divided anew. */
        stands = group->state == RJ_KAFKA_COMPLETING ||
                 (group->state == RJ_KAFKA_STABLE && group->leader != member);
    }
    free(old);
    return stands;
}

enum rj_kafka_error rj_kafka_group_join(struct rj_kafka_group *group,
                                        const struct rj_kafka_applicant *applicant, uint64_t now_ns)
{
    struct rj_kafka_identity who = {applicant->request->member, applicant->request->instance};
    size_t at = place_of(group, who);
    enum rj_kafka_error error = check_terms(applicant->request);
    if (error != RJ_KAFKA_OK ||
        (who.member.len > 0 && (error = check_place(group, at, who)) != RJ_KAFKA_OK)) {
        return error;
    }
    const struct rj_kafka_member *old = at < group->members.count ? group->members.items[at] : NULL;
    struct rj_kafka_member *member =
        rj_kafka_member_create(applicant, who.member.len > 0 ? who.member : applicant->new_id,
                               old != NULL ? old->instance : who.instance);
    if ((error = make_room(group, member, old)) != RJ_KAFKA_OK) {
        free(member);
        return error;
    }
    hear(group, member, now_ns);
    bool is_new = old == NULL || old->invited;
    if (old == NULL) {
        group->members.items[group->members.count++] = member;
        if (applicant->needs_invitation && who.instance.data == NULL) {
            member->invited = true;
            return RJ_KAFKA_MEMBER_ID_REQUIRED;
        }
    } else if (succeed(group, at, member)) {
        return RJ_KAFKA_OK;
    }
    bool gathers = group->state == RJ_KAFKA_EMPTY || (is_new && now_ns < group->gathers_ns);
    rebalance(group, now_ns);
    if (gathers) {
        group->gathers_ns = now_ns + group->terms->initial_delay_ns;
    }
    member->waits = true;
    advance(group, now_ns);
    return RJ_KAFKA_PENDING;
}

enum rj_kafka_error rj_kafka_group_await_round(struct rj_kafka_group *group,
                                               struct rj_kafka_identity who, uint64_t now_ns)
{
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_member *member = rj_kafka_group_find(group, who, &error);
    if (member != NULL && group->state == RJ_KAFKA_PREPARING && !member->waits) {
        /* The next round has begun before it heard of the last, so its request counts again. */
        member->waits = true;
        advance(group, now_ns);
    }
    return member != NULL && group->state == RJ_KAFKA_PREPARING ? RJ_KAFKA_PENDING : error;
}

static bool assign(struct rj_kafka_group *group, struct rj_kafka_array assignments)
{
    if (assignments.count > 2 * RJ_KAFKA_MAX_MEMBERS) {
        return false;
    }
    for (struct rj_kafka_named_bytes given; RJ_KAFKA_NEXT(&assignments, named_bytes, &given);) {
        size_t at = place_of(group, (struct rj_kafka_identity){.member = given.name});
        if (at == group->members.count || given.bytes.len == 0) {
            continue;
        }
        unassign(group, group->members.items[at]);
        void *copy = given.bytes.len <= RJ_KAFKA_MAX_MEMBER_BYTES ? malloc(given.bytes.len) : NULL;
        if (copy == NULL || !charge(group, given.bytes.len, 0)) {
            free(copy);
            return false;
        }
        group->members.items[at]->assignment =
            rj_slice_of(memcpy(copy, given.bytes.data, given.bytes.len), given.bytes.len);
    }
    return true;
}

static bool differs(struct rj_slice stated, struct rj_slice actual)
{
    return stated.data != NULL && !rj_slice_equal(stated, actual);
}

enum rj_kafka_error rj_kafka_group_sync(struct rj_kafka_group *group,
                                        const struct rj_kafka_sync_request *request,
                                        uint64_t now_ns)
{
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_identity who = {request->member, request->instance};
    struct rj_kafka_member *member = find_current(group, who, request->generation, &error);
    if (member == NULL) {
        return error;
    }
    hear(group, member, now_ns);
    if (group->state == RJ_KAFKA_PREPARING) {
        return RJ_KAFKA_REBALANCE_IN_PROGRESS;
    }
    if (differs(request->protocol_type, member->protocol_type) ||
        differs(request->protocol, rj_kafka_group_protocol(group))) {
        return RJ_KAFKA_INCONSISTENT_GROUP_PROTOCOL;
    }
    if (group->state == RJ_KAFKA_STABLE) {
        return RJ_KAFKA_OK;
    }
    if (member != group->leader) {
        member->waits = true;
        return RJ_KAFKA_PENDING;
    }
    bool assigned = assign(group, request->assignments);
    enter(group, assigned ? RJ_KAFKA_STABLE : RJ_KAFKA_PREPARING, now_ns);
    advance(group, now_ns);
    return assigned ? RJ_KAFKA_OK : RJ_KAFKA_GROUP_MAX_SIZE_REACHED;
}

/* Hears from a member of this generation, which `busy` is no state for. */
static enum rj_kafka_error check_in(struct rj_kafka_group *group, struct rj_kafka_identity who,
                                    int32_t generation, enum rj_kafka_group_state busy,
                                    uint64_t now_ns)
{
    enum rj_kafka_error error = RJ_KAFKA_OK;
    struct rj_kafka_member *member = find_current(group, who, generation, &error);
    if (member == NULL) {
        return error;
    }
    hear(group, member, now_ns);
    return group->state == busy ? RJ_KAFKA_REBALANCE_IN_PROGRESS : RJ_KAFKA_OK;
}

enum rj_kafka_error rj_kafka_group_heartbeat(struct rj_kafka_group *group,
                                             struct rj_kafka_identity who, int32_t generation,
                                             uint64_t now_ns)
{
    return check_in(group, who, generation, RJ_KAFKA_PREPARING, now_ns);
}

enum rj_kafka_error rj_kafka_group_admit_commit(struct rj_kafka_group *group,
                                                struct rj_kafka_identity who, int32_t generation,
                                                uint64_t now_ns)
{
    return generation < 0 && group->state == RJ_KAFKA_EMPTY
               ? RJ_KAFKA_OK
               : check_in(group, who, generation, RJ_KAFKA_COMPLETING, now_ns);
}

enum rj_kafka_error rj_kafka_group_leave(struct rj_kafka_group *group, struct rj_kafka_identity who,
                                         uint64_t now_ns)
{
    size_t at = place_of(group, who);
    enum rj_kafka_error error = check_place(group, at, who);
    if (at == group->members.count || (error != RJ_KAFKA_OK && who.member.len > 0)) {
        return error;
    }
    dismiss(group, at, now_ns);
    advance(group, now_ns);
    return RJ_KAFKA_OK;
}

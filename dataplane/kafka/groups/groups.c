#include "dataplane/kafka/groups/groups.h"

#include <stdlib.h>

#include "dataplane/access/guard.h"
#include "dataplane/census/census.h"
#include "dataplane/core/objects.h"
#include "dataplane/core/standing.h"
#include "dataplane/kafka/state.h"
#include "store/base/array.h"
#include "store/base/heap.h"
#include "store/os/report.h"

/* A tick reads every member, so a group does not get one more often than this. */
#define TICK_NS (50 * RJ_NS_PER_MS)
#define CLEANING_AFTER_NS (600 * RJ_NS_PER_S)
#define SWEEP_STEPS_PER_TURN 256

struct live_group {
    struct rj_retired retired;
    struct rj_listing listing;
    struct rj_kafka_roll *_Atomic roll;
    uint64_t settled_changes;
    uint64_t rested_ns; /* Its next tick comes no sooner. */
    size_t alarm;       /* Its place in the heap. */
    struct rj_kafka_group group;
    uint8_t name[];
};

static struct live_group *live_of(struct rj_listing *listing)
{
    return listing != NULL ? RJ_CONTAINER_OF(listing, struct live_group, listing) : NULL;
}

struct rj_kafka_group_alarm {
    uint64_t at_ns;
    struct live_group *live;
};

static bool is_earlier(const void *one, const void *other)
{
    const struct rj_kafka_group_alarm *a = one;
    const struct rj_kafka_group_alarm *b = other;
    return a->at_ns < b->at_ns;
}

static void placed(const void *alarm, size_t at)
{
    ((const struct rj_kafka_group_alarm *)alarm)->live->alarm = at;
}

static void set_alarm(struct rj_kafka_groups *groups, struct live_group *live)
{
    struct rj_kafka_group_alarm alarm = {rj_max(live->group.due_ns, live->rested_ns), live};
    RJ_HEAP_SIFT(&groups->alarms, live->alarm, &alarm, is_earlier, placed);
}

static void remove_alarm(struct rj_kafka_groups *groups, const struct live_group *live)
{
    struct rj_kafka_group_alarm last = groups->alarms.items[--groups->alarms.count];
    if (last.live != live) {
        RJ_HEAP_SIFT(&groups->alarms, live->alarm, &last, is_earlier, placed);
    }
}

static uint64_t tick_due_ns(const struct rj_kafka_groups *groups)
{
    return groups->alarms.count > 0 ? groups->alarms.items[0].at_ns : RJ_NEVER;
}

void rj_kafka_groups_init(struct rj_kafka_groups *groups, const struct rj_plant *plant)
{
    const struct rj_catalog *catalog = rj_store_catalog(plant->store);
    *groups = (struct rj_kafka_groups){
        .terms = {plant->settings.kafka.initial_rebalance_delay_ns,
                  plant->settings.member_bytes / 4},
        .sweep_ns = RJ_NEVER,
    };
    rj_directory_init(&groups->live, catalog->rcu, catalog->by_id.seed);
}

void rj_kafka_groups_fini(struct rj_kafka_groups *groups)
{
    struct rj_directory_walk walk = {0};
    for (struct live_group *live;
         (live = live_of(rj_directory_next(&groups->live, &walk))) != NULL;) {
        rj_kafka_group_fini(&live->group);
        free(live->roll);
        free(live);
    }
    rj_directory_fini(&groups->live);
    free(groups->alarms.items);
}

enum rj_kafka_error rj_kafka_name_group(const struct rj_station *at, const struct rj_request *req,
                                        struct rj_slice id, unsigned actions,
                                        struct rj_kafka_group_name *out)
{
    out->id = id;
    out->stored = rj_kafka_group_to_stored(id, out->memory);
    if (out->stored.len == 0) {
        return RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
    }
    if (!rj_kafka_is_controller(&at->plant->settings) || rj_plant_standing(at->plant) != RJ_OK) {
        return RJ_KAFKA_NOT_COORDINATOR;
    }
    return rj_guard_check(at, req, RJ_ON_GROUP, out->stored, actions)
               ? RJ_KAFKA_OK
               : RJ_KAFKA_GROUP_AUTHORIZATION_FAILED;
}

enum rj_kafka_error rj_kafka_store_group(struct rj_station *at,
                                         const struct rj_kafka_group_name *name, bool commits)
{
    const struct rj_object *old = rj_catalog_find(at->catalog, RJ_GROUP, name->stored);
    struct rj_definition group = rj_group_default(name->stored);
    group.text = name->id;
    group.group.is_transient = !commits && (old == NULL || old->is.group.is_transient);
    enum rj_err err = rj_catalog_is_changing(at->catalog, &group)
                          ? rj_shard_prospect(at->shard)
                          : rj_shard_define(at->shard, &group);
    if (err == RJ_ERR_FULL) {
        rj_report(RJ_WARNING, "cannot create group \"%.*s\": %s", RJ_SLICE_ARGS(name->stored),
                  rj_object_limit_text(RJ_GROUP));
        return RJ_KAFKA_POLICY_VIOLATION;
    }
    return err == RJ_OK         ? RJ_KAFKA_OK
           : err == RJ_ERR_WAIT ? RJ_KAFKA_PENDING
                                : RJ_KAFKA_COORDINATOR_NOT_AVAILABLE;
}

struct rj_kafka_group *rj_kafka_find_group(struct rj_station *at, struct rj_slice stored)
{
    RJ_ASSERT(at->shard != NULL && at->number == RJ_COORDINATOR);
    struct live_group *live = live_of(rj_directory_find(&rj_kafka_of(at)->groups.live, stored));
    return live != NULL ? &live->group : NULL;
}

struct rj_kafka_group *rj_kafka_open_group(struct rj_station *at, struct rj_slice stored)
{
    struct rj_kafka_groups *groups = &rj_kafka_of(at)->groups;
    struct rj_kafka_group *group = rj_kafka_find_group(at, stored);
    struct live_group *live = group == NULL ? calloc(1, sizeof *live + stored.len) : NULL;
    if (live == NULL) {
        return group;
    }
    live->listing.key = rj_slice_of(memcpy(live->name, stored.data, stored.len), stored.len);
    live->group.terms = &groups->terms;
    if (!RJ_ARRAY_MAKE_ROOM(&groups->alarms) ||
        rj_directory_put(&groups->live, &live->listing) != RJ_OK) {
        free(live);
        return NULL;
    }
    live->alarm = groups->alarms.count++;
    set_alarm(groups, live);
    return &live->group;
}

/* NULL for a group with no members, and without memory. */
static struct rj_kafka_roll *create_roll(const struct rj_kafka_group *group)
{
    size_t count = rj_kafka_group_size(group);
    size_t text_bytes = rj_kafka_group_protocol_type(group).len;
    for (size_t i = 0; i < group->members.count; i++) {
        text_bytes += group->members.items[i]->id.len;
    }
    struct rj_kafka_roll *roll =
        count > 0 ? calloc(1, sizeof *roll + count * sizeof *roll->members + text_bytes) : NULL;
    if (roll == NULL) {
        return NULL;
    }
    struct rj_builder texts = rj_builder_over(&roll->members[count], text_bytes);
    roll->state = group->state;
    roll->protocol_type = rj_builder_keep(&texts, rj_kafka_group_protocol_type(group));
    for (size_t i = 0; i < group->members.count; i++) {
        const struct rj_kafka_member *member = group->members.items[i];
        if (!member->invited) {
            roll->members[roll->count++] =
                (struct rj_kafka_enrolled){rj_builder_keep(&texts, member->id), member->address};
        }
    }
    return roll;
}

static unsigned beacon_of(const struct rj_station *at, struct rj_slice stored)
{
    return rj_beacon_of(rj_directory_hash(&rj_kafka_of(at)->groups.live, stored));
}

void rj_kafka_settle_group(struct rj_station *at, struct rj_kafka_group *group)
{
    struct rj_kafka_groups *groups = &rj_kafka_of(at)->groups;
    if (group == NULL) {
        return;
    }
    struct live_group *live = RJ_CONTAINER_OF(group, struct live_group, group);
    if (live->settled_changes != group->changes) {
        live->settled_changes = group->changes;
        /* Releases the new roll to rj_kafka_roll_of. */
        struct rj_kafka_roll *old = atomic_exchange(&live->roll, create_roll(group));
        if (old != NULL) {
            rj_rcu_retire(groups->live.rcu, &old->retired);
        }
        rj_beacon_flash(&at->plant->beacons, beacon_of(at, live->listing.key),
                        at->plant->dispatcher_bells);
    }
    if (group->members.count > 0) {
        set_alarm(groups, live);
        return;
    }
    remove_alarm(groups, live);
    rj_kafka_group_fini(group);
    rj_directory_remove(&groups->live, &live->listing);
    rj_rcu_retire(groups->live.rcu, &live->retired);
    groups->cleaning_ns = rj_min(groups->cleaning_ns, at->now.mono_ns + CLEANING_AFTER_NS);
}

enum rj_verdict rj_kafka_await_group(struct rj_station *at, struct rj_request *req,
                                     struct rj_slice stored)
{
    unsigned beacon = beacon_of(at, stored);
    return rj_watch(req, beacon, rj_beacon_flashes(&at->plant->beacons, beacon), RJ_NEVER - 1);
}

const struct rj_kafka_roll *rj_kafka_roll_of(const struct rj_plant *plant, struct rj_slice stored)
{
    struct live_group *live = live_of(rj_directory_find(&plant->kafka->groups.live, stored));
    return live != NULL ? atomic_load(&live->roll) : NULL;
}

struct cleaning {
    struct rj_station *at;
    unsigned removals;
};

/* Such groups are left by console consumers, which make up a name for each run. */
static void forget_if_transient(void *context, struct rj_listing *listing)
{
    struct cleaning *cleaning = context;
    struct rj_station *at = cleaning->at;
    struct rj_kafka_groups *groups = &rj_kafka_of(at)->groups;
    const struct rj_object *group = RJ_CONTAINER_OF(listing, struct rj_object, by_name);
    if (!group->is.group.is_transient || rj_kafka_find_group(at, group->is.name) != NULL) {
        return;
    }
    if (groups->only_looks) {
        groups->cleaning_ns = rj_min(groups->cleaning_ns, at->now.mono_ns + CLEANING_AFTER_NS);
    } else if (rj_shard_undefine(at->shard, RJ_GROUP, group->is.name) == RJ_ERR_WAIT) {
        cleaning->removals++;
        /* The next pass sees whether it went. */
        groups->cleaning_ns = rj_min(groups->cleaning_ns, at->now.mono_ns + RJ_NS_PER_S);
    }
}

/* Does one turn's part of a pass, which it starts if none is under way. */
static void clean(struct rj_station *at, struct rj_kafka_groups *groups)
{
    if (groups->sweep_ns == RJ_NEVER) {
        groups->only_looks = groups->cleaning_ns == 0;
        groups->cleaning_ns = RJ_NEVER;
        groups->sweep = (struct rj_directory_sweep){0};
    }
    groups->sweep.over |= rj_station_is_stopping(at);
    struct cleaning cleaning = {.at = at};
    for (unsigned step = 0; step < SWEEP_STEPS_PER_TURN && !groups->sweep.over &&
                            cleaning.removals < RJ_MAX_CHANGES_AT_ONCE;
         step++) {
        rj_directory_sweep(&at->catalog->by_name[RJ_GROUP], &groups->sweep, forget_if_transient,
                           &cleaning);
    }
    uint64_t pause_ns = cleaning.removals < RJ_MAX_CHANGES_AT_ONCE ? RJ_NS_PER_MS : RJ_NS_PER_S;
    groups->sweep_ns = groups->sweep.over ? RJ_NEVER : at->now.mono_ns + pause_ns;
}

static uint64_t cleaning_due_ns(const struct rj_kafka_groups *groups)
{
    return groups->sweep_ns != RJ_NEVER ? groups->sweep_ns : groups->cleaning_ns;
}

static void tick(struct rj_station *at, struct rj_kafka_groups *groups)
{
    for (unsigned i = 0; i < RJ_KAFKA_TICKS_PER_TURN && at->now.mono_ns >= tick_due_ns(groups);
         i++) {
        struct live_group *live = groups->alarms.items[0].live;
        rj_kafka_group_tick(&live->group, at->now.mono_ns);
        live->rested_ns = at->now.mono_ns + TICK_NS;
        rj_kafka_settle_group(at, &live->group);
    }
}

uint64_t rj_kafka_tend_groups(struct rj_station *at)
{
    struct rj_kafka_groups *groups = &rj_kafka_of(at)->groups;
    if (at->number != RJ_COORDINATOR || rj_plant_standing(at->plant) != RJ_OK) {
        return RJ_NEVER;
    }
    if (RJ_UNLIKELY(at->now.mono_ns >= tick_due_ns(groups))) {
        tick(at, groups);
    }
    if (RJ_UNLIKELY(at->now.mono_ns >= cleaning_due_ns(groups))) {
        clean(at, groups);
    }
    return rj_min(tick_due_ns(groups), cleaning_due_ns(groups));
}

void rj_kafka_list_members(const struct rj_plant *plant, struct rj_census *census)
{
    for (size_t i = 0; i < census->groups.count; i++) {
        struct rj_census_group *group = &census->groups.items[i];
        const struct rj_kafka_roll *roll =
            group->name != NULL ? rj_kafka_roll_of(plant, rj_slice_of_text(group->name)) : NULL;
        if (roll != NULL) {
            rj_census_add_clients(census,
                                  &(struct rj_census_clients){group, "kafka", "unknown", "unknown",
                                                              "pull", roll->count});
        }
    }
}

#include "dataplane/stomp/members.h"

#include <stdlib.h>

#include "dataplane/census/census.h"
#include "dataplane/stomp/state.h"

struct rj_stomp_roll {
    struct rj_map_node node;
    LIST_HEAD(, rj_stomp_member) members;
    size_t count;
};

void rj_stomp_enrol(struct rj_stomp_members *members, struct rj_stomp_member *member,
                    uint64_t group_id)
{
    (void)pthread_mutex_lock(&members->lock);
    struct rj_stomp_roll *roll = rj_map_obtain(&members->rolls, group_id, sizeof *roll);
    if ((member->roll = roll) != NULL) {
        LIST_INSERT_HEAD(&roll->members, member, in_roll);
        roll->count++;
    }
    (void)pthread_mutex_unlock(&members->lock);
}

void rj_stomp_strike_off(struct rj_stomp_members *members, struct rj_stomp_member *member)
{
    struct rj_stomp_roll *roll = member->roll;
    if (roll == NULL) {
        return;
    }
    (void)pthread_mutex_lock(&members->lock);
    LIST_REMOVE(member, in_roll);
    if (--roll->count == 0) {
        rj_map_remove(&members->rolls, &roll->node);
        free(roll);
    }
    (void)pthread_mutex_unlock(&members->lock);
}

size_t rj_stomp_members_of(const struct rj_plant *plant, uint64_t group_id,
                           struct rj_stomp_identity *out, size_t most)
{
    struct rj_stomp_members *members = &plant->stomp->members;
    (void)pthread_mutex_lock(&members->lock);
    const struct rj_stomp_roll *roll =
        (struct rj_stomp_roll *)rj_map_find(&members->rolls, group_id);
    size_t count = roll != NULL ? roll->count : 0;
    const struct rj_stomp_member *each = roll != NULL ? LIST_FIRST(&roll->members) : NULL;
    for (size_t i = 0; i < most && each != NULL; i++, each = LIST_NEXT(each, in_roll)) {
        out[i] = each->is;
    }
    (void)pthread_mutex_unlock(&members->lock);
    return count;
}

void rj_stomp_list_clients(const struct rj_plant *plant, struct rj_census *census)
{
    for (size_t i = 0; i < census->groups.count; i++) {
        struct rj_census_group *group = &census->groups.items[i];
        size_t count = rj_stomp_members_of(plant, group->id, NULL, 0);
        if (count > 0) {
            rj_census_add_clients(census, &(struct rj_census_clients){group, "stomp", "unknown",
                                                                      "unknown", "pop", count});
        }
    }
}

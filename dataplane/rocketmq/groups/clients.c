/* Tells a census who is in the groups. */
#include <stdio.h>

#include "dataplane/census/census.h"
#include "dataplane/rocketmq/rocketmq.h"
#include "dataplane/rocketmq/state.h"

/* From 4.0.0 on, a release's ordinal follows its snapshot's, and each place counts up to 9. */
#define FIRST_OF_4_0_0 212
#define LAST_OF_9_9_9 1411

static void put_version(int32_t ordinal, char *to, size_t bytes)
{
    if (ordinal < FIRST_OF_4_0_0 || ordinal > LAST_OF_9_9_9) {
        (void)snprintf(to, bytes, "unknown");
        return;
    }
    int digits = 400 + (ordinal - FIRST_OF_4_0_0) / 2;
    (void)snprintf(to, bytes, "v%d_%d_%d%s", digits / 100, digits / 10 % 10, digits % 10,
                   ordinal % 2 == 0 ? "_snapshot" : "");
}

static void add_members(struct rj_census *census, const struct rj_roster *roster,
                        struct rj_census_group *group)
{
    static const char *const modes[] = {
        [RJ_CONSUME_ACTIVELY] = "pull", [RJ_CONSUME_PASSIVELY] = "push", [RJ_CONSUME_POP] = "pop"};
    for (size_t i = 0; i < roster->member_count; i++) {
        const struct rj_group_member *member = roster->members[i];
        struct rj_census_clients client = {.group = group, .protocol = "remoting", .count = 1};
        (void)rj_slice_lower(rj_slice_of_text(rj_language_name(member->language)), client.language,
                             sizeof client.language);
        put_version(member->version, client.version, sizeof client.version);
        if (group != NULL) {
            (void)snprintf(client.mode, sizeof client.mode, "%s", modes[member->type]);
        }
        rj_census_add_clients(census, &client);
    }
}

void rj_remoting_list_clients(const struct rj_plant *plant, struct rj_census *census)
{
    const struct rj_members *members = &plant->rocketmq->members;
    const struct rj_roster *roster = NULL;
    for (struct rj_directory_walk walk = {0};
         (roster = rj_members_next(members, RJ_PRODUCERS, &walk)) != NULL;) {
        add_members(census, roster, NULL);
    }
    for (size_t i = 0; i < census->groups.count; i++) {
        struct rj_census_group *group = &census->groups.items[i];
        roster = group->name != NULL
                     ? rj_members_roster(members, RJ_CONSUMERS, rj_slice_of_text(group->name))
                     : NULL;
        if (roster != NULL) {
            group->broadcasts = !rj_roster_shares_offsets(roster);
            group->conflicted = roster->conflicted;
            group->duplicated = roster->duplicated;
            add_members(census, roster, group);
        }
    }
}

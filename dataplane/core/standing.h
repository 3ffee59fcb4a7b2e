/* What a member of a replica group may serve, and where it sends clients otherwise.
 * Thread: any station's. Outside a group the broker always stands, and nothing here costs more than
 * a test of one pointer. */
#pragma once
#include "dataplane/core/plant.h"
#include "dataplane/core/roster.h"

#define RJ_EXCUSE_BYTES 256

static inline bool rj_plant_is_replicated(const struct rj_plant *plant)
{
    return RJ_UNLIKELY(plant->settings.replicas != NULL);
}

/* As rj_store_standing. */
static inline enum rj_err rj_plant_standing(const struct rj_plant *plant)
{
    return rj_plant_is_replicated(plant) ? rj_store_standing(plant->store) : RJ_OK;
}

/* Whether it takes writes, as far as a group has a say. */
static inline bool rj_plant_accepts(const struct rj_plant *plant)
{
    return rj_plant_standing(plant) == RJ_OK &&
           rj_shard_bar(rj_store_shard(plant->store, RJ_COORDINATOR)) == RJ_OK;
}

/* False outside a group. */
static inline bool rj_plant_read_roster(const struct rj_plant *plant, struct rj_replica_roster *out)
{
    if (rj_plant_is_replicated(plant)) {
        plant->settings.replicas->read(plant->settings.replicas, out);
    }
    return rj_plant_is_replicated(plant);
}

/* The epoch in which this member leads, or 0 if it does not or is in no group. */
uint64_t rj_plant_led_epoch(const struct rj_plant *plant);

/* Whether it is in a group and cannot say who leads, so that clients should ask another member. */
bool rj_plant_is_lost(const struct rj_plant *plant);

static inline bool rj_replicas_are_lost(const struct rj_replica_roster *roster)
{
    return roster->adrift || roster->leader == RJ_NO_SEAT;
}

/* Whether this member's catalog may lack what the group has had for some time. */
static inline bool rj_replicas_left_us_behind(const struct rj_replica_roster *roster)
{
    return roster->self == RJ_NO_SEAT ||
           (roster->self != roster->leader && !roster->seats[roster->self].in_sync);
}

static inline bool rj_replicas_have(const struct rj_replica_roster *roster, unsigned seat)
{
    return seat < RJ_MAX_REPLICAS && roster->seats[seat].at.name[0] != '\0';
}

unsigned rj_replicas_count(const struct rj_replica_roster *roster);
unsigned rj_replicas_in_sync_count(const struct rj_replica_roster *roster);

/* The door of that service and listener, or else the first of that service. NULL for none. */
const struct rj_address *rj_whereabouts_door(const struct rj_whereabouts *member,
                                             enum rj_service service, const char *listener);
/* The address by which `peer` should know the member in `seat`. NULL for none. */
const struct rj_address *rj_replicas_address(const struct rj_replica_roster *roster, unsigned seat,
                                             const struct rj_plant *plant,
                                             const struct rj_peer *peer);

/* As rj_err_text, but a group's refusals also name the leader or count the members in sync. */
const char *rj_excuse(const struct rj_plant *plant, const struct rj_peer *peer, enum rj_err err,
                      char text[RJ_EXCUSE_BYTES]);

/* In a group, adds the hook that turns requests away while the broker does not stand. */
void rj_standing_install(struct rj_plant *plant);

#include "dataplane/core/standing.h"

#include <stdio.h>

uint64_t rj_plant_led_epoch(const struct rj_plant *plant)
{
    struct rj_replica_roster roster;
    bool leads = rj_plant_read_roster(plant, &roster) && roster.leader != RJ_NO_SEAT &&
                 roster.leader == roster.self;
    return leads ? roster.epoch : 0;
}

bool rj_plant_is_lost(const struct rj_plant *plant)
{
    struct rj_replica_roster roster;
    return rj_plant_read_roster(plant, &roster) && rj_replicas_are_lost(&roster);
}

unsigned rj_replicas_count(const struct rj_replica_roster *roster)
{
    unsigned count = 0;
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        count += rj_replicas_have(roster, seat);
    }
    return count;
}

unsigned rj_replicas_in_sync_count(const struct rj_replica_roster *roster)
{
    unsigned count = 0;
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        count += rj_replicas_have(roster, seat) && roster->seats[seat].in_sync;
    }
    return count;
}

const struct rj_address *rj_whereabouts_door(const struct rj_whereabouts *member,
                                             enum rj_service service, const char *listener)
{
    const struct rj_address *found = NULL;
    for (const struct rj_door *door = member->doors; door < member->doors + member->door_count;
         door++) {
        if (door->service == service && (found == NULL || strcmp(door->listener, listener) == 0)) {
            found = &door->broker;
        }
    }
    return found;
}

const struct rj_address *rj_replicas_address(const struct rj_replica_roster *roster, unsigned seat,
                                             const struct rj_plant *plant,
                                             const struct rj_peer *peer)
{
    if (!rj_replicas_have(roster, seat)) {
        return NULL;
    }
    if (seat == roster->self) {
        return &peer->broker;
    }
    const struct rj_whereabouts *member = &roster->seats[seat].at;
    const struct rj_address *door =
        rj_whereabouts_door(member, peer->service, plant->settings.listeners[peer->listener].name);
    return door == NULL && peer->service == RJ_SERVICE_NAMESERVER
               ? rj_whereabouts_door(member, RJ_SERVICE_BROKER, "")
               : door;
}

static void name_leader(const struct rj_replica_roster *roster, const struct rj_address *address,
                        char text[RJ_EXCUSE_BYTES])
{
    const char *refusal = rj_err_text(RJ_ERR_NOT_LEADER);
    char where[RJ_ADDRESS_TEXT_BYTES];
    if (rj_replicas_are_lost(roster)) {
        (void)snprintf(text, RJ_EXCUSE_BYTES, "%s, and does not know which member does", refusal);
    } else if (roster->leader == roster->self) {
        (void)snprintf(text, RJ_EXCUSE_BYTES, "%s: the leadership is changing hands", refusal);
    } else {
        (void)snprintf(text, RJ_EXCUSE_BYTES, "%s; the leader is %s%s%s", refusal,
                       roster->seats[roster->leader].at.name, address != NULL ? " at " : "",
                       address != NULL ? rj_address_format(address, where) : "");
    }
}

const char *rj_excuse(const struct rj_plant *plant, const struct rj_peer *peer, enum rj_err err,
                      char text[RJ_EXCUSE_BYTES])
{
    struct rj_replica_roster roster;
    if ((err != RJ_ERR_NOT_LEADER && err != RJ_ERR_TOO_FEW_REPLICAS) ||
        !rj_plant_read_roster(plant, &roster)) {
        return rj_err_text(err);
    }
    if (err == RJ_ERR_NOT_LEADER) {
        name_leader(&roster, rj_replicas_address(&roster, roster.leader, plant, peer), text);
    } else {
        (void)snprintf(text, RJ_EXCUSE_BYTES, "%s: %u must answer; see `ramjet cluster`",
                       rj_err_text(err), roster.min_in_sync);
    }
    return text;
}

static bool before(void *context, struct rj_station *at, struct rj_request *req)
{
    (void)context;
    enum rj_err standing = rj_store_standing(at->plant->store);
    return RJ_LIKELY(standing == RJ_OK) || req->peer->protocol->serves_aside == NULL ||
           req->peer->protocol->serves_aside(at, req, standing);
}

void rj_standing_install(struct rj_plant *plant)
{
    if (rj_plant_is_replicated(plant)) {
        rj_hooks_add(&plant->hooks, (struct rj_hook){.before = before});
    }
}

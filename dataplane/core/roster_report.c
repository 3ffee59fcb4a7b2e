#include "dataplane/core/roster_report.h"

#include "dataplane/core/standing.h"

static void write_member(struct rj_json_writer *json, const struct rj_replica_roster *roster,
                         unsigned seat, const struct rj_address *address)
{
    const struct rj_roster_seat *member = &roster->seats[seat];
    const char *role = !member->present ? "absent" : seat == roster->leader ? "leader" : "follower";
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_json_open_object(json, NULL);
    rj_json_text(json, "name", rj_slice_of_text(member->at.name));
    rj_json_text(json, "role", rj_slice_of_text(role));
    rj_json_bool(json, "in_sync", member->in_sync);
    if (member->lag_bytes != RJ_NEVER) {
        rj_json_number(json, "lag_bytes", (int64_t)member->lag_bytes);
    } else {
        rj_json_raw(json, "lag_bytes", RJ_LITERAL("null"));
    }
    rj_json_text(json, "address",
                 rj_slice_of_text(address != NULL ? rj_address_format(address, text) : ""));
    rj_json_close_object(json);
}

static void write_name(struct rj_json_writer *json, const char *name,
                       const struct rj_replica_roster *roster, unsigned seat)
{
    if (rj_replicas_have(roster, seat)) {
        rj_json_text(json, name, rj_slice_of_text(roster->seats[seat].at.name));
    } else {
        rj_json_raw(json, name, RJ_LITERAL("null"));
    }
}

void rj_roster_report_write(const struct rj_plant *plant, const struct rj_peer *peer,
                            struct rj_json_writer *json, const char *name)
{
    struct rj_replica_roster roster;
    bool replicated = rj_plant_read_roster(plant, &roster);
    RJ_ASSERT(replicated);
    rj_json_open_object(json, name);
    rj_json_text(json, "broker", rj_slice_of_text(plant->settings.broker.name));
    rj_json_text(json, "cluster", rj_slice_of_text(plant->settings.broker.cluster));
    rj_json_number(json, "epoch", (int64_t)roster.epoch);
    write_name(json, "leader", &roster, roster.leader);
    write_name(json, "self", &roster, roster.self);
    rj_json_bool(json, "accepts", rj_plant_accepts(plant));
    rj_json_number(json, "in_sync", rj_replicas_in_sync_count(&roster));
    rj_json_number(json, "min_in_sync", roster.min_in_sync);
    rj_json_bool(json, "etcd", roster.etcd_answers);
    rj_json_bool(json, "adrift", roster.adrift);
    rj_json_open_array(json, "members");
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        if (rj_replicas_have(&roster, seat)) {
            write_member(json, &roster, seat,
                         peer != NULL
                             ? rj_replicas_address(&roster, seat, plant, peer)
                             : rj_whereabouts_door(&roster.seats[seat].at, RJ_SERVICE_BROKER, ""));
        }
    }
    rj_json_close_array(json);
    rj_json_close_object(json);
}

static uint64_t presence(const struct rj_roster_seat *member)
{
    return member->present;
}

static uint64_t synchrony(const struct rj_roster_seat *member)
{
    return member->in_sync;
}

static uint64_t lag(const struct rj_roster_seat *member)
{
    return member->lag_bytes;
}

/* A member whose figure is RJ_NEVER gets no sample. */
static void put_by_member(const struct rj_replica_roster *roster, struct rj_sample_sink *sink,
                          const char *name, const char *help,
                          uint64_t (*figure)(const struct rj_roster_seat *member))
{
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        const struct rj_roster_seat *member = &roster->seats[seat];
        if (rj_replicas_have(roster, seat) && figure(member) != RJ_NEVER) {
            sink->take(sink,
                       &(struct rj_sample){
                           name, help, {{"member", member->at.name}}, (double)figure(member)});
        }
    }
}

void rj_roster_report_collect(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    struct rj_replica_roster roster;
    if (!rj_plant_read_roster(plant, &roster)) {
        return;
    }
    rj_sample_put(sink, "ramjet_cluster_leader", "1 while this member leads its replica group.",
                  rj_plant_standing(plant) != RJ_ERR_NOT_LEADER);
    rj_sample_put(sink, "ramjet_cluster_accepting", "1 while it leads, and takes writes.",
                  rj_plant_accepts(plant));
    rj_sample_put(sink, "ramjet_cluster_epoch", "Grows with each change of leader.", roster.epoch);
    rj_sample_put(sink, "ramjet_cluster_in_sync", "Members that are in sync, with the leader.",
                  rj_replicas_in_sync_count(&roster));
    rj_sample_put(sink, "ramjet_cluster_min_in_sync", "The fewest with which writes are taken.",
                  roster.min_in_sync);
    rj_sample_put(sink, "ramjet_cluster_etcd_reachable", "1 while etcd answers this member.",
                  roster.etcd_answers);
    rj_sample_put(sink, "ramjet_cluster_adrift",
                  "1 while this member reaches neither etcd nor a working group.", roster.adrift);
    put_by_member(&roster, sink, "ramjet_cluster_member_present", "1 while that member is running.",
                  presence);
    put_by_member(&roster, sink, "ramjet_cluster_member_in_sync",
                  "1 while that member has all that was acknowledged.", synchrony);
    put_by_member(&roster, sink, "ramjet_cluster_member_lag_bytes",
                  "How far that member is behind the leader's log, where that is known.", lag);
}

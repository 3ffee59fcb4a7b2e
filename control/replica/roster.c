/* What a member shows of its group. */
#include "control/replica/member.h"
#include "control/replica/seats.h"

/* One that has never been in sync is shown in the seat that it would get. */
static void show_present(struct rj_charter *shown, const struct rj_presence *presence,
                         struct rj_replica_roster *out)
{
    unsigned seat = rj_seat_for(shown, &presence->at);
    if (seat == RJ_NO_SEAT) {
        return;
    }
    if (shown->seats[seat].id != presence->id) {
        shown->seats[seat] = (struct rj_seat){.id = presence->id};
    }
    shown->seats[seat].at = presence->at;
    out->seats[seat].present = true;
}

void rj_member_put_roster(const struct rj_member *member, uint64_t now_ns,
                          struct rj_replica_roster *out)
{
    struct rj_charter shown = member->charter;
    struct rj_lags lags = member->lags;
    enum rj_contact contact = rj_member_contact(member);
    bool leads = member->quorum != NULL;
    bool hears_leader = leads || contact == RJ_CONTACT_HEARD || contact == RJ_CONTACT_STALLED;
    *out = (struct rj_replica_roster){
        .epoch = shown.epoch,
        .min_in_sync = rj_min_in_sync(&shown, member->settings),
        .leader = rj_seat_with_id(&shown, shown.leader),
        .etcd_answers = rj_member_hears_etcd(member, now_ns),
    };
    out->adrift = leads ? member->footing == RJ_FOOTING_ADRIFT
                        : !out->etcd_answers && contact != RJ_CONTACT_HEARD;
    if (leads) {
        (void)rj_quorum_list_lags(member->quorum, &lags);
    }
    for (size_t i = 0; out->etcd_answers && i < member->view.presence_count; i++) {
        show_present(&shown, &member->view.presences[i], out);
    }
    show_present(&shown, &member->self, out);
    out->self = rj_seat_with_id(&shown, member->self.id);

    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        struct rj_roster_seat *row = &out->seats[seat];
        row->at = shown.seats[seat].at;
        row->in_sync = shown.seats[seat].in_sync;
        row->lag_bytes = hears_leader && seat == out->leader ? 0 : RJ_NEVER;
        for (size_t i = 0; hears_leader && i < lags.count; i++) {
            row->lag_bytes =
                lags.items[i].id == shown.seats[seat].id ? lags.items[i].bytes : row->lag_bytes;
        }
        row->present |= row->lag_bytes != RJ_NEVER;
    }
}

#include "control/replica/seats.h"

/* A group is taken to have this many members even before they have all come. */
#define LEAST_GROUP 3

unsigned rj_seat_with_id(const struct rj_charter *charter, uint64_t id)
{
    unsigned seat = 0;
    while (seat < RJ_MAX_REPLICAS && (id == 0 || charter->seats[seat].id != id)) {
        seat++;
    }
    return seat;
}

unsigned rj_seat_named(const struct rj_charter *charter, struct rj_slice name)
{
    unsigned seat = 0;
    while (seat < RJ_MAX_REPLICAS &&
           !rj_slice_equal(rj_slice_of_text(charter->seats[seat].at.name), name)) {
        seat++;
    }
    return seat;
}

unsigned rj_seat_for(const struct rj_charter *charter, const struct rj_whereabouts *at)
{
    unsigned seat = rj_seat_named(charter, rj_slice_of_text(at->name));
    return seat != RJ_NO_SEAT ? seat : rj_seat_named(charter, RJ_LITERAL(""));
}

bool rj_is_in_sync(const struct rj_charter *charter, uint64_t id)
{
    unsigned seat = rj_seat_with_id(charter, id);
    return seat != RJ_NO_SEAT && charter->seats[seat].in_sync;
}

unsigned rj_in_sync_count(const struct rj_charter *charter)
{
    unsigned count = 0;
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        count += charter->seats[seat].in_sync;
    }
    return count;
}

unsigned rj_min_in_sync(const struct rj_charter *charter,
                        const struct rj_replica_settings *settings)
{
    unsigned taken = 0;
    for (unsigned seat = 0; seat < RJ_MAX_REPLICAS; seat++) {
        taken += charter->seats[seat].id != 0;
    }
    return settings->min_in_sync > 0 ? settings->min_in_sync
                                     : (unsigned)rj_max(taken, LEAST_GROUP) / 2 + 1;
}

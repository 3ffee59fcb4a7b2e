/* One partition's records in a Fetch response. Batches are copied as stored, and other protocols'
 * messages are gathered into new ones. Thread: the queue's dispatcher, and then any holder. */
#pragma once
#include "dataplane/core/request.h"

/* Starts zeroed. */
struct rj_parcel {
    struct rj_block *first;
    struct rj_block *last;
    uint32_t bytes;
    uint64_t end_offset; /* After the last entry that rj_parcel_fill took. */
};

/* Fills an empty parcel with the selected entries, leaving out any that are damaged, and those that
 * grow past `selection->max_bytes` on conversion. It may stop early for an error, which is
 * RJ_ERR_FULL, with the verdict to give, when memory is short. */
RJ_MUST_USE enum rj_err rj_parcel_fill(struct rj_parcel *parcel, struct rj_station *at,
                                       struct rj_request *req, const struct rj_selection *selection,
                                       enum rj_verdict *verdict);

void rj_parcel_add(struct rj_parcel *parcel, struct rj_block *block);
/* Moves all of `from` to the end of `to`. */
void rj_parcel_join(struct rj_parcel *to, struct rj_parcel *from);
void rj_parcel_release(struct rj_parcel *parcel);

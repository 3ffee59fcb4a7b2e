/* Paces one topic's sends once a broker has answered FLOW_CONTROL. They pause, and then start again
 * with one in flight, and one more for each that is taken. Thread: the engine's. No clock. */
#pragma once
#include "tools/libramjet/parcel.h"

struct rj_throttle {
    struct rj_task_list refused;
    struct rj_task_list behind; /* Parcels that have come since. */
    size_t window;              /* 0 while it is off. */
    size_t in_flight;
    bool ordered_in_flight;
    bool paused; /* A refusal sets it, and the owner clears it. */
    uint64_t margin_ns;
    uint64_t last_number;
    uint64_t passed; /* The number of the latest pinned parcel that got by without being held. */
};

/* A parcel is given up `margin_ns` before its deadline, since a last attempt with too little time
 * would leave its fate unknown. */
void rj_throttle_init(struct rj_throttle *throttle, uint64_t margin_ns);

static inline bool rj_throttle_is_on(const struct rj_throttle *throttle)
{
    return throttle->window > 0;
}

/* For each new parcel. False if the throttle has kept it. */
bool rj_throttle_admit(struct rj_throttle *throttle, struct rj_parcel *parcel);

/* Each attempt is begun, and then ends or is refused. A refusal keeps the parcel. */
void rj_throttle_begin(struct rj_throttle *throttle);
void rj_throttle_end(struct rj_throttle *throttle, const struct rj_parcel *parcel);
void rj_throttle_refuse(struct rj_throttle *throttle, struct rj_parcel *parcel);

/* Hands back a parcel, or NULL. It `may_go` unless its time is up or it would come out of order.
 * The throttle turns off once it has none left. */
struct rj_parcel *rj_throttle_take(struct rj_throttle *throttle, uint64_t now_ns, bool *may_go);

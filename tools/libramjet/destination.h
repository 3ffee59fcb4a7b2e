/* What the files that deliver parcels share. Thread: the engine's. */
#pragma once
#include "codec/client/routing.h"
#include "tools/libramjet/client.h"
#include "tools/libramjet/throttle.h"

/* A topic that has been sent to. */
struct rj_destination {
    struct rj_destination *next;
    struct rj_producer *producer;
    struct rj_routing *routing; /* NULL until it is known. Each broker's data is its server. */
    bool borrowed;              /* It is made from that of TBW102. */
    size_t turn;
    uint64_t looked_ns;
    uint64_t stale_ns;

    struct rj_exchange lookup;
    bool looking;
    bool borrowing;
    struct rj_task_list waiting; /* Parcels that need the look-up, or are behind one that does. */

    /* A replica group serves it, so a failure is worth waiting out. */
    bool replicated;
    bool watching;
    struct rj_exchange watch;
    size_t under_way;
    uint64_t progress_ns;
    const struct rj_parcel *last_pinned; /* To have been sent. It is only compared. */
    struct rj_task_list postponed;       /* Parcels that wait for a leader, in order. */
    struct ramjet_error trouble;         /* Why they do. */

    struct rj_throttle throttle;
    bool pacing;
    struct rj_exchange pace;
    struct ramjet_error refusal; /* The latest, for the parcels that the throttle gives up. */
    char name[];
};

static inline struct rj_engine *rj_producer_engine(const struct rj_producer *producer)
{
    return &producer->client->engine;
}

/* delivery.c */
void rj_delivery_attempt(struct rj_parcel *parcel);
/* The same, but behind any parcels that wait for the route. */
void rj_delivery_set_out(struct rj_parcel *parcel);
/* Ends the parcel. If any attempt may have stored it, its sender gets a status that says so. */
void rj_delivery_fail(struct rj_parcel *parcel, const struct ramjet_error *error);
/* Unless a look-up is under way. */
void rj_destination_look_up(struct rj_destination *to, uint64_t deadline_ns);

/* pacing.c */
/* Takes a parcel that was refused with FLOW_CONTROL. */
void rj_pacing_hold(struct rj_parcel *parcel, const struct rj_command *reply);
/* After each attempt. Moves on the held parcels that can. */
void rj_pacing_resume(struct rj_destination *to);

/* succession.c, for a destination that is `replicated`. */
/* Before an attempt. False if it has taken the parcel, which must wait. */
bool rj_succession_admit(struct rj_parcel *parcel, bool is_shunned);
/* Takes a parcel whose attempt has failed. */
void rj_succession_retry(struct rj_parcel *parcel, const struct ramjet_error *error);
/* The route has replaced `old`. */
void rj_succession_follow(struct rj_destination *to, const struct rj_routing *old);

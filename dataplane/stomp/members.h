/* The subscriptions that take a group's leases, for those who watch the broker.
 * Thread: any. A lock guards it, for a look-up or a bounded copy. No message passes it. */
#pragma once
#include <pthread.h>
#include <sys/queue.h>

#include "codec/base/address.h"
#include "store/base/map.h"

struct rj_census;
struct rj_plant;

#define RJ_STOMP_MAX_LISTED 1024

struct rj_stomp_identity {
    uint64_t session; /* As CONNECTED has it. */
    uint32_t serial;
    struct rj_address address;
};

/* Starts zeroed. */
struct rj_stomp_member {
    struct rj_stomp_roll *roll;
    LIST_ENTRY(rj_stomp_member) in_roll;
    struct rj_stomp_identity is;
};

struct rj_stomp_members {
    pthread_mutex_t lock;
    struct rj_map rolls; /* By group id. */
};

/* Without memory it is not listed. */
void rj_stomp_enrol(struct rj_stomp_members *members, struct rj_stomp_member *member,
                    uint64_t group_id);
/* Accepts one that is not enrolled. */
void rj_stomp_strike_off(struct rj_stomp_members *members, struct rj_stomp_member *member);

/* Copies out up to `most` of the group's members, and gives how many it has. */
size_t rj_stomp_members_of(const struct rj_plant *plant, uint64_t group_id,
                           struct rj_stomp_identity *out, size_t most);
void rj_stomp_list_clients(const struct rj_plant *plant, struct rj_census *census);

/* Takes parcels from any thread, within a bound on their memory, and sees each to its end. */
#pragma once
#include <stdatomic.h>

#include "codec/base/compression.h"
#include "codec/rocketmq/names.h"
#include "tools/libramjet/parcel.h"
#include "tools/libramjet/spares.h"

#define RJ_DESTINATION_BUCKETS 1024

struct rj_producer {
    /* Constant once the client is open. */
    struct ramjet_client *client;
    char group[RJ_GROUP_NAME_MAX_BYTES + 1];
    struct rj_builder heartbeat;
    enum rj_compression compression;
    size_t compress_from_bytes; /* SIZE_MAX for never. */
    size_t max_bytes;
    uint64_t seed;
    int max_attempts;
    bool vip;

    /* The engine's. What has ended is taken off the account once in each of its turns. */
    struct rj_destination *destinations[RJ_DESTINATION_BUCKETS];
    size_t ended_count;
    size_t ended_bytes;
    _Atomic bool has_had_route; /* Until then, no message has left. Any thread may read it. */

    RJ_CACHE_ALIGNED struct rj_spares spares; /* For parcels. */

    RJ_CACHE_ALIGNED _Atomic uint64_t sequence;
    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t eased;
    size_t count;
    size_t bytes;
    bool closing;
};

/* The thread that opens the client calls these, on a zeroed producer; the last after the engine has
 * stopped. `buffer_bytes` is 0 for the default, and `seed` is random. */
void rj_producer_init(struct rj_producer *producer, struct ramjet_client *client,
                      size_t buffer_bytes);
enum ramjet_status rj_producer_configure(struct rj_producer *producer,
                                         const struct ramjet_options *options, uint64_t seed,
                                         struct ramjet_error *error);
/* Refuses further parcels, and waits for the end of those under way. */
void rj_producer_close(struct rj_producer *producer);
void rj_producer_fini(struct rj_producer *producer);

/* Any thread. Takes the parcel, also on failure, and waits for its end. */
enum ramjet_status rj_producer_send(struct rj_producer *producer, struct rj_parcel *parcel,
                                    struct ramjet_receipt *receipt, struct ramjet_error *error);

/* The engine's thread. Tells the sender, and frees the parcel. */
void rj_producer_end(struct rj_parcel *parcel, const struct ramjet_receipt *receipt,
                     const struct ramjet_error *error);
/* The engine's thread. Gives the room of ended parcels to those who wait for it. */
void rj_producer_settle(struct rj_producer *producer);

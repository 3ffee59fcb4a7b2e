/* A whole broker on the test disk, the test transport and a pretend clock, with its production
 * roles stepped by hand in an order that a seed decides. test_peer.h talks to it. Thread: one.
 *
 * The cores sleep as they do in the broker. One is stepped only after it did work, its bell rang,
 * its disk or network had news or its deadline came, so a lost wake-up makes a test fail. So does a
 * core that never goes to sleep. */
#pragma once
#include "dataplane/core/core.h"
#include "tests/support/test_store.h"
#include "tests/support/test_transport.h"

#define RJ_TEST_MAX_CORES 8
#define RJ_TEST_NAMESERVER_PORT 9876
#define RJ_TEST_BROKER_PORT 10911
#define RJ_TEST_KAFKA_PORT 9092

struct rj_test_thread {
    struct rj_transport *transport; /* NULL without an I/O role. */
    struct rj_disk_queue *queue;
    uint64_t deadline_ns;
    uint64_t turns;
    bool paused; /* A test may set it, to hold the thread back. */
};

struct rj_test_broker {
    struct rj_doorbell janitor_bell;
    /* For the next start. They begin as the smallest that the broker allows. */
    struct rj_dataplane_settings settings;
    struct rj_store_settings store_settings;

    struct rj_test_thread cores[RJ_TEST_MAX_CORES];
    struct rj_test_thread janitor;
    struct rj_test_thread slow_lane;
    bool spinning; /* Cores also take turns that nothing asked for, as polling ones do. */
    struct rj_time now;
    struct rj_random random;
    struct rj_test_disk *disk;
    /* NULL while it is closed. */
    struct rj_store *store;
    struct rj_dataplane *dataplane;
    struct rj_test_peer *peers;
};

/* It begins closed, on an empty disk, and keeps the reports (test_reports.h). */
struct rj_test_broker *rj_test_broker_create(uint64_t seed, const char *plan);
/* Closes it first, if it is open. */
void rj_test_broker_destroy(struct rj_test_broker *broker);

/* A plan has a word for each core, with the letters of its roles: "idw" is one core that does
 * everything, and "i i d d dw" has two I/O cores and three dispatchers. It also gives every
 * listener to every I/O role. */
void rj_test_broker_set_plan(struct rj_test_broker *broker, const char *plan);

/* Recovers the store and opens the listeners. It steps nothing, so hooks can still be added. */
void rj_test_broker_start(struct rj_test_broker *broker);
/* The same, but it stays closed if the store cannot be opened. */
RJ_MUST_USE enum rj_err rj_test_broker_try_start(struct rj_test_broker *broker);
/* The same for a store that the caller has opened on its disk, and which it takes over. */
void rj_test_broker_serve(struct rj_test_broker *broker, struct rj_store *store);
/* Drains as on SIGTERM, until every core is done. Peers and metrics can still be read. */
void rj_test_broker_stop(struct rj_test_broker *broker);
/* Stops it, and frees the store, the data plane and the peers. After rj_test_disk_power_cut or
 * rj_test_disk_kill this is a crash instead, and the disk is turned on again. */
void rj_test_broker_close(struct rj_test_broker *broker);

/* Steps one thread that is awake or completes one disk operation. False when there is neither. */
bool rj_test_broker_step(struct rj_test_broker *broker);
/* When the next thread wakes, if all sleep. */
uint64_t rj_test_broker_deadline_ns(struct rj_test_broker *broker);
/* Steps until all sleep, with the clock standing still. */
void rj_test_broker_settle(struct rj_test_broker *broker);
/* Lets time pass, and settles at each deadline on the way. */
void rj_test_broker_run_for(struct rj_test_broker *broker, uint64_t ms);
/* Moves both clocks at once, and steps nothing. */
void rj_test_broker_skip(struct rj_test_broker *broker, uint64_t ms);
/* Steps until `holds`, and lets time pass only while all sleep. False after `patience_ms`. */
RJ_MUST_USE bool rj_test_broker_run_until(struct rj_test_broker *broker, bool (*holds)(void *),
                                          void *context, uint64_t patience_ms);

/* The sum of the samples `name` of the store and the data plane: of those whose first label has the
 * value `label`, or of all for NULL, and then there must be one. */
uint64_t rj_test_broker_metric(struct rj_test_broker *broker, const char *name, const char *label);
/* What is out of the pools of the I/O roles and the dispatchers. */
uint64_t rj_test_broker_pool_bytes(struct rj_test_broker *broker);
/* True when no request is in flight, and every block and input is back. */
bool rj_test_broker_holds_nothing(struct rj_test_broker *broker);

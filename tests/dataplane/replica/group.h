/* A test broker as one member of a pretend replica group of three. Member N is "mN" at 10.0.1.N. */
#pragma once
#include <stdio.h>

#include "codec/rocketmq/codes.h"
#include "dataplane/core/roster.h"
#include "store/shard/internal.h"
#include "tests/dataplane/kafka/support.h"
#include "tests/support/test_kafka_asks.h"
#include "tests/support/test_stomp.h"

/* The writer has the last core to itself, so that it can be held back. */
#define ON_GROUP_PLANS(test) ON_PLAN(test, "id w"), ON_PLAN(test, "i i d d w")

static struct rj_replica_roster roster;
static char last_order[RJ_REPLICA_NAME_BYTES + 16];

static inline void read_roster(struct rj_replica_service *service, struct rj_replica_roster *out)
{
    (void)service;
    *out = roster;
}

static inline enum rj_err take_order(const char *verb, struct rj_slice name,
                                     struct rj_builder *problem)
{
    (void)snprintf(last_order, sizeof last_order, "%s %.*s", verb, RJ_SLICE_ARGS(name));
    if (rj_slice_equal(name, RJ_LITERAL("stranger"))) {
        rj_builder_printf(problem, "no member has that name");
        return RJ_ERR_NOT_FOUND;
    }
    return RJ_OK;
}

static inline enum rj_err hand_over(struct rj_replica_service *service, struct rj_slice name,
                                    struct rj_builder *problem)
{
    (void)service;
    return take_order("hand over", name, problem);
}

static inline enum rj_err forget(struct rj_replica_service *service, struct rj_slice name,
                                 struct rj_builder *problem)
{
    (void)service;
    return take_order("forget", name, problem);
}

static struct rj_replica_service pretend_service = {
    .read = read_roster, .hand_over = hand_over, .forget = forget};

static inline void add_door(unsigned seat, const char *listener, enum rj_service service,
                            uint16_t port)
{
    struct rj_whereabouts *at = &roster.seats[seat].at;
    struct rj_door *door = &at->doors[at->door_count++];
    (void)snprintf(door->listener, sizeof door->listener, "%s", listener);
    door->service = (uint16_t)service;
    door->broker = (struct rj_address){{10, 0, 1, (uint8_t)(seat + 1)}, port, 4};
}

/* The first leads, in epoch 7, and all are in sync. */
static inline void seat_members(void)
{
    roster = (struct rj_replica_roster){.epoch = 7, .min_in_sync = 2, .etcd_answers = true};
    for (unsigned seat = 0; seat < 3; seat++) {
        (void)snprintf(roster.seats[seat].at.name, RJ_REPLICA_NAME_BYTES, "m%u", seat + 1);
        roster.seats[seat].present = roster.seats[seat].in_sync = true;
        add_door(seat, "nameserver", RJ_SERVICE_NAMESERVER, RJ_TEST_BROKER_PORT);
        add_door(seat, "remoting", RJ_SERVICE_BROKER, RJ_TEST_BROKER_PORT);
        add_door(seat, "kafka", RJ_SERVICE_KAFKA, RJ_TEST_KAFKA_PORT);
        add_door(seat, "stomp", RJ_SERVICE_STOMP, RJ_TEST_STOMP_PORT);
    }
}

/* As the first member, with TOPIC. */
static inline void start_leading(void **state)
{
    seat_members();
    broker = *state;
    broker->settings.replicas = &pretend_service;
    rj_test_stomp_listen(broker);
    start(state);
    rj_test_broker_settle(broker);
}

static inline struct rj_log *the_log(void)
{
    return rj_store_shard(broker->store, 0)->log;
}

static inline void set_log(enum rj_err standing, enum rj_err barred)
{
    the_log()->standing = standing;
    the_log()->barred = barred;
    rj_log_ring_users(the_log());
}

/* The second member leads from now on. */
static inline void follow(void)
{
    roster.leader = 1;
    roster.epoch++;
    set_log(RJ_ERR_NOT_LEADER, RJ_ERR_NOT_LEADER);
}

static inline void hold_commits(bool holds)
{
    broker->cores[broker->settings.core_count - 1].paused = holds;
}

static inline struct rj_test_peer *connect_to_name_server(void)
{
    return rj_test_connect_to(broker, RJ_TEST_NAMESERVER_PORT, "10.0.0.1:4000");
}

/* Of TOPIC or another, with leave to create it. False if the connection ends instead. */
static inline bool ask_metadata(const char *topic, struct rj_kafka_metadata_response *out)
{
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_METADATA, 9);
    RJ_KAFKA_PUT(writer, metadata_request, .topics.count = 1, .may_create = true);
    RJ_KAFKA_PUT(writer, named, .name = rj_slice_of_text(topic));
    return RJ_TEST_KAFKA_AWAIT(client, metadata_response, out);
}

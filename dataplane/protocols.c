#include "dataplane/protocols.h"

#include "dataplane/kafka/kafka.h"
#include "dataplane/rocketmq/rocketmq.h"
#include "dataplane/stomp/stomp.h"

const struct rj_protocol *const rj_protocols[] = {
    &rj_remoting,
    &rj_kafka_protocol,
    &rj_stomp_protocol,
    NULL,
};

const struct rj_protocol *rj_protocol_of(enum rj_service service)
{
    static const struct rj_protocol *const by_service[] = {
        [RJ_SERVICE_NAMESERVER] = &rj_remoting,      [RJ_SERVICE_BROKER] = &rj_remoting,
        [RJ_SERVICE_KAFKA] = &rj_kafka_protocol,     [RJ_SERVICE_STOMP] = &rj_stomp_protocol,
        [RJ_SERVICE_WEBSOCKET] = &rj_stomp_protocol,
    };
    return by_service[service];
}

enum rj_err rj_protocols_create(struct rj_plant *plant)
{
    enum rj_err err = RJ_OK;
    for (const struct rj_protocol *const *each = rj_protocols; err == RJ_OK && *each != NULL;
         each++) {
        err = (*each)->create != NULL ? (*each)->create(plant) : RJ_OK;
    }
    return err;
}

void rj_protocols_destroy(struct rj_plant *plant)
{
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        if ((*each)->destroy != NULL) {
            (*each)->destroy(plant);
        }
    }
}

uint64_t rj_protocols_tend(struct rj_station *at)
{
    uint64_t due_ns = RJ_NEVER;
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        if ((*each)->tend != NULL) {
            due_ns = rj_min(due_ns, (*each)->tend(at));
        }
    }
    return due_ns;
}

void rj_protocols_collect(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    for (const struct rj_protocol *const *each = rj_protocols; *each != NULL; each++) {
        if ((*each)->collect != NULL) {
            (*each)->collect(plant, sink);
        }
    }
}

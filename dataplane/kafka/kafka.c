#include "dataplane/kafka/kafka.h"

#include <stdlib.h>

#include "dataplane/kafka/produce.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/sasl.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"

static enum rj_err create(struct rj_plant *plant)
{
    plant->kafka = calloc(1, sizeof *plant->kafka);
    if (plant->kafka == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    rj_kafka_groups_init(&plant->kafka->groups, plant);
    return rj_kafka_cluster_init(&plant->kafka->cluster, plant);
}

static void destroy(struct rj_plant *plant)
{
    struct rj_kafka *kafka = plant->kafka;
    if (kafka == NULL) {
        return;
    }
    for (size_t i = 0; i < RJ_COUNT_OF(kafka->io_inflaters); i++) {
        rj_inflater_fini(&kafka->io_inflaters[i]);
        if (kafka->converters[i] != NULL) {
            rj_inflater_fini(&kafka->converters[i]->inflater);
            free(kafka->converters[i]);
        }
    }
    for (size_t i = 0; i < RJ_COUNT_OF(kafka->worker_inflaters); i++) {
        rj_inflater_fini(&kafka->worker_inflaters[i]);
    }
    rj_kafka_groups_fini(&kafka->groups);
    rj_kafka_cluster_fini(&kafka->cluster);
    free(kafka);
}

static enum rj_err decode(struct rj_request *req, int32_t *opaque)
{
    (void)opaque;
    enum rj_err err = rj_kafka_decode_bare_token(req)
                          ? RJ_OK
                          : rj_kafka_header_decode(rj_request_frame(req), &req->kafka);
    if (err == RJ_OK) {
        req->oneway = false;
        req->row = rj_kafka_row_for(&req->kafka);
    }
    return err;
}

static uint64_t schedule(struct rj_station *at, struct rj_request *req)
{
    return req->step == rj_kafka_process_produce ? rj_kafka_schedule_produce(at, req) : RJ_ALONE;
}

/* Kafka has no error that every response can carry. */
static void refuse(struct rj_station *at, struct rj_request *req, enum rj_err err, const char *why)
{
    (void)at;
    (void)err;
    (void)rj_kafka_close(req, "%s", why);
}

const struct rj_protocol rj_kafka_protocol = {
    .name = "kafka",
    .row = rj_kafka_row,
    .create = create,
    .destroy = destroy,
    .tend = rj_kafka_tend_groups,
    .list_clients = rj_kafka_list_members,
    .measure = rj_kafka_frame_bytes,
    .decode = decode,
    .schedule = schedule,
    .end_session = rj_kafka_end_session,
    .describe = rj_kafka_describe,
    .refuse = refuse,
};

#include "dataplane/rocketmq/rocketmq.h"

#include <stdlib.h>

#include "codec/rocketmq/properties.h"
#include "codec/rocketmq/send.h"
#include "dataplane/core/standing.h"
#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/produce/transactions.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"

static enum rj_err decode(struct rj_request *req, int32_t *opaque)
{
    struct rj_command *command = &req->command;
    enum rj_err err = rj_command_decode(req->frame, req->frame_bytes, command);
    if (err == RJ_OK) {
        *opaque = command->opaque;
        req->oneway = (command->flag & RJ_COMMAND_ONEWAY) != 0;
        req->row = (command->flag & RJ_COMMAND_REPLY) != 0
                       ? NULL
                       : rj_remoting_row_for(req->peer->service, command->code);
    }
    return err;
}

static void rebase(struct rj_request *req)
{
    req->command.base = req->frame;
}

static void refuse(struct rj_station *at, struct rj_request *req, enum rj_err err, const char *why)
{
    int32_t code = RJ_REPLY_SYSTEM_BUSY;
    if (err == RJ_ERR_DENIED) {
        code = RJ_REPLY_NO_PERMISSION;
    } else if ((req->row->flags & RJ_ROW_WAITS) != 0) {
        code = RJ_REPLY_FLOW_CONTROL;
    }
    (void)rj_refuse(at, req, code, "%s%s", code == RJ_REPLY_SYSTEM_BUSY ? "[OVERLOAD] " : "", why);
}

static bool serves_aside(struct rj_station *at, struct rj_request *req, enum rj_err standing)
{
    if (req->peer->service == RJ_SERVICE_NAMESERVER || (req->row->flags & RJ_ROW_ASIDE) != 0) {
        return true;
    }
    (void)rj_wait_or_refuse(at, req, standing);
    /* The Java client 4 takes any refusal of this to mean that the group has no offset, and so
     * would skip messages or start again from the first. */
    if (req->command.code == RJ_REQUEST_QUERY_CONSUMER_OFFSET && !req->errand) {
        rj_request_drop_reply(req);
        req->closes = true;
    }
    return false;
}

static void peer_left(struct rj_station *at, const struct rj_peer *peer)
{
    if (at->number == RJ_COORDINATOR) {
        rj_members_drop_peer(&rj_rocketmq_of(at)->members, at, peer->id);
        rj_registry_drop_peer(&rj_rocketmq_of(at)->registry, peer->id);
    }
}

static enum rj_err create(struct rj_plant *plant)
{
    struct rj_rocketmq *rocketmq = plant->rocketmq = calloc(1, sizeof *rocketmq);
    if (rocketmq == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    const struct rj_catalog *catalog = rj_store_catalog(plant->store);
    rocketmq->seed = catalog->by_id.seed;
    rj_members_init(&rocketmq->members, catalog->rcu, rocketmq->seed);
    rj_locks_init(&rocketmq->locks, catalog->rcu, rocketmq->seed, plant->settings.member_bytes / 4);

    struct rj_builder *stamp = &rocketmq->stamp;
    *stamp = rj_builder_growing();
    rj_properties_append(stamp, RJ_LITERAL("MSG_REGION"), RJ_LITERAL(RJ_DEFAULT_REGION));
    rj_properties_append(stamp, RJ_LITERAL("TRACE_ON"), RJ_LITERAL("true"));
    rj_properties_append(stamp, RJ_LITERAL("CLUSTER"),
                         rj_slice_of_text(plant->settings.broker.cluster));
    if (stamp->failed ||
        rj_bulletin_init(&rocketmq->bulletin, catalog, &plant->settings) != RJ_OK ||
        rj_registry_init(&rocketmq->registry, catalog->rcu, rocketmq->seed,
                         &plant->settings.broker) != RJ_OK) {
        return RJ_ERR_NO_MEMORY;
    }
    return RJ_OK;
}

static void destroy(struct rj_plant *plant)
{
    struct rj_rocketmq *rocketmq = plant->rocketmq;
    if (rocketmq != NULL) {
        rj_bulletin_fini(&rocketmq->bulletin);
        rj_registry_fini(&rocketmq->registry);
        rj_members_fini(&rocketmq->members);
        rj_locks_fini(&rocketmq->locks);
        for (unsigned i = 0; i < RJ_MAX_CORES; i++) {
            rj_programs_fini(&rocketmq->programs[i]);
        }
        rj_builder_fini(&rocketmq->stamp);
        free(rocketmq);
    }
}

static uint64_t tend(struct rj_station *at)
{
    bool stands = rj_plant_standing(at->plant) == RJ_OK;
    uint64_t due_ns = stands ? rj_transactions_tend(at) : RJ_NEVER;
    if (at->number != RJ_COORDINATOR) {
        return due_ns;
    }
    struct rj_rocketmq *rocketmq = rj_rocketmq_of(at);
    if (stands) {
        rj_bulletin_post(&rocketmq->bulletin);
    }
    due_ns = rj_min(due_ns, rj_members_expire(&rocketmq->members, at));
    due_ns = rj_min(due_ns, rj_registry_expire(&rocketmq->registry, at->now.mono_ns));
    return rj_min(due_ns, rj_locks_expire(&rocketmq->locks, at->now.mono_ns));
}

static void collect(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    const struct rj_rocketmq *rocketmq = plant->rocketmq;
    rj_members_collect(&rocketmq->members, sink);
    rj_sample_put(sink, "ramjet_nameserver_brokers",
                  "Brokers and replicas in this name server's routes.",
                  rj_counter_read(&rocketmq->registry.node_count));
    rj_programs_collect(rocketmq->programs, RJ_MAX_CORES, sink);
}

const struct rj_protocol rj_remoting = {
    .name = "remoting",
    .row = rj_remoting_row,
    .create = create,
    .destroy = destroy,
    .tend = tend,
    .collect = collect,
    .list_clients = rj_remoting_list_clients,
    .measure = rj_frame_bytes,
    .decode = decode,
    .identify = rj_remoting_identify,
    .describe = rj_remoting_describe,
    .rebase = rebase,
    .refuse = refuse,
    .serves_aside = serves_aside,
    .peer_left = peer_left,
};

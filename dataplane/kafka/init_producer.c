/* InitProducerId: gives an idempotent producer its id. */
#include "codec/base/siphash.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"

/* Ids are keyed hashes of what no earlier call had, so brokers need not agree on them or store
 * them. */
static int64_t new_producer_id(struct rj_station *at)
{
    uint64_t words[] = {at->now.wall_ms, at->now.mono_ns,
                        atomic_fetch_add(&rj_kafka_of(at)->producer_ids_made, 1)};
    return (int64_t)(rj_siphash(at->catalog->by_id.seed, 0, words, RJ_COUNT_OF(words)) >> 1);
}

enum rj_verdict rj_kafka_process_init_producer(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_init_producer_request request;
    if (!RJ_KAFKA_REQUEST(req, init_producer_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    req->failed = request.transactional_id.data != NULL;
    if (req->failed) {
        RJ_KAFKA_PUT(&writer, init_producer_response,
                     .error = RJ_KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, .producer_id = -1,
                     .epoch = -1);
    } else {
        RJ_KAFKA_PUT(&writer, init_producer_response, .producer_id = new_producer_id(at));
    }
    return rj_kafka_reply_end(at, req, &writer);
}

/* Code 37: a producer commits or rolls back a half message. */
#include <inttypes.h>

#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/produce/transactions.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/table.h"
#include "store/os/report.h"

struct ending {
    uint64_t id;
    uint64_t position;
    struct rj_mark_search search;
    bool commits;
    uint8_t group_bytes;
    uint8_t group[RJ_GROUP_NAME_MAX_BYTES];
};

static enum rj_verdict refuse_unknown(struct rj_station *at, struct rj_request *req,
                                      uint64_t position)
{
    return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                     "no half message of this producer group is at offset %" PRId64,
                     (int64_t)position);
}

/* An outcome comes twice when a check crosses the producer's own word. */
static enum rj_verdict compare_with_first(struct rj_station *at, struct rj_request *req)
{
    if (req->append.result != RJ_OK) {
        return rj_wait_or_refuse(at, req, req->append.result);
    }
    struct ending *ending = RJ_STATE(req, struct ending);
    enum rj_err err = rj_shard_confirm_outcome(at->shard, ending->id, ending->position,
                                               ending->commits, &ending->search);
    if (err != RJ_ERR_INVALID) {
        if (err == RJ_ERR_NOT_FOUND) {
            return refuse_unknown(at, req, ending->position);
        }
        return err == RJ_OK ? rj_reply_success(at, req) : rj_wait_or_refuse(at, req, err);
    }
    const char *first = ending->commits ? "rolled back or abandoned" : "committed";
    rj_report(RJ_WARNING,
              "producer group \"%.*s\" %s the transaction at offset %" PRIu64
              ", which is already %s; the first outcome stands",
              (int)ending->group_bytes, (const char *)ending->group,
              ending->commits ? "commits" : "rolls back", ending->position, first);
    return rj_refuse(at, req, RJ_REPLY_ILLEGAL_OPERATION, "the transaction is already %s", first);
}

enum rj_verdict rj_process_end_transaction(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice group = rj_field_text(&in, "producerGroup");
    uint64_t id = (uint64_t)rj_field_i64(&in, "tranStateTableOffset");
    uint64_t position = (uint64_t)rj_field_i64(&in, "commitLogOffset");
    int32_t outcome = rj_field_i32(&in, "commitOrRollback");
    bool was_asked = rj_field_bool_or(&in, "fromTransactionCheck", false);
    if (outcome != 0 && outcome != RJ_SYS_FLAG_COMMITTED && outcome != RJ_SYS_FLAG_ROLLED_BACK) {
        rj_field_reader_fail(&in, "commitOrRollback", RJ_ERR_MALFORMED);
    }
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (outcome == 0) {
        return rj_reply_success(at, req); /* The producer does not know yet. */
    }
    enum rj_verdict verdict = RJ_DONE;
    if (!rj_resolve_owner(at, req, rj_half_key(id), &verdict)) {
        return verdict;
    }
    bool commits = outcome == RJ_SYS_FLAG_COMMITTED;
    struct rj_half half;
    enum rj_err err = rj_shard_load_half(at->shard, id, &half);
    if (err == RJ_ERR_NOT_FOUND) {
        struct ending *ending = RJ_STATE(req, struct ending);
        *ending = (struct ending){
            .id = id,
            .position = position,
            .commits = commits,
            .group_bytes = (uint8_t)rj_min(group.len, sizeof ending->group),
        };
        memcpy(ending->group, group.data, ending->group_bytes);
        return rj_await_log(req, RJ_TIER_MESSAGES, compare_with_first);
    }
    if (err != RJ_OK) {
        return rj_wait_or_refuse(at, req, err);
    }
    struct rj_slice payload = half.payload;
    struct rj_record record;
    if (half.position != position || rj_record_decode(&payload, &record, NULL) != RJ_OK ||
        !rj_slice_equal(group, rj_properties_find(record.properties, RJ_LITERAL("PGROUP")))) {
        return refuse_unknown(at, req, position);
    }
    if (!rj_check_stored(at, req, half.target, RJ_MAY_PUB)) {
        return RJ_DONE;
    }
    if (!was_asked && half.age_ms > at->broker->transaction_timeout_ms) {
        uint64_t immunity_ms = rj_half_immunity_ms(at, record.properties);
        if (immunity_ms > 0 && half.age_ms > immunity_ms) {
            return rj_refuse(at, req, RJ_REPLY_ILLEGAL_OPERATION,
                             "the transaction's immunity time is over, so a check decides it");
        }
    }
    err = commits ? rj_shard_commit_half(at->shard, &half)
                  : rj_shard_roll_back_half(at->shard, &half);
    if (err != RJ_OK) {
        return rj_wait_or_refuse(at, req, err);
    }
    return req->oneway ? RJ_DONE : rj_await_log(req, RJ_TIER_MESSAGES, rj_reply_appended);
}

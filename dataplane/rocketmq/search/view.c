/* Code 33: one message, by the position in its offset id. */
#include <inttypes.h>

#include "dataplane/rocketmq/access/checks.h"
#include "dataplane/rocketmq/consume/records.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/resolve.h"
#include "dataplane/rocketmq/search/found.h"
#include "dataplane/rocketmq/table.h"

static enum rj_verdict refuse(struct rj_station *at, struct rj_request *req, int64_t position)
{
    return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "no message is at offset %" PRId64, position);
}

enum rj_verdict rj_process_view_message(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    int64_t position = rj_field_i64(&in, "offset");
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    struct rj_entry entry;
    enum rj_err err = rj_shard_fetch(at->shard, (uint64_t)position, &entry);
    if (err != RJ_OK) {
        return err == RJ_ERR_NOT_FOUND ? refuse(at, req, position)
                                       : rj_wait_or_refuse(at, req, err);
    }
    if (!rj_check_stored(at, req, entry.key, RJ_MAY_SUB | RJ_MAY_GET)) {
        return RJ_DONE;
    }
    enum rj_verdict verdict = RJ_DONE;
    if (!rj_resolve_owner(at, req, entry.key, &verdict)) {
        return verdict;
    }
    if (entry.kind != RJ_ENTRY_RECORD || !rj_found_is_kept(at, entry.key, entry.offset)) {
        return refuse(at, req, position);
    }
    struct rj_block *block = rj_found_begin(at, req, entry.payload.len, 1, &verdict);
    if (block == NULL) {
        return verdict;
    }
    rj_records_add(&entry, &req->peer->broker, block);
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    return rj_found_end(at, req, &enc, block);
}

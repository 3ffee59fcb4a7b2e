#include "dataplane/stomp/journal.h"

#include "dataplane/stomp/table.h"
#include "store/shard/room.h"

#define TRY_AGAIN_NS RJ_NS_PER_S
#define LOOK_AGAIN_NS (600 * RJ_NS_PER_S)
#define MARK_BYTES ((uint32_t)rj_entry_span(RJ_PROGRESS_PAYLOAD_BYTES))

/* The journal's first 256 queues are empty. The player's offset in the one of a lane says how many
 * lists that lane has had. The lists are in a further queue, of the coordinator's. */
struct playing {
    struct rj_stomp_doing doing;
    uint64_t topic_id;
    uint64_t group_id;
    uint64_t offset; /* Of the list in hand. */
};

static uint64_t lists_key(const struct playing *playing)
{
    return rj_key_in_lane(playing->topic_id, 0) + RJ_LANES;
}

static bool find_journal(const struct rj_station *at, struct playing *playing)
{
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, RJ_STOMP_JOURNAL);
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, RJ_STOMP_JOURNAL_GROUP);
    playing->topic_id = topic != NULL ? topic->id : 0;
    playing->group_id = group != NULL ? group->id : 0;
    return topic != NULL && group != NULL;
}

static uint64_t mark_of(const struct rj_queue *queue, const struct playing *playing)
{
    const struct rj_group_progress *progress =
        queue != NULL ? rj_queue_progress(queue, playing->group_id) : NULL;
    return progress != NULL && progress->committed != RJ_NEVER ? progress->committed : 0;
}

/* --- Deciding --- */

/* What follows on the connection must not overtake the transaction. */
static enum rj_verdict await_player(struct rj_station *at, struct rj_request *req)
{
    struct playing *playing = RJ_STATE(req, struct playing);
    bool played =
        mark_of(rj_shard_find_queue(at->shard, lists_key(playing)), playing) > playing->offset;
    /* It is committed and will be played, but maybe not soon, so nothing may follow. */
    req->closes |= !played && !req->own && rj_shard_prospect(at->shard) != RJ_ERR_WAIT;
    return played || req->closes || !rj_request_may_park(at, req) ? RJ_DONE : RJ_RETRY;
}

static enum rj_verdict on_decided(struct rj_station *at, struct rj_request *req)
{
    if (req->append.result != RJ_OK) {
        return rj_stomp_wait_or_refuse(at, req, req->append.result);
    }
    return rj_then(req, RJ_RETRY, await_player);
}

static struct rj_record record_of(const struct rj_request *req)
{
    return (struct rj_record){
        .body = rj_block_bytes(req->scratch), .topic = RJ_STOMP_JOURNAL, .born_host.ip_bytes = 4};
}

static void write_list(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
    struct playing *playing = RJ_STATE(req, struct playing);
    struct rj_record record = record_of(req);
    struct rj_draft draft = {.queue_key = lists_key(playing), .kind = RJ_ENTRY_RECORD};
    draft.payload_bytes = (uint32_t)rj_record_encode(rj_shard_payload_at(shard, &draft), &record);
    playing->offset =
        rj_shard_write_message(shard, rj_shard_find_queue(shard, draft.queue_key), &draft).offset;
}

static enum rj_verdict decide(struct rj_station *at, struct rj_request *req)
{
    struct playing *playing = RJ_STATE(req, struct playing);
    struct rj_definition group = {.kind = RJ_GROUP, .name = RJ_STOMP_JOURNAL_GROUP};
    struct rj_definition topic = {
        .kind = RJ_TOPIC, .name = RJ_STOMP_JOURNAL, .topic.keeps_unread = 1};
    enum rj_verdict verdict = rj_move(req, RJ_COORDINATOR);
    if (at->number != RJ_COORDINATOR ||
        (!find_journal(at, playing) && (!rj_stomp_define(at, req, &group, &verdict) ||
                                        !rj_stomp_define(at, req, &topic, &verdict)))) {
        return verdict;
    }
    if (rj_shard_ensure_queue(at->shard, lists_key(playing)) == NULL) {
        return rj_stomp_wait_or_refuse(at, req, RJ_ERR_NO_MEMORY);
    }
    struct rj_record record = record_of(req);
    return rj_append_then(req, RJ_TIER_MESSAGES, rj_entry_span(rj_record_bytes(&record)),
                          write_list, on_decided);
}

enum rj_verdict rj_stomp_do_atomically(struct rj_station *at, struct rj_request *req)
{
    enum rj_verdict verdict = RJ_DONE;
    if (!rj_stomp_resolve_deeds(at, req, &verdict)) {
        return verdict;
    }
    uint64_t path = rj_stomp_deeds_path(at, rj_block_bytes(req->scratch));
    bool spans = (path & (path - 1)) != 0;
    req->step = spans ? decide : rj_stomp_do_deeds;
    return rj_move(req, spans ? RJ_COORDINATOR : (unsigned)__builtin_ctzll(path));
}

/* --- Playing --- */

static rj_step_fn take_list;

static enum rj_verdict pause_before(struct rj_station *at, struct rj_request *req, rj_step_fn *step)
{
    return rj_station_is_stopping(at)
               ? RJ_DONE
               : rj_then(req, rj_park(req, NULL, at->now.mono_ns + TRY_AGAIN_NS), step);
}

static void write_list_done(struct rj_append *append, struct rj_shard *shard)
{
    struct playing *playing =
        RJ_STATE(RJ_CONTAINER_OF(append, struct rj_request, append), struct playing);
    rj_shard_write_progress(shard, rj_shard_find_queue(shard, lists_key(playing)),
                            playing->group_id, playing->offset + 1);
}

static enum rj_verdict on_list_done(struct rj_station *at, struct rj_request *req)
{
    return req->append.result == RJ_OK ? rj_then(req, RJ_YIELD, take_list)
                                       : pause_before(at, req, take_list);
}

static enum rj_verdict finish_list(struct rj_station *at, struct rj_request *req)
{
    (void)at;
    return rj_append_then(req, RJ_TIER_STATE, MARK_BYTES, write_list_done, on_list_done);
}

static void write_share(struct rj_append *append, struct rj_shard *shard)
{
    struct playing *playing =
        RJ_STATE(RJ_CONTAINER_OF(append, struct rj_request, append), struct playing);
    rj_stomp_write_deeds(append, shard);
    for (unsigned lane = 0; lane < RJ_LANES; lane++) {
        if (rj_stomp_lanes_have(&playing->doing.lanes, lane)) {
            rj_shard_write_progress(
                shard, rj_shard_find_queue(shard, rj_key_in_lane(playing->topic_id, lane)),
                playing->group_id, playing->offset + 1);
        }
    }
}

static rj_step_fn play_share;

static enum rj_verdict on_share_played(struct rj_station *at, struct rj_request *req)
{
    if (req->append.result != RJ_OK) {
        return pause_before(at, req, play_share);
    }
    bool continues = rj_tour_continues(at, req);
    req->step = continues ? play_share : finish_list;
    return continues ? RJ_MOVE : rj_move(req, RJ_COORDINATOR);
}

static enum rj_verdict play_share(struct rj_station *at, struct rj_request *req)
{
    struct playing *playing = RJ_STATE(req, struct playing);
    struct rj_stomp_lanes *lanes = &playing->doing.lanes;
    uint32_t mark_bytes = 0;
    rj_stomp_choose_lanes(at, req);
    for (unsigned lane = 0; lane < RJ_LANES; lane++) {
        if (rj_stomp_lanes_have(lanes, lane)) {
            const struct rj_queue *marks =
                rj_shard_ensure_queue(at->shard, rj_key_in_lane(playing->topic_id, lane));
            if (marks == NULL) {
                return pause_before(at, req, play_share);
            }
            bool done = mark_of(marks, playing) > playing->offset;
            lanes->bits[lane / 64] ^= (uint64_t)done << lane % 64;
            mark_bytes += done ? 0 : MARK_BYTES;
        }
    }
    if (!rj_stomp_prepare_append(at, req)) {
        return pause_before(at, req, play_share);
    }
    req->append.fill = write_share;
    req->append.bytes += mark_bytes;
    return rj_then(req, RJ_APPEND, on_share_played);
}

/* Leaves the list in `scratch`, or nothing if damage has taken it. */
static enum rj_err load_list(struct rj_station *at, struct rj_request *req,
                             const struct rj_queue *lists)
{
    struct playing *playing = RJ_STATE(req, struct playing);
    struct rj_selection selection = {.offset = playing->offset, .max_count = 1};
    enum rj_err err = rj_shard_select(at->shard, lists, &selection);
    if (err != RJ_OK || selection.count == 0) {
        return err;
    }
    playing->offset = selection.offset - 1;
    if ((req->scratch = rj_pool_overdraw(at->pool, selection.bytes)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_entry entry;
    struct rj_record record;
    if ((err = rj_shard_load(at->shard, selection.items, req->scratch->data, &entry)) == RJ_OK) {
        struct rj_slice stored = rj_slice_of(req->scratch->data, selection.bytes);
        if (rj_record_decode(&stored, &record, NULL) == RJ_OK) {
            memmove(req->scratch->data, record.body.data, record.body.len);
            req->scratch->end = (uint32_t)record.body.len;
        }
    }
    return err == RJ_ERR_DAMAGED ? RJ_OK : err;
}

static enum rj_verdict take_list(struct rj_station *at, struct rj_request *req)
{
    struct playing *playing = RJ_STATE(req, struct playing);
    rj_block_release(req->scratch);
    req->scratch = NULL;
    struct rj_queue *lists =
        find_journal(at, playing) ? rj_shard_ensure_queue(at->shard, lists_key(playing)) : NULL;
    if (lists == NULL || rj_station_is_stopping(at)) {
        return pause_before(at, req, take_list);
    }
    if ((playing->offset = mark_of(lists, playing)) >= lists->max_offset) {
        return rj_park(req, lists, at->now.mono_ns + LOOK_AGAIN_NS);
    }
    enum rj_err err = load_list(at, req, lists);
    if (err != RJ_OK) {
        return err == RJ_ERR_WAIT ? RJ_RETRY : pause_before(at, req, take_list);
    }
    return rj_then(req, RJ_YIELD, play_share);
}

void rj_stomp_start_player(struct rj_stomp_role *role)
{
    struct rj_stomp_job *job =
        role->plays_journal ? NULL : rj_stomp_job_create(role, sizeof *job, rj_stomp_job_destroy);
    if (job != NULL) {
        role->plays_journal = true;
        rj_stomp_job_send(job, RJ_COORDINATOR, take_list);
    }
}

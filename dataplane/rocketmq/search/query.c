/* Code 12: a topic's newest messages with a key, unique key or tag, in a range of time.
 *
 * The search runs on the slow lane, in steps between which other requests get their turn. The
 * queues' owners then drop the hits that have expired, and the last of them loads the rest. */
#include "dataplane/rocketmq/consume/records.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/search/found.h"
#include "dataplane/rocketmq/state.h"
#include "dataplane/rocketmq/table.h"
#include "store/keys/search.h"
#include "store/os/report.h"

#define MAX_UNIQUE_KEY_HITS 32
#define MAX_REPLY_BYTES (7 * RJ_MIB)
#define MAX_UNINDEXED_BYTES (4 * RJ_GIB)
#define PATIENCE_NS (5 * RJ_NS_PER_S)
#define RECHECK_NS (2 * RJ_NS_PER_MS)
#define QUEUE_RECHECK_NS (20 * RJ_NS_PER_MS)
/* Further ones wait, so that a heartbeat is never behind many steps on the slow lane. */
#define MAX_SEARCHES 4

/* In the request's `scratch`. */
struct query {
    struct rj_search search;
    uint64_t end; /* Of the log, when it began. */
    uint64_t deadline_ns;
    enum rj_err err;
    _Atomic unsigned *searches; /* The count that it is part of, or NULL. */
    struct rj_block *records;
    size_t unloaded;
};

static struct query *query_of(struct rj_request *req)
{
    return (struct query *)(void *)req->scratch->data;
}

static struct rj_key_index *index_of(const struct rj_station *at)
{
    return rj_store_key_index(at->plant->store);
}

static void stop_searching(struct query *query)
{
    if (query->searches != NULL) {
        atomic_fetch_sub(query->searches, 1);
        query->searches = NULL;
    }
}

static void clean_up(struct rj_request *req)
{
    stop_searching(query_of(req));
    rj_block_release(query_of(req)->records);
}

/* The bytes of log that the search should have covered, but did not. */
static uint64_t unsearched_bytes(const struct rj_search *search)
{
    return search->skipped_bytes + (rj_search_is_over(search) ? 0 : search->before);
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct query *query = query_of(req);
    struct rj_block *records = query->records;
    const char *caveat = NULL;
    if (unsearched_bytes(&query->search) > 0) {
        caveat =
            query->search.skipped_bytes > 0
                ? "the search is incomplete: the key index is far behind; try again later"
                : "the search is incomplete: it ran out of time; narrow the range, or try later";
        atomic_fetch_add(&index_of(at)->incomplete_searches, 1);
        rj_report(RJ_WARNING, "a look-up by key found %zu messages, but %s", query->search.count,
                  caveat);
    }
    bool found = records != NULL && records->end > records->start;
    if (!found && caveat != NULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "%s", caveat);
    }
    struct rj_encoder enc =
        rj_reply_begin(at, req, found ? RJ_REPLY_SUCCESS : RJ_REPLY_QUERY_NOT_FOUND);
    const char *remark = found ? "" : "no message has that key in that range of time";
    rj_encoder_remark(&enc, rj_slice_of_text(caveat != NULL ? caveat : remark));
    rj_encoder_number(&enc, "indexLastUpdateTimestamp", (int64_t)at->now.wall_ms);
    rj_encoder_number(&enc, "indexLastUpdatePhyoffset", (int64_t)query->end);
    if (!found) {
        return rj_reply_end(at, req, &enc);
    }
    query->records = NULL;
    return rj_found_end(at, req, &enc, records);
}

/* Oldest first, and one at a time, so that the cache need not hold them all at once. */
static enum rj_verdict load(struct rj_station *at, struct rj_request *req)
{
    struct query *query = query_of(req);
    const struct rj_search *search = &query->search;
    if (query->records == NULL && search->count > 0) {
        size_t bytes = search->hits[0].item.payload_bytes;
        size_t count = 1;
        while (count < search->count &&
               bytes + search->hits[count].item.payload_bytes <= MAX_REPLY_BYTES) {
            bytes += search->hits[count++].item.payload_bytes;
        }
        enum rj_verdict verdict = RJ_DONE;
        if ((query->records = rj_found_begin(at, req, bytes, count, &verdict)) == NULL) {
            return verdict;
        }
        query->unloaded = count;
    }
    for (; query->unloaded > 0; query->unloaded--) {
        struct rj_selection one; /* Too large to clear. */
        one.count = 1;
        one.items[0] = search->hits[query->unloaded - 1].item;
        enum rj_err err = rj_records_load(at, &one, &req->peer->broker, query->records);
        if (err != RJ_OK) {
            return rj_wait_or_refuse(at, req, err);
        }
    }
    return answer(at, req);
}

static rj_step_fn go_on;

static enum rj_verdict drop_expired(struct rj_station *at, struct rj_request *req)
{
    struct rj_search *search = &query_of(req)->search;
    size_t kept = 0;
    for (size_t i = 0; i < search->count; i++) {
        struct rj_hit hit = search->hits[i];
        if (!rj_station_owns(at, hit.queue_key) ||
            rj_found_is_kept(at, hit.queue_key, hit.item.end - 1)) {
            search->hits[kept++] = hit;
        }
    }
    search->count = kept;
    return rj_tour_continues(at, req) ? RJ_MOVE : rj_then(req, RJ_MOVE, go_on);
}

static enum rj_verdict search_slowly(struct rj_station *at, struct rj_request *req)
{
    struct query *query = query_of(req);
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    query->search.term.text = rj_field_text(&in, "key"); /* The frame may have moved. */
    size_t before = query->search.count;
    query->err = rj_search_step(index_of(at), &query->search);
    if (query->search.count == before) {
        return rj_then(req, RJ_MOVE, go_on);
    }
    req->step = drop_expired;
    return rj_move(req, 0);
}

static enum rj_verdict pause_for(struct rj_station *at, struct rj_request *req, uint64_t ns)
{
    return rj_then(req, rj_park(req, NULL, at->now.mono_ns + ns), go_on);
}

static enum rj_verdict go_on(struct rj_station *at, struct rj_request *req)
{
    struct query *query = query_of(req);
    enum rj_err err = query->err;
    query->err = RJ_OK;
    if (err != RJ_OK && err != RJ_ERR_WAIT) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "cannot search: %s", rj_err_text(err));
    }
    if (rj_search_is_over(&query->search) || at->now.mono_ns >= query->deadline_ns ||
        !rj_request_may_park(at, req)) {
        stop_searching(query);
        req->step = load;
        return load(at, req);
    }
    if (query->searches == NULL) {
        query->searches = &rj_rocketmq_of(at)->searches;
        if (atomic_fetch_add(query->searches, 1) >= MAX_SEARCHES) {
            stop_searching(query);
            return pause_for(at, req, QUEUE_RECHECK_NS);
        }
    }
    return err == RJ_ERR_WAIT ? pause_for(at, req, RECHECK_NS)
                              : rj_then(req, RJ_SLOW, search_slowly);
}

static enum rj_term_kind read_kind(struct rj_field_reader *in)
{
    bool unique = rj_field_bool_or(in, "_UNIQUE_KEY_QUERY", false);
    struct rj_slice type = rj_field_text_or(in, "indexType", RJ_LITERAL("K"));
    if (unique || rj_slice_equal(type, RJ_LITERAL("U"))) {
        return RJ_TERM_UNIQUE_KEY;
    }
    if (rj_slice_equal(type, RJ_LITERAL("T"))) {
        return RJ_TERM_TAG;
    }
    if (!rj_slice_equal(type, RJ_LITERAL("K"))) {
        rj_field_reader_fail(in, "indexType", RJ_ERR_MALFORMED);
    }
    return RJ_TERM_KEY;
}

enum rj_verdict rj_process_query_messages(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice topic_name = rj_field_text(&in, "topic");
    struct rj_slice key = rj_field_text(&in, "key");
    int32_t max_count = rj_field_i32(&in, "maxNum");
    int64_t begin_ms = rj_field_i64(&in, "beginTimestamp");
    int64_t end_ms = rj_field_i64(&in, "endTimestamp");
    enum rj_term_kind kind = read_kind(&in);
    if (in.err != RJ_OK) {
        return rj_refuse_field(at, req, &in);
    }
    if (!index_of(at)->settings->key_index) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "look-ups by key need store.key_index");
    }
    if ((req->scratch = rj_pool_take(at->pool, sizeof(struct query))) == NULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_BUSY, "[OVERLOAD] no memory for a look-up");
    }
    struct query *query = query_of(req);
    *query = (struct query){.deadline_ns = at->now.mono_ns + PATIENCE_NS};
    req->cleanup = clean_up;

    struct rj_search *search = &query->search;
    rj_search_begin(index_of(at), search);
    query->end = search->before;
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, topic_name);
    max_count = kind == RJ_TERM_UNIQUE_KEY ? MAX_UNIQUE_KEY_HITS : max_count;
    if (topic != NULL && key.len > 0 && max_count > 0 && end_ms >= 0 && begin_ms <= end_ms) {
        search->topic_id = topic->id;
        search->topic_name_bytes = (uint32_t)topic_name.len;
        search->term.kind = kind;
        search->period =
            (struct rj_period){begin_ms > 0 ? (uint64_t)begin_ms : 0, (uint64_t)end_ms};
        search->max_count = rj_min((uint64_t)max_count, RJ_MAX_HITS);
        search->spare_bytes = MAX_UNINDEXED_BYTES;
    }
    return go_on(at, req);
}

#include "dataplane/stomp/transaction.h"

#include "dataplane/stomp/journal.h"
#include "dataplane/stomp/table.h"
#include "store/base/array.h"

struct rj_stomp_transaction *rj_stomp_transaction_of(const struct rj_stomp_session *session,
                                                     const struct rj_stomp_frame *frame)
{
    struct rj_stomp_transaction *each = NULL;
    if (session != NULL && rj_stomp_has(frame, RJ_STOMP_TRANSACTION)) {
        LIST_FOREACH (each, &session->transactions, in_session) {
            if (rj_slice_equal(rj_slice_of(each->id, each->id_bytes),
                               rj_stomp_get(frame, RJ_STOMP_TRANSACTION))) {
                break;
            }
        }
    }
    return each;
}

void rj_stomp_transaction_destroy(struct rj_stomp_transaction *transaction)
{
    LIST_REMOVE(transaction, in_session);
    transaction->session->transaction_count--;
    transaction->session->role->transaction_bytes -= transaction->charged_bytes;
    rj_block_release(transaction->deeds.block);
    free(transaction->verdicts.items);
    free(transaction);
}

uint64_t rj_stomp_plan_begin(struct rj_stomp_session *session, struct rj_station *at,
                             struct rj_request *req)
{
    struct rj_slice id = rj_stomp_get(&req->stomp, RJ_STOMP_TRANSACTION);
    if (id.len == 0 || id.len > RJ_STOMP_MAX_ID_BYTES) {
        return RJ_STOMP_REFUSED(at, req, "BEGIN needs a transaction of 1 to %d bytes",
                                RJ_STOMP_MAX_ID_BYTES);
    }
    if (rj_stomp_transaction_of(session, &req->stomp) != NULL) {
        return RJ_STOMP_REFUSED(at, req, "that transaction is open already");
    }
    struct rj_stomp_transaction *transaction =
        session->transaction_count < RJ_STOMP_MAX_TRANSACTIONS
            ? calloc(1, sizeof *transaction + id.len)
            : NULL;
    if (transaction == NULL) {
        return RJ_STOMP_REFUSED(at, req, "a session may have %d transactions open",
                                RJ_STOMP_MAX_TRANSACTIONS);
    }
    transaction->session = session;
    transaction->deeds.pool = at->pool;
    transaction->id_bytes = (uint32_t)id.len;
    (void)rj_slice_copy(transaction->id, id);
    LIST_INSERT_HEAD(&session->transactions, transaction, in_session);
    session->transaction_count++;
    return rj_stomp_answered(at, req);
}

static uint64_t refuse_unknown(struct rj_station *at, struct rj_request *req)
{
    return RJ_STOMP_REFUSED(at, req, "transaction \"%.*s\" is not open",
                            RJ_SLICE_ARGS(rj_stomp_get(&req->stomp, RJ_STOMP_TRANSACTION)));
}

/* Open transactions together get half of the role's memory. */
static bool charge(struct rj_stomp_transaction *transaction, uint64_t bytes)
{
    struct rj_stomp_role *role = transaction->session->role;
    bool fits = role->transaction_bytes + bytes <= role->at->plant->settings.io_pool_bytes / 2;
    role->transaction_bytes += fits ? bytes : 0;
    transaction->charged_bytes += fits ? bytes : 0;
    return fits;
}

static uint64_t refuse_for_size(struct rj_station *at, struct rj_request *req, enum rj_err err)
{
    return RJ_STOMP_REFUSED(at, req, "%s",
                            err == RJ_ERR_TOO_LARGE ? "the transaction is over 7 MiB"
                                                    : "open transactions take too much memory");
}

uint64_t rj_stomp_defer_message(struct rj_stomp_session *session, struct rj_request *req,
                                const struct rj_record *record, unsigned use)
{
    struct rj_station *at = session->role->at;
    struct rj_stomp_transaction *transaction = rj_stomp_transaction_of(session, &req->stomp);
    if (transaction == NULL) {
        return refuse_unknown(at, req);
    }
    struct rj_stomp_deeds *deeds = &transaction->deeds;
    uint64_t had_bytes = deeds->block != NULL ? deeds->block->capacity : 0;
    rj_stomp_add_message(deeds, record, use, rj_stomp_spread_of(req));
    if (deeds->err == RJ_OK && charge(transaction, deeds->block->capacity - had_bytes)) {
        return rj_stomp_answered(at, req);
    }
    /* The refusal spoils it, so its messages are of no more use. */
    enum rj_err err = deeds->err;
    rj_block_release(deeds->block);
    *deeds = (struct rj_stomp_deeds){.pool = deeds->pool};
    return refuse_for_size(at, req, err);
}

uint64_t rj_stomp_defer_verdict(struct rj_stomp_session *session, struct rj_request *req,
                                struct rj_stomp_verdict verdict)
{
    struct rj_station *at = session->role->at;
    struct rj_stomp_transaction *transaction = rj_stomp_transaction_of(session, &req->stomp);
    if (transaction == NULL) {
        return refuse_unknown(at, req);
    }
    if (!charge(transaction, rj_lease_change_span(1)) ||
        !RJ_ARRAY_MAKE_ROOM(&transaction->verdicts)) {
        return refuse_for_size(at, req, RJ_ERR_NO_MEMORY);
    }
    transaction->verdicts.items[transaction->verdicts.count++] = verdict;
    return rj_stomp_answered(at, req);
}

uint64_t rj_stomp_plan_abort(struct rj_stomp_session *session, struct rj_station *at,
                             struct rj_request *req)
{
    struct rj_stomp_transaction *transaction = rj_stomp_transaction_of(session, &req->stomp);
    if (transaction == NULL) {
        return refuse_unknown(at, req);
    }
    rj_stomp_transaction_destroy(transaction);
    return rj_stomp_answered(at, req);
}

/* The most that its verdicts can add, found before any of them takes effect. */
static uint64_t settlement_bytes(const struct rj_stomp_transaction *transaction)
{
    uint64_t count = transaction->verdicts.count;
    const struct rj_stomp_subscription *each = NULL;
    LIST_FOREACH (each, &transaction->session->subscriptions, in_session) {
        if (transaction->verdicts.count > 0 && each->ack_mode == RJ_STOMP_CUMULATIVE) {
            count += each->unacked.open;
        }
    }
    return count * rj_lease_change_span(1);
}

uint64_t rj_stomp_plan_commit(struct rj_stomp_session *session, struct rj_station *at,
                              struct rj_request *req)
{
    struct rj_stomp_transaction *transaction = rj_stomp_transaction_of(session, &req->stomp);
    if (transaction == NULL) {
        return refuse_unknown(at, req);
    }
    bool spoilt = transaction->spoilt;
    if (spoilt ||
        transaction->deeds.log_bytes + settlement_bytes(transaction) > RJ_STOMP_MAX_DEEDS_BYTES) {
        rj_stomp_transaction_destroy(transaction);
        return spoilt ? RJ_STOMP_REFUSED(at, req,
                                         "the transaction is aborted: a frame of it was refused")
                      : refuse_for_size(at, req, RJ_ERR_TOO_LARGE);
    }
    for (size_t i = 0; i < transaction->verdicts.count; i++) {
        rj_stomp_settle(session, transaction->verdicts.items[i], &transaction->deeds);
    }
    enum rj_err err = transaction->deeds.err;
    rj_stomp_entrust(req, &transaction->deeds);
    rj_stomp_transaction_destroy(transaction);
    if (err != RJ_OK) {
        return refuse_for_size(at, req, err);
    }
    if (req->scratch == NULL) {
        return rj_stomp_answered(at, req);
    }
    rj_stomp_set_receipt(at, req);
    *RJ_STATE(req, struct rj_stomp_doing) = (struct rj_stomp_doing){0};
    req->step = rj_stomp_do_atomically;
    return RJ_ALONE;
}

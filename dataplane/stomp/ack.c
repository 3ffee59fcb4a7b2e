/* ACK and NACK. */
#include "codec/base/number.h"
#include "dataplane/stomp/feed.h"
#include "dataplane/stomp/table.h"
#include "dataplane/stomp/transaction.h"

#define BACKOFF_STEP_MS 100

static struct rj_stomp_subscription *with_serial(const struct rj_stomp_session *session,
                                                 uint32_t serial)
{
    struct rj_stomp_subscription *each = NULL;
    LIST_FOREACH (each, &session->subscriptions, in_session) {
        if (each->serial == serial) {
            break;
        }
    }
    return each;
}

static bool holds(const struct rj_stomp_subscription *subscription, uint64_t position)
{
    return subscription != NULL && rj_stomp_unacked_has(&subscription->unacked, position);
}

/* 1.2 names a delivery by its `ack`, which is the message's id and the subscription's serial. The
 * earlier versions name the message, and 1.1 the subscription too. */
static bool identify(const struct rj_stomp_session *session, const struct rj_stomp_frame *frame,
                     struct rj_stomp_verdict *out)
{
    struct rj_slice rest =
        rj_stomp_get(frame, rj_stomp_has(frame, RJ_STOMP_ID) ? RJ_STOMP_ID : RJ_STOMP_MESSAGE_ID);
    int64_t position = 0;
    int64_t serial = 0;
    if (!rj_number_parse_i64(rj_slice_cut(&rest, '-'), &position)) {
        return false;
    }
    out->position = (uint64_t)position;
    const struct rj_stomp_subscription *holder = NULL;
    if (rj_number_parse_i64(rest, &serial)) {
        holder = with_serial(session, (uint32_t)serial);
    } else if (rj_stomp_has(frame, RJ_STOMP_SUBSCRIPTION)) {
        holder = rj_stomp_subscription_named(session, rj_stomp_get(frame, RJ_STOMP_SUBSCRIPTION));
    } else {
        LIST_FOREACH (holder, &session->subscriptions, in_session) {
            if (holds(holder, out->position)) {
                break;
            }
        }
    }
    out->serial = holder != NULL ? holder->serial : 0;
    return holds(holder, out->position);
}

static void end_delivery(struct rj_stomp_subscription *subscription,
                         struct rj_stomp_delivery delivery, struct rj_stomp_verdict verdict,
                         struct rj_stomp_deeds *deeds)
{
    struct rj_stomp_role *role = subscription->session->role;
    bool dead = verdict.outcome == RJ_STOMP_GIVE_UP ||
                (verdict.outcome == RJ_STOMP_REQUEUE &&
                 delivery.count >= role->at->plant->settings.stomp.max_deliveries);
    uint64_t earlier = rj_min(delivery.count - 1, RJ_STOMP_LONGEST_BACKOFF_MS);
    uint64_t delay_ms =
        dead ? 0 : rj_min(earlier * earlier * BACKOFF_STEP_MS, RJ_STOMP_LONGEST_BACKOFF_MS);
    rj_counter_add(&role->dead_letters, dead);
    if (subscription->group_id != 0) {
        struct rj_lease_terms again = {.due_ms = delay_ms,
                                       .deliveries = delivery.count,
                                       .note = dead ? RJ_STOMP_DEAD : RJ_STOMP_LENT};
        rj_stomp_add_settlement(deeds, subscription->group_id, delivery.queue_key, delivery.offset,
                                verdict.outcome == RJ_STOMP_DONE_WITH ? RJ_LEASE_CLOSED : again);
    } else if (verdict.outcome == RJ_STOMP_REQUEUE && !dead) {
        rj_stomp_redeliver(subscription, delivery, delay_ms);
    }
}

void rj_stomp_settle(struct rj_stomp_session *session, struct rj_stomp_verdict verdict,
                     struct rj_stomp_deeds *deeds)
{
    struct rj_stomp_subscription *subscription = with_serial(session, verdict.serial);
    if (!holds(subscription, verdict.position)) {
        return;
    }
    struct rj_stomp_unacked *unacked = &subscription->unacked;
    struct rj_stomp_delivery delivery;
    do {
        delivery = subscription->ack_mode == RJ_STOMP_CUMULATIVE
                       ? rj_stomp_unacked_take_oldest(unacked)
                       : rj_stomp_unacked_take(unacked, verdict.position);
        end_delivery(subscription, delivery, verdict, deeds);
    } while (delivery.position != verdict.position);
    rj_stomp_unacked_tidy(unacked, &session->role->unacked_capacity);
    rj_stomp_unblock(session);
}

static void give_back_if_failed(struct rj_request *req)
{
    struct rj_stomp_session *session = *rj_stomp_session_at(req->peer);
    if (session != NULL) {
        rj_stomp_give_back_if_failed(req, session->role);
    }
}

void rj_stomp_entrust(struct rj_request *req, struct rj_stomp_deeds *deeds)
{
    req->scratch = deeds->block;
    req->cleanup = give_back_if_failed;
    deeds->block = NULL;
}

uint64_t rj_stomp_plan_ack(struct rj_stomp_session *session, struct rj_station *at,
                           struct rj_request *req)
{
    const struct rj_stomp_frame *frame = &req->stomp;
    struct rj_stomp_verdict verdict = {
        .outcome = frame->command == RJ_STOMP_ACK                         ? RJ_STOMP_DONE_WITH
                   : rj_stomp_says(frame, RJ_STOMP_REQUEUE_WISH, "false") ? RJ_STOMP_GIVE_UP
                                                                          : RJ_STOMP_REQUEUE,
    };
    if (!identify(session, frame, &verdict)) {
        return RJ_STOMP_REFUSED(at, req,
                                "the frame names no message that awaits an acknowledgement");
    }
    if (rj_stomp_has(frame, RJ_STOMP_TRANSACTION)) {
        return rj_stomp_defer_verdict(session, req, verdict);
    }
    struct rj_stomp_deeds deeds = {.pool = at->pool};
    rj_stomp_settle(session, verdict, &deeds);
    rj_stomp_entrust(req, &deeds);
    if (deeds.err != RJ_OK) {
        return RJ_STOMP_REFUSED(at, req, "the broker is out of memory");
    }
    if (req->scratch == NULL) {
        return rj_stomp_answered(at, req);
    }
    rj_stomp_set_receipt(at, req);
    req->step = rj_stomp_do_deeds;
    return rj_stomp_deeds_path(at, rj_block_bytes(req->scratch));
}

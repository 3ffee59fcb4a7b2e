/* Pops messages, and acknowledges them, renews their leases or lets those lapse. */
#include "tests/simulation/rocketmq/session.h"

#define MAX_INVISIBLE_MS 3000

/* What it knows of one message's lease. */
struct loan {
    struct message *message;
    int32_t deliveries;          /* The most that it has been told of. */
    struct moment lent;          /* When it was told. */
    int64_t pop_ms;              /* Of the handle. */
    uint64_t invisible_until_ms; /* At least. */
    int64_t used_pop_ms;         /* Of the last handle that it sent. */
    bool usable;                 /* The handle is current for all that it knows, and not in use. */
    bool ack_tried;
    uint64_t closed_at; /* The tick from which it is closed for certain, or 0. */
};

static struct {
    struct session session;
    struct {
        struct loan **items;
        size_t count;
        size_t capacity;
    } by_id, in_hand;
    struct tour tour;
    bool found_none; /* In the last pop. */
} popper;

static void begin(void)
{
    memset(&popper, 0, sizeof popper);
    session_begin(&popper.session);
}

static struct loan *loan_of(struct message *message)
{
    while (popper.by_id.count <= message->id) {
        PUSH(&popper.by_id, NULL);
    }
    struct loan **slot = &popper.by_id.items[message->id];
    if (*slot == NULL) {
        *slot = allocate(sizeof **slot);
        (*slot)->message = message;
    }
    return *slot;
}

/* A start that cannot tell what damage took says so, and ends the leases made until then. */
static bool leases_hold(const struct loan *loan)
{
    return loan->message->queue->topic->open && loan->lent.tick >= world.leases_doubted_at;
}

static void note_loan(struct loan *loan, const struct call *pop, int32_t deliveries, int64_t pop_ms)
{
    uint32_t id = loan->message->id;
    struct moment now = moment_now();
    if (deliveries <= loan->deliveries && leases_hold(loan)) {
        /* Replies may overtake each other. */
        expect(deliveries < loan->deliveries && pop->began.tick < loan->lent.tick,
               "message %u is lent as if an earlier lease had never been", id);
        return;
    }
    expect(loan->closed_at == 0 || !leases_hold(loan), "message %u is lent after its ack", id);
    expect(now.ms >= loan->invisible_until_ms || !leases_hold(loan),
           "message %u is lent while it is invisible", id);
    tally.leases_lapsed += deliveries > 1;
    loan->deliveries = deliveries;
    loan->closed_at = 0;
    loan->lent = now;
    loan->pop_ms = pop_ms;
    /* An old handle that is on its way fits this lease too if the clock has gone back. */
    loan->invisible_until_ms = pop_ms == loan->used_pop_ms ? 0 : pop->began.ms + pop->number;
    loan->usable = true;
    PUSH(&popper.in_hand, loan);
}

static void on_popped(const struct call *call, const struct rj_command *reply)
{
    struct topic *topic = call->subject;
    popper.found_none = reply != NULL && reply->code == RJ_REPLY_POLLING_TIMEOUT;
    expect_usual(popper.found_none ? NULL : reply, topic);
    if (!succeeded(reply)) {
        return;
    }
    for (struct rj_slice rest = rj_command_body(reply); rest.len > 0;) {
        struct rj_placement place;
        struct rj_record record = take_record(&rest, &place);
        struct message *message = model_see(&topic->queues[record.queue_id % MAX_QUEUES],
                                            place.queue_offset, record.body, place.store_ms);
        note_loan(loan_of(message), call, record.reconsume_times + 1,
                  rj_test_number(reply, "popTime"));
    }
}

static void pop(struct topic *topic, int queue_id, uint64_t most, uint64_t poll_ms)
{
    uint64_t invisible_ms = 1 + (one_in(2) ? any_size : below)(MAX_INVISIBLE_MS);
    session_ask(&popper.session,
                rj_test_request(RJ_REQUEST_POP_MESSAGE,
                                "consumerGroup=" POPPING_GROUP
                                " topic=%s queueId=%d maxMsgNums=%" PRIu64 " invisibleTime=%" PRIu64
                                " pollTime=%" PRIu64 " bornTime=0 initMode=0",
                                topic->name, queue_id, most, invisible_ms, poll_ms),
                (struct call){.answered = on_popped, .subject = topic, .number = invisible_ms});
}

static struct rj_test_request use_handle(struct loan *loan, int32_t code)
{
    const struct queue *queue = loan->message->queue;
    loan->usable = false;
    loan->used_pop_ms = loan->pop_ms;
    return rj_test_request(code,
                           "consumerGroup=" POPPING_GROUP " topic=%s queueId=%d offset=%" PRIu64
                           " extraInfo=0~%" PRId64 "~0~0~0~broker~0~0",
                           queue->topic->name, queue->number, loan->message->offset, loan->pop_ms);
}

static void on_acked(const struct call *call, const struct rj_command *reply)
{
    struct loan *loan = call->subject;
    /* An ack with a stale handle succeeds too, so only one that is in time is known to count. */
    if (succeeded(reply) && loan->lent.tick < call->began.tick &&
        moment_now().ms < loan->invisible_until_ms) {
        loan->closed_at = moment_now().tick;
        tally.leases_closed++;
    }
}

static void ack(struct loan *loan)
{
    loan->ack_tried = true;
    session_ask(&popper.session, use_handle(loan, RJ_REQUEST_ACK_MESSAGE),
                (struct call){.answered = on_acked, .subject = loan});
}

static void on_renewed(const struct call *call, const struct rj_command *reply)
{
    struct loan *loan = call->subject;
    if (!succeeded(reply)) {
        return;
    }
    expect(loan->closed_at == 0 || loan->closed_at > call->began.tick || !leases_hold(loan),
           "the closed lease of message %u is renewed", loan->message->id);
    if (loan->lent.tick < call->began.tick) {
        loan->pop_ms = rj_test_number(reply, "popTime");
        loan->invisible_until_ms = call->began.ms + call->number;
        loan->usable = true;
        PUSH(&popper.in_hand, loan);
        tally.leases_renewed++;
    }
}

static void renew(struct loan *loan)
{
    uint64_t invisible_ms = any_size(MAX_INVISIBLE_MS);
    loan->invisible_until_ms = rj_min(loan->invisible_until_ms, moment_now().ms + invisible_ms);
    session_ask(&popper.session,
                rj_test_with(use_handle(loan, RJ_REQUEST_CHANGE_MESSAGE_INVISIBLETIME),
                             "invisibleTime=%" PRIu64, invisible_ms),
                (struct call){.answered = on_renewed, .subject = loan, .number = invisible_ms});
}

/* One of the latest loans, or NULL. */
static struct loan *take_in_hand(void)
{
    while (popper.in_hand.count > 0) {
        size_t at = popper.in_hand.count - 1 - any_size(popper.in_hand.count);
        struct loan *loan = popper.in_hand.items[at];
        RJ_ARRAY_CLOSE(&popper.in_hand, at, 1);
        if (loan->usable && loan->message->queue->topic->open) {
            return loan;
        }
    }
    return NULL;
}

static void renew_a_closed_lease(void)
{
    struct loan *loan = popper.by_id.items[below(popper.by_id.count)];
    if (loan != NULL && loan->closed_at != 0 && leases_hold(loan)) {
        renew(loan);
    }
}

static void act(void)
{
    struct queue *queue = model_any_queue();
    if (session_is_full(&popper.session)) {
        return;
    }
    if (queue != NULL && queue->topic->popped && one_in(2)) {
        pop(queue->topic, one_in(2) ? queue->number : -1, 1 + any_size(32),
            one_in(4) ? below(500) : 0);
    } else if (popper.by_id.count > 0 && one_in(8)) {
        renew_a_closed_lease();
    }
    struct loan *loan = NULL;
    for (uint64_t count = below(8);
         count > 0 && !session_is_full(&popper.session) && (loan = take_in_hand()) != NULL;
         count--) {
        (one_in(5) ? renew : ack)(loan);
    }
}

static bool awaits_a_message(const struct queue *queue)
{
    bool drops = world.broker->store_settings.when_full == RJ_FULL_DROP_OLDEST;
    for (size_t i = 0; i < queue->places.count; i++) {
        struct message *message = queue->places.items[i].message;
        if (!loan_of(message)->ack_tried && !message->damaged && !drops) {
            narrate("message %u is yet to be lent", message->id);
            return true;
        }
    }
    return false;
}

/* Every message that it has not acknowledged comes again. */
static bool finish(void)
{
    for (struct queue *queue; (queue = model_tour(&popper.tour)) != NULL; popper.tour.at++) {
        if (!session_is_idle(&popper.session)) {
            return false;
        }
        for (struct loan *loan;
             !session_is_full(&popper.session) && (loan = take_in_hand()) != NULL;) {
            ack(loan);
        }
        if (!session_is_idle(&popper.session)) {
            return false;
        }
        if (queue->topic->popped && (!popper.found_none || awaits_a_message(queue))) {
            pop(queue->topic, queue->number, 32, popper.found_none ? 1000 : 0);
            return false;
        }
        popper.found_none = false;
    }
    return true;
}

const struct client rocketmq_popper = {"the popper", begin, act, NULL, finish};

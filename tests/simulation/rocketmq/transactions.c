/* Sends halves, decides them at once, when asked or never, tries to overturn outcomes, and resumes
 * the transactions that the broker has abandoned. */
#include "dataplane/rocketmq/produce/transactions.h"
#include "codec/rocketmq/offset_id.h"
#include "codec/rocketmq/pull.h"
#include "tests/simulation/inside.h"
#include "tests/simulation/rocketmq/session.h"

#define GROUP "bank"

struct transaction {
    struct message *message;
    bool commits;  /* It never changes its mind. */
    bool hesitant; /* It answers few checks. */
    struct {
        struct half **items; /* A resumption adds one. */
        size_t count;
        size_t capacity;
    } halves;
};

struct half {
    struct transaction *transaction;
    uint64_t id;
    uint64_t position;
    unsigned outcomes_in_doubt;
    unsigned ended_in_run; /* 0 until the broker has confirmed its end. */
    bool decided;          /* By this client, rather than abandoned. */
};

/* A message of the topic of abandoned transactions. */
struct remnant {
    const struct message *message;
    char id[RJ_OFFSET_ID_MAX_BYTES + 1];
    bool resumed;
};

static struct {
    struct session session;
    unsigned joined_after_losses; /* Plus one. */
    struct {
        struct transaction **items;
        size_t count;
        size_t capacity;
    } by_id;
    struct {
        struct half **items;
        size_t count;
        size_t capacity;
    } halves;
    struct {
        struct remnant **items;
        size_t count;
        size_t capacity;
    } remnants;
    uint64_t abandoned[RJ_LANES]; /* As far as it has been told. */
    uint64_t remnants_read[RJ_LANES];
    size_t finished;
} bank;

static struct half *add_half(struct transaction *transaction, uint64_t id, uint64_t position)
{
    for (size_t i = 0; i < transaction->halves.count; i++) {
        if (transaction->halves.items[i]->position == position) {
            return transaction->halves.items[i];
        }
    }
    struct half *half = allocate(sizeof *half);
    *half = (struct half){.transaction = transaction, .id = id, .position = position};
    PUSH(&transaction->halves, half);
    PUSH(&bank.halves, half);
    return half;
}

static uint64_t remnants_key(const struct half *half)
{
    return rj_key_in_lane(inside_topic_id(RJ_ABANDONED_TOPIC), half->id % RJ_LANES);
}

static void note_abandoned(const struct half *half)
{
    const struct rj_queue *queue = inside_queue(remnants_key(half));
    expect(++bank.abandoned[half->id % RJ_LANES] <= (queue != NULL ? queue->max_offset : 0),
           "the half of message %u is neither undecided nor abandoned",
           half->transaction->message->id);
}

static void on_ended(const struct call *call, const struct rj_command *reply)
{
    struct half *half = call->subject;
    struct message *message = half->transaction->message;
    if (reply == NULL) {
        return;
    }
    half->outcomes_in_doubt--;
    if (reply->code == RJ_REPLY_SERVICE_NOT_AVAILABLE || !message->queue->topic->open) {
        return;
    }
    expect(reply->code != RJ_REPLY_ILLEGAL_OPERATION ||
               (half->transaction->commits && !half->decided),
           "the outcome of message %u has turned", message->id);
    if (succeeded(reply) && half->transaction->commits) {
        message->fate = OWED;
    }
    if (half->ended_in_run == 0 && succeeded(reply)) {
        ++*(half->transaction->commits ? &tally.transactions_committed
                                       : &tally.transactions_rolled_back);
    } else if (half->ended_in_run == 0 && half->outcomes_in_doubt == 0) {
        note_abandoned(half); /* Otherwise it may have been decided, and forgotten since. */
    }
    half->decided |= succeeded(reply);
    half->ended_in_run = half->ended_in_run != 0 ? half->ended_in_run : world.now.run;
}

static struct rj_test_request ending(const struct half *half, bool commits)
{
    return rj_test_request(RJ_REQUEST_END_TRANSACTION,
                           "producerGroup=" GROUP " tranStateTableOffset=%" PRIu64
                           " commitLogOffset=%" PRIu64 " commitOrRollback=%d",
                           half->id, half->position,
                           commits ? RJ_SYS_FLAG_COMMITTED : RJ_SYS_FLAG_ROLLED_BACK);
}

static void decide(struct half *half)
{
    struct transaction *transaction = half->transaction;
    if (session_is_full(&bank.session)) {
        return;
    }
    if (transaction->commits && transaction->message->fate == BARRED) {
        transaction->message->fate = IN_DOUBT;
    }
    half->outcomes_in_doubt++;
    session_ask(&bank.session, ending(half, transaction->commits),
                (struct call){.answered = on_ended, .subject = half});
}

static void on_contradicted(const struct call *call, const struct rj_command *reply)
{
    const struct message *message = call->subject;
    expect(!succeeded(reply) || !message->queue->topic->open,
           "the outcome of message %u is overturned", message->id);
}

static void contradict(const struct half *half)
{
    session_ask(&bank.session, ending(half, !half->transaction->commits),
                (struct call){.answered = on_contradicted, .subject = half->transaction->message});
}

static void on_check(const struct rj_command *request)
{
    if (request->code != RJ_REQUEST_CHECK_TRANSACTION_STATE) {
        return;
    }
    struct rj_slice rest = rj_command_body(request);
    const struct message *message = model_identify(take_record(&rest, NULL).body);
    struct transaction *transaction = bank.by_id.items[message->id];
    struct half *half =
        add_half(transaction, (uint64_t)rj_test_number(request, "tranStateTableOffset"),
                 (uint64_t)rj_test_number(request, "commitLogOffset"));
    expect(half->ended_in_run == 0 || half->ended_in_run == world.now.run,
           "the transaction of message %u is undecided again", message->id);
    tally.transactions_checked++;
    if (!transaction->hesitant || one_in(4)) {
        decide(half);
    }
}

static void on_half_sent(const struct call *call, const struct rj_command *reply)
{
    struct transaction *transaction = call->subject;
    if (note_send_reply(transaction->message, reply)) {
        struct half *half = add_half(transaction, (uint64_t)rj_test_number(reply, "queueOffset"),
                                     position_in(reply));
        if (!transaction->hesitant && one_in(2)) {
            decide(half);
        }
    }
}

static void send_half(struct queue *queue)
{
    struct transaction *transaction = allocate(sizeof *transaction);
    struct message *message = model_add_message(queue, world.max_body_bytes);
    message->deferred = true;
    message->fate = BARRED;
    transaction->message = message;
    transaction->commits = !one_in(3);
    transaction->hesitant = one_in(4);
    while (bank.by_id.count < message->id) {
        PUSH(&bank.by_id, NULL);
    }
    PUSH(&bank.by_id, transaction);
    session_ask(&bank.session, send_request(message, "TRAN_MSG\1true\2PGROUP\1" GROUP "\2"),
                (struct call){.answered = on_half_sent, .subject = transaction});
}

static void on_remnants(const struct call *call, const struct rj_command *reply)
{
    uint64_t *read_to = call->subject;
    if (reply == NULL || call->number != *read_to) {
        return;
    }
    struct rj_field_reader in = rj_field_reader_over(reply);
    *read_to = (uint64_t)rj_field_i64_or(&in, "nextBeginOffset", (int64_t)call->number);
    for (struct rj_slice rest = rj_command_body(reply); rest.len > 0;) {
        struct rj_placement place;
        struct remnant *remnant = allocate(sizeof *remnant);
        remnant->message = model_identify(take_record(&rest, &place).body);
        (void)rj_offset_id_encode((uint8_t *)remnant->id, &place.store_host, place.log_offset);
        PUSH(&bank.remnants, remnant);
    }
}

/* In the half's lane. If the store has no limit, a group that never moves on holds them. */
static void read_remnants(const struct half *half)
{
    unsigned lane = half->id % RJ_LANES;
    struct rj_test_request request =
        rj_java_pull(HOLDING_GROUP, RJ_ABANDONED_TOPIC, (int)rj_key_number(remnants_key(half)),
                     (int64_t)bank.remnants_read[lane], 0);
    if (world.broker->store_settings.max_bytes == 0 && lane % 2 == 0) {
        request = rj_test_with(request, "sysFlag=%d", RJ_PULL_HAS_SUBSCRIPTION | RJ_PULL_COMMIT);
    }
    session_ask(&bank.session, request,
                (struct call){.answered = on_remnants,
                              .subject = &bank.remnants_read[lane],
                              .number = bank.remnants_read[lane]});
}

static void on_resumed(const struct call *call, const struct rj_command *reply)
{
    struct remnant *remnant = call->subject;
    if (succeeded(reply)) {
        expect(!remnant->resumed, "the abandoned transaction %s is resumed twice", remnant->id);
        remnant->resumed = true;
        tally.transactions_resumed++;
    }
}

static void resume(struct remnant *remnant)
{
    session_ask(&bank.session,
                rj_test_request(RJ_REQUEST_RESUME_CHECK_HALF_MESSAGE, "msgId=%s", remnant->id),
                (struct call){.answered = on_resumed, .subject = remnant});
}

static void on_joined(const struct call *call, const struct rj_command *reply)
{
    (void)call;
    expect_usual(reply, NULL);
}

static void join(void)
{
    struct rj_test_request heartbeat = {
        .code = RJ_REQUEST_HEART_BEAT,
        .text = "{\"clientID\":\"c\",\"producerDataSet\":[{\"groupName\":\"" GROUP "\"}]}",
    };
    bank.joined_after_losses = bank.session.losses + 1;
    session_ask(&bank.session, heartbeat, (struct call){.answered = on_joined});
}

static void begin(void)
{
    memset(&bank, 0, sizeof bank);
    session_begin(&bank.session);
    bank.session.called = on_check;
}

static void act(void)
{
    struct queue *queue = model_any_queue();
    size_t count = bank.halves.count;
    struct half *half = count > 0 ? bank.halves.items[count - 1 - any_size(count)] : NULL;
    if (queue == NULL || session_is_full(&bank.session)) {
        return;
    }
    if (bank.joined_after_losses != bank.session.losses + 1 && one_in(2)) {
        join();
    } else if (half == NULL || one_in(2)) {
        send_half(queue);
    } else if (one_in(4)) {
        read_remnants(half);
    } else if (bank.remnants.count > 0 && one_in(3)) {
        struct remnant *remnant = bank.remnants.items[below(bank.remnants.count)];
        if (remnant->message->queue->topic->open) {
            resume(remnant);
        }
    } else if (half->decided && one_in(2)) {
        contradict(half);
    } else if (!half->transaction->hesitant) {
        decide(half);
    }
}

/* Every half that it knows of comes to an end, and checks tell it of the others. */
static bool finish(void)
{
    if (bank.joined_after_losses != bank.session.losses + 1) {
        join();
    }
    for (; bank.finished < bank.halves.count; bank.finished++) {
        struct half *half = bank.halves.items[bank.finished];
        if (half->ended_in_run == 0 && half->transaction->message->queue->topic->open) {
            if (session_is_idle(&bank.session)) {
                decide(half);
            }
            return false;
        }
    }
    return true;
}

const struct client rocketmq_transactions = {"the sender of transactions", begin, act, NULL,
                                             finish};

/* Sends plain messages, singly and in batches, many at a time. */
#include "codec/rocketmq/batch.h"
#include "tests/simulation/rocketmq/session.h"

#define MAX_BATCH 40

static struct {
    struct session session;
    const struct message *last[TOPIC_SLOTS][MAX_QUEUES]; /* On this connection. */
    unsigned losses;
    struct tour tour;
} producer;

static void begin(void)
{
    memset(&producer, 0, sizeof producer);
    session_begin(&producer.session);
}

static void on_sent(const struct call *call, const struct rj_command *reply)
{
    struct message *message = call->subject;
    if (note_send_reply(message, reply)) {
        message->position = position_in(reply);
        tally.batches += message->batch_count > 1;
        producer.tour.at += call->number;
    }
}

static struct message *next_message(struct queue *queue, uint64_t most_body_bytes)
{
    if (producer.losses != producer.session.losses) {
        producer.losses = producer.session.losses;
        memset((void *)producer.last, 0, sizeof producer.last);
    }
    struct message *message = model_add_message(queue, most_body_bytes);
    const struct message **last = &producer.last[queue->topic->slot][queue->number];
    message->follows = *last;
    *last = message;
    return message;
}

static void send_one(struct queue *queue, bool on_tour)
{
    struct message *message = next_message(queue, world.max_body_bytes);
    session_ask(&producer.session, send_request(message, ""),
                (struct call){.answered = on_sent, .subject = message, .number = on_tour});
}

static void send_batch(struct queue *queue)
{
    uint32_t count = 2 + (uint32_t)any_size(MAX_BATCH);
    struct rj_builder batch = rj_builder_growing();
    for (uint32_t i = 0; i < count; i++) {
        struct message *message = next_message(queue, 1 + world.max_body_bytes / 2 / count);
        message->batch_index = i;
        message->batch_count = count;
        rj_batch_append(&batch, &(struct rj_batch_entry){.body = model_body(message)});
    }
    struct message *first = model.messages.items[model.messages.count - count];
    struct rj_test_request request = rj_test_with(send_request(first, ""), "m=true");
    request.code = RJ_REQUEST_SEND_BATCH_MESSAGE;
    request.body = rj_builder_slice(&batch);
    session_ask(&producer.session, request, (struct call){.answered = on_sent, .subject = first});
    rj_builder_fini(&batch);
}

static void act(void)
{
    struct queue *queue = model_any_queue();
    if (queue == NULL || session_is_full(&producer.session)) {
        return;
    }
    if (one_in(4)) {
        send_batch(queue);
    } else {
        send_one(queue, false);
    }
}

/* Service resumes: once nothing unread fills the store, every queue takes a message again. */
static bool finish(void)
{
    struct queue *queue = world.all_delivered ? model_tour(&producer.tour) : NULL;
    if (queue != NULL && session_is_idle(&producer.session)) {
        send_one(queue, true);
    }
    return queue == NULL;
}

const struct client rocketmq_producer = {"the producer", begin, act, NULL, finish};

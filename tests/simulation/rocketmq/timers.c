/* Sends messages with a delay level or a delay of their own, and recalls some. */
#include <stdio.h>

#include "tests/simulation/rocketmq/session.h"

struct timer {
    struct message *message;
    struct rj_slice handle;
    unsigned recalls_in_doubt;
};

static struct {
    struct session session;
    struct {
        struct timer **items;
        size_t count;
        size_t capacity;
    } recallable;
} timers;

static void begin(void)
{
    memset(&timers, 0, sizeof timers);
    session_begin(&timers.session);
}

static void on_set(const struct call *call, const struct rj_command *reply)
{
    struct message *message = call->subject;
    if (!note_send_reply(message, reply)) {
        return;
    }
    message->fate = OWED;
    struct rj_slice handle = rj_command_find(reply, RJ_LITERAL("recallHandle"));
    if (handle.len > 0) {
        struct timer *timer = allocate(sizeof *timer + handle.len);
        timer->message = message;
        timer->handle = rj_slice_of(memcpy(timer + 1, handle.data, handle.len), handle.len);
        PUSH(&timers.recallable, timer);
    }
}

static void set_timer(struct queue *queue)
{
    const struct rj_broker_settings *settings = &world.broker->settings.broker;
    struct message *message = model_add_message(queue, world.max_body_bytes);
    message->deferred = true;
    char properties[64];
    if (one_in(3)) {
        unsigned level = (unsigned)below(settings->delay_level_count);
        message->delay_ms = settings->delay_levels_ms[level];
        (void)snprintf(properties, sizeof properties, "DELAY\1%u\2", level + 1);
    } else {
        message->delay_ms = 1 + (one_in(2) ? any_size : below)(world.max_delay_ms);
        (void)snprintf(properties, sizeof properties, "TIMER_DELAY_MS\1%" PRIu64 "\2",
                       message->delay_ms);
    }
    session_ask(&timers.session, send_request(message, properties),
                (struct call){.answered = on_set, .subject = message});
}

static void on_recalled(const struct call *call, const struct rj_command *reply)
{
    struct timer *timer = call->subject;
    struct message *message = timer->message;
    if (succeeded(reply)) {
        model_bar(message, "recalled");
        tally.recalls++;
    } else if (reply != NULL && --timer->recalls_in_doubt == 0 && message->fate == IN_DOUBT) {
        message->fate = OWED;
    }
}

static void recall(struct timer *timer)
{
    struct message *message = timer->message;
    message->fate = message->fate == OWED ? IN_DOUBT : message->fate;
    timer->recalls_in_doubt++;
    session_ask(&timers.session,
                rj_test_request(RJ_REQUEST_RECALL_MESSAGE, "topic=%s recallHandle=%.*s",
                                message->queue->topic->name, RJ_SLICE_ARGS(timer->handle)),
                (struct call){.answered = on_recalled, .subject = timer});
}

static void act(void)
{
    struct queue *queue = model_any_queue();
    size_t count = timers.recallable.count;
    if (queue == NULL || session_is_full(&timers.session)) {
        return;
    }
    if (count > 0 && one_in(3)) {
        recall(timers.recallable.items[count - 1 - any_size(count)]);
    } else {
        set_timer(queue);
    }
}

const struct client rocketmq_timers = {"the sender of timers", begin, act, NULL, NULL};

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "driver.h"

static const char *const starts[] = {"first", "last", "time", "offset", NULL};

static void record(struct actor *actor, const struct ramjet_received *message)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    json_t *properties = json_object();
    for (size_t i = 0; i < message->property_count; i++) {
        json_object_set_new(properties, message->properties[i].name,
                            json_string(message->properties[i].value));
    }
    json_t *delivery = json_pack(
        "{ss si sI so si so si ss sn ss sI sI sI}", "topic", message->topic, "queue",
        message->queue.id, "offset", (json_int_t)message->queue_offset, "body",
        to_base64(message->body, message->body_bytes), "flag", message->flag, "properties",
        properties, "retries", message->retries, "offset_id", message->offset_id, "stored_bytes",
        "store_host", message->queue.broker, "born_ms", (json_int_t)message->born_ms, "stored_ms",
        (json_int_t)message->stored_ms, "received_ms",
        (json_int_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
    pthread_mutex_lock(&actor->lock);
    json_array_append_new(actor->deliveries, delivery);
    pthread_cond_signal(&actor->changed);
    pthread_mutex_unlock(&actor->lock);
}

/* With the body in capitals. */
static void respond(struct actor *actor, const struct ramjet_received *message)
{
    struct ramjet_error error;
    char *body = strdup(message->body);
    for (char *at = body; *at != '\0'; at++) {
        *at = (char)toupper(*at);
    }
    if (ramjet_reply(actor->client, message, body, strlen(body), &error) != RAMJET_OK) {
        note(actor, "reply", error.text);
    }
    free(body);
}

/* Returns the message if it is the one that the scenario wants held. */
static struct ramjet_received *handle(struct actor *actor, struct ramjet_received *message)
{
    json_t *arguments = actor->arguments;
    const char *held = text_of(arguments, "holds");
    struct ramjet_error error;
    record(actor, message);
    if (strcmp(text_of(arguments, "op"), "responder") == 0) {
        respond(actor, message);
    }
    if (message->undecodable) {
        note(actor, "undecodable", message->topic);
    }
    if (held != NULL && strcmp(held, message->body) == 0) {
        return message;
    }
    if (message->retries >= number_of(json_object_get(arguments, "failures"), message->body)) {
        ramjet_ack(message);
    } else if (ramjet_retry(message, (int)number_of(arguments, "retry_level"), &error) !=
               RAMJET_OK) {
        note(actor, "retry", error.text);
        ramjet_received_free(message);
    }
    return NULL;
}

static void *poll_all(void *argument)
{
    struct actor *actor = argument;
    struct ramjet_received *held = NULL;
    for (;;) {
        struct ramjet_received *message = NULL;
        struct ramjet_error error;
        enum ramjet_status status = ramjet_poll(actor->consumer, -1, &message, &error);
        if (status == RAMJET_OK) {
            message = handle(actor, message);
            held = message != NULL ? message : held;
            continue;
        }
        note(actor, "poll", ramjet_status_text(status));
        if (status == RAMJET_END || status == RAMJET_ERR_CLOSED) {
            return held;
        }
    }
}

static json_t *begin_polling(struct actor *actor)
{
    if (actor->consumer == NULL) {
        return NULL;
    }
    pthread_create(&actor->poller, NULL, poll_all, actor);
    return json_null();
}

static struct ramjet_subscription subscription_of(json_t *arguments)
{
    const char *expression = text_of(arguments, "expression");
    bool sql = is_set(arguments, "sql");
    return (struct ramjet_subscription){text_of(arguments, "topic"), sql ? NULL : expression,
                                        sql ? expression : NULL};
}

json_t *start_consumer(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    struct ramjet_subscription subscription = subscription_of(arguments);
    json_int_t max_retries = number_of(arguments, "max_retries");
    struct ramjet_consumer_options options = {
        .group = text_of(arguments, "group"),
        .subscriptions = &subscription,
        .subscription_count = 1,
        .from = choice_of(arguments, "start", starts),
        .position = number_of(arguments, "position"),
        .commit_interval_ms = (int)number_of(arguments, "commit_interval_ms"),
        .max_retries = max_retries > 0 ? (int)max_retries : 0,
        .prefetch_bytes = (size_t)number_of(arguments, "prefetch_bytes"),
    };
    actor->consumer = ramjet_consumer_open(actor->client, &options, error);
    return begin_polling(actor);
}

json_t *start_reader(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    struct ramjet_queue queue = {NULL, (int32_t)number_of(arguments, "queue")};
    struct ramjet_reader_options options = {
        .subscription = subscription_of(arguments),
        .queue = json_object_get(arguments, "queue") != NULL ? &queue : NULL,
        .from = choice_of(arguments, "start", starts),
        .position = number_of(arguments, "position"),
        .stop_at_end = is_set(arguments, "stop_at_end"),
        .prefetch_bytes = (size_t)number_of(arguments, "prefetch_bytes"),
    };
    actor->consumer = ramjet_reader_open(actor->client, &options, error);
    return begin_polling(actor);
}

/* A held message outlives its consumer, and acknowledging it then must not count. */
void stop_consumer(struct actor *actor)
{
    if (actor->consumer != NULL) {
        void *held = NULL;
        ramjet_consumer_stop(actor->consumer);
        pthread_join(actor->poller, &held);
        (void)ramjet_consumer_close(actor->consumer, NULL);
        actor->consumer = NULL;
        ramjet_ack(held);
    }
}

json_t *take(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    (void)error;
    struct timespec until;
    (void)clock_gettime(CLOCK_REALTIME, &until);
    long nanos = until.tv_nsec + (long)number_of(arguments, "millis") * 1000000;
    until = (struct timespec){until.tv_sec + nanos / 1000000000, nanos % 1000000000};
    pthread_mutex_lock(&actor->lock);
    while (json_array_size(actor->deliveries) == 0 &&
           pthread_cond_timedwait(&actor->changed, &actor->lock, &until) == 0) {
    }
    json_t *deliveries = actor->deliveries;
    actor->deliveries = json_array();
    pthread_mutex_unlock(&actor->lock);
    return deliveries;
}

json_t *commit(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    (void)arguments;
    return ramjet_commit(actor->consumer, error) == RAMJET_OK ? json_null() : NULL;
}

json_t *count_queues(struct actor *actor, json_t *arguments, struct ramjet_error *error)
{
    (void)error;
    return json_integer(
        (json_int_t)ramjet_consumer_queue_count(actor->consumer, text_of(arguments, "topic")));
}

/* The driver for libramjet. It speaks the protocol of support/driver.py on its standard input and
 * output, so one process is one session. */
#pragma once
#include <jansson.h>
#include <pthread.h>
#include <ramjet.h>

/* A producer or a consumer, each with a client of its own. */
struct actor {
    char *name;
    json_t *arguments; /* Those that started it. */
    struct ramjet_client *client;
    struct ramjet_consumer *consumer;
    pthread_t poller;
    struct flood *flood;
    struct actor *next;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    json_t *deliveries;
    json_t *seen; /* How often each hook has run, by what it saw. */
};

/* Returns the result, or NULL with an error. */
typedef json_t *operation_fn(struct actor *actor, json_t *arguments, struct ramjet_error *error);

operation_fn send_messages, request, start_flood, stop_flood, get_route;
operation_fn start_consumer, start_reader, take, commit, count_queues;

void stop_consumer(struct actor *actor);
void note(struct actor *actor, const char *hook, const char *what);

/* Each gives zero or NULL for a member that is absent. */
const char *text_of(json_t *object, const char *name);
json_int_t number_of(json_t *object, const char *name);
bool is_set(json_t *object, const char *name);
/* The place of the member's value in `words`, which ends at NULL. */
int choice_of(json_t *object, const char *name, const char *const *words);

json_t *to_base64(const void *data, size_t bytes);
/* Release it with free(). */
void *from_base64(const char *text, size_t *bytes);

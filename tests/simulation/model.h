/* What clients have asked for and been told about messages, and so what the broker owes them.
 * It knows no protocol. Each call checks what it is told against all that came before. */
#pragma once
#include "tests/simulation/world.h"

#define TOPIC_SLOTS 3
#define MAX_QUEUES 3
#define MIN_BODY_BYTES 8

struct message {
    uint32_t id;
    uint32_t body_bytes;
    struct queue *queue;
    struct moment sent;
    enum fate {
        IN_DOUBT, /* It may come, once. */
        OWED,     /* It must. */
        BARRED    /* It must not. */
    } fate;
    uint64_t offset;       /* RJ_NEVER until a client learns it. */
    uint64_t least_offset; /* The queue's end when it was sent. */
    uint64_t position;     /* In the log, if a client has learnt it. */
    bool after_log_failure;
    bool damaged;
    bool reported; /* As lost. */

    /* The sender may set these. */
    bool deferred; /* It joins its queue later than it is stored. */
    uint64_t delay_ms;
    const struct message *follows; /* If that is in the queue, this one is after it. */
    uint32_t batch_index;          /* A batch's messages have consecutive ids. */
    uint32_t batch_count;
    bool shares_entry; /* Its batch is one entry in the log, and each position is one more. */
};

struct bounds {
    uint64_t first;
    uint64_t end;
};

struct queue {
    struct topic *topic;
    int number;
    struct bounds known; /* Neither may ever be lower. */
    uint64_t released;   /* The furthest that the group which holds it has tried to commit. */
    unsigned bounded_in; /* No message that was sent before this run lies past `bound`. */
    uint64_t bound;
    struct {
        struct place {
            uint64_t offset;
            struct message *message;
        } * items; /* By offset. */
        size_t count;
        size_t capacity;
    } places;
};

struct topic {
    char name[8];
    unsigned slot;
    bool open;   /* Clients use it, and the broker's promises hold. */
    bool held;   /* HOLDING_GROUP has an offset in each queue before its first message. */
    bool popped; /* So has POPPING_GROUP. */
    int queue_count;
    struct queue queues[MAX_QUEUES];
};

#define HOLDING_GROUP "holders"
#define POPPING_GROUP "poppers"
#define PASSING_GROUP "passers" /* It commits nothing. */

struct model {
    struct topic *topics[TOPIC_SLOTS]; /* The latest of each name, or NULL. */
    struct {
        struct message **items; /* By id. */
        size_t count;
        size_t capacity;
    } messages;
};

extern struct model model;

/* It takes the slot's name, and is not yet open. */
struct topic *model_add_topic(unsigned slot);
/* A queue of an open topic, or now and then NULL. */
struct queue *model_any_queue(void);

/* Walks over the open topics' queues once in each pass. It starts zeroed. */
struct tour {
    unsigned pass;
    unsigned at; /* The user adds one to go on. */
};

/* NULL at the end. */
struct queue *model_tour(struct tour *tour);

struct message *model_add_message(struct queue *queue, uint64_t most_body_bytes);
/* The sender tries once more, in a way that must not store it twice. */
void model_send_again(struct message *message);
/* Valid until the next call. */
struct rj_slice model_body(const struct message *message);
/* The message with exactly that body. */
struct message *model_identify(struct rj_slice body);

/* The broker says that it has stored the message, at `offset` unless it is deferred. */
void model_acknowledge(struct message *message, uint64_t offset);
/* The broker says that it will never deliver it. */
void model_bar(struct message *message, const char *why);
/* A consumer is handed a message, which the broker says it stored at `stored_ms`. */
struct message *model_see(struct queue *queue, uint64_t offset, struct rj_slice body,
                          uint64_t stored_ms);
/* A consumer is led past these offsets. */
void model_pass_over(struct queue *queue, struct bounds range);
/* The broker tells its operator that damage has taken these. */
void model_report_loss(struct queue *queue, struct bounds range);
/* The broker gives the queue's bounds, which were `known` when it was asked. */
void model_learn_bounds(struct queue *queue, struct bounds known, struct bounds told);

/* Once every queue has been read to its end: one that is owed and has not come, or NULL. */
const struct message *model_find_missing(void);

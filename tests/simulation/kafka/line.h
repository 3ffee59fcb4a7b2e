/* A connection in Kafka's protocol that carries one kind of request, answered in order. */
#pragma once
#include "codec/kafka/batch.h"
#include "codec/kafka/frame.h"
#include "tests/simulation/client.h"
#include "tests/simulation/model.h"
#include "tests/simulation/network.h"

#define LINE_MAX_CALLS 16

struct line_call {
    struct rj_kafka_header header;
    /* These three are the caller's. */
    void *subject;
    uint64_t number;
    struct bounds known;
};

/* `body` is NULL if the connection ends first. The request may then still take effect. */
typedef void line_answered_fn(const struct line_call *call, const struct rj_slice *body);

struct line {
    struct connection connection;
    line_answered_fn *answered;
    struct line_call calls[LINE_MAX_CALLS];
    unsigned sent;
    unsigned ended;
    struct rj_kafka_writer writer;
    size_t frame_at;
};

void line_begin(struct line *line, line_answered_fn *answered);
/* Whether the store or the replica group gives that error when it cannot serve for now. */
bool line_is_refusal(int16_t error);
bool line_is_full(const struct line *line);
/* It is not full. Put the request's structs, and then call line_send. */
struct rj_kafka_writer *line_ask(struct line *line, int16_t key, int16_t version,
                                 struct line_call call);
void line_send(struct line *line);

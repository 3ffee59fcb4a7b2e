/* Writes a client's requests, unsigned ones in the very bytes that the Java 5.5.1 client would
 * send. asks.h says what goes into the common ones. */
#pragma once
#include "codec/rocketmq/signature.h"

/* Leaves room in a command for the fields of a signature. */
#define RJ_REQUEST_MAX_FIELDS (RJ_COMMAND_MAX_FIELDS - 2)

/* A field whose value is `text`; or if that is NULL, `bytes`; or if that has no data, `number`. A
 * list ends at a NULL name. */
struct rj_request_field {
    const char *name;
    const char *text;
    int64_t number;
    struct rj_slice bytes;
};

/* A request before it is written. All that it points to is borrowed. */
struct rj_ask {
    int32_t code;
    bool oneway;
    struct rj_slice body;
    struct rj_request_field fields[RJ_REQUEST_MAX_FIELDS + 1];
};

/* How one client writes all its requests. */
struct rj_voice {
    enum rj_encoding encoding; /* A code that a binary header cannot hold is sent in JSON. */
    enum rj_language language;
    const struct rj_credentials *credentials; /* Borrowed; NULL to sign nothing. */
};

/* Copies the list, which may be NULL and has at most RJ_REQUEST_MAX_FIELDS. */
void rj_ask_init(struct rj_ask *ask, int32_t code, const struct rj_request_field *fields);

/* The field of that name, which must be there. */
struct rj_request_field *rj_ask_field(struct rj_ask *ask, const char *name);

/* Adds a frame up to its body, which the caller sends after it. Errors stay in `out`. With
 * credentials it returns the mark for rj_signature_fill, and otherwise 0. A body that has a length
 * but no data yet leaves that call to the caller. */
size_t rj_ask_encode(struct rj_builder *out, const struct rj_voice *voice, const struct rj_ask *ask,
                     int32_t opaque);

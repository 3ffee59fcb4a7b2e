/* Reads a Remoting request's fields and sets its reply. Whatever returns a verdict returns RJ_DONE,
 * for a step to return, and does not need the request's frame.
 * Thread: the station's. */
#pragma once
#include "codec/rocketmq/encoder.h"
#include "codec/rocketmq/fields.h"
#include "dataplane/core/request.h"

/* The text of a field of the request; empty if it has none. */
static inline struct rj_slice rj_request_field(const struct rj_request *req, const char *name)
{
    return rj_command_find(&req->command, rj_slice_of_text(name));
}

/* Builds in `at->text`; add fields and a body as encoder.h shows. */
struct rj_encoder rj_reply_begin(struct rj_station *at, const struct rj_request *req, int32_t code);
enum rj_verdict rj_reply_end(struct rj_station *at, struct rj_request *req, struct rj_encoder *enc);

enum rj_verdict rj_reply_success(struct rj_station *at, struct rj_request *req);
enum rj_verdict rj_reply_number(struct rj_station *at, struct rj_request *req, const char *name,
                                int64_t value);

RJ_PRINTF(4, 5)
enum rj_verdict rj_refuse(struct rj_station *at, struct rj_request *req, int32_t code,
                          const char *format, ...);
/* Names the first field that `in` could not read. */
enum rj_verdict rj_refuse_field(struct rj_station *at, struct rj_request *req,
                                const struct rj_field_reader *in);

/* For any result of the store but RJ_OK: RJ_RETRY for RJ_ERR_WAIT, and otherwise a refusal with the
 * code after which every client tries another broker. */
enum rj_verdict rj_wait_or_refuse(struct rj_station *at, struct rj_request *req, enum rj_err err);

/* The step after an append whose reply says no more than whether it was stored. */
enum rj_verdict rj_reply_appended(struct rj_station *at, struct rj_request *req);

/* Reads a Kafka request and answers it. Thread: the station's. */
#pragma once
#include "dataplane/core/request.h"

/* In place of the rights that a response can list. */
#define RJ_KAFKA_UNKNOWN_OPERATIONS INT32_MIN

/* Reads the body into `struct rj_kafka_NAME`, which borrows from the frame for this step. False
 * when it is malformed, and then the verdict is RJ_DONE. */
#define RJ_KAFKA_REQUEST(req, name, out) \
    rj_kafka_request(req, &rj_kafka_##name##_layout, RJ_KAFKA_AS(name, out))
RJ_MUST_USE bool rj_kafka_request(struct rj_request *req, const struct rj_kafka_layout *layout,
                                  void *out);

/* Starts the response in the station's text. Put its structs, and end it in the same step. */
void rj_kafka_reply_begin(struct rj_station *at, const struct rj_request *req,
                          struct rj_kafka_writer *writer);
enum rj_verdict rj_kafka_reply_end(struct rj_station *at, struct rj_request *req,
                                   struct rj_kafka_writer *writer);

/* Ends the connection with no response, as Kafka does, and logs the client, the API and why. */
RJ_PRINTF(2, 3) enum rj_verdict rj_kafka_close(struct rj_request *req, const char *format, ...);

/* What surrounds each of Kafka's requests and responses: its size and its header. */
#pragma once
#include "codec/base/cursor.h"
#include "codec/kafka/codes.h"
#include "codec/kafka/messages.h"

/* Kafka's own default. */
#define RJ_KAFKA_MAX_FRAME_BYTES (100 * RJ_MIB)

/* A request's header. It holds no pointers, so it stays valid when the frame moves. */
struct rj_kafka_header {
    int32_t correlation_id;
    uint32_t body_at;
    int16_t key;
    struct rj_kafka_dialect dialect;
};

/* The size of the frame that `stream` starts with. RJ_ERR_TRUNCATED asks for more of it. */
RJ_MUST_USE enum rj_err rj_kafka_frame_bytes(struct rj_slice stream, size_t *bytes);

/* An unknown key counts as classic. */
struct rj_kafka_dialect rj_kafka_dialect_of(int16_t key, int16_t version);
/* The API's constant, or "UNKNOWN". */
const char *rj_kafka_api_name(int16_t key);

RJ_MUST_USE enum rj_err rj_kafka_header_decode(struct rj_slice frame, struct rj_kafka_header *out);
/* Of a frame whose header has been decoded. */
struct rj_slice rj_kafka_client_id(struct rj_slice frame);

/* Each starts a frame at the end of `out`, for whose body it sets up `writer`. */
void rj_kafka_begin_request(struct rj_kafka_writer *writer, struct rj_builder *out,
                            const struct rj_kafka_header *header, struct rj_slice client_id);
void rj_kafka_begin_response(struct rj_kafka_writer *writer, struct rj_builder *out,
                             const struct rj_kafka_header *request);
/* Ends the frame that starts at `frame_at`, with `gap_bytes` for the writer's gaps. */
RJ_MUST_USE enum rj_err rj_kafka_end_frame(struct rj_kafka_writer *writer, size_t frame_at,
                                           size_t gap_bytes);

/* For clients: the body of the response to `request`, if `frame` is that. */
RJ_MUST_USE enum rj_err rj_kafka_response_body(struct rj_slice frame,
                                               const struct rj_kafka_header *request,
                                               struct rj_slice *body);

void rj_kafka_skip_tags(struct rj_cursor *cur);

/* Logs a connection in by SASL: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. It owns the peer's session.
 * Thread: the I/O role, for these two. */
#pragma once
#include "dataplane/core/request.h"

/* After version 0 of the handshake, tokens come as frames with no header. If the request is one,
 * this makes up its header and returns true. */
bool rj_kafka_decode_bare_token(struct rj_request *req);

void rj_kafka_end_session(struct rj_peer *peer);

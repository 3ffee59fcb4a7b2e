/* Input that a layer makes of other input, such as plaintext. It keeps the receive buffer that it
 * came from, so that running out of those still slows the senders. Thread: the I/O core. */
#pragma once
#include "dataplane/net/transport.h"

/* An input of no bytes yet, with room for `room_bytes`, overdrawn from `pool`. It holds `source`,
 * which may be NULL, once more until it is released itself. NULL when the system has no memory. */
struct rj_input *rj_input_derive(struct rj_pool *pool, size_t room_bytes, struct rj_input *source);

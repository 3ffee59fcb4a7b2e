/* TLS as a transport that lies on others, so that it serves every protocol on either network path.
 * Thread: one I/O core.
 *
 * It has `adopt`, `reject`, `pause`, `resume`, `flush`, `close`, `step`, `prepare_sleep` and
 * `destroy`; listening is left to the transport below, whose events must go on to each stream's
 * `events`. This one raises its own there too. Output stays in a
 * stream until its ciphertext has left, so back-pressure works as it does without TLS. */
#pragma once
#include "dataplane/net/transport.h"

struct rj_tls_identity;

enum rj_tls_mode {
    RJ_TLS_OFF,
    RJ_TLS_OPTIONAL, /* A connection's first byte tells whether it is TLS. */
    RJ_TLS_REQUIRED
};

/* What lies below on one listener. */
struct rj_tls_listener {
    struct rj_transport *transport;
    enum rj_tls_mode mode;
};

/* `listeners` is indexed by rj_incoming's `listener`. It, `identity` and `pool`, which gives the
 * ciphertext its memory, are borrowed. `input_bytes` is the size of the receive buffers below. */
RJ_MUST_USE enum rj_err rj_tls_layer_create(struct rj_tls_identity *identity,
                                            const struct rj_tls_listener *listeners,
                                            struct rj_pool *pool, uint64_t input_bytes,
                                            struct rj_transport **out);

/* Lets go at once of the streams that are closed and have yet to send their last record. */
void rj_tls_layer_cut(struct rj_transport *transport);

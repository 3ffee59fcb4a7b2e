/* Loads the files that the `tls` keys name, and again on each reload. Failures are reported. */
#pragma once
#include "control/config/live.h"
#include "dataplane/tls/identity.h"

/* Leaves `*out` NULL when there is no certificate. */
RJ_MUST_USE enum rj_err rj_tls_load(const struct rj_config *config, struct rj_tls_identity **out);

struct rj_tls_renewal {
    struct rj_tls_identity *current; /* Borrowed. */
    struct rj_tls_identity *next;
};

/* Borrows `renewal`, whose `current` is set. */
struct rj_reloader rj_tls_reloader(struct rj_tls_renewal *renewal);

/* Reads the files that the `auth` keys name, and makes the first administrator's. Failures are
 * reported, and no report holds a secret. */
#pragma once
#include "control/config/live.h"

/* Reads the files that the operator has named, and changes nothing. */
RJ_MUST_USE enum rj_err rj_accounts_check(const struct rj_config *config);

/* The store's directory exists, and is this process's. If accounts are required and no file is
 * named, the one there is read, or else written with a random secret. */
RJ_MUST_USE enum rj_err rj_accounts_load(const struct rj_config *config,
                                         struct rj_access_settings *out);

/* Leaves the name empty if the broker is to register unsigned. */
RJ_MUST_USE enum rj_err rj_accounts_load_registration(const struct rj_config *config,
                                                      struct rj_credentials *out);

struct rj_admin_renewal {
    struct rj_access *access; /* Borrowed. */
    struct rj_access_settings next;
};

/* Borrows `renewal`, whose `access` is set, and reads the administrator's file on each reload. */
struct rj_reloader rj_accounts_reloader(struct rj_admin_renewal *renewal);

/* Who a caller is and what it may do, for every protocol and for the console. Processors use the
 * shorter forms in guard.h. Unless accounts are required, everything is allowed to anybody.
 * Thread: any online RCU reader. No call for a request takes a lock. */
#pragma once
#include "codec/base/address.h"
#include "dataplane/access/account.h"
#include "dataplane/access/permission.h"
#include "dataplane/access/throttle.h"

struct rj_access_settings {
    bool required;
    /* The super user who is not in the log, and whom no request can change. With an empty name
     * there is none. */
    char admin_name[RJ_ACCESS_KEY_MAX_BYTES + 1];
    struct rj_account_keys admin_keys;
};

struct rj_access;

/* Who asks. */
struct rj_caller {
    rj_login login;
    const struct rj_address *from;
    const char *request; /* For the log, such as a row's name. */
    uint64_t now_ns;
};

/* Borrows `catalog` and `cluster`, the name of the one resource of that kind. */
RJ_MUST_USE enum rj_err rj_access_create(const struct rj_access_settings *settings,
                                         const struct rj_catalog *catalog, const char *cluster,
                                         struct rj_access **out);
/* Accepts NULL. */
void rj_access_destroy(struct rj_access *access);

/* Takes the super user from `settings`, in place of the one before. Thread: one at a time. */
RJ_MUST_USE enum rj_err rj_access_set_admin(struct rj_access *access,
                                            const struct rj_access_settings *settings);

bool rj_access_is_required(const struct rj_access *access);

/* --- Accounts. A result is NULL, or valid until the reader's next quiet point. --- */

/* Finds a disabled one too. */
const struct rj_object *rj_access_find(const struct rj_access *access, struct rj_slice name);
const struct rj_object *rj_access_admin(const struct rj_access *access);
/* The account, as long as the login works. */
const struct rj_object *rj_access_account(const struct rj_access *access, rj_login login);
/* Whether they are of one account, even if it has had a new secret between them. */
bool rj_logins_share_account(rj_login one, rj_login other);

/* --- Logging in. A failure gives RJ_NOBODY, and has been logged and counted. After many, the right
 * secret fails too for a while, so a refusal must not show whether it was right. --- */

/* Takes under a microsecond, and compares in constant time. */
rj_login rj_access_log_in(struct rj_access *access, const struct rj_caller *caller,
                          struct rj_slice name, struct rj_slice password);

/* For other ways to prove a secret. `account` is what rj_access_find gave, which may be NULL. */
rj_login rj_access_admit(struct rj_access *access, const struct rj_caller *caller,
                         const struct rj_object *account, bool proven);

/* The same, for a connection that stays open after a failure. `history` is that connection's. */
rj_login rj_access_admit_on(struct rj_access *access, const struct rj_caller *caller,
                            struct rj_login_history *history, const struct rj_object *account,
                            bool proven);

/* Whether the caller has failed too often to be admitted to `account` now. */
bool rj_access_bars(struct rj_access *access, const struct rj_caller *caller,
                    struct rj_login_history *history, const struct rj_object *account);

struct rj_scram_account {
    uint8_t salt[RJ_SCRAM_SALT_BYTES];
    struct rj_scram_keys keys;
};

/* What a SCRAM exchange needs. A name that has no account gets a steady salt and keys that no proof
 * fits, so the exchange need not tell the two apart. Ask again for the final message, check the
 * proof against those keys, and then call rj_access_admit. */
struct rj_scram_account rj_access_scram(const struct rj_access *access, struct rj_slice name,
                                        enum rj_scram_hash hash);

/* --- Rights. For the cluster, `name` is ignored; otherwise an empty one asks for all of its kind.
 * A retry or dead-letter topic follows its group. --- */

/* Quietly, as for leaving names out of a list. */
bool rj_access_allows(const struct rj_access *access, const struct rj_caller *caller,
                      enum rj_resource resource, struct rj_slice name, unsigned actions);

/* For what clients use unasked, such as the topic of traces: whether the account has one of
 * `actions` on any topic at all, and no rule that names this one denies it Pub. */
bool rj_access_implies(const struct rj_access *access, const struct rj_caller *caller,
                       struct rj_slice topic, unsigned actions);

#define RJ_REFUSAL_BYTES 512

/* As rj_access_allows, but a refusal is logged and counted, and explained in `why`. */
bool rj_access_check(struct rj_access *access, const struct rj_caller *caller,
                     enum rj_resource resource, struct rj_slice name, unsigned actions,
                     char why[RJ_REFUSAL_BYTES]);

/* As rj_account_charge. A wait is logged and counted. */
uint64_t rj_access_charge(struct rj_access *access, const struct rj_caller *caller,
                          uint64_t messages, uint64_t bytes);

enum rj_refusal {
    RJ_REFUSAL_LOGIN,
    RJ_REFUSAL_RIGHTS,
    RJ_REFUSAL_RATE,
    RJ_REFUSAL_KINDS
};

/* Counts a refusal, and logs it unless there have just been many of its kind. */
void rj_access_note(struct rj_access *access, const struct rj_caller *caller, enum rj_refusal kind,
                    const char *why);

/* Any thread. */
void rj_access_collect(const struct rj_access *access, struct rj_sample_sink *sink);

/* An account as the catalog holds it: an object of kind RJ_ACCOUNT, whose text is its keys and then
 * its rules. The secret itself is not kept. No state, and any thread. */
#pragma once
#include "codec/rocketmq/signature.h"
#include "store/catalog/catalog.h"

#define RJ_SCRAM_SALT_BYTES 16
#define RJ_SCRAM_ITERATIONS 4096
#define RJ_SCRAM_MAX_KEY_BYTES 64

enum rj_scram_hash {
    RJ_SCRAM_SHA_256,
    RJ_SCRAM_SHA_512,
    RJ_SCRAM_HASHES
};

/* RFC 5802's StoredKey and ServerKey, each as long as the hash and padded with zeros. */
struct rj_scram_keys {
    uint8_t stored[RJ_SCRAM_MAX_KEY_BYTES];
    uint8_t server[RJ_SCRAM_MAX_KEY_BYTES];
};

/* All bytes, in the order in which they are stored. */
struct rj_account_keys {
    struct rj_signing_key signing;
    uint8_t salt[RJ_SCRAM_SALT_BYTES];
    struct rj_scram_keys scram[RJ_SCRAM_HASHES];
};

#define RJ_ACCOUNT_MAX_RULE_BYTES (RJ_MAX_OBJECT_TEXT_BYTES - sizeof(struct rj_account_keys))

/* Draws a new salt. It takes milliseconds, so not on a core of the data plane. */
RJ_MUST_USE enum rj_err rj_account_keys_derive(struct rj_slice secret, struct rj_account_keys *out);

/* False for an account whose text is too short to hold keys, which nobody can then use. */
RJ_MUST_USE bool rj_account_signing_key(const struct rj_object *account,
                                        struct rj_signing_key *out);
RJ_MUST_USE bool rj_account_keys(const struct rj_object *account, struct rj_account_keys *out);

static inline struct rj_slice rj_account_rules(const struct rj_object *account)
{
    return rj_slice_after(account->is.text,
                          rj_min(account->is.text.len, sizeof(struct rj_account_keys)));
}

/* Charges what the account publishes to its limits, and returns 0. If it is already a second's
 * worth ahead, this charges nothing and returns the nanoseconds until it no longer is. So a batch
 * of any size passes in its turn, and is paid for afterwards. It takes no lock. */
uint64_t rj_account_charge(const struct rj_object *account, uint64_t messages, uint64_t bytes,
                           uint64_t now_ns);

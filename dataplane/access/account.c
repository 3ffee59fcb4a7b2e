#include "dataplane/access/account.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

/* Meters count sixteenths of a nanosecond, so that rounding does not bend a high limit. */
#define TICKS_PER_NS 16
#define TICKS_PER_S (TICKS_PER_NS * RJ_NS_PER_S)
/* More than a frame can hold, and little enough that its cost cannot overflow. */
#define MAX_CHARGE (64 * RJ_MIB)

static bool derive_scram(const EVP_MD *hash, struct rj_slice secret, const uint8_t *salt,
                         struct rj_scram_keys *out)
{
    struct rj_slice client_label = RJ_LITERAL("Client Key");
    struct rj_slice server_label = RJ_LITERAL("Server Key");
    uint8_t salted[EVP_MAX_MD_SIZE];
    uint8_t client[EVP_MAX_MD_SIZE];
    int bytes = EVP_MD_get_size(hash);
    bool derived =
        PKCS5_PBKDF2_HMAC((const char *)secret.data, (int)secret.len, salt, RJ_SCRAM_SALT_BYTES,
                          RJ_SCRAM_ITERATIONS, hash, bytes, salted) == 1 &&
        HMAC(hash, salted, bytes, client_label.data, client_label.len, client, NULL) != NULL &&
        HMAC(hash, salted, bytes, server_label.data, server_label.len, out->server, NULL) != NULL &&
        EVP_Digest(client, (size_t)bytes, out->stored, NULL, hash, NULL) == 1;
    OPENSSL_cleanse(salted, sizeof salted);
    OPENSSL_cleanse(client, sizeof client);
    return derived;
}

enum rj_err rj_account_keys_derive(struct rj_slice secret, struct rj_account_keys *out)
{
    *out = (struct rj_account_keys){.signing = rj_signing_key_of(secret)};
    return RAND_bytes(out->salt, sizeof out->salt) == 1 &&
                   derive_scram(EVP_sha256(), secret, out->salt, &out->scram[RJ_SCRAM_SHA_256]) &&
                   derive_scram(EVP_sha512(), secret, out->salt, &out->scram[RJ_SCRAM_SHA_512])
               ? RJ_OK
               : RJ_ERR_SYSTEM;
}

static bool copy_keys(const struct rj_object *account, void *out, size_t bytes)
{
    bool is_whole = account->is.text.len >= sizeof(struct rj_account_keys);
    if (is_whole) {
        memcpy(out, account->is.text.data, bytes);
    }
    return is_whole;
}

bool rj_account_signing_key(const struct rj_object *account, struct rj_signing_key *out)
{
    return copy_keys(account, out, sizeof *out);
}

bool rj_account_keys(const struct rj_object *account, struct rj_account_keys *out)
{
    return copy_keys(account, out, sizeof *out);
}

/* A meter holds the time up to which its limit is spent. Nothing else is published through it, so
 * its accesses are relaxed. */
static uint64_t ticks_to_wait(const _Atomic uint64_t *meter, uint64_t now)
{
    uint64_t spent_until = atomic_load_explicit(meter, memory_order_relaxed);
    return spent_until >= now + TICKS_PER_S ? spent_until - now - TICKS_PER_S + 1 : 0;
}

static void spend(_Atomic uint64_t *meter, uint64_t amount, uint64_t per_s, uint64_t now)
{
    if (per_s == 0) {
        return;
    }
    uint64_t cost = rj_min(amount, MAX_CHARGE) * TICKS_PER_S / per_s;
    uint64_t seen = atomic_load_explicit(meter, memory_order_relaxed);
    while (!atomic_compare_exchange_weak_explicit(meter, &seen, rj_max(seen, now) + cost,
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
}

uint64_t rj_account_charge(const struct rj_object *account, uint64_t messages, uint64_t bytes,
                           uint64_t now_ns)
{
    const struct rj_account_settings *limits = &account->is.account;
    if (RJ_LIKELY(limits->messages_per_s == 0 && limits->bytes_per_s == 0)) {
        return 0;
    }
    /* Cores that pass this check together all pay, so what one takes early the next waits for. */
    _Atomic uint64_t *meters = ((struct rj_object *)account)->meters;
    uint64_t now = now_ns * TICKS_PER_NS;
    uint64_t wait = rj_max(ticks_to_wait(&meters[0], now), ticks_to_wait(&meters[1], now));
    if (wait == 0) {
        spend(&meters[0], messages, limits->messages_per_s, now);
        spend(&meters[1], bytes, limits->bytes_per_s, now);
    }
    return (wait + TICKS_PER_NS - 1) / TICKS_PER_NS;
}

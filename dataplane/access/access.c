#include "dataplane/access/access.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "codec/rocketmq/names.h"
#include "dataplane/access/rules.h"
#include "store/os/report.h"

/* A login is an account's id, above the low bits of the count of its secrets. */
#define SERIAL_BITS 24
#define ADMIN_ID (UINT64_MAX >> SERIAL_BITS)

/* In the log, for each kind of refusal. */
static const struct rj_allowance lines = {20, RJ_NS_PER_S};

/* One that has been replaced stays until the end, as only an operator's reload adds to the list. */
struct admin {
    struct admin *previous;
    struct rj_access_settings settings;
    struct rj_object *account;
};

struct rj_access {
    bool required;
    const struct rj_catalog *catalog;
    struct rj_slice cluster;
    struct admin *_Atomic admin;
    struct {
        RJ_CACHE_ALIGNED _Atomic uint64_t count;
        _Atomic uint64_t logged_until_ns;
    } refusals[RJ_REFUSAL_KINDS];
    struct rj_throttle throttle;
};

enum rj_err rj_access_set_admin(struct rj_access *access, const struct rj_access_settings *settings)
{
    struct admin *old = access->admin;
    if (old != NULL && strcmp(old->settings.admin_name, settings->admin_name) == 0 &&
        CRYPTO_memcmp(&old->settings.admin_keys.signing, &settings->admin_keys.signing,
                      sizeof(struct rj_signing_key)) == 0) {
        return RJ_OK;
    }
    struct admin *admin = malloc(sizeof *admin);
    struct rj_object *account = calloc(1, sizeof *account);
    if (admin == NULL || account == NULL) {
        free(admin);
        free(account);
        return RJ_ERR_NO_MEMORY;
    }
    *admin = (struct admin){old, *settings, account};
    account->id = ADMIN_ID;
    account->is = (struct rj_definition){
        .kind = RJ_ACCOUNT,
        .name = rj_slice_of_text(admin->settings.admin_name),
        .text = rj_slice_of(&admin->settings.admin_keys, sizeof settings->admin_keys),
        .account = {.is_super = true,
                    .secret_serial = old != NULL ? old->account->is.account.secret_serial + 1 : 0},
    };
    access->admin = admin;
    return RJ_OK;
}

enum rj_err rj_access_create(const struct rj_access_settings *settings,
                             const struct rj_catalog *catalog, const char *cluster,
                             struct rj_access **out)
{
    struct rj_access *access = aligned_alloc(RJ_CACHE_LINE_BYTES, sizeof *access);
    if (access == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memset(access, 0, sizeof *access);
    access->required = settings->required;
    access->catalog = catalog;
    access->cluster = rj_slice_of_text(cluster);
    if (settings->required &&
        RAND_bytes((uint8_t *)&access->throttle.seed, sizeof access->throttle.seed) != 1) {
        free(access);
        return RJ_ERR_SYSTEM;
    }
    if (rj_access_set_admin(access, settings) != RJ_OK) {
        free(access);
        return RJ_ERR_NO_MEMORY;
    }
    if (!settings->required && rj_counter_read(&catalog->counts[RJ_ACCOUNT]) > 0) {
        rj_report(RJ_WARNING, "the store has accounts, but auth.mode does not require them, so "
                              "whoever can reach a listener may do anything");
    }
    *out = access;
    return RJ_OK;
}

void rj_access_destroy(struct rj_access *access)
{
    for (struct admin *admin = NULL; access != NULL && (admin = access->admin) != NULL;) {
        access->admin = admin->previous;
        free(admin->account);
        OPENSSL_cleanse(admin, sizeof *admin);
        free(admin);
    }
    free(access);
}

bool rj_access_is_required(const struct rj_access *access)
{
    return access->required;
}

const struct rj_object *rj_access_admin(const struct rj_access *access)
{
    const struct admin *admin = access->admin;
    return admin->account->is.name.len > 0 ? admin->account : NULL;
}

const struct rj_object *rj_access_find(const struct rj_access *access, struct rj_slice name)
{
    const struct rj_object *admin = rj_access_admin(access);
    return admin != NULL && rj_slice_equal(name, admin->is.name)
               ? admin
               : rj_catalog_find(access->catalog, RJ_ACCOUNT, name);
}

static rj_login login_of(const struct rj_object *account)
{
    return account->id << SERIAL_BITS | account->is.account.secret_serial % (1U << SERIAL_BITS);
}

const struct rj_object *rj_access_account(const struct rj_access *access, rj_login login)
{
    uint64_t id = login >> SERIAL_BITS;
    const struct rj_object *account =
        id == ADMIN_ID ? rj_access_admin(access) : rj_catalog_get(access->catalog, id);
    return account != NULL && account->is.kind == RJ_ACCOUNT && !account->is.account.is_disabled &&
                   login_of(account) == login
               ? account
               : NULL;
}

bool rj_logins_share_account(rj_login one, rj_login other)
{
    return one >> SERIAL_BITS == other >> SERIAL_BITS;
}

static bool count_refusal(struct rj_access *access, enum rj_refusal kind, uint64_t now_ns)
{
    atomic_fetch_add_explicit(&access->refusals[kind].count, 1, memory_order_relaxed);
    return rj_allowance_take(lines, &access->refusals[kind].logged_until_ns, now_ns);
}

static void log_refusal(const struct rj_caller *caller, const struct rj_object *account,
                        const char *why)
{
    char address[RJ_ADDRESS_TEXT_BYTES];
    (void)rj_address_format(caller->from, address);
    if (account != NULL) {
        rj_report(RJ_WARNING, "refused %s from %s as \"%.*s\": %s", caller->request, address,
                  RJ_SLICE_ARGS(account->is.name), why);
    } else {
        rj_report(RJ_WARNING, "refused %s from %s: %s", caller->request, address, why);
    }
}

void rj_access_note(struct rj_access *access, const struct rj_caller *caller, enum rj_refusal kind,
                    const char *why)
{
    if (count_refusal(access, kind, caller->now_ns)) {
        log_refusal(caller, rj_access_account(access, caller->login), why);
    }
}

static struct rj_attempt attempt_of(const struct rj_caller *caller,
                                    struct rj_login_history *history,
                                    const struct rj_object *account)
{
    return (struct rj_attempt){caller->from, account != NULL ? account->id : 0, history,
                               caller->now_ns};
}

/* A connection that has shown the secret has nothing left to guess, and so cannot be shut out. */
static bool has_proven(const struct rj_login_history *history, const struct rj_object *account)
{
    return account != NULL && history != NULL && history->proven == login_of(account);
}

bool rj_access_bars(struct rj_access *access, const struct rj_caller *caller,
                    struct rj_login_history *history, const struct rj_object *account)
{
    struct rj_attempt attempt = attempt_of(caller, history, account);
    return !has_proven(history, account) && rj_throttle_bars(&access->throttle, &attempt);
}

rj_login rj_access_admit_on(struct rj_access *access, const struct rj_caller *caller,
                            struct rj_login_history *history, const struct rj_object *account,
                            bool proven)
{
    const char *why = NULL;
    if (RJ_UNLIKELY(rj_access_bars(access, caller, history, account))) {
        why = "too many logins have failed just before";
    } else if (RJ_UNLIKELY(account == NULL || !proven)) {
        struct rj_attempt attempt = attempt_of(caller, history, account);
        rj_throttle_note_failure(&access->throttle, &attempt);
        /* An unknown name stays out of the log: it may be a secret, typed in the wrong place. */
        why = account != NULL ? "the secret is wrong" : "no account has that name";
    } else if (RJ_UNLIKELY(account->is.account.is_disabled)) {
        why = "the account is disabled";
    } else {
        if (history != NULL && !has_proven(history, account)) {
            history->proven = login_of(account);
        }
        return login_of(account);
    }
    if (count_refusal(access, RJ_REFUSAL_LOGIN, caller->now_ns)) {
        log_refusal(caller, account, why);
    }
    return RJ_NOBODY;
}

rj_login rj_access_admit(struct rj_access *access, const struct rj_caller *caller,
                         const struct rj_object *account, bool proven)
{
    return rj_access_admit_on(access, caller, NULL, account, proven);
}

rj_login rj_access_log_in(struct rj_access *access, const struct rj_caller *caller,
                          struct rj_slice name, struct rj_slice password)
{
    const struct rj_object *account = rj_access_find(access, name);
    struct rj_signing_key expected = {0};
    bool proven = account != NULL && rj_account_signing_key(account, &expected);
    if (rj_secret_problem(password) != NULL) {
        return rj_access_admit(access, caller, account, false);
    }
    struct rj_signing_key given = rj_signing_key_of(password);
    proven &= CRYPTO_memcmp(&given, &expected, sizeof given) == 0;
    OPENSSL_cleanse(&given, sizeof given);
    return rj_access_admit(access, caller, account, proven);
}

struct rj_scram_account rj_access_scram(const struct rj_access *access, struct rj_slice name,
                                        enum rj_scram_hash hash)
{
    /* No proof hashes to the zeros that stand for the keys here. */
    struct rj_scram_account out = {0};
    uint8_t decoy[EVP_MAX_MD_SIZE] = {0};
    const struct admin *admin = access->admin;
    const struct rj_signing_key *key = &admin->settings.admin_keys.signing;
    (void)HMAC(EVP_sha256(), key, sizeof *key, name.data, name.len, decoy, NULL);
    memcpy(out.salt, decoy, sizeof out.salt);

    const struct rj_object *account = rj_access_find(access, name);
    struct rj_account_keys keys;
    if (account != NULL && rj_account_keys(account, &keys)) {
        memcpy(out.salt, keys.salt, sizeof out.salt);
        out.keys = keys.scram[hash];
    }
    return out;
}

static bool rules_allow(struct rj_slice rules, enum rj_resource resource, struct rj_slice name,
                        unsigned actions, const struct rj_address *from)
{
    for (struct rj_rule rule; rj_rules_next(&rules, &rule);) {
        if (rj_rule_covers(&rule, resource, name) && rj_rule_applies(&rule, actions, from)) {
            return !rule.denies;
        }
    }
    return false;
}

/* Finds a rule that spells out the topic's first `bytes` at least, unlike "Topic:*". */
static bool find_specific(struct rj_slice rules, struct rj_slice topic, size_t bytes,
                          unsigned actions, const struct rj_address *from, struct rj_rule *out)
{
    while (rj_rules_next(&rules, out)) {
        if (out->name.len >= bytes && rj_rule_covers(out, RJ_ON_TOPIC, topic) &&
            rj_rule_applies(out, actions, from)) {
            return true;
        }
    }
    return false;
}

bool rj_access_allows(const struct rj_access *access, const struct rj_caller *caller,
                      enum rj_resource resource, struct rj_slice name, unsigned actions)
{
    if (!access->required) {
        return true;
    }
    const struct rj_object *account = rj_access_account(access, caller->login);
    if (account == NULL || account->is.account.is_super) {
        return account != NULL;
    }
    struct rj_slice rules = rj_account_rules(account);
    if (resource == RJ_ON_CLUSTER) {
        name = access->cluster;
    } else if (resource == RJ_ON_TOPIC && RJ_UNLIKELY(rj_topic_group(name).len > 0)) {
        /* RocketMQ treats dead letters as a topic, so its rules for them keep their meaning. */
        struct rj_rule rule;
        if (rj_topic_is_dlq(name) && find_specific(rules, name, 1, actions, caller->from, &rule)) {
            return !rule.denies;
        }
        /* It is the group's consumers who send to these. */
        actions = (actions & RJ_MAY_PUB) != 0 ? (actions & ~RJ_MAY_PUB) | RJ_MAY_SUB : actions;
        resource = RJ_ON_GROUP;
        name = rj_topic_group(name);
    }
    return rules_allow(rules, resource, name, actions, caller->from);
}

bool rj_access_implies(const struct rj_access *access, const struct rj_caller *caller,
                       struct rj_slice topic, unsigned actions)
{
    const struct rj_object *account = rj_access_account(access, caller->login);
    if (account == NULL) {
        return false;
    }
    struct rj_slice rules = rj_account_rules(account);
    struct rj_rule rule;
    if (find_specific(rules, topic, topic.len, RJ_MAY_PUB, caller->from, &rule)) {
        return !rule.denies;
    }
    while (rj_rules_next(&rules, &rule)) {
        if (!rule.denies && (rule.resource == RJ_ON_TOPIC || rule.resource == RJ_ON_ANYTHING) &&
            rj_rule_applies(&rule, actions, caller->from)) {
            return true;
        }
    }
    return false;
}

static void explain(const struct rj_access *access, enum rj_resource resource, struct rj_slice name,
                    unsigned actions, char why[RJ_REFUSAL_BYTES])
{
    struct rj_builder text = rj_builder_over(why, RJ_REFUSAL_BYTES - 1);
    rj_builder_put(&text, RJ_LITERAL("the account has no right to "));
    for (const char *action = NULL; (action = rj_actions_take(&actions)) != NULL;) {
        rj_builder_put(&text, rj_slice_of_text(action));
        rj_builder_put(&text, actions != 0 ? RJ_LITERAL(" or ") : RJ_LITERAL(" on "));
    }
    name = resource == RJ_ON_CLUSTER ? access->cluster : name;
    name.len = rj_min(name.len, RJ_RULE_MAX_NAME_BYTES);
    rj_rule_format_resource(
        &(struct rj_rule){.resource = resource, .name = name, .is_prefix = name.len == 0}, &text);
    if (resource == RJ_ON_TOPIC && rj_topic_group(name).len > 0) {
        rj_builder_put(&text, RJ_LITERAL(", which follows its group"));
    }
    why[text.len] = '\0';
}

bool rj_access_check(struct rj_access *access, const struct rj_caller *caller,
                     enum rj_resource resource, struct rj_slice name, unsigned actions,
                     char why[RJ_REFUSAL_BYTES])
{
    if (RJ_LIKELY(rj_access_allows(access, caller, resource, name, actions))) {
        return true;
    }
    explain(access, resource, name, actions, why);
    rj_access_note(access, caller, RJ_REFUSAL_RIGHTS, why);
    return false;
}

uint64_t rj_access_charge(struct rj_access *access, const struct rj_caller *caller,
                          uint64_t messages, uint64_t bytes)
{
    const struct rj_object *account =
        access->required ? rj_access_account(access, caller->login) : NULL;
    uint64_t wait_ns =
        account != NULL ? rj_account_charge(account, messages, bytes, caller->now_ns) : 0;
    if (RJ_UNLIKELY(wait_ns > 0)) {
        rj_access_note(access, caller, RJ_REFUSAL_RATE, "the account is over its rate limit");
    }
    return wait_ns;
}

void rj_access_collect(const struct rj_access *access, struct rj_sample_sink *sink)
{
    static const char *const reasons[] = {
        [RJ_REFUSAL_LOGIN] = "login", [RJ_REFUSAL_RIGHTS] = "rights", [RJ_REFUSAL_RATE] = "rate"};
    for (unsigned kind = 0; kind < RJ_REFUSAL_KINDS; kind++) {
        sink->take(sink, &(struct rj_sample){
                             "ramjet_access_refused_total",
                             "Requests refused for their login, their rights or their rate.",
                             {{"reason", reasons[kind]}},
                             (double)atomic_load(&access->refusals[kind].count),
                         });
    }
    rj_sample_put(sink, "ramjet_accounts", "Accounts in the log.",
                  rj_counter_read(&access->catalog->counts[RJ_ACCOUNT]));
}

/* Changes accounts and their rules (codes 3001 to 3003 and 3006 to 3008). The slow lane reads a
 * request and derives any keys. The coordinator then lays the change over the account as it stands,
 * again after each wait, so a change must come out the same when it has already been made. */
#include <openssl/crypto.h>

#include "codec/base/trim.h"
#include "dataplane/access/guard.h"
#include "dataplane/access/rules.h"
#include "dataplane/rocketmq/access/subject.h"
#include "dataplane/rocketmq/body.h"
#include "dataplane/rocketmq/reply.h"
#include "dataplane/rocketmq/table.h"
#include "store/os/report.h"

#define UNCHANGED UINT64_MAX

struct change {
    struct rj_json_document doc;
    uint8_t name[RJ_ACCESS_KEY_MAX_BYTES];
    size_t name_bytes;
    struct rj_account_settings settings; /* Each may be UNCHANGED. */
    bool has_keys;
    struct rj_account_keys keys;
    struct rj_slice added; /* Rules, in the document's memory. */
    bool removes_all;
    bool removes_one;
    struct rj_rule removed;
    uint8_t removed_name[RJ_RULE_MAX_NAME_BYTES];
};

static struct rj_slice name_of(const struct change *change)
{
    return rj_slice_of(change->name, change->name_bytes);
}

static enum rj_verdict conclude(struct rj_station *at, struct rj_request *req, enum rj_err err)
{
    if (err == RJ_ERR_FULL) {
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "a broker holds at most %d accounts",
                         RJ_MAX_ACCOUNTS);
    }
    if (err == RJ_ERR_TOO_LARGE) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                         "an account's rules take at most %zu bytes; prefixes need fewer",
                         (size_t)RJ_ACCOUNT_MAX_RULE_BYTES);
    }
    if (err != RJ_OK) {
        return rj_wait_or_refuse(at, req, err);
    }
    const struct rj_object *author =
        rj_guard_is_on(at) ? rj_access_account(at->plant->access, req->login) : NULL;
    struct rj_slice by = author != NULL ? author->is.name : RJ_LITERAL("");
    char address[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_INFO, "%s for \"%.*s\" from %s as \"%.*s\"", req->row->name,
              RJ_SLICE_ARGS(name_of(rj_body_of(req))),
              rj_address_format(&req->peer->remote, address), RJ_SLICE_ARGS(by));
    return rj_reply_success(at, req);
}

static void lay_over(uint64_t *setting, uint64_t value)
{
    *setting = value != UNCHANGED ? value : *setting;
}

static void put_rules(struct rj_builder *text, const struct change *change, struct rj_slice rules)
{
    if (change->removes_one) {
        rj_rules_remove(text, rules, &change->removed);
    } else if (!change->removes_all) {
        rj_rules_merge(text, rules, change->added);
    }
}

static enum rj_verdict define(struct rj_station *at, struct rj_request *req)
{
    const struct change *change = rj_body_of(req);
    const struct rj_object *old = rj_catalog_find(at->catalog, RJ_ACCOUNT, name_of(change));
    struct rj_account_keys keys = {0};
    bool had_keys = old != NULL && rj_account_keys(old, &keys);
    if (req->command.code != RJ_REQUEST_AUTH_CREATE_USER) {
        if (old == NULL) {
            return rj_subject_refuse_unknown(at, req, name_of(change));
        }
    } else if (had_keys && memcmp(keys.salt, change->keys.salt, sizeof keys.salt) != 0) {
        /* With this request's salt, it is this request's own work. */
        return rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "account \"%.*s\" already exists",
                         RJ_SLICE_ARGS(name_of(change)));
    }
    struct rj_definition account =
        old != NULL ? old->is : (struct rj_definition){.kind = RJ_ACCOUNT, .name = name_of(change)};
    if (change->has_keys &&
        CRYPTO_memcmp(&keys.signing, &change->keys.signing, sizeof keys.signing) != 0) {
        keys = change->keys;
        account.account.secret_serial++;
    }
    lay_over(&account.account.is_super, change->settings.is_super);
    lay_over(&account.account.is_disabled, change->settings.is_disabled);
    lay_over(&account.account.messages_per_s, change->settings.messages_per_s);
    lay_over(&account.account.bytes_per_s, change->settings.bytes_per_s);

    struct rj_builder *text = rj_station_text(at);
    rj_builder_put(text, rj_slice_of(&keys, sizeof keys));
    put_rules(text, change, old != NULL ? rj_account_rules(old) : RJ_LITERAL(""));
    account.text = rj_builder_slice(text);
    return conclude(at, req,
                    text->failed ? RJ_ERR_NO_MEMORY : rj_shard_define(at->shard, &account));
}

static enum rj_verdict undefine(struct rj_station *at, struct rj_request *req)
{
    return conclude(at, req, rj_shard_undefine(at->shard, RJ_ACCOUNT, name_of(rj_body_of(req))));
}

/* NULL when the request has been refused. */
static struct change *begin(struct rj_station *at, struct rj_request *req, struct rj_slice name)
{
    const char *problem = rj_access_key_problem(name);
    if (problem != NULL) {
        (void)rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "%s", problem);
        return NULL;
    }
    const struct rj_object *admin = rj_access_admin(at->plant->access);
    if (admin != NULL && rj_slice_equal(name, admin->is.name)) {
        (void)rj_refuse(at, req, RJ_REPLY_NO_PERMISSION,
                        "account \"%.*s\" comes from auth.admin_file, and no request changes it",
                        RJ_SLICE_ARGS(name));
        return NULL;
    }
    struct change *change = rj_body_attach(at, req, sizeof *change);
    if (change == NULL) {
        (void)rj_body_refuse(at, req);
        return NULL;
    }
    rj_slice_copy(change->name, name);
    change->name_bytes = name.len;
    change->settings =
        (struct rj_account_settings){UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED};
    return change;
}

static enum rj_verdict hand_over(struct rj_request *req, rj_step_fn *step)
{
    req->step = step;
    return rj_move(req, RJ_COORDINATOR);
}

/* 0 for `no`, 1 for `yes`, and UNCHANGED if the member is absent. */
static uint64_t read_choice(struct rj_json_document *doc, json_t *object, const char *name,
                            const char *no, const char *yes)
{
    struct rj_slice text = rj_json_get_text(doc, object, name);
    bool is_yes = rj_slice_equal_nocase(text, rj_slice_of_text(yes));
    if (text.len > 0 && !is_yes && !rj_slice_equal_nocase(text, rj_slice_of_text(no))) {
        rj_json_document_reject(doc, name);
    }
    return text.len > 0 ? is_yes : UNCHANGED;
}

static uint64_t read_limit(struct rj_json_document *doc, const char *name)
{
    json_t *member = json_object_get(doc->root, name);
    int64_t limit = rj_json_get_i64(doc, doc->root, name);
    if (limit < 0) {
        rj_json_document_reject(doc, name);
    }
    return member != NULL && !json_is_null(member) ? (uint64_t)limit : UNCHANGED;
}

enum rj_verdict rj_process_put_user(struct rj_station *at, struct rj_request *req)
{
    struct change *change = begin(at, req, rj_request_field(req, "username"));
    if (change == NULL) {
        return RJ_DONE;
    }
    struct rj_json_document *doc = &change->doc;
    rj_json_document_init(doc, rj_command_body(&req->command));
    if (doc->err != RJ_OK) {
        /* The parser's own words quote the text, which holds a secret. */
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "the body is not a JSON object");
    }
    change->settings.is_super = read_choice(doc, doc->root, "userType", "Normal", "Super");
    change->settings.is_disabled = read_choice(doc, doc->root, "userStatus", "enable", "disable");
    change->settings.messages_per_s = read_limit(doc, "messagesPerSecond");
    change->settings.bytes_per_s = read_limit(doc, "bytesPerSecond");
    struct rj_slice secret = rj_json_get_text(doc, doc->root, "password");
    if (doc->err != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    change->has_keys = secret.len > 0;
    if (!change->has_keys) {
        return req->command.code == RJ_REQUEST_AUTH_CREATE_USER
                   ? rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                               "a new account needs a password, and copyUser cannot take one from "
                               "a Ramjet broker")
                   : hand_over(req, define);
    }
    const char *problem = rj_secret_problem(secret);
    if (problem != NULL) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER, "%s", problem);
    }
    enum rj_err err = rj_account_keys_derive(secret, &change->keys);
    return err == RJ_OK ? hand_over(req, define) : rj_wait_or_refuse(at, req, err);
}

enum rj_verdict rj_process_delete_user(struct rj_station *at, struct rj_request *req)
{
    return begin(at, req, rj_request_field(req, "username")) != NULL ? hand_over(req, undefine)
                                                                     : RJ_DONE;
}

static struct rj_slice text_at(json_t *array, size_t index)
{
    json_t *item = json_array_get(array, index);
    return rj_text_trim(rj_slice_of(json_string_value(item), json_string_length(item)));
}

/* Whatever is not understood is refused, since a denial that lost a part would allow more. */
static void read_rule(struct rj_json_document *doc, json_t *object, struct rj_rule *rule)
{
    if (!rj_rule_parse_resource(rj_json_get_text(doc, object, "resource"), rule)) {
        rj_json_document_reject(doc, "resource");
    }
    json_t *actions = json_object_get(object, "actions");
    bool known = json_array_size(actions) > 0;
    for (size_t i = 0; i < json_array_size(actions); i++) {
        unsigned action = rj_action_named(text_at(actions, i));
        rule->actions |= action;
        known &= action != 0;
    }
    if (!known) {
        rj_json_document_reject(doc, "actions");
    }
    uint64_t denies = read_choice(doc, object, "decision", "Allow", "Deny");
    if (denies == UNCHANGED) {
        rj_json_document_reject(doc, "decision");
    }
    rule->denies = denies != 0;

    json_t *sources = json_object_get(object, "sourceIps");
    size_t count = json_array_size(sources);
    known = (sources == NULL || json_is_null(sources) || json_is_array(sources)) &&
            count <= RJ_RULE_MAX_SOURCES;
    uint8_t *memory = known ? rj_json_document_allocate(doc, &count, RJ_SOURCE_BYTES) : NULL;
    for (size_t i = 0; known && i < count; i++) {
        known = rj_source_parse(text_at(sources, i), memory + i * RJ_SOURCE_BYTES);
    }
    if (!known) {
        rj_json_document_reject(doc, "sourceIps");
    }
    rule->sources = rj_slice_of(memory, known ? count * RJ_SOURCE_BYTES : 0);
}

static struct rj_rule *read_rules(struct rj_json_document *doc, size_t *count)
{
    json_t *policies = json_object_get(doc->root, "policies");
    *count = 0;
    for (size_t i = 0; i < json_array_size(policies); i++) {
        *count += json_array_size(json_object_get(json_array_get(policies, i), "entries"));
    }
    if (*count == 0) {
        rj_json_document_reject(doc, "policies");
    }
    struct rj_rule *rules = rj_json_document_allocate(doc, count, sizeof *rules);
    for (size_t i = 0, made = 0; made < *count; i++) {
        json_t *policy = json_array_get(policies, i);
        json_t *entries = json_object_get(policy, "entries");
        bool is_default = read_choice(doc, policy, "policyType", "Custom", "Default") == 1;
        for (size_t j = 0; j < json_array_size(entries); j++, made++) {
            rules[made].is_default = is_default;
            read_rule(doc, json_array_get(entries, j), &rules[made]);
        }
    }
    return rules;
}

enum rj_verdict rj_process_put_rules(struct rj_station *at, struct rj_request *req)
{
    struct rj_slice name;
    struct change *change = rj_subject_read(at, req, &name) ? begin(at, req, name) : NULL;
    if (change == NULL) {
        return RJ_DONE;
    }
    struct rj_json_document *doc = &change->doc;
    rj_json_document_init(doc, rj_command_body(&req->command));
    size_t count = 0;
    const struct rj_rule *rules = read_rules(doc, &count);
    size_t bytes = RJ_ACCOUNT_MAX_RULE_BYTES;
    uint8_t *memory = rj_json_document_allocate(doc, &bytes, 1);
    if (doc->err != RJ_OK) {
        return rj_body_refuse(at, req);
    }
    struct rj_builder added = rj_builder_over(memory, bytes);
    enum rj_err err = rj_rules_write(&added, rules, count);
    change->added = rj_builder_slice(&added);
    return err == RJ_OK ? hand_over(req, define) : conclude(at, req, err);
}

enum rj_verdict rj_process_delete_rules(struct rj_station *at, struct rj_request *req)
{
    struct rj_slice name;
    struct change *change = rj_subject_read(at, req, &name) ? begin(at, req, name) : NULL;
    if (change == NULL) {
        return RJ_DONE;
    }
    struct rj_slice resource = rj_request_field(req, "resource");
    struct rj_rule *rule = &change->removed;
    change->removes_all = resource.len == 0;
    change->removes_one = !change->removes_all;
    if (change->removes_one && !rj_rule_parse_resource(resource, rule)) {
        return rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                         "a resource is like Topic:NAME, Group:PREFIX* or *");
    }
    rule->is_default =
        rj_slice_equal_nocase(rj_request_field(req, "policyType"), RJ_LITERAL("Default"));
    rj_slice_copy(change->removed_name, rule->name);
    rule->name.data = change->removed_name;

    /* A mistyped revocation must not look as if it had worked. */
    const struct rj_object *account = rj_catalog_find(at->catalog, RJ_ACCOUNT, name);
    if (account != NULL) {
        struct rj_builder *left = rj_station_text(at);
        put_rules(left, change, rj_account_rules(account));
        if (left->len == rj_account_rules(account).len) {
            return rj_refuse(at, req, RJ_REPLY_POLICY_NOT_EXIST, "the account has no such rule");
        }
    }
    return hand_over(req, define);
}

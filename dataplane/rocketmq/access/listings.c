/* Shows accounts and their rules (codes 3004, 3005, 3009 and 3010), and never their keys. Not even
 * a mask stands for the password, since `mqadmin copyUser` would set it as one. */
#include "codec/rocketmq/json_writer.h"
#include "dataplane/access/guard.h"
#include "dataplane/access/rules.h"
#include "dataplane/rocketmq/access/subject.h"
#include "dataplane/rocketmq/table.h"

/* Writes the account, unless the request's filters leave nothing of it. */
typedef void show_fn(struct rj_json_writer *json, const struct rj_command *command,
                     const struct rj_object *account);

static bool passes(const struct rj_command *command, const char *filter, struct rj_slice text)
{
    struct rj_slice part = rj_command_find(command, rj_slice_of_text(filter));
    return part.len == 0 ||
           (part.len <= text.len && memmem(text.data, text.len, part.data, part.len) != NULL);
}

static void show_user(struct rj_json_writer *json, const struct rj_command *command,
                      const struct rj_object *account)
{
    const struct rj_account_settings *settings = &account->is.account;
    if (passes(command, "filter", account->is.name)) {
        rj_json_open_object(json, NULL);
        rj_json_text(json, "username", account->is.name);
        rj_json_text(json, "userType", rj_slice_of_text(settings->is_super ? "Super" : "Normal"));
        rj_json_text(json, "userStatus",
                     rj_slice_of_text(settings->is_disabled ? "disable" : "enable"));
        rj_json_number(json, "messagesPerSecond", (int64_t)settings->messages_per_s);
        rj_json_number(json, "bytesPerSecond", (int64_t)settings->bytes_per_s);
        rj_json_close_object(json);
    }
}

static void show_rule(struct rj_json_writer *json, const struct rj_rule *rule,
                      struct rj_slice resource)
{
    rj_json_open_object(json, NULL);
    rj_json_text(json, "resource", resource);
    rj_json_open_array(json, "actions");
    unsigned actions = rule->actions;
    for (const char *action = NULL; (action = rj_actions_take(&actions)) != NULL;) {
        rj_json_text(json, NULL, rj_slice_of_text(action));
    }
    rj_json_close_array(json);
    if (rule->sources.len > 0) {
        rj_json_open_array(json, "sourceIps");
        for (size_t at = 0; at < rule->sources.len; at += RJ_SOURCE_BYTES) {
            char text[RJ_SOURCE_TEXT_BYTES];
            rj_json_text(json, NULL,
                         rj_slice_of_text(rj_source_format(rule->sources.data + at, text)));
        }
        rj_json_close_array(json);
    }
    rj_json_text(json, "decision", rj_slice_of_text(rule->denies ? "Deny" : "Allow"));
    rj_json_close_object(json);
}

static void close_list(struct rj_json_writer *json)
{
    rj_json_close_array(json);
    rj_json_close_object(json);
}

static void show_rules(struct rj_json_writer *json, const struct rj_command *command,
                       const struct rj_object *account)
{
    uint8_t subject_memory[sizeof RJ_SUBJECT_PREFIX + RJ_MAX_OBJECT_NAME_BYTES];
    struct rj_builder subject = rj_builder_over(subject_memory, sizeof subject_memory);
    rj_builder_put(&subject, RJ_LITERAL(RJ_SUBJECT_PREFIX));
    rj_builder_put(&subject, account->is.name);
    if (!passes(command, "subjectFilter", rj_builder_slice(&subject))) {
        return;
    }
    size_t shown = 0;
    bool in_default = false;
    struct rj_slice rules = rj_account_rules(account);
    for (struct rj_rule rule; rj_rules_next(&rules, &rule);) {
        uint8_t memory[RJ_RULE_MAX_NAME_BYTES + sizeof "Namespace:*"];
        struct rj_builder resource = rj_builder_over(memory, sizeof memory);
        rj_rule_format_resource(&rule, &resource);
        if (!passes(command, "resourceFilter", rj_builder_slice(&resource))) {
            continue;
        }
        if (shown == 0) {
            rj_json_open_object(json, NULL);
            rj_json_text(json, "subject", rj_builder_slice(&subject));
            rj_json_open_array(json, "policies");
        } else if (rule.is_default != in_default) {
            close_list(json);
        }
        if (shown++ == 0 || rule.is_default != in_default) {
            in_default = rule.is_default;
            rj_json_open_object(json, NULL);
            rj_json_text(json, "policyType", rj_slice_of_text(in_default ? "Default" : "Custom"));
            rj_json_open_array(json, "entries");
        }
        show_rule(json, &rule, rj_builder_slice(&resource));
    }
    if (shown > 0) {
        close_list(json);
        close_list(json);
    }
}

/* With nothing to show, there is no body. */
static enum rj_verdict show_one(struct rj_station *at, struct rj_request *req,
                                const struct rj_object *account, show_fn *show)
{
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    struct rj_json_writer json = rj_json_writer_over(rj_encoder_body(&enc));
    if (account != NULL) {
        show(&json, &req->command, account);
    }
    return rj_reply_end(at, req, &enc);
}

static enum rj_verdict show_all(struct rj_station *at, struct rj_request *req, show_fn *show)
{
    struct rj_encoder enc = rj_reply_begin(at, req, RJ_REPLY_SUCCESS);
    struct rj_json_writer json = rj_json_writer_over(rj_encoder_body(&enc));
    rj_json_open_array(&json, NULL);
    const struct rj_access *access = at->plant->access;
    if (rj_access_admin(access) != NULL) {
        show(&json, &req->command, rj_access_admin(access));
    }
    struct rj_directory_walk walk = {0};
    for (const struct rj_object *account = NULL;
         enc.out->len <= RJ_FRAME_MAX_BYTES &&
         (account = rj_catalog_next(at->catalog, RJ_ACCOUNT, &walk)) != NULL;) {
        if (rj_access_find(access, account->is.name) != rj_access_admin(access)) {
            show(&json, &req->command, account);
        }
    }
    rj_json_close_array(&json);
    return rj_reply_end(at, req, &enc);
}

enum rj_verdict rj_process_get_user(struct rj_station *at, struct rj_request *req)
{
    struct rj_field_reader in = rj_field_reader_over(&req->command);
    struct rj_slice name = rj_field_text(&in, "username");
    return in.err == RJ_OK ? show_one(at, req, rj_access_find(at->plant->access, name), show_user)
                           : rj_refuse_field(at, req, &in);
}

enum rj_verdict rj_process_list_users(struct rj_station *at, struct rj_request *req)
{
    return show_all(at, req, show_user);
}

enum rj_verdict rj_process_get_rules(struct rj_station *at, struct rj_request *req)
{
    struct rj_slice name;
    if (!rj_subject_read(at, req, &name)) {
        return RJ_DONE;
    }
    const struct rj_object *account = rj_access_find(at->plant->access, name);
    return account != NULL ? show_one(at, req, account, show_rules)
                           : rj_subject_refuse_unknown(at, req, name);
}

enum rj_verdict rj_process_list_rules(struct rj_station *at, struct rj_request *req)
{
    return show_all(at, req, show_rules);
}

#include "control/config/apache.h"

#include <ctype.h>
#include <stdio.h>

#include "control/config/properties.h"
#include "control/config/text.h"

#define LIST_LINE_BYTES 600
#define REPLICAS "for replicas and failover, set cluster.etcd on each broker of this name instead"
#define ACCOUNTS "Apache's accounts are not read; create them with `ramjet user`"

/* Keys with no counterpart, whose absence an operator must hear of. Any other is only listed. */
static const struct caveat {
    const char *keys;     /* With spaces between, like `values`. */
    const char *values;   /* Those that it concerns, or NULL for all but the harmless. */
    const char *harmless; /* May be NULL. */
    enum rj_level level;  /* RJ_ERROR refuses the file. */
    const char *reason;
} caveats[] = {
    {"brokerRole", "SYNC_MASTER", NULL, RJ_WARNING, "no slave will confirm a send; " REPLICAS},
    {"brokerRole", NULL, "ASYNC_MASTER", RJ_ERROR, "Ramjet cannot be a slave; " REPLICAS},
    {"brokerId", NULL, "0", RJ_ERROR, "any id but 0 is a slave's; " REPLICAS},
    {"enableDLegerCommitLog enableControllerMode", NULL, "false", RJ_ERROR, REPLICAS},
    {"haListenPort haMasterAddress", NULL, NULL, RJ_WARNING, "no slave connects; " REPLICAS},
    {"inSyncReplicas minInSyncReplicas", NULL, "0 1", RJ_ERROR,
     REPLICAS ", and cluster.min_in_sync"},
    {"allAckInSyncStateSet", NULL, "false", RJ_ERROR, REPLICAS},
    {"totalReplicas", NULL, "0 1", RJ_WARNING, REPLICAS},
    {"brokerPermission", NULL, "6 7", RJ_ERROR,
     "the broker would still be read and written; set the permission on its topics"},
    {"rejectTransactionMessage", NULL, "false", RJ_WARNING, "transactional messages are accepted"},
    {"rejectPullConsumerEnable", NULL, "false", RJ_WARNING, "pull consumers are served"},
    {"enableLmq enableMultiDispatch", NULL, "false", RJ_WARNING,
     "there are no light message queues"},
    {"fetchNamesrvAddrByAddressServer fetchNameSrvAddrByDnsLookup", NULL, "false", RJ_WARNING,
     "the broker registers only with the name servers in namesrvAddr or -n"},
    {"initAuthenticationUser innerClientAuthenticationCredentials", NULL, NULL, RJ_WARNING,
     ACCOUNTS},
    {"migrateAuthFromV1Enabled", NULL, "false", RJ_WARNING, ACCOUNTS},
    {"useTLS tls.enable", NULL, "false", RJ_ERROR,
     "to encrypt the connections to name servers, replace it with tls.nameserver_authority"},
    {"tls.server.need.client.auth tls.server.authClient", NULL, NULL, RJ_WARNING,
     "clients must show a certificate if, and only if, tls.server.trustCertPath is set"},
    {"configBlackList", NULL, NULL, RJ_WARNING,
     "remote tools can change the keys that `ramjetd --reference` marks so, and no path"},
    {"storePathCommitLog", NULL, NULL, RJ_WARNING,
     "the messages go to store.dir (storePathRootDir), with all other data"},
    {"messageStorePlugIn", NULL, NULL, RJ_WARNING,
     "no plug-in is loaded, so messages are kept only in store.dir, for store.retention"},
    {"diskMaxUsedSpaceRatio diskSpaceWarningLevelRatio diskSpaceCleanForciblyRatio", NULL, NULL,
     RJ_WARNING, "store.max_size and store.min_free bound the store"},
    {"cleanFileForciblyEnable", NULL, "false", RJ_WARNING,
     "unread messages are dropped for room only with store.when_full = drop_oldest"},
};

static const struct caveat other_tls_key = {
    .level = RJ_WARNING, .reason = "TLS is set up by the keys that `ramjetd --reference` lists"};

static const struct caveat other_safeguard = {
    .level = RJ_WARNING, .reason = "it is not a key that turns on accounts or TLS"};

static bool is_in(const char *words, struct rj_slice text)
{
    struct rj_slice found;
    return rj_text_find_word(words, text, &found);
}

static bool is_tls_key(struct rj_slice key)
{
    struct rj_slice rest = key;
    return rj_text_is(rj_slice_cut(&rest, '.'), "tls") && rest.len > 0 &&
           memchr(rest.data, '.', rest.len) != NULL;
}

static bool has_caveats(struct rj_slice key)
{
    for (size_t i = 0; i < RJ_COUNT_OF(caveats); i++) {
        if (is_in(caveats[i].keys, key)) {
            return true;
        }
    }
    return is_tls_key(key);
}

/* Such as a misspelt aclEnable. */
static bool sounds_like_safeguard(struct rj_slice key, struct rj_slice value)
{
    static const char *const parts[] = {"acl", "auth", "tls", "ssl"};
    char name[RJ_KEY_NAME_BYTES];
    (void)snprintf(name, sizeof name, "%.*s", RJ_SLICE_ARGS(key));
    for (size_t i = 0; i < RJ_COUNT_OF(parts); i++) {
        if (strcasestr(name, parts[i]) != NULL) {
            return rj_text_is(value, "true");
        }
    }
    return false;
}

static const struct caveat *caveat_for(struct rj_slice key, struct rj_slice value)
{
    for (const struct caveat *each = caveats; each < caveats + RJ_COUNT_OF(caveats); each++) {
        if (is_in(each->keys, key) &&
            (each->values != NULL ? is_in(each->values, value) : !is_in(each->harmless, value))) {
            return each;
        }
    }
    if (is_tls_key(key)) {
        return &other_tls_key;
    }
    return sounds_like_safeguard(key, value) ? &other_safeguard : NULL;
}

/* Apache's names have no dot and no underscore, and mostly a capital after a small letter. */
static bool is_camel_case(struct rj_slice key)
{
    for (size_t i = 1; i < key.len; i++) {
        if (islower(key.data[i - 1]) && isupper(key.data[i])) {
            return rj_text_is_name(key, "");
        }
    }
    return false;
}

bool rj_apache_recognises(struct rj_slice text)
{
    struct rj_properties_reader reader = rj_properties_reader_over(text);
    bool found = false;
    while (!found && rj_properties_reader_next(&reader)) {
        struct rj_slice alias;
        (void)rj_key_find(reader.key, &alias);
        found = alias.len > 0 || has_caveats(reader.key) || is_camel_case(reader.key);
    }
    rj_properties_reader_fini(&reader);
    return found;
}

static void flush_list(const struct rj_config *config, struct rj_builder *list)
{
    if (list->len > 0) {
        rj_report(RJ_INFO, "%s: these keys have no meaning here: %.*s", config->file,
                  RJ_SLICE_ARGS(rj_builder_slice(list)));
        list->len = 0;
    }
}

/* Java would take a comment or quotes for part of the value, which is never what was meant. */
static struct rj_slice without_decoration(struct rj_slice value)
{
    for (size_t i = 1; i < value.len; i++) {
        if (isblank(value.data[i - 1]) && value.data[i] == '#') {
            value = rj_text_trim(rj_slice_of(value.data, i));
        }
    }
    bool quoted = value.len > 1 && rj_text_is_one_of(value.data[0], "\"'") &&
                  value.data[value.len - 1] == value.data[0];
    return quoted ? rj_slice_of(value.data + 1, value.len - 2) : value;
}

/* It repeats no value of a key that is not ours, which could be a secret. */
static enum rj_err take_entry(struct rj_config *config, const struct rj_properties_reader *entry,
                              struct rj_builder *list)
{
    struct rj_slice key = entry->key;
    struct rj_slice value = without_decoration(entry->value);
    struct rj_slice alias;
    struct rj_origin here = {.source = config->file, .line = entry->line};
    if (rj_key_find(key, &alias) != NULL || !(rj_text_is_name(key, "") || has_caveats(key))) {
        return rj_config_set(config, key, value, here.source, here.line);
    }
    const struct caveat *caveat = value.len > 0 ? caveat_for(key, value) : NULL;
    if (caveat != NULL) {
        rj_origin_report(&here, caveat->level, "%.*s %s: %s", RJ_SLICE_ARGS(rj_text_echo(key)),
                         caveat->level == RJ_ERROR ? "cannot be honoured" : "has no effect",
                         caveat->reason);
        return caveat->level == RJ_ERROR ? RJ_ERR_INVALID : RJ_OK;
    }
    rj_builder_printf(list, "%s%.*s", list->len > 0 ? ", " : "", RJ_SLICE_ARGS(rj_text_echo(key)));
    if (list->len > LIST_LINE_BYTES) {
        flush_list(config, list);
    }
    return RJ_OK;
}

enum rj_err rj_apache_read(struct rj_config *config, struct rj_slice text)
{
    struct rj_properties_reader reader = rj_properties_reader_over(text);
    struct rj_builder list = rj_builder_growing();
    enum rj_err err = RJ_OK;
    config->from_apache = true;
    while (err == RJ_OK && rj_properties_reader_next(&reader)) {
        err = take_entry(config, &reader, &list);
    }
    if (reader.problem != NULL) {
        rj_origin_report(&(struct rj_origin){.source = config->file, .line = reader.line}, RJ_ERROR,
                         "%s", reader.problem);
        err = RJ_ERR_INVALID;
    }
    if (err == RJ_OK) {
        flush_list(config, &list);
    }
    rj_builder_fini(&list);
    rj_properties_reader_fini(&reader);
    return err;
}

void rj_apache_settle_address(struct rj_config *config)
{
    if (!config->from_apache || config->at.net_bind.source != NULL ||
        config->net_transport != RJ_TRANSPORT_URING) {
        return;
    }
    const struct rj_address *told = &config->net_advertise;
    if (told->ip_bytes != 0 && !rj_address_is_loopback(told)) {
        /* Clients are sent to an address on which loopback would never see them. */
        config->net_bind = (struct rj_address){.ip_bytes = told->ip_bytes};
        config->at.net_bind.source = config->at.net_advertise.source;
        config->at.net_bind.line = config->at.net_advertise.line;
    } else {
        rj_report(RJ_INFO,
                  "%s: unlike Apache's, this broker listens on loopback only, until brokerIP1 or "
                  "bindAddress is set",
                  config->file);
    }
}

/* An account's rules, stored one after another in their order of precedence, so that the first to
 * match decides. No state, and any thread. */
#pragma once
#include "codec/base/address.h"
#include "codec/base/builder.h"
#include "dataplane/access/permission.h"

#define RJ_RULE_MAX_NAME_BYTES 255
#define RJ_RULE_MAX_SOURCES 255
/* A source is the size of its IP, the length of its prefix in bits, and the IP in 16 bytes. */
#define RJ_SOURCE_BYTES 18
#define RJ_SOURCE_TEXT_BYTES (RJ_ADDRESS_TEXT_BYTES + 4)

struct rj_rule {
    enum rj_resource resource;
    unsigned actions;
    struct rj_slice name;
    struct rj_slice sources; /* Empty for any address. */
    bool is_prefix;          /* With an empty name, it matches all of its kind. */
    bool denies;
    bool is_default; /* It counts only where no other rule matches. */
};

/* Takes the next rule off `rules`, from which it borrows. False at the end. */
bool rj_rules_next(struct rj_slice *rules, struct rj_rule *out);

/* Borrows the IP, which has 4 bytes also for an IPv4 peer of a listener on IPv6. */
struct rj_slice rj_source_ip(const struct rj_address *address);

bool rj_rule_covers(const struct rj_rule *rule, enum rj_resource resource, struct rj_slice name);
bool rj_rule_applies(const struct rj_rule *rule, unsigned actions, const struct rj_address *from);

/* Writes `rules` in order of precedence. Of those on one resource a denial stays, or else
 * the last. */
RJ_MUST_USE enum rj_err rj_rules_write(struct rj_builder *out, const struct rj_rule *rules,
                                       size_t count);
/* Writes `rules` with `changes` put in, each in place of any rule on the same resource. */
void rj_rules_merge(struct rj_builder *out, struct rj_slice rules, struct rj_slice changes);
/* Writes `rules` without the one on the resource of `gone`. */
void rj_rules_remove(struct rj_builder *out, struct rj_slice rules, const struct rj_rule *gone);

/* The texts below are RocketMQ's, and are read in any letter case. */

/* Sets the resource, name and `is_prefix` from "Topic:orders", "Group:shop-*", "*" and the like. */
RJ_MUST_USE bool rj_rule_parse_resource(struct rj_slice text, struct rj_rule *rule);
void rj_rule_format_resource(const struct rj_rule *rule, struct rj_builder *out);

/* The bits of "Pub", "All" and so on, or 0. */
unsigned rj_action_named(struct rj_slice text);
/* Takes the first action off `actions`, and returns its name. NULL when none is left. */
const char *rj_actions_take(unsigned *actions);

/* "IP" or "IP/BITS". */
RJ_MUST_USE bool rj_source_parse(struct rj_slice text, uint8_t out[RJ_SOURCE_BYTES]);
const char *rj_source_format(const uint8_t source[RJ_SOURCE_BYTES],
                             char text[RJ_SOURCE_TEXT_BYTES]);

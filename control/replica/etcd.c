/* A group's keys are under /ramjet/CLUSTER/BROKER/, and none of those names can hold a slash:
 *
 *   charter        changes only by compare-and-swap
 *   leader         is under the leader's lease; its value is there for people to read
 *   members/NAME   is under that member's lease
 *
 * etcd keeps every revision unless it is told to compact, so only a change is ever written. */
#include "control/replica/etcd.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codec/base/base64.h"
#include "codec/base/number.h"
#include "control/replica/charter_json.h"
#include "control/replica/gateway.h"
#include "store/os/clock.h"

#define CHARTER "charter"
#define LEADER "leader"
#define MEMBERS "members/"
#define PREFIX_BYTES (sizeof "/ramjet///" + 2 * (size_t)RJ_BROKER_NAME_BYTES)
#define KEY_BYTES (PREFIX_BYTES + sizeof MEMBERS + RJ_REPLICA_NAME_BYTES)
#define RENEWALS_PER_LEASE 4

struct rj_etcd {
    struct rj_gateway *gateway;
    const struct rj_replica_settings *settings;
    char prefix[PREFIX_BYTES];
    int64_t lease;     /* Its id, or 0. */
    uint64_t lease_ns; /* As granted, which may be more than was asked for. */
    uint64_t renew_at_ns;
    bool announced; /* `presence` is in etcd, under the lease. */
    struct rj_presence presence;
};

/* The gateway has bytes in base64 and 64-bit integers in strings, and leaves out what is empty or
 * zero. Each pack_ function gives NULL for want of memory, which json_pack passes on. */
static json_t *pack_bytes(const char *text)
{
    if (text == NULL) {
        return NULL;
    }
    struct rj_builder encoded = rj_builder_growing();
    rj_base64_put(&encoded, rj_slice_of_text(text), RJ_BASE64_STANDARD);
    json_t *value = encoded.failed ? NULL : json_stringn((const char *)encoded.data, encoded.len);
    rj_builder_fini(&encoded);
    return value;
}

static json_t *pack_number(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

static json_t *pack_key(const struct rj_etcd *etcd, const char *name, const char *rest)
{
    char key[KEY_BYTES];
    (void)snprintf(key, sizeof key, "%s%s%s", etcd->prefix, name, rest);
    return pack_bytes(key);
}

/* Takes `key` and `value`. A lease of 0 is none. */
static json_t *pack_put(json_t *key, char *value, int64_t lease)
{
    json_t *put = json_pack("{so so so}", "key", key, "value", pack_bytes(value), "lease",
                            pack_number(lease));
    free(value);
    return put;
}

static int64_t number_of(const json_t *object, const char *field)
{
    const json_t *value = json_object_get(object, field);
    struct rj_slice text = rj_slice_of(json_string_value(value), json_string_length(value));
    int64_t number = 0;
    return rj_number_parse_i64(text, &number) ? number : 0;
}

/* Decodes into `memory`. What is not base64 comes out empty. */
static struct rj_slice bytes_of(const json_t *object, const char *field, struct rj_builder *memory)
{
    const json_t *value = json_object_get(object, field);
    struct rj_slice text = rj_slice_of(json_string_value(value), json_string_length(value));
    memory->len = 0;
    return text.len > 0 && rj_base64_read(memory, text, RJ_BASE64_STANDARD)
               ? rj_builder_slice(memory)
               : RJ_LITERAL("");
}

static void lose_lease(struct rj_etcd *etcd)
{
    etcd->lease = 0;
    etcd->announced = false;
}

static enum rj_err call(struct rj_etcd *etcd, const char *method, json_t *request,
                        const json_t **reply)
{
    enum rj_err err = rj_gateway_call(etcd->gateway, method, request, reply);
    if (err == RJ_ERR_NOT_FOUND) {
        lose_lease(etcd);
    }
    return err;
}

enum rj_err rj_etcd_create(const struct rj_config *config, const struct rj_plan *plan,
                           struct rj_etcd **out)
{
    *out = NULL;
    struct rj_etcd *etcd = calloc(1, sizeof *etcd);
    if (etcd == NULL) {
        rj_report(RJ_ERROR, "cannot prepare for etcd: %s", rj_err_text(RJ_ERR_NO_MEMORY));
        return RJ_ERR_NO_MEMORY;
    }
    etcd->settings = &plan->replicas;
    (void)snprintf(etcd->prefix, sizeof etcd->prefix, "/ramjet/%s/%s/", config->broker_cluster,
                   config->broker_name);
    enum rj_err err = rj_gateway_create(config, etcd->settings, &etcd->gateway);
    if (err != RJ_OK) {
        free(etcd);
        return err;
    }
    *out = etcd;
    return RJ_OK;
}

void rj_etcd_destroy(struct rj_etcd *etcd)
{
    if (etcd == NULL) {
        return;
    }
    if (etcd->lease != 0) {
        const json_t *reply = NULL;
        (void)call(etcd, "lease/revoke", json_pack("{so}", "ID", pack_number(etcd->lease)), &reply);
    }
    rj_gateway_destroy(etcd->gateway);
    free(etcd);
}

static enum rj_err take_lease(struct rj_etcd *etcd)
{
    uint64_t asked_ns = rj_clock_mono_ns();
    int64_t wanted_s = (int64_t)(etcd->settings->lease_ns / RJ_NS_PER_S);
    const json_t *reply = NULL;
    enum rj_err err =
        call(etcd, "lease/grant", json_pack("{so}", "TTL", pack_number(wanted_s)), &reply);
    if (err != RJ_OK) {
        return err;
    }
    int64_t granted_s = number_of(reply, "TTL");
    if (number_of(reply, "ID") == 0 || granted_s < 1 || granted_s > INT32_MAX) {
        return rj_gateway_fail(etcd->gateway, RJ_ERR_INVALID, "it granted no lease");
    }
    if (granted_s > wanted_s && etcd->lease_ns == 0) {
        rj_report(RJ_WARNING,
                  "etcd has raised cluster.lease to %" PRId64 "s, to suit its election timeout",
                  granted_s);
    }
    etcd->lease = number_of(reply, "ID");
    etcd->lease_ns = (uint64_t)granted_s * RJ_NS_PER_S;
    etcd->renew_at_ns = asked_ns + etcd->lease_ns / RENEWALS_PER_LEASE;
    return RJ_OK;
}

/* Only etcd can tell that a lease has lapsed: it extends them all after an outage of its own. */
static enum rj_err renew_lease(struct rj_etcd *etcd)
{
    uint64_t asked_ns = rj_clock_mono_ns();
    const json_t *reply = NULL;
    enum rj_err err =
        call(etcd, "lease/keepalive", json_pack("{so}", "ID", pack_number(etcd->lease)), &reply);
    if (err != RJ_OK) {
        return err;
    }
    if (number_of(reply, "TTL") <= 0) {
        lose_lease(etcd);
        return RJ_ERR_NOT_FOUND;
    }
    etcd->renew_at_ns = asked_ns + etcd->lease_ns / RENEWALS_PER_LEASE;
    return RJ_OK;
}

static bool same_presence(const struct rj_presence *a, const struct rj_presence *b)
{
    return memcmp(&a->at, &b->at, sizeof a->at) == 0 && a->id == b->id &&
           a->group_id == b->group_id && a->committed == b->committed && a->has_log == b->has_log;
}

static enum rj_err announce(struct rj_etcd *etcd, const struct rj_presence *self)
{
    json_t *put =
        pack_put(pack_key(etcd, MEMBERS, self->at.name), rj_presence_encode(self), etcd->lease);
    const json_t *reply = NULL;
    enum rj_err err = call(etcd, "kv/put", put, &reply);
    etcd->presence = *self;
    etcd->announced = err == RJ_OK;
    return err;
}

static enum rj_err attend(struct rj_etcd *etcd, const struct rj_presence *self)
{
    enum rj_err err = RJ_OK;
    if (etcd->lease == 0) {
        err = take_lease(etcd);
    } else if (rj_clock_mono_ns() >= etcd->renew_at_ns) {
        err = renew_lease(etcd);
    }
    if (err == RJ_OK && !(etcd->announced && same_presence(self, &etcd->presence))) {
        err = announce(etcd, self);
    }
    return err;
}

enum rj_err rj_etcd_attend(struct rj_etcd *etcd, const struct rj_presence *self)
{
    enum rj_err err = attend(etcd, self);
    return err == RJ_ERR_NOT_FOUND ? attend(etcd, self) : err;
}

/* One key of the group. */
struct pair {
    struct rj_slice name; /* Without the prefix. */
    struct rj_slice value;
    int64_t revision;
    int64_t lease;
};

static enum rj_err take_charter(struct rj_etcd *etcd, const struct pair *pair, struct rj_view *view)
{
    view->revision = (uint64_t)pair->revision;
    enum rj_err err =
        pair->revision > 0 ? rj_charter_decode(pair->value, &view->charter) : RJ_ERR_MALFORMED;
    if (err == RJ_OK) {
        return RJ_OK;
    }
    return rj_gateway_fail(etcd->gateway, err, "the key %s" CHARTER " %s", etcd->prefix,
                           err == RJ_ERR_UNSUPPORTED ? "is from a later release of Ramjet"
                                                     : "is not as Ramjet writes it");
}

/* Returns whether it is this member's key, and needs no writing again. A request that timed out can
 * overwrite a later one. But a key under another's lease is left alone, or two brokers of one name
 * would overwrite each other for ever. */
static bool take_presence(const struct rj_etcd *etcd, const struct pair *pair, struct rj_view *view)
{
    struct rj_slice name = rj_slice_after(pair->name, strlen(MEMBERS));
    struct rj_presence presence;
    bool readable = pair->lease != 0 && rj_presence_decode(pair->value, &presence) == RJ_OK &&
                    rj_slice_equal(name, rj_slice_of_text(presence.at.name));
    if (readable && view->presence_count < RJ_MAX_PRESENCES) {
        view->presences[view->presence_count++] = presence;
    }
    return readable && strcmp(presence.at.name, etcd->presence.at.name) == 0 &&
           (pair->lease != etcd->lease || same_presence(&presence, &etcd->presence));
}

static enum rj_err take_pairs(struct rj_etcd *etcd, const json_t *pairs, struct rj_view *view)
{
    struct rj_builder key_memory = rj_builder_growing();
    struct rj_builder value_memory = rj_builder_growing();
    bool announced = false;
    enum rj_err err = RJ_OK;
    for (size_t i = 0; err == RJ_OK && i < json_array_size(pairs); i++) {
        const json_t *item = json_array_get(pairs, i);
        struct rj_slice key = bytes_of(item, "key", &key_memory);
        struct pair pair = {
            .name = rj_slice_after(key, rj_min(strlen(etcd->prefix), key.len)),
            .value = bytes_of(item, "value", &value_memory),
            .revision = number_of(item, "mod_revision"),
            .lease = number_of(item, "lease"),
        };
        if (key_memory.failed || value_memory.failed) {
            err = rj_gateway_fail(etcd->gateway, RJ_ERR_NO_MEMORY, "out of memory");
        } else if (rj_slice_equal(pair.name, RJ_LITERAL(CHARTER))) {
            err = take_charter(etcd, &pair, view);
        } else if (rj_slice_equal(pair.name, RJ_LITERAL(LEADER))) {
            view->leader_has_lease = pair.lease != 0;
        } else if (rj_slice_starts_with(pair.name, RJ_LITERAL(MEMBERS))) {
            announced |= take_presence(etcd, &pair, view);
        }
    }
    if (err == RJ_OK && !announced) {
        etcd->announced = false;
    }
    rj_builder_fini(&key_memory);
    rj_builder_fini(&value_memory);
    return err;
}

enum rj_err rj_etcd_read(struct rj_etcd *etcd, struct rj_view *out)
{
    char end[PREFIX_BYTES];
    memcpy(end, etcd->prefix, sizeof end);
    end[strlen(end) - 1]++;
    json_t *range =
        json_pack("{so so}", "key", pack_bytes(etcd->prefix), "range_end", pack_bytes(end));
    const json_t *reply = NULL;
    enum rj_err err = call(etcd, "kv/range", range, &reply);
    if (err != RJ_OK) {
        return err;
    }
    memset(out, 0, sizeof *out);
    return take_pairs(etcd, json_object_get(reply, "kvs"), out);
}

static json_t *pack_leader_change(const struct rj_etcd *etcd, const struct rj_motion *motion)
{
    json_t *key = pack_key(etcd, LEADER, "");
    if (!motion->takes_lease) {
        return json_pack("{s{so}}", "request_delete_range", "key", key);
    }
    json_t *leader = json_pack("{si ss sI}", "version", 1, "name", etcd->settings->self.name,
                               "epoch", (json_int_t)motion->charter.epoch);
    char *text = json_dumps(leader, JSON_COMPACT);
    json_decref(leader);
    return json_pack("{so}", "request_put", pack_put(key, text, etcd->lease));
}

enum rj_err rj_etcd_move(struct rj_etcd *etcd, const struct rj_motion *motion)
{
    if (motion->takes_lease && etcd->lease == 0) {
        return rj_gateway_fail(etcd->gateway, RJ_ERR_NOT_FOUND, "this member holds no lease");
    }
    /* A charter that no member can read would stop the group until an operator deleted it. */
    char *text = rj_charter_encode(&motion->charter);
    struct rj_charter read_back;
    if (text == NULL || rj_charter_decode(rj_slice_of_text(text), &read_back) != RJ_OK) {
        free(text);
        return rj_gateway_fail(etcd->gateway, RJ_ERR_INVALID, "the new charter cannot be written");
    }
    json_t *unchanged =
        json_pack("{so ss ss so}", "key", pack_key(etcd, CHARTER, ""), "target", "MOD", "result",
                  "EQUAL", "mod_revision", pack_number((int64_t)motion->revision));
    json_t *transaction =
        json_pack("{s[o] s[{so} o]}", "compare", unchanged, "success", "request_put",
                  pack_put(pack_key(etcd, CHARTER, ""), text, 0), pack_leader_change(etcd, motion));
    const json_t *reply = NULL;
    return call(etcd, "kv/txn", transaction, &reply);
}

const char *rj_etcd_problem(const struct rj_etcd *etcd)
{
    return rj_gateway_problem(etcd->gateway);
}

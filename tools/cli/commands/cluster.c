/* `ramjet cluster`: shows replica groups, changes them, and waits for them. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "store/os/clock.h"
#include "tools/cli/cluster/replicas.h"
#include "tools/cli/output/show.h"

#define CHANGE_PATIENCE_MS 30000
#define WAIT_PATIENCE_MS 600000
#define LOOK_EVERY_MS 100

static enum rj_exit refuse_for_lack(const struct rj_args *args)
{
    bool narrowed = rj_args_has(args, RJ_OPT_BROKER) || rj_args_has(args, RJ_OPT_CLUSTER);
    (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "no replica group %s",
                      narrowed ? "has that name or cluster" : "is known to the name server");
    rj_cli_hint("Brokers form one when they have one broker.name and cluster.etcd is set. "
                "`ramjet status` lists the brokers.");
    return RJ_EXIT_NOT_FOUND;
}

/* At least one, unless it fails. */
static enum rj_exit find_groups(const struct rj_args *args, json_t **groups)
{
    struct rj_round round = {.doing = "cannot ask about the replicas"};
    *groups = rj_replicas_find(args, &round);
    if (json_array_size(*groups) > 0) {
        return round.failure != RJ_EXIT_OK ? RJ_EXIT_PARTIAL : RJ_EXIT_OK;
    }
    return round.failure != RJ_EXIT_OK ? round.failure : refuse_for_lack(args);
}

static void show_groups(json_t *groups)
{
    json_t *result = rj_doc_object();
    rj_doc_put(result, "groups", groups);
    rj_show_json(result);
    size_t i;
    json_t *group;
    json_array_foreach (groups, i, group) {
        if (i > 0) {
            rj_show_gap();
        }
        json_t *members = json_object_get(group, "members");
        rj_show_line("%s: epoch %" PRId64 ", %" PRId64 " of %zu in sync (writes need %" PRId64
                     "), etcd %s",
                     rj_doc_text(group, "broker"), rj_doc_number(group, "epoch"),
                     rj_doc_number(group, "in_sync"), json_array_size(members),
                     rj_doc_number(group, "min_in_sync"),
                     rj_doc_flag(group, "etcd") ? "answers" : "does not answer");
        rj_show_table(members, "name role in_sync lag_bytes address");
    }
}

enum rj_exit rj_run_cluster(const struct rj_args *args)
{
    json_t *groups;
    enum rj_exit status = find_groups(args, &groups);
    if (json_array_size(groups) > 0) {
        show_groups(groups);
    }
    size_t i;
    json_t *group;
    json_array_foreach (groups, i, group) {
        const char *trouble = rj_replicas_trouble(group);
        if (trouble != NULL) {
            status = rj_cli_fail(status == RJ_EXIT_OK ? RJ_EXIT_PROBLEMS : status, "%s %s",
                                 rj_doc_text(group, "broker"), trouble);
        }
    }
    return status;
}

static uint64_t deadline_of(const struct rj_args *args, int64_t usual_ms)
{
    return rj_clock_mono_ns() +
           (uint64_t)rj_args_number(args, RJ_OPT_TIMEOUT, usual_ms) * RJ_NS_PER_MS;
}

/* False once the time is up. All scratch memory goes, but for `kept`. */
static bool pause_before(uint64_t deadline_ns, json_t *kept)
{
    if (rj_clock_mono_ns() >= deadline_ns) {
        return false;
    }
    json_incref(kept);
    rj_scratch_release();
    (void)rj_scratch_keep(kept);
    (void)poll(NULL, 0, LOOK_EVERY_MS);
    return true;
}

/* The one group that is meant, which has the member that the command names, if any. */
static enum rj_exit choose_group(const struct rj_args *args, json_t **chosen)
{
    const char *name = rj_args_operand(args, 0);
    json_t *groups;
    enum rj_exit status = find_groups(args, &groups);
    if (status != RJ_EXIT_OK) {
        return status == RJ_EXIT_PARTIAL
                   ? rj_cli_fail(RJ_EXIT_UNREACHABLE,
                                 "nothing was done; name a group with --broker")
                   : status;
    }
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        if (name == NULL || rj_replicas_member(json_array_get(groups, i), name) != NULL) {
            *chosen = json_array_get(groups, i);
            count++;
        }
    }
    if (count == 0) {
        (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "no member is called \"%s\"", name);
        rj_cli_hint("`ramjet cluster` lists the members.");
        return RJ_EXIT_NOT_FOUND;
    }
    return count == 1
               ? RJ_EXIT_OK
               : rj_args_refuse(args, "%zu replica groups fit; name one with --broker", count);
}

static enum rj_exit tell_leader(const struct rj_args *args, const json_t *group, int32_t code,
                                const char *doing)
{
    const json_t *leader = rj_replicas_member(group, rj_doc_text(group, "leader"));
    if (leader == NULL) {
        return rj_cli_fail(RJ_EXIT_FAILED, "%s: %s has no leader", doing,
                           rj_doc_text(group, "broker"));
    }
    const char *name = rj_args_operand(args, 0);
    struct rj_answer answer =
        rj_session_ask(leader, code, RJ_FIELDS({name != NULL ? "member" : NULL, .text = name}));
    return answer.ok ? RJ_EXIT_OK : rj_session_report(&answer.error, doing);
}

static void show_result(json_t *group)
{
    json_t *result = rj_doc_object();
    rj_doc_put(rj_doc_put_array(result, "groups"), NULL, group);
    rj_show_json(result);
}

enum rj_exit rj_run_cluster_hand_over(const struct rj_args *args)
{
    const char *heir = rj_args_operand(args, 0);
    json_t *group = NULL;
    enum rj_exit status = choose_group(args, &group);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    bool is_done = heir != NULL && strcmp(heir, rj_doc_text(group, "leader")) == 0;
    char former[64];
    (void)snprintf(former, sizeof former, "%s", is_done ? "" : rj_doc_text(group, "leader"));
    if (!is_done && (status = tell_leader(args, group, RJ_REQUEST_HAND_OVER, "cannot hand over")) !=
                        RJ_EXIT_OK) {
        return status;
    }
    uint64_t deadline_ns = deadline_of(args, CHANGE_PATIENCE_MS);
    while (!rj_doc_flag(group, "accepts") || strcmp(rj_doc_text(group, "leader"), former) == 0) {
        if (!pause_before(deadline_ns, group)) {
            const char *trouble = rj_replicas_trouble(group);
            return rj_cli_fail(RJ_EXIT_FAILED, "the handover did not end in time: %s %s",
                               rj_doc_text(group, "broker"),
                               trouble != NULL ? trouble : "has the same leader as before");
        }
        group = rj_replicas_renew(group);
    }
    const char *leader = rj_doc_text(group, "leader");
    show_result(group);
    rj_show_line("%s leads %s in epoch %" PRId64 ", and accepts writes.", leader,
                 rj_doc_text(group, "broker"), rj_doc_number(group, "epoch"));
    return heir == NULL || strcmp(heir, leader) == 0
               ? RJ_EXIT_OK
               : rj_cli_fail(RJ_EXIT_FAILED, "%s has taken over, and not %s", leader, heir);
}

enum rj_exit rj_run_cluster_forget(const struct rj_args *args)
{
    const char *name = rj_args_operand(args, 0);
    json_t *group = NULL;
    enum rj_exit status = choose_group(args, &group);
    if (status != RJ_EXIT_OK ||
        (status = rj_cli_confirm(rj_args_has(args, RJ_OPT_YES), "Forget member %s of %s", name,
                                 rj_doc_text(group, "broker"))) != RJ_EXIT_OK ||
        (status = tell_leader(args, group, RJ_REQUEST_FORGET_REPLICA, "cannot forget it")) !=
            RJ_EXIT_OK) {
        return status;
    }
    uint64_t deadline_ns = deadline_of(args, CHANGE_PATIENCE_MS);
    while (rj_replicas_member(group = rj_replicas_renew(group), name) != NULL) {
        if (!pause_before(deadline_ns, group)) {
            return rj_cli_fail(RJ_EXIT_FAILED, "%s is still a member; does etcd answer?", name);
        }
    }
    show_result(group);
    rj_show_line("%s is no longer a member of %s.", name, rj_doc_text(group, "broker"));
    return RJ_EXIT_OK;
}

/* NULL if nothing is. The leader takes a moment to miss a member that has just stopped, so each has
 * to agree with it. */
static const char *lacking(const json_t *group)
{
    const char *trouble = rj_replicas_trouble(group);
    if (trouble != NULL || !rj_doc_flag(group, "etcd")) {
        return trouble != NULL ? trouble : "does not reach etcd";
    }
    size_t i;
    json_t *member;
    json_array_foreach (json_object_get(group, "members"), i, member) {
        const char *name = rj_doc_text(member, "name");
        if (strcmp(rj_doc_text(member, "role"), "absent") == 0) {
            return rj_scratch_format("misses %s", name);
        }
        if (!rj_doc_flag(member, "in_sync")) {
            return rj_scratch_format("waits for %s, which is behind by %s", name,
                                     rj_show_cell(member, RJ_LITERAL("lag_bytes")));
        }
        const json_t *account = rj_replicas_ask(rj_doc_text(member, "address")).body;
        if (rj_doc_number(account, "epoch") != rj_doc_number(group, "epoch") ||
            rj_doc_flag(account, "adrift") ||
            !rj_doc_flag(rj_replicas_member(account, name), "in_sync")) {
            return rj_scratch_format("waits for %s to confirm that it is in sync", name);
        }
    }
    return NULL;
}

/* NULL once every group is whole. */
static const char *renew_all(json_t *groups)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        json_t *group = rj_replicas_renew(json_array_get(groups, i));
        (void)json_array_set(groups, i, group);
        const char *lack = lacking(group);
        if (lack != NULL) {
            return rj_scratch_format("%s %s", rj_doc_text(group, "broker"), lack);
        }
    }
    return NULL;
}

enum rj_exit rj_run_cluster_wait(const struct rj_args *args)
{
    uint64_t deadline_ns = deadline_of(args, WAIT_PATIENCE_MS);
    json_t *groups = NULL;
    /* The name server may be on the very member that is restarting. */
    struct rj_round round;
    do {
        round = (struct rj_round){.silent = true};
        groups = rj_replicas_find(args, &round);
    } while (round.failure == RJ_EXIT_UNREACHABLE && pause_before(deadline_ns, NULL));
    if (round.failure != RJ_EXIT_OK || json_array_size(groups) == 0) {
        enum rj_exit status = find_groups(args, &groups);
        if (status != RJ_EXIT_OK) {
            return status;
        }
    }
    for (const char *lack; (lack = renew_all(groups)) != NULL;) {
        if (!pause_before(deadline_ns, groups)) {
            show_groups(groups);
            return rj_cli_fail(RJ_EXIT_PROBLEMS, "the time is up: %s", lack);
        }
    }
    show_groups(groups);
    return RJ_EXIT_OK;
}

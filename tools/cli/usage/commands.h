/* The one table of commands, from which parsing, help, completion and the manual come.
 * A new command is a row in commands.c, and a function declared here. */
#pragma once
#include "tools/cli/output/outcome.h"
#include "tools/cli/usage/options.h"

#define RJ_VERB_MAX_OPTIONS 14
#define RJ_VERB_MAX_EXAMPLES 5

struct rj_args;
typedef enum rj_exit rj_verb_fn(const struct rj_args *args);

/* A command; or the family of those that follow it and start with its name, which may have a `run`
 * of its own but no operands. */
struct rj_verb {
    const char *name;
    const char *operands; /* Values' names, as in "TOPIC [MESSAGE...]". */
    const char *summary;
    const char *details;
    rj_verb_fn *run;
    bool offline;
    enum rj_option options[RJ_VERB_MAX_OPTIONS + 1];
    const char *examples[RJ_VERB_MAX_EXAMPLES + 1];
};

/* Ends with a row that has no name. */
extern const struct rj_verb rj_verbs[];
/* The family of the commands that have no other. */
extern const struct rj_verb rj_verb_root;

/* The member of `family` after `previous`, which is NULL for the first. NULL after the last. */
const struct rj_verb *rj_verb_next(const struct rj_verb *family, const struct rj_verb *previous);
const struct rj_verb *rj_verb_find(const struct rj_verb *family, const char *word);
bool rj_verb_is_family(const struct rj_verb *verb);
/* The last word of its name. */
const char *rj_verb_word(const struct rj_verb *verb);
/* What a user types for it, as in "ramjet topic list". Scratch memory. */
const char *rj_verb_title(const struct rj_verb *verb);
bool rj_verb_takes(const struct rj_verb *verb, enum rj_option option);

rj_verb_fn rj_run_send, rj_run_tail, rj_run_message, rj_run_timers, rj_run_status, rj_run_top;
rj_verb_fn rj_run_topic_list, rj_run_topic_describe, rj_run_topic_create, rj_run_topic_update,
    rj_run_topic_delete;
rj_verb_fn rj_run_group_list, rj_run_group_lag, rj_run_group_members, rj_run_group_why,
    rj_run_group_reset, rj_run_group_delete;
rj_verb_fn rj_run_user_list, rj_run_user_describe, rj_run_user_create, rj_run_user_update,
    rj_run_user_delete, rj_run_user_grant, rj_run_user_revoke;
rj_verb_fn rj_run_cluster, rj_run_cluster_hand_over, rj_run_cluster_forget, rj_run_cluster_wait;
rj_verb_fn rj_run_doctor, rj_run_store_verify, rj_run_store_dump, rj_run_store_repair;
rj_verb_fn rj_run_help, rj_run_completion, rj_run_manual, rj_run_version;

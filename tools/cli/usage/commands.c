#include "tools/cli/usage/commands.h"

#include "tools/cli/output/document.h"

const struct rj_option_row rj_options[RJ_OPT_END] = {
#define X(constant, name, letter, value, help) [RJ_OPT_##constant] = {name, letter, value, help},
    RJ_OPTIONS(X)
#undef X
};

const struct rj_verb rj_verb_root = {
    .name = "",
    .summary = "Send, read, inspect and administer Ramjet and Apache RocketMQ",
    .examples = {"echo hello | ramjet send greetings", "ramjet tail greetings --from start",
                 "ramjet -n mq1:9876 group why billing"},
};

const struct rj_verb rj_verbs[] = {
    {.name = "send",
     .operands = "TOPIC [MESSAGE...]",
     .summary = "Send arguments, lines or files as messages",
     .details = "Without messages or files, it reads standard input. Each line is a message, less "
                "its LF or CRLF. Empty lines are skipped. Messages go in batches, which take turns "
                "over the queues. It succeeds only once all are acknowledged, and otherwise names "
                "the lines that were not.",
     .run = rj_run_send,
     .options = {RJ_OPT_FILE, RJ_OPT_WHOLE, RJ_OPT_NULL_IN, RJ_OPT_KEY, RJ_OPT_KEY_SEPARATOR,
                 RJ_OPT_TAG, RJ_OPT_PROPERTY, RJ_OPT_DELAY, RJ_OPT_AT, RJ_OPT_ORDER_KEY,
                 RJ_OPT_TO_QUEUE, RJ_OPT_FAILED, RJ_OPT_QUIET},
     .examples = {"ramjet send orders 'one pizza' --key order-17 --tag paid -p region=eu",
                  "ramjet send logs --file app.log --order-key app --failed unsent.log",
                  "ramjet send images --whole --file cat.png",
                  "ramjet send reminders 'stretch' --delay 45m"}},
    {.name = "tail",
     .operands = "TOPIC",
     .summary = "Print a topic's messages as they come",
     .details = "Without --group it joins nothing and commits nothing. Each queue's messages come "
                "in order. On a terminal, control characters are shown as escapes. A file or a "
                "pipe gets the exact bytes.",
     .run = rj_run_tail,
     .options = {RJ_OPT_FROM, RJ_OPT_LAST, RJ_OPT_GROUP, RJ_OPT_QUEUE, RJ_OPT_TAGS, RJ_OPT_SQL,
                 RJ_OPT_COUNT, RJ_OPT_EXIT, RJ_OPT_IDLE, RJ_OPT_VERBOSE, RJ_OPT_NULL_OUT,
                 RJ_OPT_RAW},
     .examples = {"ramjet tail orders", "ramjet tail orders --from -10m --tag paid --verbose",
                  "ramjet tail orders --exit --json > orders.jsonl",
                  "ramjet tail orders --group audit --count 100",
                  "ramjet tail images --queue 0 --from 17 --count 1 --raw > cat.png"}},

    {.name = "topic", .summary = "List, describe, create, change and delete topics"},
    {.name = "topic list",
     .summary = "List the topics",
     .run = rj_run_topic_list,
     .options = {RJ_OPT_ALL, RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet topic list --all"}},
    {.name = "topic describe",
     .operands = "TOPIC",
     .summary = "Show a topic's settings, queues and groups",
     .run = rj_run_topic_describe,
     .examples = {"ramjet topic describe orders"}},
    {.name = "topic create",
     .operands = "NAME",
     .summary = "Create a topic on every broker",
     .run = rj_run_topic_create,
     .options = {RJ_OPT_QUEUES, RJ_OPT_ACCESS, RJ_OPT_TYPE, RJ_OPT_IF_MISSING, RJ_OPT_BROKER,
                 RJ_OPT_CLUSTER},
     .examples = {"ramjet topic create orders --queues 16"}},
    {.name = "topic update",
     .operands = "TOPIC",
     .summary = "Change a topic's settings",
     .details = "Settings that are not named stay. It asks before it takes queues away, since "
                "their messages can then no longer be read.",
     .run = rj_run_topic_update,
     .options = {RJ_OPT_QUEUES, RJ_OPT_ACCESS, RJ_OPT_TYPE, RJ_OPT_BROKER, RJ_OPT_YES},
     .examples = {"ramjet topic update orders --queues 32",
                  "ramjet topic update orders --access read"}},
    {.name = "topic delete",
     .operands = "TOPIC",
     .summary = "Delete a topic and its messages",
     .run = rj_run_topic_delete,
     .options = {RJ_OPT_YES},
     .examples = {"ramjet topic delete orders"}},

    {.name = "group", .summary = "Watch, explain, reset and delete consumer groups"},
    {.name = "group list",
     .summary = "List the groups, with their members and lag",
     .run = rj_run_group_list,
     .options = {RJ_OPT_ALL, RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet group list"}},
    {.name = "group lag",
     .operands = "GROUP",
     .summary = "Show how far a group is behind in each queue",
     .run = rj_run_group_lag,
     .options = {RJ_OPT_TOPIC},
     .examples = {"ramjet group lag billing", "ramjet group lag billing --json | jq .lag"}},
    {.name = "group members",
     .operands = "GROUP",
     .summary = "Show who is in a group, and what it subscribes to",
     .run = rj_run_group_members,
     .examples = {"ramjet group members billing"}},
    {.name = "group why",
     .operands = "GROUP",
     .summary = "Find out why a group is not consuming",
     .details = "It looks at the group's settings, members, subscriptions, filters and offsets, "
                "and changes nothing. If messages are waiting, it watches until the offsets move.",
     .run = rj_run_group_why,
     .options = {RJ_OPT_TOPIC, RJ_OPT_WATCH},
     .examples = {"ramjet group why billing", "ramjet group why billing --topic orders"}},
    {.name = "group reset",
     .operands = "GROUP",
     .summary = "Move a group's offsets, to replay or to skip messages",
     .details = "It shows what would change, and asks. Running members follow at their next pull. "
                "Without --topic it moves the group in each of its topics, but for retries.",
     .run = rj_run_group_reset,
     .options = {RJ_OPT_TO, RJ_OPT_TOPIC, RJ_OPT_QUEUE, RJ_OPT_DRY_RUN, RJ_OPT_YES},
     .examples = {"ramjet group reset billing --to -2h --dry-run",
                  "ramjet group reset billing --topic orders --to now",
                  "ramjet group reset billing --topic orders --queue 3 --to 1042"}},
    {.name = "group delete",
     .operands = "GROUP",
     .summary = "Delete a group with its offsets, retries and dead letters",
     .details = "A group that has members is refused, because they would create it again.",
     .run = rj_run_group_delete,
     .options = {RJ_OPT_YES},
     .examples = {"ramjet group delete billing"}},

    {.name = "message",
     .operands = "TOPIC [ID]",
     .summary = "Find messages by id or by key",
     .details = "ID is the id that applications see, or an offset id. A broker gives the newest "
                "64 messages of a key.",
     .run = rj_run_message,
     .options = {RJ_OPT_BY_KEY, RJ_OPT_SINCE, RJ_OPT_UNTIL, RJ_OPT_RAW},
     .examples = {"ramjet message orders --key order-17",
                  "ramjet message orders 7F00000100002A9F0000000000001050 --raw > body"}},
    {.name = "timers",
     .operands = "[TOPIC]",
     .summary = "List the messages that wait for their time (Ramjet only)",
     .run = rj_run_timers,
     .options = {RJ_OPT_LIMIT, RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet timers reminders --limit 10"}},

    {.name = "user", .summary = "Manage accounts, their rights and their rate limits"},
    {.name = "user list",
     .summary = "List the accounts",
     .run = rj_run_user_list,
     .options = {RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet --credentials data/admin.yml user list"}},
    {.name = "user describe",
     .operands = "ACCOUNT",
     .summary = "Show an account and its rights",
     .run = rj_run_user_describe,
     .options = {RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet user describe shop"}},
    {.name = "user create",
     .operands = "NAME",
     .summary = "Create an account on every broker",
     .details = "A secret is never an argument, where other users of the host could read it. "
                "Only Ramjet has rate limits.",
     .run = rj_run_user_create,
     .options = {RJ_OPT_NEW_SECRET_FILE, RJ_OPT_ROLE, RJ_OPT_MESSAGE_RATE, RJ_OPT_BYTE_RATE,
                 RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet user create shop --message-rate 5000",
                  "ramjet user create admin --role super --new-secret-file admin.secret"}},
    {.name = "user update",
     .operands = "ACCOUNT",
     .summary = "Change an account's secret, role, state or limits",
     .run = rj_run_user_update,
     .options = {RJ_OPT_NEW_SECRET, RJ_OPT_NEW_SECRET_FILE, RJ_OPT_ROLE, RJ_OPT_STATE,
                 RJ_OPT_MESSAGE_RATE, RJ_OPT_BYTE_RATE, RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet user update shop --new-secret",
                  "ramjet user update shop --byte-rate 10M"}},
    {.name = "user delete",
     .operands = "ACCOUNT",
     .summary = "Delete an account and its rights",
     .run = rj_run_user_delete,
     .options = {RJ_OPT_YES, RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet user delete shop"}},
    {.name = "user grant",
     .operands = "ACCOUNT pub|sub|create|update|delete|get|list|all...",
     .summary = "Set what an account may do with topics, groups or clusters",
     .details = "The rule replaces the account's earlier one for the same name. A consumer needs "
                "sub on its topic and on its group. To look offsets up on Apache's broker, it also "
                "needs get.",
     .run = rj_run_user_grant,
     .options = {RJ_OPT_ON_TOPIC, RJ_OPT_ON_GROUP, RJ_OPT_ON_CLUSTER, RJ_OPT_SOURCE, RJ_OPT_DENY,
                 RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet user grant shop pub --topic 'orders*'",
                  "ramjet user grant billing sub --topic orders --group billing"}},
    {.name = "user revoke",
     .operands = "ACCOUNT",
     .summary = "Remove an account's rules for topics, groups or clusters",
     .run = rj_run_user_revoke,
     .options = {RJ_OPT_ON_TOPIC, RJ_OPT_ON_GROUP, RJ_OPT_ON_CLUSTER, RJ_OPT_YES, RJ_OPT_BROKER,
                 RJ_OPT_CLUSTER},
     .examples = {"ramjet user revoke shop --topic 'orders*'"}},

    {.name = "cluster",
     .summary = "Show replica groups, and change their leaders (Ramjet only)",
     .details = "It shows each group's members, their roles and lag, and who is in sync. It fails "
                "if a group takes no writes.",
     .run = rj_run_cluster,
     .options = {RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet cluster", "ramjet cluster --json | jq -r '.groups[0].leader'"}},
    {.name = "cluster hand-over",
     .operands = "[MEMBER]",
     .summary = "Make another member the leader",
     .details = "Without a name, it is any that is in sync. It waits until the new leader accepts "
                "writes, for 30 seconds or --timeout.",
     .run = rj_run_cluster_hand_over,
     .options = {RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet cluster hand-over", "ramjet cluster hand-over mq2 --broker broker-a"}},
    {.name = "cluster wait",
     .summary = "Wait until every member is in sync",
     .details = "It is for the pause between the restarts of two members. It gives up after 10 "
                "minutes or --timeout.",
     .run = rj_run_cluster_wait,
     .options = {RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet cluster wait --timeout 1h"}},
    {.name = "cluster forget",
     .operands = "MEMBER",
     .summary = "Remove a member that is gone for good",
     .run = rj_run_cluster_forget,
     .options = {RJ_OPT_YES, RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet cluster forget mq3"}},

    {.name = "status",
     .summary = "Show each broker's version, rates and disk",
     .run = rj_run_status,
     .options = {RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet status"}},
    {.name = "top",
     .summary = "Watch brokers, topics and groups live",
     .details = "Press q to quit. Without a terminal it prints one update after another.",
     .run = rj_run_top,
     .options = {RJ_OPT_INTERVAL, RJ_OPT_UPDATES, RJ_OPT_ALL, RJ_OPT_BROKER, RJ_OPT_CLUSTER},
     .examples = {"ramjet top", "ramjet top --count 1 --json"}},
    {.name = "doctor",
     .summary = "Check this host's tuning, and suggest a core plan",
     .details = "It checks huge pages, isolation, interrupts, the governor, limits, the disk and "
                "io_uring, and changes nothing. Run it as the broker's user.",
     .run = rj_run_doctor,
     .offline = true,
     .options = {RJ_OPT_DIR, RJ_OPT_STRICT, RJ_OPT_ROOT},
     .examples = {"ramjet doctor --dir /var/lib/ramjet"}},

    {.name = "store", .summary = "Read or repair the files of a stopped broker", .offline = true},
    {.name = "store verify",
     .operands = "DIR",
     .summary = "Check every entry of the log, and the checkpoints",
     .details = "It changes nothing.",
     .run = rj_run_store_verify,
     .offline = true,
     .examples = {"ramjet store verify /var/lib/ramjet"}},
    {.name = "store repair",
     .operands = "DIR",
     .summary = "Let a broker start that refuses because of damage",
     .details = "It deletes the accounts that a lost entry may have revoked, and names the topics "
                "that have lost their names. Copy the directory first.",
     .run = rj_run_store_repair,
     .offline = true,
     .options = {RJ_OPT_YES, RJ_OPT_TIMERS},
     .examples = {"ramjet store repair /var/lib/ramjet"}},
    {.name = "store dump",
     .operands = "DIR",
     .summary = "Print the log's entries",
     .details = "It changes nothing, and never prints an account's secret.",
     .run = rj_run_store_dump,
     .offline = true,
     .options = {RJ_OPT_TOPIC, RJ_OPT_KIND, RJ_OPT_START, RJ_OPT_ENTRIES, RJ_OPT_BODIES},
     .examples = {"ramjet store dump data --kind object",
                  "ramjet store dump data --topic orders --bodies --json"}},

    {.name = "completion",
     .operands = "bash|zsh|fish",
     .summary = "Print a shell's completion script",
     .details = "It completes commands and options, and the names of topics and groups.",
     .run = rj_run_completion,
     .offline = true,
     .examples = {"source <(ramjet completion bash)", "ramjet completion fish | source"}},
    {.name = "manual",
     .summary = "Print the manual page",
     .run = rj_run_manual,
     .offline = true,
     .examples = {"ramjet manual | man -l -"}},
    {.name = "version", .summary = "Print the version", .run = rj_run_version, .offline = true},
    {.name = "help",
     .operands = "[COMMAND...]",
     .summary = "Explain a command",
     .run = rj_run_help,
     .offline = true,
     .examples = {"ramjet help group reset"}},
    {0},
};

const char *rj_verb_word(const struct rj_verb *verb)
{
    const char *space = strrchr(verb->name, ' ');
    return space != NULL ? space + 1 : verb->name;
}

const char *rj_verb_title(const struct rj_verb *verb)
{
    return verb == &rj_verb_root ? "ramjet" : rj_scratch_format("ramjet %s", verb->name);
}

const struct rj_verb *rj_verb_next(const struct rj_verb *family, const struct rj_verb *previous)
{
    size_t len = strlen(family->name);
    for (const struct rj_verb *verb = previous ? previous + 1 : rj_verbs; verb->name; verb++) {
        if (strncmp(verb->name, family->name, len) == 0 &&
            rj_verb_word(verb) == verb->name + len + (len > 0)) {
            return verb;
        }
    }
    return NULL;
}

const struct rj_verb *rj_verb_find(const struct rj_verb *family, const char *word)
{
    const struct rj_verb *verb = rj_verb_next(family, NULL);
    while (verb != NULL && strcmp(rj_verb_word(verb), word) != 0) {
        verb = rj_verb_next(family, verb);
    }
    return verb;
}

bool rj_verb_is_family(const struct rj_verb *verb)
{
    return rj_verb_next(verb, NULL) != NULL;
}

bool rj_verb_takes(const struct rj_verb *verb, enum rj_option option)
{
    bool taken = option < (verb->offline ? RJ_OPT_FIRST_CONNECTING : RJ_OPT_FIRST_OWN);
    for (const enum rj_option *own = verb->options; *own != RJ_OPT_NONE; own++) {
        taken |= *own == option;
    }
    return taken;
}

/* Every option: constant, name, letter, value, help. A flag has no value.
 *
 * The value's name is also its type (values.h), which decides how it is checked and completed. One
 * that ends in "..." may be repeated. Two options can share a name if no command takes both. */
#pragma once

/* clang-format off */
#define RJ_OPTIONS(X) \
    X(HELP, "help", 'h', NULL, "Show how to use the command.") \
    X(JSON, "json", 0, NULL, "Print JSON for scripts instead of text for people.") \
    X(NAMESERVER, "nameserver", 'n', "HOST:PORT", \
      "The name servers, with commas between. Default: $RAMJET_NAMESERVER, or 127.0.0.1:9876.") \
    X(CREDENTIALS, "credentials", 0, "FILE", \
      "An account and its secret, as in the broker's admin.yml or mqadmin's tools.yml. Default: " \
      "$RAMJET_CREDENTIALS.") \
    X(USER, "user", 'u', "ACCOUNT", \
      "Or the account alone. Default: $RAMJET_USER. Its secret comes from " \
      "--secret-file, $RAMJET_SECRET or a prompt.") \
    X(SECRET_FILE, "secret-file", 0, "FILE", "Holds the account's secret, on its first line.") \
    X(TLS, "tls", 0, NULL, "Use TLS. Any of the next three implies it.") \
    X(TLS_CA, "tls-ca", 0, "FILE", \
      "The authorities to trust. Default: $RAMJET_TLS_CA, or the system's.") \
    X(TLS_CERT, "tls-cert", 0, "FILE", "A client certificate. Default: $RAMJET_TLS_CERT.") \
    X(TLS_KEY, "tls-key", 0, "FILE", "Its key. Default: $RAMJET_TLS_KEY, or the same file.") \
    X(TIMEOUT, "timeout", 0, "DURATION", "How long a request may take. Default: 10s.") \
    X(YES, "yes", 'y', NULL, "Do not ask first.") \
    X(BROKER, "broker", 'b', "BROKER", "Only on the broker of this name.") \
    X(CLUSTER, "cluster", 0, "CLUSTER", "Only on the brokers of this cluster.") \
    X(ALL, "all", 'a', NULL, "Also those that the system keeps for itself.") \
    X(TOPIC, "topic", 't', "TOPIC", "Only this topic.") \
    X(QUEUE, "queue", 'q', "[BROKER:]ID", "Only this queue.") \
    X(FILE, "file", 'f', "FILE...", "Read this file. \"-\" is standard input.") \
    X(WHOLE, "whole", 'w', NULL, "Send each file as one message, byte for byte.") \
    X(NULL_IN, "null", '0', NULL, "Messages end with a zero byte, not with a newline.") \
    X(KEY, "key", 'k', "KEY...", "A key by which the messages can be looked up.") \
    X(KEY_SEPARATOR, "key-separator", 'K', "TEXT", \
      "Each line is a key, this text, and the body. \\t is a tab.") \
    X(TAG, "tag", 't', "TAG", "A tag by which consumers can filter.") \
    X(PROPERTY, "property", 'p', "NAME=VALUE...", "A property of each message.") \
    X(DELAY, "delay", 'd', "DURATION", "Deliver after this long.") \
    X(AT, "at", 0, "TIME", "Deliver at this time.") \
    X(ORDER_KEY, "order-key", 'o', "KEY", "Keep the order, in the queue that this key picks.") \
    X(TO_QUEUE, "queue", 'q', "[BROKER:]ID", "Keep the order, in this queue.") \
    X(FAILED, "failed", 0, "FILE", \
      "Write the lines that fail, and any left unsent, to this new file for another try.") \
    X(QUIET, "quiet", 0, NULL, "Say nothing unless something fails.") \
    X(FROM, "from", 'f', "PLACE", \
      "Where to begin: now (the default), start, an offset, or a time.") \
    X(LAST, "last", 'l', "N", "Begin this many messages before the end of each queue.") \
    X(GROUP, "group", 'g', "GROUP", \
      "Join this group, share its queues, and commit what is printed. --from then applies only " \
      "where the group has no offset.") \
    X(COUNT, "count", 'c', "N", "End after this many messages.") \
    X(EXIT, "exit", 'e', NULL, \
      "End after what is stored now. The default of --from is then start.") \
    X(IDLE, "idle", 0, "DURATION", "End once nothing has come for this long.") \
    X(TAGS, "tag", 't', "TAG...", "Only messages with this tag.") \
    X(SQL, "sql", 0, "CONDITION", "Only messages whose properties meet this SQL92 condition.") \
    X(VERBOSE, "verbose", 'v', NULL, "Put a line of time, place, tag and keys before each body.") \
    X(NULL_OUT, "null", '0', NULL, "End each body with a zero byte, not with a newline.") \
    X(RAW, "raw", 'r', NULL, "Print bodies alone, with nothing between or after them.") \
    X(QUEUES, "queues", 'q', "N", "The queues on each broker. A new topic's default is 8.") \
    X(ACCESS, "access", 0, "read-write|read|write|none", "What clients may do.") \
    X(TYPE, "type", 0, "normal|fifo|delay|transaction", \
      "The kind of message that gRPC clients may send.") \
    X(IF_MISSING, "if-missing", 0, NULL, "Succeed, and change nothing, where it exists already.") \
    X(TO, "to", 0, "PLACE", "The new place: start, now, a time, or with --queue an offset.") \
    X(DRY_RUN, "dry-run", 0, NULL, "Show what would change, and change nothing.") \
    X(WATCH, "watch", 'w', "DURATION", "How long to wait for an offset to move. Default: 12s.") \
    X(BY_KEY, "key", 'k', "KEY", "Find the messages with this key.") \
    X(SINCE, "since", 0, "TIME", "Only those stored at or after this time.") \
    X(UNTIL, "until", 0, "TIME", "Only those stored at or before this time.") \
    X(LIMIT, "limit", 'l', "N", "Show this many of the soonest. Default: 50.") \
    X(NEW_SECRET_FILE, "new-secret-file", 0, "FILE", \
      "Holds the new secret. \"-\" is standard input. Default: $RAMJET_NEW_SECRET, or a prompt.") \
    X(NEW_SECRET, "new-secret", 0, NULL, "Change the secret.") \
    X(ROLE, "role", 0, "normal|super", "A super account may do anything.") \
    X(STATE, "state", 0, "enabled|disabled", "A disabled account is refused.") \
    X(MESSAGE_RATE, "message-rate", 0, "N", "The most messages it may send a second. 0 is no limit.") \
    X(BYTE_RATE, "byte-rate", 0, "SIZE", "The most bytes it may send a second. 0 is no limit.") \
    X(ON_TOPIC, "topic", 't', "TOPIC...", "A topic, a prefix followed by *, or * alone.") \
    X(ON_GROUP, "group", 'g', "GROUP...", "A group, likewise.") \
    X(ON_CLUSTER, "on-cluster", 0, "CLUSTER...", "A cluster, likewise.") \
    X(SOURCE, "source", 0, "ADDRESS...", "Only from this address or CIDR block.") \
    X(DENY, "deny", 0, NULL, "Forbid the actions instead.") \
    X(INTERVAL, "interval", 'i', "DURATION", "The time between updates. Default: 2s.") \
    X(UPDATES, "count", 'c', "N", "End after this many updates.") \
    X(DIR, "dir", 'd', "DIR", "The store's directory, or where it will be. Default: here.") \
    X(ROOT, "root", 0, "DIR", "Read proc and sys under this directory, such as a host's copy.") \
    X(STRICT, "strict", 0, NULL, "Count warnings as problems.") \
    X(KIND, "kind", 'k', "KIND...", "Only entries of this kind, such as record or object.") \
    X(START, "start", 0, "N", "Only from this position in the log.") \
    X(ENTRIES, "count", 'c', "N", "End after this many entries.") \
    X(TIMERS, "timers", 0, "keep|drop", \
      "If a recall may be lost: deliver all pending timers, or none.") \
    X(BODIES, "bodies", 0, NULL, "Also show the messages' properties and bodies.")
/* clang-format on */

enum rj_option {
    RJ_OPT_NONE,
#define X(constant, name, letter, value, help) RJ_OPT_##constant,
    RJ_OPTIONS(X)
#undef X
    RJ_OPT_END,
    /* Every command takes those before the first, and one that connects all before the second. */
    RJ_OPT_FIRST_CONNECTING = RJ_OPT_NAMESERVER,
    RJ_OPT_FIRST_OWN = RJ_OPT_YES,
};

struct rj_option_row {
    const char *name;
    char letter;
    const char *value;
    const char *help;
};

extern const struct rj_option_row rj_options[RJ_OPT_END];

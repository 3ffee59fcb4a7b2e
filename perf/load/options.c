#include "perf/load/options.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "codec/client/calls.h"
#include "perf/load/filter.h"
#include "perf/load/rules.h"

#define DAY_NS (86400 * RJ_NS_PER_S)

struct unit {
    const char *suffix;
    uint64_t factor;
};

/* What an option takes. A quantity has units, which end at a NULL suffix. */
struct kind {
    const char *placeholder;
    const char *example;
    struct unit units[8];
};

static const struct kind flag = {.placeholder = ""};
static const struct kind address = {.placeholder = "HOST:PORT"};
static const struct kind name = {.placeholder = "NAME"};
static const struct kind file = {.placeholder = "FILE"};
static const struct kind words = {.placeholder = "TEXT"};
static const struct kind number = {
    "N", "a whole number such as 64, 20k or 1M", {{"", 1}, {"k", 1000}, {"M", 1000000}}};
static const struct kind size = {
    "BYTES",
    "a size such as 128, 16KiB or 4MiB",
    {{"", 1}, {"B", 1}, {"K", RJ_KIB}, {"KiB", RJ_KIB}, {"M", RJ_MIB}, {"MiB", RJ_MIB}}};
static const struct kind time_span = {"TIME",
                                      "a time such as 500ms, 10s or 2m",
                                      {{"", RJ_NS_PER_S},
                                       {"us", RJ_NS_PER_US},
                                       {"ms", RJ_NS_PER_MS},
                                       {"s", RJ_NS_PER_S},
                                       {"m", 60 * RJ_NS_PER_S},
                                       {"h", 3600 * RJ_NS_PER_S}}};

struct option {
    const char *name;
    char letter;
    const struct kind *kind;
    size_t member_at;
    uint64_t min;
    uint64_t max;
    const char *range;
    const char *help;
};

#define AT(member) offsetof(struct rj_load_options, member)
#define NO_RANGE 0, 0, NULL
static const struct option options[] = {
    {"nameserver", 'n', &address, AT(nameserver), NO_RANGE,
     "find the broker through this name server"},
    {"broker", 'b', &address, AT(broker), NO_RANGE, "or go straight to this broker"},
    {"kafka", 0, &flag, AT(kafka), NO_RANGE, "send or pull in Kafka's protocol, with --broker"},
    {"nats", 0, &flag, AT(nats), NO_RANGE,
     "send to the NATS JetStream stream TOPIC, with --broker;\n--queues counts its subjects (1)"},
    {"broker-name", 0, &name, AT(broker_name), NO_RANGE, "the broker to load (the route's first)"},
    {"topic", 't', &name, AT(topic), NO_RANGE, "the topic (RamjetPerf)"},
    {"group", 'g', &name, AT(group), NO_RANGE, "the producer and consumer group (ramjet-perf)"},
    {"queues", 'q', &number, AT(queues), 1, 65536, "1 to 65536", "queues to use, in turn (8)"},
    {"topics", 0, &number, AT(topics), 1, 10000, "1 to 10k",
     "for send, use TOPIC-0, TOPIC-1 and so on, each\nwith --queues queues"},
    {"groups", 0, &number, AT(groups), 1, 10000, "1 to 10k",
     "for pull and e2e, read as GROUP-0, GROUP-1 and so on,\nwhich each get everything and commit "
     "with each pull"},
    {"no-create", 0, &flag, AT(no_create), NO_RANGE, "never create or resize the topic"},
    {"connections", 'c', &number, AT(connections), 1, 100000, "1 to 100k",
     "connections; pulls use at most one for each\nqueue and group (1)"},
    {"subscribers", 0, &number, AT(subscribers), 1, RJ_LOAD_MAX_SUBSCRIBERS, "1 to 100k",
     "for e2e --stomp, connections that subscribe\nto each topic (1)"},
    {"window", 'w', &number, AT(window), 1, RJ_CALLS_MAX, "1 to 1048576",
     "sends in flight on a connection (128; 4096 with --rate;\n5 with --kafka), or for pull, pulls "
     "in flight\n"
     "on a queue (1)"},
    {"size", 's', &size, AT(body_bytes), 1, 15 * RJ_MIB, "1 to 15MiB",
     "the body of each message (1KiB)"},
    {"properties", 0, &number, AT(properties), 0, 500, "0 to 500",
     "add this many properties or headers, with values\nof 24 bytes (0)"},
    {"escaped", 0, &flag, AT(escaped), NO_RANGE, "give those values characters that need escapes"},
    {"batch", 0, &number, AT(batch), 1, 65536, "1 to 65536",
     "the most messages that a pull asks for (32),\nor those in each request of send (1)"},
    {"delay", 0, &time_span, AT(delay_ns), RJ_NS_PER_MS, 365 * DAY_NS, "1ms to 8760h",
     "send timers that are due this much later;\ne2e then times how late they are"},
    {"spread", 0, &time_span, AT(spread_ns), 0, DAY_NS, "0 to 24h",
     "add up to this to each delay, at random (0)"},
    {"together", 0, &flag, AT(together), NO_RANGE,
     "count --delay from the start of the run;\ne2e then starts with the first delivery"},
    {"transactional", 0, &flag, AT(transactional), NO_RANGE, "send half messages, and commit each"},
    {"sql", 0, &flag, AT(sql), NO_RANGE,
     "send a property by which pull then takes some\nof the messages, with an SQL92 filter"},
    {"tag", 0, &flag, AT(tag), NO_RANGE, "the same with a tag"},
    {"one-in", 0, &number, AT(one_in), 1, RJ_FILTER_SCORES, "1 to 10k",
     "how many messages those filters pass (1 in 2)"},
    {"stomp", 0, &flag, AT(stomp), NO_RANGE,
     "speak STOMP, with receipts: send is persistent, to\n/queue/TOPIC-0, pull takes --count "
     "messages from\nthere, and e2e goes through "
     "/topic/TOPIC-0;\n--queues counts such destinations (1)"},
    {"binary", 0, &flag, AT(binary), NO_RANGE, "binary headers instead of JSON"},
    {"credentials", 0, &file, AT(credentials), NO_RANGE,
     "sign with the accessKey and secretKey in this file"},
    {"tls", 0, &flag, AT(tls), NO_RANGE, "use TLS, as each of the next three does too"},
    {"tls-authority", 0, &file, AT(trust.authority), NO_RANGE, "whom to trust (the system's list)"},
    {"tls-cert", 0, &file, AT(trust.certificate), NO_RANGE, "a client certificate (none)"},
    {"tls-key", 0, &file, AT(trust.key), NO_RANGE, "its key (in the same file)"},
    {"rate", 'r', &number, AT(rate), 1, 1000000000, "1 to 1000M",
     "requests a second in all (a closed loop)"},
    {"duration", 'd', &time_span, AT(duration_ns), RJ_NS_PER_MS, 30 * DAY_NS, "1ms to 720h",
     "stop after this time (10s; pull reads once)"},
    {"count", 0, &number, AT(count), 1, UINT64_C(1000000000000), "1 to 1000000M",
     "stop after this many messages"},
    {"warmup", 0, &time_span, AT(warmup_ns), 0, DAY_NS, "0 to 24h",
     "run this long before measuring (0)"},
    {"timeout", 0, &time_span, AT(timeout_ns), RJ_NS_PER_MS, DAY_NS, "1ms to 24h",
     "give up when a reply is this late (15s)"},
    {"dpdk-device", 0, &words, AT(port.device), NO_RANGE,
     "use Ramjet's own TCP on this DPDK device,\nsuch as net_memif0,role=client"},
    {"dpdk-address", 0, &words, AT(port.address), NO_RANGE,
     "the load's address there, such as 192.0.2.2/24"},
    {"dpdk-gateway", 0, &words, AT(port.gateway), NO_RANGE, "the way to other networks (none)"},
    {"dpdk-mtu", 0, &number, AT(port.mtu), 576, 9600, "576 to 9600", "the port's MTU (1500)"},
    {"dpdk-eal-args", 0, &words, AT(port.eal_args), NO_RANGE,
     "arguments for DPDK (--no-huge --no-pci)"},
    {"dpdk-spin", 0, &time_span, AT(port.spin_ns), 0, DAY_NS, "0 to 24h",
     "poll this long before a nap (20us)"},
    {"json", 0, &flag, AT(json), NO_RANGE, "print the result as JSON"},
    {"quiet", 0, &flag, AT(quiet), NO_RANGE, "print no progress on standard error"},
    {"help", 'h', &flag, AT(help), NO_RANGE, "print this text"},
    {"version", 0, &flag, AT(version), NO_RANGE, "print the version"},
};

static const char *const mode_names[] = {"send", "pull", "e2e", "pop"};

const char *rj_load_mode_name(enum rj_load_mode mode)
{
    return mode_names[mode];
}

void rj_load_options_print_help(FILE *to)
{
    (void)fputs(
        "Usage: ramjet-perf send|pull|e2e|pop (-n HOST:PORT | -b HOST:PORT) [OPTION]...\n"
        "Measures any broker that speaks RocketMQ's Remoting protocol, Kafka's, STOMP or NATS.\n\n"
        "  send  sends one message a request, as the Java client does, and times each reply\n"
        "  pull  reads the topic's backlog and times each pull; with --duration or --count it\n"
        "        starts again at the end\n"
        "  e2e   sends while long polls wait, and times each message from sender to consumer\n"
        "  pop   pops the backlog once as a new group, with --window pops on a connection (4),\n"
        "        and times each up to the last of its acknowledgements\n\n"
        "Options, with their defaults:\n",
        to);
    for (size_t i = 0; i < RJ_COUNT_OF(options); i++) {
        const struct option *option = &options[i];
        char letter[] = {'-', option->letter, ',', '\0'};
        int column = fprintf(to, "  %3s --%s %s", option->letter ? letter : "", option->name,
                             option->kind->placeholder);
        for (const char *line = option->help; *line != '\0'; column = 0) {
            int len = (int)strcspn(line, "\n");
            (void)fprintf(to, "%*s%.*s\n", 30 - column, "", len, line);
            line += len + (line[len] == '\n');
        }
    }
    (void)fputs(
        "\nsend and e2e create the topic with --queues queues, unless the name server shows that\n"
        "it has enough. With --rate, latency counts from when each request was due, so a stall\n"
        "is charged to every request that it delays. Only successes count in rates and latencies.\n"
        "The exit status is 1 if any measured request failed, and 2 for a bad command line.\n\n"
        "Examples:\n"
        "  ramjet-perf send -n 127.0.0.1:9876 --size 128 --window 4096\n"
        "  ramjet-perf e2e -n 127.0.0.1:9876 --rate 20k --warmup 2s --json\n"
        "  ramjet-perf send --kafka -b 127.0.0.1:9092 --connections 16 --batch 16\n"
        "  ramjet-perf e2e --stomp -b 127.0.0.1:61613 --size 128 --subscribers 1000\n",
        to);
}

static bool parse_quantity(const struct option *option, const char *text, uint64_t *out,
                           struct rj_problem *problem)
{
    size_t digits = strspn(text, "0123456789.");
    char *end = NULL;
    double value = strtod(text, &end);
    const struct unit *unit = option->kind->units;
    while (unit->suffix != NULL && strcasecmp(unit->suffix, end + strspn(end, " ")) != 0) {
        unit++;
    }
    bool fraction = unit->factor == 1 && memchr(text, '.', digits) != NULL;
    if (digits == 0 || end != text + digits || unit->suffix == NULL || fraction) {
        return rj_problem_set(problem, "--%s takes %s, not \"%s\"", option->name,
                              option->kind->example, text);
    }
    value = round(value * (double)unit->factor);
    if (value < (double)option->min || value > (double)option->max) {
        return rj_problem_set(problem, "--%s must be from %s, not %s", option->name, option->range,
                              text);
    }
    *out = (uint64_t)value;
    return true;
}

/* Takes "--name", "--name=value", "-x" and "-xvalue". */
static const struct option *find_option(const char *arg, const char **value)
{
    for (size_t i = 0; i < RJ_COUNT_OF(options); i++) {
        size_t len = strlen(options[i].name);
        if (arg[1] == '-' && strcspn(arg + 2, "=") == len &&
            strncmp(arg + 2, options[i].name, len) == 0) {
            *value = arg[2 + len] == '=' ? arg + 3 + len : NULL;
            return &options[i];
        }
        if (arg[1] != '\0' && arg[1] == options[i].letter) {
            *value = arg[2] != '\0' ? arg + 2 : NULL;
            return &options[i];
        }
    }
    return NULL;
}

static bool set_option(const struct option *option, const char *value, struct rj_load_options *out,
                       struct rj_problem *problem)
{
    void *member = (char *)out + option->member_at;
    if (option->kind == &flag) {
        *(bool *)member = true;
        return value == NULL || rj_problem_set(problem, "--%s takes no value", option->name);
    }
    if (value == NULL) {
        return rj_problem_set(problem, "--%s needs %s", option->name, option->kind->placeholder);
    }
    if (option->range != NULL) {
        return parse_quantity(option, value, member, problem);
    }
    *(const char **)member = value;
    return true;
}

static bool set_mode(const char *mode, struct rj_load_options *out, struct rj_problem *problem)
{
    if (mode == NULL) {
        return rj_problem_set(problem, "say what to measure: send, pull, e2e or pop");
    }
    for (size_t i = 0; i < RJ_COUNT_OF(mode_names); i++) {
        if (strcmp(mode, mode_names[i]) == 0) {
            out->mode = (enum rj_load_mode)i;
            return true;
        }
    }
    return rj_problem_set(problem, "no command \"%s\"; there are send, pull, e2e and pop", mode);
}

bool rj_load_options_parse(int count, const char *const *args, struct rj_load_options *out,
                           struct rj_problem *problem)
{
    *out = (struct rj_load_options){
        .topic = "RamjetPerf",
        .group = "ramjet-perf",
        .subscribers = 1,
        .connections = 1,
        .one_in = 2,
        .body_bytes = RJ_KIB,
        .timeout_ns = 15 * RJ_NS_PER_S,
        .port = {.mtu = 1500, .spin_ns = 20 * RJ_NS_PER_US},
    };
    const char *mode = NULL;
    for (int i = 0; i < count; i++) {
        if (args[i][0] != '-' && mode == NULL) {
            mode = args[i];
            continue;
        }
        const char *value = NULL;
        const struct option *option = args[i][0] == '-' ? find_option(args[i], &value) : NULL;
        if (option == NULL) {
            return rj_problem_set(problem, "no option \"%s\"", args[i]);
        }
        if (value == NULL && option->kind != &flag && i + 1 < count) {
            value = args[++i];
        }
        if (!set_option(option, value, out, problem)) {
            return false;
        }
    }
    if (out->help || out->version) {
        return true;
    }
    return set_mode(mode, out, problem) && rj_load_rules_apply(out, problem);
}

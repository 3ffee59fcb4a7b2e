/* `ramjet group why`: gathers what the brokers know of a group, and checks its settings and
 * offsets. */
#include <inttypes.h>
#include <poll.h>

#include "codec/rocketmq/names.h"
#include "store/os/clock.h"
#include "tools/cli/cluster/replicas.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"
#include "tools/cli/why/inquest.h"

/* Clients commit every five seconds. */
#define DEFAULT_WATCH_MS 12000
#define POP_WATCH_MS 1000
#define WATCH_STEP_MS 250
#define MAX_QUEUES_NAMED 5

static json_t *note_topic(struct rj_inquest *inquest, const char *topic)
{
    const char *only = rj_args_text(inquest->args, RJ_OPT_TOPIC);
    bool wanted =
        only != NULL ? strcmp(only, topic) == 0 : !rj_topic_is_retry(rj_slice_of_text(topic));
    return wanted ? rj_doc_row(inquest->topics, "topic", topic) : rj_doc_object();
}

static void gather_members(struct rj_inquest *inquest)
{
    size_t i;
    json_t *broker;
    json_array_foreach (inquest->brokers, i, broker) {
        json_t *roster = rj_overview_roster(broker, inquest->group, &inquest->round);
        if (roster != NULL) {
            rj_doc_put(broker, "roster", roster);
            inquest->members =
                rj_max(inquest->members, json_array_size(json_object_get(roster, "connectionSet")));
            inquest->broadcast |= strcmp(rj_doc_text(roster, "messageModel"), "BROADCASTING") == 0;
        }
        const char *topic;
        json_t *subscription;
        json_object_foreach (json_object_get(roster, "subscriptionTable"), topic, subscription) {
            rj_doc_put(note_topic(inquest, topic), "subscription", subscription);
        }
    }
    const char *only = rj_args_text(inquest->args, RJ_OPT_TOPIC);
    if (only != NULL && json_object_get(note_topic(inquest, only), "subscription") == NULL &&
        inquest->members > 0) {
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "not-subscribed",
                        "Its members do not subscribe to %s.", only);
        rj_findings_advise(inquest->findings, "ramjet group members %s", inquest->group);
    }
}

/* Includes the topics that it subscribes to but in which it has committed nothing. */
static json_t *read_progress(struct rj_inquest *inquest)
{
    const char *only = rj_args_text(inquest->args, RJ_OPT_TOPIC);
    json_t *queues = rj_overview_progress(inquest->brokers, inquest->group, only, &inquest->round);
    json_t *covered = rj_doc_object();
    for (size_t i = 0; i < json_array_size(queues); i++) {
        const char *topic = rj_doc_text(json_array_get(queues, i), "topic");
        rj_doc_put(covered, topic, note_topic(inquest, topic));
    }
    for (void *at = json_object_iter(inquest->topics); only == NULL && at != NULL;
         at = json_object_iter_next(inquest->topics, at)) {
        if (json_object_get(covered, json_object_iter_key(at)) == NULL) {
            (void)json_array_extend(queues, rj_overview_progress(inquest->brokers, inquest->group,
                                                                 json_object_iter_key(at),
                                                                 &inquest->round));
        }
    }
    return queues;
}

static void check_settings(struct rj_inquest *inquest)
{
    size_t i;
    json_t *broker;
    json_array_foreach (inquest->brokers, i, broker) {
        const json_t *config = json_object_get(broker, "config");
        bool paused = json_is_false(json_object_get(config, "consumeEnable"));
        if (paused || (inquest->broadcast &&
                       json_is_false(json_object_get(config, "consumeBroadcastEnable")))) {
            rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "paused",
                            "%s is switched off for it on %s.",
                            paused ? "Consuming" : "Broadcasting", rj_doc_text(broker, "broker"));
            rj_findings_advise(inquest->findings, "mqadmin updateSubGroup -b %s -g %s -s true%s",
                               rj_doc_text(broker, "address"), inquest->group,
                               inquest->broadcast ? " -d true" : "");
        }
    }
    const char *dead_topic = rj_scratch_format("%s%s", RJ_DLQ_PREFIX, inquest->group);
    int64_t dead = rj_overview_sum(
        rj_overview_queues(inquest->brokers, dead_topic, &(struct rj_round){.silent = true}),
        "messages");
    if (dead > 0) {
        rj_findings_add(inquest->findings, RJ_GRADE_WARNING, "dead-letters",
                        "It has given up on %s.", rj_text_count(dead, "message"));
        rj_findings_advise(inquest->findings, "ramjet tail %s --exit --verbose", dead_topic);
    }
}

static void check_replicas(struct rj_inquest *inquest)
{
    size_t i;
    json_t *broker;
    json_array_foreach (inquest->brokers, i, broker) {
        const json_t *group = rj_replicas_of(broker);
        const char *trouble = group != NULL ? rj_replicas_trouble(group) : NULL;
        if (trouble != NULL) {
            rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "replicas",
                            "It cannot commit offsets, because %s %s.",
                            rj_doc_text(broker, "broker"), trouble);
            rj_findings_advise(inquest->findings, "ramjet cluster");
        }
    }
}

static const char *name_of(const json_t *queue)
{
    return rj_scratch_format("%s:%" PRId64 " of %s", rj_doc_text(queue, "broker"),
                             rj_doc_number(queue, "queue"), rj_doc_text(queue, "topic"));
}

/* Takes queues out of `waiting` as their offsets move, until none is left or the time is up. */
static void watch(struct rj_inquest *inquest, json_t *waiting, int64_t watch_ms)
{
    uint64_t started_ns = rj_clock_mono_ns();
    for (unsigned step = 0; json_object_size(waiting) > 0 && inquest->round.failure == RJ_EXIT_OK &&
                            (int64_t)((rj_clock_mono_ns() - started_ns) / RJ_NS_PER_MS) < watch_ms;
         step++) {
        if (step == 4 && rj_show_is_terminal()) {
            rj_cli_note("Watching the offsets for up to %s...", rj_text_duration(watch_ms));
        }
        (void)poll(NULL, 0, WATCH_STEP_MS);
        json_t *queues = read_progress(inquest);
        size_t i;
        json_t *queue;
        json_array_foreach (queues, i, queue) {
            json_t *before = json_object_get(waiting, name_of(queue));
            if (before != NULL && rj_doc_number(before, "committed_offset") !=
                                      rj_doc_number(queue, "committed_offset")) {
                (void)json_object_del(waiting, name_of(queue));
            } else if (before != NULL) {
                rj_doc_put(waiting, name_of(queue), queue);
            }
        }
    }
}

static void report_stuck(struct rj_inquest *inquest, json_t *waiting, int64_t watch_ms)
{
    json_t *stuck = rj_doc_sorted(waiting, "-in_flight -lag");
    for (size_t i = 0; i < rj_min(json_array_size(stuck), MAX_QUEUES_NAMED); i++) {
        const json_t *queue = json_array_get(stuck, i);
        int64_t offset = rj_doc_number(queue, "committed_offset");
        bool fetched = rj_doc_number(queue, "in_flight") > 0;
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM,
                        fetched ? "stuck-offset" : "unread-queue",
                        "Queue %s stayed at offset %" PRId64 " for %s, with %s waiting. %s",
                        name_of(queue), offset, rj_text_duration(watch_ms),
                        rj_text_count(rj_doc_number(queue, "lag"), "message"),
                        fetched ? "A member has fetched that message, and has not finished with it."
                                : "No member fetches from it.");
        if (fetched) {
            rj_findings_advise(
                inquest->findings,
                "Look for a handler that hangs or keeps failing on: ramjet tail %s -q %s:%" PRId64
                " --from %" PRId64 " -c 1",
                rj_doc_text(queue, "topic"), rj_doc_text(queue, "broker"),
                rj_doc_number(queue, "queue"), offset);
        } else {
            rj_findings_advise(inquest->findings, "Look in the members' logs for refused pulls, or "
                                                  "a queue lock that they cannot get.");
        }
    }
    if (json_array_size(stuck) > MAX_QUEUES_NAMED) {
        rj_findings_add(inquest->findings, RJ_GRADE_NOTE, "stuck-offset",
                        "%zu more did not move either.", json_array_size(stuck) - MAX_QUEUES_NAMED);
    }
}

static void check_offsets(struct rj_inquest *inquest, json_t *queues)
{
    json_t *waiting = rj_doc_object();
    bool fetching = false;
    size_t i;
    json_t *queue;
    json_array_foreach (queues, i, queue) {
        if (rj_doc_number(queue, "committed_offset") > rj_doc_number(queue, "next_offset")) {
            rj_findings_add(
                inquest->findings, RJ_GRADE_PROBLEM, "offset-beyond-end",
                "Its offset in queue %s is past the end, so it may skip what comes next.",
                name_of(queue));
            rj_findings_advise(inquest->findings,
                               "ramjet group reset %s --topic %s --queue %s:%" PRId64 " --to now",
                               inquest->group, rj_doc_text(queue, "topic"),
                               rj_doc_text(queue, "broker"), rj_doc_number(queue, "queue"));
        } else if (rj_doc_number(queue, "lag") > 0) {
            rj_doc_put(waiting, name_of(queue), queue);
            fetching |= rj_doc_number(queue, "in_flight") > 0;
        }
    }
    const char *lag = rj_text_count(rj_overview_sum(queues, "lag"), "message");
    bool explained = rj_findings_status(inquest->findings, RJ_GRADE_PROBLEM) != RJ_EXIT_OK;
    size_t lagging = json_object_size(waiting);
    int64_t watch_ms = rj_args_number(inquest->args, RJ_OPT_WATCH, DEFAULT_WATCH_MS);
    /* A consumer that pops need not be a member. */
    if (!explained && (inquest->members > 0 || fetching)) {
        watch(inquest, waiting,
              inquest->members > 0 ? watch_ms : (int64_t)rj_min((uint64_t)watch_ms, POP_WATCH_MS));
    }
    if (inquest->members == 0 && json_object_size(waiting) == lagging) {
        rj_findings_add(inquest->findings, RJ_GRADE_PROBLEM, "no-members",
                        "It has no members, and %s waiting.", lag);
        rj_findings_advise(inquest->findings, "Start a consumer. If one runs, check its group "
                                              "name, its name server and its account.");
    } else if (explained || inquest->round.failure != RJ_EXIT_OK ||
               (watch_ms == 0 && lagging > 0)) {
        rj_findings_add(inquest->findings, RJ_GRADE_NOTE, "lag", "It has %s, and %s waiting.",
                        rj_text_count((int64_t)inquest->members, "member"), lag);
    } else if (json_object_size(waiting) > 0) {
        report_stuck(inquest, waiting, watch_ms);
    } else if (lagging > 0) {
        rj_findings_add(inquest->findings, RJ_GRADE_OK, "consuming",
                        "It is consuming. It was %s behind, and its offsets are moving.", lag);
    } else {
        rj_findings_add(inquest->findings, RJ_GRADE_OK, "caught-up",
                        "It has %s, and nothing is waiting for it.",
                        rj_text_count((int64_t)inquest->members, "member"));
    }
}

enum rj_exit rj_run_group_why(const struct rj_args *args)
{
    json_t *result = rj_doc_object();
    rj_doc_put_text(result, "group", rj_args_operand(args, 0));
    struct rj_inquest inquest = {
        .args = args,
        .group = rj_args_operand(args, 0),
        .topics = rj_doc_object(),
        .findings = rj_doc_put_array(result, "findings"),
        .round.doing = "cannot look at the group",
    };
    inquest.round.failure = rj_names_group_brokers(args, inquest.group, &inquest.brokers);
    if (inquest.round.failure == RJ_EXIT_NOT_FOUND) {
        rj_cli_hint("A group appears when its first consumer is let in. Check that one's name "
                    "server and account.");
    }
    gather_members(&inquest);
    if (inquest.round.successes == 0) {
        return inquest.round.failure;
    }
    json_t *queues = read_progress(&inquest);
    check_replicas(&inquest);
    check_settings(&inquest);
    rj_inquest_members(&inquest);
    rj_inquest_topics(&inquest);
    rj_inquest_rights(&inquest);
    if (inquest.broadcast) {
        rj_findings_add(
            inquest.findings, RJ_GRADE_NOTE, "broadcast",
            "It broadcasts, so each member keeps its own offsets, which brokers cannot see.");
    } else {
        check_offsets(&inquest, queues);
    }
    rj_show_json(result);
    rj_findings_show(inquest.findings);
    enum rj_exit status = rj_findings_status(inquest.findings, RJ_GRADE_PROBLEM);
    return status != RJ_EXIT_OK ? status : rj_round_status(&inquest.round);
}

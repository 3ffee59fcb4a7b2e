/* Makes the groups, and creates, changes and deletes topics. It has one request at a time for each
 * topic, and after one that got no answer it leaves the topic alone until the next start. */
#include <stdio.h>

#include "tests/simulation/history.h"
#include "tests/simulation/rocketmq/session.h"

static const char *const groups[] = {HOLDING_GROUP, POPPING_GROUP, PASSING_GROUP};

struct slot {
    struct topic *topic;
    enum {
        ABSENT,
        CREATING,
        JOINING, /* Its groups take their offsets. */
        OPEN,
        DELETING
    } state;
    int joined;
    unsigned free_from_run;
    struct history versions; /* In the topic's system flag. 0 while there is no topic. */
};

static struct {
    struct session session;
    size_t groups_made;
    unsigned last_version;
    struct slot slots[TOPIC_SLOTS];
    unsigned audited_pass;
} admin;

static void begin(void)
{
    memset(&admin, 0, sizeof admin);
    session_begin(&admin.session);
    for (size_t i = 0; i < TOPIC_SLOTS; i++) {
        history_begin(&admin.slots[i].versions, 0);
    }
}

static void ask(struct slot *slot, struct rj_test_request request, struct call call)
{
    slot->free_from_run = world.now.run + 1;
    call.subject = slot;
    session_ask(&admin.session, request, call);
}

/* Gives the slot if the request has succeeded. */
static struct slot *conclude(const struct call *call, const struct rj_command *reply)
{
    struct slot *slot = call->subject;
    expect_usual(reply, NULL);
    slot->free_from_run = reply != NULL ? 0 : slot->free_from_run;
    return succeeded(reply) ? slot : NULL;
}

static void on_changed(const struct call *call, const struct rj_command *reply)
{
    struct slot *slot = conclude(call, reply);
    if (slot == NULL) {
        if (reply != NULL) {
            history_refuse(&((struct slot *)call->subject)->versions, call->number);
        }
        return;
    }
    history_acknowledge(&slot->versions, call->number);
    if (slot->state == DELETING) {
        /* Requests for the old topic may still be on their way, so its name is not used yet. */
        slot->free_from_run = world.now.run + 1;
        slot->state = ABSENT;
        tally.topics_deleted++;
    } else {
        slot->state += slot->state == CREATING;
        tally.topics_changed++;
    }
}

static void change(struct slot *slot, unsigned version)
{
    const struct topic *topic = slot->topic;
    ask(slot,
        version > 0 ? rj_test_with(rj_java_create_topic(topic->name, topic->queue_count),
                                   "topicSysFlag=%u", version)
                    : rj_test_request(RJ_REQUEST_DELETE_TOPIC_IN_BROKER, "topic=%s", topic->name),
        (struct call){.answered = on_changed, .number = history_try(&slot->versions, version)});
}

static void on_joined(const struct call *call, const struct rj_command *reply)
{
    struct slot *slot = conclude(call, reply);
    if (slot != NULL) {
        slot->joined++;
    }
}

static void join(struct slot *slot)
{
    struct topic *topic = slot->topic;
    if (slot->joined == (topic->held + topic->popped) * topic->queue_count) {
        slot->state = OPEN;
        topic->open = true;
        return;
    }
    ask(slot,
        rj_java_commit(groups[slot->joined / topic->queue_count], topic->name,
                       slot->joined % topic->queue_count, 0),
        (struct call){.answered = on_joined});
}

/* Takes the next step towards an open topic. */
static void advance(struct slot *slot)
{
    if (slot->state == ABSENT) {
        slot->topic = model_add_topic((unsigned)(slot - admin.slots));
        slot->state = CREATING;
        slot->joined = 0;
    }
    if (slot->state == JOINING) {
        join(slot);
    } else {
        change(slot, slot->state == DELETING ? 0 : ++admin.last_version);
    }
}

static void act(void)
{
    struct slot *slot = &admin.slots[below(TOPIC_SLOTS)];
    if (slot->free_from_run > world.now.run || (slot->state == OPEN && !one_in(4))) {
        return;
    }
    if (slot->state == OPEN && one_in(40)) {
        slot->state = DELETING;
        slot->topic->open = false;
    }
    advance(slot);
}

/* Works on the topics until they are open, or are deleted in this run. */
static bool finish(void)
{
    for (struct slot *slot = admin.slots; slot < admin.slots + TOPIC_SLOTS; slot++) {
        while (session_is_idle(&admin.session) && slot->state != OPEN &&
               slot->free_from_run <= world.now.run) {
            advance(slot);
        }
    }
    return session_is_idle(&admin.session);
}

static void on_group_made(const struct call *call, const struct rj_command *reply)
{
    (void)call;
    expect(succeeded(reply), "a new broker makes no group");
    admin.groups_made++;
}

static bool furnish(void)
{
    if (admin.groups_made < RJ_COUNT_OF(groups) && session_is_idle(&admin.session)) {
        struct rj_test_request request = {.code = RJ_REQUEST_UPDATE_AND_CREATE_SUBSCRIPTIONGROUP};
        (void)snprintf(request.text, sizeof request.text, "{\"groupName\":\"%s\"}",
                       groups[admin.groups_made]);
        session_ask(&admin.session, request, (struct call){.answered = on_group_made});
    }
    return finish();
}

static void on_described(const struct call *call, const struct rj_command *reply)
{
    static const char member[] = "\"topicSysFlag\":";
    const struct slot *slot = call->subject;
    if (world.is_group && (reply == NULL || reply->code == RJ_REPLY_SERVICE_NOT_AVAILABLE)) {
        return;
    }
    struct rj_slice body = rj_command_body(reply);
    const char *found = memmem(body.data, body.len, member, sizeof member - 1);
    uint64_t version = found != NULL ? strtoull(found + sizeof member - 1, NULL, 10) : 0;
    expect(history_allows(&slot->versions, version, call->began),
           "topic %s is in version %" PRIu64 ", which was refused or overwritten",
           slot->topic->name, version);
}

static bool audit(void)
{
    if (world.pass == 1) {
        return furnish();
    }
    if (admin.session.call_count + TOPIC_SLOTS > MAX_CALLS) {
        return false;
    }
    for (size_t i = 0; i < TOPIC_SLOTS && admin.audited_pass != world.pass; i++) {
        struct slot *slot = &admin.slots[i];
        session_ask(&admin.session,
                    rj_test_request(RJ_REQUEST_GET_TOPIC_CONFIG, "topic=%s", slot->topic->name),
                    (struct call){.answered = on_described, .subject = slot});
    }
    admin.audited_pass = world.pass;
    return session_is_idle(&admin.session);
}

const struct client rocketmq_admin = {"the administrator", begin, act, audit, finish};

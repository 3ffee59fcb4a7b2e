/* Stands for the two ends of a link: control/replica/following.c and porter.c. */
#include "tests/simulation/group/group.h"

#define DIAL_MS 250
#define SHORT_PAUSES 20

void following_begin(struct node *node)
{
    struct process *process = &node->process;
    struct following *self = &process->following;
    *self = (struct following){.phase = RESTING};
    enum rj_err err = process->store != NULL ? rj_mirror_create(&process->replica, process->store,
                                                                node->queue, &self->follower)
                                             : rj_copier_create(&process->replica, &self->follower);
    RJ_ASSERT(err == RJ_OK);
}

static void leave(struct process *process)
{
    rj_follower_destroy(process->following.follower);
    process->following.phase = NOT_FOLLOWING;
    process->failed |= process->replica.unsure;
    process->follower_is_spent = true;
}

/* Returns whether its leader is still the one to follow. */
static bool tell_member(struct node *node, enum rj_contact contact)
{
    struct process *process = &node->process;
    struct rj_member *member = &process->member;
    uint64_t epoch = process->following.epoch;
    if (member->contact_epoch != epoch || member->contact != contact ||
        rj_replica_id(&process->replica) != member->self.id ||
        process->replica.has_log != member->self.has_log) {
        node_describe(node);
        rj_member_note_contact(member, epoch, contact);
    }
    member->lags = process->following.follower->lags;
    return member->charter.epoch == epoch;
}

static void rest(struct process *process)
{
    struct following *self = &process->following;
    self->phase = RESTING;
    self->thread.wake_ns = in_ms(self->failure_count < SHORT_PAUSES ? 10 : 250);
    if (self->follower->is_spent || process->replica.unsure) {
        leave(process);
    }
}

static void end_try(struct node *node, enum rj_contact contact)
{
    (void)tell_member(node,
                      node->process.following.follower->is_spent ? RJ_CONTACT_UNTRIED : contact);
    rest(&node->process);
}

static void choose_leader(struct process *process)
{
    struct following *self = &process->following;
    const struct rj_seat *seat = rj_member_leader(&process->member);
    rj_doorbell_reset(&process->follower_bell);
    self->failure_count =
        self->epoch == process->member.charter.epoch ? self->failure_count + 1 : 1;
    self->epoch = process->member.charter.epoch;
    if (process->term_ends) {
        leave(process);
    } else if (seat == NULL) {
        rest(process);
    } else {
        self->leader = &group.nodes[seat->at.name[1] - '0'];
        self->phase = DIALLING;
        self->thread.wake_ns = soon_ns();
    }
}

/* The leader's porter. It takes over `end`. */
static void welcome(struct end *end)
{
    struct process *process = &end->node->process;
    struct rj_relay *relay = NULL;
    if (process->member.quorum == NULL ||
        rj_relay_create(&process->replica, process->store, &process->quorum, &end->pipe, now_ns(),
                        &relay) != RJ_OK) {
        end_close(end);
        return;
    }
    process->relays[rj_relay_bell(relay) - process->tap_bells] =
        (struct relaying){.relay = relay, .end = end};
}

static void dial(struct node *node)
{
    struct following *self = &node->process.following;
    struct node *leader = self->leader;
    if (!links_connect(node, leader) || leader->paused_until_ns > now_ns()) {
        self->phase = TIMING_OUT;
        self->thread.wake_ns = in_ms(DIAL_MS);
    } else if (leader->phase == DOWN) {
        end_try(node, RJ_CONTACT_REFUSED);
    } else if (leader->process.member.quorum == NULL) {
        end_try(node, RJ_CONTACT_LOST);
    } else {
        self->end = links_open(node, leader);
        welcome(self->end->other);
        rj_follower_link(self->follower, &self->end->pipe, node->settings.patience_ns, now_ns());
        self->phase = LINKED;
        self->tell_ns = 0;
    }
}

static void run_link(struct node *node)
{
    struct process *process = &node->process;
    struct following *self = &process->following;
    struct rj_follower *follower = self->follower;
    bool stays = !process->term_ends;
    if (stays && follower->is_welcome &&
        (is_rung(&process->follower_bell) || now_ns() >= self->tell_ns)) {
        self->tell_ns = now_ns() + RJ_BEAT_NS;
        stays = tell_member(node, follower->leader_stalls ? RJ_CONTACT_STALLED : RJ_CONTACT_HEARD);
    }
    rj_doorbell_reset(&process->follower_bell);
    enum rj_err err = stays ? rj_follower_step(follower, now_ns()) : RJ_ERR_CLOSED;
    self->thread.wake_ns = err == RJ_ERR_WAIT ? rj_follower_deadline_ns(follower, now_ns()) : 0;
    if (err != RJ_OK && err != RJ_ERR_WAIT) {
        narrate("m%u leaves its link: %s", node->number, rj_err_text(err));
        expect(err != RJ_ERR_DENIED && err != RJ_ERR_MALFORMED && err != RJ_ERR_DAMAGED,
               "m%u cannot follow: %s", node->number, rj_err_text(err));
        end_close(self->end);
        self->phase = DRAINING;
    }
}

static bool has_news(const struct process *process)
{
    const struct following *self = &process->following;
    if (self->phase != LINKED) {
        return self->phase == RESTING && is_rung(&process->follower_bell);
    }
    return is_rung(&process->follower_bell) ||
           (!self->follower->is_backed_up && end_is_readable(self->end)) ||
           (rj_wire_is_sending(&self->follower->wire) && end_is_writable(self->end));
}

bool following_step(struct node *node)
{
    struct following *self = &node->process.following;
    if (self->phase == NOT_FOLLOWING || (self->phase == DRAINING && node->queue->in_flight > 0) ||
        !thread_wakes(&self->thread, has_news(&node->process))) {
        return false;
    }
    if (self->phase == RESTING) {
        choose_leader(&node->process);
    } else if (self->phase == DIALLING) {
        dial(node);
    } else if (self->phase == LINKED) {
        run_link(node);
    } else {
        if (self->phase == DRAINING) {
            rj_follower_unlink(self->follower);
        }
        end_try(node, RJ_CONTACT_LOST);
    }
    return true;
}

bool following_step_disk(struct node *node)
{
    struct thread *thread = &node->process.following.thread;
    bool stepped = node->queue->in_flight > 0 && is_due(thread->paused_until_ns) &&
                   rj_test_disk_step_queue(node->queue);
    thread->wake_ns = stepped ? 0 : thread->wake_ns;
    return stepped;
}

static void end_relay(struct relaying *self)
{
    rj_relay_destroy(self->relay);
    end_close(self->end);
    self->relay = NULL;
}

static bool step_relay(struct relaying *self)
{
    struct rj_doorbell *bell = rj_relay_bell(self->relay);
    const struct rj_wire *wire = rj_relay_wire(self->relay);
    if (!thread_wakes(&self->thread,
                      is_rung(bell) || end_is_readable(self->end) ||
                          (rj_wire_is_sending(wire) && end_is_writable(self->end)))) {
        return false;
    }
    rj_doorbell_reset(bell);
    enum rj_err err = rj_relay_step(self->relay, now_ns());
    self->thread.wake_ns = err == RJ_ERR_WAIT ? rj_wire_deadline_ns(wire) : 0;
    if (err != RJ_OK && err != RJ_ERR_WAIT) {
        narrate("the relay to m%u ends: %s", self->end->other->node->number, rj_err_text(err));
        expect(err != RJ_ERR_DENIED && err != RJ_ERR_MALFORMED && err != RJ_ERR_INVALID,
               "a relay refuses its follower: %s", rj_err_text(err));
        end_relay(self);
    }
    return true;
}

bool relays_step(struct node *node)
{
    uint64_t first = node->epoch > 0 ? below(RJ_MAX_REPLICAS) : 0;
    for (unsigned i = 0; node->epoch > 0 && i < RJ_MAX_REPLICAS; i++) {
        struct relaying *self = &node->process.relays[(first + i) % RJ_MAX_REPLICAS];
        if (self->relay != NULL && step_relay(self)) {
            return true;
        }
    }
    return false;
}

bool relays_run(const struct node *node)
{
    bool runs = false;
    for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
        runs |= node->process.relays[i].relay != NULL;
    }
    return runs;
}

void links_abandon(struct node *node)
{
    struct process *process = &node->process;
    struct following *self = &process->following;
    while (rj_test_disk_step_queue(node->queue)) {
    }
    if (self->phase == LINKED) {
        end_close(self->end);
    }
    if (self->phase == LINKED || self->phase == DRAINING) {
        rj_follower_unlink(self->follower);
    }
    if (self->phase != NOT_FOLLOWING) {
        leave(process);
    }
    for (unsigned i = 0; i < RJ_MAX_REPLICAS; i++) {
        if (process->relays[i].relay != NULL) {
            end_relay(&process->relays[i]);
        }
    }
}

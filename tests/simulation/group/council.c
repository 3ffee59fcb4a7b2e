/* Stands for control/replica/council.c. */
#include "tests/simulation/group/group.h"

static uint64_t mandated_epoch(const struct rj_member *member)
{
    const struct rj_mandate *mandate = rj_member_mandate(member);
    return mandate != NULL ? mandate->epoch : 0;
}

/* A call fails at once or after a time-out. */
static uint64_t answered_ns(bool succeeded)
{
    return succeeded ? soon_ns() : in_ms(one_in(2) ? 1 : below(1000));
}

static void learn(struct process *process)
{
    struct council *council = &process->council;
    struct rj_member *member = &process->member;
    if (member->log_epoch != council->log_epoch) {
        council->phase = SLEEPING;
        return;
    }
    uint64_t revision = member->revision;
    uint64_t epoch = mandated_epoch(member);
    rj_member_learn(member, council->has_read ? &council->view : NULL, now_ns());
    bool moves = rj_member_step(member, now_ns(), &council->motion);
    expect(!member->is_foreign && member->trusts_view, "%s disowns its group",
           member->self.at.name);
    council->pause_ns = epoch != mandated_epoch(member) ? 0 : rj_member_pause_ns(member);
    if (revision != member->revision) {
        rj_doorbell_ring(&process->follower_bell);
    }
    council->phase = moves ? MOVING : SLEEPING;
    council->thread.wake_ns = moves ? soon_ns() : now_ns() + council->pause_ns;
}

bool council_step(struct node *node)
{
    struct process *process = &node->process;
    struct council *council = &process->council;
    if (council->phase == NOT_SITTING ||
        !thread_wakes(&council->thread,
                      council->phase == SLEEPING && is_rung(&process->council_bell))) {
        return false;
    }
    if (council->phase == SLEEPING) {
        rj_doorbell_reset(&process->council_bell);
        council->log_epoch = process->member.log_epoch;
        council->has_read = etcd_attend(&council->etcd, &process->member.self);
        council->phase = council->has_read ? READING : LEARNING;
        council->thread.wake_ns = answered_ns(council->has_read);
    } else if (council->phase == READING) {
        council->has_read = etcd_read(&council->etcd, &council->view);
        council->phase = LEARNING;
        council->thread.wake_ns = answered_ns(council->has_read);
    } else if (council->phase == LEARNING) {
        learn(process);
    } else {
        bool answered = etcd_move(&council->etcd, &council->motion);
        council->phase = SLEEPING;
        council->thread.wake_ns = answered_ns(answered) + (answered ? 0 : council->pause_ns);
    }
    return true;
}

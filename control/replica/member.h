/* One member's decisions: when to claim the lead, who is in sync, and when to let go. Views of
 * etcd, news of the links and the time go in, and motions come out. No I/O, and one thread at a
 * time.
 *
 * Nothing here relies on a clock for safety. A leader commits only what every member of the in-sync
 * set has, the set changes only by compare-and-swap, and only a member of it may lead. A deposed
 * leader therefore cannot commit: it needs its successor, who no longer listens, and cannot drop
 * it. Leases and patience decide only when to act. */
#pragma once
#include "control/replica/settings.h"
#include "store/replica/quorum.h"
#include "store/replica/replica.h"

/* What a follower has made of its leader. */
enum rj_contact {
    RJ_CONTACT_UNTRIED,
    RJ_CONTACT_HEARD,
    RJ_CONTACT_STALLED, /* It is heard, but cannot commit. */
    RJ_CONTACT_LOST,
    RJ_CONTACT_REFUSED, /* Its host says that it does not run. */
};

/* Random, for the group that it may found. */
struct rj_founding {
    uint64_t group_id;
    uint8_t key[RJ_GROUP_KEY_BYTES];
};

struct rj_member {
    const struct rj_replica_settings *settings;
    struct rj_founding founding;
    struct rj_presence self;
    uint64_t log_epoch; /* The newest in its store's lineage. */
    uint64_t log_end;

    struct rj_view view; /* The last that was read. */
    uint64_t view_ns;    /* RJ_NEVER before the first. */
    uint64_t changed_ns; /* When its revision was first seen. */
    bool just_read;      /* The last try succeeded. */
    bool trusts_view;    /* etcd has neither lost the charter nor gone back to an older one. */
    bool is_foreign;     /* Its store is not this group's, so the process must stop. */
    struct rj_charter charter; /* The last that it trusted, or zeros. */
    uint64_t revision;

    enum rj_contact contact;
    uint64_t contact_epoch;
    bool was_ousted;     /* By the charter's leader, which it has not heard since. */
    struct rj_lags lags; /* As the leader last told them. */

    struct rj_mandate claim; /* The last that it made. */
    uint64_t claimed_as;     /* Its id then. */
    bool resigned;           /* From that. */
    bool retires;            /* It makes no further claim. */

    /* While it leads. */
    struct rj_quorum *quorum;
    uint64_t led_epoch;
    uint64_t led_since_ns;
    uint64_t blocked_since_ns; /* RJ_NEVER unless a follower that counts is missing. */
    uint64_t shunned_since_ns; /* RJ_NEVER unless enough others run, and have no link to it. */
    uint64_t leaving_since_ns; /* RJ_NEVER unless it is handing over. */
    uint64_t successor;
    struct rj_ids proposed; /* As in sync, at this revision: etcd may yet make them so. */
    struct rj_ids met;      /* The followers that have had a link to it. */
    bool is_admitting;      /* A follower counts, and is yet to be proposed. */
    char to_forget[RJ_REPLICA_NAME_BYTES];
    enum rj_footing footing;
};

/* Borrows `settings`. */
void rj_member_init(struct rj_member *member, const struct rj_replica_settings *settings,
                    const struct rj_founding *founding);
/* Before the first step, after each opening of the store, and with each change of contact. */
void rj_member_describe(struct rj_member *member, const struct rj_replica *replica);

/* `view` is NULL if etcd could not be read. */
void rj_member_learn(struct rj_member *member, const struct rj_view *view, uint64_t now_ns);
/* After each of those. True if `motion` is to be put to etcd, and followed by another read. */
bool rj_member_step(struct rj_member *member, uint64_t now_ns, struct rj_motion *motion);
/* How long until the next read, unless there is news. */
uint64_t rj_member_pause_ns(const struct rj_member *member);

/* What it is to lead now, or NULL. */
const struct rj_mandate *rj_member_mandate(const struct rj_member *member);
/* The leader to follow, in the epoch of `charter`, or NULL. */
const struct rj_seat *rj_member_leader(const struct rj_member *member);
void rj_member_note_contact(struct rj_member *member, uint64_t epoch, enum rj_contact contact);

/* Its store is open to lead `epoch`. It borrows `quorum` until it stands down. */
void rj_member_lead(struct rj_member *member, struct rj_quorum *quorum, uint64_t epoch,
                    uint64_t now_ns);
/* It will never lead `epoch` again, whether or not it has. */
void rj_member_stand_down(struct rj_member *member, uint64_t epoch);
/* If it leads, it takes nothing new, and resigns once what it has written is committed. `successor`
 * may be 0. */
void rj_member_leave(struct rj_member *member, uint64_t successor, uint64_t now_ns);

/* True until it has no mandate, and etcd knows that or cannot be told. */
bool rj_member_holds_on(const struct rj_member *member);

/* As in struct rj_replica_service. */
RJ_MUST_USE enum rj_err rj_member_hand_over(struct rj_member *member, struct rj_slice name,
                                            uint64_t now_ns, struct rj_builder *problem);
RJ_MUST_USE enum rj_err rj_member_forget(struct rj_member *member, struct rj_slice name,
                                         struct rj_builder *problem);
void rj_member_put_roster(const struct rj_member *member, uint64_t now_ns,
                          struct rj_replica_roster *out);

/* The rest is for this folder. */

enum rj_contact rj_member_contact(const struct rj_member *member);
bool rj_member_hears_etcd(const struct rj_member *member, uint64_t now_ns);
/* Whether its store is open for the mandate that it holds. */
bool rj_member_governs(const struct rj_member *member);
/* The leader's step. True if `next`, which starts as the charter, is to replace it. */
bool rj_member_review(struct rj_member *member, uint64_t now_ns, struct rj_charter *next);

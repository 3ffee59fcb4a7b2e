/* The members of the group, their one clock, and which of them the clients use. */
#pragma once
#include "tests/simulation/group/node.h"

#define MAX_NODES 5
#define EACH_NODE(each) \
    for (struct node * (each) = group.nodes; (each) < group.nodes + group.count; (each)++)

struct group {
    struct node nodes[MAX_NODES];
    unsigned count;
    bool is_stormy;        /* Faults may strike. */
    struct node *stepping; /* Whose code runs, or last ran. */
    struct node *host;     /* Of the clients' connections, or NULL. */
    uint64_t hosted_epoch; /* The clients never go back to an earlier leader. */
    uint64_t next_ns;      /* The earliest time that `is_due` has been asked about in vain. */
    unsigned steps;        /* Since all last slept. */
};

extern struct group group;

/* After world_begin. Every member is down, and about to start. */
void group_begin(void);
void group_end(void);

uint64_t now_ns(void);
uint64_t in_ms(uint64_t ms);
/* If not, time will not pass `at_ns` without a step. */
bool is_due(uint64_t at_ns);

/* Steps one thread, disk or link that has something to do. False when there is none. */
bool group_step(void);
/* After that has given false: lets time pass until something is due, or at most to `until_ns`. */
void group_wait(uint64_t until_ns);

struct node *group_any_node(void);
/* The member whose store has that id, or NULL. */
struct node *group_node_with_id(uint64_t id);
/* The one that serves the latest epoch, or NULL. */
struct node *group_leader(void);

/* Moves the clients to that leader if they are with another, or else perhaps to a follower. Returns
 * whether they can connect. */
bool group_seat_clients(bool may_stray);
/* The member's connections end. */
void group_evict_clients(const struct node *node);

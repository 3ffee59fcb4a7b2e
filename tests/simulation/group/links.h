/* The members' network: byte streams that split, delay, stall and break, as TCP's do. */
#pragma once
#include "codec/base/builder.h"
#include "store/replica/pipe.h"

struct node;

/* One end of a link, with what is on its way to it. */
struct end {
    struct rj_pipe pipe;
    struct node *node;
    struct end *other;
    struct rj_builder bytes;
    size_t taken;   /* Of those, by its owner, */
    size_t arrived; /* and what it could take. */
    size_t window;
    uint64_t due_ns; /* Of the next arrival. */
    uint64_t latency_ns;
    bool is_open;
    bool is_ended; /* It has learnt that the other is not. */
};

void links_begin(void);
void links_end(void);
/* Lets some bytes arrive, or news of a close. False if none can. */
bool links_step(void);

/* Whether packets pass both ways. */
bool links_connect(const struct node *a, const struct node *b);
/* Gives `from`'s end. Each end is to be closed. */
struct end *links_open(struct node *from, struct node *to);
void end_close(struct end *end);
bool end_is_readable(const struct end *end);
bool end_is_writable(const struct end *end);

/* Faults. What a cut route holds up arrives once it is mended. */
void links_cut(const struct node *from, const struct node *to, uint64_t until_ns);
void links_drop_one(void);
void links_heal(void);

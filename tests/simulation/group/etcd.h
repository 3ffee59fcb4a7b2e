/* A pretend etcd, with leases, linearizable reads and compare-and-swap. Each call stands for the
 * one of that name in control/replica/etcd.h, and gives false if it fails. */
#pragma once
#include "control/replica/charter.h"

/* One process's dealings with it. It starts zeroed. */
struct etcd_client {
    unsigned number; /* Of its member. */
    uint64_t lease;  /* 0 for none. */
};

void etcd_begin(uint64_t lease_ns);
/* Ends an outage, or lets a delayed motion arrive. False if neither is due. */
bool etcd_step(void);

bool etcd_attend(struct etcd_client *client, const struct rj_presence *self);
bool etcd_read(const struct etcd_client *client, struct rj_view *out);
bool etcd_move(const struct etcd_client *client, const struct rj_motion *motion);
void etcd_leave(const struct etcd_client *client);

/* The truth, for the checks. It is zeros until a group is founded. */
const struct rj_charter *etcd_charter(void);

/* Faults. */
void etcd_go_down(uint64_t until_ns);
void etcd_cut_off(unsigned number, uint64_t until_ns);
/* It loses requests and replies, and holds motions back. */
void etcd_flicker(uint64_t until_ns);
void etcd_heal(void);

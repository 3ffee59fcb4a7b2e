/* What goes wrong in a group, beside the faults that any one broker meets. Each seed enables some
 * of the kinds. No more stores are ever wiped or damaged than the set in sync can bear. */
#pragma once
#include "tests/simulation/group/node.h"

/* It takes over the reports. */
void storm_begin(void);
/* Between two actions of the clients. */
void storm_strike(void);
/* Crashes or stops one member, several or all. */
void storm_bring_down(void);
/* Ends every fault, and has every member start. */
void storm_heal(void);

/* For a member's own steps. */
void storm_aim_at_recovery(struct node *node);
void storm_while_down(struct node *node);
uint64_t storm_outage_ms(void);

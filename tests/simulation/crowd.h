/* All the clients together, and the model that they share. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Runs the world until `holds`, which it asks only while world.broker can take a connection. */
typedef bool run_until_fn(bool (*holds)(void *), void *context, uint64_t patience_ms);

void crowd_begin(run_until_fn *run_until);
/* One client starts one random request, or none. */
void crowd_act(void);
/* The clients check what the broker has kept. The first time, they make their topics and groups. */
void crowd_audit(void);
/* With room and readers, all that is owed arrives, and nothing else does. */
void crowd_finish(void);

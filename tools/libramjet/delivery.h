/* Gets a parcel to a broker: finds its topic's route, picks a queue, and tries again elsewhere.
 * Thread: the engine's. */
#pragma once
#include "tools/libramjet/producer.h"

/* A parcel's task. It leads to one rj_producer_end, by the parcel's deadline. */
void rj_delivery_start(struct rj_task *task);

/* After the engine has stopped. */
void rj_destinations_free(struct rj_producer *producer);

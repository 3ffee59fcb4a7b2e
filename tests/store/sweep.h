/* Runs a story again and again, and each time fails one allocation, reservation or disk call of the
 * store: the first whose chain of callers has not had its failure yet. The program is linked with
 * `--wrap`. */
#pragma once
#include "tests/store/damage_support.h"

/* `prepare` and `check` meet no failure, and `act` at most one. Each run has a new rig. */
struct story {
    void (*prepare)(void);
    void (*act)(void);
    void (*check)(void);
};

/* Gives the number of failures. */
unsigned sweep(struct story story);

/* For `act`: opens the store, at the second attempt if need be. */
enum rj_err open_at_last(void);
/* For `act`: whether a request succeeded. If the store has stopped, it is started again. */
bool survives(enum rj_err err);

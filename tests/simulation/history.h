/* One value that clients overwrite, such as a group's offset: every write that a read may find. */
#pragma once
#include "tests/simulation/world.h"

struct history {
    struct {
        struct attempt {
            uint64_t value;
            struct moment began;
            uint64_t ended;      /* The tick of its acknowledgement, or RJ_NEVER. */
            uint64_t superseded; /* A read that begins after this tick may not find it. */
        } * items;
        size_t count;
        size_t capacity;
    } attempts;
};

/* Starts a zeroed one. */
void history_begin(struct history *history, uint64_t value);
/* Gives the attempt's number. Until it is acknowledged or refused it may take effect or not. */
size_t history_try(struct history *history, uint64_t value);
void history_acknowledge(struct history *history, size_t attempt);
void history_refuse(struct history *history, size_t attempt);
bool history_allows(const struct history *history, uint64_t value, struct moment read_began);

/* Measures how near two words are, for suggestions after a typing mistake. */
#pragma once
#include "codec/base/slice.h"

#define RJ_SPELLING_BYTES 96

/* The insertions, deletions, changes and swaps of neighbours that make one of the other. It ignores
 * letter case, and looks at RJ_SPELLING_BYTES of each. */
unsigned rj_spelling_distance(struct rj_slice a, struct rj_slice b);

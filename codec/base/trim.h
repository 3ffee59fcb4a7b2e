/* Trims the text that people type. */
#pragma once
#include "codec/base/slice.h"

/* `text` without the ASCII and no-break spaces around it. */
struct rj_slice rj_text_trim(struct rj_slice text);

/* `text` without the byte order mark with which some editors start a file. */
struct rj_slice rj_text_unmark(struct rj_slice text);

/* Whether `item` is among the trimmed parts between the commas of `list`, in any letter case. */
bool rj_text_lists(struct rj_slice list, struct rj_slice item);

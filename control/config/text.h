/* Small operations on the text that operators type. */
#pragma once
#include "codec/base/trim.h"

#define RJ_TEXT_NUL_PROBLEM "holds a NUL byte; save the file as UTF-8 text"

bool rj_text_is_one_of(uint8_t byte, const char *set);

/* As much of an operator's text as an error repeats. */
struct rj_slice rj_text_echo(struct rj_slice text);

/* These two ignore letter case. `words` has spaces between them, or is NULL. */
bool rj_text_find_word(const char *words, struct rj_slice text, struct rj_slice *found);
bool rj_text_is(struct rj_slice text, const char *word);

/* Removes from `rest` all up to and including its first separator, and returns that part trimmed.
 */
struct rj_slice rj_text_take(struct rj_slice *rest, const char *separators);
/* The same for a line, which ends in LF, CRLF or CR. */
struct rj_slice rj_text_take_line(struct rj_slice *rest);

/* Whether it is one or more letters, digits and characters of `punctuation`. */
bool rj_text_is_name(struct rj_slice text, const char *punctuation);

/* A command line, checked against the table. Options may come before, among and after the words. */
#pragma once
#include "tools/cli/output/document.h"
#include "tools/cli/usage/commands.h"
#include "tools/cli/usage/values.h"

/* Holds scratch memory of its own until rj_args_fini, so that it outlasts rj_scratch_release. */
struct rj_args {
    const struct rj_verb *verb;
    json_t *operands;
    json_t *values[RJ_OPT_END]; /* Each is NULL, or an array of the texts that were given. */
    int64_t now_ms;
    enum rj_option awaited; /* The line ends where this one's value is due. */
    bool options_ended;
    const char *problem; /* The first, in scratch memory; or NULL. */
    const char *hint;
};

/* Reads as much as it can, which suits an unfinished line too. `words` lack the program's name. */
void rj_args_init(struct rj_args *args, size_t count, char *const *words, int64_t now_ms);
void rj_args_fini(struct rj_args *args);
/* Prints why the line cannot be run, if it cannot. */
enum rj_exit rj_args_check(const struct rj_args *args);
/* Prints a mistake that only the command can see, and returns RJ_EXIT_USAGE. */
RJ_PRINTF(2, 3) enum rj_exit rj_args_refuse(const struct rj_args *args, const char *format, ...);
/* Refuses the line if it has more than one of `options`, which end with RJ_OPT_NONE. */
enum rj_exit rj_args_at_most_one(const struct rj_args *args, const enum rj_option *options);
#define RJ_ARGS_CLASH(args, ...) \
    (rj_args_at_most_one(args, (enum rj_option[]){__VA_ARGS__, RJ_OPT_NONE}) != RJ_EXIT_OK)

/* The type of a command's operand, or of an option's value. Empty if there is no such thing. */
struct rj_slice rj_operand_type(const struct rj_verb *verb, size_t index);
struct rj_slice rj_option_type(enum rj_option option);

/* NULL past the last. */
const char *rj_args_operand(const struct rj_args *args, size_t index);
const char *rj_args_nth(const struct rj_args *args, enum rj_option option, size_t index);

bool rj_args_has(const struct rj_args *args, enum rj_option option);
/* NULL if it was not given. */
const char *rj_args_text(const struct rj_args *args, enum rj_option option);
/* All its values, with `separator` between; NULL if it has none. */
const char *rj_args_joined(const struct rj_args *args, enum rj_option option,
                           const char *separator);
int64_t rj_args_number(const struct rj_args *args, enum rj_option option, int64_t fallback);
/* RJ_PLACE_NOW if it was not given. */
struct rj_place rj_args_place(const struct rj_args *args, enum rj_option option);
/* The broker in a queue's name, or NULL. Its id is the option's number. */
const char *rj_args_queue_broker(const struct rj_args *args, enum rj_option option);

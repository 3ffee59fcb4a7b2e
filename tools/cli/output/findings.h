/* What a check found, as a JSON array of {level, check, finding, advice}. */
#pragma once
#include "tools/cli/output/document.h"
#include "tools/cli/output/outcome.h"

enum rj_grade {
    RJ_GRADE_OK,
    RJ_GRADE_NOTE,
    RJ_GRADE_WARNING,
    RJ_GRADE_PROBLEM,
};

/* `check` is a constant word by which scripts know it. */
RJ_PRINTF(4, 5)
void rj_findings_add(json_t *findings, enum rj_grade grade, const char *check, const char *format,
                     ...);
/* Says what to do about the last one. */
RJ_PRINTF(2, 3) void rj_findings_advise(json_t *findings, const char *format, ...);

/* Prints them for people. */
void rj_findings_show(json_t *findings);
/* RJ_EXIT_PROBLEMS if any is as grave as `grade`. */
enum rj_exit rj_findings_status(json_t *findings, enum rj_grade grade);

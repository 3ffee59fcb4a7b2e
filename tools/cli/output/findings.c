#include "tools/cli/output/findings.h"

#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

static const struct {
    const char *name;
    const char *style;
} grades[] = {
    [RJ_GRADE_OK] = {"ok", "32"},
    [RJ_GRADE_NOTE] = {"note", "36"},
    [RJ_GRADE_WARNING] = {"warning", "33"},
    [RJ_GRADE_PROBLEM] = {"problem", "1;31"},
};

void rj_findings_add(json_t *findings, enum rj_grade grade, const char *check, const char *format,
                     ...)
{
    json_t *finding = rj_doc_put_object(findings, NULL);
    rj_doc_put_text(finding, "level", grades[grade].name);
    rj_doc_put_text(finding, "check", check);
    va_list args;
    va_start(args, format);
    rj_doc_put_text(finding, "finding", rj_scratch_vformat(format, args));
    va_end(args);
}

void rj_findings_advise(json_t *findings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    rj_doc_put_text(json_array_get(findings, json_array_size(findings) - 1), "advice",
                    rj_scratch_vformat(format, args));
    va_end(args);
}

static enum rj_grade grade_of(const json_t *finding)
{
    enum rj_grade grade = RJ_GRADE_PROBLEM;
    while (grade > RJ_GRADE_OK && strcmp(grades[grade].name, rj_doc_text(finding, "level")) != 0) {
        grade--;
    }
    return grade;
}

void rj_findings_show(json_t *findings)
{
    enum {
        INDENT = 9
    };
    struct rj_builder *out = rj_show_buffer();
    for (size_t i = 0; i < json_array_size(findings) && !rj_show_is_json(); i++) {
        json_t *finding = json_array_get(findings, i);
        enum rj_grade grade = grade_of(finding);
        rj_builder_printf(out, "%s%*s", rj_show_styled(grades[grade].style, grades[grade].name),
                          INDENT - (int)strlen(grades[grade].name), "");
        rj_text_put_wrapped(out, rj_show_cell(finding, RJ_LITERAL("finding")), INDENT);
        if (json_object_get(finding, "advice") != NULL) {
            rj_builder_printf(out, "%*s-> ", INDENT, "");
            rj_text_put_wrapped(out, rj_show_cell(finding, RJ_LITERAL("advice")), INDENT + 3);
        }
    }
}

enum rj_exit rj_findings_status(json_t *findings, enum rj_grade grade)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        if (grade_of(json_array_get(findings, i)) >= grade) {
            return RJ_EXIT_PROBLEMS;
        }
    }
    return RJ_EXIT_OK;
}

/* What a request is about, in terms that every protocol has. Only users' hooks ask for it. */
#pragma once
#include "codec/base/slice.h"

enum rj_subject_kind {
    RJ_SUBJECT_TOPIC,
    RJ_SUBJECT_GROUP
};

struct rj_subject {
    /* Copies `name`, which is as the store has it. */
    void (*add)(struct rj_subject *subject, enum rj_subject_kind kind, struct rj_slice name);
    struct rj_slice body; /* Borrowed from the frame. */
};

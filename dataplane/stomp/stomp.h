/* STOMP, as the data plane sees it. docs/architecture.md says how its parts work together. */
#pragma once
#include "dataplane/core/request.h"

extern const struct rj_protocol rj_stomp_protocol;

/* Judges the file system and the device under the store. */
#pragma once
#include "tools/cli/doctor/host.h"

/* `directory` need not exist yet. */
void rj_doctor_check_disk(const struct rj_site *site, const char *directory, json_t *findings);

/* Shows the data plane's requests to users' hooks, in the terms of ramjet_hook.h. */
#pragma once
#include "control/hooks/plugins.h"
#include "dataplane/core/hooks.h"

/* One link of the chain that runs all of `plugins`, which are open and borrowed. */
struct rj_hook rj_plugins_as_hook(struct rj_plugins *plugins);

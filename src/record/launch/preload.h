/* preload.h: the environment that puts our sampler into a command and its descendants. */
#ifndef PI_RECORD_LAUNCH_PRELOAD_H
#define PI_RECORD_LAUNCH_PRELOAD_H

#include <limits.h>

#include "base/error.h"
#include "base/util.h"
#include "protocol/settings.h"

/* Finds one of our libraries in the lib folder beside our own bin folder. */
PI_MUST_CHECK int pi_preload_find_library(const char *name, char path[PATH_MAX],
					  struct pi_err *err);

/* Changes our own environment, for the command to inherit. */
PI_MUST_CHECK int pi_preload_set_environment(const char *library,
					     const struct pi_settings *settings,
					     struct pi_err *err);

/* Preloads another of our libraries, which takes no settings. */
PI_MUST_CHECK int pi_preload_add_library(const char *name, struct pi_err *err);

/* Each JVM that is started from now on loads the library as an agent, with these options. */
PI_MUST_CHECK int pi_preload_add_jvm_agent(const char *options, struct pi_err *err);

#endif

/* playback.h: PLAYBACK, which writes the logs of a run that RECORD kept. It needs no JVM. */
#ifndef PI_CALLTREE_JPROF_PLAYBACK_H
#define PI_CALLTREE_JPROF_PLAYBACK_H

#include "calltree/jprof/options.h"

PI_MUST_CHECK int pi_jprof_play_back(const struct pi_jprof_options *options, struct pi_err *err);

/* Sets up a zeroed player as the options say, but for its log-gen. */
void pi_jprof_prepare_player(const struct pi_jprof_options *options, struct pi_player *player);

/* Loads the file of USESTATS or CALSTATS, if there is one. */
PI_MUST_CHECK int pi_jprof_load_costs(const struct pi_jprof_options *options,
				      struct pi_probe_cost costs[PI_SOURCES], struct pi_err *err);

#endif

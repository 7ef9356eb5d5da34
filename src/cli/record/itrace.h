/* itrace.h: what `pinspect record` does differently for -e itrace. */
#ifndef PI_CLI_RECORD_ITRACE_H
#define PI_CLI_RECORD_ITRACE_H

#include "record/itrace/session.h"

/* Ignores letter case. False if neither tracing engine has this name. */
bool pi_itrace_set_engine(struct pi_itrace_options *options, const char *name);

/* `wanted` says whether the event was named, and `samples` whether an option of sampling was. */
void pi_itrace_check_options(struct pi_itrace_options *options,
			     const struct pi_session_options *session, bool wanted, bool samples);

#endif

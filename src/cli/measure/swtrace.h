/* swtrace.h: what the files of `pinspect swtrace` share. */
#ifndef PI_CLI_MEASURE_SWTRACE_H
#define PI_CLI_MEASURE_SWTRACE_H

#include <stdbool.h>

struct pi_named_code {
	const char *name;
	int code;
};

/* Each table ends with a NULL name. Of several names for a code, we print the first. */
extern const struct pi_named_code pi_swtrace_major_names[], pi_swtrace_metric_names[],
	pi_swtrace_mode_names[];

/* These give the exit status. */
int pi_swtrace_show_info(bool as_json);
int pi_swtrace_serve(const char *role);

#endif

/* rotation.h: the options --rotate and --keep. Wrong usage exits. */
#ifndef PI_CLI_RECORD_ROTATION_H
#define PI_CLI_RECORD_ROTATION_H

#include "record/output/rotation.h"

/* `text` is a duration, a size, or both with a comma between them. */
void pi_parse_limit(struct pi_limit *limit, const char *option, const char *text);

/* Refuses what cannot go together. `traces` is for -e itrace. */
void pi_check_rotation(const struct pi_rotation_rules *rules, const struct pi_plan *plan,
		       bool traces);

#endif

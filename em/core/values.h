/* values.h: the most frequent values at each site of a method. Safe from any thread. */
#ifndef PI_EM_CORE_VALUES_H
#define PI_EM_CORE_VALUES_H

#include "em/core/manager.h"

struct pi_em_top {
	uintptr_t value;
	double share;
};

/* NULL when memory is out. */
struct pi_em_values *pi_em_values_new(const struct pi_em_collector *collector, size_t sites);
void pi_em_values_add(struct pi_em_values *values, size_t site, uintptr_t value);
struct pi_em_top pi_em_values_top(struct pi_em_values *values, size_t site);

/* Prints the site's values on one line. */
void pi_em_values_print(struct pi_em_values *values, size_t site, FILE *out);

/* Accepts NULL. */
void pi_em_values_free(struct pi_em_values *values);

#endif

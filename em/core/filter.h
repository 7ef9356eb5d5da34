/* filter.h: the rules by which a chain accepts or rejects methods. */
#ifndef PI_EM_CORE_FILTER_H
#define PI_EM_CORE_FILTER_H

#include <em_vm.h>

struct pi_em_filter {
	const char *text; /* as written; the prefixes point into it */
	unsigned line;
	bool accepts;
	enum {
		PI_EM_BY_NAME,
		PI_EM_BY_ORDINAL,
		PI_EM_BY_SIZE
	} kind;
	uint64_t least, most;
	struct pi_em_prefix {
		const char *text;
		size_t length;
	} owner, name, descriptor;
};

/* False if `text` is no filter. */
bool pi_em_filter_parse(struct pi_em_filter *filter, const char *text, unsigned line);
bool pi_em_filter_matches(const struct pi_em_filter *filter, const EM_MethodInfo *method,
			  uint64_t ordinal);

/* Takes 1 to 9 digits from *text. */
bool pi_em_take_number(const char **text, uint64_t *number);

#endif

/* kallsyms.h: reads /proc/kallsyms, a line at a time: "ADDRESS TYPE NAME", perhaps "\t[OWNER]". */
#ifndef PI_UNWIND_SYMBOLS_KALLSYMS_H
#define PI_UNWIND_SYMBOLS_KALLSYMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pi_kallsyms {
	int fd;
	size_t used, filled;
	char text[16 << 10];
};

/* The strings are valid until the next line is read. */
struct pi_kallsyms_line {
	uint64_t address;
	bool is_code;
	const char *name;
	const char *owner; /* "[bpf]" or a module; NULL in the core */
};

bool pi_kallsyms_open(struct pi_kallsyms *list, const char *path);

/* False at the end. Passes over damaged lines, and the symbols of the padding between functions. */
bool pi_kallsyms_next(struct pi_kallsyms *list, struct pi_kallsyms_line *line);

void pi_kallsyms_close(struct pi_kallsyms *list);

#endif

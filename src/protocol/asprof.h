/* asprof.h: async-profiler's command string, `key[=value],...`. The library that stands in for it
 * takes the actions and the events, and `pinspect --asprof STRING FILE...` writes the outputs. */
#ifndef PI_PROTOCOL_ASPROF_H
#define PI_PROTOCOL_ASPROF_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/util.h"

#define PI_ASPROF_OPTION "--asprof"
#define PI_ASPROF_TOTAL "Total samples       : "
#define PI_ASPROF_LONGEST 8192
#define PI_ASPROF_PATTERNS 32

enum pi_asprof_action {
	PI_ASPROF_NOTHING,
	PI_ASPROF_START,
	PI_ASPROF_RESUME,
	PI_ASPROF_STOP,
	PI_ASPROF_DUMP,
	PI_ASPROF_STATUS,
	PI_ASPROF_LIST,
	PI_ASPROF_VERSION,
};

enum pi_asprof_output {
	PI_ASPROF_NO_OUTPUT,
	PI_ASPROF_TEXT,
	PI_ASPROF_COLLAPSED,
	PI_ASPROF_PAGE,
	PI_ASPROF_JFR,
	PI_ASPROF_OTLP,
};

struct pi_asprof_patterns {
	const char *items[PI_ASPROF_PATTERNS];
	size_t count;
};

/* A text is NULL if its key is absent, and "" if that has no value. They point into `words`. */
struct pi_asprof {
	enum pi_asprof_action action;
	enum pi_asprof_output output;
	const char *event, *interval, *alloc, *lock, *wall, *nativemem, *nativelock, *live;
	const char *file, *timeout, *loop, *log, *quiet;
	const char *flat, *traces, *total, *title, *minwidth, *reverse;
	const char *threads, *simple, *dot, *sig, *ann, *lib, *norm, *cstack, *alluser,
		*jstackdepth;
	struct pi_asprof_patterns include, exclude;
	char words[PI_ASPROF_LONGEST];
};

/* A key that pinspect has nothing for is refused by its name. */
PI_MUST_CHECK int pi_asprof_parse(const char *command, struct pi_asprof *parsed,
				  struct pi_err *err);

enum pi_asprof_unit {
	PI_ASPROF_NS,
	PI_ASPROF_BYTES,
	PI_ASPROF_SECONDS,
};

/* As in 10ms or 512k. 0 for NULL and "", and UINT64_MAX if it is no such number. */
uint64_t pi_asprof_number(const char *text, enum pi_asprof_unit unit);

#endif

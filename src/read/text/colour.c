#include "read/text/colour.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool enabled;
static enum pi_colour current;

void pi_colour_detect(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	enabled = (!refusal || !*refusal) && terminal && strcmp(terminal, "dumb") != 0 &&
		  isatty(STDOUT_FILENO);
}

void pi_colour(FILE *out, enum pi_colour colour)
{
	static const char *const codes[] = { "0", "0;1", "0;2", "0;31", "0;33", "0;32" };

	if (enabled && colour != current)
		fprintf(out, "\033[%sm", codes[colour]);
	current = colour;
}

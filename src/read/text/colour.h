/* colour.h: emphasis in text for a terminal. It is off until a command turns it on. */
#ifndef PI_READ_TEXT_COLOUR_H
#define PI_READ_TEXT_COLOUR_H

#include <stdbool.h>
#include <stdio.h>

enum pi_colour {
	PI_PLAIN,
	PI_BOLD,
	PI_FAINT,
	PI_RED,
	PI_YELLOW,
	PI_GREEN,
};

/* Turns it on if stdout is a terminal that has colours, unless NO_COLOR is set. */
void pi_colour_detect(void);

/* Holds until the next call. Go back to PI_PLAIN before a line ends, for the sake of pagers. */
void pi_colour(FILE *out, enum pi_colour colour);

#endif

/* progress.h: a line on stderr while a long read goes on, if that is a terminal. */
#ifndef PI_PROGRESS_H
#define PI_PROGRESS_H

#include <stdbool.h>

/* For a scan's `progress`. The line is gone once `done`. */
void pi_show_progress(int fd, bool done);

#endif

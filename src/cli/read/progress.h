/* progress.h: a line on stderr while a long read goes on, if that is a terminal. */
#ifndef PI_CLI_READ_PROGRESS_H
#define PI_CLI_READ_PROGRESS_H

#include <stdint.h>

/* For a scan's `progress`. The line is gone once `size` is 0. */
void pi_show_progress(uint64_t done, uint64_t size);

#endif

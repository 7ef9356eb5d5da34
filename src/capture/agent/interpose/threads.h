/* threads.h: starts and ends sampling with each thread of the program. */
#ifndef PI_AGENT_THREADS_H
#define PI_AGENT_THREADS_H

/* Samples the calling thread, and every thread that is created from now on. */
void pi_threads_start(void);

#endif

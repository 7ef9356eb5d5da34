/* threads.h: starts and ends sampling with each thread of the program. */
#ifndef PI_AGENT_SAMPLER_INTERPOSE_THREADS_H
#define PI_AGENT_SAMPLER_INTERPOSE_THREADS_H

/* Samples the calling thread, and every thread that is created from now on. */
void pi_threads_start(void);

/* Samples the one thread of a child that has joined the recording. */
void pi_threads_after_fork(void);

#endif

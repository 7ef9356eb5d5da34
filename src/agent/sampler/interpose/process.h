/* process.h: the preloaded sampler's life: start, fork, unloading of libraries, and exit. */
#ifndef PI_AGENT_SAMPLER_INTERPOSE_PROCESS_H
#define PI_AGENT_SAMPLER_INTERPOSE_PROCESS_H

/* Starts sampling if the environment asks for it. Later calls do nothing. */
void pi_agent_start(void);

#endif

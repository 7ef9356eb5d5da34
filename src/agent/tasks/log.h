/* log.h: gathers the entries of protocol/task_log.h, and sends them to the recorder.
 *
 * A platform thread has a buffer of its own. Entries that must keep their order across threads go
 * into one that is shared. A buffer is sent when it is full, and by the agent's thread. */
#ifndef PI_AGENT_TASKS_LOG_H
#define PI_AGENT_TASKS_LOG_H

#include "agent/sampler/agent.h"
#include "protocol/task_log.h"

/* Forgets the names and entries of an earlier recording. */
void pi_task_log_open(void);
void pi_task_log_flush(void);

/* The calling thread's, without a system call. */
uint32_t pi_task_log_tid(void);

void pi_task_log_step(enum pi_task_op op, uint32_t name, uint32_t depth);
void pi_task_log_detail(unsigned op, uint32_t name, uint32_t depth, struct pi_task_detail detail);

/* Returns the number of the name, or 0. Of those that are `bounded`, a domain's later ones all get
 * the same. */
uint32_t pi_task_log_name(const char *domain, const char *text, bool bounded);

#endif

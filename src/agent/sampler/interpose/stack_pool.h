/* stack_pool.h: memory for signal stacks, which go from one thread to the next. They take few
 * mappings, and only a small share of any limit that the program has. */
#ifndef PI_AGENT_SAMPLER_INTERPOSE_STACK_POOL_H
#define PI_AGENT_SAMPLER_INTERPOSE_STACK_POOL_H

#include <signal.h>
#include <stdint.h>

/* Returns a number above 0, or 0 if there is no stack to spare. */
uint32_t pi_stack_pool_take(stack_t *stack);

void pi_stack_pool_give_back(uint32_t number);

/* In the child of a fork, where only this stack is in use; or none, for 0. */
void pi_stack_pool_after_fork(uint32_t number);

/* The program has asked for its future mappings to be locked. */
void pi_stack_pool_stay_unlocked(void);

#endif

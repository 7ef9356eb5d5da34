/*
 * descriptors.h: opening a perf event takes the lowest free descriptor for a moment. If another
 * thread's dup2() chose that number meanwhile, it would fail, or we would close the program's file.
 * Async-signal-safe; only dup2() ever waits.
 */
#ifndef PI_AGENT_DESCRIPTORS_H
#define PI_AGENT_DESCRIPTORS_H

#include <stdbool.h>

/* False while another thread is in dup2(). Otherwise, call the second once all is closed again. */
bool pi_descriptors_borrow(void);
void pi_descriptors_give_back(void);

void pi_descriptors_after_fork(void);

#endif

/*
 * witness.h: a tiny process that says so if the recorder is killed. The recorder cannot, and the
 * program's stderr is not ours to write to.
 */
#ifndef PI_WITNESS_H
#define PI_WITNESS_H

#include <sys/types.h>

struct pi_witness {
	pid_t pid;
	int line; /* closes when we die; -1 if there is no witness */
};

/* It calls `speak(argument)` if we die before pi_witness_dismiss(). */
struct pi_witness pi_witness_start(void (*speak)(const char *), const char *argument);
void pi_witness_dismiss(struct pi_witness *witness);

#endif

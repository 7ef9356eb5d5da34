/* No engine runs here yet: both refuse to start, and so none of this is reached. */
#include "record/itrace/tracee.h"

#include <errno.h>

#define UNUSED PI_UNUSED

bool pi_tracee_read(UNUSED pid_t tid, UNUSED struct pi_tracee_state *state)
{
	return false;
}

void pi_tracee_hide_interruption(UNUSED pid_t tid)
{
}

void pi_tracee_hide_trap_flag(UNUSED pid_t tid, UNUSED uint64_t sp)
{
}

bool pi_tracee_set_breakpoint(UNUSED pid_t tid, UNUSED uint64_t address)
{
	return false;
}

int pi_tracee_divert(UNUSED pid_t tid, UNUSED uint64_t entrance)
{
	return -ENOTSUP;
}

/* No engine runs here yet: both refuse to start, and so none of this is reached. */
#include "base/util.h"
#include "record/itrace/tracee.h"

#include <errno.h>

bool pi_tracee_read(PI_UNUSED pid_t tid, PI_UNUSED struct pi_tracee_state *state)
{
	return false;
}

void pi_tracee_hide_interruption(PI_UNUSED pid_t tid)
{
}

void pi_tracee_hide_trap_flag(PI_UNUSED pid_t tid, PI_UNUSED uint64_t sp)
{
}

bool pi_tracee_set_breakpoint(PI_UNUSED pid_t tid, PI_UNUSED uint64_t address)
{
	return false;
}

int pi_tracee_divert(PI_UNUSED pid_t tid, PI_UNUSED uint64_t entrance)
{
	return -ENOTSUP;
}

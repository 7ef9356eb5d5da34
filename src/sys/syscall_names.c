#include "sys/syscall_names.h"

#include <sys/syscall.h>

#include "base/util.h"

static const char *const names[] = {
#define SYSCALL(name) [SYS_##name] = #name,
#include <syscalls.inc>
};

const char *pi_syscall_name(uint32_t number)
{
	return number < PI_COUNT(names) && names[number] ? names[number] : "";
}

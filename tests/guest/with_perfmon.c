/* with_perfmon COMMAND...: root runs the command as a user who has CAP_PERFMON and nothing else. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../programs/work.h"

int main(int argc, char **argv)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };
	const unsigned bit = CAP_TO_MASK(CAP_PERFMON);

	sets[CAP_TO_INDEX(CAP_PERFMON)] = (struct __user_cap_data_struct){ bit, bit, bit };
	CHECK(argc > 1 && prctl(PR_SET_KEEPCAPS, 1) == 0 && setuid(1000) == 0);
	CHECK(syscall(SYS_capset, &header, sets) == 0);
	CHECK(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0, 0) == 0);
	CHECK(execvp(argv[1], argv + 1) == 0);
}

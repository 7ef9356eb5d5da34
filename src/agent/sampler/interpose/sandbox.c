#include "agent/sampler/interpose/sandbox.h"

#include "agent/sampler/agent.h"
#include "agent/sampler/link.h"
#include "agent/sampler/off_tick.h"
#include "agent/sampler/trigger.h"
#include "base/util.h"
#include "sys/seccomp_filter.h"

static const long our_calls[] = {
	SYS_clock_getres,
	SYS_clock_gettime,
	SYS_close,
	SYS_connect,
	SYS_faccessat,
	SYS_fcntl,
	SYS_ftruncate,
	SYS_futex,
	SYS_getpid,
	SYS_getppid,
	SYS_getrusage,
	SYS_gettid,
	SYS_kill,
	SYS_madvise,
	SYS_memfd_create,
	SYS_mmap,
	SYS_mprotect,
	SYS_munmap,
	SYS_newfstatat,
	SYS_getuid,
	SYS_getgid,
	SYS_openat,
	SYS_prctl,
	SYS_pread64,
	SYS_prlimit64,
	SYS_process_vm_readv,
#ifdef SYS_readlink
	SYS_readlink,
#endif
	SYS_readlinkat,
	SYS_rt_sigaction,
	SYS_rt_sigprocmask,
	SYS_rt_sigqueueinfo,
	SYS_rt_sigreturn,
	SYS_rt_sigtimedwait,
	SYS_rt_tgsigqueueinfo,
	SYS_sendmsg,
	SYS_sigaltstack,
	SYS_shmat,
	SYS_shmctl,
	SYS_shmget,
	SYS_socket,
	SYS_timer_create,
	SYS_timer_delete,
	SYS_timer_gettime,
	SYS_timer_settime,
};

static bool lets_us_sample(const struct sock_fprog *filter)
{
	for (size_t i = 0; i < PI_COUNT(our_calls); i++)
		if (!pi_seccomp_is_harmless(filter->filter, filter->len, our_calls[i]))
			return false;
	return true;
}

void pi_sandbox_before_filter(bool strict, const struct sock_fprog *filter)
{
	/* Libraries pass NULL to learn which flags the kernel knows. */
	if (!pi_agent.pool || pi_agent.sandboxed ||
	    (!strict && (!filter || lets_us_sample(filter))))
		return;
	/* A child of vfork() must not switch its parent off. */
	if (pi_syscall(SYS_getpid) != pi_agent.pid)
		return;
	pi_off_tick_suspend();
	pi_triggers_stop();
	pi_agent.pool->error_flags |= PI_AGENT_ERROR_SECCOMP;
	pi_link_wait_for_drain();
	pi_agent.sandboxed = true;
}

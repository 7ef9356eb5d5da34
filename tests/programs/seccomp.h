/* seccomp.h: a system-call filter for the calling thread and all that it starts. */
#ifndef SECCOMP_H
#define SECCOMP_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "work.h"

/* `calls` ends with -1. The other two arguments are SECCOMP_RET_ actions. */
static inline void filter_calls(const int *calls, uint32_t listed, uint32_t others)
{
	struct sock_filter code[64] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	unsigned short length = 1;
	for (; *calls >= 0; calls++) {
		code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, *calls, 0, 1);
		code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, listed);
	}
	code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, others);

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ length, code }) ==
	      0);
}

#endif

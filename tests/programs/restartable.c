/* Spins in a restartable sequence until a signal restarts it, and says whether that happened. */
#include <signal.h>
#include <stdio.h>
#include <sys/rseq.h>
#include <unistd.h>

static void wake(int number __attribute__((unused)))
{
}

__attribute__((noinline)) static int is_restarted(void)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
	long rounds = 1000000000;

	__asm__ volatile(".pushsection __rseq_cs, \"aw\"\n"
			 ".balign 32\n"
			 "1: .long 0, 0\n"
			 ".quad 2f, 3f - 2f, 4f\n"
			 ".popsection\n"
			 "lea 1b(%%rip), %%rax\n"
			 "mov %%rax, %[current]\n"
			 "2: dec %[rounds]\n"
			 "jnz 2b\n"
			 "3: jmp 4f\n"
			 ".long %c[signature]\n"
			 "4:"
			 : [current] "=m"(area->rseq_cs), [rounds] "+r"(rounds)
			 : [signature] "i"(RSEQ_SIG)
			 : "rax", "cc");
	return rounds > 0;
}

int main(void)
{
	signal(SIGALRM, wake);
	ualarm(1000, 1000);
	puts(is_restarted() ? "restarted" : "not restarted");
	return 0;
}

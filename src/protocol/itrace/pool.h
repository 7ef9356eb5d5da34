/* pool.h: the memory through which translated threads hand their blocks to the recorder. One pool
 * serves every process of a trace, and each thread has a slot in it. */
#ifndef PI_PROTOCOL_ITRACE_POOL_H
#define PI_PROTOCOL_ITRACE_POOL_H

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/drains.h"

#define PI_ITRACE_LIBRARY "libpinspect-itrace.so"

/* The path of the pool, for a launched command. */
#define PI_ITRACE_VARIABLE "PINSPECT_ITRACE"

#define PI_ITRACE_MAGIC UINT64_C(0x3265636172746970)
#define PI_ITRACE_SLOTS 1024
#define PI_ITRACE_PAGE 4096

/* Translated code leaves for the dispatcher when the low 16 bits of its cursor are 0. */
#define PI_RING_CHUNK 0x10000
#define PI_RING_BYTES (16 * (size_t)PI_RING_CHUNK)

/* A ring holds 32-bit words. One without the top bit says that the block of that number ran. */
#define PI_WORD_FILLER 0
#define PI_WORD_KIND 0xf0000000
#define PI_WORD_DEFINE 0x80000000 /* + size; then the number, the address in two, and the bytes */
#define PI_WORD_CUT 0x90000000	  /* + the instructions at the last block's end that did not run */
#define PI_WORD_SIGNAL 0xa0000000 /* a handler begins */
#define PI_WORD_RESUME 0xb0000000 /* it has returned */
#define PI_WORD_FORGET 0xc0000000 /* the numbers start again, and mappings may have changed */

#define PI_MAX_THREAD_BLOCKS (1 << 18)

/* The number under which an instruction is logged that was stepped. */
#define PI_STEPPED_BLOCK (PI_MAX_THREAD_BLOCKS - 1)

enum pi_slot_state {
	PI_SLOT_FREE,
	PI_SLOT_CLAIMED,
	PI_SLOT_LIVE,
	PI_SLOT_ENDED,
};

/* A page of its own, which the thread also maps within reach of its code. */
struct pi_itrace_slot {
	_Alignas(
		PI_ITRACE_PAGE) _Atomic uint64_t cursor; /* the thread's address of the next word */
	_Atomic uint32_t go;				 /* 0: leave at the next block */
	_Atomic uint32_t state;
	uint64_t ring;	/* the thread's address of it */
	uint64_t image; /* tells the programs of one pid apart */
	int32_t pid, tid;
	_Alignas(64) _Atomic uint32_t tail; /* the offset up to which the recorder has read */
};

struct pi_itrace_pool {
	uint64_t magic;
	uint64_t pid_namespace;	  /* its inode; the pids of another would mean nothing */
	pthread_mutex_t recorder; /* robust, and held for as long as the recorder lives */
	bool follows_threads, follows_processes;
	int32_t tick_signal; /* that the user chose for our sampler, or 0 */
	uint32_t skip_count;
	uint32_t slot_count; /* the file ends after the rings of so many */
	uint32_t owner;	     /* the user who, like root, can open it */

	_Atomic uint32_t stopped;
	_Atomic uint32_t bell; /* changes when there is work */
	_Atomic uint32_t recorder_sleeps;
	struct pi_drains drains;
	_Atomic uint32_t slots_used;
	_Atomic uint32_t untraced; /* threads and processes that could not be followed */
	_Atomic uint32_t blinded;  /* threads that left, since they could not read their mappings */
	_Atomic uint64_t images;

	/* Programs that traced threads have started, and those that then found the pool. */
	_Atomic uint32_t started, arrived;
	_Atomic uint32_t other_user; /* one who started a program and cannot open the pool; or 0 */

	/* From the process that traces itself: where its other threads are to be sent. */
	_Atomic uint64_t entrance;

	struct pi_itrace_slot slots[PI_ITRACE_SLOTS];
	_Alignas(PI_RING_CHUNK) uint8_t rings[PI_ITRACE_SLOTS][PI_RING_BYTES];
};

static inline size_t pi_itrace_pool_bytes(uint32_t slot_count)
{
	return offsetof(struct pi_itrace_pool, rings) + slot_count * PI_RING_BYTES;
}

/* The kernel marks a robust mutex, whose first word is its futex, when the owner dies. */
static inline bool pi_itrace_is_stopped(const struct pi_itrace_pool *pool)
{
	return pool->stopped || *(const volatile uint32_t *)&pool->recorder & FUTEX_OWNER_DIED;
}

static inline bool pi_is_sampling_tick(const siginfo_t *info, int tick_signal)
{
	/* Only our sampler sets a timer for one of the two signals that glibc reserves. */
	bool is_reserved = info->si_signo == __SIGRTMIN || info->si_signo == __SIGRTMIN + 1;

	return (info->si_signo == tick_signal || is_reserved) &&
	       (info->si_code == SI_TIMER || info->si_code == POLL_IN || info->si_code == POLL_HUP);
}

/* The first passes, since it sets the sampler's steady period. */
static inline bool pi_tick_passes(uint32_t *ticks, uint32_t skip_count)
{
	return skip_count == 0 || (*ticks)++ % skip_count == 0;
}

/* The translator's one public function, by this name. It maps the pool at `path`, and returns with
 * the calling thread traced. Returns 0 or -errno. */
#define PI_ITRACE_START "pinspect_itrace_start"
typedef int pi_itrace_start_function(const char *path);

/* A translated thread that calls getpid with this argument ends the trace that PerfUtil began. */
#define PI_ITRACE_STOP_NOW PI_ITRACE_MAGIC

#endif

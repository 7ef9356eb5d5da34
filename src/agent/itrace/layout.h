/*
 * layout.h: what the C and the assembly of the translator agree on.
 *
 * A traced thread has one region: a view of its slot, its state, the dispatcher's stack, the table
 * of indirect targets, and its code, which starts with a copy of the gates. So all that translated
 * code needs is at a fixed distance from it, and no register is taken from the program.
 */
#ifndef PI_AGENT_ITRACE_LAYOUT_H
#define PI_AGENT_ITRACE_LAYOUT_H

#define PI_AT_SLOT 0x0
#define PI_AT_THREAD 0x1000
#define PI_AT_VECTORS 0x7000
#define PI_AT_STACK 0x8000
#define PI_AT_TABLE 0x20000
#define PI_AT_CODE 0x60000
#define PI_AT_BLOCKS 0x2060000

/* In struct pi_translated_thread. */
#define PI_THREAD_FLAGS 128
#define PI_THREAD_PC 136
#define PI_THREAD_NEXT 144
#define PI_THREAD_MASK 152
#define PI_THREAD_HELD 160
#define PI_THREAD_DISPATCH 168
#define PI_THREAD_CHILD_ENTRY 176
#define PI_THREAD_REASON 184
#define PI_THREAD_LINK 188
#define PI_THREAD_MASKED 192
#define PI_THREAD_ON_SIGNAL_STACK 196
#define PI_THREAD_CHILD_PENDING 200
#define PI_THREAD_STEP_FRAME 208

/* Why a thread left its translated code. */
#define PI_LEFT_PLAIN 0
#define PI_LEFT_UNLINKED 1
#define PI_LEFT_STALE 2
#define PI_LEFT_SYSCALL 3
#define PI_LEFT_UNDONE 4 /* the system call was not made */
#define PI_LEFT_CLONED 5

/* x87, SSE, AVX and AVX-512. Our own code touches no other state. */
#define PI_VECTOR_PARTS 0xe7
#define PI_VECTOR_BYTES 2688
#define PI_VECTOR_HEADER 512

#define PI_RED_ZONE_BYTES 128

#endif

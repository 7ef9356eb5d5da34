/* decode.h: the layout of the records that we ask the kernel for. */
#ifndef PI_SYS_PERF_DECODE_H
#define PI_SYS_PERF_DECODE_H

#include "base/cursor.h"
#include "sys/perf/rings.h"

/* The most that the kernel copies. */
#define PI_PERF_STACK_SIZE 65528

/* Sets the fields that decide the layout. */
void pi_perf_set_layout(struct perf_event_attr *attr, enum pi_perf_layout layout);

/* Takes the registers that the kernel has stored for a mask, and keeps those that we use. */
void pi_perf_take_registers(struct pi_cursor *body, uint64_t mask, struct pi_regs *regs);

/* Returns the kernel's id of the event too. False for a record of no interest. */
bool pi_perf_decode(const struct perf_event_header *header, enum pi_perf_layout layout,
		    struct pi_perf_record *record, uint64_t *id);

#endif

/* threads.h: a JVM's Java threads and their whole names, of which the kernel keeps 15 bytes. */
#ifndef PI_UNWIND_HOTSPOT_THREADS_H
#define PI_UNWIND_HOTSPOT_THREADS_H

#include "base/map.h"
#include "protocol/continuation_offsets.h"
#include "unwind/elf/elf.h"
#include "unwind/hotspot/hotspot.h"

#define PI_JAVA_NAME_SIZE 256

struct pi_java_threads {
	uint64_t name_variable, value_variable, coder_variable; /* hold offsets of fields */
	uint32_t array_length, array_base;			/* offsets; 0 until known */
	enum pi_reference_form form;
	struct pi_map by_tid; /* the address of each JavaThread */
	uint64_t next_listing_ns;
};

void pi_java_threads_find(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias);

/* The id is that in the JVM's PID namespace. False if it is no Java thread, or not yet, or its name
 * cannot be read now. A collector may have moved the name, so the caller checks what it can. */
bool pi_java_thread_name(struct pi_hotspot *jvm, uint32_t tid, char name[PI_JAVA_NAME_SIZE]);

#endif

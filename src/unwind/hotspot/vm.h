/* vm.h: what the files of this folder share. */
#ifndef PI_UNWIND_HOTSPOT_VM_H
#define PI_UNWIND_HOTSPOT_VM_H

#include "base/cursor.h"
#include "unwind/hotspot/activity/collectors.h"
#include "unwind/hotspot/activity/safepoints.h"
#include "unwind/hotspot/layout.h"
#include "unwind/hotspot/threads.h"

#define PI_MAX_CODE_HEAPS 8

struct pi_code_heap {
	uint64_t start, end;
	uint64_t address; /* of the CodeHeap */
	uint64_t segment_map;
	unsigned segment_shift;
};

/* A named range of code that lives as long as the JVM. */
struct pi_stub {
	uint64_t start, end;
	uint64_t name; /* the address of a C string */
};

struct pi_known_blob {
	uint64_t end; /* here too, so that a search stays in the array */
	struct pi_blob *blob;
};

/* Counters of the JVM's that move when it is about to free something. */
struct pi_freshness {
	uint64_t counters[2]; /* addresses; 0 ends the list, and with none nothing is trusted */
	uint64_t seen;
	uint64_t moved_ns;
	uint64_t trust_from_ns; /* what was checked earlier must be checked again */
};

struct pi_redefinitions {
	uint64_t counter; /* an address, or 0 */
	bool counts;	  /* else it is only a flag: that there were any, or may be */
	uint64_t seen, moved_ns;
};

#define PI_CONTINUATION_VARIABLES 14

/* What virtual threads run on. */
struct pi_continuations {
	uint64_t variables[PI_CONTINUATION_VARIABLES]; /* addresses */
	const char *missing; /* without which their frames in the heap cannot be found */
	bool explained;
	uint64_t entry_pc;
	struct pi_continuation_offsets offsets; /* zeroed until it is written */
};

struct pi_hotspot {
	struct pi_process *process;
	struct pi_memory *memory;
	struct pi_layout layout;
	int version;

	struct pi_code_heap heaps[PI_MAX_CODE_HEAPS];
	size_t heap_count;
	uint64_t low, high;	       /* around all heaps */
	int64_t bcp_slot, locals_slot; /* of an interpreted frame, from its frame pointer */
	unsigned bcp_register, sender_sp_register;
	uint64_t call_stub_return;
	uint64_t interpreter_start, interpreter_end;
	uint64_t stub_list; /* the address of StubCodeDesc::_list, or 0 if libjvm is stripped */
	uint64_t newest_stub;
	PI_VECTOR(struct pi_stub) stubs;
	PI_VECTOR(struct pi_stub) method_entries; /* of the interpreter */
	struct pi_stub call_returns;	     /* where the interpreter goes on after a Java call */
	uint64_t nmethod_name, wrapper_name; /* the addresses of those blobs' names */
	struct pi_freshness code_freshness, class_freshness;
	struct pi_redefinitions redefinitions;
	struct pi_continuations continuations;
	struct pi_collectors collectors;
	struct pi_java_threads threads;
	struct pi_safepoints safepoints;

	/* The cache. */
	struct pi_arena arena;
	PI_VECTOR(uint8_t) scratch;
	PI_VECTOR(struct pi_known_blob) blobs; /* sorted, and none overlap */
	struct pi_map sites, methods, classes, interpreted;
};

static inline struct pi_names *pi_hotspot_names(const struct pi_hotspot *jvm)
{
	return jvm->process->modules->names;
}

/* A number in one of HotSpot's compressed streams (UNSIGNED5), which since JDK 20 has no 0 byte. */
static inline uint32_t pi_hotspot_number(const struct pi_hotspot *jvm, struct pi_cursor *stream)
{
	uint32_t excluded = jvm->version >= 20;
	uint32_t sum = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = pi_cursor_u8(stream);
		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

/* The address of a variable of libjvm's, or 0. */
static inline uint64_t pi_hotspot_variable(struct pi_elf *libjvm, uint64_t bias, const char *name)
{
	struct pi_symbol symbol;

	return pi_elf_find_symbol(libjvm, name, &symbol) ? bias + symbol.address : 0;
}

static inline bool pi_hotspot_contains(const struct pi_hotspot *jvm, uint64_t address)
{
	return address >= jvm->low && address < jvm->high;
}

#endif

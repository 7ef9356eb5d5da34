/* The JVM's tables describe next to nothing of continuations, so this comes from libjvm's
 * symbols. */
#include "unwind/hotspot/continuations.h"

#include <stdio.h>

#include "unwind/hotspot/flags.h"
#include "unwind/hotspot/frames.h"

#define FIRST_VERSION 21
#define FIRST_PREVIEW 19

/* The blob of the continuation stubs has a few kilobytes. */
#define LARGEST_STUBS (16 << 10)

/* An object points past the first two words of its class's table. */
#define VTABLE_HEADER 16

enum variable {
	BARRIER,
	ENTRY_PC,
	THREAD_KEY,
	THREAD_VTABLE,
	TAIL,
	CHUNK_OWNER,
	CHUNK_PARENT,
	CHUNK_SP,
	CHUNK_BOTTOM,
	CHUNK_SIZE,
	CHUNK_FRAMES,
	/* Only a JVM that was built with these collectors has the rest. */
	Z_STALE_COLOURS,
	OLD_Z_STALE_COLOURS,
	OLD_Z_OFFSET_MASK,
	VARIABLES
};

static const char *const symbols[] = {
	[BARRIER] = "_ZN12StubRoutines19_cont_returnBarrierE",
	[ENTRY_PC] = "_ZN17ContinuationEntry10_return_pcE",
	[THREAD_KEY] = "_ZL11_thread_key",
	[THREAD_VTABLE] = "_ZTV10JavaThread",
	[TAIL] = "_ZN28jdk_internal_vm_Continuation12_tail_offsetE",
	[CHUNK_OWNER] = "_ZN26jdk_internal_vm_StackChunk12_cont_offsetE",
	[CHUNK_PARENT] = "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE",
	[CHUNK_SP] = "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE",
	[CHUNK_BOTTOM] = "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE",
	[CHUNK_SIZE] = "_ZN26jdk_internal_vm_StackChunk12_size_offsetE",
	[CHUNK_FRAMES] = "_ZN23InstanceStackChunkKlass16_offset_of_stackE",
	[Z_STALE_COLOURS] = "ZPointerLoadBadMask",
	[OLD_Z_STALE_COLOURS] = "XAddressBadMask",
	[OLD_Z_OFFSET_MASK] = "XAddressOffsetMask",
};

_Static_assert(VARIABLES == PI_CONTINUATION_VARIABLES, "vm.h has room for each");

void pi_continuations_find(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias)
{
	struct pi_continuations *found = &jvm->continuations;
	struct pi_symbol symbol;

	if (jvm->version < FIRST_VERSION) {
		found->missing = "the layout of JDK 21";
		return;
	}
	for (size_t i = 0; i < VARIABLES && !found->missing; i++) {
		if (pi_elf_find_symbol(libjvm, symbols[i], &symbol))
			found->variables[i] = bias + symbol.address;
		else if (i < Z_STALE_COLOURS)
			found->missing = symbols[i];
	}
}

static uint32_t int_variable(struct pi_hotspot *jvm, enum variable variable)
{
	return (uint32_t)pi_memory_number(jvm->memory, jvm->continuations.variables[variable], 4);
}

/* Returns what is missing, or NULL. */
static const char *describe_references(struct pi_hotspot *jvm,
				       struct pi_continuation_offsets *offsets)
{
	const struct pi_layout *layout = &jvm->layout;
	const uint64_t *variables = jvm->continuations.variables;

	offsets->identity_mask = UINT64_MAX;
	offsets->form = pi_hotspot_reference_form(jvm);
	if (offsets->form == PI_REFERENCE_NARROW) {
		if (layout->narrow_base == PI_ABSENT || layout->narrow_shift == PI_ABSENT)
			return "CompressedOops::_base";
		offsets->narrow_base = pi_memory_word(jvm->memory, layout->narrow_base);
		offsets->narrow_shift =
			(uint32_t)pi_memory_number(jvm->memory, layout->narrow_shift, 4) % 32;
	} else if (pi_hotspot_flag(jvm, "UseZGC", false)) {
		bool generational = offsets->form == PI_REFERENCE_SHIFTED;
		enum variable colours = generational ? Z_STALE_COLOURS : OLD_Z_STALE_COLOURS;
		offsets->stale_colours = variables[colours];
		/* The older ZGC maps an object once for each colour. */
		if (!generational)
			offsets->identity_mask =
				pi_memory_word(jvm->memory, variables[OLD_Z_OFFSET_MASK]);
		if (!offsets->stale_colours || !offsets->identity_mask)
			return symbols[colours];
	}
	return NULL;
}

/* Returns what is missing, or NULL. */
static const char *write_offsets(struct pi_hotspot *jvm, struct pi_continuation_offsets *offsets)
{
	const uint64_t *variables = jvm->continuations.variables;

	*offsets = (struct pi_continuation_offsets){
		.thread_vtable = variables[THREAD_VTABLE] + VTABLE_HEADER,
		.thread_key = int_variable(jvm, THREAD_KEY),
		.entry_pc_variable = variables[ENTRY_PC],
		.tail = int_variable(jvm, TAIL),
		.chunk_owner = int_variable(jvm, CHUNK_OWNER),
		.chunk_parent = int_variable(jvm, CHUNK_PARENT),
		.chunk_sp = int_variable(jvm, CHUNK_SP),
		.chunk_bottom = int_variable(jvm, CHUNK_BOTTOM),
		.chunk_size = int_variable(jvm, CHUNK_SIZE),
		.chunk_frames = int_variable(jvm, CHUNK_FRAMES),
	};
	if (offsets->chunk_frames > PI_LARGEST_CHUNK_HEADER)
		return "a StackChunk of a known size";
	/* JDK 21 names this offset nowhere else. */
	if (!pi_frames_entry_offset(jvm->memory, pi_memory_word(jvm->memory, variables[BARRIER]),
				    &offsets->thread_entry))
		return "a return barrier of a known shape";
	if (jvm->layout.thread_size == PI_ABSENT ||
	    offsets->thread_entry + sizeof(uint64_t) > jvm->layout.thread_size)
		return "JavaThread::_cont_entry";
	return describe_references(jvm, offsets);
}

/* The variables get their values one by one while the JVM starts. */
static bool is_set_up(struct pi_hotspot *jvm)
{
	for (enum variable offset = TAIL; offset <= CHUNK_FRAMES; offset++)
		if (int_variable(jvm, offset) == 0)
			return false;
	return pi_memory_word(jvm->memory, jvm->continuations.variables[BARRIER]) != 0;
}

const struct pi_continuation_offsets *pi_hotspot_offsets(struct pi_hotspot *jvm)
{
	struct pi_continuations *found = &jvm->continuations;

	if (!found->missing && !found->offsets.entry_pc_variable) {
		if (!found->variables[BARRIER] || !is_set_up(jvm))
			return NULL;
		found->missing = write_offsets(jvm, &found->offsets);
	}
	return found->missing ? NULL : &found->offsets;
}

bool pi_continuations_have_stubs_in(struct pi_hotspot *jvm, uint64_t start, uint64_t end)
{
	uint64_t variable = jvm->continuations.variables[BARRIER];
	uint8_t code[LARGEST_STUBS];

	if (variable)
		return pi_memory_word(jvm->memory, variable) - start < end - start;
	/* A stripped libjvm does not tell where the return barrier is, but its code does. */
	return jvm->version >= FIRST_PREVIEW && end - start <= sizeof(code) &&
	       pi_memory_read(jvm->memory, start, code, end - start) &&
	       pi_frames_has_return_barrier(code, end - start);
}

uint64_t pi_continuations_entry_pc(struct pi_hotspot *jvm)
{
	struct pi_continuations *found = &jvm->continuations;

	if (!found->entry_pc && pi_hotspot_offsets(jvm))
		found->entry_pc = pi_memory_word(jvm->memory, found->variables[ENTRY_PC]);
	return found->entry_pc;
}

void pi_continuations_explain(struct pi_hotspot *jvm)
{
	struct pi_continuations *found = &jvm->continuations;
	struct pi_process *process = jvm->process;

	if (!found->missing || found->explained || process->note[0])
		return;
	found->explained = true;
	snprintf(process->note, sizeof(process->note),
		 "Stacks of resumed virtual threads are truncated, because its libjvm.so lacks %s. "
		 "If that file is stripped, install the JDK's debug symbols.",
		 found->missing);
}

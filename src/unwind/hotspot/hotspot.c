#include "unwind/hotspot/hotspot.h"

#include <stdio.h>

#include "unwind/hotspot/callers.h"
#include "unwind/hotspot/code.h"
#include "unwind/hotspot/continuations.h"
#include "unwind/hotspot/flags.h"
#include "unwind/hotspot/frames.h"
#include "unwind/hotspot/freshness.h"
#include "unwind/hotspot/frozen.h"
#include "unwind/hotspot/interpreter.h"
#include "unwind/hotspot/prepare.h"

static void drop_cache(void *state)
{
	struct pi_hotspot *jvm = state;

	pi_arena_clear(&jvm->arena);
	pi_map_clear(&jvm->sites);
	pi_map_clear(&jvm->methods);
	pi_map_clear(&jvm->classes);
	pi_map_clear(&jvm->interpreted);
	jvm->blobs.count = 0;
}

static size_t cache_bytes(const void *state)
{
	const struct pi_hotspot *jvm = state;

	return jvm->arena.total + (jvm->sites.capacity + jvm->methods.capacity +
				   jvm->classes.capacity + jvm->interpreted.capacity) *
					  sizeof(struct pi_map_slot);
}

static void close_jvm(void *state)
{
	struct pi_hotspot *jvm = state;

	if (!jvm)
		return;
	drop_cache(jvm);
	pi_map_clear(&jvm->threads.by_tid);
	free(jvm->blobs.items);
	free(jvm->stubs.items);
	free(jvm->scratch.items);
	free(jvm->method_entries.items);
	free(jvm);
}

PI_DEFINE_CLEANUP(struct pi_hotspot *, close_jvm)

static void add_heap(struct pi_hotspot *jvm, uint64_t address)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_memory *memory = jvm->memory;
	struct pi_code_heap heap = {
		.address = address,
		.start = pi_memory_word(memory, address + layout->heap_memory + layout->space_low),
		.end = pi_memory_word(memory, address + layout->heap_memory + layout->space_high),
		.segment_map = pi_memory_word(memory, address + layout->heap_segment_map +
							      layout->space_low),
		.segment_shift =
			(unsigned)pi_memory_number(memory, address + layout->heap_segment_shift, 4),
	};

	if (heap.start >= heap.end || heap.segment_shift > 16)
		return;
	jvm->low = jvm->heap_count ? PI_MIN(jvm->low, heap.start) : heap.start;
	jvm->high = PI_MAX(jvm->high, heap.end);
	jvm->heaps[jvm->heap_count++] = heap;
}

static void find_heaps(struct pi_hotspot *jvm)
{
	const struct pi_layout *layout = &jvm->layout;
	struct pi_memory *memory = jvm->memory;

	if (layout->heap_list == PI_ABSENT) {
		add_heap(jvm, pi_memory_word(memory, layout->only_heap));
		return;
	}
	uint64_t list = pi_memory_word(memory, layout->heap_list);
	uint64_t count = pi_memory_number(memory, list + layout->array_length, 4);
	uint64_t heaps = pi_memory_word(memory, list + layout->array_data);
	for (uint64_t i = 0; i < count && i < PI_MAX_CODE_HEAPS; i++)
		add_heap(jvm, pi_memory_word(memory, heaps + 8 * i));
}

static int read_layouts(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias,
			struct pi_err *err)
{
	int rc = pi_layout_read(jvm->memory, libjvm, bias, &jvm->layout, err);

	if (rc < 0)
		return rc;
	jvm->version = (int)pi_memory_number(jvm->memory, jvm->layout.major_version, 4);
	/* JDK 8 still counted HotSpot's own releases, and was the 25th. */
	if (jvm->layout.only_heap != PI_ABSENT)
		jvm->version = 8;
	return pi_frames_describe(jvm, err);
}

/* While libjvm is relocated and its constructors run, its tables end early. So they count only if
 * the JVM had generated code before we began to read them. */
static bool has_started(struct pi_process *process, const struct pi_mapping *library)
{
	struct pi_layout layout;
	struct pi_err ignored;

	if (process->has_run_generated_code)
		return true;
	if (pi_layout_read(&process->memory, library->module->elf, library->bias, &layout,
			   &ignored) == -EAGAIN ||
	    !pi_memory_word(&process->memory, layout.call_stub_return))
		return false;
	pi_memory_forget(&process->memory);
	return true;
}

static void *open_jvm(struct pi_process *process, const struct pi_mapping *library)
{
	struct pi_elf *libjvm = library->module->elf;
	uint64_t bias = library->bias;
	PI_CLEANUP(close_jvm) struct pi_hotspot *jvm = calloc(1, sizeof(*jvm));
	struct pi_err err;

	if (!jvm || !has_started(process, library))
		return NULL;
	jvm->process = process;
	jvm->memory = &process->memory;
	int rc = read_layouts(jvm, libjvm, bias, &err);
	if (rc == -EAGAIN)
		return NULL;
	if (rc < 0) {
		snprintf(process->note, sizeof(process->note),
			 "Its JVM shows native frames only: %.160s.", err.msg);
		return pi_take(jvm);
	}

	jvm->call_stub_return = pi_memory_word(jvm->memory, jvm->layout.call_stub_return);
	find_heaps(jvm);
	if (!jvm->call_stub_return || jvm->heap_count == 0)
		return NULL;
	jvm->stub_list = pi_hotspot_variable(libjvm, bias, "_ZN12StubCodeDesc5_listE");
	if (process->may_set_flags)
		pi_hotspot_describe_all_code(jvm->memory, &jvm->layout);
	process->lacks_flag =
		!process->is_seen_at_calls && !pi_hotspot_flag(jvm, "DebugNonSafepoints", true);
	if (process->lacks_flag)
		snprintf(
			process->note, sizeof(process->note),
			"Its JVM runs without DebugNonSafepoints, so the time of an inlined method "
			"may show in its caller. Start it with -XX:+UnlockDiagnosticVMOptions "
			"-XX:+DebugNonSafepoints.");
	process->runtime_start = jvm->low;
	process->runtime_end = jvm->high;
	pi_continuations_find(jvm, libjvm, bias);
	pi_java_threads_find(jvm, libjvm, bias);
	pi_safepoints_find(jvm, libjvm, bias);
	pi_freshness_find_counters(jvm, libjvm, bias);
	pi_freshness_begin_round(jvm);
	return pi_take(jvm);
}

static void begin_round(void *jvm)
{
	pi_freshness_begin_round(jvm);
}

bool pi_hotspot_is_understood(const struct pi_hotspot *jvm)
{
	return jvm->heap_count > 0;
}

static enum pi_step step(void *state, struct pi_walk *walk)
{
	struct pi_hotspot *jvm = state;
	uint64_t pc = walk->regs.r[PI_PC];

	if (pi_in_interpreter(jvm, pc))
		return pi_step_interpreted(jvm, walk);

	struct pi_site *site = walk->interrupted
				       ? pi_site_at(jvm, pc, true)
				       : pi_return_site(jvm, walk->stack, walk->regs.r[PI_SP], &pc);
	if (!site) {
		if (walk->interrupted)
			pi_walk_add(walk, pi_freshness_lost_frame(jvm));
		return PI_STEP_FAILED;
	}
	if (site->blob->kind == PI_BLOB_INTERPRETER)
		return pi_step_interpreted(jvm, walk);
	if (site->blob->resumes)
		return pi_step_continuation(jvm, site, pc, walk);
	if (!pi_site_add_frames(jvm, site, pc, walk))
		return PI_STEP_NO_STACK;
	return site->blob->kind == PI_BLOB_STUB ? pi_step_stub(jvm, site, pc, walk)
						: pi_step_compiled(jvm, site, pc, walk);
}

const struct pi_runtime pi_hotspot_runtime = {
	.library = "/libjvm.so",
	.open = open_jvm,
	.close = close_jvm,
	.begin_round = begin_round,
	.prepare = pi_hotspot_prepare,
	.step = step,
	.cache_bytes = cache_bytes,
	.drop_cache = drop_cache,
	.code_identity = pi_hotspot_code_identity,
	.code_range = pi_hotspot_code_range,
	.code_remains = pi_hotspot_code_remains,
};

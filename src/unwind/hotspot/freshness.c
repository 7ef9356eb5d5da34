#include "unwind/hotspot/freshness.h"

#include <stdio.h>

#include "base/clock.h"
#include "unwind/hotspot/blobs.h"
#include "unwind/hotspot/stubs.h"

/* A counter moves when things are unlinked. Their space is reused up to this much later. */
#define SETTLING_NS (300 * PI_MS)

/* No counter shows when the old methods of a redefined class are freed. Few outlive the
 * redefinition for long, so trust comes back by a part of the time since. */
#define TRUST_NS (60 * PI_SECOND)
#define TRUST_WHILE_REDEFINING_NS PI_SECOND
#define TRUST_PART 8

/* Fast polling lasts this long after the last unloading. */
#define FAST_POLLING_NS (5 * PI_SECOND)

/* The layout of PerfData, which jstat reads from other JVMs and which is therefore fixed. */
enum {
	PROLOGUE_FIRST_ENTRY = 24,
	PROLOGUE_ENTRY_COUNT = 28,
	ENTRY_LENGTH = 0,
	ENTRY_NAME = 4,
	ENTRY_DATA = 16,
	MAX_ENTRIES = 4096,
};

uint64_t pi_hotspot_perf_counter(struct pi_hotspot *jvm, const char *wanted)
{
	struct pi_memory *memory = jvm->memory;
	uint64_t prologue = pi_memory_word(memory, jvm->layout.perf_prologue);
	uint64_t entry = prologue + pi_memory_number(memory, prologue + PROLOGUE_FIRST_ENTRY, 4);
	uint64_t count =
		prologue ? pi_memory_number(memory, prologue + PROLOGUE_ENTRY_COUNT, 4) : 0;

	for (uint64_t i = 0; i < count && i < MAX_ENTRIES; i++) {
		char name[64];
		pi_memory_string(memory, entry + pi_memory_number(memory, entry + ENTRY_NAME, 4),
				 name, sizeof(name));
		if (strcmp(name, wanted) == 0)
			return entry + pi_memory_number(memory, entry + ENTRY_DATA, 4);
		entry += pi_memory_number(memory, entry + ENTRY_LENGTH, 4);
	}
	return 0;
}

void pi_freshness_find_counters(struct pi_hotspot *jvm, struct pi_elf *libjvm, uint64_t bias)
{
	/* The sweeper freed code until JDK 20, and the collectors have since. */
	const char *freed_code = jvm->version < 20
					 ? "_ZN14NMethodSweeper28_total_nof_methods_reclaimedE"
					 : "_ZN9CodeCache16_unloading_cycleE";
	uint64_t unloaded_classes = pi_hotspot_perf_counter(jvm, "java.cls.unloadedClasses");
	struct pi_symbol symbol;

	if (pi_elf_find_symbol(libjvm, "_ZN11JvmtiExport19_redefinition_countE", &symbol))
		jvm->redefinitions = (struct pi_redefinitions){ .counter = bias + symbol.address,
								.counts = true };
	else if (pi_elf_find_symbol(libjvm, "_ZN11JvmtiExport22_has_redefined_a_classE", &symbol))
		jvm->redefinitions.counter = bias + symbol.address;
	else if (jvm->layout.may_redefine != PI_ABSENT)
		jvm->redefinitions.counter = jvm->layout.may_redefine;
	jvm->class_freshness.counters[0] = unloaded_classes;
	if (unloaded_classes && pi_elf_find_symbol(libjvm, freed_code, &symbol)) {
		jvm->code_freshness.counters[0] = unloaded_classes;
		jvm->code_freshness.counters[1] = bias + symbol.address;
	}
}

static uint64_t longest_trust_ns(struct pi_hotspot *jvm)
{
	struct pi_redefinitions *redefinitions = &jvm->redefinitions;
	uint64_t now = jvm->process->now_ns;
	uint64_t seen = redefinitions->counter
				? pi_memory_number(jvm->memory, redefinitions->counter,
						   redefinitions->counts ? 8 : 1)
				: 1;

	if (seen == 0)
		return TRUST_NS;
	if (seen != redefinitions->seen || !redefinitions->counts)
		redefinitions->moved_ns = now;
	redefinitions->seen = seen;
	return PI_MIN(
		PI_MAX((now - redefinitions->moved_ns) / TRUST_PART, TRUST_WHILE_REDEFINING_NS),
		TRUST_NS);
}

static void update(struct pi_hotspot *jvm, struct pi_freshness *freshness, uint64_t longest)
{
	uint64_t now = jvm->process->now_ns;
	uint64_t seen = 0;

	/* Whatever a counter's width, its low byte is there; bytes beside it at worst cost
	 * checks. */
	for (size_t i = 0; i < PI_COUNT(freshness->counters) && freshness->counters[i]; i++)
		seen = seen << 32 | pi_memory_number(jvm->memory, freshness->counters[i], 4);
	if (seen != freshness->seen || !freshness->counters[0])
		freshness->moved_ns = now;
	freshness->seen = seen;

	/* A concurrent collection may take longer, so we check again at growing intervals. */
	uint64_t settling = SETTLING_NS;
	while (freshness->moved_ns && freshness->moved_ns + 4 * settling <= now)
		settling *= 4;
	uint64_t settled = PI_MIN(now, freshness->moved_ns + settling);
	freshness->trust_from_ns =
		PI_MAX(freshness->trust_from_ns, PI_MAX(settled, now - PI_MIN(now, longest)));
}

void pi_freshness_begin_round(struct pi_hotspot *jvm)
{
	struct pi_process *process = jvm->process;

	const uint64_t counters[] = { jvm->class_freshness.counters[0],
				      jvm->code_freshness.counters[1], jvm->redefinitions.counter,
				      jvm->interpreter_start };

	pi_memory_prefetch(jvm->memory, counters, PI_COUNT(counters));
	uint64_t longest = longest_trust_ns(jvm);
	update(jvm, &jvm->code_freshness, longest);
	update(jvm, &jvm->class_freshness, longest);
	/* A guessed caller may have shown us the interpreter while it was being generated. It has
	 * then given back its unused tail, where stubs go. */
	if (jvm->interpreter_start)
		pi_blob_at(jvm, jvm->interpreter_start, true);
	for (int kind = PI_KIND_COMPILED; kind <= PI_KIND_ENTRY; kind++)
		process->steps.trust_from_ns[kind] = jvm->code_freshness.trust_from_ns;
	process->steps.trust_from_ns[PI_KIND_BYTECODE] = jvm->class_freshness.trust_from_ns;
	if (process->now_ns < process->fast_polling_until_ns && jvm->class_freshness.counters[0])
		process->fast_polling_until_ns = jvm->class_freshness.moved_ns + FAST_POLLING_NS;
}

uint32_t pi_freshness_lost_frame(struct pi_hotspot *jvm)
{
	struct pi_process *process = jvm->process;

	if (process->now_ns - jvm->class_freshness.moved_ns < SETTLING_NS) {
		if (!process->fast_polling_until_ns && jvm->class_freshness.counters[0])
			snprintf(process->note, sizeof(process->note),
				 "Its JVM unloaded classes before their names were read, so some "
				 "Java frames show as [unknown].");
		process->fast_polling_until_ns = process->now_ns + FAST_POLLING_NS;
	}
	return pi_stub_frame(jvm, 0);
}

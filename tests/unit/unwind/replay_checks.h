/* replay_checks.h: HotSpot's frames at every kind of instruction, from fixtures and with no JVM. */
#ifndef PI_TESTS_REPLAY_CHECKS_H
#define PI_TESTS_REPLAY_CHECKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <zlib.h>

#include "base/clock.h"
#include "replay.h"
#include "unwind/batch.h"
#include "unwind/hotspot/sites.h"

/* Every call in tests/programs/Replayed.java. */
static const char *const calls[][2] = {
	{ "", "Replayed.main" },
	{ "Replayed.main", "Replayed.interpreted" },
	{ "Replayed.interpreted", "Replayed.compiled" },
	{ "Replayed.compiled", "Replayed$Square.area" },
	{ "Replayed.compiled", "Replayed$Triangle.area" },
	{ "Replayed.compiled", "Replayed$Line.area" },
	{ "Replayed.compiled", "Replayed.recurse" },
	{ "Replayed.compiled", "Replayed.callback" },
	{ "Replayed.compiled", "Replayed.copy" },
	{ "Replayed.compiled", "java.lang.Runtime.totalMemory" },
	{ "Replayed.recurse", "Replayed.recurse" },
	{ "Replayed.recurse", "Replayed.inlined" },
	{ "Replayed.inlined", "Replayed.leaf" },
	{ "Replayed.callback", "Replayed.leaf" },
	{ "Replayed.copy", "java.lang.System.arraycopy" },
};

static struct replay_head head;
static struct replay_symbol *symbols;
static struct pi_map pages;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *to, unsigned long to_count,
				const struct iovec *from, unsigned long count, unsigned long flags)
{
	uint8_t *out = to->iov_base;
	ssize_t done = 0;

	for (; count > 0; count--, from++) {
		if (to_count > 1)
			out = to++->iov_base;
		uint64_t address = (uintptr_t)from->iov_base, end = address + from->iov_len;
		for (size_t part; address < end; address += part) {
			uint64_t offset = address % REPLAY_PAGE;
			const struct replay_page *page = pi_map_get(&pages, address - offset);
			errno = EFAULT;
			if (!page)
				return done ?: -1;
			part = PI_MIN(end - address, REPLAY_PAGE - offset);
			out = mempcpy(out, page->bytes + offset, part);
			done += (ssize_t)part;
		}
	}
	return done;
}

bool __wrap_pi_elf_find_symbol(struct pi_elf *elf, const char *name, struct pi_symbol *symbol)
{
	for (size_t i = 0; i < head.symbols; i++) {
		symbol->address = symbols[i].address;
		if (strcmp(symbols[i].name, name) == 0)
			return true;
	}
	return false;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void *take(gzFile file, size_t size)
{
	void *bytes = malloc(size);

	assert_int_equal(gzread(file, bytes, (unsigned)size), size);
	return bytes;
}

/* The stack is a chain of the program's calls from main(). Counts the tier of its last method. */
static void assert_is_true(char *text, size_t tiers[PI_TIER_JNI + 1], bool seen[PI_COUNT(calls)])
{
	const char *caller = "";
	int tier = 0;

	for (char *frame, *line; (frame = strsep(&text, ";")) && *frame;) {
		size_t call = 0;
		if (!strchr(frame, '.') || !(line = strchr(frame, ':')))
			continue;
		*line++ = '\0';
		while (call < PI_COUNT(calls) &&
		       (strcmp(calls[call][0], caller) != 0 || strcmp(calls[call][1], frame) != 0))
			call++;
		if (call == PI_COUNT(calls))
			fail_msg("'%s' does not call '%s'", caller, frame);
		seen[call] = true;
		caller = frame;
		tier = strchr(line, '/')[1] - '0';
	}
	assert_in_range(tier, 1, PI_TIER_JNI);
	tiers[tier]++;
}

struct sample {
	struct replay_sample *head;
	struct pi_stack stack;
	char *expected;
};

static void assert_has_frames(const struct pi_process *process, const struct sample *sample,
			      pi_frame_list *frames)
{
	char text[REPLAY_TEXT];

	replay_text(process->modules->names, frames, text);
	assert_string_equal(text, sample->expected);
	frames->count = 0;
}

/* Slow steps only; then with the step cache, perhaps cold; then from it. */
static void walk_each(struct pi_process *process, const struct sample *samples)
{
	pi_frame_list frames = { 0 };

	for (const struct sample *sample = samples; sample < samples + head.samples; sample++) {
		for (int pass = 0; pass < 3; pass++) {
			process->steps.is_off = pass == 0;
			pi_unwind(process, &sample->head->regs, &sample->stack, &frames);
			assert_has_frames(process, sample, &frames);
		}
	}
	free(frames.items);
}

static void walk_together(struct pi_process *process, const struct sample *samples, size_t threads)
{
	struct pi_walk_batch batch = { 0 };
	pi_frame_list frames = { 0 };

	for (size_t i = 0; i < head.samples; i++)
		assert_true(pi_walk_batch_add(&batch, process, (uint32_t)(i / 50),
					      &samples[i].head->regs, &samples[i].stack));
	pi_walk_batch_run(&batch, threads);
	for (size_t i = 0; i < head.samples; i++) {
		pi_walk_batch_take(&batch.walks.items[i], &frames);
		assert_has_frames(process, &samples[i], &frames);
	}
	pi_walk_batch_clear(&batch);
	free(frames.items);
}

static uint8_t *in_pages(uint64_t address)
{
	struct replay_page *page = pi_map_get(&pages, address - address % REPLAY_PAGE);

	return page->bytes + address % REPLAY_PAGE;
}

/* A fixture has only those bytes of a segment map that were read. */
static void map_code_of(const struct pi_hotspot *jvm, const struct pi_blob *blob)
{
	for (size_t i = 0; i < jvm->heap_count; i++) {
		const struct pi_code_heap *heap = &jvm->heaps[i];
		uint64_t first = (blob->start - heap->start) >> heap->segment_shift;
		uint64_t segment = (blob->code - heap->start) >> heap->segment_shift;

		if (blob->start >= heap->start && blob->start < heap->end)
			*in_pages(heap->segment_map + segment) = (uint8_t)(segment - first);
	}
}

static void swap_bytes(uint64_t address, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		uint8_t there = *in_pages(address + i);

		*in_pages(address + i) = bytes[i];
		bytes[i] = there;
	}
}

/* A guessed caller has us read the blob while a part of it has other bytes. */
static void read_earlier(struct pi_hotspot *jvm, struct pi_blob blob, uint64_t address, void *bytes,
			 size_t size)
{
	map_code_of(jvm, &blob);
	pi_process_drop_cache(jvm->process);
	swap_bytes(address, bytes, size);
	pi_memory_forget(jvm->memory);
	assert_non_null(pi_site_at(jvm, blob.code, false));
	swap_bytes(address, bytes, size);
	pi_process_begin_round(jvm->process, jvm->process->now_ns + 1);
}

static struct pi_blob first_sampled(struct pi_hotspot *jvm, const struct sample *sample,
				    enum pi_blob_kind kind)
{
	for (;; sample++) {
		const struct pi_blob *blob = pi_blob_at(jvm, sample->head->regs.r[PI_PC], false);

		if (blob && blob->kind == kind)
			return *blob;
	}
}

/* No counter moves when the interpreter gives back its tail, or when a compiler frees a buffer. */
static void walk_in_reused_space(struct pi_process *process, const struct sample *samples)
{
	struct pi_hotspot *jvm = process->runtime_state;

	/* A counter that stands still, so that what was read stays trusted. */
	jvm->code_freshness = (struct pi_freshness){ .counters = { jvm->layout.major_version } };
	pi_process_begin_round(process, PI_SECOND);
	pi_process_begin_round(process, 10 * PI_SECOND);

	struct pi_blob blob = first_sampled(jvm, samples, PI_BLOB_INTERPRETER);
	read_earlier(jvm, blob, blob.start + jvm->layout.blob_size, &(uint32_t){ 64 << 20 }, 4);
	walk_together(process, samples, 1);

	blob = first_sampled(jvm, samples, PI_BLOB_METHOD);
	read_earlier(jvm, blob, blob.start + jvm->layout.blob_name,
		     &(uint64_t){ pi_blob_at(jvm, jvm->call_stub_return, false)->name }, 8);
	walk_together(process, samples, 1);

	/* Nor when a method is finished. */
	PI_CLEANUP(free) void *zeros = calloc(1, blob.pcs.size);
	read_earlier(jvm, blob, blob.start + jvm->layout.nmethod_method, zeros, 8);
	walk_together(process, samples, 1);
	read_earlier(jvm, blob, blob.pcs.start, zeros, blob.pcs.size);
	walk_together(process, samples, 1);
}

static void replay_samples(gzFile file, struct pi_process *process)
{
	PI_CLEANUP(free) struct sample *samples = calloc(head.samples, sizeof(*samples));
	size_t tiers[PI_TIER_JNI + 1] = { 0 };
	bool seen[PI_COUNT(calls)] = { false };

	for (struct sample *sample = samples; sample < samples + head.samples; sample++) {
		const struct replay_sample *own = sample->head = take(file, sizeof(*own));

		sample->stack.pieces[0] =
			(struct pi_stack_piece){ own->regs.r[PI_SP], own->stack_size,
						 take(file, own->stack_size) };
		sample->expected = take(file, own->text_size);
	}
	walk_together(process, samples, 1);
	walk_together(process, samples, 4);
	pi_step_cache_forget(&process->steps);
	walk_each(process, samples);
	walk_in_reused_space(process, samples);

	for (struct sample *sample = samples; sample < samples + head.samples; sample++) {
		assert_is_true(sample->expected, tiers, seen);
		free(sample->head);
		free((void *)sample->stack.pieces[0].bytes);
		free(sample->expected);
	}
	for (int tier = PI_TIER_INTERPRETER; tier <= PI_TIER_JNI; tier++)
		assert_true(tiers[tier] >= 10);
	/* The compilers replace the last call, that of arraycopy(). */
	for (size_t call = 0; call + 1 < PI_COUNT(calls); call++)
		assert_true(seen[call]);
}

static uint64_t exported_word(const char *name)
{
	struct pi_symbol symbol;
	uint64_t word;

	assert_true(pi_elf_find_symbol(NULL, name, &symbol));
	memcpy(&word, in_pages(symbol.address), sizeof(word));
	return word;
}

/* A JVM that is still filling its tables must not be taken for one that lacks entries. */
static void open_too_early(struct pi_process *process)
{
	uint8_t later[8], *type = in_pages(exported_word("gHotSpotVMStructs") +
					   5 * exported_word("gHotSpotVMStructEntryArrayStride") +
					   exported_word("gHotSpotVMStructEntryTypeNameOffset"));

	memcpy(later, type, sizeof(later));
	memset(type, 0, sizeof(later));
	assert_false(replay_open_jvm(process, NULL, 0));
	assert_string_equal(process->note, "");
	memcpy(type, later, sizeof(later));
}

static void each_sample_has_the_programs_calls(void **path)
{
	struct pi_modules modules = { .names = pi_names_new() };
	gzFile file = gzopen(*path, "rb");

	assert_int_equal(gzread(file, &head, sizeof(head)), sizeof(head));
	symbols = take(file, head.symbols * sizeof(*symbols));
	struct replay_page *all = take(file, head.pages * sizeof(*all));
	for (size_t i = 0; i < head.pages; i++)
		pi_map_put(&pages, all[i].address)->pointer = &all[i];

	struct pi_process *process = pi_process_new(0, &modules);
	open_too_early(process);
	assert_true(replay_open_jvm(process, NULL, 0));
	replay_samples(file, process);

	pi_process_free(process);
	pi_names_free(modules.names);
	pi_map_clear(&pages);
	free(all);
	free(symbols);
	gzclose(file);
}

#define REPLAY(fixture)                                                   \
	{                                                                 \
		"each_sample_has_the_programs_calls_in_" fixture,         \
			each_sample_has_the_programs_calls, NULL, NULL,   \
			PI_TEST_SOURCES "/fixtures/replay/" fixture ".gz" \
	}

#endif

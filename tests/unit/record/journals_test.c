#include <stdio.h>

#include "../format/recording.h"
#include "format/reader.h"
#include "record/core/targets.h"
#include "record/sources/itt/journals.h"

static void scribble(struct pi_journal *journal, uint64_t *seed)
{
	for (uint32_t index = 0; index < 16; index++) {
		struct pi_journal_block *block = &journal->blocks[index];
		for (size_t at = 0; at < sizeof(block->bytes); at += sizeof(uint64_t)) {
			/* Stamps that could be true, small numbers, and noise. */
			uint64_t words[] = { (pi_now() - 1000) << PI_OP_BITS |
						     random_below(seed, PI_OP_CODE + 2),
					     random_below(seed, 64),
					     random_below(seed, UINT64_MAX) };
			memcpy(block->bytes + at, &words[random_below(seed, PI_COUNT(words))],
			       sizeof(uint64_t));
		}
		block->used = (uint32_t)random_below(seed, 2 * PI_BLOCK_ROOM);
		block->closed = random_below(seed, 4) > 0;
		block->tid = random_below(seed, 4);
		journal->claim_of[index] = ++journal->claims;
		journal->taken[0] |= 1u << index;
	}
}

static void a_journal_that_the_program_overwrote_still_gives_a_sound_file(void **state)
{
	struct pi_journal *journal = mmap(NULL, sizeof(*journal), PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct pi_plan plan = { .count = 1, .engine = PI_ENGINE_OUTSIDE, .inside = true };
	PI_CLEANUP(pi_close) int fd = memfd_create("recording", MFD_CLOEXEC);
	struct pi_recorder *recorder;
	struct pi_entry entry;
	struct pi_err err;
	uint64_t seed = 1, begins = 0;

	journal->opened = pi_journal_moment(false);
	memset(journal->names + sizeof(journal->names) - 8192, 0xff, 8192);
	assert_true(pi_planned_event_named("itt", plan.events));
	assert_int_equal(pi_recorder_new(&plan, fd, &recorder, &err), 0);
	pi_recorder_begin(recorder, "test", pi_now());
	assert_true(pi_journals_add(pi_target_of(pi_recorder_recording(recorder), getpid()),
				    journal, PI_JOURNAL_OWN));
	for (int round = 0; round < 200; round++) {
		scribble(journal, &seed);
		pi_recorder_drain(recorder);
	}
	assert_int_equal(pi_recorder_finish(recorder, 0, 0, &err), 0);
	pi_recorder_free(recorder);
	munmap(journal, sizeof(*journal));

	lseek(fd, 0, SEEK_SET);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	while (pi_reader_next(reader, &entry, &err) > 0)
		begins += entry.record.type == PI_RECORD_TASK_BEGIN;
	assert_true(pi_reader_health(reader)->complete);
	assert_true(begins > 0);
}

static void later_code_replaces_exactly_its_own_range(void **state)
{
	struct pi_jit_names names = { 0 };
	uint64_t seed = 1, owners[300] = { 0 };

	for (uint64_t load = 1; load < 500; load++) {
		uint64_t start = random_below(&seed, 250), size = random_below(&seed, 50);
		char name[24];
		snprintf(name, sizeof(name), "%d", (int)load);
		pi_jit_names_add(&names, start, size, name);
		while (size-- > 0)
			owners[start + size] = load;
		for (uint64_t address = 0; address < PI_COUNT(owners); address++) {
			struct pi_symbol symbol;
			bool found = pi_jit_names_find(&names, address, &symbol);
			assert_int_equal(found ? strtoull(symbol.name, NULL, 10) : 0,
					 owners[address]);
		}
	}
	pi_jit_names_clear(&names);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_journal_that_the_program_overwrote_still_gives_a_sound_file),
		cmocka_unit_test(later_code_replaces_exactly_its_own_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* An arena that changes while it is read. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <unistd.h>

#include "record/sources/heap/glibc_heaps.h"

#define TOP_WORD 12

static uint64_t free_with_top_of(uint64_t size)
{
	static _Alignas(16) uint64_t arena[512], top[4];
	struct pi_memory memory = { .pid = getpid() };
	struct pi_pagemap pages;
	struct pi_glibc_heaps heaps = { &memory, &pages, (uintptr_t)arena, .in_arenas = 1 << 20,
					.room = 1 << 20 };

	arena[TOP_WORD] = (uintptr_t)top;
	top[1] = size ?: -(uintptr_t)top - 16;
	assert_true(pi_pagemap_open(&pages, getpid()));
	pi_glibc_heaps_find_free(&heaps);
	close(pages.fd);
	return heaps.free;
}

static void a_chunk_that_fits_no_arena_is_not_free(void **state)
{
	assert_int_equal(free_with_top_of(4096), 4096);
	assert_int_equal(free_with_top_of(UINT64_C(1) << 40), 0);
	/* This one ends with the address space. */
	assert_int_equal(free_with_top_of(0), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_chunk_that_fits_no_arena_is_not_free) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "base/random.h"
#include "base/ring.h"

#define SIZE 4096
#define WRITERS 3
#define RECORDS_EACH 3000

struct numbered {
	struct pi_ring_record record;
	uint32_t writer, number;
	uint8_t fill[];
};

static struct pi_ring_control control;
static _Alignas(64) uint8_t bytes[SIZE];
static const struct pi_ring ring = { &control, bytes, SIZE };

static int empty_ring(void **state __attribute__((unused)))
{
	memset(&control, 0, sizeof(control));
	return 0;
}

static bool push(uint32_t size, uint32_t writer, uint32_t number)
{
	struct numbered *item = (struct numbered *)pi_ring_claim(&ring, size);

	if (!item)
		return false;
	item->record.type = 1;
	item->writer = writer;
	item->number = number;
	memset(item->fill, (int)number, item->record.size - sizeof(*item));
	pi_ring_publish(&ring, &item->record);
	return true;
}

static void full_or_taken_ring_refuses_at_once(void **state __attribute__((unused)))
{
	struct pi_ring_record *held = pi_ring_claim(&ring, SIZE / 2);

	assert_non_null(held);
	assert_null(pi_ring_claim(&ring, 64));
	pi_ring_publish(&ring, held);
	assert_true(push(SIZE / 2, 0, 0));
	assert_false(push(64, 0, 0));
}

static void half_a_ring_fits_wherever_the_last_record_ended(void **state __attribute__((unused)))
{
	struct pi_ring_reader reader = { 0 };

	for (uint32_t step = 64, size; step <= SIZE / 2; step += 64) {
		for (int i = 0; i < 2; i++) {
			assert_true(push(i ? SIZE / 2 : step, 0, 0));
			pi_ring_begin(&ring, &reader);
			assert_non_null(pi_ring_next(&ring, &reader, &size));
			assert_int_equal(size, i ? SIZE / 2 : step);
			pi_ring_release(&ring, &reader);
			assert_true(pi_ring_is_empty(&ring));
		}
	}
}

static void *write_records(void *argument)
{
	uint64_t seed = (uintptr_t)argument;

	for (uint32_t i = 0; i < RECORDS_EACH; i++)
		while (!push(32 + (uint32_t)(pi_random(&seed) % 500), (uint32_t)(uintptr_t)argument,
			     i))
			sched_yield();
	return NULL;
}

static void records_of_many_writers_arrive_whole_and_in_order(void **state __attribute__((unused)))
{
	pthread_t writers[WRITERS];
	uint32_t next[WRITERS] = { 0 }, size;
	struct pi_ring_reader reader = { 0 };

	for (uintptr_t i = 0; i < WRITERS; i++)
		assert_int_equal(pthread_create(&writers[i], NULL, write_records, (void *)i), 0);
	for (int left = WRITERS * RECORDS_EACH; left > 0; sched_yield()) {
		pi_ring_begin(&ring, &reader);
		for (const struct numbered *item;
		     (item = (const void *)pi_ring_next(&ring, &reader, &size)); left--) {
			assert_int_equal(item->number, next[item->writer]++);
			assert_int_equal(item->fill[size - sizeof(*item) - 1],
					 (uint8_t)item->number);
		}
		pi_ring_release(&ring, &reader);
	}
	for (int i = 0; i < WRITERS; i++)
		pthread_join(writers[i], NULL);
}

static void overwritten_ring_never_leads_the_reader_outside(void **state __attribute__((unused)))
{
	struct pi_ring_reader reader = { 0 };
	uint64_t seed = 1;
	uint32_t size;
	int records = 0;

	for (int round = 0; round < 2000; round++) {
		for (size_t i = 0; i < SIZE; i += 4)
			memcpy(bytes + i, &(uint32_t){ (uint32_t)(pi_random(&seed) % 80) * 32 }, 4);
		control.head = round % 7 ? (control.head & ~63u) + pi_random(&seed) % 80 * 64
					 : pi_random(&seed);
		pi_ring_begin(&ring, &reader);
		for (const uint8_t *at; (at = (const void *)pi_ring_next(&ring, &reader, &size));
		     records++)
			assert_true(at >= bytes && at + size <= bytes + SIZE);
	}
	assert_true(records > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(full_or_taken_ring_refuses_at_once, empty_ring),
		cmocka_unit_test_setup(half_a_ring_fits_wherever_the_last_record_ended, empty_ring),
		cmocka_unit_test_setup(records_of_many_writers_arrive_whole_and_in_order,
				       empty_ring),
		cmocka_unit_test_setup(overwritten_ring_never_leads_the_reader_outside, empty_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

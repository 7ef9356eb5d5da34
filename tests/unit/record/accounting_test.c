#include "record/sources/cpu/accounting.h"

#include "../format/recording.h"
#include <stdio.h>

#include "base/clock.h"

struct filled {
	struct pi_coverage coverage;
	uint64_t records, first_ns, last_ns;
	uint64_t by_pid[3];
};

static void take(void *context, const struct pi_fill *fill)
{
	struct filled *filled = context;

	pi_coverage_add(&filled->coverage, fill->cause, fill->weight);
	filled->first_ns = filled->records++ ? filled->first_ns : fill->time_ns;
	filled->last_ns = fill->time_ns;
	if (fill->account->pid < 3)
		filled->by_pid[fill->account->pid] += fill->weight;
}

static struct filled settle(struct pi_accounting *accounting, uint64_t ms)
{
	struct filled filled = { 0 };

	pi_accounting_settle(accounting, ms * PI_MS, take, &filled);
	return filled;
}

/* Until `at_ms`, the process has used `us` more, and has got so many samples. */
static struct pi_account *use(struct pi_accounting *accounting, pid_t pid, uint64_t us,
			      uint64_t samples, uint64_t at_ms)
{
	struct pi_account *account = pi_accounting_account(accounting, pid);

	account->has_sampler = true;
	accounting->total_ns += us * PI_US;
	pi_accounting_add_samples(accounting, pid, samples);
	pi_accounting_count(accounting, account, account->cpu_ns + us * PI_US, at_ms * PI_MS);
	return account;
}

static void the_noise_of_short_processes_does_not_add_up(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS };

	for (pid_t pid = 10; pid < 4010; pid++) {
		struct pi_account *account = use(&accounting, pid, 250, pid % 4 == 0, 1);
		snprintf(account->name, sizeof(account->name), "tool%d", pid % 8);
		pi_accounting_close(&accounting, account);
	}
	assert_int_equal(settle(&accounting, 700).records, 0);
	pi_accounting_release(&accounting);
}

static void the_tails_of_short_processes_take_few_records(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS };

	for (pid_t pid = 10; pid < 4010; pid++) {
		struct pi_account *account = use(&accounting, pid, 250, 0, 50);
		account->tails_ns = 250 * PI_US;
		pi_accounting_close(&accounting, account);
	}

	struct filled filled = settle(&accounting, 700);
	assert_int_equal(filled.coverage.samples[PI_UNSAMPLED_SHORT], 1000);
	assert_int_equal(filled.records, 1);
	pi_accounting_release(&accounting);
}

static void a_gap_goes_to_its_process_and_its_time(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS, .user_only = true };

	for (uint64_t ms = 100; ms <= 700; ms += 100) {
		use(&accounting, 1, 100000, 100, ms);
		use(&accounting, 2, 100000, ms == 300 || ms == 400 ? 0 : 100, ms);
	}

	struct filled filled = settle(&accounting, 700);
	assert_int_equal(filled.coverage.samples[PI_UNSAMPLED_KERNEL], 200);
	assert_int_equal(filled.by_pid[2], 200);
	assert_int_equal(filled.first_ns, 250 * PI_MS);
	assert_int_equal(filled.last_ns, 350 * PI_MS);
	assert_int_equal(settle(&accounting, 1400).records, 0);
	pi_accounting_release(&accounting);
}

static void losses_and_throttling_explain_only_their_part(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS,
					    .lost_ns = 100 * PI_MS,
					    .throttled_ns = 150 * PI_MS };

	use(&accounting, 1, 700000, 300, 700);

	struct filled filled = settle(&accounting, 700);
	assert_in_range(filled.coverage.samples[PI_UNSAMPLED_LOST], 99, 100);
	assert_in_range(filled.coverage.samples[PI_UNSAMPLED_THROTTLED], 149, 150);
	assert_in_range(filled.coverage.samples[PI_UNSAMPLED_OTHER], 149, 150);
	pi_accounting_release(&accounting);
}

/* Samples go on while a hypervisor has taken the CPU, and the kernel's count does not. */
static void an_old_surplus_does_not_hide_a_gap(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS, .total_is_exact = true };

	for (uint64_t second = 1; second <= 100; second++) {
		use(&accounting, 1, 950000, 1000, second * 1000);
		assert_int_equal(settle(&accounting, second * 1000).records, 0);
	}
	use(&accounting, 1, 1000000, 700, 101000);
	assert_int_equal(settle(&accounting, 101000).by_pid[1], 300);
	pi_accounting_release(&accounting);
}

static void a_total_that_lags_once_invents_nothing(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS };

	use(&accounting, 1, 700000, 700, 700);
	accounting.total_ns = 0;
	assert_int_equal(settle(&accounting, 700).records, 0);
	use(&accounting, 1, 700000, 700, 1400);
	accounting.total_ns = 1400 * PI_MS;
	assert_int_equal(settle(&accounting, 1400).records, 0);
	pi_accounting_release(&accounting);
}

static void time_of_unknown_processes_is_not_given_to_known_ones(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS };

	use(&accounting, 1, 100000, 100, 700);
	accounting.total_ns += 400 * PI_MS;
	assert_int_equal(settle(&accounting, 700).by_pid[0], 400);
	pi_accounting_release(&accounting);
}

static void time_that_a_timer_has_yet_to_tell_is_not_filled_in(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS, .samples_lag = true };

	for (pid_t pid = 10; pid < 50; pid++)
		use(&accounting, pid, 20000, 10, 700);
	assert_int_equal(settle(&accounting, 700).records, 0);
	accounting.samples_lag = false;
	assert_int_equal(settle(&accounting, 800).coverage.samples[PI_UNSAMPLED_OTHER], 400);
	pi_accounting_release(&accounting);
}

static void an_overdue_sample_does_not_repeat_what_was_filled_in(void **state)
{
	struct pi_accounting accounting = { .period_ns = PI_MS, .samples_lag = true };

	use(&accounting, 1, 400000, 100, 700);
	assert_int_equal(settle(&accounting, 700).by_pid[1], 300);
	assert_int_equal(pi_accounting_unfilled(&accounting, 1, 4), 4);
	assert_int_equal(pi_accounting_unfilled(&accounting, 2, 320), 320);
	assert_int_equal(pi_accounting_unfilled(&accounting, 1, 101), 1);
	assert_int_equal(pi_accounting_unfilled(&accounting, 1, 320), 120);
	assert_int_equal(pi_accounting_unfilled(&accounting, 1, 320), 320);
	pi_accounting_release(&accounting);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_noise_of_short_processes_does_not_add_up),
		cmocka_unit_test(the_tails_of_short_processes_take_few_records),
		cmocka_unit_test(a_gap_goes_to_its_process_and_its_time),
		cmocka_unit_test(losses_and_throttling_explain_only_their_part),
		cmocka_unit_test(an_old_surplus_does_not_hide_a_gap),
		cmocka_unit_test(a_total_that_lags_once_invents_nothing),
		cmocka_unit_test(time_of_unknown_processes_is_not_given_to_known_ones),
		cmocka_unit_test(time_that_a_timer_has_yet_to_tell_is_not_filled_in),
		cmocka_unit_test(an_overdue_sample_does_not_repeat_what_was_filled_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

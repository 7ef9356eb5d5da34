/* account.h: where the elapsed time of some tasks went.
 *
 * Their lengths are exact, and wall's samples inside them tell how those divide. While a task waits
 * for work that it has handed over, its time goes to the queue, or to what that work does. */
#ifndef PI_READ_VIEWS_TASKS_ACCOUNT_H
#define PI_READ_VIEWS_TASKS_ACCOUNT_H

#include <stdio.h>

#include "read/query/scan.h"
#include "read/text/json.h"

enum pi_time_part {
	PI_TIME_RUNNING,
	PI_TIME_RUNNABLE,
	PI_TIME_QUEUE,
	PI_TIME_LOCK,
	PI_TIME_SLEEP,
	PI_TIME_SOCKET,
	PI_TIME_DISK,
	PI_TIME_COLLECTION,
	PI_TIME_SAFEPOINT,
	PI_TIME_WAITING,
	PI_TIME_UNKNOWN,
	PI_TIME_PARTS
};

extern const char *const pi_time_part_names[PI_TIME_PARTS];

#define PI_CODE_FRAMES 3

/* A key of `code` is up to PI_CODE_FRAMES names, innermost first, each with its NUL. */
struct pi_time_sum {
	uint64_t samples;
	struct pi_tally code;
};

struct pi_task_group {
	uint64_t runs, ns;
	uint64_t samples;
	double shares[PI_TIME_PARTS];
	const struct pi_sum *code[PI_TIME_PARTS]; /* with the most time; or NULL */
	struct pi_tally
		inner; /* the time of the tasks inside, by name and domain with their NULs */

	struct pi_task_filter *filter;
	struct pi_time_sum own[PI_TIME_PARTS], handed[PI_TIME_PARTS];
	uint64_t served; /* samples in which it waited for work that was running */
};

struct pi_task_account {
	struct pi_task_group chosen, rest; /* the rest are those that were not slow enough */
	struct pi_tally holders; /* of the locks that the chosen waited for, by name with its NUL */
};

/* The scan is at its end. Without wall, no group has samples. Clear it after any result. */
PI_MUST_CHECK int pi_task_account_build(struct pi_task_account *account, const struct pi_scan *scan,
					struct pi_task_choice choice, struct pi_err *err);
void pi_task_account_clear(struct pi_task_account *account);

/* Writes the functions of a part's code, joined by " < ". */
void pi_write_task_code(const struct pi_sum *code, char *text, size_t size);

void pi_print_task_account(FILE *out, const struct pi_task_account *account);

void pi_put_task_account(struct pi_json *json, const char *key,
			 const struct pi_task_account *account);

#endif

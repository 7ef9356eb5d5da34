/* judge.h: what the files that turn evidence into findings share. */
#ifndef PI_READ_VIEWS_EXPLAIN_JUDGE_H
#define PI_READ_VIEWS_EXPLAIN_JUDGE_H

#include "read/text/figures.h"
#include "read/views/explain/findings.h"

/* What takes less of the program's time is no problem. */
#define PI_PROBLEM 0.1
#define PI_LEAST_CULPRIT 0.01

struct pi_judge {
	const struct pi_evidence *evidence;
	const struct pi_blame *costs;
	struct pi_findings *findings;
	uint64_t elapsed_ns, cpu_ns;
	uint64_t work_ns; /* that the program ran in its own code, and at least a part of the range
			   */
};

static inline double pi_share_of(uint64_t part, uint64_t whole)
{
	return whole ? PI_MIN((double)part / (double)whole, 1) : 0;
}

void pi_finding_blame(struct pi_finding *finding, const struct pi_blame *blame);

/* Takes the kind, the share, the role, the advice and the report from `base`. */
__attribute__((format(printf, 4, 5))) struct pi_finding *
pi_finding_add(const struct pi_judge *judge, struct pi_finding base, enum pi_cost cost,
	       const char *title, ...);

/* Adds a sentence to its evidence. */
__attribute__((format(printf, 2, 3))) void pi_testify(struct pi_finding *finding, const char *text,
						      ...);

#define PI_TIME(ns) pi_duration_figure(ns).text

void pi_judge_waits(const struct pi_judge *judge);
void pi_judge_processes(const struct pi_judge *judge);
void pi_judge_tasks(const struct pi_judge *judge);
void pi_judge_kernel(const struct pi_judge *judge);
void pi_judge_cpu(const struct pi_judge *judge);

#endif

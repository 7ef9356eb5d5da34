/* findings.h: why a program was slow, as far as the evidence goes. */
#ifndef PI_READ_VIEWS_EXPLAIN_FINDINGS_H
#define PI_READ_VIEWS_EXPLAIN_FINDINGS_H

#include "read/text/json.h"
#include "read/views/explain/evidence.h"

#define PI_MOST_FINDINGS 29
#define PI_MOST_CULPRITS 5

struct pi_culprit {
	const char *name; /* the evidence's */
	double share;	  /* of what the finding is about */
};

struct pi_finding {
	const char *kind;
	bool is_problem;
	double share; /* of the program's time, by which problems are ranked */
	char title[200], evidence[1024];
	const char *role; /* what the culprits did */
	struct pi_culprit culprits[PI_MOST_CULPRITS];
	size_t culprit_count;
	const char *advice;
	const char *event, *options; /* of the report that shows more */
	const char *task;	     /* that the report is of, or NULL */
	uint64_t slower_than_ns;
	const struct pi_task_account *account; /* of that task */
	bool is_usual;			       /* the time nearby has it too */
};

struct pi_findings {
	struct pi_finding items[PI_MOST_FINDINGS]; /* the weightiest first */
	size_t count;
	bool is_compared;
	const char *lacking; /* a sentence on what the recording cannot tell, or NULL */
};

void pi_findings_make(struct pi_findings *findings, const struct pi_evidence *evidence);

/* Marks what is usual, by the evidence of another time, and adds what has grown since. */
void pi_findings_compare(struct pi_findings *findings, const struct pi_evidence *evidence,
			 const struct pi_evidence *nearby);

/* Writes a space, and the word as a shell reads it. */
void pi_put_shell_word(FILE *out, const char *word);

/* `input` is the end of each command: the filters and the files, quoted for a shell. */
void pi_print_findings(FILE *out, const struct pi_findings *findings, const char *input);
void pi_put_findings(struct pi_json *json, const char *key, const struct pi_findings *findings,
		     const char *input);

#endif

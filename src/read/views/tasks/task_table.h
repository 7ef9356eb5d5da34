/* task_table.h: the report of the event `itt`. */
#ifndef PI_READ_VIEWS_TASKS_TASK_TABLE_H
#define PI_READ_VIEWS_TASKS_TASK_TABLE_H

#include <stdio.h>

#include "read/views/tasks/task_report.h"

/* At most `limit` rows of each table; 0 means all. */
void pi_print_tasks(FILE *out, const struct pi_task_report *report, size_t limit);

#endif

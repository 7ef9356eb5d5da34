/* request_names.h: makes names of paths and statements, without the values that are in them. Each
 * function takes any text, and writes at most `size` bytes with the NUL. */
#ifndef PI_BASE_REQUEST_NAMES_H
#define PI_BASE_REQUEST_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Leaves out the host, the query and parameters. A segment that is no plain word becomes {id}. */
void pi_name_of_path(const char *path, char *name, size_t size);

/* Literals become ?, and lists of them one. Comments go. */
void pi_name_of_statement(const char *statement, char *name, size_t size);

/* Finds the trace id of a W3C traceparent header. */
bool pi_find_trace_id(const char *text, uint64_t id[2]);

#endif

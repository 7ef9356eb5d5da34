/* short_name.h: the ways to spell a function for a reader. */
#ifndef PI_READ_QUERY_SHORT_NAME_H
#define PI_READ_QUERY_SHORT_NAME_H

#include "base/buffer.h"

/* In place: drops what a runtime made up, and the arguments of C++'s and Rust's generics. */
void pi_make_name_short(char *name);

/* Appends "(String, int[])" for the descriptor "(Ljava/lang/String;[I)V". */
void pi_append_parameters(struct pi_buffer *out, const char *descriptor);

/* Appends "java.lang.String[]" for the JVM's "[Ljava/lang/String;", and the other way. */
void pi_append_class_name(struct pi_buffer *out, const char *internal);
void pi_append_internal_name(struct pi_buffer *out, const char *name);

/* The length of the name's class, or with `package` of its package or outermost namespace. 0 if it
 * has none. The name is short. */
size_t pi_scope_length(const char *name, bool package);

/* In place: makes the name of a thread that of its pool, as in "http-nio-8080-exec-*". */
void pi_make_pool_name(char *name);

#endif

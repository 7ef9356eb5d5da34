/* stable_name.h: a name without the parts that a JVM or a library makes up anew in each run. */
#ifndef PI_READ_QUERY_STABLE_NAME_H
#define PI_READ_QUERY_STABLE_NAME_H

/* Changes it in place; it never grows. `Shop$$Lambda$12/0x0000000800c0b000.run` loses `$12/0x…`. */
void pi_make_name_stable(char *name);

#endif

/* util.h: the small macros that every folder uses. */
#ifndef PI_BASE_UTIL_H
#define PI_BASE_UTIL_H

#include <stdlib.h>
#include <unistd.h>

#define PI_EXPORT __attribute__((visibility("default")))
#define PI_UNUSED __attribute__((unused))
#define PI_MUST_CHECK __attribute__((warn_unused_result))
#define PI_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PI_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PI_SWAP(a, b)                        \
	do {                                 \
		__typeof__(a) swapped = (a); \
		(a) = (b);                   \
		(b) = swapped;               \
	} while (0)
/* `to` is a power of two. */
#define PI_ALIGN_UP(n, to) (((n) + ((to)-1)) & ~(__typeof__(n))((to)-1))

/* `PI_CLEANUP(f) T x` calls f(x) when x leaves its scope; PI_DEFINE_CLEANUP(T, f) allows that. */
#define PI_CLEANUP(function) __attribute__((cleanup(function##_cleanup)))
#define PI_DEFINE_CLEANUP(type, function)                                         \
	__attribute__((unused)) static inline void function##_cleanup(void *slot) \
	{                                                                         \
		function(*(type *)slot);                                          \
	}

/* Moves a pointer out of a cleanup variable. */
#define pi_take(pointer)                                \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

/* Accepts a negative descriptor. */
static inline void pi_close(int fd)
{
	if (fd >= 0)
		close(fd);
}

PI_DEFINE_CLEANUP(int, pi_close)
PI_DEFINE_CLEANUP(void *, free)

/* A macro's value as a string. */
#define PI_QUOTE(macro) PI_QUOTE_TOKENS(macro)
#define PI_QUOTE_TOKENS(tokens) #tokens

#endif

#include "read/query/stable_name.h"

#include <string.h>

#include "base/util.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define WORD DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define LEAST_ADDRESS_DIGITS 6

/* After each of these, a run of its characters is made up. */
static const struct {
	const char *before, *characters;
} generated[] = {
	{ "$$Lambda", "$" DIGITS }, { "$Proxy", DIGITS },	  { "jdk.proxy", DIGITS },
	{ "jdk/proxy", DIGITS },    { "MethodAccessor", DIGITS }, { "ConstructorAccessor", DIGITS },
	{ "CGLIB$$", HEX },	    { "ByGuice$$", HEX },	  { "$$_jvst", HEX "_" },
	{ "$ByteBuddy$", WORD },    { "$auxiliary$", WORD },	  { "$HibernateProxy$", WORD },
	{ "$MockitoMock$", WORD },
};

static void remove_span(char *at, size_t length)
{
	memmove(at, at + length, strlen(at + length) + 1);
}

/* A hidden class ends in its address, and before JDK 15 in a hash. A method's name follows. */
static size_t class_suffix(const char *at)
{
	if (*at != '/' && *at != '+' && *at != '.')
		return 0;

	size_t prefix = strncmp(at + 1, "0x", 2) == 0 ? 3 : 1;
	size_t digits = strspn(at + prefix, prefix == 3 ? HEX : DIGITS);
	return digits >= LEAST_ADDRESS_DIGITS && at[prefix + digits] == '.' ? prefix + digits : 0;
}

void pi_make_name_stable(char *name)
{
	char *out = name;

	for (const char *at = name; *at;) {
		size_t skipped = class_suffix(at);
		if (skipped)
			at += skipped;
		else
			*out++ = *at++;
	}
	*out = '\0';
	for (size_t i = 0; i < PI_COUNT(generated); i++) {
		char *at = strstr(name, generated[i].before);
		if (at) {
			at += strlen(generated[i].before);
			remove_span(at, strspn(at, generated[i].characters));
		}
	}
}

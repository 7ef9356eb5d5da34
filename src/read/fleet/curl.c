#include "read/fleet/curl.h"

#include <dlfcn.h>

#define LOAD(name) loaded = loaded && (pi_curl.name = dlsym(library, "curl_" #name));

struct pi_curl pi_curl;

int pi_curl_load(struct pi_err *err)
{
	void *library = dlopen("libcurl.so.4", RTLD_LAZY);
	bool loaded = library != NULL;

	PI_CURL_FUNCTIONS(LOAD)
	return loaded ? 0
		      : pi_fail(err, ELIBACC,
				"a database is reached through libcurl.so.4, which cannot be "
				"loaded; install 7.62 or later (Debian: libcurl4)");
}

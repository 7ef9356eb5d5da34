/* curl.h: libcurl, loaded on first use. It brings thirty libraries, which the commands that reach
 * no database neither wait for nor need. */
#ifndef PI_READ_FLEET_CURL_H
#define PI_READ_FLEET_CURL_H

#include <curl/curl.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"

#define PI_CURL_FUNCTIONS(F) \
	F(easy_init)         \
	F(easy_setopt)       \
	F(easy_perform)      \
	F(easy_getinfo)      \
	F(easy_strerror) F(easy_cleanup) F(url) F(url_set) F(url_get) F(url_cleanup) F(free)
#define PI_CURL_POINTER(name) __typeof__(curl_##name) *name;

extern struct pi_curl {
	PI_CURL_FUNCTIONS(PI_CURL_POINTER)
} pi_curl;

/* Fills pi_curl, or returns -ELIBACC. */
PI_MUST_CHECK int pi_curl_load(struct pi_err *err);

#endif

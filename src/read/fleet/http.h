/* http.h: POST requests. Certificates are verified, and no redirect is followed. */
#ifndef PI_READ_FLEET_HTTP_H
#define PI_READ_FLEET_HTTP_H

#include "base/error.h"
#include "read/fleet/rows.h"

struct pi_http_settings {
	const char *user, *password; /* or NULL */
	const char *ca_file;	     /* or NULL for the system's authorities */
	const char *header;	     /* a line for each request, or NULL */
	unsigned timeout_s;	     /* with a server that neither reads nor writes */
};

struct pi_http;

/* Copies the settings, but borrows the header. */
PI_MUST_CHECK int pi_http_new(const struct pi_http_settings *settings, struct pi_http **out,
			      struct pi_err *err);

/* Accepts NULL. */
void pi_http_free(struct pi_http *http);

/* Returns the status, and the answer in place of what `answer` held. Fails with -EAGAIN if another
 * try may help. `headers` has one line or two, and NULL after them. */
PI_MUST_CHECK int pi_http_post(struct pi_http *http, const char *url, const char *const *headers,
			       const struct pi_buffer *body, struct pi_buffer *answer,
			       struct pi_err *err);

/* What the last answer asked for with Retry-After, or 0. */
uint64_t pi_http_retry_after_s(struct pi_http *http);

#endif

#include "read/fleet/http.h"

#include <dlfcn.h>

#define MAX_ANSWER ((size_t)1 << 30)
#define CONNECT_TIMEOUT_S 10L

/* The part of libcurl's stable ABI that is used, so that no build needs its headers. */
enum {
	CURLOPT_LOW_SPEED_LIMIT = 19,
	CURLOPT_LOW_SPEED_TIME = 20,
	CURLOPT_CONNECTTIMEOUT = 78,
	CURLOPT_WRITEDATA = 10001,
	CURLOPT_URL = 10002,
	CURLOPT_ERRORBUFFER = 10010,
	CURLOPT_POSTFIELDS = 10015,
	CURLOPT_USERAGENT = 10018,
	CURLOPT_HTTPHEADER = 10023,
	CURLOPT_CAINFO = 10065,
	CURLOPT_CAPATH = 10097,
	CURLOPT_USERNAME = 10173,
	CURLOPT_PASSWORD = 10174,
	CURLOPT_WRITEFUNCTION = 20011,
	CURLOPT_POSTFIELDSIZE_LARGE = 30120,
	CURLINFO_RESPONSE_CODE = 0x200002,
	CURL_ERROR_SIZE = 256,
};

enum {
	CURLE_UNSUPPORTED_PROTOCOL = 1,
	CURLE_URL_MALFORMAT = 3,
	CURLE_WRITE_ERROR = 23,
	CURLE_PEER_FAILED_VERIFICATION = 60,
	CURLE_SSL_CACERT_BADFILE = 77,
};

struct curl_slist {
	const char *data;
	struct curl_slist *next;
};

static struct {
	void *(*init)(void);
	int (*setopt)(void *handle, int option, ...);
	int (*perform)(void *handle);
	int (*getinfo)(void *handle, int what, ...);
	const char *(*strerror)(int code);
	void (*cleanup)(void *handle);
} curl;

struct pi_http {
	void *handle;
	char error[CURL_ERROR_SIZE];
};

static int load_libcurl(struct pi_err *err)
{
	void *library =
		dlopen("libcurl.so.4", RTLD_LAZY) ?: dlopen("libcurl-gnutls.so.4", RTLD_LAZY);

	if (!library)
		return pi_fail(err, ELIBACC,
			       "a database is reached through libcurl.so.4, which cannot be "
			       "loaded; install it (Debian: libcurl4)");
	if (!(curl.init = dlsym(library, "curl_easy_init")) ||
	    !(curl.setopt = dlsym(library, "curl_easy_setopt")) ||
	    !(curl.perform = dlsym(library, "curl_easy_perform")) ||
	    !(curl.getinfo = dlsym(library, "curl_easy_getinfo")) ||
	    !(curl.strerror = dlsym(library, "curl_easy_strerror")) ||
	    !(curl.cleanup = dlsym(library, "curl_easy_cleanup")))
		return pi_fail(err, ELIBBAD, "%s", dlerror());
	return 0;
}

static size_t receive(const char *bytes, size_t size, size_t count, void *context)
{
	struct pi_bytes *answer = context;

	if (answer->count + size * count > MAX_ANSWER)
		return 0;
	pi_bytes_add(answer, bytes, size * count);
	return answer->failed ? 0 : size * count;
}

static int configure(struct pi_http *http, const struct pi_http_settings *settings)
{
	void *handle = http->handle;

	/* Else the system's folder of authorities stays trusted. Only a build without one fails. */
	if (settings->ca_file)
		curl.setopt(handle, CURLOPT_CAPATH, NULL);
	return curl.setopt(handle, CURLOPT_ERRORBUFFER, http->error) ||
	       curl.setopt(handle, CURLOPT_WRITEFUNCTION, receive) ||
	       curl.setopt(handle, CURLOPT_USERAGENT, "pinspect/" PI_VERSION) ||
	       curl.setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S) ||
	       curl.setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
	       curl.setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)settings->timeout_s) ||
	       (settings->ca_file && curl.setopt(handle, CURLOPT_CAINFO, settings->ca_file)) ||
	       (settings->user && curl.setopt(handle, CURLOPT_USERNAME, settings->user)) ||
	       (settings->password && curl.setopt(handle, CURLOPT_PASSWORD, settings->password));
}

int pi_http_new(const struct pi_http_settings *settings, struct pi_http **out, struct pi_err *err)
{
	int rc = load_libcurl(err);

	if (rc < 0)
		return rc;

	struct pi_http *http = calloc(1, sizeof(*http));
	if (!http || !(http->handle = curl.init()) || configure(http, settings)) {
		pi_http_free(http);
		return pi_fail(err, ELIBBAD, "libcurl cannot be set up");
	}
	*out = http;
	return 0;
}

void pi_http_free(struct pi_http *http)
{
	if (http && http->handle)
		curl.cleanup(http->handle);
	free(http);
}

static int explain(const struct pi_http *http, int code, struct pi_err *err)
{
	const char *text = *http->error ? http->error : curl.strerror(code);

	switch (code) {
	case CURLE_WRITE_ERROR:
		return pi_fail(err, E2BIG, "the answer exceeds 1 GB, or the memory");
	case CURLE_PEER_FAILED_VERIFICATION:
		return pi_fail(err, EACCES,
			       "%s; PINSPECT_CA_FILE can name the authorities that you trust",
			       text);
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_URL_MALFORMAT:
	case CURLE_SSL_CACERT_BADFILE:
		return pi_fail(err, EINVAL, "%s", text);
	default:
		return pi_fail(err, EAGAIN, "%s", text);
	}
}

int pi_http_post(struct pi_http *http, const char *url, const char *header,
		 const struct pi_bytes *body, struct pi_bytes *answer, struct pi_err *err)
{
	/* Without the second, a large body first waits a round trip for leave to be sent. */
	struct curl_slist headers = { header, &(struct curl_slist){ "Expect:", NULL } };
	void *handle = http->handle;
	long status = 0;

	answer->count = 0;
	*http->error = '\0';

	int code = curl.setopt(handle, CURLOPT_URL, url)
			   ?: curl.setopt(handle, CURLOPT_HTTPHEADER, &headers)
			   ?: curl.setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (int64_t)body->count)
			   ?: curl.setopt(handle, CURLOPT_POSTFIELDS, body->items)
			   ?: curl.setopt(handle, CURLOPT_WRITEDATA, answer)
			   ?: curl.perform(handle)
			   ?: curl.getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
	curl.setopt(handle, CURLOPT_HTTPHEADER, NULL);
	return code ? explain(http, code, err) : (int)status;
}

#include "read/fleet/address.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define DATABASE_PARAMETER "?database="
#define DEFAULT_DATABASE "pinspect"

bool pi_is_url(const char *text)
{
	return strstr(text, "://") != NULL;
}

bool pi_is_sql_name(const char *text, size_t length)
{
	return length > 0 && length <= PI_MAX_SQL_NAME && strspn(text, NAME_CHARACTERS) >= length;
}

static size_t scheme_length(const char *url)
{
	return strncasecmp(url, "http://", 7) == 0    ? 7
	       : strncasecmp(url, "https://", 8) == 0 ? 8
						      : 0;
}

static int set_database(struct pi_address *address, const char *parameters, size_t length,
			struct pi_err *err)
{
	const char *name = DEFAULT_DATABASE;
	size_t prefix = strlen(DATABASE_PARAMETER), size = strlen(name);

	if (length > 0) {
		if (length < prefix || strncasecmp(parameters, DATABASE_PARAMETER, prefix) != 0 ||
		    !pi_is_sql_name(parameters + prefix, length - prefix))
			return pi_fail(err, EINVAL,
				       "a URL can only end in ?database=NAME, with up to %d "
				       "letters, digits, _ and -",
				       PI_MAX_SQL_NAME);
		name = parameters + prefix;
		size = length - prefix;
	}
	if (address->count > 0 &&
	    (strlen(address->database) != size || memcmp(address->database, name, size) != 0))
		return pi_fail(err, EINVAL, "all URLs must name the same database");
	snprintf(address->database, sizeof(address->database), "%.*s", (int)size, name);
	return 0;
}

/* No message repeats the URL, which may hold a password. */
static int add_url(struct pi_address *address, const char *url, size_t length, struct pi_err *err)
{
	size_t scheme = scheme_length(url), base = PI_MIN(strcspn(url, "?#"), length);

	if (scheme == 0 || base == scheme || url[scheme] == '/')
		return pi_fail(err, EINVAL,
			       "a URL looks like http://HOST:8123 or https://HOST:8443");
	if (address->count == PI_MAX_URLS || base >= PI_MAX_URL)
		return pi_fail(err, E2BIG, "there can be %d URLs of less than %d bytes",
			       PI_MAX_URLS, PI_MAX_URL);

	int rc = set_database(address, url + base, length - base, err);
	if (rc < 0)
		return rc;
	while (url[base - 1] == '/')
		base--;
	snprintf(address->urls[address->count++], PI_MAX_URL, "%.*s", (int)base, url);
	return 0;
}

int pi_address_add(struct pi_address *address, const char *text, struct pi_err *err)
{
	int rc;

	if (strchr(text, '@'))
		return pi_fail(err, EINVAL,
			       "every user can read a command line, so a URL takes no "
			       "credentials; set PINSPECT_USER and PINSPECT_PASSWORD");
	text += strspn(text, "," BLANKS);
	do {
		size_t length = strcspn(text, "," BLANKS);
		rc = add_url(address, text, length, err);
		text += length + strspn(text + length, "," BLANKS);
	} while (rc == 0 && *text);
	return rc;
}

static size_t trimmed_length(const char *text, size_t length)
{
	while (length > 0 && strchr(BLANKS, text[length - 1]))
		length--;
	return length;
}

int pi_tags_add(struct pi_tags *tags, const char *text, struct pi_err *err)
{
	const char *key = text + strspn(text, BLANKS), *equals = strchrnul(key, '=');
	const char *value = *equals ? equals + 1 + strspn(equals + 1, BLANKS) : equals;
	size_t key_length = trimmed_length(key, (size_t)(equals - key));
	size_t value_length = trimmed_length(value, strlen(value));

	if (key_length + 1 + value_length > PI_MAX_TAG || tags->count == PI_MAX_TAGS)
		return pi_fail(err, E2BIG, "there can be %d labels of up to %d bytes", PI_MAX_TAGS,
			       PI_MAX_TAG);
	if (key_length == 0 || value_length == 0 || !pi_text_is_valid(text, strlen(text)))
		return pi_fail(err, EINVAL, "'%s' is not KEY=VALUE, such as service=checkout",
			       text);

	char *tag = tags->items[tags->count];
	snprintf(tag, sizeof(tags->items[0]), "%.*s=%.*s", (int)key_length, key, (int)value_length,
		 value);
	for (size_t i = 0; i < key_length; i++)
		tag[i] = (char)tolower((unsigned char)tag[i]);

	size_t same = 0;
	while (strcmp(tags->items[same], tag) != 0)
		same++;
	tags->count += same == tags->count;
	return 0;
}

bool pi_tags_share_key(const char *one, const char *other)
{
	return strncmp(one, other, strcspn(one, "=") + 1) == 0;
}

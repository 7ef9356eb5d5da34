/* address.h: where a database is, and the labels of what it holds, as a user gives them. */
#ifndef PI_READ_FLEET_ADDRESS_H
#define PI_READ_FLEET_ADDRESS_H

#include <stdbool.h>

#include "base/error.h"
#include "base/util.h"

#define PI_MAX_URLS 16
#define PI_MAX_URL 1024
#define PI_MAX_SQL_NAME 64
#define PI_MAX_TAGS 32
#define PI_MAX_TAG 512

/* Servers of one cluster, in the order in which they are tried. Zeroed, it has none. */
struct pi_address {
	char urls[PI_MAX_URLS][PI_MAX_URL]; /* without credentials and parameters */
	size_t count;
	char database[PI_MAX_SQL_NAME + 1];
	bool names_database;
};

/* Whether the text has a scheme, and so is meant as a URL. */
bool pi_is_url(const char *text);

/* Adds http[s]://HOST[:PORT][/PATH][?database=NAME], or several with commas between them. */
PI_MUST_CHECK int pi_address_add(struct pi_address *address, const char *text, struct pi_err *err);

/* Whether it can stand between quotes as the name of a database or a cluster. */
bool pi_is_sql_name(const char *text);

/* What --label gives, each as key=value. A "label" in the code is what a profile shows. */
struct pi_tags {
	char items[PI_MAX_TAGS][PI_MAX_TAG + 1];
	size_t count;
};

/* Keys become lower case, and spaces around a key or a value go. A repeat is left out. */
PI_MUST_CHECK int pi_tags_add(struct pi_tags *tags, const char *text, struct pi_err *err);

bool pi_tags_share_key(const char *one, const char *other);

/* NULL if there is no such key. */
const char *pi_tags_value(const struct pi_tags *tags, const char *key);

#endif

/* points.h: the table of the methods at which tasks begin, end and change threads.
 * docs/guides/requests.md describes its lines. */
#ifndef PI_CALLTREE_POINTS_H
#define PI_CALLTREE_POINTS_H

#include "calltree/jprof/selection.h"

#define PI_MOST_POINTS 256
#define PI_MOST_DOMAINS 62
#define PI_MOST_ACCESSORS 4
#define PI_MOST_NAME_PARTS 8

enum pi_point_action {
	PI_POINT_TASK,
	PI_POINT_FUTURE, /* a task until the CompletableFuture that the method returns is done */
	PI_POINT_OPENS,	 /* a task until an end whose key is the object that the method returns */
	PI_POINT_BEGIN,	 /* a task until an end with the same key */
	PI_POINT_END,
	PI_POINT_NAMES, /* the object that the method returns */
	PI_POINT_SUBMIT,
	PI_POINT_RUN,	/* the submitted object, for the length of the call */
	PI_POINT_START, /* the same until a finish */
	PI_POINT_FINISH,
	PI_POINT_ACTIONS
};

enum pi_value_use {
	PI_USE_LITERAL,
	PI_USE_TEXT,
	PI_USE_PATH,
	PI_USE_SQL,
	PI_USE_UNLESS, /* in brackets, unless it is `text` */
	PI_USE_NAMED,  /* by a point of PI_POINT_NAMES */
	PI_USE_TRACE,
	PI_USE_KEY,
	PI_USE_TYPE, /* the point holds only for an instance of `text` */
};

/* A method with no parameter or with one string, or else a field. */
struct pi_accessor {
	const char *name, *argument;
};

struct pi_name_part {
	enum pi_value_use use;
	const char *text;
	bool is_of_this; /* else of the parameter */
	size_t count;
	struct pi_accessor accessors[PI_MOST_ACCESSORS];
};

struct pi_point {
	enum pi_point_action action;
	const char *domain;
	uint8_t domain_number;		 /* from 1 */
	const char *type;		 /* with slashes; it may end in '*' */
	const char *method, *descriptor; /* that may be only its beginning */
	uint8_t parameter;
	size_t part_count;
	struct pi_name_part parts[PI_MOST_NAME_PARTS];
};

/* A zeroed table is empty. */
struct pi_points {
	char *text; /* which the points are cut from */
	PI_VECTOR(struct pi_point) all;
	pi_selection traced;
	uint8_t domain_count;
};

/* Clear the table after any result. A failure names the line. */
PI_MUST_CHECK int pi_points_parse(struct pi_points *points, const char *text, struct pi_err *err);
void pi_points_clear(struct pi_points *points);

#endif

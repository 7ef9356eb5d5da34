/* setting_line.h: comments and quotes in a line of KEY=VALUE settings. */
#ifndef PI_BASE_SETTING_LINE_H
#define PI_BASE_SETTING_LINE_H

#include "base/error.h"
#include "base/util.h"

/* The first of `characters` that is not inside the quotes of a value, or else the end. */
char *pi_find_unquoted(char *text, const char *characters);

/* Ends the line at a '#' that begins it or follows a blank. Fails at a comment of another kind. */
PI_MUST_CHECK int pi_cut_comment(char *line, struct pi_err *err);

/* Takes the quotes off a value that has no blanks around it, if it begins with one. */
PI_MUST_CHECK int pi_unquote(char *value, struct pi_err *err);

#endif

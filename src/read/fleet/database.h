/* database.h: statements to ClickHouse over HTTP. Each goes to the server that answered last, and
 * then to the others. A failure is -EAGAIN if a later try may help, and -ENOENT if a table is
 * missing. Nothing in an answer is trusted. */
#ifndef PI_READ_FLEET_DATABASE_H
#define PI_READ_FLEET_DATABASE_H

#include "read/fleet/address.h"
#include "read/fleet/http.h"

struct pi_database {
	const struct pi_address *address;
	const char *name; /* can stand between quotes */
	struct pi_http *http;
	char *password;
	size_t current; /* among the URLs */
	bool read_only; /* the user may change no settings */
	struct pi_buffer
		pins; /* settings for the current server, as parameters; empty until asked */
	struct pi_buffer answer;
};

/* Borrows the address, and reads credentials as the environment says. Close it in any case. */
PI_MUST_CHECK int pi_database_open(struct pi_database *database, const struct pi_address *address,
				   unsigned timeout_s, struct pi_err *err);
void pi_database_close(struct pi_database *database);

/* In place: makes a server's words one short line, without our credentials. */
const char *pi_database_quote(const struct pi_database *database, char *text);

/* Has the next statement that writes ask again which settings the server has. */
void pi_database_forget_settings(struct pi_database *database);

/* A statement that changes tables. */
PI_MUST_CHECK int pi_database_alter(struct pi_database *database, const struct pi_buffer *sql,
				    struct pi_err *err);

/* Sets `rows` to the answer, which lasts until the next statement. Unless `ids` is NULL, the
 * statement can use its 64-bit numbers as the column `id` of the table `ids`. */
PI_MUST_CHECK int pi_database_select(struct pi_database *database, const struct pi_buffer *sql,
				     const struct pi_buffer *ids, struct pi_cursor *rows,
				     struct pi_err *err);

/* Fails unless the answer was read exactly to its end. */
PI_MUST_CHECK int pi_database_check_rows(const struct pi_database *database,
					 const struct pi_cursor *rows, struct pi_err *err);

/* Succeeds once a replica of each shard has stored its rows. */
PI_MUST_CHECK int pi_database_insert(struct pi_database *database, const char *table,
				     const struct pi_buffer *rows, struct pi_err *err);

#endif

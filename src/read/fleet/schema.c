#include "read/fleet/schema.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"

/* In the order in which a day is dropped: no profile outlives its names. */
static const struct table {
	const char *name, *columns, *key, *newest, *shard;
	unsigned granularity;
} tables[] = {
	{ "profiles",
	  "day Date, minute DateTime, host String, recording UInt64, records UInt64, "
	  "labels Array(String), event String, process String, period UInt64, piece UInt32, "
	  "position UInt8, unit UInt8, user_only UInt8, engine String, "
	  "samples UInt64, lost UInt64, squares Float64, stacks Array(UInt64), "
	  "weights Array(UInt64), recorded_ns UInt64, cpu_ns UInt64, captures UInt64, "
	  "capture_ns UInt64, recorder_ns UInt64, pauses UInt64, pause_ns UInt64, "
	  "incomplete UInt8, notes Array(String)",
	  "event, minute, host, recording, process, period, piece", "records", "cityHash64(host)",
	  64 },
	{ "stacks", "day Date, id UInt64, functions Array(UInt64)", "id", "", "intHash64(id)",
	  256 },
	{ "functions",
	  "day Date, id UInt64, kind UInt8, owner String, name String, module String, "
	  "build_id String, address UInt64",
	  "id", "", "intHash64(id)", 256 },
};

int pi_schema_read(struct pi_database *database, struct pi_schema *schema, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;

	/* The server may have been upgraded since the last time. */
	pi_database_forget_settings(database);
	pi_buffer_printf(&sql, "SELECT version, identity, cluster_name FROM `%s`.about",
			 database->name);

	int rc = pi_database_select(database, &sql, NULL, &rows, err);
	if (rc == -ENOENT)
		return pi_fail(
			err, ENOENT,
			"the database %s has no tables of pinspect; 'pinspect push' makes them",
			database->name);
	if (rc < 0)
		return rc;

	uint64_t version = pi_cursor_fixed(&rows, sizeof(uint32_t));
	schema->identity = pi_take_u64(&rows);

	struct pi_string cluster = pi_take_string(&rows);
	snprintf(schema->cluster, sizeof(schema->cluster), "%.*s", (int)cluster.length, cluster.at);
	if (cluster.length > 0 &&
	    (strlen(schema->cluster) != cluster.length || !pi_is_sql_name(schema->cluster)))
		pi_cursor_fail(&rows);
	rc = pi_database_check_rows(database, &rows, err);
	if (rc == 0 && version != PI_SCHEMA_VERSION)
		return pi_fail(err, EPROTO,
			       "the tables in the database %s are of version %" PRIu64
			       ", and this pinspect knows only version %d; upgrade it",
			       database->name, version, PI_SCHEMA_VERSION);
	return rc;
}

static void put_place(struct pi_buffer *sql, const char *cluster)
{
	if (*cluster)
		pi_buffer_printf(sql, " ON CLUSTER `%s`", cluster);
}

static int create_storage(struct pi_database *database, const char *cluster,
			  const struct table *table, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);

	pi_buffer_printf(&sql, "CREATE TABLE IF NOT EXISTS `%s`.%s%s", database->name, table->name,
			 *cluster ? "_local" : "");
	put_place(&sql, cluster);
	pi_buffer_printf(&sql, " (%s) ENGINE = ", table->columns);
	if (*cluster)
		pi_buffer_printf(
			&sql,
			"ReplicatedReplacingMergeTree('/clickhouse/tables/%s/{shard}/%s/%s', "
			"'{replica}'%s",
			cluster, database->name, table->name, *table->newest ? ", " : "");
	else
		pi_buffer_printf(&sql, "ReplacingMergeTree(");
	pi_buffer_printf(&sql, "%s) PARTITION BY day ORDER BY (%s) SETTINGS index_granularity = %u",
			 table->newest, table->key, table->granularity);
	return pi_database_alter(database, &sql, err);
}

/* Copies of a row must meet on one shard, so the shard follows from the key. */
static int create_front(struct pi_database *database, const char *cluster,
			const struct table *table, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);

	pi_buffer_printf(&sql, "CREATE TABLE IF NOT EXISTS `%s`.%s", database->name, table->name);
	put_place(&sql, cluster);
	pi_buffer_printf(&sql, " (%s) ENGINE = Distributed('%s', '%s', '%s_local', %s)",
			 table->columns, cluster, database->name, table->name, table->shard);
	return pi_database_alter(database, &sql, err);
}

static int create_tables(struct pi_database *database, const char *cluster, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);

	pi_buffer_printf(&sql, "CREATE DATABASE IF NOT EXISTS `%s`", database->name);
	put_place(&sql, cluster);

	int rc = pi_database_alter(database, &sql, err);
	for (size_t i = 0; rc == 0 && i < PI_COUNT(tables); i++) {
		rc = create_storage(database, cluster, &tables[i], err);
		if (rc == 0 && *cluster)
			rc = create_front(database, cluster, &tables[i], err);
	}
	if (rc < 0)
		return rc;

	/* Last, so that it says that the others are there. */
	sql.count = 0;
	pi_buffer_printf(&sql, "CREATE VIEW IF NOT EXISTS `%s`.about", database->name);
	put_place(&sql, cluster);
	pi_buffer_printf(&sql,
			 " AS SELECT toUInt32(%d) AS version, toUInt64(%" PRIu64
			 ") AS identity, '%s' AS cluster_name",
			 PI_SCHEMA_VERSION,
			 pi_hash_mix(pi_clock_ns(CLOCK_REALTIME), (uint64_t)getpid()), cluster);
	return pi_database_alter(database, &sql, err);
}

int pi_schema_ensure(struct pi_database *database, const char *cluster, struct pi_schema *schema,
		     struct pi_err *err)
{
	int rc = pi_schema_read(database, schema, err);

	if (rc == -ENOENT && !cluster && database->address->count > 1)
		return pi_fail(err, EINVAL,
			       "there are no tables yet, and several servers can share them only "
			       "as a cluster; name it with --cluster");
	if (rc == -ENOENT) {
		rc = create_tables(database, cluster ?: "", err);
		if (rc < 0)
			return pi_wrap(err, rc, "create the tables");
		rc = pi_schema_read(database, schema, err);
	}
	if (rc == 0 && cluster && strcmp(cluster, schema->cluster) != 0)
		return pi_fail(err, EINVAL, "the tables in the database %s were made for %s%s",
			       database->name,
			       *schema->cluster ? "the cluster " : "a single server",
			       schema->cluster);
	return rc;
}

static bool is_gone(struct pi_database *database, const struct table *table, const char *date)
{
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;

	pi_buffer_printf(&sql, "SELECT DISTINCT day FROM `%s`.%s WHERE day = '%s'", database->name,
			 table->name, date);
	return pi_database_select(database, &sql, NULL, &rows, &(struct pi_err){ 0 }) == 0 &&
	       rows.left == 0;
}

static int drop_day(struct pi_database *database, const struct pi_schema *schema,
		    const struct table *table, uint64_t day, struct pi_err *err)
{
	time_t start = (time_t)(day * PI_DAY_S);
	PI_LOCAL_BUFFER(sql);
	struct tm fields;
	char date[32];

	strftime(date, sizeof(date), "%F", gmtime_r(&start, &fields));
	pi_buffer_printf(&sql, "ALTER TABLE `%s`.%s%s", database->name, table->name,
			 *schema->cluster ? "_local" : "");
	put_place(&sql, schema->cluster);
	pi_buffer_printf(&sql, " DROP PARTITION '%s'", date);

	/* The statement waits for every server, though one replica of each shard does the work. */
	int rc = pi_database_alter(database, &sql, err);
	return rc == -EAGAIN && is_gone(database, table, date) ? 0 : rc;
}

static int drop_days_of(struct pi_database *database, const struct pi_schema *schema,
			const struct table *table, uint32_t first_kept, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);
	struct pi_cursor rows;
	int dropped = 0;

	pi_buffer_printf(&sql, "SELECT DISTINCT day FROM `%s`.%s WHERE day < toDate(toUInt16(%u))",
			 database->name, table->name, PI_MIN(first_kept, UINT16_MAX));

	int rc = pi_database_select(database, &sql, NULL, &rows, err);
	struct pi_buffer days = database->answer; /* which the next statement would overwrite */
	database->answer = (struct pi_buffer){ 0 };
	for (; rc == 0 && rows.left > 0; dropped++) {
		uint64_t day = pi_cursor_fixed(&rows, sizeof(uint16_t));
		if (day >= first_kept)
			pi_cursor_fail(&rows);
		rc = rows.failed ? pi_database_check_rows(database, &rows, err)
				 : drop_day(database, schema, table, day, err);
	}
	pi_buffer_clear(&days);
	return rc < 0 ? rc : dropped;
}

int pi_schema_drop_days(struct pi_database *database, const struct pi_schema *schema,
			uint32_t first_kept, struct pi_err *err)
{
	int days = drop_days_of(database, schema, &tables[0], first_kept, err), rc = days;

	for (size_t i = 1; rc >= 0 && i < PI_COUNT(tables); i++)
		rc = drop_days_of(database, schema, &tables[i], first_kept, err);
	return rc < 0 ? rc : days;
}

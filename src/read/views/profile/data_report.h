/* data_report.h: profiles as JSON or CSV, for other programs. */
#ifndef PI_READ_VIEWS_PROFILE_DATA_REPORT_H
#define PI_READ_VIEWS_PROFILE_DATA_REPORT_H

#include <stdio.h>

#include "read/views/profile/flat.h"
#include "read/views/profile/pruned_tree.h"

enum pi_report_format {
	PI_REPORT_TEXT,
	PI_REPORT_JSON,
	PI_REPORT_CSV
};

/* At most `limit` rows of each group; 0 means all. */
void pi_write_flat(FILE *out, enum pi_report_format format, const struct pi_scan *scan,
		   const struct pi_flat *flat, size_t limit);

/* Each row has its depth, and follows its parent. */
void pi_write_pruned_tree(FILE *out, enum pi_report_format format, const struct pi_scan *scan,
			  const struct pi_tree *tree, const struct pi_pruned_tree *pruned);

#endif

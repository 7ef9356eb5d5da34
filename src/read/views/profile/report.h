/* report.h: profiles as tables of text. A failed write shows in ferror(out). */
#ifndef PI_READ_VIEWS_PROFILE_REPORT_H
#define PI_READ_VIEWS_PROFILE_REPORT_H

#include <stdio.h>

#include "read/views/profile/flat.h"
#include "read/views/profile/pruned_tree.h"

/* At most `limit` rows of each group; 0 means all. An empty line may part the groups. */
void pi_print_flat(FILE *out, const struct pi_scan *scan, const struct pi_flat *flat, size_t limit,
		   bool parts_groups);

/* `inverted` says that the tree is one of callers, in which no node has a value of its own. */
void pi_print_pruned_tree(FILE *out, const struct pi_scan *scan, const struct pi_tree *tree,
			  const struct pi_pruned_tree *pruned, bool inverted);

#endif

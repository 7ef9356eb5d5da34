/* profile.h: the collectors' data for one method. */
#ifndef PI_EM_CORE_PROFILE_H
#define PI_EM_CORE_PROFILE_H

#include "em/core/manager.h"

extern const EM_ProfileAccessInterface pi_em_profile_access;

/* The largest count of a backedge or an edge. */
uint64_t pi_em_profile_busiest(const struct pi_em_profile *profile);
uint64_t pi_em_profile_entries(const struct pi_em_profile *profile);
bool pi_em_profile_is_hot(const struct pi_em_profile *profile);
void pi_em_profile_free(struct pi_em_profile *profile);

#endif

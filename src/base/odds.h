/* odds.h: for weighing samples that are drawn by size. It needs no libm. */
#ifndef PI_BASE_ODDS_H
#define PI_BASE_ODDS_H

/* 1 - exp(-x): the odds that a thing of x mean intervals holds at least one sample. */
static inline double pi_odds_of_sample(double x)
{
	if (x > 40)
		return 1;

	/* The series serves for a small part, and two such parts both miss with the square. */
	double part = x / 1024, odds = part * (1 - part / 2 * (1 - part / 3));
	for (int i = 0; i < 10; i++)
		odds *= 2 - odds;
	return odds;
}

#endif

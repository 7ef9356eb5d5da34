/* spin MS: uses that much CPU time. */
#include "work.h"

FRAME double spin(double ms)
{
	return burn(ms);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	print_truth("spin", spin(atof(argv[1])));
	return 0;
}

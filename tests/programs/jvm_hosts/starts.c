/* starts COMMAND...: runs it. starts --as-nobody LINE: changes its user, and gives that to
 * system(). */
#include <string.h>
#include <unistd.h>

#include "../work.h"

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	if (strcmp(argv[1], "--as-nobody") == 0)
		return setgid(65534) || setuid(65534) || system(argv[2]);
	return execvp(argv[1], argv + 1);
}

// SA_NOCLDWAIT and an ignored SIGCHLD still leave no zombies, and a program
// that has started no child has none to wait for.
#include "../signals.h"

HANDLER(nothing) {}

int main(void) {
    FAILS(waitpid(-1, NULL, WNOHANG | __WALL), ECHILD);
    REPEAT {
        if (turn % 2)
            signal(SIGCHLD, SIG_IGN);
        else
            handle(SIGCHLD, nothing, SA_NOCLDWAIT | SA_RESTART, 0);
        if (!fork())
            _exit(0);
        FAILS(wait(NULL), ECHILD);
    }
}

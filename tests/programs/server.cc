// Transition points with C++ names: two overloads of one member function.
#include <sys/stat.h>

namespace web {
struct Server {
    __attribute__((noipa)) void handle(int request) { total += request; }
    __attribute__((noipa)) void handle(const char *request, bool) { total += *request; }
    long total = 0;
};
} // namespace web

int main()
{
    web::Server server;
    mkdir("first", 0755);
    server.handle(1);
    mkdir("second", 0755);
    server.handle("GET", true);
    mkdir("third", 0755);
}

// A load for an audit, which prints how many times it did its work.
//
//   workload files COUNT [BYTES]   creates, writes, reads and removes file-N in the working directory
//   workload connections COUNT     makes, accepts and uses loopback connections
//   workload execs COUNT           starts itself as "workload nothing"
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) ({ long result = (call); if (result < 0) err(1, "%s", #call); result; })

static char block[1 << 16];

static void file(long index, long size) {
    char name[32];
    snprintf(name, sizeof name, "file-%ld", index);
    int fd = MUST(open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644));
    while (size > 0)
        size -= MUST(write(fd, block, size < sizeof block ? size : sizeof block));
    MUST(close(fd));
    fd = MUST(open(name, O_RDONLY));
    while (MUST(read(fd, block, sizeof block)) > 0) {}
    MUST(close(fd));
    MUST(unlink(name));
}

static int listen_on_loopback(struct sockaddr_in *address) {
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof *address;
    int listener = MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(bind(listener, (struct sockaddr *)address, length));
    MUST(listen(listener, 16));
    MUST(getsockname(listener, (struct sockaddr *)address, &length));
    return listener;
}

static void connection(int listener, const struct sockaddr_in *address) {
    static const char request[] = "GET / HTTP/1.0\r\n\r\n";
    int client = MUST(socket(AF_INET, SOCK_STREAM, 0));
    MUST(connect(client, (const struct sockaddr *)address, sizeof *address));
    int server = MUST(accept(listener, NULL, NULL));
    MUST(write(client, request, strlen(request)));
    MUST(read(server, block, sizeof block));
    MUST(write(server, block, 1024));
    MUST(read(client, block, sizeof block));
    // A reset leaves no TIME_WAIT, in which the ephemeral ports would run out.
    struct linger reset = {.l_onoff = 1};
    MUST(setsockopt(client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    MUST(close(client));
    MUST(close(server));
}

static void exec(char *program) {
    pid_t child;
    int status;
    if (posix_spawn(&child, program, NULL, NULL, (char *[]){program, "nothing", NULL}, environ))
        errx(1, "cannot start %s", program);
    MUST(waitpid(child, &status, 0));
    if (status != 0)
        errx(1, "a child ended with %#x", status);
}

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "nothing"))
        return 0;
    if (argc < 3)
        errx(2, "usage: workload files|connections|execs COUNT [BYTES]");
    long count = atol(argv[2]), done = 0;
    if (!strcmp(argv[1], "files")) {
        for (; done < count; done++)
            file(done, argc > 3 ? atol(argv[3]) : 64);
    } else if (!strcmp(argv[1], "connections")) {
        struct sockaddr_in address;
        for (int listener = listen_on_loopback(&address); done < count; done++)
            connection(listener, &address);
    } else if (!strcmp(argv[1], "execs")) {
        for (; done < count; done++)
            exec(argv[0]);
    } else {
        errx(2, "unknown load %s", argv[1]);
    }
    printf("%ld\n", done);
}

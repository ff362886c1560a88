// A service on the port in its first argument, which reads the file "secret" as it starts. A client
// sends "read PATH", "write PATH" or "run PROGRAM ARGUMENT". runtimes/go-site is the same in Go.
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int use_file(const char *path, int flags, int client) {
    char text[256];
    int file = open(path, flags, 0644);
    if (file < 0) return 0;
    int length = flags == O_RDONLY ? read(file, text, sizeof text) : 0;
    close(file);
    return write(client, text, length) == length;
}

static int run(char *program, char *argument) {
    int status;
    pid_t child = fork();
    if (!child) _exit(execl(program, program, argument, NULL));
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static void *answer(void *socket) {
    int client = (long)socket;
    char request[512] = "", verb[8] = "", path[256] = "", argument[256] = "";
    if (read(client, request, sizeof request - 1) > 0) sscanf(request, "%7s %255s %255s", verb, path, argument);
    int is_done = !strcmp(verb, "run") ? run(path, argument)
                                       : use_file(path, strcmp(verb, "write") ? O_RDONLY : O_WRONLY | O_CREAT, client);
    const char *end = is_done ? "done.\n" : "refused.\n";
    return (void *)(write(client, end, strlen(end)) + close(client));
}

static void stop(int signal) { _exit(0); }

int main(int argc, char **argv) {
    struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    signal(SIGTERM, stop);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (!use_file("secret", O_RDONLY, open("/dev/null", O_WRONLY)) ||
        bind(listener, (void *)&address, sizeof address) || listen(listener, 64))
        return 1;
    for (pthread_t thread;; pthread_detach(thread))
        if (pthread_create(&thread, NULL, answer, (void *)(long)accept(listener, NULL, NULL))) return 1;
}

// soak THREADS SPAWNS: threads race through fresh sites and a transition under a
// storm of signals, while another forks and execs. mkdir is allowed before
// narrow(), and denied after it if HAZARD_DENIED is set. Prints what the process
// holds after each tenth of the work.
#include "../hazards/signals.h"
#include "../hazards/sites.h"
#include <dirent.h>
#include <spawn.h>

enum { ROUNDS = 10, AT_ONCE = 10, SITE_COUNT = 2000 };

#define FRESH(around) ".set lead, 0\n .rept 1000\n .balign 16\n .nops 1 + lead % 16\n"       \
    "7: .cfi_startproc\n" around LOAD(SYS_mkdir) "syscall\n" around "ret\n .cfi_endproc\n"   \
    PADDING ".pushsection .data\n .quad 7b\n .popsection\n .set lead, lead + 1\n .endr\n"

extern site *fresh[SITE_COUNT];
ASSEMBLE(".pushsection .data\n .balign 8\n fresh:\n .popsection\n" FRESH("") FRESH(CROWD));

static _Thread_local volatile enum { WIDE, CROSSING, NARROW } phase;
static _Atomic long signals;
static _Atomic bool finished;
static pthread_barrier_t all_started;
static char *self;

__attribute__((noipa)) void narrow(void) {
    __asm__ volatile(".nops 8");
}

static void cross(void) {
    phase = CROSSING;
    narrow();
    phase = NARROW;
}

static void check_phase(site *code) {
    if (phase == WIDE)
        EQUAL(code((long)".", 0700, 0), -EEXIST);
    else if (phase == NARROW)
        check_probe(code((long)PROBE, 0700, 0));
}

HANDLER(on_signal) {
    signals++;
    check_phase((site *)trapping_mkdir);
    check_phase(fresh[0]);
}

static void *race(void *code) {
    set_blocked(0);
    pthread_barrier_wait(&all_started);
    REPEAT check_phase(code);
    cross();
    REPEAT check_phase(code);
    check_phase((site *)trapping_mkdir);
    return NULL;
}

static pid_t spawn(long way) {
    char *arguments[] = {self, NULL};
    pid_t child;
    if (way == 0)
        EQUAL(posix_spawn(&child, self, NULL, NULL, arguments, environ), 0);
    else if (!(child = way == 1 ? fork() : vfork()))
        EQUAL(execv(self, arguments), 0);
    return child;
}

static void *spawn_many(void *count) {
    set_blocked(0);
    cross();
    for (long done = 0; done < (long)count; done++)
        EQUAL(status_of(spawn(done % 3)), 0);
    return NULL;
}

static void *storm(void *unused) {
    while (!finished) {
        EQUAL(kill(getpid(), SIGUSR1), 0);
        EQUAL(kill(getpid(), SIGSYS), 0);
        usleep(200);
    }
    return NULL;
}

static int entries(const char *directory) {
    int count = 0;
    DIR *listing = opendir(directory);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static int rewritten_sites(void) {
    char original[EMITTED];
    int count = 0;
    emit(original, SYS_mkdir);
    for (int at = 0; at < SITE_COUNT / 2; at++)
        count += memcmp(fresh[at], original, EMITTED) != 0;
    return count;
}

static void run_round(int round, long batches, long spawns) {
    pthread_t spawner = start(spawn_many, (void *)spawns), racers[AT_ONCE];
    for (long batch = 0; batch < batches; batch++) {
        // The sites last to the end, and the two forms alternate.
        long next = (round * batches + batch) * SITE_COUNT / (ROUNDS * batches);
        for (int at = 0; at < AT_ONCE; at++)
            racers[at] = start(race, fresh[next / 2 + batch % 2 * SITE_COUNT / 2]);
        for (int at = 0; at < AT_ONCE; at++)
            join(racers[at]);
    }
    join(spawner);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        // A spawned program, whose parent had crossed.
        probe();
        return 0;
    }
    self = argv[0];
    pthread_barrier_init(&all_started, NULL, AT_ONCE);
    handle(SIGUSR1, on_signal, SA_RESTART, 0);
    handle(SIGALRM, on_signal, SA_RESTART, ~0UL);
    handle(SIGSYS, on_signal, SA_RESTART, 0);
    // That leaves the signals to the racers and the spawner.
    set_blocked(BIT(SIGUSR1) | BIT(SIGALRM) | BIT(SIGSYS));
    pthread_t sender = start(storm, NULL);
    set_timer(true);
    for (int round = 0; round < ROUNDS; round++) {
        run_round(round, atol(argv[1]) / ROUNDS / AT_ONCE, atol(argv[2]) / ROUNDS);
        printf("{\"virtual_kib\": %ld, \"private_kib\": %ld, \"descriptors\": %d, "
               "\"signals\": %ld, \"rewritten\": %d}\n", status_field("VmSize:"),
               status_field("RssAnon:"), entries("/proc/self/fd"), signals, rewritten_sites());
    }
    finished = true;
    join(sender);
}

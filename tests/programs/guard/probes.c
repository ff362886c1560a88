/* Two experiments on the guard's kprobes, for root in the guest.
 *
 *     probes skip TIMES    makes a denied lseek while the kernel is apt to skip probes
 *     probes count TIMES   prints how many eBPF programs ran for that many getpid, then lseek, calls */
#include <fcntl.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <sched.h>

#include "child.h"

static int file;

static long bpf(int command, union bpf_attr attributes)
{
    return syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

/* While it copies the value, the kernel runs no kprobe's program on this processor. */
static void *stay_inside_ebpf(void *unused)
{
    static char value[1 << 21];
    int key = 0;
    int map = bpf(BPF_MAP_CREATE, (union bpf_attr){ .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = sizeof value, .max_entries = 1 });
    require(map >= 0, "map");
    for (;;)
        bpf(BPF_MAP_LOOKUP_ELEM, (union bpf_attr){ .map_fd = map, .key = (long)&key, .value = (long)value });
    return NULL;
}

static long preempt_and_seek(const void *unused)
{
    serve();
    usleep(3000);
    return RAW(SYS_lseek, file, 7, SEEK_SET);
}

static void skip(int times)
{
    cpu_set_t first = { { 1 } };
    pthread_t thread;
    require(!sched_setaffinity(0, sizeof first, &first), "affinity");
    require(!pthread_create(&thread, NULL, stay_inside_ebpf, NULL), "thread");
    require(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), "priority");
    while (times--) {
        lseek(file, 0, SEEK_SET);
        const char *fate = in_child(preempt_and_seek, NULL);
        dprintf(1, "%s %s\n", fate, lseek(file, 0, SEEK_CUR) ? "happened" : "none");
    }
}

static unsigned long runs_of_all_programs(void)
{
    unsigned long runs = 0;
    union bpf_attr next = {};
    for (; !syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &next, sizeof next); next.start_id = next.next_id) {
        struct bpf_prog_info info = {};
        int program = bpf(BPF_PROG_GET_FD_BY_ID, (union bpf_attr){ .prog_id = next.next_id });
        bpf(BPF_OBJ_GET_INFO_BY_FD, (union bpf_attr){ .info = { program, sizeof info, (long)&info } });
        runs += info.run_cnt;
        close(program);
    }
    return runs;
}

static void count(int times)
{
    require(bpf(BPF_ENABLE_STATS, (union bpf_attr){}) >= 0, "statistics");
    const long calls[] = { SYS_getpid, SYS_lseek };
    for (size_t call = 0; call < COUNT(calls); call++) {
        unsigned long before = runs_of_all_programs();
        for (int time = 0; time < times; time++)
            RAW(calls[call], file);
        dprintf(1, "%lu\n", runs_of_all_programs() - before);
    }
}

int main(int argc, char **argv)
{
    require((file = open("file", O_RDWR | O_CREAT, 0600)) >= 0, "open");
    (strcmp(argv[1], "skip") ? count : skip)(atoi(argv[2]));
    return 0;
}

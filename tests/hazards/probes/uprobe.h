// Probes on the program's own code, as a profiler attaches them.
#pragma once
#include "../signals.h"
#include <linux/perf_event.h>

extern char __executable_start[];

// The kernel's own ENOTSUPP, for an instruction that it cannot step over.
#define CANNOT_PROBE 524

// Returns a descriptor that counts the hits in `task`, or -1 for such an instruction.
static inline int attach(void *function, bool on_return, pid_t task) {
    char type[16] = "";
    int file = open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY);
    skip_unless(file >= 0 && read(file, type, sizeof type - 1) > 0, "this kernel has no uprobes");
    struct perf_event_attr event = {
        .type = atoi(type),
        .size = sizeof event,
        .config = on_return,
        .uprobe_path = (uintptr_t)"/proc/self/exe",
        .probe_offset = (char *)function - __executable_start,
    };
    int counter = syscall(SYS_perf_event_open, &event, task, -1, -1, 0);
    skip_unless(counter >= 0 || (errno != EACCES && errno != EPERM), "only root may attach a uprobe");
    CHECK(counter >= 0 || errno == CANNOT_PROBE);
    return counter;
}

static inline long hits(int counter) {
    long count;
    EQUAL(read(counter, &count, sizeof count), sizeof count);
    return count;
}

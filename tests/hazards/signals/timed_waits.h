// Every way to wait with a relative timeout, for something that never comes.
#pragma once
#include "../signals.h"
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>

static const long timed_calls[] = {
    SYS_poll,      SYS_epoll_wait,      SYS_epoll_pwait, SYS_epoll_pwait2,    SYS_nanosleep,
    SYS_futex,     SYS_clock_nanosleep, SYS_semtimedop,  SYS_rt_sigtimedwait, SYS_io_getevents,
    SYS_select,    SYS_pselect6,        SYS_ppoll,       SYS_read,
};

// Makes the call, and returns 0 if it ran out of time, or else its result.
static inline long wait_in(long number, int milliseconds) {
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    struct timeval old_time = {time.tv_sec, time.tv_nsec / 1000};
    unsigned long mask = blocked(), awaited = BIT(SIGUSR2), room[8] = {};
    long result, timed_out = 0;
    int ends[2];
    switch (number) {
    case SYS_poll:
        return RAW(SYS_poll, NULL, 0, milliseconds);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        result = syscall(number, epoll_create1(0), room, 1,
                         number == SYS_epoll_pwait2 ? (long)&time : milliseconds, &mask, 8);
        return result < 0 ? -errno : result;
    case SYS_nanosleep:
        return RAW(SYS_nanosleep, &time);
    case SYS_clock_nanosleep:
        return RAW(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time);
    case SYS_select:
        return RAW(SYS_select, 0, NULL, NULL, NULL, &old_time);
    case SYS_pselect6:
        return pselect(0, NULL, NULL, NULL, &time, NULL) < 0 ? -errno : 0;
    case SYS_ppoll:
        return RAW(SYS_ppoll, NULL, 0, &time, &mask, 8);
    case SYS_io_getevents: {
        static aio_context_t context;
        CHECK(context || !RAW(SYS_io_setup, 1, &context));
        return RAW(SYS_io_getevents, context, 1, 1, room, &time);
    }
    case SYS_futex:
        result = RAW(SYS_futex, room, FUTEX_WAIT_PRIVATE, 0, &time), timed_out = -ETIMEDOUT;
        break;
    case SYS_rt_sigtimedwait:
        result = RAW(SYS_rt_sigtimedwait, &awaited, NULL, &time, 8), timed_out = -EAGAIN;
        break;
    case SYS_semtimedop: {
        int set = semget(IPC_PRIVATE, 1, 0600);
        result = RAW(SYS_semtimedop, set, &((struct sembuf){0, -1, 0}), 1, &time);
        timed_out = -EAGAIN;
        EQUAL(semctl(set, 0, IPC_RMID), 0);
        break;
    }
    default:
        EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        EQUAL(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &old_time, sizeof old_time), 0);
        result = RAW(SYS_read, ends[0], room, 1), timed_out = -EAGAIN;
    }
    CHECK(result < 0);
    return result == timed_out ? 0 : result;
}

// A small kernel may be built without these.
static inline bool is_built_in(long number) {
    return (number != SYS_semtimedop && number != SYS_io_getevents) ||
           RAW(number, -1, NULL, 0, NULL, NULL) != -ENOSYS;
}

use libc::*;
use serde_json::json;
use syscomb_events::Outcome::{Denied, NoReturn, Pending, Returned};

use super::{Event, Rig, TASK, Task, TraceOutput, fs};

const CHILD: Task = Task { pid: 20, tid: 20 };
const CWD: u64 = AT_FDCWD as u64;

fn at<T: ?Sized>(memory: &T) -> u64 {
    std::ptr::from_ref(memory).cast::<u8>() as u64
}

fn lines(calls: impl FnOnce(&Rig)) -> Vec<String> {
    let rig = Rig::tracing(false, false);
    calls(&rig);
    rig.finish().output.lines().map(String::from).collect()
}

#[test]
fn arguments_are_decoded() {
    let address = [2, 0, 0, 80, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0u8];
    let lines = lines(|rig| {
        let call = |number, args: &[u64], result| rig.call(TASK, number, args, Returned(result));
        call(
            SYS_openat,
            &[
                CWD,
                at(c"/absent"),
                (O_WRONLY | O_CREAT | O_SYNC) as u64,
                0o644,
            ],
            -2,
        );
        call(SYS_mmap, &[0, 4096, 3, 0x22, u64::MAX, 0], 0x7f00_0000);
        call(
            SYS_socket,
            &[2, (SOCK_STREAM | SOCK_NONBLOCK) as u64, 0],
            50,
        );
        call(SYS_connect, &[50, at(&address), 16], -115);
        call(SYS_write, &[50, at(&[b'a'; 70]), 70], 70);
        call(SYS_pipe2, &[at(&[51, 52]), O_CLOEXEC as u64], 0);
        call(SYS_rt_sigprocmask, &[0, at(&0x4002u64), 0, 8], 0);
        call(SYS_futex, &[16, 129, 1, 7, 7, 7], 0);
        call(SYS_nanosleep, &[at(&[1i64, 5]), 0], 0);
        call(SYS_wait4, &[u64::MAX, at(&9), 1, 0], 20);
        call(SYS_access, &[1, 0x16], -14);
        call(600, &[1, 2], -38);
        rig.call(Task { pid: 10, tid: 11 }, SYS_kill, &[1, 15], Denied(-1));
        rig.call(TASK, SYS_exit_group, &[3], NoReturn);
    });
    assert_eq!(
        lines,
        [
            r#"10 openat(AT_FDCWD, "/absent", O_WRONLY|O_CREAT|O_SYNC, 0644) = -1 ENOENT (No such file or directory)"#,
            "10 mmap(NULL, 4096, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = 0x7f000000",
            "10 socket(AF_INET, SOCK_STREAM|SOCK_NONBLOCK, 0) = 50<socket>",
            r#"10 connect(50<socket>, {family=AF_INET, address="127.0.0.1:80"}, 16) = -1 EINPROGRESS (Operation now in progress)"#,
            &format!(
                r#"10 write(50<socket to 127.0.0.1:80>, "{}"..., 70) = 70"#,
                "a".repeat(64)
            ),
            "10 pipe2([51<pipe>, 52<pipe>], O_CLOEXEC) = 0",
            "10 rt_sigprocmask(SIG_BLOCK, [SIGINT SIGTERM], NULL, 8) = 0",
            "10 futex(0x10, FUTEX_WAKE|FUTEX_PRIVATE_FLAG, 1) = 0",
            "10 nanosleep({tv_sec=1, tv_nsec=5}, NULL) = 0",
            "10 wait4(-1, [killed by SIGKILL], WNOHANG, NULL) = 20",
            "10 access(0x1, R_OK|W_OK|0x10) = -1 EFAULT (Bad address)",
            "10 syscall_600() = -1 ENOSYS (Function not implemented)",
            "10/11 kill(1, SIGTERM) = -1 EPERM (Operation not permitted) (denied)",
            "10 exit_group(3) = ?",
        ]
    );
}

#[test]
fn descriptors_are_followed_through_vfork_and_exec() {
    let argv = [at(c"sh"), at(c""), 0];
    let lines = lines(|rig| {
        rig.call(TASK, SYS_chdir, &[at(c"/etc")], Returned(0));
        rig.call(
            TASK,
            SYS_openat,
            &[CWD, at(c"passwd"), O_CLOEXEC as u64, 7],
            Returned(50),
        );
        rig.post(Event::Forked {
            parent: TASK,
            state: 0,
            notes: syscomb_events::Notes::NONE,
            child: CHILD.pid,
        });
        rig.call(CHILD, SYS_dup2, &[50, 51], Returned(51));
        rig.call(CHILD, SYS_execve, &[at(c"/bin/sh"), at(&argv), 0], Pending);
        rig.call(TASK, SYS_vfork, &[], Returned(20));
        rig.post(Event::ExecEnded {
            task: CHILD,
            result: 0,
        });
        rig.call(CHILD, SYS_tee, &[50, 51], Returned(0));
        rig.call(TASK, SYS_close, &[50], Returned(0));
        rig.call(TASK, SYS_tee, &[50, 51], Returned(0));
        rig.call(TASK, SYS_execve, &[at(c"/never"), 0, 0], Pending);
    });
    assert_eq!(
        lines[1..],
        [
            r#"10 openat(AT_FDCWD, "passwd", O_RDONLY|O_CLOEXEC) = 50</etc/passwd>"#,
            "20 dup2(50</etc/passwd>, 51) = 51</etc/passwd>",
            "10 vfork() = 20",
            r#"20 execve("/bin/sh", ["sh", ""], NULL) = 0"#,
            "20 tee(50, 51</etc/passwd>, 0, 0) = 0",
            "10 close(50</etc/passwd>) = 0",
            "10 tee(50, 51, 0, 0) = 0",
            r#"10 execve("/never", NULL, NULL) = ?"#,
        ]
    );
}

#[test]
fn hostile_names_stay_text() {
    let [text, json] = [false, true].map(|json| {
        let rig = Rig::tracing(json, false);
        rig.call(TASK, SYS_open, &[at(b"/a\n\">\xff\0"), 0, 0], Returned(50));
        rig.call(TASK, SYS_read, &[50, 0, 1], Returned(-21));
        rig.finish()
    });
    assert_eq!(
        text.output.lines().next().unwrap(),
        r#"10 open("/a\n\">\xff", O_RDONLY) = 50</a\n"\>\xff>"#
    );
    let name = "/a\n\">\\xff";
    assert_eq!(
        json.records(),
        [
            json!({"pid": 10, "tid": 10, "syscall": "open", "args": [name, "O_RDONLY", "000"], "result": 50, "fds": {"50": name}}),
            json!({"pid": 10, "tid": 10, "syscall": "read", "args": [50, 0, 1], "result": -21, "error": "EISDIR", "fds": {"50": name}}),
        ]
    );
}

#[test]
fn totals_count_calls_and_errors() {
    let [text, json] = [false, true].map(|json| {
        let rig = Rig::tracing(json, true);
        for (number, result) in [(SYS_read, 1), (SYS_write, -9), (SYS_write, 0)] {
            rig.call(TASK, number, &[], Returned(result));
        }
        rig.finish()
    });
    let words: Vec<_> = text.output.split_whitespace().collect();
    assert_eq!(
        words.join(" "),
        "calls errors syscall 2 1 write 1 0 read 3 1 total"
    );
    assert_eq!(
        json.records(),
        [
            json!({"syscall": "write", "calls": 2, "errors": 1}),
            json!({"syscall": "read", "calls": 1, "errors": 0})
        ]
    );
}

#[test]
fn an_old_trace_is_replaced() {
    let rig = Rig::new(|outputs, file| {
        fs::write(&file, "a much longer line from an earlier run\n").unwrap();
        outputs.trace = Some(TraceOutput {
            file: Some(file),
            json: false,
            summary: false,
        });
    });
    rig.call(TASK, SYS_getpid, &[], Returned(10));
    assert_eq!(rig.finish().output, "10 getpid() = 10\n");
}

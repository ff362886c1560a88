//! The usual places, on empty file systems that only the test's thread and its children see.

use std::os::unix::fs::{MetadataExt, chown, lchown, symlink};
use std::os::unix::process::CommandExt;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use crate::*;

const NONE: Option<&str> = None;
const COMMAND: &str = "/srv/bin/syscomb";
const HOME: &str = "/srv/home";
const STEPS: &str = "/srv/steps";

/// False unless this is root. The command's directory cannot be a library's, as others
/// could write to it.
fn enter_empty_machine() -> bool {
    if !is_root() {
        runs_elsewhere("only root can mount");
        return false;
    }
    let steps = steps();
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
    let cover = |directory, mode| {
        let (kind, flags) = (Some("tmpfs"), MsFlags::empty());
        mount(kind, directory, kind, flags, Some(mode)).unwrap();
    };
    cover("/srv", "mode=755");
    install_in("/srv/bin".as_ref());
    set_mode("/srv/bin", 0o777);
    let outcome = native("install").arg(steps).arg(STEPS).run();
    outcome.assert_success();
    fs::create_dir(HOME).unwrap();
    set_mode(HOME, 0o755);
    chown(HOME, Some(NOBODY), None).unwrap();
    for directory in ["/var/lib", "/run"] {
        cover(directory, "mode=755");
    }
    for directory in ["/var/tmp", "/tmp", "/dev/shm"] {
        cover(directory, "mode=1777");
    }
    true
}

fn remount(directory: &str, flags: MsFlags) {
    mount(NONE, directory, NONE, MsFlags::MS_REMOUNT | flags, NONE).unwrap();
}

/// Root too has the user's home, as under `sudo -E`.
fn as_user(uid: u32) -> Command {
    let mut command = native(COMMAND);
    command.env_remove(VARIABLE).env("HOME", HOME);
    command.uid(uid).gid(uid).current_dir("/");
    command
}

#[track_caller]
fn assert_placed_in(directory: &str, uid: u32) {
    let library = library_of(&mut as_user(uid));
    assert!(library.starts_with(directory), "{library:?}");
    let prelude = if uid == 0 { "nobody" } else { "" };
    assert_follows_exec(&mut as_user(uid), STEPS.as_ref(), prelude);
}

#[test]
fn root_goes_down_the_places_and_then_refuses() {
    if !enter_empty_machine() {
        return;
    }
    remount("/var/lib", MsFlags::MS_RDONLY);
    for (mounted, place) in [
        ("/var/tmp", "/var/tmp/syscomb-0"),
        ("/run", "/run/syscomb"),
        ("/tmp", "/tmp/syscomb-0"),
        ("/dev/shm", "/dev/shm/syscomb-0"),
    ] {
        assert_placed_in(place, 0);
        let warned = as_user(0).arg("lib").run().stderr.contains("restart");
        assert_eq!(warned, mounted != "/var/tmp");
        remount(mounted, MsFlags::MS_NOEXEC);
    }
    Trial::of(as_user(0).args(["trace", "--", STEPS]), "mkdir started")
        .assert_made("")
        .assert_code(125)
        .assert_stderr_has("Read-only file system")
        .assert_stderr_has("noexec")
        .assert_stderr_has(VARIABLE);
    assert_eq!(fs::read_dir(HOME).unwrap().count(), 0);
}

#[test]
fn a_user_has_an_open_home_or_else_var_tmp_or_roots_copy() {
    if !enter_empty_machine() {
        return;
    }
    assert_placed_in("/srv/home/.local/lib/syscomb", NOBODY);
    set_mode(HOME, 0o700);
    assert_placed_in("/var/tmp/syscomb-65534", NOBODY);
    assert_placed_in("/var/lib/syscomb", 0);
    remount("/var/lib", MsFlags::MS_RDONLY);
    assert_placed_in("/var/lib/syscomb", NOBODY);
}

#[test]
fn a_name_that_a_stranger_took_is_avoided() {
    if !enter_empty_machine() {
        return;
    }
    set_mode(HOME, 0o700);
    let taken = Path::new("/var/tmp/syscomb-65534");
    let planted = library_of(&mut as_user(NOBODY));
    fs::rename(taken, "/var/tmp/own").unwrap();
    let plantings: [&dyn Fn(); 4] = [
        &|| symlink("/var/tmp/own", taken).unwrap(),
        &|| symlink("/nowhere", taken).unwrap(),
        &|| fs::write(taken, "").unwrap(),
        &|| fs::rename("/var/tmp/own", taken).unwrap(),
    ];
    let mut chosen = Vec::new();
    for plant in plantings {
        let _ = fs::remove_file(taken);
        plant();
        lchown(taken, Some(STRANGER), None).unwrap();
        chosen.push(library_of(&mut as_user(NOBODY)));
        assert_follows_exec(&mut as_user(NOBODY), STEPS.as_ref(), "");
    }
    chosen.dedup();
    assert!(planted.exists() && chosen.len() == 1, "{chosen:?}");
    let directory = chosen[0].ancestors().nth(2).unwrap();
    assert!(directory != taken && directory.starts_with("/var/tmp"));
    assert_eq!(directory.metadata().unwrap().uid(), NOBODY);
}

#[test]
fn a_user_namespace_in_which_root_is_unmapped_finds_a_place() {
    if !enter_empty_machine() {
        return;
    }
    let Some(unshare) = tool("unshare") else {
        return;
    };
    let inside = |program| {
        let mut command = native(&unshare);
        command
            .args(["--map-root-user", program])
            .env_remove(VARIABLE);
        command.uid(STRANGER).gid(STRANGER).current_dir("/");
        command
    };
    if !inside("true").run().status.success() {
        return runs_elsewhere("this machine gives ordinary users no user namespace");
    }
    // Its owner looks like root's in there.
    fs::create_dir("/var/tmp/syscomb-0").unwrap();
    chown("/var/tmp/syscomb-0", Some(NOBODY), None).unwrap();
    set_mode("/var/tmp/syscomb-0", 0o1777);
    let library = library_of(&mut inside(COMMAND));
    let owner = |path: &Path| path.metadata().unwrap().uid();
    let owners = Vec::from_iter(library.ancestors().map(owner));
    assert_eq!(owners, [STRANGER, STRANGER, STRANGER, 0, 0, 0]);
    assert_follows_exec(&mut inside(COMMAND), STEPS.as_ref(), "");
}

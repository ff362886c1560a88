//! When a copy is made, and how, in the place that the variable names.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, chown, lchown, symlink};

use crate::*;

struct Site {
    scratch: Scratch,
    command: PathBuf,
}

impl Site {
    fn with_command_in(directory: &str) -> Site {
        let scratch = Scratch::new();
        let command = install_in(&scratch.path(directory));
        Site { scratch, command }
    }

    fn private() -> Site {
        let site = Site::with_command_in("home/bin");
        set_mode(site.scratch.path("home"), 0o700);
        site
    }

    fn place(&self) -> PathBuf {
        self.scratch.path("above/place")
    }

    fn beside(&self) -> PathBuf {
        self.command.with_file_name("libsyscomb.so")
    }

    fn syscomb(&self) -> Command {
        self.running(&self.command)
    }

    fn running(&self, program: &Path) -> Command {
        let mut command = native(program);
        command.env(VARIABLE, self.place());
        command
    }

    fn after(&self, shell_command: &str) -> Command {
        let mut shell = self.running("sh".as_ref());
        shell.args(["-c", &format!("{shell_command}; exec \"$@\""), "sh"]);
        shell.arg(&self.command);
        shell
    }

    #[track_caller]
    fn assert_starts_nothing(&self, mut command: Command, cause: &str) {
        let policy = Policy::everything_but(&[]).save(&self.scratch);
        command.args(["run", "--policy"]).arg(policy);
        Trial::of(command.arg("--").arg(steps()), "mkdir started")
            .assert_made("")
            .assert_code(125)
            .assert_stderr_has(cause);
    }
}

fn entries(directory: &Path) -> usize {
    fs::read_dir(directory).unwrap().count()
}

#[test]
fn a_safe_library_is_used_where_it_lies() {
    let site = Site::with_command_in("bin");
    assert_eq!(library_of(&mut site.syscomb()), site.beside());
    assert!(!site.place().exists());
}

#[test]
fn one_that_others_cannot_load_or_could_replace_is_copied() {
    for (directory, changed, mode) in [
        ("home/bin", "home", 0o700),
        ("home/bin", "home", 0o750),
        ("home/bin", "home", 0o777),
        ("bin", "bin", 0o775),
        ("bin", "bin/libsyscomb.so", 0o600),
        ("bin", "bin/libsyscomb.so", 0o664),
        ("b in", "", 0o755),
        ("b:in", "", 0o755),
        ("$ORIGIN", "", 0o755),
    ] {
        let site = Site::with_command_in(directory);
        set_mode(site.scratch.path(changed), mode);
        let copy = library_of(&mut site.syscomb());
        assert!(copy.starts_with(site.place()), "{changed} {mode:o}");
        assert_follows_exec(&mut site.syscomb(), &steps(), "");
    }
}

#[test]
fn one_that_anyone_could_have_written_is_refused() {
    let site = Site::with_command_in("bin");
    for mode in [0o666, 0o646] {
        set_mode(site.beside(), mode);
        site.assert_starts_nothing(site.syscomb(), "every user can write to it");
        assert!(!site.place().exists());
    }
}

#[test]
fn a_private_umask_closes_nothing_and_reaches_the_program() {
    let site = Site::private();
    let mut trace = site.after("umask 077");
    let outcome = trace.args(["trace", "-c", "--", "sh", "-c", "umask"]).run();
    outcome.assert_success().assert_stdout("0077\n");
    let copy = library_of(&mut site.syscomb());
    let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
    let modes = Vec::from_iter(copy.ancestors().take(4).map(mode));
    assert_eq!(modes, [0o444, 0o755, 0o755, 0o755]);
}

#[test]
fn racing_runs_agree_on_one_whole_file() {
    let site = Site::private();
    let start = |_| site.after("umask 077; read go").arg("lib").start();
    let mut runs = Vec::from_iter((0..12).map(start));
    for run in &mut runs {
        run.stdin().write_all(b"\n").unwrap();
    }
    let outcomes = Vec::from_iter(runs.into_iter().map(Running::finish));
    let copy = library_of(&mut site.syscomb());
    for outcome in outcomes {
        outcome.assert_stdout(&format!("{}\n", copy.display()));
    }
    assert_eq!(entries(copy.parent().unwrap()), 1);
    assert!(fs::read(copy).unwrap() == fs::read(library()).unwrap());
}

#[test]
fn a_copy_is_reused_until_it_is_damaged() {
    let site = Site::private();
    let inode = || library_of(&mut site.syscomb()).metadata().unwrap().ino();
    assert_eq!(inode(), inode());
    let copy = library_of(&mut site.syscomb());
    set_mode(&copy, 0o644);
    fs::write(&copy, "cut short").unwrap();
    assert_follows_exec(&mut site.syscomb(), &steps(), "");
    set_mode(&copy, 0o666);
    let exposed = copy.metadata().unwrap().ino();
    assert_ne!(inode(), exposed);
}

#[test]
fn an_upgrade_leaves_running_programs_their_copy() {
    let site = Site::private();
    let (old, old_bytes) = (library_of(&mut site.syscomb()), fs::read(library()));
    let old_bytes = old_bytes.unwrap();
    let new_bytes = [&old_bytes[..], b"newer"].concat();
    fs::write(site.beside(), &new_bytes).unwrap();
    let new = library_of(&mut site.syscomb());
    assert!(fs::read(old).unwrap() == old_bytes && fs::read(new).unwrap() == new_bytes);
}

#[test]
fn cleaning_by_age_spares_the_copy() {
    let Some(tmpfiles) = tool("systemd-tmpfiles") else {
        return;
    };
    let site = Site::private();
    let copy = library_of(&mut site.syscomb());
    let litter = site.scratch.write("above/place/litter", "");
    let rule = format!("e {} - - - 0\n", site.place().display());
    let rules = site.scratch.write("rules.conf", rule);
    let outcome = native(tmpfiles).arg("--clean").arg(rules).run();
    assert!(!litter.exists() && copy.exists(), "{outcome}");
}

#[test]
fn a_failed_write_starts_nothing_and_leaves_no_file() {
    let site = Site::private();
    site.assert_starts_nothing(site.after("ulimit -f 8"), "File too large");
    let edition = fs::read_dir(site.place()).unwrap().next().unwrap();
    assert_eq!(entries(&edition.unwrap().path()), 0);
}

#[test]
fn an_unsafe_place_is_refused_untouched() {
    for (changed, mode, cause) in [
        ("above", 0o777, "other users can write to"),
        ("above/place", 0o775, "other users can write to"),
        ("above", 0o700, "is closed to other users"),
    ] {
        let site = Site::private();
        fs::create_dir_all(site.place()).unwrap();
        set_mode(site.scratch.path(changed), mode);
        site.assert_starts_nothing(site.syscomb(), cause);
        assert_eq!(entries(&site.place()), 0);
    }
}

#[test]
fn what_a_stranger_owns_is_refused() {
    if !is_root() {
        return runs_elsewhere("only root can give files away");
    }
    let site = Site::private();
    let (above, ours) = (site.scratch.path("above"), site.scratch.path("ours"));
    fs::create_dir(&ours).unwrap();
    symlink(&ours, &above).unwrap();
    lchown(&above, Some(STRANGER), None).unwrap();
    site.assert_starts_nothing(site.syscomb(), "a link that belongs to uid 65533");
    assert_eq!(entries(&ours), 0);

    lchown(&above, Some(0), None).unwrap();
    chown(&ours, Some(STRANGER), None).unwrap();
    site.assert_starts_nothing(site.syscomb(), "belongs to uid 65533");

    chown(&ours, Some(0), None).unwrap();
    chown(site.beside(), Some(STRANGER), None).unwrap();
    site.assert_starts_nothing(site.syscomb(), "who does not own the executable");
}

#[test]
fn a_stranger_cannot_choose_the_library_by_a_directory_or_a_link() {
    if !is_root() {
        return runs_elsewhere("only root can give files away");
    }
    let site = Site::with_command_in("bin");
    let (elsewhere, lib) = (site.scratch.path("elsewhere"), site.scratch.path("lib"));
    install_in(&elsewhere);
    fs::remove_file(site.beside()).unwrap();
    fs::create_dir(&lib).unwrap();
    symlink(&elsewhere, lib.join("syscomb")).unwrap();
    assert!(library_of(&mut site.syscomb()).starts_with(&elsewhere));
    for step in [lib.join("syscomb"), lib] {
        lchown(&step, Some(STRANGER), None).unwrap();
        site.assert_starts_nothing(site.syscomb(), "who does not own the executable");
        lchown(&step, Some(0), None).unwrap();
    }
}

#[test]
fn a_dropped_uid_loads_the_library_of_a_private_command() {
    if !is_root() {
        return runs_elsewhere("only root can drop its uid");
    }
    let site = Site::private();
    assert_follows_exec(&mut site.after("umask 077"), &steps(), "clearenv nobody");
}

#[test]
fn the_ebpf_layer_needs_no_library() {
    if !is_root() {
        return runs_elsewhere("only root can load a guard");
    }
    let site = Site::private();
    fs::remove_file(site.beside()).unwrap();
    let mut learn = site.syscomb();
    learn.args(["learn", "--layers", "ebpf", "-o", &site.scratch.arg("p")]);
    let trial = Trial::of(learn.arg("--").arg(steps()), "mkdir a");
    trial.assert_made("a").assert_success();
    let mut run = site.syscomb();
    run.args(["run", "--layers", "ebpf", "--action", "kill", "--policy"]);
    run.arg(site.scratch.path("p")).arg("--").arg(steps());
    let trial = Trial::of(&mut run, "mkdir a");
    trial.assert_made("a").assert_success();
    assert!(!site.place().exists());
}

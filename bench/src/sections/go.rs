//! A syscall in Go, which makes its own and has no `.eh_frame`.

use std::process::Command;

use anyhow::Result;
use serde_json::json;

use super::record::record;
use crate::contender::Contender;
use crate::driver::Worker;
use crate::processes::{processors, scratch, set_affinity, succeed, workspace};
use crate::results::{Measurement, Unit};
use crate::settings::Settings;
use crate::turns::time_started;

const ROUNDS: usize = 300;

pub fn measure(settings: &Settings) -> Result<()> {
    let directory = scratch()?;
    let builds = [("go-static", "internal"), ("go-dynamic", "external")];
    for (name, linker) in builds {
        let mut go = Command::new("go");
        go.args([
            "build",
            &format!("-ldflags=-s -linkmode={linker}"),
            "-o",
            name,
        ]);
        succeed(
            go.arg(workspace().join("bench/programs/worker.go"))
                .current_dir(&directory),
        )?;
    }
    set_affinity(processors()?.last_chunk::<1>().map_or(&[], |last| last))?;
    let allowed = ["@baseline", "@exec", "getppid"];
    let policy = json!({"version": 2, "scope": "process", "states": [
        {"id": 0, "syscalls": allowed, "next": [1]},
        {"id": 1, "name": "serve", "probe": {"syscall": "getppid"}, "syscalls": allowed[..1]},
    ]});
    // No peer sees these calls, as they rewrite only libc.
    let field = settings.field(&[
        Contender::PlainSeccomp,
        Contender::Both,
        Contender::SlowPath,
    ]);
    for (name, _) in builds {
        let start = |index: usize| {
            let contender = &field[index];
            Worker::start_other(contender, &policy, |file| {
                let mut command =
                    contender.whole_command(settings, file, &directory.path().join(name))?;
                command.arg(contender.errno_of_mkdir().to_string());
                Ok(command)
            })
        };
        let times = time_started(settings, field.iter(), ROUNDS, start)?;
        record(name, Measurement::of_ratios(Unit::Nanoseconds, &times))?;
    }
    Ok(())
}

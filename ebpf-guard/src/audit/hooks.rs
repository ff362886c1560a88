//! The security hooks that show events, and how early each leaves other tasks out.

use std::fmt;
use std::fs::File;
use std::os::fd::AsFd;

use aya::Btf;
use aya::maps::CgroupArray;
use aya::programs::links::FdLink;
use aya::programs::{LsmCgroup, ProgramError};

use super::calls::table_of_calls;
use crate::GuardError;
use crate::error::{Attempt, with_causes};
use crate::programs::{Programs, fill};

/// The kernel can run these for a cgroup's tasks alone. It has room for ten such hooks in all.
const OF_TASKS: [&str; 9] = [
    "file_open",
    "bprm_creds_for_exec",
    "path_mkdir",
    "path_mknod",
    "path_symlink",
    "path_link",
    "path_rename",
    "path_unlink",
    "path_rmdir",
];
const OTHERS: [&str; 5] = [
    "socket_bind",
    "socket_connect",
    "socket_sendmsg",
    "sock_graft",
    "d_instantiate",
];

/// Where an audit of a cgroup leaves other tasks out.
#[derive(Clone, Debug, Default)]
pub struct Filtering {
    /// The hooks whose programs the kernel runs only for that cgroup.
    pub attached: usize,
    /// Why some of them could not be attached so.
    pub failure: Option<String>,
}

impl fmt::Display for Filtering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (attached, all) = (self.attached, OF_TASKS.len());
        write!(
            f,
            "{attached} of the {all} hooks for files and programs are attached to the cgroup"
        )?;
        if let Some(failure) = &self.failure {
            write!(f, " ({failure})")?;
        }
        f.write_str("; the other programs check the cgroup first")
    }
}

/// The links are never pinned, as their notes are of use only to the holder.
///
/// The results come first, so that no hook sees a call whose end passes unseen.
pub fn attach_hooks(
    programs: &mut Programs,
    types: &Btf,
    cgroup: Option<&File>,
) -> Result<Filtering, GuardError> {
    fill(&mut programs.ebpf, "syscomb_calls", table_of_calls())?;
    if let Some(cgroup) = cgroup {
        set_cgroup(programs, cgroup)?;
    }
    let mut links = vec![programs.link_tracepoint("on_outcome", "sys_exit", types)?];
    let mut filtering = Filtering::default();
    for hook in OF_TASKS {
        match cgroup.map(|cgroup| link_to_cgroup(programs, hook, types, cgroup)) {
            Some(Ok(link)) => {
                filtering.attached += 1;
                links.push(link);
                continue;
            }
            Some(Err(cause)) => {
                filtering.failure = Some(format!("{hook}: {}", with_causes(&cause)))
            }
            None => {}
        }
        links.push(programs.link_security_hook(hook, hook, types)?);
    }
    for hook in OTHERS {
        links.push(programs.link_security_hook(hook, hook, types)?);
    }
    programs.links.extend(links);
    Ok(filtering)
}

/// For the programs that check the cgroup themselves.
fn set_cgroup(programs: &mut Programs, cgroup: &File) -> Result<(), GuardError> {
    let map = programs
        .ebpf
        .map_mut("syscomb_cgroup")
        .expect("the programs define it");
    let set = CgroupArray::try_from(map).and_then(|mut array| array.set(0, cgroup.as_fd(), 0));
    set.trying_to("name the cgroup to its programs")
}

fn link_to_cgroup(
    programs: &mut Programs,
    hook: &str,
    types: &Btf,
    cgroup: &File,
) -> Result<FdLink, ProgramError> {
    let program: &mut LsmCgroup = programs.named(&format!("cgroup_{hook}"));
    program.load(hook, types)?;
    let id = program.attach(cgroup)?;
    Ok(program.take_link(id)?.into())
}

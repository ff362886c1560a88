//! Resolves the points that have a path, before the program starts.

use std::collections::BTreeMap;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use syscomb_config::Resolved;
use syscomb_policy::{Point, Policy};
use syscomb_symbols::{
    HostFiles, SymbolError, build_id, build_of, code_size, find_symbol, is_code,
};
use thiserror::Error;

#[derive(Debug, Error)]
#[error("state {label:?}, point {point}: {problem}")]
pub struct ResolveError {
    pub state: usize,
    label: String,
    point: Point,
    problem: Problem,
}

#[derive(Debug, Error)]
enum Problem {
    #[error("cannot read the file: {0}")]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Symbols(#[from] SymbolError),
    #[error(
        "the file defines no such function; check the name and the file with `nm -C` \
         or `nm -CD`, or install the debug symbols"
    )]
    NoSuchFunction,
    #[error("the ELF virtual address {0:#x} is not in the code of an x86-64 file")]
    NotCode(u64),
    #[error(
        "state {other:?} is at the same address, {address:#x}; a point leads to one state only"
    )]
    Shared { other: String, address: u64 },
    #[error(
        "{path:?} is another build (build-id {}) than the one that this address or offset is for \
         ({recorded}); learn the policy again",
        .found.as_deref().unwrap_or("none")
    )]
    Rebuilt {
        path: PathBuf,
        recorded: String,
        found: Option<String>,
    },
}

/// For each state, where its point is if that has a path; or all that fail.
pub fn resolve_points(policy: &Policy) -> Result<Vec<Option<Resolved>>, Vec<ResolveError>> {
    let mut all = vec![None; policy.states().len()];
    let mut errors = Vec::new();
    let mut owners = BTreeMap::new();
    for (state, point) in policy.states().iter().enumerate() {
        let Some(point) = &point.probe else { continue };
        let claim = |resolved: Resolved| {
            for &address in &resolved.addresses {
                if let Some(other) = owners.insert((resolved.version, address), state) {
                    let other = policy.label(other);
                    return Err(Problem::Shared { other, address });
                }
            }
            Ok(resolved)
        };
        let claim_in = |path| resolve(path, point).and_then(claim);
        match check_build(policy, point).and_then(|()| point.path().map(claim_in).transpose()) {
            Ok(resolved) => all[state] = resolved,
            Err(problem) => errors.push(ResolveError {
                state,
                label: policy.label(state),
                point: point.clone(),
                problem,
            }),
        }
    }
    if errors.is_empty() {
        Ok(all)
    } else {
        Err(errors)
    }
}

/// In another build, the same count of bytes leads to other code.
fn check_build(policy: &Policy, point: &Point) -> Result<(), Problem> {
    let files: Vec<&Path> = match point.path() {
        _ if !point.is_positional() => return Ok(()),
        Some(path) => vec![path],
        None => policy.builds().keys().map(PathBuf::as_path).collect(),
    };
    for path in files {
        let (Some(recorded), Ok((elf, _))) = (policy.build_of(path), HostFiles::open(path)) else {
            continue;
        };
        let found = build_id(&elf);
        let holds_point = || point.path().is_some() || resolve(path, point).is_ok();
        if found.as_deref() != Some(recorded) && holds_point() {
            return Err(Problem::Rebuilt {
                path: path.to_owned(),
                recorded: recorded.to_owned(),
                found,
            });
        }
    }
    Ok(())
}

fn resolve(path: &Path, point: &Point) -> Result<Resolved, Problem> {
    let (elf, metadata) = HostFiles::open(path)?;
    let addresses = match point {
        Point::Symbol { symbol, offset, .. } => {
            // A debug file lies beside the real file, not beside a link to it.
            // `realpath` would start the program's malloc before its time.
            let file = fs::File::open(path)?;
            let link = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
            let path = fs::read_link(link).unwrap_or_else(|_| path.to_owned());
            let found = find_symbol(&HostFiles, path.as_os_str().as_bytes(), &elf, symbol)?;
            let starts = found.iter().map(|definition| definition.address);
            starts.map(|start| start.saturating_add(*offset)).collect()
        }
        Point::Address { address, .. } => vec![*address],
        Point::Syscall(_) | Point::Read(_) | Point::Exec(_) => Vec::new(),
    };
    if addresses.is_empty() {
        return Err(Problem::NoSuchFunction);
    }
    if let Some(&outside) = addresses.iter().find(|&&address| !is_code(&elf, address)) {
        return Err(Problem::NotCode(outside));
    }
    Ok(Resolved {
        path: std::path::absolute(path)?.into_os_string().into_vec(),
        version: HostFiles::version_of(&metadata),
        build: build_of(&elf),
        code_size: code_size(&elf),
        addresses,
    })
}

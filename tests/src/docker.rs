//! What Docker gives a container by default.

use std::fs;

use serde_json::{Value, json};

use crate::{skip, source_path};

const CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD \
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";

pub fn docker_capabilities() -> Vec<Value> {
    let names = CAPABILITIES.split(' ');
    names.map(|name| json!(format!("CAP_{name}"))).collect()
}

/// Docker's default profile, with the rules that Docker would keep on this machine.
pub fn docker_profile() -> Option<Value> {
    let text = fs::read_to_string(source_path("../servers/docker.json"));
    let text = text
        .inspect_err(|_| skip("Docker's profile is unpacked by `cargo xtask test`"))
        .ok()?;
    let mut profile: Value = serde_json::from_str(&text).unwrap();
    let mut ours = docker_capabilities();
    ours.push(json!("amd64"));
    let meets = |list: &Value| Some(list.as_array()?.iter().any(|item| ours.contains(item)));
    profile["syscalls"].as_array_mut().unwrap().retain(|rule| {
        ["caps", "arches"].into_iter().all(|key| {
            meets(&rule["includes"][key]) != Some(false)
                && meets(&rule["excludes"][key]) != Some(true)
        })
    });
    Some(profile)
}

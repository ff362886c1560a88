//! What a container's annotations ask for.

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;
use syscomb_session::Purpose;

const PREFIX: &str = "syscomb.";
const KEYS: [&str; 3] = ["policy", "action", "exec"];
const LONGEST_NAME: usize = 128;

/// containerd's, and then CRI-O's.
const KIND: [&str; 2] = [
    "io.kubernetes.cri.container-type",
    "io.kubernetes.cri-o.ContainerType",
];
const NAME: [&str; 2] = [
    "io.kubernetes.cri.container-name",
    "io.kubernetes.container.name",
];

pub struct Settings {
    pub policy: String,
    pub purpose: Purpose,
    pub exec: Exec,
}

pub enum Exec {
    Allow,
    Deny,
    Policy(String),
}

impl Settings {
    /// `None` if the container is to be left alone.
    pub fn of(annotations: &Value) -> anyhow::Result<Option<Settings>> {
        let of_engine =
            |keys: [&str; 2]| keys.into_iter().find_map(|key| annotations[key].as_str());
        let Some(all) = annotations
            .as_object()
            .filter(|_| of_engine(KIND) != Some("sandbox"))
        else {
            return Ok(None);
        };
        let container = of_engine(NAME);
        for key in all
            .keys()
            .filter(|key| key.to_ascii_lowercase().starts_with(PREFIX))
        {
            let mut parts = key.strip_prefix(PREFIX).unwrap_or_default().splitn(2, '.');
            ensure!(
                parts.next().is_some_and(|it| KEYS.contains(&it)),
                "unknown annotation {key:?}; there are syscomb.policy, syscomb.action and syscomb.exec"
            );
            ensure!(
                parts
                    .next()
                    .is_none_or(|name| !name.is_empty() && container.is_some()),
                "the annotation {key:?} is for one container of a pod, but the engine gives this one no such name"
            );
        }
        let get = |key: &str| {
            let own =
                container.and_then(|name| all.get_key_value(&format!("{PREFIX}{key}.{name}")));
            own.or(all.get_key_value(&format!("{PREFIX}{key}")))
        };
        let policy = parse(get("policy"), parse_name)?;
        let purpose =
            parse(get("action"), parse_action)?.unwrap_or(Purpose::Apply(Default::default()));
        let exec = parse(get("exec"), parse_exec)?.unwrap_or(Exec::Allow);
        Ok(policy.map(|policy| Settings {
            policy,
            purpose,
            exec,
        }))
    }
}

fn parse<T>(
    annotation: Option<(&String, &Value)>,
    parse: fn(&str) -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    let parsed = annotation.map(|(key, value)| {
        let text = value.as_str().context("it is no string");
        text.and_then(parse)
            .with_context(|| format!("the annotation {key}={value}"))
    });
    parsed.transpose()
}

fn parse_name(name: &str) -> anyhow::Result<String> {
    if name.contains('/') {
        bail!("a policy is named, and never given by its path");
    } else if name.ends_with(".learned") {
        bail!("a learned policy is not used until someone has reviewed and renamed it");
    }
    ensure!(
        name.len() <= LONGEST_NAME
            && name.starts_with(char::is_alphanumeric)
            && name
                .chars()
                .all(|it| it.is_alphanumeric() || "._-".contains(it)),
        "a policy's name begins with a letter or a digit, has up to {LONGEST_NAME} bytes, and may also hold '.', '_' and '-'"
    );
    Ok(name.to_owned())
}

fn parse_action(word: &str) -> anyhow::Result<Purpose> {
    match word {
        _ if word.eq_ignore_ascii_case("learn") => Ok(Purpose::Learn),
        _ => word
            .parse()
            .map(Purpose::Apply)
            .map_err(|_| anyhow!("it is not errno, kill, log or learn")),
    }
}

fn parse_exec(word: &str) -> anyhow::Result<Exec> {
    match word {
        "allow" => Ok(Exec::Allow),
        "deny" => Ok(Exec::Deny),
        name => parse_name(name).map(Exec::Policy),
    }
}

//! The state graph, for Graphviz and for Mermaid. Nodes go by id, so names are only ever labels.

use syscomb_policy::Policy;

use crate::{Report, StateReport, excerpt};

/// Longer names and points are cut in the middle.
const MAX_LINE: usize = 72;

/// Graphviz reads backslash escapes and HTML entities in a label.
pub(crate) fn dot_text(line: &str) -> String {
    let line = line.replace('\\', "\\\\").replace('"', "\\\"");
    line.replace('&', "&amp;")
}

pub fn dot(policy: &Policy) -> String {
    let mut text = "digraph policy {\n  node [shape=box, style=rounded];\n".to_owned();
    let states = Report::of(policy).states;
    for state in &states {
        let label = caption(state).map(|line| dot_text(&line)).join("\\n");
        let style = match state.id {
            0 => ", peripheries=2",
            _ if !state.reachable => ", style=\"rounded,dashed\"",
            _ => "",
        };
        text += &format!("  s{} [label=\"{label}\"{style}];\n", state.id);
    }
    text.extend(edges(&states).map(|(from, to)| format!("  s{from} -> s{to};\n")));
    text + "}\n"
}

pub fn mermaid(policy: &Policy) -> String {
    let mut text = "flowchart TD\n".to_owned();
    let states = Report::of(policy).states;
    for state in &states {
        let [name, point, size] = caption(state);
        let (name, point) = (mermaid_text(&name), mermaid_text(&point));
        text += &format!("  s{}(\"{name}<br>{point}<br>{size}\")\n", state.id);
        if !state.reachable {
            text += &format!("  style s{} stroke-dasharray: 5 5\n", state.id);
        }
    }
    text.extend(edges(&states).map(|(from, to)| format!("  s{from} --> s{to}\n")));
    text
}

fn caption(state: &StateReport) -> [String; 3] {
    [
        excerpt(&state.name, MAX_LINE),
        excerpt(state.point.as_deref().unwrap_or("start"), MAX_LINE),
        format!("{} syscalls", state.allowed.size),
    ]
}

fn edges(states: &[StateReport]) -> impl Iterator<Item = (usize, usize)> {
    (states.iter()).flat_map(|state| state.next.iter().map(|&to| (state.id, to)))
}

/// Mermaid finds HTML, Markdown, formulas, icons and its own keywords inside quotes, so all but
/// letters, digits and the joints of a word become entity codes.
fn mermaid_text(line: &str) -> String {
    let characters: Vec<char> = line.chars().collect();
    let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let encode = |(index, &character): (usize, &char)| {
        let is_joint =
            "_-".contains(character) && index > 0 && is_word(index - 1) && is_word(index + 1);
        if is_joint || character == '/' || character.is_ascii_alphanumeric() {
            character.to_string()
        } else {
            format!("#{};", u32::from(character))
        }
    };
    characters.iter().enumerate().map(encode).collect()
}

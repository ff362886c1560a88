//! Names stay text in HTML, DOT and Mermaid.

use serde_json::json;
use syscomb_policy::Policy;
use syscomb_review::{diagram, html};

use crate::support::read;

const HOSTILE: &str = "\"]; <script>'&lt;\\N\n`$$#1;\u{202e}";

fn named(name: &str) -> Policy {
    let states = json!([
        {"id": 0, "name": name, "syscalls": ["bind"], "next": [1]},
        {"id": 1, "probe": {"symbol": name}, "syscalls": ["read"]}
    ]);
    read(&json!({"states": states}).to_string())
}

#[test]
fn a_name_adds_no_markup_to_the_page() {
    let markup = |name| {
        html(&named(name), name)
            .matches(['<', '>', '"', '\n'])
            .count()
    };
    assert_eq!(markup(HOSTILE), markup("plain"));
    let page = html(&named(HOSTILE), "title");
    assert!(page.contains(r"&quot;]; &lt;script&gt;'&amp;lt;\N\n`$$#1;\u{202e}"));
    for loader in ["<script", "src=", "href=", "url(", "@import"] {
        assert!(!page.contains(loader), "{loader}");
    }
}

#[test]
fn dot_escapes_quotes_backslashes_and_entities() {
    let text = diagram::dot(&named(HOSTILE));
    let label = r#"s0 [label="\"]; <script>'&amp;lt;\\N\\n`$$#1;\\u{202e}\nstart\n6 syscalls""#;
    assert!(
        text.contains(label) && text.ends_with("  s0 -> s1;\n}\n"),
        "{text}"
    );
}

#[test]
fn mermaid_gets_entity_codes() {
    let expected = "flowchart TD
  s0(\"#95;a_b#34;#60;#96;#32;TB<br>start<br>6 syscalls\")
  s1(\"1<br>#95;a_b#34;#60;#96;#32;TB<br>5 syscalls\")
  s0 --> s1
";
    assert_eq!(diagram::mermaid(&named("_a_b\"<` TB")), expected);
}

//! Holds the manual to the checkout: its links lead somewhere, and the messages that it quotes exist.
#![forbid(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn files_under(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|ending| ending == extension) {
            files.push(path);
        }
    }
    files
}

fn events(page: &Path) -> Vec<Event<'static>> {
    let text = fs::read_to_string(page).unwrap();
    Vec::from_iter(Parser::new_ext(&text, Options::ENABLE_TABLES).map(Event::into_static))
}

fn relative_links(page: &Path) -> Vec<String> {
    let targets = events(page).into_iter().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let relative = targets.filter(|target| !target.contains("://"));
    Vec::from_iter(relative.map(|target| target.into_string()))
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut text = String::new();
    for event in events(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(piece) | Event::Code(piece) => text.push_str(&piece),
            Event::End(TagEnd::Heading(_)) => {
                text.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
                anchors.push(text.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.parent().unwrap().join(file),
    };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let readme = checkout().join("README.md");
    assert!(!resolves(&readme, "docs/absent.md") && !resolves(&readme, "#absent"));

    let mut broken = Vec::new();
    for page in [files_under(&checkout().join("docs"), "md"), vec![readme]].concat() {
        let mut links = relative_links(&page);
        links.retain(|link| !resolves(&page, link));
        broken.extend(
            links
                .iter()
                .map(|link| format!("{}: {link}", page.display())),
        );
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let links = relative_links(&checkout().join("README.md"));
    for page in files_under(&checkout().join("docs"), "md") {
        let is_linked = links.iter().any(|link| checkout().join(link) == page);
        assert!(is_linked, "README.md has no link to {}", page.display());
    }
}

/// The product's source, with each string on one line and as it is printed.
fn source_text() -> String {
    let crates = [
        "collector",
        "config",
        "ebpf-guard",
        "interposer/core",
        "interposer/glibc",
        "loader",
        "policies",
        "records",
        "review",
        "session",
        "symbols",
    ];
    let files = crates.map(|name| files_under(&checkout().join(name).join("src"), "rs"));
    let texts = files.concat().into_iter().map(fs::read_to_string);
    let text = String::from_iter(texts.map(Result::unwrap)).replace("\\\"", "\"");
    String::from_iter(text.split("\\\n").map(str::trim_start))
}

#[test]
fn troubleshooting_quotes_real_messages() {
    let source = source_text();
    let page = fs::read_to_string(checkout().join("docs/troubleshooting.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `"));
    let first_cells = rows.map(|row| row.split('|').nth(1).unwrap());
    let quotes = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    let mut pieces = Vec::from_iter(quotes.flat_map(|quote| quote.split("...")));
    assert!(!pieces.is_empty());
    pieces.retain(|piece| !source.contains(piece.trim()));
    assert!(pieces.is_empty(), "not in the source: {pieces:#?}");
}

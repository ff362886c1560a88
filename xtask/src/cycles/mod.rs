//! `cargo xtask cycles`: in every crate, files depend one way, and so do the folders that hold them.
//!
//! A file depends on the file that defines an item which it names. Declaring a module, or
//! re-exporting from one, is no dependency, and code for tests is left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::iter::once;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use serde_json::Value;
use syn::{Item, UseTree, Visibility};

use crate::cargo;
use crate::command::Checked;

/// `a::b::c`.
type Name = Vec<String>;

/// For each dependent, what it depends on, and one reason.
type Graph = BTreeMap<Name, BTreeMap<Name, String>>;

#[derive(Default)]
struct Module {
    /// The module whose file holds this one: itself, unless it is inline.
    file: Name,
    /// What each `use` brings in, under which name. A glob's name is `*`.
    imports: Vec<(String, Name)>,
    defined: Vec<String>,
    used: Vec<Name>,
}

/// Modules by their names, which begin with `crate`.
#[derive(Default)]
struct Crate(BTreeMap<Name, Module>);

pub fn run(checkout: &Path) -> Result<()> {
    let metadata = cargo::command()
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .arg("--manifest-path")
        .arg(checkout.canonicalize()?.join("Cargo.toml"))
        .bytes()?;
    let metadata: Value = serde_json::from_slice(&metadata)?;
    let mut report = String::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        for target in package["targets"].as_array().into_iter().flatten() {
            let kind = target["kind"][0].as_str();
            if !matches!(kind, Some("test" | "bench" | "example" | "custom-build"))
                && let Some(root) = target["src_path"].as_str()
            {
                for cycle in cycles(Path::new(root))? {
                    report += &format!("\n{root}: {cycle}");
                }
            }
        }
    }
    ensure!(report.is_empty(), "modules depend on each other\n{report}");
    Ok(())
}

/// Among the files, then among the children of each module: shortest first, and no edge twice.
fn cycles(root: &Path) -> Result<Vec<String>> {
    let mut tree = Crate::default();
    tree.read(vec!["crate".into()], root, root.with_file_name(""))?;

    let mut files = Graph::new();
    let mut levels = BTreeMap::<Name, Graph>::new();
    for (name, module) in &tree.0 {
        for path in &module.used {
            let Some((home, item)) = tree.resolve(name, path, 0) else {
                continue;
            };
            let (from, to) = (&module.file, &tree.0[&home].file);
            // Importing a module depends on nothing yet.
            let Some(item) = item.filter(|_| from != to) else {
                continue;
            };
            let reason = format!("    {} uses {}::{item}\n", from.join("::"), to.join("::"));
            let add = |graph: &mut Graph, from: &[String], to: &[String]| {
                let edges = graph.entry(from.into()).or_default();
                edges.entry(to.into()).or_insert(reason.clone());
            };
            add(&mut files, from, to);
            let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
            if let (Some(a), Some(b)) = (from.get(..=shared), to.get(..=shared)) {
                add(levels.entry(from[..shared].into()).or_default(), a, b);
            }
        }
    }

    let name =
        |(parent, graph): (Name, _)| (format!("the children of {}", parent.join("::")), graph);
    let mut found = Vec::<String>::new();
    for (among, mut graph) in once(("files".into(), files)).chain(levels.into_iter().map(name)) {
        while let Some(cycle) = shortest(&graph) {
            let take = |edge: &[Name]| graph.get_mut(&edge[0])?.remove(&edge[1]);
            let reasons = String::from_iter(cycle.windows(2).filter_map(take));
            if !found.iter().any(|known| known.ends_with(&reasons)) {
                found.push(format!("a cycle among {among}\n{reasons}"));
            }
        }
    }
    Ok(found)
}

/// It ends with the node at which it begins.
fn shortest(graph: &Graph) -> Option<Vec<Name>> {
    let through = |start| {
        let mut seen = BTreeSet::new();
        let mut queue = VecDeque::from([vec![start]]);
        while let Some(way) = queue.pop_front() {
            for (next, _) in graph.get(way[way.len() - 1]).into_iter().flatten() {
                let way = [&way[..], &[next]].concat();
                if next == start {
                    return Some(Vec::from_iter(way.into_iter().cloned()));
                } else if seen.insert(next) {
                    queue.push_back(way);
                }
            }
        }
        None
    };
    graph.keys().filter_map(through).min_by_key(Vec::len)
}

impl Crate {
    /// `folder` holds the files of the module's children.
    fn read(&mut self, name: Name, file: &Path, folder: PathBuf) -> Result<()> {
        let context = || format!("cannot read {}", file.display());
        let text = fs::read_to_string(file).with_context(context)?;
        let items = syn::parse_file(&text).with_context(context)?.items;
        self.add(&name, &name, &items, &folder)
    }

    fn add(&mut self, name: &Name, file: &Name, items: &[Item], folder: &Path) -> Result<()> {
        let mut module = Module::default();
        module.file.clone_from(file);
        for item in items {
            let tokens = item.to_token_stream();
            if is_for_tests(tokens.clone()) {
                continue;
            }
            match item {
                Item::Mod(child) => {
                    let ident = child.ident.to_string();
                    let folder = folder.join(ident.trim_start_matches("r#"));
                    let child_name = [name.clone(), vec![ident]].concat();
                    let flat = folder.with_extension("rs");
                    match &child.content {
                        Some((_, items)) => self.add(&child_name, file, items, &folder)?,
                        None if flat.exists() => self.read(child_name, &flat, folder)?,
                        None => self.read(child_name, &folder.join("mod.rs"), folder)?,
                    }
                }
                Item::Use(import) => {
                    let imports = flatten(&import.tree, &[]);
                    if matches!(import.vis, Visibility::Inherited) {
                        let paths = imports.iter().map(|(_, path)| path.clone());
                        module.used.extend(paths);
                    }
                    module.imports.extend(imports);
                }
                _ => {
                    module.defined.extend(defined(item));
                    module.scan(tokens);
                }
            }
        }
        self.0.insert(name.clone(), module);
        Ok(())
    }

    /// The module in which a path ends, and the item there, if it names more than the module.
    /// `None` for what is local, or in another crate.
    fn resolve(&self, from: &Name, path: &[String], depth: u8) -> Option<(Name, Option<String>)> {
        let Some((first, rest)) = path.split_first() else {
            return Some((from.clone(), None));
        };
        // Imports may lead in a circle, as `use name::name` does.
        let module = self.0.get(from).filter(|_| depth < 12)?;
        let child = [from, &path[..1]].concat();
        let is_child = self.0.contains_key(&child);
        let follow = |to: &[String], rest| self.resolve(from, &[to, rest].concat(), depth + 1);
        let named = |name| module.imports.iter().filter(move |(own, _)| own == name);
        match first.as_str() {
            "crate" => self.resolve(&from[..1].into(), rest, depth),
            "super" => self.resolve(&from[..from.len() - 1].into(), rest, depth),
            "self" => self.resolve(from, rest, depth),
            // A function may share its name with a module, and then ends the path.
            _ if is_child && !rest.is_empty() => self.resolve(&child, rest, depth),
            _ if module.defined.contains(first) => Some((from.clone(), Some(first.clone()))),
            name => (named(name).find_map(|(_, to)| follow(to, rest)))
                .or_else(|| is_child.then_some((child, None)))
                .or_else(|| {
                    let mut globs = named("*").filter(|(_, to)| to[0] != *first);
                    globs.find_map(|(_, to)| follow(to, path))
                }),
        }
    }
}

impl Module {
    /// Finds paths in tokens, so that those in macros count too.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let is_punct = |at: usize, wanted, spacing| {
            matches!(tokens.get(at), Some(TokenTree::Punct(punct))
                if punct.as_char() == wanted && punct.spacing() == spacing)
        };
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let start = at;
            at += 1;
            match token {
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(word) if word == "use" => {
                    let tree = tokens[at..].iter().take_while(|t| t.to_string() != ";");
                    if let Ok(tree) = syn::parse2(tree.cloned().collect()) {
                        let imports = flatten(&tree, &[]);
                        self.used.extend(imports.iter().map(|(_, to)| to.clone()));
                        self.imports.extend(imports);
                    }
                }
                TokenTree::Ident(word) => {
                    let mut path = vec![word.to_string()];
                    while is_punct(at, ':', Spacing::Joint)
                        && let Some(TokenTree::Ident(word)) = tokens.get(at + 2)
                    {
                        path.push(word.to_string());
                        at += 3;
                    }
                    // A lone word in lower case may be a variable or a member, unless it is called.
                    let is_call = matches!(tokens.get(at), Some(TokenTree::Group(group))
                        if group.delimiter() == proc_macro2::Delimiter::Parenthesis);
                    let is_member = start > 0
                        && (is_punct(start - 1, '.', Spacing::Alone)
                            || tokens[start - 1].to_string() == "fn");
                    let is_item = path[0].starts_with(char::is_uppercase) || is_call;
                    if path.len() > 1 || is_item && !is_member {
                        self.used.push(path);
                    }
                }
                _ => {}
            }
        }
    }
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<(String, Name)> {
    let with = |ident: &syn::Ident| match ident == "self" && !prefix.is_empty() {
        true => prefix.to_vec(),
        false => [prefix, &[ident.to_string()]].concat(),
    };
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &with(&path.ident)),
        UseTree::Name(name) => {
            let path = with(&name.ident);
            vec![(path[path.len() - 1].clone(), path)]
        }
        UseTree::Rename(renamed) => vec![(renamed.rename.to_string(), with(&renamed.ident))],
        UseTree::Glob(_) => vec![("*".into(), prefix.to_vec())],
        UseTree::Group(group) => (group.items.iter().flat_map(|t| flatten(t, prefix))).collect(),
    }
}

fn defined(item: &Item) -> Vec<String> {
    let ident = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        Item::Macro(syn::ItemMacro {
            ident: Some(name), ..
        }) => name,
        Item::Macro(_) | Item::ForeignMod(_) => {
            let text = item.to_token_stream().to_string();
            let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '_'));
            let keywords = ["const", "enum", "fn", "mut", "static", "struct", "type"];
            let pairs = words.windows(2).filter(|pair| keywords.contains(&pair[0]));
            return pairs.map(|pair| pair[1].to_owned()).collect();
        }
        _ => return Vec::new(),
    };
    vec![ident.to_string()]
}

fn is_for_tests(item: TokenStream) -> bool {
    let words = item
        .into_iter()
        .map(|token| token.to_string().replace(' ', ""));
    let mut attributes = words.take_while(|word| word.starts_with(['#', '[']));
    attributes.any(|word| word == "[cfg(test)]" || word == "[test]")
}

#[cfg(test)]
mod tests;

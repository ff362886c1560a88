//! `syscomb manuals`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, Command};
use clap_complete::Shell;

use crate::failure::{Failure, Status};

const EXAMPLES: &str = "\
Examples:
  syscomb manuals ~/.local/share
  syscomb manuals /usr/local/share";

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/syscomb"),
    (Shell::Fish, "fish/vendor_completions.d/syscomb.fish"),
    (Shell::Zsh, "zsh/site-functions/_syscomb"),
];

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The `share` directory to write them under
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn write(options: Options, mut whole: Command) -> Result<Status, Failure> {
    let share = &options.directory;
    let mut command = whole.clone().disable_help_subcommand(true);
    command.build();
    for page in [&command].into_iter().chain(command.get_subcommands()) {
        let source = concat!("syscomb ", env!("CARGO_PKG_VERSION"));
        let page = clap_mangen::Man::new(page.clone()).source(source);
        let mut text = Vec::new();
        page.render(&mut text).context("cannot make a man page")?;
        save(&share.join("man/man1").join(page.get_filename()), &text)?;
    }
    for (shell, file) in COMPLETIONS {
        let mut text = Vec::new();
        clap_complete::generate(shell, &mut whole, "syscomb", &mut text);
        save(&share.join(file), &text)?;
    }
    Ok(0)
}

fn save(file: &Path, text: &[u8]) -> anyhow::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))
        .and_then(|()| fs::write(file, text))
        .with_context(|| format!("cannot write {file:?}"))
}

//! Man pages and shell completions, from the same declarations as `--help`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap_complete::Shell;
use tenon::machine::replace_file;
use tenon_command::files::cannot_write;

pub fn completions(mut command: clap::Command, shell: Shell) -> Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "tenon", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man_pages(command: clap::Command, folder: &Path) -> Result<ExitCode> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    for command in command.get_subcommands().filter(|each| !each.is_hide_set()).chain([&command]) {
        let page = clap_mangen::Man::new(command.clone());
        let path = folder.join(page.get_filename());
        replace_file(&path, |file| page.render(file)).with_context(|| cannot_write(&path))?;
    }
    Ok(ExitCode::SUCCESS)
}

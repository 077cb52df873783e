//! `tenon inspect`: what a Matrix Market file holds.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use tenon::sparse::market::{Reader, summarise};
use tenon_command::solve::context;

#[derive(clap::Args)]
pub struct Arguments {
    /// A Matrix Market file, plain or gzipped
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { file, json }: &Arguments) -> Result<ExitCode> {
    let summary = Reader::open(file).and_then(|reader| summarise(context().ctx(), reader));
    let summary = summary.with_context(|| file.display().to_string())?;
    let header = summary.header;
    let facts = [
        ("rows", json!(header.rows)),
        ("cols", json!(header.cols)),
        ("nonzeros", json!(summary.nonzeros)),
        ("stored", json!(summary.stored)),
        ("frobenius", json!(summary.frobenius)),
        ("zero_diagonal", json!(summary.zero_diagonal)),
        ("field", json!(header.field.name())),
        ("symmetry", json!(header.symmetry.name())),
    ];
    if *json {
        writeln!(io::stdout(), "{:#}", Value::from_iter(facts))?;
        return Ok(ExitCode::SUCCESS);
    }
    for (name, fact) in facts {
        match fact {
            Value::String(word) => writeln!(io::stdout(), "{name:14} {word}")?,
            Value::Null => writeln!(io::stdout(), "{name:14} not finite")?,
            number => writeln!(io::stdout(), "{name:14} {number}")?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

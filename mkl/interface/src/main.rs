//! `mkl-interface headers|check|link FOLDER`: writes the headers, checks them, or writes what the linker needs.

#![allow(clippy::disallowed_methods, reason = "make builds again whatever a failure leaves")]

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (files, job, folder) = match &arguments[..] {
        [job, folder] if job == "link" => (tenon_mkl_interface::linker_files(), job, folder),
        [job, folder] if job == "headers" || job == "check" => (tenon_mkl_interface::headers(), job, folder),
        _ => return Err("usage: mkl-interface headers|check|link FOLDER".into()),
    };
    for (name, text) in files {
        let path = Path::new(folder).join(name);
        if std::fs::read_to_string(&path).is_ok_and(|old| old == text) {
            continue;
        } else if job == "check" {
            return Err(format!("{} is out of date: run make headers", path.display()).into());
        }
        path.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(path, text)?;
    }
    Ok(())
}

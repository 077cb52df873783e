//! Which package has installed a file, by conda's records or pip's.

use std::path::Path;

use serde::Deserialize;

#[derive(Deserialize)]
struct CondaRecord {
    name: String,
    files: Vec<String>,
}

pub struct Packages(Vec<CondaRecord>);

impl Packages {
    pub fn of(root: &Path) -> Self {
        let files = root.join("conda-meta").read_dir().into_iter().flatten().flatten();
        Self(files.filter_map(|file| serde_json::from_slice(&std::fs::read(file.path()).ok()?).ok()).collect())
    }

    /// `file` lies under `root`.
    pub fn owner(&self, root: &Path, file: &Path) -> Option<String> {
        let relative = file.strip_prefix(root).ok()?.to_str()?;
        let by_conda = self.0.iter().find(|record| record.files.iter().any(|listed| listed == relative));
        by_conda.map(|record| record.name.clone()).or_else(|| by_pip(file))
    }
}

fn by_pip(file: &Path) -> Option<String> {
    let site = file.ancestors().find(|folder| folder.ends_with("site-packages"))?;
    let start = format!("{},", file.strip_prefix(site).ok()?.to_str()?);
    site.read_dir().ok()?.flatten().find_map(|folder| {
        let record = std::fs::read_to_string(folder.path().join("RECORD")).ok()?;
        record.lines().find(|line| line.starts_with(&start))?;
        Some(folder.file_name().to_str()?.split('-').next()?.to_owned())
    })
}

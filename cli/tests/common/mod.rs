//! Installs the command and the library in a scratch folder, as a user would have them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

pub struct Installation {
    pub root: TempDir,
    #[allow(dead_code, reason = "each test file compiles this module, and not all read this")]
    pub library: PathBuf,
    command: PathBuf,
}

impl Installation {
    pub fn new(command_folder: &str, library_folder: &str) -> Self {
        let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let built = Path::new(env!("CARGO_BIN_EXE_tenon"));
        // Hard links: a fresh copy cannot be executed while another test's child holds it open.
        let install = |from: &Path, folder: &str| {
            let to = root.path().join(folder).join(from.file_name().unwrap());
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::hard_link(from, &to).unwrap();
            to.canonicalize().unwrap()
        };
        let command = install(built, command_folder);
        let library = install(&built.with_file_name("deps/libtenon.so"), library_folder);
        Self { root, library, command }
    }

    pub fn standard() -> Self {
        Self::new("bin", "lib")
    }

    /// The command, in an environment that holds nothing but `PATH`.
    pub fn tenon<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new(&self.command);
        command.args(arguments).current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    /// Compiles C source into a shared library in the installation's root.
    #[allow(dead_code, reason = "not every test file needs it")]
    pub fn compile(&self, name: &str, source: &str) -> PathBuf {
        let (file, library) = (self.root.path().join("source.c"), self.root.path().join(name));
        fs::write(&file, source).unwrap();
        assert!(
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &file]).status().unwrap().success()
        );
        library
    }
}

/// The exit status, standard output and standard error.
pub fn finish(command: &mut Command) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

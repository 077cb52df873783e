//! Links the reference LAPACK, as archives whose symbols carry their integer width.
//!
//! A native routine has the same symbol as its namesake there. It wins, and the archive's routines call it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::cache::Cache;
use crate::corrections::Corrections;
use crate::fortran::Compiler;
use crate::guards::{self, Guard};
use crate::names::{Routine, WIDTHS};
use crate::source::Source;
use crate::tools::{self, Result, link_arg, run, stem, tool};

const ARCHIVE: &str = "lapack.a";
/// What the host may override. The archives call `tenon_NAME_WIDTH` for these, which finds the one to use.
const OVERRIDABLE: [&str; 4] = ["xerbla", "ilaenv", "ilaenv2stage", "iparmq"];
/// Native routines that pass a rare case on, and guards that the archives must call too. The archives' own stay, as
/// `tenon_archive_NAME_WIDTH`.
const KEPT: [&str; 3] = ["sbdsdc", "dbdsdc", "iparam2stage"];
/// What the archives need of libgfortran. Ours go by other names, so as not to shadow the host's.
const RUNTIME: [&str; 3] = ["_gfortran_concat_string", "_gfortran_pow_r4_i8", "_gfortran_pow_r8_i8"];

/// Links what is not `native`, and returns the routines that it has in both widths.
pub fn link(out: &Path, native: &BTreeSet<Routine>) -> Result<BTreeSet<Routine>> {
    let compiler = Compiler::find()?;
    let source = Source::fetch(out)?;
    let cache = Cache::open(&source.release, out)?;
    let mut files = source.fortran()?;
    let corrections = Corrections::apply(&files)?;
    files.retain(|file| KEPT.contains(&stem(file)) || !native.contains(&Routine::Fortran(stem(file).into())));
    let guards = guards::read(native)?;
    let [narrow, wide] = WIDTHS.map(|width| {
        let scratch = out.join(format!("sources{width}"));
        let objects = compiler.compile((&source, &corrections, &cache), &files, width, &scratch)?;
        link_width(&objects, width, &out.join(format!("lapack{width}")), &guards)
    });
    ["-fPIC", "-lm", "-lgcc", "-lc"].into_iter().for_each(link_arg);
    Ok(&narrow? & &wide?)
}

fn link_width(objects: &[PathBuf], width: u8, folder: &Path, guards: &[Guard]) -> Result<BTreeSet<Routine>> {
    let guarded: BTreeSet<_> = guards.iter().map(|guard| format!("{}_", guard.name)).collect();
    let script = std::env::current_exe().and_then(|script| script.metadata()?.modified()).ok();
    let stamp = format!("{script:?} {guarded:?} {objects:?}");
    if tools::read(&folder.join("stamp")).ok().as_ref() != Some(&stamp) {
        let _ = std::fs::remove_dir_all(folder);
        tools::make_folder(folder)?;
        prepare(objects, width, folder, &guarded)?;
        tools::write(&folder.join("stamp"), &stamp)?;
    }
    let defined: BTreeSet<_> =
        tools::read(&folder.join("defined"))?.lines().filter_map(Routine::of_plain_symbol).collect();
    let guards = guards.iter().filter(|guard| defined.contains(&Routine::Fortran(guard.name.clone())));
    let source = guards.fold(guards::PROLOGUE.to_owned(), |source, guard| source + &guard.source(width));
    tools::write(&folder.join("guards.c"), &source)?;
    // The guards come first, so that one of them wins over its namesake in an archive.
    link_arg(folder.join("guards.c").display());
    tools::read(&folder.join("inputs"))?.lines().for_each(|input| link_arg(folder.join(input).display()));
    Ok(defined)
}

/// Fills `folder` with the archive, a list `inputs` of what to link, and a list `defined` of the old symbols.
fn prepare(objects: &[PathBuf], width: u8, folder: &Path, guarded: &BTreeSet<String>) -> Result<()> {
    let archive = &folder.join(ARCHIVE);
    run(tool("AR", "ar").arg("qcS").arg(archive).args(objects))?;
    let listing = run(tool("NM", "nm").args(["--extern-only", "--portability"]).arg(archive))?;
    let symbols = symbols(&listing);
    // Calls within the archive pass by the guards of its routines.
    let own: BTreeSet<_> = symbols
        .iter()
        .filter(|s| s.is_defined && guarded.contains(s.name) && kept(s.name).is_none())
        .map(|s| s.name)
        .collect();
    let behind_guard = |name: &str| own.contains(name).then(|| guards::archived(name.trim_end_matches('_'), width));
    let renaming = |name| Some(format!("{name} {}\n", behind_guard(name).or_else(|| renamed(name, width))?));
    let renamings = symbols.iter().filter_map(|symbol| renaming(symbol.name));
    tools::write(&folder.join("renamings"), &renamings.collect::<BTreeSet<_>>().into_iter().collect::<String>())?;
    run(tool("OBJCOPY", "objcopy").arg("--redefine-syms").arg(folder.join("renamings")).arg(archive))?;
    let (mut inputs, mut defined) = (String::new(), String::new());
    for Symbol { name, member, .. } in symbols.into_iter().filter(|symbol| symbol.is_defined) {
        defined += &format!("{name}\n");
        // Only calls go through the hook: the routine itself stays, behind our export. Our xerbla is native.
        let hooked = overridable(name).filter(|&routine| routine != "xerbla");
        let renaming = hooked.map(|routine| format!("tenon_{routine}_{width}=tenon_archive_{routine}_{width}"));
        if let Some(renaming) =
            renaming.or(kept(name).map(|routine| format!("{routine}_{width}_=tenon_archive_{routine}_{width}")))
        {
            run(tool("AR", "ar").args(["x", ARCHIVE, member]).current_dir(folder))?;
            run(tool("OBJCOPY", "objcopy").arg(format!("--redefine-sym={renaming}")).arg(folder.join(member)))?;
            inputs += &format!("{member}\n");
        }
    }
    tools::write(&folder.join("inputs"), &format!("{inputs}{ARCHIVE}\n"))?;
    tools::write(&folder.join("defined"), &defined)
}

struct Symbol<'a> {
    name: &'a str,
    member: &'a str,
    is_defined: bool,
}

/// Reads nm's portable format: `archive[member]:` and then `name type ...` for each symbol.
fn symbols(listing: &str) -> Vec<Symbol<'_>> {
    let (mut symbols, mut member) = (Vec::new(), "");
    for line in listing.lines() {
        if let Some((_, name)) = line.strip_suffix("]:").and_then(|line| line.rsplit_once('[')) {
            member = name;
        } else if let Some((name, rest)) = line.split_once(' ') {
            symbols.push(Symbol { name, member, is_defined: rest.starts_with('T') });
        }
    }
    symbols
}

fn overridable(symbol: &str) -> Option<&str> {
    symbol.strip_suffix('_').filter(|name| OVERRIDABLE.contains(name))
}

fn kept(symbol: &str) -> Option<&str> {
    symbol.strip_suffix('_').filter(|name| KEPT.contains(name))
}

fn renamed(symbol: &str, width: u8) -> Option<String> {
    if let Some(routine) = overridable(symbol) {
        Some(format!("tenon_{routine}_{width}"))
    } else if RUNTIME.contains(&symbol) {
        Some(format!("tenon{symbol}"))
    } else if symbol.contains("_MOD_") {
        Some(format!("{symbol}_{width}"))
    } else {
        Routine::of_plain_symbol(symbol).map(|routine| routine.symbol(width))
    }
}

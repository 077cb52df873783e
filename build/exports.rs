//! Writes the aliases, the stubs and the list of exports for the linker.

use std::collections::BTreeSet;
use std::path::Path;

use crate::names::{Meaning, Routine};
use crate::stubs::{RESULT, Stubs, WIDTH};
use crate::tools::{self, Result, link_arg};

pub fn link(routines: &BTreeSet<Routine>, out: &Path) -> Result<()> {
    let mut stubs = Stubs::new()?;
    let (mut aliases, mut exports) = (String::new(), String::from("__gmon_start__;\n"));
    // libtenon_mkl.so holds a copy of this crate, so it needs other names for the originals.
    for name in ["caller_verdicts", "judge_caller", "internal_services"] {
        aliases += &format!("tenon_shared_{name} = tenon_{name};\n");
        exports += &format!("tenon_shared_{name};\n");
    }
    for routine in routines {
        let (narrow, wide) = (&routine.symbol(32), &routine.symbol(64));
        aliases += &format!("EXTERN({narrow} {wide})\n");
        exports += &format!("{narrow}; {wide};\n");
        let hidden = |bytes| [narrow, wide].map(|symbol| stubs.with_hidden_result(symbol, bytes));
        let [hidden_narrow, hidden_wide] = &routine.complex_result_bytes().map(hidden).unwrap_or_default();
        for (meaning, names) in routine.spellings() {
            let mut stub = |questions, targets: &[&str]| {
                stubs.choose(&names, questions, targets);
                &names[0]
            };
            let target = match meaning {
                Meaning::Narrow => narrow,
                Meaning::Wide => wide,
                Meaning::WideHidden => hidden_wide,
                Meaning::AnyWidth => stub(WIDTH, &[narrow, wide]),
                Meaning::AnyWidthHidden => stub(WIDTH, &[hidden_narrow, hidden_wide]),
                Meaning::WideAnyResult => stub(RESULT, &[wide, wide, hidden_wide, hidden_wide]),
                Meaning::AnyWidthAnyResult => stub(WIDTH | RESULT, &[narrow, wide, hidden_narrow, hidden_wide]),
            };
            for name in &names {
                exports += &format!("{name};\n");
                if name != target {
                    aliases += &format!("\"{name}\" = \"{target}\";\n");
                }
            }
        }
    }
    for (file, option, text) in [
        ("aliases.ld", "", aliases),
        ("exports.map", "-Wl,--version-script=", format!("{{ global:\n{exports}}};\n")),
        ("stubs.s", "", stubs.source()?),
    ] {
        tools::write(&out.join(file), &text)?;
        link_arg(format_args!("{option}{}", out.join(file).display()));
    }
    Ok(())
}

//! Keeps the archives' single-precision routines from asking for less workspace than they then demand.
//!
//! They answer in a float, which above 2²⁴ may lie below the size. A wrapper moves such an answer to the next float.

use crate::names::Routine;

/// The routines whose least workspace grows with the square of the order.
///
/// Each has its counts of arguments, of which `info` is the last, and of flags, and the places of its answers from 0.
const ROUTINES: [(&str, usize, usize, &[usize]); 24] = [
    ("sstevd", 11, 1, &[6]),
    ("sspevd", 12, 2, &[7]),
    ("chpevd", 14, 2, &[7, 9]),
    ("ssbevd", 14, 2, &[9]),
    ("chbevd", 16, 2, &[9, 11]),
    ("sspgvd", 14, 2, &[9]),
    ("chpgvd", 16, 2, &[9, 11]),
    ("ssbgvd", 17, 2, &[12]),
    ("chbgvd", 19, 2, &[12, 14]),
    ("sgeesx", 20, 3, &[14]),
    ("cgeesx", 18, 3, &[13]),
    ("sggesx", 26, 4, &[20]),
    ("cggesx", 26, 4, &[19]),
    ("strsen", 18, 2, &[13]),
    ("ctrsen", 15, 2, &[12]),
    ("stgsen", 25, 0, &[20]),
    ("ctgsen", 24, 0, &[19]),
    ("stgsyl", 22, 1, &[18]),
    ("ctgsyl", 22, 1, &[18]),
    ("sgesvdx", 21, 3, &[17]),
    ("cgesvdx", 22, 3, &[17]),
    ("sgesvdq", 22, 5, &[17]),
    ("cgesvdq", 22, 5, &[17]),
    ("cgejsv", 21, 6, &[15]),
];

/// It compares and counts in the bits of a positive float; 0x4b800000 is 2²⁴.
const ROUND_UP: &str = "static void round_up(void *answer) {
    unsigned *bits = answer;
    if (*bits >= 0x4b800000 && *bits < 0x7f7fffff) ++*bits;
}
";

pub fn is_wrapped(routine: &str) -> bool {
    ROUTINES.iter().any(|&(name, ..)| name == routine)
}

/// The C source of the wrappers for the routines that `exist`. They call `tenon_archive_NAME_WIDTH`.
pub fn wrappers(width: u8, exist: impl Fn(&str) -> bool) -> String {
    let mut source = String::from(ROUND_UP);
    for (name, arguments, flags, answers) in ROUTINES.into_iter().filter(|&(name, ..)| exist(name)) {
        // The length of a flag is passed as a pointer is.
        let list = |kind: &str| (0..arguments + flags).map(|at| format!("{kind}a{at}")).collect::<Vec<_>>().join(", ");
        let (symbol, inner) = (Routine::Fortran(name.into()).symbol(width), format!("tenon_archive_{name}_{width}"));
        let (parameters, values, info) = (list("void *"), list(""), arguments - 1);
        let rounding: String = answers.iter().map(|at| format!("    round_up(a{at});\n")).collect();
        source += &format!(
            "void {inner}({parameters});\nvoid {symbol}({parameters}) {{\n    {inner}({values});\n    \
             if (*(__INT{width}_TYPE__ *)a{info}) return;\n{rounding}}}\n"
        );
    }
    source
}

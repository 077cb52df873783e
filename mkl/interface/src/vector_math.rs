//! Spells out the lines of the vector functions: each has a form with a mode, and a form with strides.

/// The precisions, the parameters between the length and the mode, and the names.
const FUNCTIONS: [(&str, &str, &str); 12] = [
    ("sdcz", "const T *a, T *r", "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Ln Log10 Sin Sinh Sqrt Tan Tanh"),
    (
        "sd",
        "const T *a, T *r",
        "Acospi Asinpi Atanpi Cbrt CdfNorm CdfNormInv Ceil Cosd Cospi Erf ErfInv Erfc ErfcInv Erfcx Exp10 Exp2 ExpInt1 \
         Expm1 Floor Frac I0 I1 Inv InvCbrt InvSqrt J0 J1 LGamma Log1p Log2 Logb NearbyInt Pow2o3 Pow3o2 Rint Round \
         Sind Sinpi Sqr TGamma Tand Tanpi Trunc Y0 Y1",
    ),
    ("sdcz", "const T *a, R *r", "Abs"),
    ("cz", "const T *a, R *r", "Arg"),
    ("cz", "const T *a, T *r", "Conj"),
    ("cz", "const R *a, T *r", "CIS"),
    ("sdcz", "const T *a, const T *b, T *r", "Add Div Mul Pow Sub"),
    ("cz", "const T *a, const T *b, T *r", "MulByConj"),
    (
        "sd",
        "const T *a, const T *b, T *r",
        "Atan2 Atan2pi CopySign Fdim Fmax Fmin Fmod Hypot MaxMag MinMag NextAfter Powr Remainder",
    ),
    ("sdcz", "const T *a, T b, T *r", "Powx"),
    ("sd", "const T *a, T b, T *r", "Jn Yn"),
    ("sd", "const T *a, T *r1, T *r2", "Modf SinCos SinCospi"),
];
const LINEAR_FRACTION: (&str, &str, &str) =
    ("sd", "const T *a, const T *b, T scalea, T shifta, T scaleb, T shiftb, T *r", "LinearFrac");

pub fn table() -> String {
    let mut lines = String::new();
    for (precisions, parameters, names) in FUNCTIONS.into_iter().chain([LINEAR_FRACTION]) {
        for (name, precision) in
            names.split(' ').flat_map(|name| precisions.chars().map(move |precision| (name, precision)))
        {
            for (has_mode, is_strided) in [(false, false), (true, false), (false, true), (true, true)] {
                lines += &line(name, precision, parameters, has_mode, is_strided);
            }
        }
    }
    lines
}

fn line(function: &str, precision: char, parameters: &str, has_mode: bool, is_strided: bool) -> String {
    let (mut declarations, mut operands) = (vec!["Int n".to_owned()], Vec::new());
    for parameter in parameters.split(", ") {
        declarations.push(parameter.into());
        let name = parameter.rsplit([' ', '*']).next().unwrap();
        operands.push(match (parameter.contains('*'), is_strided) {
            (false, _) => format!("vml::Operand::scalar(&{name})"),
            (true, false) => format!("vml::Operand::array({name}, 1)"),
            (true, true) => {
                declarations.push(format!("Int inc{name}"));
                format!("vml::Operand::array({name}, inc{name})")
            }
        });
    }
    declarations.extend(has_mode.then(|| "i64 mode".into()));
    let name =
        format!("v{}{precision}{function}{}", if has_mode { "m" } else { "" }, if is_strided { "I" } else { "" });
    let field = if "sd".contains(precision) { "real" } else { "complex" };
    let kernel = format!("tenon_vml::{field}::{}::kernel()", if function == "Powx" { "Pow" } else { function });
    let (declarations, operands, mode) =
        (declarations.join(", "), operands.join(", "), if has_mode { "mode" } else { "0" });
    format!("both[{precision}] void {name}({declarations}) = vml::evaluate(NAME, {kernel}, n, &[{operands}], {mode})\n")
}

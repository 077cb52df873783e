"""Lists the signatures of LAPACK and LAPACKE, as the reference declares them."""

import re
import subprocess
import tempfile
import textwrap
from pathlib import Path

import reference_signatures
import reference_source
from c_headers import NOTICE

# These keep the types that the lists leave open from being expanded.
OPEN_TYPES = ["lapack_int", "lapack_logical", "lapack_complex_float", "lapack_complex_double"]
PROTOTYPE = re.compile(r"(\w+)\s+(\w+)\s*\(([^()]*)\)\s*;")
Prototypes = dict[str, tuple[str, list[str]]]

PRECISIONS = {
    "s": ("float", "float"),
    "d": ("double", "double"),
    "c": ("lapack_complex_float", "float"),
    "z": ("lapack_complex_double", "double"),
}
# T is the scalar, R its real type and I the integer.
TRUNCATED_QR = (
    "const I *m, const I *n, const I *nrhs, const I *kmax, const R *abstol, const R *reltol, T *a,"
    "const I *lda, I *k, R *maxc2nrmk, R *relmaxc2nrmk, I *jpiv, T *tau, T *work, const I *lwork,"
)
REFLECTION = (
    "const char *side, const I *m, const I *n, const T *v, const I *incv, const T *tau, T *c,"
    "const I *ldc, T *work"
)
TALL_Q = (
    "const I *m, const I *n, const I *mb, const I *nb, T *a, const I *lda, const T *t,"
    "const I *ldt, T *work, const I *lwork, I *info"
)
UNDECLARED = {
    ("sdcz", "getrf_batch"): "const I *m, const I *n, T **a, const I *lda, I **ipiv,"
    "const I *group_count, const I *group_size, I *info",
    ("sdcz", "getrf_batch_strided"): "const I *m, const I *n, T *a, const I *lda,"
    "const I *stride_a, I *ipiv, const I *stride_ipiv, const I *batch_size, I *info",
    ("sdcz", "getrs_batch_strided"): "const char *trans, const I *n, const I *nrhs, const T *a,"
    "const I *lda, const I *stride_a, const I *ipiv, const I *stride_ipiv, T *b, const I *ldb,"
    "const I *stride_b, const I *batch_size, I *info",
    ("sd", "orgtsqr"): TALL_Q,
    ("cz", "ungtsqr"): TALL_Q,
    ("sd", "geqp3rk"): TRUNCATED_QR + "I *iwork, I *info",
    ("cz", "geqp3rk"): TRUNCATED_QR + "R *rwork, I *iwork, I *info",
    ("sdcz", "larf1f"): REFLECTION,
    ("sdcz", "larf1l"): REFLECTION,
    ("sdcz", "rscl"): "const I *n, const T *a, T *x, const I *incx",
    ("sd", "combssq"): "T *v1, const T *v2",
    ("cz", "syr2"): "const char *uplo, const I *n, const T *alpha, const T *x, const I *incx,"
    "const T *y, const I *incy, T *a, const I *lda",
}


def output(*command: str, source: str = "") -> str:
    return subprocess.run(command, input=source, check=True, capture_output=True, text=True).stdout


def undeclared() -> dict[str, str]:
    """Prototypes of the routines that programs call and that the reference's headers omit."""
    found = {}
    for precision, (scalar, real) in PRECISIONS.items():
        types = {"T": scalar, "R": real, "I": "lapack_int"}
        for (precisions, stem), parameters in UNDECLARED.items():
            if precision in precisions:
                typed = "".join(types.get(word, word) for word in re.split(r"\b", parameters))
                found[f"{precision}{stem}_"] = f"void {precision}{stem}_({typed});"
    return found


def prototypes(symbols: set[str]) -> Prototypes:
    """The result and parameters of each of `symbols`, without Fortran's hidden lengths."""
    keep = [f"-D{type_}={type_}" for type_ in OPEN_TYPES]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lapacke_mangling.h").write_text("#define LAPACK_GLOBAL(name, NAME) name##_")
        paths = [f"-I{folder}", f"-I{reference_source.folder() / 'LAPACKE/include'}"]
        text = output("cc", "-E", "-P", *keep, *paths, "-", source="#include <lapacke.h>")
    text += "".join(undeclared().values())
    symbols = symbols | set(undeclared())
    found = {}
    for result, name, parameters in PROTOTYPE.findall(text.replace("lapack_float_return", "float")):
        words = [" ".join(word.replace("*", " * ").split()) for word in parameters.split(",")]
        words = [re.sub(r"^(\w+) const ", r"const \1 ", word).replace("* ", "*") for word in words]
        if name in symbols:
            found[name] = (
                result,
                [
                    word.lower() if "SELECT" not in word else word
                    for word in words
                    if word != "size_t"
                ],
            )
    return dict(sorted(found.items()))


def listing(subject: str, entries: list[str]) -> str:
    """Routines that call back come last, since their callbacks have one width."""
    wrapped = [textwrap.fill(entry, 120, subsequent_indent="    ") for entry in entries]
    return "\n".join(
        [
            f"/* The signatures of {subject}, after those of the reference LAPACK.\n * {NOTICE} */",
            *(entry for entry in wrapped if "_SELECT" not in entry),
            "#ifndef TENON_WITHOUT_SELECTORS",
            *(entry for entry in wrapped if "_SELECT" in entry),
            "#endif\n",
        ]
    )


def unlisted(found: Prototypes) -> list[str]:
    """The routines that answer queries and that no header declares. Their guards need them."""
    types = {kind: scalar for kind, (scalar, _) in PRECISIONS.items()}
    types |= {"i": "lapack_int", "logical": "lapack_logical", "flag": "char"}
    entries = []
    for name, file in reference_signatures.FILES.items():
        if f"{name}_" in found or b"LWORK" not in file.read_bytes():
            continue
        if {"lwork", "info"} <= set(reference_signatures.names(name)):
            parameters = ", ".join(
                f"{'' if each.is_written else 'const '}{types[each.kind]} *{each.name}"
                for each in reference_signatures.arguments(name)
            )
            entries.append(f"TENON_LAPACK(void, {name}, {name.upper()}, ({parameters}))")
    return entries


def generate(found: Prototypes) -> dict[str, str]:
    lapack, lapacke = [], []
    for symbol, (result, parameters) in found.items():
        tail = f"({', '.join(parameters)}))"
        if symbol.startswith("LAPACKE_"):
            lapacke.append(f"TENON_LAPACKE({result}, {symbol.removeprefix('LAPACKE_')}, {tail}")
        elif symbol.endswith("_") and symbol != "lsame_":
            lapack.append(f"TENON_LAPACK({result}, {symbol[:-1]}, {symbol[:-1].upper()}, {tail}")
    return {
        "include/tenon/lapack_routines.h": listing("LAPACK", lapack),
        "include/tenon/lapacke_routines.h": listing("LAPACKE", lapacke),
        "reference/undeclared.txt": listing("the routines that no header has", unlisted(found)),
    }

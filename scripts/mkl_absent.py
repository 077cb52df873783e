"""Prints docs/mkl-absent.md: what MKL exports and Tenon does not. Run it by `make mkl-absent`."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

# The first pattern that fits a name gives its family.
FAMILIES = {
    "Offloading to Intel's GPUs": r".*_omp_offload",
    "Random numbers and statistics (VSL)": r"v[sdi]rng|vsl",
    "Data fitting": r"df[sdi]?(construct|edit|integr|interp|newtask|delete|query|search)",
    "Eigensolvers (FEAST)": r".feast|feast|mkl_sparse_(ee|._(ev|gv|svd))",
    "Sparse matrices": r"mkl_sparse|mkl_(cspblas_)?.(csr|csc|coo|bsr|dia|sky|dns)"
    r"|(cblas_)?.(axpyi|dot[uc]?i|gthr|roti|sctr)",
    "Sparse solvers": r"dss_|pardiso|mkl_pardiso|dcsrilu|cluster_",
    "Fourier and trigonometric transforms": r".?fftw|dfti|.*trig_transform|.*_(helmholtz|sph)",
    "Optimisation": r".trnlsp|.jacobi",
    "Compact matrices": r".*_compact",
    "Forms of gemm": r".*gemm|mkl_jit",
    "Services and extensions": r"mkl_|i_",
    "Others": r"",
}


def exported(*libraries: str) -> set[str]:
    """In lower case, without the marks of Fortran and of 64-bit integers."""
    command = ["nm", "--dynamic", "--defined-only", *libraries]
    table = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {re.sub(r"(_64)?_*$", "", name.lower()) for name in re.findall(r" T (\w+)", table)}


def main() -> None:
    theirs, *ours = sys.argv[1:]
    version = re.findall(r"mkl==([\d.]+)", Path("capi-tests/mkl/requirements.txt").read_text())[0]
    headers = Path(theirs).parents[1].glob("include/**/*.h")
    words = {
        word for file in headers for word in re.findall(r"\w+", file.read_text("latin-1").lower())
    }
    absent = (exported(theirs) & words) - exported(*ours)
    print("# Names of MKL that Tenon lacks\n")
    print(f"Tenon lacks these functions, which `libmkl_rt` {version} exports and MKL declares.")
    print("Each name is in lower case, and stands for its C, Fortran and `_64` forms.")
    print("[Moving from MKL](mkl.md) describes the parts of MKL that Tenon does provide.")
    print("`make mkl-absent` generates this list.")
    for family, pattern in FAMILIES.items():
        if names := sorted(name for name in absent if re.match(pattern, name)):
            print(f"\n## {family}\n\n{textwrap.fill(' '.join(map('`{}`'.format, names)), 120)}")
        absent -= set(names)


if __name__ == "__main__":
    main()

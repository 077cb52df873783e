"""Draws valid arguments for any LAPACKE function, from the names of its parameters."""

from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np
from kit import Array, random
from lapacke_table import SIGNATURES, Shape, family

# The values of each flag and small option. T stands for the (conjugate) transpose.
CHOICES: dict[str, Any] = {
    **dict.fromkeys(["jobz", "jobvl", "jobvr", "jobvs", "jobvsl", "jobvsr"], "NV"),
    **dict.fromkeys(["jobu1", "jobu2", "jobv1t", "jobv2t"], "YN"),
    **dict.fromkeys(["trans", "transr", "trana", "tranb"], "NT"),
    **dict.fromkeys(["wantq", "wantz", "forwrd", "kase"], (0, 1)),
    **{"uplo": "UL", "diag": "NU", "side": "LR", "norm": "1OI", "fact": "NFE", "equed": "NY"},
    **{"range": "AVI", "compz": "NIV", "compq": "NIV", "sort": "NS", "sense": "NEVB"},
    **{"balanc": "NPSB", "job": "NPSB", "direct": "FB", "storev": "CR", "vect": "QP"},
    **{"howmny": "ABS", "signs": "DO", "itype": (1, 2, 3), "isgn": (1, -1), "incx": (1, 2)},
    **{"jobu": "UN", "jobv": "VN", "jobq": "QN", "order": "BE", "way": "CR", "id": "ID"},
    **{"cmach": "ESO", "idist": (1, 2, 3), "eigsrc": "N", "initv": "NU"},
}
OWN_CHOICES: dict[str, dict[str, Any]] = {
    "gesvx gbsvx": {"equed": "NRCB"},
    "gtsvx ptsvx sysvx spsvx": {"fact": "NF"},
    "lange lansy lantr langb": {"norm": "M1OIF"},
    "lacpy lacp2 laset": {"uplo": "ULA"},
    "lascl": {"type": "GLUHBQZ"},
    "laswp": {"incx": (1, -1, 2)},
    "latms": {"dist": "U", "sym": "NS", "pack": "NULBQZ", "mode": (0, 3)},
    "syev_2stage syevd_2stage syevr_2stage syevx_2stage sygv_2stage": {"jobz": "N"},
    "sbev_2stage sbevd_2stage sbevx_2stage": {"jobz": "N"},
    "sbtrd": {"vect": "NVU"},
    "sbgst": {"vect": "NV"},
    "gbbrd": {"vect": "NQPB"},
    "disna": {"job": "ELR"},
    "hseqr hgeqz": {"job": "ES"},
    "hsein": {"job": "LRB"},
    "trevc tgevc": {"side": "LRB"},
    "trexc trsen": {"compq": "NV", "job": "NEVB"},
    "trsna tgsna": {"job": "EVB", "howmny": "AS"},
    "tgsen": {"ijob": range(6)},
    "tgsyl": {"ijob": range(5)},
    "bdsdc": {"compq": "NPI"},
    "gesdd": {"jobz": "ASON"},
    "gesvd": {"jobu": "ASON", "jobvt": "ASON"},
    "gesvdx": {"jobu": "VN", "jobvt": "VN"},
    "gesvdq": {"joba": "AHME", "jobp": "PN", "jobr": "TN", "jobu": "ASURFN", "jobv": "AVRN"},
    "gesvj": {"joba": "GLU", "jobu": "UCN", "jobv": "VAN"},
    "gejsv": {"joba": "CEFGAR", "jobu": "UFWN", "jobv": "VJWN", "jobr": "NR", "jobt": "TN"}
    | {"jobp": "PN"},
    "tgsja": {"jobu": "UIN", "jobv": "VIN", "jobq": "QIN"},
    "gedmd gedmdq": {"jobs": "SCYN", "jobz": "VFN", "jobr": "RN", "jobf": "REN", "jobq": "QN"}
    | {"jobt": "RN", "whtsvd": (1, 2, 3, 4), "nrnk": (-1, -2)},
}
FIXED = {"tsize": 400, "ltb": 400, "vl": 0.0, "vu": 24.0, "abstol": 0.0, "rcond": 1e-4}
FIXED |= {"tol": 1e-6, "tola": 1e-4, "tolb": 1e-4, "cond": 10.0}
SMALL = "k l kl ku kd ka kb nb nb1 nb2 ilo il i1 k1"

# What the documentation demands of the arguments. `order` is that of the side's reflectors.
DEMANDS = {
    "orgqr orgql": "m >= n >= k",
    "orglq orgrq": "n >= m >= k",
    "orgbr": "m >= n >= min(m, k) if vect == 'Q' else n >= m >= min(n, k)",
    "ormqr ormlq ormql ormrq gemqr gemlq larfb": "k <= order",
    "ormrz": "k + l <= order",
    "ormhr": "ilo <= ihi <= order",
    "gemqrt": "nb <= k <= order",
    "tpmqrt": "l <= k <= order and nb <= k",
    "tprfb": "l <= k <= order",
    "larft": "k <= n",
    "lagsy": "k < n",
    "lagge": "kl < m and ku < n",
    "geqrt": "nb <= min(m, n)",
    "geqrt2 geqrt3 orhr_col gesvj gedmd": "m >= n",
    "tpqrt2": "l <= min(m, n)",
    "tpqrt": "l <= min(m, n) and nb <= n",
    "getsqrhrt": "m >= n and mb1 > n",
    "orgtsqr_row": "m >= n and mb > n",
    "tzrzf": "m <= n",
    "ggglm": "m <= n <= m + p",
    "gglse": "p <= n <= m + p",
    "gebak ggbak gehrd orghr gghrd gghd3 hseqr hgeqz": "ilo <= ihi <= n",
    "syevx syevr syevx_2stage syevr_2stage sygvx spevx spgvx sbevx sbevx_2stage": "il <= iu <= n",
    "sbgvx stevx stevr stegr stebz bdsvdx": "il <= iu <= n",
    "stemr": "il <= iu <= n and nzc >= (iu - il + 1 if range == 'I' else n)",
    "gesvdx": "il <= iu <= min(m, n)",
    "sbgv sbgvd sbgvx sbgst": "kb <= ka < n",
    "sbtrd sbev sbevd sbevx sbev_2stage sbevd_2stage sbevx_2stage": "kd < n",
    "pbstf": "kb < n",
    "stein": "m <= n",
    "hsein trevc tgevc trsna tgsna": "mm >= n",
    "trexc tgexc": "max(ifst, ilst) <= n",
    "syswapr": "i1 < i2 <= n",
    "laswp": "k1 <= k2",
    "geesx ggesx": "sense == 'N' or sort == 'S'",
    "geevx": "sense in 'NV' or jobvl == jobvr == 'V'",
    "gesvd": "jobu + jobvt != 'OO'",
    "gesvdq": "m >= n and (jobu != 'R' or jobv in 'RN') and (jobv != 'R' or jobu in 'RN')",
    "gejsv": "m >= n and (jobv != 'J' or jobu in 'UF') and (jobu != 'W' or jobv == 'V')"
    " and (jobv != 'W' or jobu == 'U') and ('W' not in jobu + jobv or (jobt == 'T' and m == n))",
    "tgsja": "k + l <= min(m, n) and l <= p",
    "orcsd orcsd2by1": "max(p, q) < m",
    "orbdb bbcsd": "p < m and q <= min(p, m - p)",
    "lascl": "kl < m and ku < n and (type not in 'BQ' or (m == n and kl == ku))",
    "latms": "kl < m and ku < n and (pack in 'NZ' if sym == 'N' else m == n and kl == ku)",
    "gedmd gedmdq": "m >= n > 1 and (jobr == 'N' or jobz == 'V')",
}


def for_family(table: dict[str, Any], name: str) -> list[Any]:
    return [value for families, value in table.items() if name in families.split()]


def choices_of(routine: str) -> dict[str, Any]:
    choices = dict(CHOICES)
    for own in for_family(OWN_CHOICES, family(routine)):
        choices |= own
    if routine[0] in "cz" and family(routine) not in ("orbdb", "orcsd", "bbcsd"):
        choices |= dict.fromkeys(["trans", "transr", "trana", "tranb"], "NC")
    return {
        name: choices[name]
        for name, each in SIGNATURES[routine].parameters.items()
        if name in choices and (not each.is_pointer or name in ("equed", "kase"))
    }


def draws(routine: str, least: int, largest: int = 12) -> Iterator[dict[str, Any]]:
    """Scalar arguments, until each flag has had each value, and m has been on each side of n."""
    rng, choices = Random(f"{routine} {largest}"), choices_of(routine)
    demand = compile(" and ".join(["1", *for_family(DEMANDS, family(routine))]), routine, "eval")
    scalars = [
        each
        for name, each in SIGNATURES[routine].parameters.items()
        if (not each.is_pointer or name in ("ifst", "ilst")) and not name.startswith("ld")
    ]
    unseen = {(name, value) for name, values in choices.items() for value in values}
    unseen |= {("m - n", sign) for sign in (-1, 1) if {"m", "n"} <= {each.name for each in scalars}}
    for attempt in range(20_000):
        if least <= 0 and (not unseen or (attempt > 300 and all(n == "m - n" for n, _ in unseen))):
            return
        drawn: dict[str, Any] = {name: rng.choice(values) for name, values in choices.items()}
        sizes = rng.sample(range(2, largest + 1), largest - 1)
        for each in (each for each in scalars if each.name not in drawn):
            if each.name in FIXED or each.kind != "i":
                drawn[each.name] = FIXED.get(each.name, rng.uniform(0.5, 2))
            elif each.name in SMALL.split():
                drawn[each.name] = rng.randint(1, largest // 2)
            else:
                # A few routines have cases for a square matrix alone.
                is_square = family(routine) in ("lascl", "latms", "gejsv") and rng.random() < 0.3
                drawn[each.name] = sizes[-1] if is_square else sizes.pop()
        order = drawn.get("m" if drawn.get("side") == "L" else "n")
        seen = {*drawn.items(), ("m - n", np.sign(drawn.get("m", 0) - drawn.get("n", 0)))}
        if (least > 0 or seen & unseen) and eval(demand, drawn | {"order": order}):
            unseen -= seen
            least -= 1
            yield drawn
    raise AssertionError(f"{routine} found no valid call with {unseen}")


# How many diagonals below the main one these inputs have.
SUBDIAGONALS = {
    "trevc trexc trsen trsna": {"t": 0},
    "tgevc tgexc tgsen tgsna trsyl trsyl3 tgsyl": dict.fromkeys("spabde", 0),
    "hgeqz hsein": {"h": 1, "t": 0},
}


def unitary_block(routine: str, name: str, drawn: dict[str, Any]) -> Array:
    m, p, q = drawn["m"], drawn["p"], drawn["q"]
    whole = np.linalg.qr(random(routine[0], m, m))[0]
    block = np.hsplit(np.vsplit(whole, [p])[int(name[1]) - 1], [q])[int(name[2]) - 1]
    return block.T if drawn.get("trans") == "T" else block


def matrix(routine: str, name: str, drawn: dict[str, Any], shape: Shape, noise: Array) -> Array:
    """With a real diagonal that dominates, so that the problem is definite and well conditioned."""
    if name in ("x11", "x12", "x21", "x22"):
        return unitary_block(routine, name, drawn)
    order = max(shape.mask.shape)
    values = np.where(shape.diagonal, order * (2 + noise.real / 2), noise)
    for subdiagonals in for_family(SUBDIAGONALS, family(routine)):
        values = np.triu(values, -subdiagonals.get(name, order))
    # Two Sylvester operands need spectra that are far apart.
    return values * 4 if name == "b" and family(routine).startswith(("trsyl", "tgsyl")) else values


def numbers(routine: str, name: str, drawn: dict[str, Any], noise: Array) -> Any:
    """A vector that is long enough for any call."""
    counting = np.arange(1, len(noise) + 1)
    if name in ("d", "df"):
        return counting if family(routine) == "disna" else 24 + 4 * noise.real
    if name in ("scale", "lscale", "rscale", "w", "wr"):
        return counting
    if name in ("r", "c", "s", "theta", "phi", "sumsq", "stat", "tol"):
        return 1e-6 * counting if name == "tol" else 1.25 + noise.real / 4
    if name in ("t", "tb"):
        # The block sizes, which the factorization leaves in front.
        return np.r_[1, (99, 1) if family(routine) == "gemqr" else (1, 99), noise[3:]]
    if name == "tau":
        # The reflectors are not unitary, and must not make their product overflow.
        return noise / 50
    return 0 * noise if name == "wi" else noise


def integers(routine: str, name: str, drawn: dict[str, Any], length: int) -> Any:
    counting = np.arange(1, length + 1)
    if family(routine) in ("lapmr", "lapmt"):
        order = drawn["m" if family(routine) == "lapmr" else "n"]
        return counting % order + 1
    if family(routine) == "laswp":
        return counting * 5 % 17 + 1
    values = {"iseed": 2 * counting + 1, "select": counting % 3 == 0, "jpvt": 0, "iblock": 1}
    values |= {"isplit": drawn.get("n", 0), "isave": 1} | drawn
    return np.zeros(length, int) + values.get(name, counting)

//! Knows the BLAS and LAPACK libraries, and the calling convention of each.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ptr::NonNull;

use super::conventions::{Convention, Question};
use super::layers::{Follower, Layers};
use super::objects::Object;

const FAMILIES: &str = "blas cblas f77blas lapack lapacke tmglib openblas openblaso openblasp blis bliso blisp flame \
    flexiblas satlas tatlas armpl nvpl";
const WIDE_WORDS: &str = "64 ilp64 int64";
/// What else may follow a family's name after an underscore. `liblapack_tools` is not a LAPACK.
const VARIANTS: &str = "lp64 blas lapack atlas intel gnu mp mt omp gomp openmp pthread pthreads threads seq serial";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|each| each == word)
}

/// What the file name of a library says about its callers.
pub fn by_name(file: &str, layers: Layers) -> Convention {
    if let Some(follower) = Follower::of_file(file) {
        return layers.convention(follower);
    }
    let stem = file.strip_prefix("lib").and_then(|rest| rest.split('.').next()).unwrap_or("");
    let name = stem.split('-').next().unwrap_or("");
    if let Some(part) = name.strip_prefix("mkl_") {
        return of_mkl_part(part);
    }
    let mut words = name.split('_');
    let first = words.next().unwrap_or("");
    let family = first.strip_suffix("64").unwrap_or(first);
    let is_variant = |word: &str| word.is_empty() || is_among(WIDE_WORDS, word) || is_among(VARIANTS, word);
    // OpenBLAS adds the name of a processor.
    if !is_among(FAMILIES, family) || !(family.starts_with("openblas") || words.clone().all(is_variant)) {
        return Convention::UNKNOWN;
    }
    // Such a library ends its symbols in `64_` too, and has no plain names.
    if name.ends_with("64_") || name.ends_with("64_p") || name.contains("64__") {
        return Convention::REFERENCE.without(Question::Wide);
    }
    let is_wide = family != first || stem.split(['_', '-']).any(|word| is_among(WIDE_WORDS, word));
    Convention::REFERENCE.with(Question::Wide, is_wide).with(Question::HiddenResult, words.any(|word| word == "intel"))
}

/// ScaLAPACK and BLACS have a width, and leave the rest to the interface library.
fn of_mkl_part(part: &str) -> Convention {
    let Some((kind, width @ ("lp64" | "ilp64"))) = part.rsplit_once('_') else { return Convention::UNKNOWN };
    let rest = match kind {
        "intel" => Convention::MKL,
        "gf" => Convention::MKL.with(Question::HiddenResult, false),
        _ => Convention::UNKNOWN,
    };
    rest.with(Question::Wide, width == "ilp64")
}

/// What a loaded library expects of its callers.
pub fn offered_by(library: &Object, layers: Layers) -> Convention {
    let by_names = by_name(library.soname(), layers).or(by_name(library.file_name(), layers));
    if library.is_tenon() { Convention::UNKNOWN } else { by_asking(library).or(by_names) }
}

/// Spack, Nix and AMD install 64-bit builds of OpenBLAS and BLIS under the usual names. Both tell their width.
pub fn by_asking(library: &Object) -> Convention {
    let is_ready = || !library.is_tenon() && !library.is_stand_in() && library.is_relocated();
    let function = |name| library.symbol(name).filter(|_| is_ready());
    let is_wide = if !library.defines("dgemm_") {
        None
    } else if let Some(config) = function("openblas_get_config") {
        // SAFETY: that is its signature in OpenBLAS's header, and it returns a C string.
        let text = unsafe { CStr::from_ptr(transmute::<NonNull<c_void>, extern "C" fn() -> *const c_char>(config)()) };
        Some(text.to_bytes().split(|&byte| byte == b' ').any(|word| word == b"USE64BITINT"))
    } else {
        function("bli_info_get_blas_int_type_size").map(|bits| {
            // SAFETY: it takes nothing, and returns an integer of at least this size.
            unsafe { transmute::<NonNull<c_void>, extern "C" fn() -> c_int>(bits)() == 64 }
        })
    };
    is_wide.map_or(Convention::UNKNOWN, |is_wide| Convention::UNKNOWN.with(Question::Wide, is_wide))
}

/// `tenon.f90` defines this variable when default integers have 64 bits. Our own definition makes the linker export
/// the program's.
#[unsafe(export_name = "tenon_default_integer_64")]
static FORTRAN_MODULE_MARK: c_int = 0;

/// What an object that includes Tenon's Fortran module was compiled for.
pub fn by_fortran_module(object: &Object) -> Convention {
    let is_marked = object.defines("tenon_default_integer_64") && !object.defines("tenon_judge_caller");
    if is_marked { Convention::UNKNOWN.with(Question::Wide, true) } else { Convention::UNKNOWN }
}

/// PyTorch has MKL inside. Other objects with a BLAS inside follow gfortran.
pub fn built_into(object: &Object) -> Convention {
    if !object.defines("zdotc_") || object.defines("tenon_judge_caller") {
        return Convention::UNKNOWN;
    }
    let is_other = ["openblas_get_config", "bli_init", "zdotcsub_"].iter().any(|mark| object.defines(mark))
        || object.needed().any(|file| file.starts_with("libgfortran"));
    if is_other { Convention::REFERENCE.without(Question::Wide) } else { Convention::MKL }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(file: &str, layer: &str) -> [Option<bool>; 2] {
        let convention = by_name(file, Layers([Convention::parse(layer).0; 2]));
        [Question::Wide, Question::HiddenResult].map(|question| convention.answer(question))
    }

    #[test]
    fn only_two_libraries_follow_the_layer() {
        for (file, layer, wide, hidden_result) in [
            ("libmkl_rt.so.2", "", false, true),
            ("libmkl_rt.so.2", "gnu, ILP64", true, false),
            ("libtenon.so.0", "", false, false),
            ("libtenon.so.0", "ILP64", true, false),
            ("libmkl_intel_lp64.so.2", "ILP64,GNU", false, true),
            ("libmkl_intel_ilp64.so.2", "", true, true),
            ("libmkl_gf_ilp64.so.2", "", true, false),
            ("libblas.so.3", "ILP64", false, false),
        ] {
            assert_eq!(answers(file, layer), [Some(wide), Some(hidden_result)], "{file}");
        }
    }

    #[test]
    fn every_spelling_of_a_width_is_read() {
        let narrow = "openblas openblasp-r0-01191904 openblas_haswellp-r0 blis-mt-3117697f flexiblas armpl_lp64_mp";
        let wide = "blas64 blas_64 cblas64 lapacke64 openblas64 openblas_64 openblaso64 openblas_ilp64 openblas-ilp64 \
            openblas64-pthread blis64 blisp64 blis-mt-ilp64 flexiblas64 flexiblas_64 armpl_int64_mp nvpl_blas_ilp64_seq";
        for (names, expected) in [
            (narrow, [Some(false), Some(false)]),
            (wide, [Some(true), Some(false)]),
            ("flexiblas64_intel", [Some(true), Some(true)]),
            ("mkl_scalapack_ilp64 mkl_blacs_openmpi_ilp64", [Some(true), None]),
            ("openblas64_ openblas64_p-r0-15028c96 openblas64__haswellp-r0 blas64_", [None, Some(false)]),
            ("m mkl_core mkl_cdft_core cublas lapack_tools blaspp nvpl_fftw scipy_openblas64_-56d6093b", [None, None]),
        ] {
            for name in names.split(' ') {
                assert_eq!(answers(&format!("lib{name}.so.0"), ""), expected, "{name}");
            }
        }
    }
}

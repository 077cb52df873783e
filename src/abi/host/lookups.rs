//! Our routine in place of one that a program fetches from another BLAS with `dlsym`. `loader/hooks.c` asks.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{NonNull, null_mut};

use super::conventions::Question;
use super::layers::Layers;
use super::libraries::offered_by;
use super::objects::find_object;

/// Fortran functions with a complex result. Libraries differ in where they put it, so these are not replaced.
const COMPLEX_FUNCTIONS: [&str; 4] = ["dotc", "dotu", "ladiv", "larnd"];

/// Gives our routine that is called exactly as the one at `address` is, or null.
///
/// # Safety
/// `name` is a terminated string.
#[unsafe(export_name = "tenon_shared_replacement")]
pub unsafe extern "C" fn replacement(address: usize, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller vouches for the string.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap_or("");
    let ours = |name: &str| find_object(|object| object.symbol(name).filter(|_| object.is_tenon()));
    let found = || {
        let [narrow, wide] = fixed_spellings(name)?.map(|name| ours(&name));
        let (narrow, wide, layers) = (narrow?, wide?, Layers::now());
        let library = find_object(|object| object.contains(address).then(|| offered_by(object, layers)))?;
        // Any library that we know answers this question.
        library.answer(Question::NameFirst)?;
        Some(if without_width(name).1 || library.answer(Question::Wide)? { wide } else { narrow })
    };
    found().map_or(null_mut(), NonNull::as_ptr)
}

/// The name without its suffixes, and whether they say that integers have 64 bits.
fn without_width(name: &str) -> (&str, bool) {
    let name = name.trim_end_matches('_');
    name.strip_suffix("64").map_or((name, false), |stem| (stem.trim_end_matches('_'), true))
}

/// The names of a routine that mean 32-bit and 64-bit integers whoever calls them.
fn fixed_spellings(name: &str) -> Option<[String; 2]> {
    let stem = without_width(name).0;
    if stem.starts_with("cblas_") || stem.starts_with("LAPACKE_") {
        return (!stem.ends_with("xerbla")).then(|| [format!("{stem}_32"), format!("{stem}_64")]);
    }
    let stem = stem.to_ascii_lowercase();
    let is_complex_function = stem.strip_prefix(['c', 'z']).is_some_and(|rest| COMPLEX_FUNCTIONS.contains(&rest));
    (!is_complex_function).then(|| [format!("{stem}_32_"), format!("{stem}_64_")])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_leads_to_the_fixed_ones() {
        for (names, wide) in [
            ("dgemm_ dgemm DGEMM dgemm_64_ DGEMM_64", Some("dgemm_64_")),
            ("cblas_zdotc_sub cblas_zdotc_sub64_ cblas_zdotc_sub_64", Some("cblas_zdotc_sub_64")),
            ("LAPACKE_dgetrf2 LAPACKE_dgetrf264_", Some("LAPACKE_dgetrf2_64")),
            ("zdotc_ CDOTU_64 zladiv_ cblas_xerbla", None),
        ] {
            for name in names.split(' ') {
                assert_eq!(fixed_spellings(name).as_ref().map(|names| names[1].as_str()), wide, "{name}");
            }
        }
    }
}

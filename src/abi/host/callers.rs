//! Judges what a caller means by a name such as `zdotc_`.
//!
//! Its integers may be 32 or 64 bits wide, and it may expect a complex result in registers or through a hidden first
//! argument. The stubs in `build/` ask once for each place that calls them. Usually all the loaded objects agree.
//! Otherwise [`call_sites`] finds the object that made the call, and [`Linkage`] its calling convention.

use std::ffi::{CStr, CString, c_char};
use std::sync::atomic::AtomicBool;

use super::conventions::{Convention, Question};
use super::layers::{self, Follower, Layers};
use super::linkage::{Doubt, Linkage};
use super::objects::{LOAD_HOOK, Object, find_object, with_objects};
use super::verdicts::{self, Call, Memory};
use super::{call_sites, libraries};
use crate::machine::log;

/// Overrides `MKL_INTERFACE_LAYER` with a code below four.
pub fn choose_layer(code: u8) {
    layers::choose(code);
    verdicts::forget();
}

/// The width that plain names have for the code at `address`, if it can be told.
#[cfg(feature = "full-lapack")]
pub fn width_at(address: usize) -> Option<super::Width> {
    let is_wide = answer_at(address, Question::Wide, "dgetrf_")?;
    Some(if is_wide { super::Width::Wide } else { super::Width::Narrow })
}

/// Whether the `cblas_xerbla` at `address` has MKL's signature, if it can be told.
pub fn takes_name_first(address: usize) -> Option<bool> {
    answer_at(address, Question::NameFirst, "cblas_dgemm")
}

fn answer_at(address: usize, question: Question, typical_routine: &str) -> Option<bool> {
    let agreed = Census::of_process(Memory::up_to_date(), 0).agreed.answer(question);
    agreed.or_else(|| inquire(question, &[typical_routine], |linkage| linkage.of(linkage.containing(address))).ok())
}

/// The verdict on a call that the stubs have none for: a bit for each [`Question`] that is answered with yes.
///
/// # Safety
/// `records` must be the table that `build/stubs.rs` describes, and `stub` four times an index into it.
#[unsafe(export_name = "tenon_judge_caller")]
unsafe extern "C" fn verdict(return_address: usize, stub: usize, records: *const u32) -> u8 {
    let (call, memory) = (Call { return_address, stub }, Memory::up_to_date());
    memory.verdict(call).unwrap_or_else(|| {
        // SAFETY: the caller's promise.
        let record = unsafe { CStr::from_ptr(records.cast::<c_char>().add(*records.byte_add(stub) as usize)) };
        let (questions, names) = record.to_str().unwrap_or_default().split_at(1);
        judge(call, questions.as_bytes()[0], names, memory)
    })
}

fn judge(call: Call, questions: u8, names: &str, memory: Memory) -> u8 {
    let census = Census::of_process(memory, call.return_address);
    // What comes in place of an object without the hook is likely to lack it too.
    let has_hook = |object: &Object| object.is_program || object.refers_to(LOAD_HOOK);
    let caller_has_hook = find_object(|object| object.contains(call.return_address).then(|| has_hook(object)));
    let (mut verdict, mut is_lasting) = (0, census.hears_of_loads && caller_has_hook != Some(false));
    for question in [Question::Wide, Question::HiddenResult].into_iter().filter(|&each| questions & each as u8 != 0) {
        let answer = census.agreed.answer(question).unwrap_or_else(|| {
            let names: Vec<_> = names.split(' ').collect();
            let finding = inquire(question, &names, |linkage| call_sites::trace(linkage, call.return_address));
            let finding = finding.unwrap_or_else(|objects| stop(call, names[0], question, objects));
            is_lasting &= finding.is_lasting;
            finding.answer
        });
        verdict |= if answer { question as u8 } else { 0 };
    }
    memory.keep_verdict(call, verdict, is_lasting);
    verdict
}

/// Runs `inquiry` on the loaded objects. Fails with the names of two that disagree.
fn inquire<R>(
    question: Question,
    names: &[&str],
    inquiry: impl Fn(&Linkage) -> Result<R, Doubt>,
) -> Result<R, [String; 2]> {
    let (layers, mut hidden_definition) = (Layers::now(), None);
    loop {
        match with_objects(|objects| inquiry(&Linkage { objects, layers, question, names, hidden_definition })) {
            Ok(result) => return Ok(result),
            Err(Doubt::Conflict(objects)) => return Err(objects),
            // Only the loader knows which objects are global. It may wait for a `dlopen`, so it is asked last.
            Err(Doubt::NeedsHiddenDefinition) => {
                let name = CString::new(names[0]).unwrap_or_default();
                // SAFETY: the name is a C string. `dlerror` drops the message of a failure, which is not the host's.
                let (definition, _) = unsafe { (libc::dlsym(libc::RTLD_NEXT, name.as_ptr()), libc::dlerror()) };
                hidden_definition = Some(definition.addr());
            }
        }
    }
}

fn stop(call: Call, routine: &str, question: Question, [no, yes]: [String; 2]) -> ! {
    let caller = find_object(|object| object.contains(call.return_address).then(|| object.title()));
    let (subject, [first, second]) = match question {
        Question::Wide => ("the integer width", ["LP64", "ILP64"]),
        _ => ("the kind of complex result", ["GNU", "INTEL"]),
    };
    log(format_args!(
        "error: cannot tell {subject} of a call of {routine} from {}: {no} uses {first}, and {yes} uses {second}. \
         Set TENON_INTERFACE to the one that is meant. If both are, compile those two with \
         -fno-optimize-sibling-calls and link each with its own BLAS.",
        caller.as_deref().unwrap_or("generated code"),
    ));
    std::process::exit(1)
}

/// What holds for every caller in the process. Taking it needs no memory from the heap, which may be exhausted.
#[derive(Clone, Copy)]
struct Census {
    agreed: Convention,
    /// False if the hook is taken, as it is in a program that is built for gprof.
    hears_of_loads: bool,
}

impl Census {
    fn of_process(memory: Memory, return_address: usize) -> Self {
        if let Some(summary) = memory.summary() {
            let [_, agreed, hears_of_loads, ..] = summary.to_le_bytes();
            return Self { agreed: Convention::from_bits(agreed), hears_of_loads: hears_of_loads != 0 };
        }
        let (census, is_final) = Self::take(Layers::now(), return_address);
        if is_final {
            let bytes = [1, census.agreed.to_bits(), census.hears_of_loads.into(), 0, 0, 0, 0, 0];
            memory.keep_summary(u64::from_le_bytes(bytes));
        }
        census
    }

    /// Also settles the caller's layer, and tells whether all the layers in use are settled.
    fn take(layers: Layers, return_address: usize) -> (Self, bool) {
        static WARNED: AtomicBool = AtomicBool::new(false);
        let (mut agreed, mut in_use) = (Convention::UNKNOWN, [None; 2]);
        let (mut hears_of_loads, mut is_before_us) = (true, true);
        find_object(|object| {
            // It needs libtenon, but calls it by no name.
            if object.soname().starts_with("libtenon_mkl.") {
                return None;
            }
            let linked = || object.needed().map(|file| libraries::by_name(file, layers));
            if object.is_program {
                // Code that names no BLAS calls as the program does, or else as `libtenon`'s callers do.
                agreed = linked().fold(Convention::UNKNOWN, Convention::or).or(layers.convention(Follower::Tenon));
            }
            let own = libraries::offered_by(object, layers).or(libraries::built_into(object));
            let voices = linked().chain([own, libraries::by_fortran_module(object)]);
            agreed = voices.fold(agreed, Convention::unless_contradicted_by);

            for follower in object.needed().filter_map(Follower::of_file) {
                in_use[follower as usize] = Some(follower);
                if object.contains(return_address) {
                    layers.settle(follower);
                }
            }
            if Follower::of_file(object.soname()) == Some(Follower::Mkl) {
                in_use[Follower::Mkl as usize] = Some(Follower::Mkl);
            }
            is_before_us &= !object.is_tenon();
            hears_of_loads &= !(is_before_us && object.defines(LOAD_HOOK) && !object.defines("tenon_judge_caller"));
            None::<()>
        });
        let agreed = Convention::of_variable("TENON_INTERFACE", &WARNED).or(agreed);
        (Self { agreed, hears_of_loads }, in_use.iter().flatten().all(|follower| follower.settled().is_some()))
    }
}

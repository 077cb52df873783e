//! Finds the object that made a call, in a process whose objects follow different calling conventions.
//!
//! The return address is not enough. A function's last call is often compiled to a jump, and then the address is that
//! of the function's own caller, which may be in another object.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(not(target_arch = "aarch64"), path = "x86_64.rs")]
mod instructions;

use super::linkage::{Doubt, Linkage, consensus};
use super::objects::{Import, LOAD_HOOK, Object};

/// Where a call instruction leads.
enum Target {
    /// To a function of the same object.
    Local,
    /// To the address that is stored here.
    Slot(usize),
}

pub struct Finding {
    pub answer: bool,
    /// Whether it stays true when other objects are unloaded.
    pub is_lasting: bool,
}

/// Answers `linkage`'s question for the call that will return to `return_address`.
pub fn trace(linkage: &Linkage, return_address: usize) -> Result<Finding, Doubt> {
    let lasting = |object| Ok(Finding { answer: linkage.of(Some(object))?, is_lasting: true });
    let mut origin = linkage.containing(return_address);
    let mut is_local_call = false;
    if let Some(caller) = origin {
        if is_part_of_mkl(caller) {
            return lasting(caller);
        }
        let target = instructions::call_before(caller, return_address);
        let callee = match target {
            Some(Target::Local) => Some(caller),
            Some(Target::Slot(slot)) => match caller.imports().find(|import| import.slot == slot) {
                Some(import) if import.is_any_of(linkage.names) => return lasting(caller),
                Some(import) if import.is_constant => linkage.containing(import.value()),
                _ => None,
            },
            None => None,
        };
        if let Some(callee) = callee.filter(|callee| jumps_to(callee, linkage.names)) {
            return lasting(callee);
        }
        (origin, is_local_call) = (callee.or(origin), matches!(target, Some(Target::Local)));
    }

    // The call went through a pointer: to the routine itself, or to some function that jumps to it.
    let may_reach = |import: Import| import.is_any_of(linkage.names) && (import.gives_address || is_local_call);
    let holder = origin.filter(|origin| origin.imports().any(may_reach));
    let own = holder.map(|holder| linkage.of(Some(holder))).transpose()?;
    let mut voices: Vec<_> = holder.into_iter().map(|holder| (holder, Ok(own))).collect();
    let importers = linkage.objects.iter().filter(|object| imports_from_us(object, linkage.names));
    for object in importers.filter(|object| is_part_of_mkl(object) || !linkage.is_replaced(object)) {
        let answer = linkage.of(Some(object)).map(Some);
        if !answer.as_ref().is_ok_and(|answer| *answer == own) && jumps_to(object, linkage.names) {
            voices.push((object, answer));
        }
    }
    let answer = consensus(voices)?.map_or_else(|| linkage.of(origin), Ok)?;
    Ok(Finding { answer, is_lasting: holder.is_some() })
}

/// MKL's code is never read: its file names say enough.
fn is_part_of_mkl(object: &Object) -> bool {
    object.soname().starts_with("libmkl_")
}

/// An object that found no load hook does not have us in its scope.
fn imports_from_us(object: &Object, names: &[&str]) -> bool {
    object.imports().any(|import| import.is_any_of(names))
        && !object.imports().any(|import| import.is_any_of(&[LOAD_HOOK]) && import.value() == 0)
}

fn jumps_to(object: &Object, names: &[&str]) -> bool {
    let mut imports = object.imports().filter(|import| import.is_any_of(names));
    imports.any(|import| is_part_of_mkl(object) || instructions::jumps_to(object, &import))
}

/// Reads a call of the code at `address`, which may be an entry of the procedure linkage table.
fn target_at(object: &Object, address: usize) -> Option<Target> {
    let code = object.code_from(address)?;
    Some(instructions::slot_of_entry(code).map_or(Target::Local, Target::Slot))
}

fn is_entry_of(import: &Import, object: &Object, address: usize) -> bool {
    matches!(target_at(object, address), Some(Target::Slot(slot)) if slot == import.slot)
}

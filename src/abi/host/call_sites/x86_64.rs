//! The calls and jumps by which x86-64 code reaches an imported function.

use super::{Import, Object, Target, is_entry_of, target_at};

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const CALL_THROUGH_SLOT: [u8; 2] = [0xff, 0x15];
const JUMP_THROUGH_SLOT: [u8; 2] = [0xff, 0x25];
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
const BND: [u8; 1] = [0xf2];
/// The linker mold starts an entry by loading its number.
const LOAD_R11D: [u8; 2] = [0x41, 0xbb];

/// The address that an instruction means by the displacement with which it ends.
fn destination(displacement: &[u8]) -> Option<usize> {
    let offset = i32::from_le_bytes(*displacement.first_chunk()?);
    Some((displacement.as_ptr().addr() + 4).wrapping_add_signed(offset as isize))
}

/// None for a call through a register.
pub fn call_before(object: &Object, return_address: usize) -> Option<Target> {
    match object.code_from(return_address.checked_sub(6)?)? {
        [_, CALL, rest @ ..] => target_at(object, destination(rest)?),
        code => destination(code.strip_prefix(&CALL_THROUGH_SLOT)?).map(Target::Slot),
    }
}

/// The slot that `code` jumps through, if that is all that it does.
pub fn slot_of_entry(code: &[u8]) -> Option<usize> {
    let code = code.strip_prefix(&ENDBR64).unwrap_or(code);
    let code = code.strip_prefix(&LOAD_R11D).and_then(|rest| rest.get(4..)).unwrap_or(code);
    destination(code.strip_prefix(&BND).unwrap_or(code).strip_prefix(&JUMP_THROUGH_SLOT)?)
}

/// Whether any function of `object` may end in a jump to `import`.
pub fn jumps_to(object: &Object, import: &Import) -> bool {
    let is_jump = |bytes: &[u8]| match bytes {
        // The second is a conditional jump.
        [_, JUMP, rest @ ..] | [0x0f, 0x80..=0x8f, rest @ ..] => {
            destination(rest).is_some_and(|address| is_entry_of(import, object, address))
        }
        _ => import.gives_address && bytes.strip_prefix(&JUMP_THROUGH_SLOT).and_then(destination) == Some(import.slot),
    };
    object.code().any(|code| code.windows(6).any(is_jump))
}

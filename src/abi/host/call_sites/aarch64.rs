//! The calls and jumps by which aarch64 code reaches an imported function.

use super::{Import, Object, Target, is_entry_of, target_at};

/// The top six bits of `bl` and of `b`.
const CALL: u32 = 0b100101;
const JUMP: u32 = 0b000101;
const BTI_C: [u8; 4] = 0xd503_245f_u32.to_le_bytes();

fn word(code: &[u8]) -> Option<u32> {
    code.first_chunk().copied().map(u32::from_le_bytes)
}

/// Where `code` branches to, if it starts with a branch of this kind.
fn destination(code: &[u8], kind: u32) -> Option<usize> {
    let branch = word(code).filter(|word| word >> 26 == kind)?;
    Some(code.as_ptr().addr().wrapping_add_signed(((branch << 6) as i32 >> 4) as isize))
}

/// None for a call through a register.
pub fn call_before(object: &Object, return_address: usize) -> Option<Target> {
    target_at(object, destination(object.code_from(return_address.checked_sub(4)?)?, CALL)?)
}

/// The slot of an entry of the procedure linkage table, which starts `adrp x16, PAGE; ldr x17, [x16, OFFSET]`.
pub fn slot_of_entry(code: &[u8]) -> Option<usize> {
    let code = code.strip_prefix(&BTI_C).unwrap_or(code);
    let adrp = word(code).filter(|word| word & 0x9f00_001f == 0x9000_0010)?;
    let ldr = word(code.get(4..)?).filter(|word| word & 0xffc0_03ff == 0xf940_0211)?;
    let pages = ((adrp << 8) as i32 >> 13 << 2) as isize | (adrp >> 29 & 3) as isize;
    Some((code.as_ptr().addr() & !0xfff).wrapping_add_signed(pages << 12) + 8 * (ldr >> 10 & 0xfff) as usize)
}

/// Whether any function of `object` may end in a jump to `import`. With the address in a register, any may.
pub fn jumps_to(object: &Object, import: &Import) -> bool {
    let is_jump = |bytes| destination(bytes, JUMP).is_some_and(|address| is_entry_of(import, object, address));
    import.gives_address || object.code().any(|code| code.chunks_exact(4).any(is_jump))
}

//! Arrays whose element type is chosen at run time.

use num_complex::Complex64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Single,
    Double,
    Complex,
    DoubleComplex,
}

impl Precision {
    pub const ALL: [Self; 4] = [Self::Single, Self::Double, Self::Complex, Self::DoubleComplex];

    pub fn letter(self) -> char {
        ['s', 'd', 'c', 'z'][self as usize]
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::Complex | Self::DoubleComplex)
    }

    pub fn is_single(self) -> bool {
        matches!(self, Self::Single | Self::Complex)
    }

    pub fn real(self) -> Self {
        if self.is_single() { Self::Single } else { Self::Double }
    }

    pub fn bytes(self) -> usize {
        [4, 8, 8, 16][self as usize]
    }

    pub fn epsilon(self) -> f64 {
        if self.is_single() { f32::EPSILON.into() } else { f64::EPSILON }
    }
}

/// Starts on a cache line, so that no library is luckier with alignment than another.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

#[derive(Clone)]
pub struct Buffer {
    precision: Precision,
    lines: Vec<CacheLine>,
}

impl Buffer {
    pub fn zeroed(precision: Precision, length: usize) -> Self {
        let lines = (length * precision.bytes()).div_ceil(size_of::<CacheLine>());
        Self { precision, lines: vec![CacheLine([0; 64]); lines] }
    }

    pub fn get(&self, index: usize) -> Complex64 {
        let real = |index: usize| match self.precision.is_single() {
            true => bytemuck::cast_slice::<_, f32>(&self.lines)[index].into(),
            false => bytemuck::cast_slice::<_, f64>(&self.lines)[index],
        };
        match self.precision.is_complex() {
            true => Complex64::new(real(2 * index), real(2 * index + 1)),
            false => real(index).into(),
        }
    }

    /// Rounds to the buffer's precision; a real buffer drops the imaginary part.
    pub fn set(&mut self, index: usize, value: Complex64) {
        let parts = if self.precision.is_complex() { 2 } else { 1 };
        for (at, part) in (parts * index..).zip([value.re, value.im]).take(parts) {
            match self.precision.is_single() {
                true => bytemuck::cast_slice_mut(&mut self.lines)[at] = part as f32,
                false => bytemuck::cast_slice_mut(&mut self.lines)[at] = part,
            }
        }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.lines)
    }

    pub fn address(&mut self) -> *mut u8 {
        self.lines.as_mut_ptr().cast()
    }
}

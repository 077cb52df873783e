//! The settings of a DFTI descriptor, and the problem that they describe.

use std::ffi::c_int;

use tenon_fft::{Axis, Kind, Packing, Problem, RealKind};

use super::dense_strides;
use crate::constants::*;
use crate::{Result, require};

const INCONSISTENT: c_int = DFTI_INCONSISTENT_CONFIGURATION;

/// Each parameter that is a choice, with its values. The first is the default.
const CHOICES: [(c_int, &[c_int]); 9] = [
    (DFTI_COMPLEX_STORAGE, &[DFTI_COMPLEX_COMPLEX, DFTI_REAL_REAL]),
    (DFTI_REAL_STORAGE, &[DFTI_REAL_REAL]),
    (DFTI_CONJUGATE_EVEN_STORAGE, &[DFTI_COMPLEX_COMPLEX, DFTI_COMPLEX_REAL]),
    (DFTI_PACKED_FORMAT, &[DFTI_CCE_FORMAT, DFTI_CCS_FORMAT, DFTI_PACK_FORMAT, DFTI_PERM_FORMAT]),
    (DFTI_PLACEMENT, &[DFTI_INPLACE, DFTI_NOT_INPLACE]),
    (DFTI_TRANSPOSE, &[DFTI_NONE]),
    // These three only permit something, and we never make use of that.
    (DFTI_WORKSPACE, &[DFTI_ALLOW, DFTI_AVOID]),
    (DFTI_ORDERING, &[DFTI_ORDERED, DFTI_BACKWARD_SCRAMBLED]),
    (DFTI_DESTROY_INPUT, &[DFTI_AVOID, DFTI_ALLOW]),
];

/// Pairs are for the input and the output of a forward call.
#[derive(Clone)]
pub struct Configuration {
    pub precision: c_int,
    pub domain: c_int,
    pub lengths: Vec<isize>,
    /// As in Fortran: the first axis is the quickest, and the one that a real transform halves.
    is_by_columns: bool,
    /// Each begins with an offset.
    pub strides: [Vec<isize>; 2],
    pub distances: [isize; 2],
    /// For the strides and the distances: whether they were given for the two domains, and so swap in a backward call.
    pub are_by_domain: [bool; 2],
    pub count: isize,
    /// Forward and backward.
    pub scales: [f64; 2],
    pub thread_limit: isize,
    pub user_threads: isize,
    pub name: Vec<u8>,
    choices: [c_int; CHOICES.len()],
}

/// Where the real and imaginary parts begin: in which of the call's arrays, and after how many real numbers.
pub type Places = [[(usize, isize); 2]; 2];

impl Configuration {
    pub fn new(precision: c_int, domain: c_int, lengths: Vec<isize>, is_by_columns: bool) -> Result<Self> {
        let is_known = matches!(precision, DFTI_SINGLE | DFTI_DOUBLE) && matches!(domain, DFTI_REAL | DFTI_COMPLEX);
        require(is_known && lengths.iter().all(|&len| len > 0), DFTI_INVALID_CONFIGURATION)?;
        let turned = |mut list: Vec<isize>| {
            if is_by_columns {
                list.reverse();
            }
            list
        };
        let strides = [vec![0], turned(dense_strides(&turned(lengths.clone()), 1))].concat();
        Ok(Self {
            precision,
            domain,
            lengths,
            is_by_columns,
            strides: [strides.clone(), strides],
            distances: [0; 2],
            are_by_domain: [false; 2],
            count: 1,
            scales: [1.0; 2],
            thread_limit: 0,
            user_threads: 1,
            name: Vec::new(),
            choices: CHOICES.map(|(_, values)| values[0]),
        })
    }

    pub fn choice(&self, parameter: c_int) -> Option<c_int> {
        CHOICES.iter().position(|&(each, _)| each == parameter).map(|at| self.choices[at])
    }

    pub fn choose(&mut self, parameter: c_int, value: c_int) -> Result {
        let at = CHOICES
            .iter()
            .position(|&(each, values)| each == parameter && values.contains(&value))
            .ok_or(INCONSISTENT)?;
        let is_packed = matches!(value, DFTI_COMPLEX_REAL | DFTI_CCS_FORMAT | DFTI_PACK_FORMAT | DFTI_PERM_FORMAT);
        require(!is_packed || self.lengths.len() == 1, INCONSISTENT)?;
        self.choices[at] = value;
        Ok(())
    }

    fn has(&self, parameter: c_int, value: c_int) -> bool {
        self.choice(parameter) == Some(value)
    }

    fn is_split(&self) -> bool {
        self.domain == DFTI_COMPLEX && self.has(DFTI_COMPLEX_STORAGE, DFTI_REAL_REAL)
    }

    fn is_in_place(&self) -> bool {
        self.has(DFTI_PLACEMENT, DFTI_INPLACE)
    }

    /// How many arrays a call passes.
    pub fn arrays(&self) -> usize {
        (1 + usize::from(self.is_split())) * (2 - usize::from(self.is_in_place()))
    }

    /// Whose strides and distance a side has. A complex transform in place has only one layout.
    fn layout(&self, side: usize) -> usize {
        if self.domain == DFTI_COMPLEX && self.is_in_place() { 0 } else { side }
    }

    pub fn check(&self) -> Result {
        let (rank, [input, output]) = (self.lengths.len(), [0, 1].map(|side| &self.strides[self.layout(side)][1..]));
        let long = || (0..rank).filter(|&axis| self.lengths[axis] > 1);
        require(self.count == 1 || (0..2).all(|side| self.distances[self.layout(side)] != 0), INCONSISTENT)?;
        require(long().all(|axis| output[axis] != 0), INCONSISTENT)?;
        if self.domain == DFTI_REAL {
            let is_complex = self.has(DFTI_CONJUGATE_EVEN_STORAGE, DFTI_COMPLEX_COMPLEX);
            require(is_complex == self.has(DFTI_PACKED_FORMAT, DFTI_CCE_FORMAT), INCONSISTENT)?;
            // In place, each real row must begin where its complex one does.
            let mut outer = long().filter(|&axis| axis != if self.is_by_columns { 0 } else { rank - 1 });
            let is_padded = outer.all(|axis| input[axis] / 2 == output[axis] || output[axis] / 2 == input[axis]);
            require(is_padded || !self.is_in_place(), INCONSISTENT)?;
        }
        Ok(())
    }

    pub fn problem(&self, is_backward: bool) -> (Problem, Places) {
        let format = self.choice(DFTI_PACKED_FORMAT);
        let packing = if format == Some(DFTI_PACK_FORMAT) { Packing::Pack } else { Packing::Perm };
        let kind = match (self.domain, format, is_backward) {
            (DFTI_COMPLEX, _, false) => Kind::Forward,
            (DFTI_COMPLEX, _, true) => Kind::Backward,
            (_, Some(DFTI_CCE_FORMAT | DFTI_CCS_FORMAT), false) => Kind::RealToComplex,
            (_, Some(DFTI_CCE_FORMAT | DFTI_CCS_FORMAT), true) => Kind::ComplexToReal,
            (_, _, false) => Kind::RealToReal(vec![RealKind::Packing(packing)]),
            (_, _, true) => Kind::RealToReal(vec![RealKind::Unpacking(packing)]),
        };
        let is_spectrum = |side: usize| self.domain == DFTI_REAL && (side == 0) == is_backward;
        // CCS is a complex vector, whose strides count real numbers.
        let is_ccs = |side: usize| is_spectrum(side) && format == Some(DFTI_CCS_FORMAT);
        let unit = |side: usize| match self.domain {
            DFTI_COMPLEX if !self.is_split() => 2,
            _ if is_spectrum(side) && format == Some(DFTI_CCE_FORMAT) => 2,
            _ => 1,
        };
        let given = |kind: usize, side: usize| self.layout(side ^ usize::from(is_backward && self.are_by_domain[kind]));
        let stride = |side: usize, place: usize| self.strides[given(0, side)][place].saturating_mul(unit(side));
        let axis = |axis: usize| Axis {
            len: self.lengths[axis] as usize,
            strides: [0, 1].map(|side| stride(side, axis + 1) << u8::from(is_ccs(side))),
        };
        let mut axes: Vec<_> = (0..self.lengths.len()).map(axis).collect();
        if self.is_by_columns {
            axes.reverse();
        }
        let distances = [0, 1].map(|side| self.distances[given(1, side)].saturating_mul(unit(side)));
        let places = [0, 1].map(|side| {
            let (array, offset) = (if self.is_in_place() { 0 } else { side * self.arrays() / 2 }, stride(side, 0));
            let gap = if is_ccs(side) { stride(side, 1) } else { 1 };
            [(array, offset), if self.is_split() { (array + 1, offset) } else { (array, offset + gap) }]
        });
        let (batch, scale) =
            (vec![Axis { len: self.count as usize, strides: distances }], self.scales[usize::from(is_backward)]);
        (Problem { kind, axes, batch, scale, is_in_place: self.is_in_place() }, places)
    }
}

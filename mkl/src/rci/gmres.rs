//! Flexible GMRES.

use super::*;

const TESTS_NORM: usize = 11;
/// Whether `dfgmres_get` writes to x, or above zero to b, or below zero to neither.
const DESTINATION: usize = 12;
/// The iterations since the last restart.
const INNER: usize = 13;
const RESTART: usize = 14;
/// Where in `tmp` a request's vector and its image begin, from 1.
const PLACES: [usize; 2] = [21, 22];
const NORM: usize = 6;
const LEAST_NORM: usize = 7;
const CHECK_NORM: isize = 4;
const BREAKDOWN: isize = -10;
const ENDLESS: isize = -11;

const START: isize = 0;
const HAS_FIRST_PRODUCT: isize = 1;
const HAS_PRECONDITIONED: isize = 2;
const HAS_PRODUCT: isize = 3;
const IS_NORM_CHECKED: isize = 4;
const IS_TESTED: isize = 5;

/// The parts of `tmp`.
struct Work<'a> {
    n: usize,
    restart: usize,
    /// The orthonormal basis, and after it the preconditioned one.
    vectors: &'a mut [f64],
    /// The Hessenberg matrix after its rotations, packed by columns.
    triangle: &'a mut [f64],
    rotations: &'a mut [f64],
    rotated_residual: &'a mut [f64],
}

impl Work<'_> {
    /// # Safety
    /// `tmp` must have the size that the manual gives.
    unsafe fn new(n: usize, settings: &Settings, tmp: *mut f64) -> Self {
        let restart = settings.get(RESTART).max(1) as usize;
        // SAFETY: the caller's promise.
        let mut rest = unsafe { slice_mut(tmp, (2 * restart + 1) * n + restart * (restart + 9) / 2 + 1) };
        let lens = [(2 * restart + 1) * n, restart * (restart + 1) / 2, 2 * restart, restart + 1];
        let [vectors, triangle, rotations, rotated_residual] =
            lens.map(|len| rest.split_off_mut(..len).expect("they fit"));
        Self { n, restart, vectors, triangle, rotations, rotated_residual }
    }

    /// The vector that A multiplies in this iteration.
    fn direction(&self, settings: &Settings, inner: usize) -> usize {
        if settings.is(IS_PRECONDITIONED) { self.restart + 1 + inner } else { inner }
    }

    fn ask(&mut self, settings: &mut Settings, request: isize, [from, to]: [usize; 2], stage: isize) -> isize {
        PLACES
            .into_iter()
            .zip([from, to])
            .for_each(|(entry, vector)| settings.set(entry, (vector * self.n + 1) as isize));
        // Some callers add their product to what is there.
        self.vectors[to * self.n..][..self.n].fill(0.0);
        settings.ask(request, stage)
    }

    /// Orthogonalises the new vector, and rotates its column. Gives the residual.
    fn extend(&mut self, settings: &mut Settings, inner: usize) -> f64 {
        let (basis, new) = self.vectors[..(inner + 2) * self.n].split_at_mut((inner + 1) * self.n);
        let column = &mut self.triangle[inner * (inner + 1) / 2..][..=inner];
        for (entry, vector) in column.iter_mut().zip(basis.chunks(self.n)) {
            *entry = dot(vector, new);
            combine(new, 1.0, -*entry, vector);
        }
        let norm = dot(new, new).sqrt();
        new.iter_mut().filter(|_| norm > 0.0).for_each(|element| *element /= norm);
        settings.reals[NORM] = norm;
        let rotations = self.rotations.as_chunks_mut::<2>().0;
        for (row, [cos, sin]) in rotations[..inner].iter().enumerate() {
            (column[row], column[row + 1]) =
                (cos * column[row] + sin * column[row + 1], cos * column[row + 1] - sin * column[row]);
        }
        let (length, residual) = (column[inner].hypot(norm), self.rotated_residual[inner]);
        let [cos, sin] = [column[inner] / length, norm / length];
        (rotations[inner], column[inner]) = ([cos, sin], length);
        self.rotated_residual[inner..][..2].copy_from_slice(&[cos * residual, -sin * residual]);
        (sin * residual).abs()
    }

    /// Adds the correction that the iterations since the restart have found.
    fn correct(&self, settings: &Settings, x: &mut [f64]) {
        let mut weights = self.rotated_residual[..(settings.get(INNER) as usize).min(self.restart)].to_vec();
        for inner in (0..weights.len()).rev() {
            let column = &self.triangle[inner * (inner + 1) / 2..][..=inner];
            let weight = weights[inner] / column[inner];
            weights.iter_mut().zip(column).for_each(|(earlier, entry)| *earlier -= weight * entry);
            combine(x, 1.0, weight, &self.vectors[self.direction(settings, inner) * self.n..][..self.n]);
        }
    }

    fn advance(&mut self, settings: &mut Settings, x: &mut [f64], b: &[f64]) -> isize {
        let (n, mut stage) = (self.n, settings.get(STAGE));
        loop {
            let inner = (settings.get(INNER) as usize).min(self.restart);
            stage = match stage {
                START => {
                    self.correct(settings, x);
                    settings.set(INNER, 0);
                    self.vectors[n..2 * n].copy_from_slice(x);
                    return self.ask(settings, MULTIPLY, [1, 0], HAS_FIRST_PRODUCT);
                }
                HAS_FIRST_PRODUCT => {
                    let first = &mut self.vectors[..n];
                    combine(first, -1.0, 1.0, b);
                    let norm = dot(first, first).sqrt();
                    first.iter_mut().filter(|_| norm > 0.0).for_each(|element| *element /= norm);
                    (self.rotated_residual[0], settings.reals[RESIDUAL]) = (norm, norm);
                    if !settings.is(ITERATIONS) {
                        settings.begin(norm);
                    }
                    IS_TESTED
                }
                HAS_PRECONDITIONED => {
                    return self.ask(settings, MULTIPLY, [self.direction(settings, inner), inner + 1], HAS_PRODUCT);
                }
                HAS_PRODUCT => {
                    let residual = self.extend(settings, inner);
                    if !residual.is_finite() {
                        return settings.ask(BREAKDOWN, START);
                    }
                    settings.count_iteration(residual);
                    settings.set(INNER, inner as isize + 1);
                    if !settings.is(TESTS_NORM) {
                        return settings.ask(CHECK_NORM, IS_NORM_CHECKED);
                    } else if settings.reals[NORM] <= settings.reals[LEAST_NORM] {
                        return settings.ask(DONE, START);
                    }
                    IS_NORM_CHECKED
                }
                IS_NORM_CHECKED if settings.verdict().is_none() && settings.is(ASKS_CALLER) => {
                    return settings.ask(TEST, IS_TESTED);
                }
                _ => match settings.verdict() {
                    Some(last) => return settings.ask(last, IS_TESTED),
                    None if inner == self.restart => START,
                    None if settings.is(IS_PRECONDITIONED) => {
                        return self.ask(
                            settings,
                            PRECONDITION,
                            [inner, self.direction(settings, inner)],
                            HAS_PRECONDITIONED,
                        );
                    }
                    None => HAS_PRECONDITIONED,
                },
            };
        }
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn initialise_gmres(n: isize, request: Ints, ipar: Ints, dpar: *mut f64) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut settings = Settings::new(ipar, dpar);
        request.set(0, settings.initialise(n));
        settings.set(RESTART, n.min(150));
        settings.reals[LEAST_NORM] = 1e-12;
    }
}

/// Gives the next request.
///
/// # Safety
/// The caller's promise.
pub unsafe fn gmres(n: isize, x: *mut f64, b: *mut f64, mut settings: Settings, tmp: *mut f64) -> isize {
    if n <= 0 || !settings.can_stop() {
        return if n <= 0 { BAD_SIZE } else { ENDLESS };
    }
    // SAFETY: the caller's promise.
    unsafe {
        Work::new(n as usize, &settings, tmp).advance(&mut settings, slice_mut(x, n as usize), slice_mut(b, n as usize))
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn gmres_solution(n: isize, x: *mut f64, b: *mut f64, mut settings: Settings, tmp: *mut f64) -> isize {
    let Ok(n @ 1..) = usize::try_from(n) else { return BAD_SIZE };
    // SAFETY: the caller's promise.
    let (work, x, b) = unsafe { (Work::new(n, &settings, tmp), slice_mut(x, n), slice_mut(b, n)) };
    if settings.get(DESTINATION) > 0 {
        b.copy_from_slice(x);
        work.correct(&settings, b);
    } else if settings.get(DESTINATION) == 0 {
        work.correct(&settings, x);
        settings.set(INNER, 0);
        settings.set(STAGE, START);
    }
    DONE
}

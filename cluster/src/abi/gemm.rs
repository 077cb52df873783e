//! The product across clusters.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use tenon::matrix::{C32, C64, Precision};

use super::{Group, array, array_mut, given, natural, status, string};
use crate::error::{Error, Result};
use crate::gemm::{self, DEFAULT_BLOCK, Operand, Options, Product};
use crate::link::Settings;

#[repr(C)]
struct COptions {
    block: i64,
    address: *const c_char,
    credentials: *const c_char,
    wait_for: i64,
    standby: i64,
    packet_bytes: i64,
    buffer_bytes: i64,
    silence_seconds: f64,
    patience_seconds: f64,
}

#[repr(C)]
struct CReport {
    seconds: f64,
    tiles: i64,
    remote_tiles: i64,
    reconnections: i64,
    clusters_joined: i64,
    clusters_lost: i64,
}

fn unless_zero<T: Default + PartialEq>(value: T, default: T) -> T {
    if value == T::default() { default } else { value }
}

/// # Safety
/// The strings in the options must be null or valid.
unsafe fn decode(options: Option<&COptions>) -> Result<Options> {
    let link = Settings::DEFAULT;
    let Some(options) = options else {
        return Ok(Options {
            block: DEFAULT_BLOCK,
            address: None,
            credentials: None,
            wait_for: 0,
            standby: false,
            link,
        });
    };
    // SAFETY: by the contract above.
    let [address, credentials] = [options.address, options.credentials].map(|text| unsafe { string(text) });
    Ok(Options {
        block: unless_zero(natural("block", options.block)?, DEFAULT_BLOCK),
        address: address.map(CStr::to_string_lossy).map(Into::into),
        credentials: credentials.map(|path| OsStr::from_bytes(path.to_bytes()).into()),
        wait_for: natural("wait_for", options.wait_for)?,
        standby: options.standby != 0,
        link: Settings {
            packet_bytes: unless_zero(natural("packet_bytes", options.packet_bytes)?, link.packet_bytes),
            buffer_bytes: unless_zero(natural("buffer_bytes", options.buffer_bytes)?, link.buffer_bytes),
            silence_seconds: unless_zero(options.silence_seconds, link.silence_seconds),
            patience_seconds: unless_zero(options.patience_seconds, link.patience_seconds),
        },
    })
}

/// The arguments of a product, which only rank 0 reads.
struct Call {
    precision: Precision,
    flags: [c_char; 2],
    shape: [i64; 3],
    scalars: [Option<C64>; 2],
    /// A, B and C, with their leading dimensions.
    matrices: [(*mut u8, i64); 3],
}

impl Call {
    /// # Safety
    /// The matrices must be as the other arguments say, and outlive the product.
    unsafe fn product<'a>(&self) -> Result<Product<'a>> {
        let flags = self.flags.map(|flag| flag.to_ne_bytes()[0].to_ascii_uppercase());
        if !flags.iter().all(|flag| b"NTC".contains(flag)) {
            return Err(Error::argument("transa and transb must be N, T or C"));
        }
        let [m, n, k] = self.shape;
        let [m, n, k] = [natural("m", m)?, natural("n", n)?, natural("k", k)?];
        let [alpha, beta] = [given("alpha", self.scalars[0])?, given("beta", self.scalars[1])?];
        let place = |matrix: usize, name: &str, [rows, cols]: [usize; 2]| -> Result<_> {
            let (rows, cols) =
                if flags.get(matrix).is_none_or(|&flag| flag == b'N') { (rows, cols) } else { (cols, rows) };
            let (data, leading) = self.matrices[matrix];
            let is_used = m > 0 && n > 0 && (matrix == 2 || (k > 0 && alpha != C64::ZERO));
            let stride = usize::try_from(leading).ok().filter(|&stride| stride >= rows.max(1));
            let stride = stride.ok_or_else(|| {
                Error::argument(format_args!("ld{name} is {leading}, and must be at least {}", rows.max(1)))
            })?;
            let elements = if is_used { (cols - 1) as u128 * stride as u128 + rows as u128 } else { 0 };
            let bytes = isize::try_from(elements.saturating_mul(self.precision.bytes() as u128));
            let bytes = bytes.map_err(|_| Error::argument(format_args!("{name} is larger than memory")))?;
            Ok((data, bytes as usize, stride))
        };
        let (a, b, c) = (place(0, "a", [m, k])?, place(1, "b", [k, n])?, place(2, "c", [m, n])?);
        // SAFETY: by the contract above.
        let (a_bytes, b_bytes, c_bytes) =
            unsafe { (array("a", a.0, a.1)?, array("b", b.0, b.1)?, array_mut("c", c.0, c.1)?) };
        let factors = [Operand { bytes: a_bytes, col_stride: a.2 }, Operand { bytes: b_bytes, col_stride: b.2 }];
        let c = Operand { bytes: c_bytes, col_stride: c.2 };
        Ok(Product { precision: self.precision, shape: [m, n, k], flags, factors, c, alpha, beta })
    }

    /// # Safety
    /// As for [`Self::product`] and [`decode`].
    unsafe fn run(&self, group: Option<&Group>, options: Option<&COptions>, out: Option<&mut CReport>) -> Result<()> {
        // SAFETY: by the contract above.
        let report = gemm::with_workers(given("group", group)?, |pool| unsafe {
            gemm::lead(pool, self.product()?, &decode(options)?)
        })?;
        if let (Some(gemm::Report { seconds, tiles, clusters, .. }), Some(out)) = (report, out) {
            *out = CReport {
                seconds,
                tiles: tiles as i64,
                remote_tiles: clusters.iter().map(|cluster| cluster.tiles as i64).sum(),
                reconnections: clusters.iter().map(|cluster| cluster.reconnections as i64).sum(),
                clusters_joined: clusters.len() as i64,
                clusters_lost: clusters.iter().map(|cluster| i64::from(cluster.lost)).sum(),
            };
        }
        Ok(())
    }
}

macro_rules! gemm {
    ($($name:ident, $precision:ident, $scalar:ty, $widen:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            group: Option<&Group>, transa: c_char, transb: c_char, m: i64, n: i64, k: i64,
            alpha: $scalar, a: *mut u8, lda: i64, b: *mut u8, ldb: i64, beta: $scalar, c: *mut u8, ldc: i64,
            options: Option<&COptions>, report: Option<&mut CReport>,
        ) -> c_int {
            let (precision, scalars) = (Precision::$precision, [alpha, beta].map($widen));
            let matrices = [(a, lda), (b, ldb), (c, ldc)];
            let call = Call { precision, flags: [transa, transb], shape: [m, n, k], scalars, matrices };
            // SAFETY: by the header's contract.
            status(|| unsafe { call.run(group, options, report) })
        }
    )*};
}

gemm! {
    tenon_mpi_sgemm, S, f32, |x| Some(f64::from(x).into());
    tenon_mpi_dgemm, D, f64, |x| Some(x.into());
    tenon_mpi_cgemm, C, Option<&C32>, |z| z.map(|z| C64::new(z.re.into(), z.im.into()));
    tenon_mpi_zgemm, Z, Option<&C64>, Option::<&C64>::copied;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_gemm_join(group: Option<&Group>, options: Option<&COptions>) -> c_int {
    // SAFETY: by the header's contract.
    let options = || unsafe { decode(options) };
    status(|| gemm::with_workers(given("group", group)?, |pool| gemm::join(pool, &options()?)).map(drop))
}

//! What an argument means to the check for NaN and infinity. `build/guards.rs` compiles this file too.

/// A guard passes the letter of each argument's role, or a dot if it has none.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Role {
    Rows = b'm',
    Columns = b'n',
    /// `uplo`
    Triangle = b'u',
    /// The diagonals beside the main one, for each band in turn.
    Bandwidth = b'k',
    /// A full matrix, followed by its leading dimension.
    Full = b'A',
    /// A band, followed by its leading dimension.
    Band = b'B',
    /// A packed triangle.
    Packed = b'P',
    /// Of a tridiagonal or bidiagonal matrix.
    Diagonal = b'D',
    OffDiagonal = b'E',
    /// The values that are found, as scalars.
    Values = b'v',
    /// The same as real numbers.
    RealValues = b'r',
    /// How many values are found.
    Count = b'c',
    /// It makes the call a query if it is negative.
    WorkspaceSize = b'l',
    Info = b'i',
    /// An `info` in which 2 stands for an SVD that has failed.
    SvdInfo = b'j',
    /// Marks `gees`, on any one argument. Its scaling turns an infinity into NaN results, which Julia expects.
    AdmitsInfinity = b'I',
}

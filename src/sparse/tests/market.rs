//! Matrix Market files, good, odd and bad.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::sparse::Error;
use crate::sparse::market::{Reader, read_columns, read_matrix, read_rows, summarise, write_matrix, write_vector};

const PLAIN: &str = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 150\n2 1 -0.25\n2 2 200\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Csr<f64>, Error> {
    read_matrix(Reader::new(bytes.as_ref())?)
}

fn file(kind: &str, rest: &str) -> String {
    format!("%%MatrixMarket {kind}\n{}\n", rest.replace('/', "\n"))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn spellings() -> Vec<Vec<u8>> {
    let body = |rest| file("matrix coordinate real general", rest);
    let windows = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
    let texts = [
        PLAIN.trim_end().to_uppercase().replace(' ', "\t"),
        PLAIN.replace('\n', "\r").replacen('%', "", 1) + "\x1a",
        format!("\n% Größe\n  {}", PLAIN.replace('\n', " % note\n\n# more\n  ")),
        PLAIN.replace(' ', "\u{a0}").replace('-', "\u{2212}"),
        PLAIN.replace(' ', ",").replace('\n', ",,\n"),
        PLAIN.replace(' ', "; "),
        body("2 2 3/1 1 1.5D+02/2 1 -.25q0/2 2 +200."),
        body("2.0e0 2 4/2.000e+00 2 0.2+003/1 1 100/2 1 -25E-2/1 1 50"),
        file("matrix array double general", "2 2/150/-0.25/0/200"),
        file("matrix coordinate complex", "2 2 3/1 1 (150,0)/2 1 -0.25 0/2 2 ( 200.0, 0.0 )"),
    ];
    let (start, end) = PLAIN.as_bytes().split_at(50);
    let binary = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [b"% Gr\xf6\xdfe\n", PLAIN.as_bytes()].concat(),
        gzip(windows.as_bytes()),
        [gzip(start), gzip(end)].concat(),
    ];
    texts.into_iter().chain([windows]).map(String::into_bytes).chain(binary).collect()
}

#[test]
fn every_spelling_gives_the_same_matrix() {
    for bytes in spellings() {
        assert_eq!(read(&bytes), Ok(from_rows(&[[150.0, 0.0], [-0.25, 200.0]])), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn symmetry_is_spelled_out() {
    let symmetric = from_rows(&[[1.0, 2.0, 3.0], [2.0, 4.0, 0.0], [3.0, 0.0, 6.0]]);
    let skew = from_rows(&[[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]]);
    for (kind, rest, expected) in [
        ("matrix coordinate integer symmetric", "3 3 5/1 1 1/2 1 2/1 3 3/2 2 4/3 3 6", &symmetric),
        ("matrix array real symmetric", "3 3/1/2/3/4/0/6", &symmetric),
        ("matrix coordinate real skew-symmetric", "3 3 3/2 1 1/3 1 2/2 3 -3", &skew),
        ("matrix array real skew-symmetric", "3 3/1/2/3", &skew),
        ("matrix coordinate pattern symmetric", "2 2 1/2 1", &from_rows(&[[0.0, 1.0], [1.0, 0.0]])),
        ("vector coordinate real general", "3 1/2 7", &from_rows(&[[0.0], [7.0], [0.0]])),
    ] {
        let text = file(kind, rest);
        assert_eq!(read(&text).as_ref(), Ok(expected), "{kind}");
        assert_eq!(read_rows(Reader::new(text.as_bytes()).unwrap(), 1..2).unwrap().row(0), expected.row(1));
    }
}

#[test]
fn a_summary_takes_any_field_and_any_emptiness() {
    let facts = |kind, rest| {
        let summary = summarise(ctx(), Reader::new(file(kind, rest).as_bytes()).unwrap()).unwrap();
        (summary.stored, summary.nonzeros, summary.frobenius, summary.zero_diagonal)
    };
    assert_eq!(facts("matrix coordinate complex hermitian", "3 3 3/1 1 8 0/2 1 3 3/3 3 0 0").1, 3);
    assert_eq!(facts("matrix array complex general", "1 2/3 4/0 12"), (2, 2, 13.0, 0));
    assert_eq!(facts("matrix array real skew-symmetric", "3 3/0/0/0"), (9, 0, 0.0, 3));
    let vast = "2000000000 2000000000 4/1 1 1e300/7 7 1/9 9 0/7 7 -1";
    assert_eq!(facts("matrix coordinate real general", vast), (3, 1, 1e300, 1_999_999_999));
}

#[test]
fn each_refusal_names_its_line_and_cause() {
    let with = |old, new| PLAIN.replace(old, new).into_bytes();
    let compressed = gzip(PLAIN.as_bytes());
    for (bytes, cause) in [
        (with("150", "150,5"), "line 3: \"150,5\" has a comma"),
        (with("1 1 150", "1 1,5"), "line 3: \"1,5\" has a comma"),
        (with("1 1 150", "1;1;1,500"), "line 3: \"1,500\" has a comma"),
        (with("1 1 150", "0 0 150"), "line 3: the row index is 0, but indices start at 1"),
        (with("2 2 200", "2 3 200"), "line 5: column 3 is past the last, which is 2"),
        (with("2 2 200", "2 1.5 200"), "line 5: \"1.5\" is not a whole number"),
        (with("200", "200 7"), "line 5: expected a row, a column and a value, but found \"2 2 200 7\""),
        (with("200", "2\x1bO"), "line 5: \"2\\u{1b}O\" is not a number"),
        (with("200", "1e999"), "line 5: \"1e999\" is too large"),
        (with("2 2 3", "2 2 4"), "4 entries promised, 3 found"),
        (with("2 2 3", "2 2 900000000000"), "900000000000 entries promised, 3 found"),
        (with("2 2 3", "2 2 2"), "line 5: there are more entries than the 2 promised"),
        (with("2 2 3", "2 -2 3"), "line 2: the size \"-2\" is negative"),
        (with("2 2 3", "3000000000 2 3"), "line 2: 3000000000 by 2 is past the limit"),
        (with("2 2 3", "2000000000 2 3"), "past the limit of 4194304 empty rows"),
        (with("general", "skew-symmetric"), "line 3: a skew-symmetric matrix has zeros on its diagonal"),
        (with("real", "rael"), "line 1: the banner has the unknown word \"rael\""),
        (with("%%MatrixMarket", "% was"), "line 2: expected a banner"),
        (
            file("matrix coordinate real symmetric", "2 2 2/2 1 5/1 2 5").into(),
            "line 4: the other triangle begins here",
        ),
        (file("matrix array real general", "2 2/1 2/3 4").into(), "line 3: expected one value"),
        (file("matrix array real general", "2 1/1,5").into(), "line 3: \"1,5\" has a comma"),
        (file("matrix array complex general", "1 1/1 2").into(), "line 3: the value is complex"),
        (vec![b'%'; 2 << 20], "line 1: it is longer than the limit"),
        (compressed[..compressed.len() - 6].into(), "damaged or cut short"),
        (gzip(&[&b"a.mtx"[..], &[0; 252], b"ustar"].concat()), "a tar archive"),
        (Vec::new(), "the file is empty"),
    ] {
        assert!(
            matches!(read(&bytes), Err(Error::BadFile(message)) if message.contains(cause)),
            "{cause}: {:?}",
            read(&bytes)
        );
    }
    let single = read_matrix::<f32>(Reader::new(&with("200", "1e60")[..]).unwrap());
    assert_eq!(single, Err(Error::BadFile("line 5: 1e60 is too large for single precision".into())));
}

#[test]
fn what_is_written_reads_back_to_the_same_bits() {
    let folder = tempfile::tempdir().unwrap();
    let (matrix, vector) = (cube::<f64>(3, Coefficients::Variable), [0.1, -1e-310, f64::MAX]);
    for (name, start) in [("plain.mtx", b"%%"), ("packed.mtx.gz", b"\x1f\x8b")] {
        let path = &folder.path().join(name);
        write_matrix(path, &matrix).unwrap();
        assert!(std::fs::read(path).unwrap().starts_with(start));
        assert_eq!(read_matrix(Reader::open(path).unwrap()).as_ref(), Ok(&matrix));
        write_vector(path, &vector, "two\nlines").unwrap();
        assert_eq!(read_columns(Reader::open(path).unwrap(), 3, 1, 0..3), Ok(vector.to_vec()));
    }
}

#[test]
fn a_vector_may_be_a_column_a_row_or_a_bare_list() {
    let path = tempfile::NamedTempFile::new().unwrap();
    let read = |text: &str| {
        std::fs::write(&path, text).unwrap();
        read_columns::<f64>(Reader::open_column(path.path(), 3)?, 3, 1, 1..3)
    };
    let (row, sparse) = (file("matrix array real", "1 3/1/0/3"), file("matrix coordinate real", "3 1 1/3 1 3"));
    for text in ["# b\n1\n0\n3\n", "1 0\n3", "1,0,3", "1, 0, 3", &row, &sparse] {
        assert_eq!(read(text), Ok(vec![0.0, 3.0]), "{text}");
    }
    for text in ["1\n2", "1\n2\n3\n4", "1,5\n2", &file("matrix array real", "2 1/1/2")] {
        assert!(matches!(read(text), Err(Error::BadFile(_))), "{text}");
    }
}

/// `FUZZ_ROUNDS` lengthens it.
#[test]
fn mutated_files_are_read_soundly_or_refused() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(20_000, |rounds| rounds.parse().unwrap());
    let mut seeds = spellings();
    seeds.push(file("matrix array complex hermitian", "2 2/1 0/2 0/3 0").into());
    seeds.push(file("matrix array real skew-symmetric", "3 3/1/2/3").into());
    seeds.push(file("matrix coordinate pattern symmetric", "3 3 3/2 1/1 3/3 3").into());
    seeds.push(file("vector array real general", "3/1 2/3").into());
    let words = "0|1|2|-1|2147483647|4294967297|9223372036854775807|1e19|nan|inf|d|+|.|,|(| |\n|\r|%|é|\0| array| vector\
        | pattern| complex| symmetric| skew-symmetric";
    let words: Vec<_> = words.split('|').map(str::as_bytes).collect();
    let (mut random, mut accepted) = (Random::new(9), 0);
    for _ in 0..rounds {
        let mut bytes = seeds[random.below(seeds.len())].clone();
        for _ in 0..=random.below(3) {
            let other = &seeds[random.below(seeds.len())];
            let (from, at) = (random.below(other.len()), random.below(bytes.len() + 1));
            let choices =
                [random.pick(&words), &[random.below(256) as u8], &other[from..other.len().min(from + 9)], &[]];
            bytes.splice(at..bytes.len().min(at + random.pick(&[0, 0, 1, 1, 2, 8])), random.pick(&choices).to_vec());
        }
        let summary = Reader::new(&bytes[..]).and_then(|reader| summarise(ctx(), reader));
        match read(&bytes) {
            Ok(matrix) => {
                let is_sound = |columns: &[u32]| {
                    columns.is_sorted_by(|a, b| a < b) && columns.iter().all(|&col| (col as usize) < matrix.cols())
                };
                assert!((0..matrix.rows()).all(|row| is_sound(matrix.row(row).0)));
                let nonzeros = matrix.arrays().values.iter().filter(|&&value| value != 0.0).count();
                assert_eq!(summary.unwrap().nonzeros, nonzeros, "{bytes:?}");
                accepted += 1;
            }
            Err(error) => {
                assert!(matches!(&error, Error::BadFile(text) if !text.contains(char::is_control)), "{error:?}")
            }
        }
    }
    assert!(accepted > rounds / 50 && accepted < rounds / 2, "{accepted} of {rounds} were accepted");
}

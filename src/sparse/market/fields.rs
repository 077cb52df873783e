//! The numbers on a line.

/// The start of `text` in quotes, safe to print.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(40).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

/// The line without its comment.
pub fn data(line: &str) -> &str {
    let end = line.bytes().position(|byte| matches!(byte, b'%' | b'#' | b'!')).unwrap_or(line.len());
    line[..end].trim_ascii_end()
}

/// Parentheses are Fortran's way to write a complex number.
pub fn words(data: &str) -> impl Iterator<Item = &str> {
    data.split([' ', '\t', ',', ';', '(', ')', '"']).filter(|word| !word.is_empty())
}

/// Exactly `count` numbers, at most four, whose meaning is `expected`.
///
/// Commas may separate them, but then all of them: any other comma may be a decimal one, or group thousands.
pub fn split<'a>(data: &'a str, count: usize, expected: &str) -> Result<[&'a str; 4], String> {
    let (mut fields, mut found) = ([""; 4], 0);
    for word in words(data) {
        fields[found.min(3)] = word;
        found += 1;
    }
    let commas = data.bytes().filter(|&byte| byte == b',').count();
    if commas > 0 && (found != count || commas + 1 != count && !data.contains('(')) {
        let culprit = data.split([' ', '\t', ';']).find(|word| word.trim_matches(',').contains(','));
        if let Some(word) = culprit.filter(|word| word.len() < data.len() || commas == 1) {
            return Err(stray_comma(word));
        }
    }
    if found == count { Ok(fields) } else { Err(format!("expected {expected}, but found {}", quoted(data))) }
}

pub fn stray_comma(word: &str) -> String {
    format!("{} has a comma: write numbers with a decimal point, and without thousands separators", quoted(word))
}

/// A number as C or Fortran writes it.
pub fn number(word: &str) -> Result<f64, String> {
    let value: Option<f64> = word.parse().ok().or_else(|| {
        // Fortran has other letters for the exponent, and leaves the letter out when there are three digits.
        let letter = word.find(['d', 'D', 'q', 'Q']).map(|at| (at, at + 1));
        let sign = word.rfind(['+', '-']).filter(|&at| word[..at].contains('.') && word.len() - at == 4);
        let (end, start) = letter.or(sign.map(|at| (at, at)))?;
        format!("{}e{}", &word[..end], &word[start..]).parse().ok()
    });
    match value {
        Some(value) if value.is_infinite() && !word.contains(['i', 'I']) => {
            Err(format!("{} is too large for double precision", quoted(word)))
        }
        Some(value) => Ok(value),
        None => Err(format!("{} is not a number", quoted(word))),
    }
}

/// A whole number, which programs that print everything as floating point write as 3.0e+00.
pub fn whole(word: &str) -> Result<i64, String> {
    word.parse().or_else(|_| match number(word)? {
        value if value.fract() != 0.0 => Err(format!("{} is not a whole number", quoted(word))),
        value if value.abs() > 1e18 => Err(format!("{} is too large", quoted(word))),
        value => Ok(value as i64),
    })
}

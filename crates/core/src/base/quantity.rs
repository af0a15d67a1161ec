//! Kubernetes' quantities, such as `500m` and `1.5Gi`, with exact arithmetic.
//!
//! As in a stored ResourceQuota, a value is rounded up to a thousandth. Its size is capped at 2^63 - 1.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

const MAX: i128 = i64::MAX as i128 * 1000;
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// The decimal suffixes, from 10^-9 upwards.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// Two quantities are equal if their values are equal, whatever their notation.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quantity {
    thousandths: i128,
    notation: Notation,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a quantity; write a number such as 10, 500m or 1.5Gi")]
pub struct QuantityError;

impl Quantity {
    pub fn count(number: usize) -> Self {
        Self { thousandths: number as i128 * 1000, notation: Notation::Decimal }
    }

    pub fn times(self, factor: u64) -> Self {
        Self { thousandths: self.thousandths.saturating_mul(factor.into()), ..self }
    }

    /// Returns an approximate value, for use in metrics.
    pub fn to_f64(self) -> f64 {
        self.thousandths as f64 / 1000.0
    }
}

/// Returns the notation of a suffix, and the powers of 1024 and of 10 that it stands for.
fn scale(suffix: &str) -> Result<(Notation, usize, i64), QuantityError> {
    if let Some(at) = DECIMAL.iter().position(|known| *known == suffix) {
        return Ok((Notation::Decimal, 0, at as i64 * 3 - 9));
    }
    if let Some(at) = BINARY.iter().position(|known| *known == suffix) {
        return Ok((Notation::Binary, at, 0));
    }
    let exponent = suffix.strip_prefix(['e', 'E']).and_then(|exponent| exponent.parse::<i32>().ok());
    Ok((Notation::Exponent, 0, exponent.ok_or(QuantityError)?.into()))
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(QuantityError);
        }
        let (notation, binary, decimal) = scale(suffix)?;

        // Work on decimal digits, least significant first, so that a number of any length is rounded exactly.
        let mut digits: Vec<u32> =
            whole.bytes().chain(fraction.bytes()).rev().map(|b| (b - b'0').into()).collect();
        for _ in 0..binary {
            digits.extend([0; 4]);
            let mut carry = 0;
            for digit in &mut digits {
                carry += *digit * 1024;
                (*digit, carry) = (carry % 10, carry / 10);
            }
        }
        let shift = decimal + 3 - fraction.len() as i64;
        let (dropped, kept) = digits.split_at(usize::try_from(-shift).unwrap_or(0).min(digits.len()));
        let zeros = std::iter::repeat_n(&0, shift.clamp(0, 30) as usize);
        let size =
            kept.iter().rev().chain(zeros).fold(0, |size, &digit| MAX.min(size * 10 + i128::from(digit)));
        let size = MAX.min(size + i128::from(dropped.iter().any(|&digit| digit != 0)));
        Ok(Self { thousandths: if text.starts_with('-') { -size } else { size }, notation })
    }
}

/// Writes the canonical form, as the API server returns it.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduced = |mut value: i128, base: i128, most: usize| {
            let mut steps = 0;
            while value % base == 0 && steps < most {
                (value, steps) = (value / base, steps + 1);
            }
            (value, steps)
        };
        let whole = (self.thousandths % 1000 == 0).then_some(self.thousandths / 1000);
        match (self.notation, whole, reduced(self.thousandths, 1000, 7)) {
            (_, Some(0), _) => f.write_str("0"),
            (Notation::Binary, Some(whole), _) if whole.abs() >= 1024 => {
                let (value, steps) = reduced(whole, 1024, 6);
                write!(f, "{value}{}", BINARY[steps])
            }
            (Notation::Exponent, _, (value, steps)) if steps != 1 => {
                write!(f, "{value}e{}", steps as i32 * 3 - 3)
            }
            (_, _, (value, steps)) => write!(f, "{value}{}", DECIMAL[steps + 2]),
        }
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.thousandths == 0 { other.notation } else { self.notation };
        Self { thousandths: self.thousandths.saturating_add(other.thousandths), notation }
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self { thousandths: other.thousandths.saturating_neg(), ..other })
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.thousandths == other.thousandths
    }
}

impl Eq for Quantity {}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.thousandths.cmp(&other.thousandths)
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn sums_are_exact_beyond_what_a_float_holds() {
        let table = [
            ("9007199254740993", "1m", "9007199254740993001m"),
            ("0", "512Mi", "512Mi"),
            ("512Mi", "0.5Gi", "1Gi"),
            ("100m", "0.9", "1"),
            ("1Gi", "1G", "2073741824"),
        ];
        for (a, b, sum) in table {
            assert_eq!((quantity(a) + quantity(b)).to_string(), sum);
            assert_eq!(quantity(sum) - quantity(b), quantity(a));
        }
    }

    #[test]
    fn huge_values_are_capped_and_tiny_ones_are_rounded_up() {
        for huge in ["1e2000000000", "99999Ei", &"9".repeat(10_000)] {
            assert_eq!(quantity(huge), quantity("9223372036854775807"));
        }
        for tiny in ["1e-2000000000", "1n", &format!("0.{}1Ei", "0".repeat(10_000))] {
            assert_eq!(quantity(tiny), quantity("1m"));
        }
        assert_eq!(quantity("0e2000000000"), quantity("0"));
    }

    #[test]
    fn other_text_is_an_error() {
        for bad in
            ["", ".", "-", "Gi", "1K", "1ki", "1 Gi", "1.2.3", "1e", "1e1.5", "1e99999999999", "--1", "é"]
        {
            assert_eq!(bad.parse::<Quantity>(), Err(QuantityError), "{bad}");
        }
    }
}

//! Sets of numbers, for ports and addresses.

use std::ops::{Add, BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

pub trait Point: Copy + Ord + From<u8> + Add<Output = Self> + Sub<Output = Self> {}

impl Point for u32 {}
impl Point for u128 {}

/// A set of numbers, stored as inclusive ranges in ascending order that neither overlap nor touch.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ranges<T>(Vec<(T, T)>);

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Point> FromIterator<(T, T)> for Ranges<T> {
    fn from_iter<I: IntoIterator<Item = (T, T)>>(runs: I) -> Self {
        let mut runs: Vec<_> = runs.into_iter().filter(|(first, last)| first <= last).collect();
        runs.sort_unstable();
        runs.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1 || next.0 - T::from(1) == kept.1;
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        Self(runs)
    }
}

impl<T: Point> Ranges<T> {
    pub fn between(first: T, last: T) -> Self {
        Self::from_iter([(first, last)])
    }

    pub fn runs(&self) -> &[(T, T)] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<T> {
        self.0.first().map(|(first, _)| *first)
    }

    fn common<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (T, T)> {
        self.0.iter().flat_map(|&(first, last)| {
            let from = other.0.partition_point(|run| run.1 < first);
            let overlapping = other.0[from..].iter().take_while(move |run| run.0 <= last);
            overlapping.map(move |run| (first.max(run.0), last.min(run.1)))
        })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.common(other).next().is_some()
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.common(self).eq(other.0.iter().copied())
    }
}

impl<T: Point> BitAnd for &Ranges<T> {
    type Output = Ranges<T>;

    fn bitand(self, other: Self) -> Ranges<T> {
        Ranges(self.common(other).collect())
    }
}

impl<T: Point> BitOr for &Ranges<T> {
    type Output = Ranges<T>;

    fn bitor(self, other: Self) -> Ranges<T> {
        self.0.iter().chain(&other.0).copied().collect()
    }
}

impl<T: Point> Sub for &Ranges<T> {
    type Output = Ranges<T>;

    fn sub(self, other: Self) -> Ranges<T> {
        let mut remaining = Vec::new();
        for &(first, last) in &self.0 {
            let mut next = Some(first);
            let from = other.0.partition_point(|run| run.1 < first);
            for hole in other.0[from..].iter().take_while(|hole| hole.0 <= last) {
                if let Some(start) = next
                    && start < hole.0
                {
                    remaining.push((start, hole.0 - T::from(1)));
                }
                next = (hole.1 < last).then(|| hole.1.add(T::from(1)));
            }
            if let Some(start) = next {
                remaining.push((start, last));
            }
        }
        Ranges(remaining)
    }
}

impl<T: Point> BitOrAssign<&Self> for Ranges<T> {
    fn bitor_assign(&mut self, other: &Self) {
        *self = &*self | other;
    }
}

impl<T: Point> SubAssign<&Self> for Ranges<T> {
    fn sub_assign(&mut self, other: &Self) {
        *self = &*self - other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_behave_as_bits_do_even_at_the_ends_of_the_numbers() {
        let point = |bit: u32| if bit < 8 { bit } else { u32::MAX - (15 - bit) };
        let set = |bits: u16| {
            Ranges::from_iter((0..16).filter(|n| bits >> n & 1 == 1).map(|n| (point(n), point(n))))
        };
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let a = rng.u16(..) | rng.u16(..);
            let b = rng.u16(..) & rng.u16(..);
            assert_eq!(
                [&set(a) & &set(b), &set(a) | &set(b), &set(a) - &set(b)],
                [a & b, a | b, a & !b].map(set)
            );
            assert_eq!([set(a).overlaps(&set(b)), set(a).covers(&set(b))], [a & b != 0, b & !a == 0]);
        }
    }
}

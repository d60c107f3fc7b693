//! Scrolling on systems that take only whole wheel notches.

/// Scroll units per notch of the wheel.
pub const NOTCH: i32 = 120;

/// Accumulates small scroll amounts into whole notches.
#[derive(Debug, Default)]
pub struct Wheel {
    right_remainder: i32,
    down_remainder: i32,
}

impl Wheel {
    /// Returns the whole notches to scroll right and down, and keeps the remainders.
    pub fn notches(&mut self, right: i32, down: i32) -> [i32; 2] {
        [accumulate(&mut self.right_remainder, right), accumulate(&mut self.down_remainder, down)]
    }
}

fn accumulate(remainder: &mut i32, amount: i32) -> i32 {
    // A change of direction discards the remainder, so that the new direction takes effect at once.
    let total = if remainder.signum() == -amount.signum() { amount } else { remainder.saturating_add(amount) };
    *remainder = total % NOTCH;
    total / NOTCH
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_turns_add_up_to_notches_in_one_direction() {
        let mut wheel = Wheel::default();
        let turns = [(0, 70), (0, 70), (-240, 0), (0, -120)];
        assert_eq!(turns.map(|(right, down)| wheel.notches(right, down)), [[0, 0], [0, 1], [-2, 0], [0, -1]]);
    }
}

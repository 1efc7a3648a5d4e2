use bytemuck::Zeroable;
use tickwell_tables::rows::Instrument;
use tickwell_tables::units;

#[test]
fn every_decimal_of_up_to_15_digits_comes_back_exactly() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100_000 {
        let bound = 10_i64.pow(random.u32(1..=15));
        let (exact, decimals) = (random.i64(1 - bound..bound), random.u64(0..=18));
        assert_eq!(units(format!("{exact}e-{decimals}").parse().unwrap(), decimals), Some(exact));
    }
}

#[test]
fn what_is_not_certain_is_refused() {
    for (value, decimals) in [(f64::NAN, 2), (f64::INFINITY, 2), (0.125, 2), (1234567890.0, 8), (0.0, 19)] {
        assert_eq!(units(value, decimals), None, "{value} at {decimals}");
    }
    let linear = Instrument { price_decimals: 2, size_decimals: 3, ..Instrument::zeroed() };
    assert_eq!((linear.price_units(0.29), linear.size_units(0.29)), (Some(29), Some(290)));
    assert_eq!(Instrument { inverse: 1, ..linear }.size_units(0.29), None);
}

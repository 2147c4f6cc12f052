//! How likely a long task is to succeed, and what verifying and checkpoints buy.
//!
//! Throughout, `p` is the chance that one run of one step succeeds, and runs are independent.
//!
//! ```
//! use resilient_tools::arithmetic::{chain_success, verified_step};
//!
//! assert_eq!(format!("{:.3}", chain_success(0.95, 10)?), "0.599");
//! let verified = verified_step(0.95, 1.0, 1)?;
//! assert_eq!(format!("{:.3}", chain_success(verified, 10)?), "0.975");
//! # Ok::<(), resilient_tools::arithmetic::NotAProbability>(())
//! ```

use std::fmt;

/// The chance that all `steps` succeed: pⁿ. With no steps it is 1.
///
/// # Errors
/// If `p` is not from 0 to 1.
pub fn chain_success(p: f64, steps: u64) -> Result<f64, NotAProbability> {
    Ok(probability("p", p)?.powf(steps as f64))
}

/// The most steps whose chain still succeeds with a chance of `target` or more. It is `u64::MAX`
/// where there is no limit: for a `p` of 1, or a `target` of 0.
///
/// # Errors
/// If `p` or `target` is not from 0 to 1.
pub fn max_steps(p: f64, target: f64) -> Result<u64, NotAProbability> {
    /// Two steps of 0.7 meet a target of 0.49, though in binary they fall just short.
    const ROUNDING: f64 = 1e-9;
    let (p, target) = (probability("p", p)?, probability("target", target)?);
    if p == 1.0 || target == 0.0 {
        return Ok(u64::MAX);
    }
    Ok((target.ln() / p.ln() + ROUNDING) as u64)
}

/// The chance that a step ends right when a check catches the share `detection` of its failures,
/// and a caught one is run again up to `retries` times: p·Σ((1−p)d)ⁱ for i from 0 to r.
///
/// # Errors
/// If `p` or `detection` is not from 0 to 1.
pub fn verified_step(p: f64, detection: f64, retries: u32) -> Result<f64, NotAProbability> {
    let (p, detection) = (probability("p", p)?, probability("detection", detection)?);
    if p == 0.0 {
        return Ok(0.0);
    }
    // The chance that a run is the last one: it is right, or wrong and not caught.
    let last = (p + (1.0 - p) * (1.0 - detection)).min(1.0);
    let ends_in_time = -((f64::from(retries) + 1.0) * (-last).ln_1p()).exp_m1();
    Ok(p / last * ends_in_time)
}

/// The step runs to expect when a failure repeats only its own step: n/p. It is 0 with no steps,
/// and otherwise infinite for a `p` of 0.
///
/// # Errors
/// If `p` is not from 0 to 1.
pub fn runs_with_checkpoints(p: f64, steps: u64) -> Result<f64, NotAProbability> {
    let p = probability("p", p)?;
    Ok(if steps == 0 { 0.0 } else { steps as f64 / p })
}

/// The step runs to expect when a failure starts the task over: (1−pⁿ)/((1−p)pⁿ). It is n for a
/// `p` of 1, 0 with no steps, and otherwise infinite for a `p` of 0.
///
/// # Errors
/// If `p` is not from 0 to 1.
pub fn runs_without_checkpoints(p: f64, steps: u64) -> Result<f64, NotAProbability> {
    let (p, n) = (probability("p", p)?, steps as f64);
    // This is (p⁻ⁿ−1)/(1−p), in a form that keeps its digits when p is near 1.
    Ok(if steps == 0 || p == 1.0 { n } else { (-n * p.ln()).exp_m1() / (1.0 - p) })
}

/// An argument was below 0, above 1, or not a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NotAProbability {
    argument: &'static str,
    value: f64,
}

fn probability(argument: &'static str, value: f64) -> Result<f64, NotAProbability> {
    // `abs` is for -0.0, which would turn an infinite result negative.
    (0.0..=1.0).contains(&value).then(|| value.abs()).ok_or(NotAProbability { argument, value })
}

impl fmt::Display for NotAProbability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` must be from 0 to 1, and is {}", self.argument, self.value)
    }
}

impl std::error::Error for NotAProbability {}

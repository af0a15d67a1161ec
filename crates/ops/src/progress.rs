//! How a command reports its work to the caller while it runs.

pub enum Step {
    /// The outcome for one object, such as `secret/x deleted`. It is part of the command's result.
    Outcome(String),
    /// A warning or a status message, which is not part of the result.
    Remark(String),
}

/// Receives each step as it happens. It is `Fn` because concurrent requests share it.
pub type Progress<'a> = &'a dyn Fn(Step);

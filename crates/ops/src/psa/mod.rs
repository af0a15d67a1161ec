//! `pleach psa`: configures and checks the API server's own Pod Security admission.

pub mod check;
pub mod inject;
pub mod source;

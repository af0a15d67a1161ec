//! The real program: on files, beside the tools that judge what it renders, and on moto.

#![allow(clippy::unwrap_used)]

mod boot;
mod faults;
mod files;
mod lifecycle;
mod output;
mod proxy;
mod support;

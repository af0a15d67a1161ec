//! Tests of the real binary: on files, with the tools that validate its output, and against moto.

#![allow(clippy::unwrap_used)]

mod boot;
mod faults;
mod files;
mod lifecycle;
mod output;
mod proxy;
mod support;

//! The clients as their users meet them: installed, compiled against, and run.

mod c;
mod golden;
mod readme;
#[path = "../support/mod.rs"]
mod support;
mod tools;

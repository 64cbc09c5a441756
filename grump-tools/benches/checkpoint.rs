//! The time of a checkpoint.

fn main() {}

//! The pipeline on real store files, with scripted tools, a clock that the tests move, and gateways that can die.

mod crashes;
mod deadlines;
mod mortal;
mod simulation;
mod windows;
mod world;

//! Which files a sandbox has. `survey` reads the disk, and `plan` decides without it.

mod arguments;
mod folders;
mod plan;
mod survey;
mod toolchain;
mod trail;

pub use arguments::{STAGE_PATH, arguments};
pub use folders::{Lookout, Watched};
pub use plan::{Access, Plan, View, plan};
pub use survey::{Survey, survey};
pub use toolchain::is_executable;

//! Says why a sandbox did not start, and how to fix that.

use crate::Error;

pub const NOT_INSTALLED: &str = "bubblewrap (`bwrap`) is not on PATH. Install it, as with `apt install bubblewrap`";
/// From this version on, the limit on processes counts only those in the sandbox.
const OLDEST_KERNEL: (u32, u32) = (5, 14);
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

pub fn check_kernel() -> Result<(), Error> {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let mut numbers = release.split(|it: char| !it.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    if numbers.next().zip(numbers.next()).is_some_and(|version| version < OLDEST_KERNEL) {
        let (major, minor) = OLDEST_KERNEL;
        return Err(Error::Machine(format!("it needs Linux {major}.{minor} or later, and this is {release}")));
    }
    Ok(())
}

pub fn explain(complaint: &str, error: &std::io::Error) -> Error {
    if complaint.is_empty() {
        return Error::Machine(error.to_string());
    }
    let is_restricted = std::fs::read_to_string(APPARMOR_SWITCH).is_ok_and(|switch| switch.trim() == "1");
    Error::Machine(format!("{}. {}", complaint.trim_end_matches('.'), fix(complaint, is_restricted)))
}

fn fix(complaint: &str, apparmor_restricts: bool) -> &'static str {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
    let is_about_namespaces = says(&["namespace", "uid map", "RTM_NEW", "make / slave", "pivot_root"]);
    match () {
        () if says(&["Unknown option", "setuid"]) => "Install bubblewrap 0.8 or later, without the setuid bit",
        () if is_about_namespaces && apparmor_restricts => {
            "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Give bwrap a profile with the rule `userns,` \
             (docs/sandbox.md has one), or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
        }
        () if is_about_namespaces => {
            "User namespaces are not allowed here. Set the sysctl user.max_user_namespaces above 0, and \
             kernel.unprivileged_userns_clone to 1 if there is one. A container's seccomp and AppArmor profiles must \
             allow them too"
        }
        () if says(&["mount proc"]) => {
            "This container masks parts of /proc. Start it with `--security-opt systempaths=unconfined`"
        }
        () => "Check that Gerbang's user can reach each granted path, and that `bwrap --ro-bind / / true` works",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_complaint_gets_its_fix() {
        for (complaint, apparmor_restricts, expected) in [
            ("bwrap: setting up uid map: Permission denied", true, "AppArmor restricts"),
            ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", true, "AppArmor restricts"),
            ("bwrap: Creating new namespace failed: Operation not permitted", false, "max_user_namespaces"),
            ("bwrap: Can't mount proc on /newroot/proc: Operation not permitted", false, "systempaths"),
            ("bwrap: Unknown option --size", true, "0.8 or later"),
            ("bwrap: Can't find source path /a: Permission denied", true, "each granted path"),
        ] {
            assert!(fix(complaint, apparmor_restricts).contains(expected), "{complaint}");
        }
    }
}

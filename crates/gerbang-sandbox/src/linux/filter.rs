//! The system calls that a confined command may not make.

use std::collections::BTreeMap;

use libc::c_long;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// They reach into other processes, the user's keys or the mounts, or have often been a way into the kernel.
const REFUSED: [c_long; 19] = [
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_fsopen,
    libc::SYS_keyctl,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_pidfd_getfd,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_ptrace,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_userfaultfd,
];
/// A filter cannot see what they are asked to do. Told that they do not exist, programs use the older calls.
const ABSENT: [c_long; 5] = [
    libc::SYS_clone3,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_openat2,
];
/// Those that set a file's mode, and which argument that is.
const MODES: &[(c_long, u8)] = &[
    (libc::SYS_fchmod, 1),
    (libc::SYS_fchmodat, 2),
    (FCHMODAT2, 2),
    (libc::SYS_mknodat, 2),
    (libc::SYS_openat, 3),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 2),
];
/// The same on every architecture, though `libc` names it only for some.
const FCHMODAT2: c_long = 452;
/// On x86-64 every call has a second number, with this bit set.
const X32: u32 = 0x4000_0000;

pub fn install() -> Result<(), seccompiler::Error> {
    let absent = compile(ABSENT.map(|call| (call, Vec::new())).into(), libc::ENOSYS)?;
    seccompiler::apply_filter(&[&without_x32()[..], &absent].concat())?;
    seccompiler::apply_filter(&compile(refusals()?, libc::EPERM)?)
}

/// A call is refused if all the conditions of any one of its rules hold.
fn refusals() -> Result<BTreeMap<c_long, Vec<SeccompRule>>, BackendError> {
    let rule = |conditions: &[(u8, SeccompCmpOp, i32)]| {
        // The kernel ignores the upper half of these arguments, so the filter must too.
        let condition = |(index, test, value): &(u8, SeccompCmpOp, i32)| {
            SeccompCondition::new(*index, SeccompCmpArgLen::Dword, test.clone(), *value as u64)
        };
        SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)
    };
    let has_bit = |index, bit: i32| rule(&[(index, MaskedEq(bit as u64), bit)]);
    let mut calls = BTreeMap::from(REFUSED.map(|call| (call, Vec::new())));
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        calls.insert(call, vec![has_bit(0, libc::CLONE_NEWUSER)?]);
    }
    // These type into a terminal.
    calls.insert(
        libc::SYS_ioctl,
        vec![rule(&[(1, Eq, libc::TIOCSTI as i32)])?, rule(&[(1, Eq, libc::TIOCLINUX as i32)])?],
    );
    // The network namespace does not hold a Unix socket in a granted folder, or a virtual machine's socket.
    calls.insert(
        libc::SYS_socket,
        vec![rule(&[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|it| (0, Ne, it)))?],
    );
    // One of a pair of datagram sockets can still send to any path. The mask takes in `SOCK_RAW`, which is the same.
    calls.insert(libc::SYS_socketpair, vec![rule(&[(1, MaskedEq(0xe), libc::SOCK_DGRAM)])?]);
    // A set-user-id file would give the rights of Gerbang's user to whoever runs it outside.
    for (call, index) in MODES {
        calls.insert(*call, vec![has_bit(*index, libc::S_ISUID as i32)?]);
    }
    Ok(calls)
}

fn compile(calls: BTreeMap<c_long, Vec<SeccompRule>>, errno: i32) -> Result<BpfProgram, BackendError> {
    let refusal = SeccompAction::Errno(errno as u32);
    SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}

/// `seccompiler` compares a call's number only for equality.
fn without_x32() -> [sock_filter; 3] {
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}

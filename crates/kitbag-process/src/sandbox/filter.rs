//! A seccomp filter for the ways out that Landlock leaves open on some or all kernels.
//!
//! Those are Unix sockets, which lead to the session bus and so to the keychain; UDP and Multipath TCP; the
//! kernel's keyrings; and io_uring, which opens sockets without the call that is filtered here.

use std::{collections::BTreeMap, env::consts::ARCH};

use kitbag_core::Sandbox;
use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const ALWAYS_DENIED: [c_long; 4] =
    [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
/// Name lookups ask netlink which addresses the machine has.
const NETWORK_FAMILIES: [c_int; 3] = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
/// The bits of a socket's type that are not flags.
const TYPE_MASK: u64 = 0xf;
/// On x86-64, each call has a second number with this bit set.
const X32_BIT: c_long = 0x4000_0000;

pub(super) fn build(sandbox: &Sandbox) -> Result<BpfProgram, BackendError> {
    let argument = |index, op, value: c_int| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value.unsigned_abs().into())
    };
    // A call is denied if any of its rules matches, or if it has none.
    let mut denied: BTreeMap<_, _> = ALWAYS_DENIED.into_iter().map(|call| (call, Vec::new())).collect();

    let mut sockets = Vec::new();
    if sandbox.tcp {
        let is_other = NETWORK_FAMILIES.into_iter().map(|family| argument(0, SeccompCmpOp::Ne, family));
        sockets.push(SeccompRule::new(is_other.collect::<Result<_, _>>()?)?);
    }
    denied.insert(libc::SYS_socket, sockets);

    // Stream socket pairs stay allowed, since runtimes talk to their children over them. One end of a datagram pair
    // could send to any socket.
    let pairs = [libc::SOCK_DGRAM, libc::SOCK_RAW]
        .into_iter()
        .map(|kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(TYPE_MASK), kind)?]));
    denied.insert(libc::SYS_socketpair, pairs.collect::<Result<_, _>>()?);

    if cfg!(target_arch = "x86_64") {
        denied.extend(denied.clone().into_keys().map(|call| (call | X32_BIT, Vec::new())));
    }
    let refuse = SeccompAction::Errno(libc::EACCES.unsigned_abs());
    SeccompFilter::new(denied, SeccompAction::Allow, refuse, ARCH.try_into()?)?.try_into()
}

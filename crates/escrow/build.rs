//! Packs the binary's relocations, which every start reads, into a thirtieth of their size.

use std::env;
use std::process::Command;

/// The first glibc that can load them.
const NEEDED: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let for_this_machine = env::var_os("HOST") == env::var_os("TARGET");
    if for_this_machine && glibc().is_some_and(|version| version >= NEEDED) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let mut parts = str::from_utf8(&said).ok()?.trim().strip_prefix("glibc ")?.split('.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

//! The one setting of the system's allocator.

/// Has large buffers, such as images, go back to the system when they are freed.
///
/// Left alone, glibc raises this threshold to the largest buffer so far, and the heap then stays that large.
#[allow(unsafe_code, reason = "std has no mallopt")]
pub(crate) fn return_large_buffers() {
    // SAFETY: it only sets a parameter, and no other thread exists yet.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
}

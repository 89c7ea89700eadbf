//! An allocator that enforces a script's memory limit.
//!
//! QuickJS's own limit throws an error that a script can catch, or `null`, or nothing at all inside a promise's
//! callback. This allocator records that the limit was passed, so the run always fails with the right error.

#![allow(unsafe_code, reason = "QuickJS takes its memory through raw pointers")]

use std::{cell::Cell, ptr, rc::Rc};

use rquickjs::allocator::{Allocator, RustAllocator};

/// Extra memory that is allowed once the limit has been passed, so that the error can be built and its line number
/// read.
const RESERVE_BYTES: usize = 1 << 20;

pub(super) struct LimitedMemory {
    used: usize,
    max_bytes: usize,
    is_exhausted: Rc<Cell<bool>>,
}

impl LimitedMemory {
    pub(super) fn new(max_bytes: usize, is_exhausted: Rc<Cell<bool>>) -> Self {
        Self { used: 0, max_bytes, is_exhausted }
    }

    /// Runs `allocate` if `bytes` in place of `replaced` keep within the limit.
    fn take(&mut self, bytes: usize, replaced: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        let reserve = if self.is_exhausted.get() { RESERVE_BYTES } else { 0 };
        if (self.used - replaced).saturating_add(bytes) > self.max_bytes.saturating_add(reserve) {
            self.is_exhausted.set(true);
            return ptr::null_mut();
        }
        let block = allocate();
        if !block.is_null() {
            // SAFETY: `RustAllocator` has just given this block.
            self.used = self.used - replaced + unsafe { RustAllocator::usable_size(block) };
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it, and a refusal is a null pointer.
unsafe impl Allocator for LimitedMemory {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.take(size, 0, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.take(count.saturating_mul(size), 0, || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller passes a block of this allocator.
        unsafe {
            self.used -= Self::usable_size(block);
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        // SAFETY: the caller passes a block of this allocator.
        unsafe { self.take(size, Self::usable_size(block), || RustAllocator.realloc(block, size)) }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: the caller passes a block of this allocator, or a null pointer, which has no size.
        if block.is_null() { 0 } else { unsafe { RustAllocator::usable_size(block) } }
    }
}

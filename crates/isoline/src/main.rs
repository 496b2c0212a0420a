//! The `isoline` command.

/// The system allocator keeps what a fleet's first sync frees, which doubles resident memory.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Returns freed pages within a second, even while idle. Threads share two arenas, since what one
/// allocates is mostly freed by another. Huge pages would keep 2 MiB for each live byte. One
/// allocation in every 512 KiB is sampled, for the heap profile.
#[expect(unsafe_code, reason = "jemalloc reads its options from this symbol, as a C string")]
#[unsafe(export_name = "_rjem_malloc_conf")]
static ALLOCATOR_OPTIONS: &[u8; 98] = b"background_thread:true,max_background_threads:1,\
    dirty_decay_ms:1000,narenas:2,thp:never,prof:true\0";

fn main() -> std::process::ExitCode {
    isoline::main()
}

//! Runs a reader on many inputs, and watches for panics, hangs and memory.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, Once, mpsc};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

/// On the reader's own thread. The inputs are a few kilobytes.
const MAX_BYTES: u64 = 64 << 20;
const HANG: Duration = Duration::from_secs(60);
const CASES: u32 = 32;

/// By the name of the thread, so that one which a library catches, or meets on a worker, counts too.
static PANICS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// `read` says whether it took the input. It must take some, or the mutants would only ever meet the first check.
#[track_caller]
pub fn survives<S: Strategy<Value: Send + 'static>>(
    inputs: S,
    read: impl AsyncFn(S::Value) -> bool + Copy + Send + 'static,
) {
    let seconds = env::var("GRUMP_MUTATION_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    let rng_seed = if seconds.is_some() { RngSeed::Random } else { RngSeed::Fixed(11) };
    let config = ProptestConfig {
        cases: CASES,
        rng_seed,
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..Default::default()
    };
    let (start, tried, taken) = (Instant::now(), Cell::new(0), Cell::new(0));
    while tried.get() == 0 || seconds.is_some_and(|seconds| start.elapsed().as_secs() < seconds) {
        let ended = TestRunner::new(config.clone()).run(&inputs, |input| {
            tried.set(tried.get() + 1);
            taken.set(taken.get() + u32::from(watch(input, read).map_err(TestCaseError::fail)?));
            Ok(())
        });
        ended.unwrap_or_else(|failure| panic!("{failure}"));
    }
    let share = format!("it took {} of {} inputs", taken.get(), tried.get());
    assert!(taken.get() >= tried.get() / CASES, "{share}");
    #[allow(clippy::print_stdout)]
    {
        println!("{share}");
    }
}

fn watch<T: Send + 'static>(input: T, read: impl AsyncFn(T) -> bool + Send + 'static) -> Result<bool, String> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    note_panics();
    let name = format!("reader {}", COUNT.fetch_add(1, Ordering::Relaxed));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_name(&name).build().unwrap();
    let (sender, receiver) = mpsc::channel();
    let run = move || {
        let mut is_taken = false;
        let peak = allocation_counter::measure(|| is_taken = runtime.block_on(read(input))).bytes_max;
        drop(runtime);
        sender.send((is_taken, peak))
    };
    thread::Builder::new().name(name.clone()).spawn(run).unwrap();
    match (receiver.recv_timeout(HANG), PANICS.lock().unwrap().remove(&name)) {
        (_, Some(panic)) => Err(panic),
        (Err(_), _) => Err("it hung".into()),
        (Ok((_, peak)), _) if peak > MAX_BYTES => Err(format!("it took {peak} bytes")),
        (Ok((is_taken, _)), _) => Ok(is_taken),
    }
}

fn note_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match thread::current().name() {
            Some(name) if name.starts_with("reader ") => {
                drop(PANICS.lock().unwrap().insert(name.into(), panic.to_string()))
            }
            _ => usual(panic),
        }));
    });
}

#[test]
fn a_panic_on_a_worker_and_a_large_allocation_are_both_seen() {
    let swallowed = watch((), async |()| tokio::task::spawn_blocking(|| panic!("lost")).await.is_err());
    assert!(swallowed.unwrap_err().contains("lost"));
    let greedy =
        watch(2 * MAX_BYTES as usize, async |size| std::hint::black_box(Vec::<u8>::with_capacity(size)).is_empty());
    assert!(greedy.unwrap_err().contains("bytes"));
}

//! Heavy work inside one node, spread over the threads that the run may use.

/// The results of `job` for each item, in order. With one thread it all runs on the caller's.
pub fn spread<T: Send, R: Send>(threads: usize, items: Vec<T>, job: impl Fn(T) -> R + Sync) -> Vec<R> {
    let (sender, receiver) = crossbeam_channel::unbounded();
    let helpers = threads.min(items.len()).saturating_sub(1);
    items.into_iter().enumerate().for_each(|item| _ = sender.send(item));
    let work = || receiver.try_iter().map(|(index, item)| (index, job(item))).collect::<Vec<_>>();
    let mut results = std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

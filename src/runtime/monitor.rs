//! A window onto a run, for metrics and a health check.

use crate::{Error, Latency, Result, Summary};
use indexmap::IndexMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};
use tiny_http::{Header, Response, Server};

/// How long a request waits for fresh figures, before it gets the last ones.
const PATIENCE: Duration = Duration::from_secs(2);
/// Figures that are younger than this are fresh. However often they are asked for, the run is not held up more often.
const FRESH: Duration = Duration::from_millis(500);
/// A run that has not come round for this long is stuck.
const STUCK: Duration = Duration::from_secs(30);

/// How a run is doing.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) rows: u64,
    pub(crate) latency: IndexMap<String, Latency>,
    pub(crate) queues: Vec<usize>,
    pub(crate) rejected: Option<u64>,
    pub(crate) parts: Vec<Part>,
}

/// The whole of a run, or one of its partitions.
pub(crate) struct Part {
    pub(crate) partition: Option<i32>,
    pub(crate) summary: Summary,
    /// The messages that are still to be read.
    pub(crate) lag: Option<i64>,
    /// When the last checkpoint had all that was learned.
    pub(crate) kept: Option<Instant>,
}

#[derive(Default)]
struct State {
    snapshot: Arc<Snapshot>,
    published: Option<Instant>,
    wanted: bool,
    beat: Option<Instant>,
    trouble: Option<String>,
}

/// Metrics and a health check for the run that it is given to with [`Pipeline::monitor`](crate::Pipeline::monitor).
/// The figures are gathered only when they are asked for.
#[derive(Clone, Default)]
pub struct Monitor(Arc<(Mutex<State>, Condvar)>);

impl Monitor {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says that the run is alive, and returns whether figures are wanted.
    pub(super) fn beat(&self, trouble: Option<String>) -> bool {
        let mut state = self.state();
        (state.beat, state.trouble) = (Some(Instant::now()), trouble);
        std::mem::take(&mut state.wanted)
    }

    pub(super) fn publish(&self, snapshot: Snapshot) {
        let mut state = self.state();
        (state.snapshot, state.published) = (Arc::new(snapshot), Some(Instant::now()));
        self.0.1.notify_all();
    }

    /// The figures in Prometheus's text format.
    pub fn metrics(&self) -> String {
        let (mut state, asked) = (self.state(), Instant::now());
        let is_stale = |state: &mut State| state.published.is_none_or(|time| asked.duration_since(time) > FRESH);
        state.wanted |= is_stale(&mut state);
        let snapshot = self
            .0
            .1
            .wait_timeout_while(state, PATIENCE, is_stale)
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .snapshot
            .clone();
        crate::report::metrics::text(snapshot)
    }

    /// Whether the run is working, or else why not.
    pub fn health(&self) -> Result<(), String> {
        let state = self.state();
        match state.beat.map(|beat| beat.elapsed()) {
            None => Err("it is starting".to_owned()),
            Some(silence) if silence > STUCK => Err(format!("it has been stuck for {} s", silence.as_secs())),
            _ => state.trouble.clone().map_or(Ok(()), Err),
        }
    }

    /// Serves `/metrics` and `/health` for as long as the monitor lives, and returns where. A port without a host is on
    /// the loopback interface.
    pub fn serve(&self, address: &str) -> Result<SocketAddr> {
        let refusal =
            |cause: &dyn std::fmt::Display| Error::invalid(format!("cannot serve metrics at `{address}`: {cause}"));
        let port = address.trim_start_matches(':').parse::<u16>();
        let found = port.map_or_else(|_| address.to_socket_addrs(), |port| ("127.0.0.1", port).to_socket_addrs());
        let server =
            Server::http(found.map_err(|error| refusal(&error))?.as_slice()).map_err(|error| refusal(&error))?;
        let (own, shared) = (server.server_addr().to_ip().expect("it is bound to one"), Arc::downgrade(&self.0));
        std::thread::spawn(move || answer(&server, &shared));
        Ok(own)
    }
}

fn answer(server: &Server, shared: &Weak<(Mutex<State>, Condvar)>) {
    while let (Ok(request), Some(monitor)) = (server.recv_timeout(PATIENCE), shared.upgrade().map(Monitor)) {
        let Some(request) = request else { continue };
        let (status, text) = match request.url().split('?').next() {
            Some("/metrics") => (200, monitor.metrics()),
            Some("/health") => monitor.health().map_or_else(|cause| (503, cause + "\n"), |()| (200, "ok\n".to_owned())),
            _ => (404, "there are /metrics and /health\n".to_owned()),
        };
        let kind = Header::from_bytes("Content-Type", prometheus_client::encoding::prometheus_text::CONTENT_TYPE)
            .expect("it is ASCII");
        _ = request.respond(Response::from_string(text).with_status_code(status).with_header(kind));
    }
}

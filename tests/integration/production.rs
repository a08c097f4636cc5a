//! Metrics, and all of Kafka that needs no broker. `tests/kafka/` has the rest.

use crate::support::*;
use std::io::{BufRead, BufReader, Read, Write};

#[test]
fn a_live_run_serves_its_metrics_on_loopback() {
    let pipeline = "[nodes]\ndata = { type = 'read', path = '-', by = 'key' }\nwatch = { type = 'drift', input = 'data.x' }\n\
        guess = { type = 'perceptron', input = 'data.x', target = 'data.a \"b\"' }\nout = { type = 'write', input = 'guess' }";
    let folder = Folder::with(&[("p.toml", pipeline)]);
    let mut child = folder.command("run p.toml --metrics 0 --threads 2").spawn().unwrap();
    let (mut said, mut answers) =
        (BufReader::new(child.stderr.take().unwrap()), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut line = String::new();
    said.read_line(&mut line).unwrap();
    let port = line.strip_prefix("metrics at http://127.0.0.1:").unwrap().trim_end().trim_end_matches("/metrics");
    let get = |path: &str| {
        let (mut socket, mut answer) =
            (std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| socket.read_to_string(&mut answer)).unwrap();
        answer
    };
    assert!(get("/health").contains(" 503 ") && get("/").contains(" 404 "));
    folder.run(&format!("run p.toml --metrics {port}")).fails(2, "cannot serve metrics");
    let rows: String = (0..600).map(|row| format!("k{},{},{}\n", row % 3, row / 300, row % 7)).collect();
    write!(child.stdin.as_ref().unwrap(), "key,x,\"a \"\"b\"\"\"\n{rows}").unwrap();
    assert!(answers.nth(600).is_some());
    let text = get("/metrics");
    for part in [
        "\nresflow_rows_total 600",
        "\nresflow_keys 3",
        "\nresflow_drift_alarms_total{node=\"watch\"} 3",
        "\nresflow_queue_depth{thread=\"2\"} ",
        "\nresflow_window_score{score=\"guess\",measure=\"mae\",of=\"last\"} ",
        "\nresflow_latency_seconds_count{node=\"source_to_sink\"} 600",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert!(get("/health").ends_with("\r\nok\n"));
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn what_a_group_could_not_do_safely_is_refused_without_a_broker() {
    let folder = Folder::with(&[]);
    folder.run("new devices").ok();
    assert!(folder.run("check devices.toml").ok().contains("data.partition, data.offset"));
    assert!(folder.run("test").err.contains("0 passed, 0 failed, 2 skipped"));
    let text = folder.read("devices.toml");
    let secret = text.replace("group = ", "client.sasl.password = 'hunter2'\ngroup = ");
    let faults = [
        secret,
        text.replace("group = ", "client = { 'enable.auto.commit' = true }\ngroup = "),
        text.replace("\"devices\"", "\"../up\""),
        text.replace(", \"data.partition\", \"data.offset\"", ""),
        text.replace("horizon = 1", "horizon = 1\nsave = 'm'")
            + "[nodes.out]\ntype = 'write'\ninput = 'forecast'\npath = 'out.csv'\n",
        text.clone() + "[nodes.more]\ntype = 'friedman'\n",
        text.clone(),
    ];
    let said =
        faults.map(|text| (folder.write("p.toml", text), folder.run("run p.toml").fails(2, "error")).1).join("\n");
    assert!(!said.contains("hunter2"));
    insta::assert_snapshot!(said);
    folder.run("sweep devices.toml").fails(2, "must be a file");
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_build_without_kafka_says_how_to_get_it() {
    let folder = Folder::with(&[]);
    folder.run("new devices").ok();
    folder.run("run devices-send.toml").fails(2, "--features kafka");
    folder.run("run devices.toml --checkpoint state").fails(2, "--features kafka");
}

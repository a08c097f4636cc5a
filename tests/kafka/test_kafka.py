import json
import math
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import RESFLOW, ROOT, free_ports, until

MODEL = """
nodes.scaled = { type = "scale", input = "data.load" }
nodes.state = { type = "reservoir", input = "scaled", units = 100 }
nodes.guess = { type = "perceptron", input = "state", target = "data.load", horizon = 1, interval = 0.9 }
"""
OUTPUT = 'input = ["data.device", "guess", "guess.upper"]'
RUN = ("run", "p.toml", "--checkpoint", "state", "--checkpoint-every", "700ms", "--metrics", "0")


class Job:
    """1,000 devices in 4 partitions, and what one unbroken run on a file makes of them."""

    def __init__(self, broker, folder, start):
        self.broker, self.folder, self.start = broker, folder, start
        self.topic, self.out, self.rejects = broker.topic(4), broker.topic(2), broker.topic(1)
        self.read, self.rows, self.places, self.draw = broker.reader(self.out), [], [], random.Random(0)
        (folder / "p.toml").write_text(f"""{MODEL}
nodes.out = {{ type = "kafka_write", {OUTPUT}, brokers = "{broker.address}", topic = "{self.out}" }}
[nodes.data]
type = "kafka"
brokers = "{broker.address}"
topic = "{self.topic}"
group = "group-{self.topic}"
types = {{ device = "symbol", load = "number" }}
by = "device"
client = {{ session.timeout.ms = 3000, "heartbeat.interval.ms" = 300 }}
""")

    def send(self, count=10_000):
        rows = [
            {"device": f"d{self.draw.randrange(1000)}", "load": math.sin(row / 3000) + self.draw.random()}
            for row in range(len(self.rows), len(self.rows) + count)
        ]
        self.places += self.broker.send(self.topic, ((row["device"], json.dumps(row)) for row in rows))
        self.rows += rows

    def wait(self):
        until(lambda: {(own["partition"], own["offset"]) for own in self.read()} >= set(self.places))

    def check(self):
        """Returns how many messages were repeats. Those too must be right."""
        self.wait()
        (self.folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        (self.folder / "file.toml").write_text(f"""{MODEL}
nodes.data = {{ type = "read", path = "in.jsonl", by = "device" }}
nodes.out = {{ type = "write", {OUTPUT}, path = "out.jsonl" }}
""")
        assert self.start("run", "file.toml").wait() == 0
        expected = dict(zip(self.places, map(json.loads, (self.folder / "out.jsonl").open()), strict=True))
        for message in self.read():
            own = expected[message["partition"], message["offset"]]
            assert message.items() >= own.items() and message["(key)"].decode() == own["device"]
        return len(self.read()) - len(expected)


@pytest.fixture
def job(broker, tmp_path, start):
    return Job(broker, tmp_path, start)


def share(*workers):
    """Waits until each worker has some of the partitions, and each partition one worker."""
    until(
        lambda: (
            all(own := [worker.partitions() for worker in workers]) and sorted(sum(map(list, own), [])) == list("0123")
        )
    )


def test_workers_come_and_go_and_every_key_equals_one_run(job, start):
    job.send()
    first = start(*RUN)
    share(first)
    second = start(*RUN)
    job.send()
    share(first, second)
    job.send()
    first.terminate()
    assert first.wait() == 130 and "guess#" in first.said()
    share(second)
    assert job.check() == 0, "an orderly handover repeats nothing"

    # This one stores nothing of its own accord, so all that it learns has to be learned again.
    third = start(*RUN[:5], "1h", *RUN[6:])
    share(second, third)
    job.send()
    job.wait()
    third.kill()
    job.send()
    fourth = start(*RUN)
    share(second, fourth)

    for paused, other in ((second, fourth), (fourth, second)):
        job.send()
        paused.send_signal(signal.SIGSTOP)
        job.send()
        share(other)
        job.wait()
        paused.send_signal(signal.SIGCONT)
        job.send()
        share(second, fourth)
    job.send()
    second.kill()
    job.send()
    assert job.check() > 0 and fourth.poll() is None


def test_a_late_claim_on_a_state_costs_nothing(job, start):
    """What a worker does that was paused between its assignment and its claim."""
    worker = start(*RUN)
    job.send()
    job.wait()
    for folder in list(job.folder.glob("state/*/*/[01]/owner-*")):
        folder.rename(folder.with_name("owner-50"))
    job.send()
    job.check()
    assert worker.poll() is None and len(list(job.folder.glob("state/*/*/*/owner-51"))) == 2


def test_a_restart_of_the_broker_loses_nothing(job, start, broker):
    workers = [start(*RUN), start(*RUN)]
    share(*workers)
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)
    job.send(60_000)
    for worker in workers:
        worker.send_signal(signal.SIGCONT)
    broker.do("stop")
    try:
        until(lambda: workers[0].get("/health").startswith("503") and "warning: Kafka" in workers[0].said())
    finally:
        broker.do("start")
    job.send()
    job.check()
    until(lambda: all(worker.get("/health") == "ok\n" for worker in workers))


@pytest.mark.parametrize("where", ["file", "topic"])
def test_a_bad_message_is_set_aside(job, start, broker, where):
    bad = [b"{not json", b'{"device": "d1", "load": "high"}', b"\xff", None, b'{"other": 1}', b'{"load": 1e999}']
    job.send(500)
    places = broker.send(job.topic, (("d1", message) for message in bad))
    job.send(500)
    flags = ["--set=data.stop_at_end=true"] + [f"--set=data.rejects_topic={job.rejects}"] * (where == "topic")
    worker = start(*RUN, *flags)
    assert worker.wait() == 0 and "rejected rows 6" in worker.said(), worker.said()
    lines = [json.loads(line) for file in job.folder.glob("state/*/*/*.rejects.jsonl") for line in file.open()]
    kept = broker.reader(job.rejects)
    rejects = lines if where == "file" else until(lambda: len(kept()) == 6 and kept())
    assert [(own["partition"], own["offset"]) for own in rejects] == places and rejects[0]["row"] == "{not json"
    assert "in column `load` is not a number" in rejects[1]["error"] and job.check() == 0


def test_a_changed_model_and_a_lost_offset_are_refused(job, start, broker):
    job.send(1000)
    run = (*RUN, "--set=data.stop_at_end=true")
    assert start(*run).wait() == 0
    changed = start(*run, "--set=state.units=50")
    assert changed.wait() == 2 and "`units` of `state` was 100, and is now 50" in changed.said()
    empty = broker.topic(4)
    (folder,) = job.folder.glob("state/*/*")
    folder.rename(folder.with_name(empty))
    lost = start(*RUN, f"--set=data.topic={empty}")
    assert lost.wait(60) == 3 and "no longer has the offset" in lost.said()


def test_what_cannot_be_reached_is_reported_within_seconds(job, start):
    nowhere = f"127.0.0.1:{free_ports(1)}"
    for setting, message in [
        (f"data.brokers={nowhere}", f"no broker answers at {nowhere}: .*refused"),
        (f"out.brokers={nowhere}", f"no broker answers at {nowhere}"),
        ("data.topic=nothing", "there is no topic `nothing`"),
        ("out.topic=nothing", "there is no topic `nothing`"),
        ("data.client={ no.such = 1 }", "`no.such`: No such configuration property"),
    ]:
        started, worker = time.monotonic(), start(*RUN, "--set", setting)
        assert worker.wait() == 2 and re.search(message, worker.said()), worker.said()
        assert time.monotonic() - started < 15


def test_secrets_come_from_the_environment_and_appear_nowhere(job, start, broker):
    client = '{ security.protocol = "SASL_PLAINTEXT", sasl.mechanism = "PLAIN", sasl.username = "demo" }'
    settings = {"brokers": f"127.0.0.1:{broker.port + 2}", "client": client, "secrets": '{ sasl.password = "KEY" }'}
    flags = [f"--set={node}.{key}={value}" for node in ("data", "out") for key, value in settings.items()]
    run = (*RUN, *flags, "--set=data.stop_at_end=true", "--report=r.html", "--summary=s.json")
    job.send(1000)
    for arguments, key, code, message in [
        (run, "", 2, "names for `sasl.password` is not set"),
        (run, "wrong-secret", 2, "Authentication failed"),
        (
            (*run, '--set=data.secrets={ sasl.password = "KEY", fetch.min.bytes = "KEY", security.protocol = "KEY" }'),
            "demo-secret",
            2,
            "refused",
        ),
        (run, "demo-secret", 0, "1,000 rows"),
        (("check", "p.toml", "--resolved", *flags), "demo-secret", 0, '"KEY"'),
    ]:
        worker = start(*arguments, KEY=key)
        assert worker.wait() == code and message in worker.said(), worker.said()
    files = [file for file in job.folder.rglob("*") if file.is_file()]
    assert job.check() == 0 and len(files) > 10 and not any(b"-secret" in file.read_bytes() for file in files)


def test_the_example_runs_and_promtool_accepts_its_metrics(broker, start):
    for topic, partitions in (("readings", 4), ("forecasts", 4), ("alerts", 1)):
        broker.do("topic", topic, str(partitions))
    own = ("--set", f"brokers={broker.address}")
    assert start("new", "devices").wait() == 0
    assert start("run", "devices-send.toml", *own, "--set=devices=50", "--set=rows=50000").wait() == 0
    worker = start("run", "devices.toml", *own, *RUN[2:])
    text = until(
        lambda: (
            "resflow_rows_total 50000" in (text := worker.get("/metrics")) and text.count("lag_messages{") == 4 and text
        )
    )
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)

    def total(name):
        return sum(map(float, re.findall(rf"^resflow_{name}\S* (\S+)$", text, re.MULTILINE)))

    assert (total("keys"), total("lag_messages")) == (50, 0) and total("checkpoint_age_seconds") < 4 * 30
    errors = [total(rf'window_score\S*measure="mae",of="{guesser}"') for guesser in ("model", "last")]
    assert 0 < errors[0] < errors[1] and 'latency_seconds_bucket{node="state"' in text
    alerts = broker.reader("alerts")
    assert until(lambda: any(alert["load"] > 80 for alert in alerts())) and len(alerts()) < 2000


def test_the_examples_of_the_manual_run(tmp_path):
    page, port = (ROOT / "docs/kafka.md").read_text(), free_ports(5)
    commands, secured = (re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1] for language in ("sh", "toml"))
    (tmp_path / "secured.toml").write_text(secured)
    for folder in ("scripts", "pipelines"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    # The page's ports may be another program's, and the build is there already.
    commands = re.sub(r"910([12])", lambda found: str(port + 2 + int(found[1])), commands)
    commands = re.sub(r"resflow run \S+", rf"\g<0> --set brokers=127.0.0.1:{port}", commands)
    prelude = "trap 'kill -KILL $(jobs -p) || :; scripts/kafka stop' EXIT; cargo() { :; }"
    script = f"{prelude}\n{commands}resflow check secured.toml"
    own = {"KAFKA_PORT": str(port), "KAFKA_DIR": str(tmp_path / "broker"), "KAFKA_PASSWORD": "x", "no_proxy": "*"}
    own["PATH"] = f"{Path(RESFLOW).parent}:{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | own, timeout=300, text=True
    )
    assert printed.count('"device"') == 3 and "resflow_rows_total" in printed

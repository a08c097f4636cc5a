"""A real broker, and workers that are real processes. RESFLOW names a build with the feature `kafka`."""

import itertools
import json
import os
import re
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

ROOT = Path(__file__).resolve().parents[2]
RESFLOW = os.environ.get("RESFLOW", ROOT / "target/debug/resflow")
NUMBERS = itertools.count()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


def free_ports(count):
    """The first of some ports in a row, below those that the system hands out."""
    for first in range(19092, 30000, 7):
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
            return first
        except OSError:
            continue


class Broker:
    def __init__(self, folder):
        self.port = free_ports(3)
        self.address, self.folder = f"127.0.0.1:{self.port}", folder
        self.settings = {"bootstrap.servers": self.address, "log_level": 0}

    def do(self, *arguments):
        own = {"KAFKA_PORT": str(self.port), "KAFKA_DIR": str(self.folder)}
        subprocess.run([ROOT / "scripts/kafka", *arguments], env=os.environ | own, check=True)

    def topic(self, partitions, name=None):
        name, admin = name or f"topic{next(NUMBERS)}", AdminClient(self.settings)
        admin.create_topics([NewTopic(name, partitions)])[name].result()
        until(lambda: admin.list_topics(name, 10).topics[name].partitions)
        return name

    def send(self, topic, messages):
        """Sends pairs of a key and a value, and returns each one's partition and offset."""
        producer, places = Producer(self.settings | {"enable.idempotence": True}), {}
        for index, (key, value) in enumerate(messages):
            producer.produce(topic, value, key, on_delivery=lambda _, sent, index=index: places.update({index: sent}))
        producer.flush()
        return [(places[index].partition(), places[index].offset()) for index in range(len(places))]

    def reader(self, topic):
        """A function that returns all of a topic's messages so far, with their keys."""
        consumer, messages = Consumer(self.settings | {"group.id": "none", "enable.auto.commit": False}), []
        consumer.assign([TopicPartition(topic, own, 0) for own in consumer.list_topics(topic).topics[topic].partitions])

        def read():
            while more := [own for own in consumer.consume(10_000, 0.05) if not own.error()]:
                messages.extend(json.loads(own.value()) | {"(key)": own.key()} for own in more)
            return messages

        return read


class Worker(subprocess.Popen):
    def __init__(self, folder, *arguments, **environment):
        self.log = folder / f"worker{next(NUMBERS)}.log"
        with self.log.open("w") as log:
            command = [RESFLOW, *map(str, arguments)]
            super().__init__(command, cwd=folder, stdout=log, stderr=log, env=os.environ | environment)

    def said(self):
        return self.log.read_text()

    def get(self, path):
        assert self.poll() is None, self.said()
        address = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", self.said()))[0]
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address + path).read().decode()
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode()}"

    def partitions(self):
        return set(re.findall(r'resflow_keys\{partition="(\d+)"', self.get("/metrics")))


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("kafka"))
    broker.do("start")
    yield broker
    broker.do("stop")


@pytest.fixture
def start(tmp_path):
    workers = []

    def start(*arguments, **environment):
        workers.append(Worker(tmp_path, *arguments, **environment))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()

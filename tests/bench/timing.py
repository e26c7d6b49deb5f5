"""Clocks for the benchmarks."""

import contextlib
import json
import statistics
import time

RUNS = 21


def wall_seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def in_turns(*contenders, runs=RUNS):
    """The median seconds of each. They alternate, so all meet the same clocks and heat."""
    rounds = [[contender() for contender in contenders] for _ in range(runs + 1)][1:]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


@contextlib.contextmanager
def timed_client(connection, token):
    """Gives a function that times one request on an open connection, and decodes it afterwards."""

    def ask(method, path, body=None):
        start = time.perf_counter()
        connection.request(method, path, body, {"Authorization": f"Bearer {token}"})
        reply = connection.getresponse()
        text = reply.read()
        seconds = time.perf_counter() - start
        assert reply.status < 300, text
        return seconds, json.loads(text)

    with contextlib.closing(connection):
        yield ask


def encoded(body):
    return json.dumps(body).encode()

"""How many turns a second `dst-cl serve` answers, and whether they are what `predict` gives.

python benchmarks/load.py MODEL data/sgd --seconds 600

It starts a server of its own on loopback. Each client sends real dialogues turn by turn, and does
not pause. The clients share the machine with the server, so they are bare sockets.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles
from urllib.request import ProxyHandler, build_opener

import click
from attrs import define, field
from held_out import benchmark_option, held_out
from prometheus_client.parser import text_string_to_metric_families

import dst_cl

HOST, SAMPLES, TIMEOUT = "127.0.0.1", 10, 60


@define
class Load:
    port: int
    dialogues: Iterator[dst_cl.Dialogue]
    deadline: float = 0
    milliseconds: list[float] = field(factory=list)
    errors: Counter[str] = field(factory=Counter)
    states: defaultdict[tuple[str, int], Counter[str]] = field(factory=lambda: defaultdict(Counter))
    """By dialogue and turn: how often each state was the answer."""

    async def client(self) -> None:
        try:
            reader, writer = await asyncio.open_connection(HOST, self.port)
            for dialogue in self.dialogues:
                turns = []
                for number, turn in enumerate(dialogue.turns):
                    if time.perf_counter() > self.deadline:
                        writer.close()
                        return
                    turns.append({"system": turn.system, "user": turn.user})
                    began = time.perf_counter()
                    status, body = await post(reader, writer, json.dumps({"turns": turns}))
                    if status != "200":
                        self.errors[status] += 1
                        continue
                    self.milliseconds.append(1000 * (time.perf_counter() - began))
                    self.states[dialogue.id, number][spelled(json.loads(body)["state"])] += 1
        except (OSError, asyncio.IncompleteReadError) as error:
            self.errors[type(error).__name__] += 1

    def metrics(self) -> dict[str, float]:
        address = f"http://{HOST}:{self.port}/metrics"
        with build_opener(ProxyHandler({})).open(address, timeout=TIMEOUT) as response:
            families = text_string_to_metric_families(response.read().decode())
        return {sample.name: sample.value for family in families for sample in family.samples}

    async def run(self, clients: int, seconds: float) -> None:
        print("Seconds  Turns a second  Server's memory, MB")
        self.deadline = time.perf_counter() + seconds
        running = asyncio.gather(*(self.client() for _ in range(clients)))
        for sample in range(1, SAMPLES + 1):
            answered, began = len(self.milliseconds), time.perf_counter()
            await asyncio.sleep(self.deadline - seconds * (1 - sample / SAMPLES) - began)
            rate = (len(self.milliseconds) - answered) / (time.perf_counter() - began)
            memory = (await asyncio.to_thread(self.metrics))["process_resident_memory_bytes"]
            print(f"{seconds * sample / SAMPLES:7.0f}  {rate:14.0f}  {memory / 2**20:19.0f}")
        await running


async def post(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, body: str
) -> tuple[str, bytes]:
    head = f"POST /v1/track HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n\r\n"
    writer.write((head + body).encode())
    async with asyncio.timeout(TIMEOUT):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        length = re.findall(r"content-length: (\d+)", head)[0]
        return head.split()[1], await reader.readexactly(int(length))


def spelled(state: object) -> str:
    return json.dumps(state, sort_keys=True)


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@benchmark_option
@click.option("--seconds", type=click.IntRange(1, 3600), default=60, show_default=True)
@click.option("--clients", type=click.IntRange(1, 256), default=32, show_default=True)
@click.option("--threads", type=click.IntRange(1), help="The server's --threads.")
@click.option("--cache-turns", type=click.IntRange(0), help="The server's --cache-turns.")
def main(
    model: Path, data: Path, benchmark: str, seconds: int, clients: int, **flags: int | None
) -> None:
    tracker = dst_cl.Tracker.load(model, device="cpu")
    dialogues = held_out(data, benchmark, tracker.slots)
    command = [sys.executable, "-m", "dst_cl", "serve", str(model), "--host", HOST, "--port", "0"]
    command += [f"--{k.replace('_', '-')}={v}" for k, v in flags.items() if v is not None]
    with subprocess.Popen(
        [*command, "--device", "cpu"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout is not None
            if not (address := re.search(r":(\d+)$", server.stdout.readline())):
                raise click.ClickException("The server did not start.")
            load = Load(int(address[1]), cycle(dialogues))
            idle, began = load.metrics(), time.perf_counter()
            asyncio.run(load.run(clients, seconds))
            elapsed, metrics = time.perf_counter() - began, load.metrics()
        finally:
            server.terminate()
    if (answered := len(load.milliseconds)) < 2:
        raise click.ClickException(f"Too few answers to measure. Errors: {dict(load.errors)}")

    slowest = quantiles(load.milliseconds, n=100, method="inclusive")[-1]
    tracked = metrics["dst_cl_tracked_turns_total"]
    print(f"{clients} clients, {len(dialogues)} dialogues, {answered} answers in {elapsed:.0f} s")
    print(f"Turns a second: {answered / elapsed:.0f}")
    # Below 1, a small DATA came round again while it was cached, which flatters the rate.
    print(f"Turns that the model read for each answer: {tracked / answered:.2f}")
    print(f"Mean batch: {tracked / metrics['dst_cl_batch_size_count']:.1f}")
    busy = metrics["process_cpu_seconds_total"] - idle["process_cpu_seconds_total"]
    print(f"The server's processor time for each answer: {1000 * busy / answered:.1f} ms")
    print(f"Median: {median(load.milliseconds):.0f} ms; 99th percentile: {slowest:.0f} ms")
    print(f"Errors: {dict(load.errors) or 0}")
    asked = {identifier for identifier, _ in load.states}
    equal = sum(
        load.states[each.id, each.turn][spelled(each.state)]
        for each in tracker.predict(each for each in dialogues if each.id in asked)
    )
    print(f"Answers that equal predict's: {equal} of {answered}")
    sys.exit(bool(load.errors) or equal < answered)


if __name__ == "__main__":
    main()

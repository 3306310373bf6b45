"""The full protocol on a real model: ours against Inspect AI, against no reuse, and against the limit.

    python benchmarks/generation.py /path/to/inspect-env/bin/python --size 360M --task arithmetic

Ours and Inspect's are whole commands. Ours includes loading the model; Inspect's server is already up.
That server is llama.cpp's own, from the same wheel, with the same file, slots and threads, and its prompt
cache on.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from inspect_peer import Inspect, measure
from msgspec.structs import replace

from harness.backends.llamacpp import engine, load, wire
from harness.backends.llamacpp.source import resolve
from harness.protocols.dialogue import Dialogue
from harness.protocols.runner import Workspace
from harness.study import load_study

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))
from support_servers import llama_server  # noqa: E402

STUDY = """
[models.smol]
backend = "llamacpp"
source = "HuggingFaceTB/SmolLM2-{size}-Instruct"
quantization = "{quantization}"
slots = {slots}

[[cells]]
model = "smol"
task = "{task}"
items = {items}
max_tokens = {tokens}
review_tokens = {tokens}
"""


def afresh(cell, spec, count):
    """Seconds an item, one request at a time, each prompt filled from its start."""
    cached_body = wire.completion_body
    with (
        closing(load(replace(spec, slots=1), print)) as backend,
        patch.object(wire, "completion_body", lambda *call: cached_body(*call) | {"cache_prompt": False}),
    ):
        started = time.perf_counter()
        for item in cell.items()[:count]:
            cell.protocol.converse(Dialogue(backend), item)
        return (time.perf_counter() - started) / count


def best_rates(gguf, slots):
    """Tokens a second with nothing else to do: filling one long prompt, and decoding a full batch."""
    filled, decoded = 256, 24
    with closing(engine.Engine(gguf, engine.settings(slots, filled + 8))) as raw:

        def call(slot, prompt, predict):
            body = {"prompt": list(range(100, 100 + prompt)), "n_predict": predict, "id_slot": slot}
            raw.complete(body | {"ignore_eos": True, "cache_prompt": False, "temperature": 0})

        def seconds(*calls):
            started = time.perf_counter()
            with ThreadPoolExecutor(slots) as pool:
                list(pool.map(call, *zip(*calls, strict=True)))
            return time.perf_counter() - started

        fill = min(seconds((0, filled, 1)) for _ in range(2))
        decode = seconds(*((slot, 1, decoded) for slot in range(slots)))
    return filled / fill, slots * decoded / decode


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", help="the Python of an environment with inspect-ai and openai")
    parser.add_argument("--size", default="360M")
    parser.add_argument("--quantization", default="q8_0")
    parser.add_argument("--task", default="arithmetic")
    parser.add_argument("--items", type=int, default=32)
    parser.add_argument(
        "--afresh-items", type=int, default=3, help="fewer, as that run is slow and unbatched"
    )
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=64)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "generation.toml"
        path.write_text(STUDY.format(**vars(options)))
        (cell,) = load_study(path).cells
        spec = replace(cell.spec, context=max(map(cell.protocol.context, cell.items())))
        gguf = resolve(spec, print).path

        ours = measure([sys.executable, "-m", "pytest", "cells", "--study", path, "-q"], cwd=ROOT).wall
        rows = Workspace(path.parent / "recordings").find(cell.job()).rows.values()
        turns = [turn for row in rows for turn in row.turns.values()]
        with llama_server(gguf, options.slots, spec.context, engine.thread_count()) as url:
            peer = Inspect(options.peer, path.parent / "inspect")
            theirs = peer.generate(cell, url, "llama-server", options.slots).wall
        print(f"Calls an item: ours {len(turns) / len(rows):.2f}, Inspect's {peer.means()['calls']:.2f}")

    filled = sum(turn.prompt_tokens - turn.cached_tokens for turn in turns)
    decoded = sum(turn.completion_tokens - 1 for turn in turns)  # a call's first token comes with its prompt
    fill_rate, decode_rate = best_rates(gguf, options.slots)
    print(f"{filled} tokens filled, at best {fill_rate:.0f} a second; {decoded} decoded, {decode_rate:.0f}")
    seconds = {
        "Ours": ours / len(rows),
        "Inspect AI on llama.cpp's server": theirs / len(rows),
        "One request at a time, filled afresh": afresh(cell, spec, options.afresh_items),
        "The limit": (filled / fill_rate + decoded / decode_rate) / len(rows),
    }
    print("\n| Run | Items an hour | Our speed over it |\n|---|---|---|")
    for name, each in seconds.items():
        print(f"| {name} | {3600 / each:.0f} | {each / seconds['Ours']:.2f} |")


if __name__ == "__main__":
    main()

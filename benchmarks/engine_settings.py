"""CPU time of the whole protocol under llama.cpp settings, and the tokens that each call computes.

    python benchmarks/engine_settings.py flash_attention=0,kv_unified=0 flash_attention=1,kv_unified=1

Greedy text moves with the settings, so compare the time a token.
"""

import argparse
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from harness.backends.base import ModelSpec
from harness.backends.llamacpp import engine, load
from harness.protocols.always_revise import AlwaysRevise
from harness.protocols.dialogue import Dialogue
from harness.protocols.prompts import TEMPLATES, task_prompt
from harness.tasks import resolve_task
from harness.tasks.base import TaskSpec


def run(options, changes):
    task = resolve_task(options.task, TaskSpec(), Path())
    items = list(task.load())[: options.items]
    protocol = AlwaysRevise(
        kind=task.kind,
        prompt=task_prompt(task.kind, "v1"),
        review=TEMPLATES["v1"],
        max_tokens=options.tokens,
        review_tokens=options.tokens,
    )
    slots = changes.get("slots", options.slots)
    context = max(map(protocol.context, items))
    spec = ModelSpec(source=options.model, quantization=options.quantization, slots=slots, context=context)
    with patch.object(engine, "settings", return_value=engine.settings(slots, context) | changes):
        backend = load(spec, print)
    waiting, turns = iter(items), defaultdict(list)

    def serve(slot):
        for item in waiting:
            dialogue = Dialogue(backend, slot)
            protocol.converse(dialogue, item)
            for name, turn in dialogue.turns.items():
                turns[name].append(turn)

    with closing(backend), ThreadPoolExecutor(slots) as pool:
        cpu, wall = time.process_time(), time.perf_counter()
        list(pool.map(serve, range(slots)))
        return turns, time.process_time() - cpu, time.perf_counter() - wall


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("settings", nargs="*", default=[""], help="NAME=NUMBER,... to change, one run each")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--quantization", default="q8_0")
    parser.add_argument("--task", default="arithmetic")
    parser.add_argument("--items", type=int, default=24)
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--calls", action="store_true", help="show each call's mean token counts")
    options = parser.parse_args()
    for text in options.settings:
        changes = {name: int(value) for name, value in (pair.split("=") for pair in text.split(",") if pair)}
        turns, cpu, wall = run(options, changes)
        filled = {name: sum(t.prompt_tokens - t.cached_tokens for t in each) for name, each in turns.items()}
        written = {name: sum(t.completion_tokens for t in each) for name, each in turns.items()}
        total = sum(filled.values()) + sum(written.values())
        print(
            f"{text or 'defaults'}: {cpu:.1f} s of CPU, {wall:.1f} s in all, {sum(filled.values())} filled,"
            f" {sum(written.values())} generated, {1000 * cpu / total:.2f} ms of CPU a token",
            flush=True,
        )
        for name, each in turns.items() if options.calls else ():
            prompt = sum(turn.prompt_tokens for turn in each)
            means = (count / len(each) for count in (prompt, filled[name], written[name]))
            print("  {:20} prompt {:6.1f}  filled {:5.1f}  generated {:5.1f}".format(name, *means))


if __name__ == "__main__":
    main()

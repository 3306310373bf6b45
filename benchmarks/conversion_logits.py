"""The converted model's tokens and logprobs against transformers in float32.

    python benchmarks/conversion_logits.py --reference-python PYTHON

PYTHON is an interpreter with torch and transformers, which this project does not depend on.
"""

import argparse
import json
import subprocess
import sys

QUESTIONS = (
    "What is the capital of France?",
    "A shop has 1,248 pens and sells 379. How many are left?",
    "Which is a metal?\nA. wood\nB. copper\n\n  Answer with a letter.",
    "Write a Python function that squares x; name it carré.",
)
STEPS = 24


def reference(name):
    """For each question: the prompt's ids, the greedy text so far, and the top five at each step."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    cases = []
    for question in QUESTIONS:
        turns = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
        options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        result = model.generate(**prompt, max_new_tokens=STEPS, **options)
        tops = [logits[0].log_softmax(-1).topk(5) for logits in result.logits]
        steps = [list(zip(top.indices.tolist(), top.values.tolist(), strict=True)) for top in tops]
        cases.append({"question": question, "prompt": prompt["input_ids"][0].tolist(), "steps": steps})
    return cases


def compare(name, quantization, cases):
    import numpy as np

    from harness.backends.base import Message, ModelSpec, Request
    from harness.backends.llamacpp import load, wire

    backend = load(ModelSpec(source=name, quantization=quantization, slots=1, context=256), print)
    probe = Request(messages=(), max_tokens=1, logprobs=True, alternatives=1000)
    same_prompt, same_best, gaps = [], [], []
    for case in cases:
        tokens = list(case["prompt"])
        same_prompt.append(backend._prompts.encode([Message("user", case["question"])]) == tokens)
        for top in case["steps"]:
            chunks = backend._engine.complete(wire.completion_body(probe, tokens, 0))
            (entry,) = chunks[0]["choices"][0]["logprobs"]["content"]
            ours = {other["id"]: other["logprob"] for other in entry["top_logprobs"]}
            same_best.append(entry["id"] == top[0][0])
            gaps += [abs(ours[token] - logprob) for token, logprob in top]
            tokens.append(top[0][0])  # both follow the reference's text
    backend.close()
    print(
        f"{quantization}: same prompt tokens {sum(same_prompt)}/{len(cases)}, same likeliest token"
        f" {sum(same_best)}/{len(same_best)}, logprob gap: mean {np.mean(gaps):.4f}, largest {max(gaps):.4f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--reference-python", default=sys.executable)
    parser.add_argument("--reference-only", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.reference_only:
        print(json.dumps(reference(arguments.model)))
    else:
        command = [arguments.reference_python, __file__, "--model", arguments.model, "--reference-only"]
        expected = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        for each in ("f16", "q8_0", "q4_0"):
            compare(arguments.model, each, expected)

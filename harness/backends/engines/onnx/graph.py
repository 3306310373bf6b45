"""A model as one ONNX graph over a ragged batch: Llama's, with the biases and norms that its file adds.

The tokens of all slots, prompts and replies alike, are the rows of one matrix, so a step reads the weights
once. Only attention is done slot by slot, each on its own cache.
"""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from harness.backends.engines import int8
from harness.backends.engines.architectures import ARCHITECTURES
from harness.backends.engines.header import ROTARY_LAYERS, Header

_CONTRIB = "com.microsoft"


class _Graph:
    def __init__(self, path: Path, header: Header) -> None:
        self._path, self._header = path, header
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._constants: list[Any] = []
        self._names = (f"v{index}" for index in count())

    def op(self, kind: str, *inputs: str, more_outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        name = next(self._names)
        self._nodes.append(helper.make_node(kind, inputs, (name, *more_outputs), **attributes))
        return name

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def output(self, name: str) -> str:
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        return name

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        name = next(self._names)
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, name: str) -> str:
        """Left in the file, for the runtime to read."""
        stored = self._header.tensors[name]
        kind = helper.np_dtype_to_tensor_dtype(stored.dtype)
        tensor = TensorProto(name=name, data_type=kind, dims=stored.shape, data_location=TensorProto.EXTERNAL)
        for key, value in (("location", self._path.name), ("offset", stored.offset), ("length", stored.size)):
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return name

    def serialize(self) -> bytes:
        graph = helper.make_graph(self._nodes, "decoder", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid(_CONTRIB, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString())


class Decoder(_Graph):
    def __init__(self, path: Path, header: Header, slots: int) -> None:
        super().__init__(path, header)
        self._architecture = ARCHITECTURES[header.fields["general.architecture"]]
        self._rotation = self.constant(int8.ROTATION, np.float32)
        self._blocks, self._last_axis = self.constant([-1, int8.BLOCK]), self.constant([-1])
        self._step = self.constant(1 / int8.LARGEST, np.float32)
        self._one, self._zero_point = self.constant(1, np.float32), self.constant(128, np.uint8)
        self._rope = self.input("cos"), self.input("sin")
        self._slots = [
            (
                self.input(f"rows.{slot}", TensorProto.INT64),
                self.input(f"last.{slot}", TensorProto.INT32),
                self.input(f"length.{slot}", TensorProto.INT32),
            )
            for slot in range(slots)
        ]
        live, wanted = self.input("live", TensorProto.INT64), self.input("wanted", TensorProto.INT64)
        hidden = self.input("embedded")
        layers = header.shape("block_count")
        for layer in range(layers):
            attended = self._attention(hidden, layer)
            if layer == layers - 1:  # the cache is full, so rows whose logits nobody wants can stop here
                hidden, live = self.op("Gather", hidden, wanted), self.op("Gather", live, wanted)
            (change,) = self._linear(self.op("Gather", attended, live), f"blk.{layer}.attn_output")
            hidden = self.op("Add", hidden, change)
            hidden = self.op("Add", hidden, self._feed_forward(hidden, f"blk.{layer}"))
        (logits,) = self._linear(self._norm(hidden, "output_norm"), "output")
        self.logits = self.output(logits)

    def _attention(self, hidden: str, layer: int) -> str:
        normed = self._norm(hidden, f"blk.{layer}.attn_norm")
        names = [f"blk.{layer}.attn_{part}" for part in "qkv"]
        packed = self.op(
            "Concat", *map(self._finish_heads, self._linear(normed, *names), names, strict=True), axis=1
        )
        attended = []
        for slot, (rows, last, length) in enumerate(self._slots):
            caches = cache_names(slot, layer)
            attended.append(
                self.op(
                    "GroupQueryAttention",
                    *(self.op("Gather", packed, rows), "", ""),
                    *(*map(self.input, caches), last, length, *self._rope),
                    more_outputs=tuple(self.output(f"{name}.out") for name in caches),
                    domain=_CONTRIB,
                    num_heads=self._header.shape("attention.head_count"),
                    kv_num_heads=self._header.shape("attention.head_count_kv"),
                    do_rotary=self._header.fields[ROTARY_LAYERS][layer],
                    rotary_interleaved=int(self._architecture.rotates_pairs),
                )
            )
        return self.op("Squeeze", self.op("Concat", *attended, axis=1), self.constant([0]))

    def _finish_heads(self, rows: str, name: str) -> str:
        tensors = self._header.tensors
        if f"{name}.bias" in tensors:
            rows = self.op("Add", rows, self.weight(f"{name}.bias"))
        if norm := tensors.get(f"{name}_norm.weight"):  # over each head by itself
            heads = self._norm(self.op("Reshape", rows, self.constant([0, -1, *norm.shape])), f"{name}_norm")
            rows = self.op("Reshape", heads, self.constant([0, -1]))
        return rows

    def _feed_forward(self, hidden: str, block: str) -> str:
        normed = self._norm(hidden, f"{block}.ffn_norm")
        gate, up = self._linear(normed, f"{block}.ffn_gate", f"{block}.ffn_up")
        silu = self.op("QuickGelu", gate, alpha=1.0, domain=_CONTRIB)
        return self._linear(self.op("Mul", silu, up), f"{block}.ffn_down")[0]

    def _norm(self, rows: str, name: str) -> str:
        epsilon = self._header.setting("attention.layer_norm_rms_epsilon")
        return self.op("RMSNormalization", rows, self.weight(f"{name}.weight"), epsilon=epsilon)

    def _linear(self, rows: str, *names: str) -> list[str]:
        """Each row has its own scale, so a token's result does not depend on the rest of the batch."""
        turned = self.op("MatMul", self.op("Reshape", rows, self._blocks), self._rotation)
        width = self._header.tensors[f"{names[0]}.weight"].shape[0]
        turned = self.op("Reshape", turned, self.constant([-1, width]))
        scales = self.op("Mul", self.op("ReduceMax", self.op("Abs", turned), self._last_axis), self._step)
        integers = self.op("QuantizeLinear", self.op("Div", turned, scales), self._one, self._zero_point)
        products = (
            self.op(
                "MatMulIntegerToFloat",
                *(integers, self.weight(f"{name}.weight"), self._one, self.weight(f"{name}.scale")),
                self._zero_point,
                domain=_CONTRIB,
            )
            for name in names
        )
        return [self.op("Mul", product, scales) for product in products]


def cache_names(slot: int, layer: int) -> tuple[str, str]:
    return f"keys.{slot}.{layer}", f"values.{slot}.{layer}"

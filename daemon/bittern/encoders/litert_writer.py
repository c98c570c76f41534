"""Writing .tflite files with the schema that LiteRT ships, so without TensorFlow."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from bittern.arrays import Floats

LAST_SHORT_OPCODE = 127


def serialise(model: Any) -> bytes:
    builder = flatbuffers.Builder(1 << 20)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def parse(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content)


class LiteRtWriter:
    """Collects tensors, which are known by their index, and operators."""

    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[])
        self._buffers = [schema.BufferT()]
        self._ops: list[int] = []

    def __call__(
        self, op: str, inputs: Sequence[int], shape: Sequence[int], options: Any = None
    ) -> int:
        code = getattr(schema.BuiltinOperator, op)
        if code not in self._ops:
            self._ops.append(code)
        out = self.tensor(shape)
        operator = schema.OperatorT(self._ops.index(code), list(inputs), [out])
        if options is not None:
            kind = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = options
        self._graph.operators.append(operator)
        return out

    def tensor(self, shape: Sequence[int]) -> int:
        index = len(self._graph.tensors)
        self._graph.tensors.append(schema.TensorT(shape=list(shape), name=f"t{index}"))
        return index

    def shape(self, tensor: int) -> list[int]:
        return list(self._graph.tensors[tensor].shape)

    def constant(self, array: NDArray[Any], scale: Floats | None = None) -> int:
        index = self.tensor(array.shape)
        tensor = self._graph.tensors[index]
        tensor.type = getattr(schema.TensorType, array.dtype.name.upper())
        tensor.buffer = len(self._buffers)
        self._buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        if scale is not None:
            zeros = np.zeros(len(scale), np.int64)
            tensor.quantization = schema.QuantizationParametersT(scale=scale, zeroPoint=zeros)
        return index

    def model(self, given: int, *outputs: int) -> bytes:
        self._graph.inputs, self._graph.outputs = [given], list(outputs)
        codes = [
            schema.OperatorCodeT(min(code, LAST_SHORT_OPCODE), builtinCode=code)
            for code in self._ops
        ]
        return serialise(schema.ModelT(3, codes, [self._graph], buffers=self._buffers))

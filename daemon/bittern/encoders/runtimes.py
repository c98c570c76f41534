"""onnxruntime and LiteRT behind one call: an input array to a list of outputs.

Each is imported only when used, since the other would cost tens of megabytes.
"""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bittern.arrays import Floats

Runner = Callable[[Floats], list[Floats]]

XNNPACK_DEFAULTS_AND_FP16 = 0x7


def onnx_session(
    model: Path | bytes, threads: int = 1, *, optimise: bool = True, single: bool = False
) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # failures arrive as exceptions
    if single:
        options.add_free_dimension_override_by_name("batch", 1)
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnx_runner(model: Path | bytes, threads: int = 1, *, single: bool = False) -> Runner:
    session = onnx_session(model, threads, single=single)
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})


def litert_runner(model: Path, threads: int = 1) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    def start() -> Runner:
        interpreter = Interpreter(str(model), num_threads=threads)
        port = interpreter.get_input_details()[0]["index"]
        outputs = [output["index"] for output in interpreter.get_output_details()]
        shape: tuple[int, ...] = ()

        def run(x: Floats) -> list[Floats]:
            nonlocal shape
            if x.shape != shape:
                interpreter.resize_tensor_input(port, shape := x.shape)
                interpreter.allocate_tensors()
            interpreter.set_tensor(port, x)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in outputs]

        return run

    return _per_thread(start)


def litert_fp16_runner(model: Path, threads: int = 1) -> Runner:
    """Takes one window at a time. Only this newer API can ask XNNPACK for fp16 arithmetic."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.cpu_options import CpuOptions
    from ai_edge_litert.options import Options

    def start() -> Runner:
        cpu = CpuOptions(num_threads=threads, xnnpack_flags=XNNPACK_DEFAULTS_AND_FP16)
        compiled = CompiledModel.from_file(str(model), options=Options(cpu_options=cpu))
        inputs, outputs = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
        shapes = [output.get_tensor_details()["shape"] for output in outputs]

        def run(x: Floats) -> list[Floats]:
            inputs[0].write(np.ascontiguousarray(x))
            compiled.run_by_index(0, inputs, outputs)
            pairs = zip(outputs, shapes, strict=True)
            return [
                out.read(int(np.prod(shape)), np.float32).reshape(shape) for out, shape in pairs
            ]

        return run

    return _per_thread(start)


def _per_thread(start: Callable[[], Runner]) -> Runner:
    """A LiteRT model holds its tensors, so two workers cannot share one."""
    local = threading.local()

    def run(x: Floats) -> list[Floats]:
        if not hasattr(local, "run"):
            local.run = start()
        outputs: list[Floats] = local.run(x)
        return outputs

    return run

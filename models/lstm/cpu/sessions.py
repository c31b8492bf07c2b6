"""The ONNX Runtime sessions that multiply by the network's weights.

ONNX Runtime imports in a tenth of a second and compiles nothing. NumPy's own matrix product is
unsuitable, because its BLAS leaves threads spinning on the cores that other batches need.
"""

from collections.abc import Mapping
from functools import cache
from string import Template
from types import ModuleType
from typing import Any

import numpy as np

from nightscore.environment import override_environment
from nightscore.models.architecture import Floats
from nightscore.models.lstm.layout import DIRECTIONS, NetworkWeights

# Keras orders the gates input, forget, cell, output. ONNX orders them input, output, forget, cell.
_ONNX_GATES, _FIRST_STEP_GATES = [0, 3, 1, 2], [0, 2, 3]
# One direction. Its first step starts from zero, so it needs no recurrent product and no forget
# gate. Computing it apart halves its cost, and a short review has only a few steps.
_LSTM_GRAPH = Template("""
(float[B, F] first, float[T, B, F] others, int32[B] counts)
=> (float[B, H] first_state, float[T, 1, B, H] other_states) {
    gates = Gemm<transB = 1>(first, first_kernel, first_bias)
    input_logit, cell_logit, output_logit = Split<axis = 1, num_outputs = 3>(gates)
    input_gate = Sigmoid(input_logit)
    candidate = Tanh(cell_logit)
    output_gate = Sigmoid(output_logit)
    cell = Mul(input_gate, candidate)
    activation = Tanh(cell)
    first_state = Mul(output_gate, activation)
    axes = Constant<value_ints = [0]>()
    initial_state = Unsqueeze(first_state, axes)
    initial_cell = Unsqueeze(cell, axes)
    other_states = LSTM<direction = "$direction", hidden_size = $units>(
        others, kernel, recurrent, bias, counts, initial_state, initial_cell
    )
}""")
_ONNX_HEADER = '<ir_version: 10, opset_import: ["": 21]>'


def create_layer_sessions(weights: NetworkWeights) -> dict[str, Any]:
    """Return a single-threaded session for each LSTM direction and each head, by name."""
    arrays, sessions = weights.to_named_arrays(), {}
    for layer in range(weights.size.layers):
        for side, onnx_side in zip(DIRECTIONS, ("forward", "reverse"), strict=True):
            name = f"lstm{layer}.{side}"
            parts = (arrays[f"{name}.{part}"] for part in ("kernel", "recurrent_kernel", "bias"))
            sessions[name] = _create_lstm_session(onnx_side, *parts)
    for name in ("review_head", "step_head"):
        if f"{name}.kernel" in arrays:
            sessions[name] = create_session(
                "(float[B, F] x) => (float[B, C] y) { y = Gemm(x, kernel, bias) }",
                {part: arrays[f"{name}.{part}"] for part in ("kernel", "bias")},
            )
    return sessions


def _create_lstm_session(direction: str, kernel: Floats, recurrent: Floats, bias: Floats) -> Any:
    """Return a session of `_LSTM_GRAPH` for weights in Keras's layout."""

    def select_gates(weight: Floats, indices: list[int]) -> Floats:
        gates = np.split(weight.T, len(_ONNX_GATES))
        return np.concatenate([gates[index] for index in indices])

    constants = {
        "first_kernel": select_gates(kernel, _FIRST_STEP_GATES),
        "first_bias": select_gates(bias, _FIRST_STEP_GATES),
        "kernel": select_gates(kernel, _ONNX_GATES)[None],
        "recurrent": select_gates(recurrent, _ONNX_GATES)[None],
        # ONNX adds a second bias to the recurrent product.
        "bias": np.append(select_gates(bias, _ONNX_GATES), np.zeros_like(bias))[None],
    }
    return create_session(
        _LSTM_GRAPH.substitute(direction=direction, units=len(recurrent)), constants
    )


def create_session(graph: str, constants: Mapping[str, Floats], thread_count: int = 1) -> Any:
    """Return a session of `graph`, which is a signature and a body in ONNX's text syntax."""
    import onnx.numpy_helper
    import onnx.parser

    onnxruntime = _import_onnxruntime()
    model = onnx.parser.parse_model(f"{_ONNX_HEADER}\noperation {graph}")
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    # By default, an idle thread spins on a core that the batches need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A pattern would be kept for every batch shape that has occurred.
    options.enable_mem_pattern = False
    # An arena would keep each session's peak memory.
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


@cache
def _import_onnxruntime() -> ModuleType:
    # Its telemetry is on by default. The variable is read once, when the library initializes.
    with override_environment({"ORT_DISABLE_TELEMETRY": "1"}):
        import onnxruntime

    # Errors only: it warns about hardware that it cannot identify, as in a container.
    onnxruntime.set_default_logger_severity(3)
    module: ModuleType = onnxruntime
    return module

"""Running a graph in ONNX Runtime, for a turn at a time on a CPU."""

import os
from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import NDArray


class Session:
    """Copies of a model share it, since it never changes."""

    def __init__(self, model: bytes) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Nothing may leave a user's machine unasked.
        from onnxruntime import InferenceSession, SessionOptions

        options = SessionOptions()
        options.intra_op_num_threads = 1  # One turn is too little work to share out.
        options.enable_mem_pattern = False  # It would keep a plan for every length of turn.
        options.log_severity_level = 3
        self._session = InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs: dict[str, list[int | str]] = {
            each.name: each.shape for each in self._session.get_inputs()
        }
        """The shape of each input, with a name for a size that may vary."""
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(self._outputs, inputs)
        return outputs

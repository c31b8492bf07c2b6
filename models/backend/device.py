"""Imports Keras on TensorFlow, selects the device, and recovers from out-of-memory errors."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from tempfile import TemporaryFile
from types import ModuleType
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nightscore.environment import override_environment
from nightscore.errors import NightscoreError

type DeviceSetting = Literal["auto", "cpu", "gpu"]

_STDERR_DESCRIPTOR = 2
_CUDA_DRIVER = "libcuda.so.1"
# Whether `select_device` chose the CPU before TensorFlow was imported.
_is_gpu_disabled = False


@cache
def import_keras() -> ModuleType:
    """Import and return Keras on TensorFlow, without its start-up logs.

    Raises:
        NightscoreError: This process has already imported Keras with another backend.
    """
    log_level = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3")
    variables = {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": log_level}
    with override_environment(variables), _capture_stderr():
        import keras
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")
    if (backend := keras.backend.backend()) != "tensorflow":
        raise NightscoreError(
            f"Keras was imported with backend={backend!r}, and nightscore requires 'tensorflow'. "
            "Set KERAS_BACKEND=tensorflow before importing Keras."
        )
    tf.get_logger().setLevel("ERROR")
    # TF32 has a 10-bit mantissa, so a score would vary with the size of its batch.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if _is_gpu_disabled:
        with suppress(RuntimeError):
            tf.config.set_visible_devices([], "GPU")
    for gpu in gpus:
        # This fails if the calling program has already configured or initialized the GPU.
        with suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)
    module: ModuleType = keras
    return module


def select_device(setting: DeviceSetting) -> str:
    """Configure this process's device before a model is loaded. Return "cpu" or the GPU's name.

    TensorFlow is imported only if a GPU may be used.
    """
    global _is_gpu_disabled
    if "tensorflow" not in sys.modules:
        _is_gpu_disabled = setting == "cpu"
        if setting == "cpu" or (setting == "auto" and not _may_have_gpu()):
            return "cpu"
    import_keras()
    import tensorflow as tf

    gpus = tf.config.get_visible_devices("GPU")
    if setting == "gpu" and not gpus:
        raise NightscoreError(
            "NIGHTSCORE_DEVICE is gpu, but TensorFlow finds no GPU. Install nightscore[gpu] and "
            "check the driver with nvidia-smi, or set NIGHTSCORE_DEVICE=auto."
        )
    if not gpus:
        return "cpu"
    if setting == "cpu":
        try:
            tf.config.set_visible_devices([], "GPU")
        except RuntimeError:
            raise NightscoreError(
                "NIGHTSCORE_DEVICE is cpu, but TensorFlow already uses a GPU in this process. "
                "Start a new process, or set NIGHTSCORE_DEVICE=auto."
            ) from None
        return "cpu"
    return str(tf.config.experimental.get_device_details(gpus[0]).get("device_name", "gpu"))


def is_on_gpu() -> bool:
    """Return whether TensorFlow computes on a GPU in this process."""
    if "tensorflow" not in sys.modules:
        return False
    import_keras()
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def run_with_oom_backoff[T](
    function: Callable[[NDArray[np.int64]], T], indices: NDArray[np.int64]
) -> list[T]:
    """Call `function(indices)`, and split `indices` in half recursively when memory runs out.

    Returns:
        The result of each call that succeeded, in the order of `indices`.
    """
    import_keras()
    import tensorflow as tf

    try:
        return [function(indices)]
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        if len(indices) == 1:
            raise NightscoreError(
                "The device ran out of memory on a single review. "
                "Free some of its memory, or set NIGHTSCORE_DEVICE=cpu."
            ) from error
    # Outside the handler, whose traceback would keep the failed batch's tensors alive.
    halves = np.array_split(indices, 2)
    return [result for half in halves for result in run_with_oom_backoff(function, half)]


def _may_have_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL(_CUDA_DRIVER)
    except OSError:
        return False
    return True


@contextmanager
def _capture_stderr() -> Iterator[None]:
    """Buffer what native libraries write to stderr, and write it out only on an exception."""
    sys.stderr.flush()
    original_descriptor = os.dup(_STDERR_DESCRIPTOR)
    with TemporaryFile() as buffer:
        os.dup2(buffer.fileno(), _STDERR_DESCRIPTOR)
        try:
            yield
        except BaseException:
            buffer.seek(0)
            os.write(original_descriptor, buffer.read())
            raise
        finally:
            os.dup2(original_descriptor, _STDERR_DESCRIPTOR)
            os.close(original_descriptor)

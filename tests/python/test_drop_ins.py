"""Scripts written for LiteRT and ONNX Runtime, run with each and with Tegula's module in its place."""

import ai_edge_litert.interpreter
import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import tegula.litert
import tegula.onnxruntime


def assert_same(ours, theirs):
    """Structures match exactly, and float arrays within the float tolerance."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple):
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other)
    elif isinstance(theirs, np.ndarray | np.generic):
        allowed = 1e-4 * np.abs(theirs).max(initial=0) + 1e-6 if theirs.dtype.kind == "f" else 0
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=allowed)
    else:
        assert ours == theirs


def compare_with_litert(script):
    assert_same(script(tegula.litert), script(ai_edge_litert.interpreter))


def compare_with_onnxruntime(script):
    assert_same(script(tegula.onnxruntime), script(onnxruntime))


def noise(shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


@pytest.mark.parametrize(
    "name",
    [
        "models/tf2_mobilenet_v2_1.0_224_ptq",
        "models/ssd_mobilenet_v1_coco_quant",
        "models/mp_hand_landmark_lite",
        "models/arm_ds_cnn_s_int16x8",
        "converter/tcn_dynbatch_int8",
        "converter/dilated2d_dynhw_float",
        "converter/stream",
    ],
)
def test_details(shared, name):
    def script(litert):
        interpreter = litert.Interpreter(model_path=str(shared / f"{name}.tflite"))
        found = [interpreter.get_input_details(), interpreter.get_output_details(), interpreter.get_tensor_details()]
        if "dynhw" in name:
            interpreter.resize_tensor_input(0, [1, 17, 19, 8], strict=True)
        interpreter.allocate_tensors()
        found += [interpreter.get_input_details(), interpreter.get_signature_list(), interpreter.num_subgraphs()]
        if "dynhw" in name:  # LiteRT learns this output's shape only by running
            interpreter.invoke()
        return [*found, interpreter.get_output_details()]

    compare_with_litert(script)


def test_classifying_a_photo(shared):
    def script(litert):
        interpreter = litert.Interpreter(str(shared / "models/mobilenet_v1_0.25_224_float.tflite"), num_threads=2)
        interpreter.allocate_tensors()
        (image,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
        photo = Image.open(shared / "photos/owl.jpg").resize(tuple(image["shape"][2:0:-1]))
        interpreter.set_tensor(image["index"], np.asarray(photo, image["dtype"])[None] / 127.5 - 1)
        interpreter.invoke()
        weights = next(tensor for tensor in interpreter.get_tensor_details() if tensor["name"].endswith("weights"))
        return [interpreter.get_tensor(tensor["index"]) for tensor in (scores, image, weights)]

    compare_with_litert(script)


def test_views_and_resizing(shared):
    def script(litert):
        interpreter = litert.Interpreter(model_content=(shared / "models/mlperf_resnet8_float.tflite").read_bytes())
        x, y = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
        source, result, found = interpreter.tensor(x), interpreter.tensor(y), []
        for batch in 1, 3, 2:
            interpreter.resize_tensor_input(x, np.array([batch, 32, 32, 3]))
            interpreter.allocate_tensors()
            found.append(interpreter.get_output_details())
            source()[:] = 128 + 100 * noise(source().shape, batch)
            interpreter.invoke()
            found.append(result().copy())
        return found

    compare_with_litert(script)


def test_state_carries_over_until_it_is_reset(shared):
    def script(litert):
        interpreter = litert.Interpreter(str(shared / "models/tflm_mnist_lstm_float.tflite"))
        interpreter.allocate_tensors()
        found = []
        for reset in False, False, True:
            if reset:
                interpreter.reset_all_variables()
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.abs(noise((1, 28, 28))) / 9)
            interpreter.invoke()
            found.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
        assert np.abs(found[0] - found[1]).max() > 1e-3
        return found

    compare_with_litert(script)


def test_signatures(shared):
    def script(litert):
        interpreter = litert.Interpreter(str(shared / "converter/stream.tflite"))
        start, step = map(interpreter.get_signature_runner, ["set_state", "step"])
        found = [start(x=noise((1, 4, 8))), *(step(x=noise((1, 1, 8), seed)) for seed in range(3))]
        only = litert.Interpreter(str(shared / "models/mlperf_kws_int8.tflite"))
        with pytest.raises(ValueError, match="ignature"):
            only.get_signature_runner()
        return [*found, step.get_input_details(), step.get_output_details()]

    compare_with_litert(script)


@pytest.mark.parametrize("litert", [tegula.litert, ai_edge_litert.interpreter])
def test_mistakes_raise_what_scripts_catch(shared, litert):
    interpreter = litert.Interpreter(str(shared / "models/mlperf_kws_int8.tflite"))
    with pytest.raises(RuntimeError, match="not ready"):
        interpreter.invoke()
    with pytest.raises(RuntimeError):
        interpreter.resize_tensor_input(0, [1, 50, 10, 1], strict=True)
    interpreter.allocate_tensors()
    for wrong in np.zeros((1, 49, 10, 1), np.float32), np.zeros((49, 10, 1), np.int8):
        with pytest.raises(ValueError, match="Cannot set tensor.*expected"):
            interpreter.set_tensor(0, wrong)
    with pytest.raises(ValueError, match="Invalid tensor index 999"):
        interpreter.get_tensor(999)
    with pytest.raises(ValueError, match="Could not open"):
        litert.Interpreter("absent.tflite")


def ports_of(session):
    return [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()]


@pytest.mark.parametrize("name", ["mnist", "super_resolution", "silero_vad_16k_op15", "yunet_n_320"])
def test_ports_and_metadata(shared, name):
    def script(ort):
        proto = onnx.load(shared / f"models/{name}.onnx")
        onnx.helper.set_model_props(proto, {"names": "{0: 'chat noir'}", "stride": "32"})
        options = ort.SessionOptions()
        options.log_severity_level = 3
        session = ort.InferenceSession(proto.SerializeToString(), options, ort.get_available_providers()[-1:])
        meta = session.get_modelmeta()
        about = [meta.producer_name, meta.graph_name, meta.version, meta.domain, meta.description]
        return ports_of(session), session.get_providers(), sorted(meta.custom_metadata_map.items()), about

    compare_with_onnxruntime(script)


def test_a_stream_with_options_and_named_outputs(shared):
    def script(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        path = shared / "models/silero_vad_16k_op15.onnx"
        session = ort.InferenceSession(path, sess_options=options, providers=["CPUExecutionProvider"])
        state, found = np.zeros((2, 1, 128), np.float32), []
        for seed in range(3):
            feed = {"sr": np.array(16000), "state": state, "input": noise((1, 576), seed)}
            state, speech = session.run(["stateN", "output"], feed, ort.RunOptions())
            found += [state, speech]
        return found, session.run(None, feed), session.run([], feed)

    compare_with_onnxruntime(script)


def test_an_absent_provider_warns_and_bad_names_raise(shared):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = tegula.onnxruntime.InferenceSession(
            shared / "models/mnist.onnx", providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        )
    with pytest.raises(ValueError, match="no output 'digit'"):
        session.run(["digit"], {"Input3": noise((1, 1, 28, 28))})
    with pytest.raises(ValueError, match="'Input3' is missing"):
        session.run(None, {})

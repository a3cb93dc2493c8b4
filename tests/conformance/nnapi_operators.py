"""Android's operators in terms of Tegula's. Each gives its outputs in the case's order, or by their roles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tegula import Quantization, TensorInfo, ops
from tegula.ops import Tensor

BOUNDS = {"NONE": (0, 0), "RELU": (0, np.inf), "RELU1": (-1, 1), "RELU6": (0, 6)}
GATES = ("input", "forget", "cell", "output")


@dataclass(frozen=True)
class Case:
    """One vector. Of its outputs, an operator may read only the types and quantizations."""

    inputs: dict[str, Any]
    attributes: dict[str, Any]
    outputs: dict[str, Tensor]
    device: str

    def __getitem__(self, name: str) -> Any:
        return self.attributes[name]

    def operands(self, *roles: str) -> list[Any]:
        return [self.inputs.get(role) for role in roles or self.inputs]

    def declared(self, *roles: str) -> list[TensorInfo]:
        outputs = [self.outputs[role] for role in roles or self.outputs]
        return [TensorInfo(output.dtype, quantization=output.quantization) for output in outputs]

    def in_layout(self, *roles: str) -> Case:
        """The case with these inputs, or its first, marked with its layout."""
        images = {role: replace(self.inputs[role], layout=self["layout"]) for role in roles or ["input"]}
        return replace(self, inputs=self.inputs | images)

    def run(self, name: str, *inputs: Any, **parameters: Any) -> Any:
        """Runs an operator, by default from the case's inputs to its outputs."""
        parameters.setdefault("outputs", self.declared())
        return ops.OPERATORS[name](*inputs or self.operands(), device=self.device, **parameters)


def direct(name: str, /, *attributes: str, **parameters: Any) -> Callable[[Case], Any]:
    """An operator that takes the case's inputs as they are, and some of its attributes under their own names."""

    def run(case: Case) -> Any:
        case = case.in_layout() if "layout" in case.attributes else case
        return case.run(name, **{attribute: case[attribute] for attribute in attributes}, **parameters)

    return run


def arithmetic(name: str) -> Callable[[Case], Any]:
    return lambda case: case.run(name, activation=BOUNDS[case["activation"]])


def window(case: Case) -> dict[str, Any]:
    padding = case["padding"]
    return {
        "stride": [*case["strides"], 0],
        "padding": [*padding, 0, 0] if isinstance(padding, list) else 0,
        "padding_rule": "same_upper" if padding == "SAME" else "given",
        "activation": BOUNDS[case["activation"]],
    }


def convolution(name: str) -> Callable[[Case], Any]:
    def run(case: Case) -> Any:
        dilation = [*case.attributes.get("dilations", (1, 1)), 0]
        return case.in_layout().run(name, dilation=dilation, groups=case.attributes.get("groups", 0), **window(case))

    return run


def pool(method: str) -> Callable[[Case], Any]:
    return lambda case: case.in_layout().run("pool", method=method, window=[*case["window"], 0], **window(case))


def resize(method: str) -> Callable[[Case], Any]:
    def run(case: Case) -> Any:
        half_pixel = "shifted" if method == "nearest" else "half_pixel"
        coordinates = (
            "align_corners" if case["align_corners"] else half_pixel if case["half_pixel_centers"] else "asymmetric"
        )
        size = {"size": case["size"]} if "size" in case.attributes else {"scale": [*case["scales"], *[0] * 6]}
        rounding = "half_up" if case["align_corners"] else "floor"
        return case.in_layout().run(
            "resize", method=method, coordinates=coordinates, rounding=rounding, step_from_sizes=True, **size
        )

    return run


def at_least_a_list(operator: Callable[[Case], Any]) -> Callable[[Case], Any]:
    """Android gives the shape [1] to a result that has lost all its axes."""

    def run(case: Case) -> Tensor:
        result = operator(case)
        return Tensor(np.atleast_1d(result.array), result.quantization)

    return run


def reduction(name: str) -> Callable[[Case], Any]:
    return at_least_a_list(direct(name, "keep_dims"))


def element(value: float, like: Tensor) -> Tensor:
    return ops.constant(np.array(value, like.dtype), like.quantization)


def local_response_norm(case: Case) -> Any:
    return direct("local_response_norm", "axis", "bias", "alpha", "beta", size=2 * case["radius"] + 1)(case)


def divide(case: Case) -> Any:
    return arithmetic("floor_divide" if case.inputs["a"].dtype == np.int32 else "divide")(case)


def gate_function(case: Case) -> str:
    name: str = case.attributes.get("activation", "TANH")
    return {"NONE": "identity", "SIGMOID": "logistic"}.get(name, name.lower())


def joined(tensors: Sequence[Tensor | None], axis: int = 0) -> Tensor | None:
    """The tensors that are present, side by side. Stacked rows keep their own quantization."""
    parts = [tensor for tensor in tensors if tensor]
    if not parts:
        return None
    quantization = parts[0].quantization
    if quantization and axis == 0:
        rows = [part.quantization for part in parts for _ in range(part.shape[0]) if part.quantization]
        quantization = Quantization([row.scale for row in rows], [row.zero_point for row in rows], 0)
    array = np.concatenate([part.array for part in parts], axis)
    return Tensor(array, quantization, constant=all(part.constant for part in parts))


def sequence_inputs(case: Case, prefix: str, weights: Tensor | None, aux_weights: Tensor | None) -> list[Any]:
    """An auxiliary input either extends the input, with weights of its own, or is the backward input."""
    sequence, aux = case.operands("input", "aux_input")
    if aux_weights:
        return [joined([sequence, aux], -1), joined([weights, aux_weights], -1)]
    return [aux if aux and prefix == "bw_" else sequence, weights]


def sequence_parameters(case: Case, prefix: str) -> dict[str, Any]:
    return {
        "direction": "backward" if prefix == "bw_" else "forward",
        "time_major": case.attributes.get("time_major", False),
        "activation": gate_function(case),
    }


def rnn(case: Case, prefix: str = "") -> dict[str, Tensor]:
    roles = ("weights", "aux_weights", "recurrent_weights", "bias", "state")
    weights, aux_weights, *rest = case.operands(*(prefix + role for role in roles))
    inputs = sequence_inputs(case, prefix, weights, aux_weights)
    output, state = case.run("rnn", *inputs, *rest, outputs=2, **sequence_parameters(case, prefix))
    return {f"{prefix}output": output, f"{prefix}state": state}


def lstm(case: Case, prefix: str = "") -> dict[str, Tensor]:
    coupled = case.inputs[f"{prefix}input_to_input"] is None

    def gates(pattern: str) -> Tensor | None:
        return joined(case.operands(*(prefix + pattern.format(gate) for gate in GATES[coupled:])))

    state, cell, *projection = case.operands(
        *(prefix + role for role in ("output_state", "cell_state", "projection_weights", "projection_bias"))
    )
    inputs = sequence_inputs(case, prefix, gates("input_to_{}"), gates("aux_to_{}"))
    inputs += [gates("recurrent_to_{}"), gates("{}_bias"), state, None, cell, gates("cell_to_{}"), gates("{}_norm")]
    names = ("cell_clip", "projection_clip", "hidden_scale", "hidden_zero_point")
    results = case.run(
        "lstm",
        *inputs,
        *projection,
        outputs=3,
        gates="fco" if coupled else "ifco",
        output_activation=gate_function(case),
        gate_scales=[case.attributes.get(f"{gate}_scale", 0) for gate in GATES],
        **{name: case.attributes.get(name, 0) for name in names},
        **sequence_parameters(case, prefix),
    )
    return dict(zip((prefix + role for role in ("output", "output_state", "cell_state")), results, strict=True))


def bidirectional(layer: Callable[[Case, str], dict[str, Tensor]]) -> Callable[[Case], Any]:
    """The two directions may differ in their inputs and sizes, so each is a layer of its own."""

    def run(case: Case) -> dict[str, Tensor]:
        results = layer(case, "fw_") | layer(case, "bw_")
        if case["merge_outputs"]:
            results["output"] = case.run("concatenate", results["fw_output"], results["bw_output"], axis=-1, outputs=1)
        return results

    return run


def lstm_16_bit(case: Case) -> dict[str, Tensor]:
    """Android lays the recurrent weights before the input's, and multiplies that by the input before the state."""
    inputs = dict(case.inputs)
    for gate in GATES:
        roles = (f"input_to_{gate}", f"recurrent_to_{gate}")
        both = np.hstack([inputs[role].array for role in reversed(roles)])
        for role, part in zip(roles, np.hsplit(both, [inputs["input"].shape[1]]), strict=True):
            inputs[role] = replace(inputs[role], array=part)
    return lstm(replace(case, inputs=inputs))


def svdf(case: Case) -> dict[str, Tensor]:
    """Android moves the state on after a step and not before it, which leaves each filter's last place free."""
    *operands, state = case.operands("input", "feature_weights", "time_weights", "bias", "state")
    filters = state.array.reshape(-1, case.inputs["time_weights"].shape[1])
    before = replace(state, array=np.roll(filters, 1, -1).reshape(state.shape))
    output, after = case.run("svdf", *operands, before, rank=case["rank"], activation=gate_function(case), outputs=2)
    moved = np.pad(after.array.reshape(filters.shape)[:, 1:], [(0, 0), (0, 1)])
    return {"output": output, "state": Tensor(moved.reshape(state.shape))}


def regions(name: str, *attributes: str) -> Callable[[Case], Any]:
    def run(case: Case) -> Any:
        scale_y, scale_x = 1 / np.array(case["image_ratio"], np.float32)
        return direct(name, *attributes, scale_y=scale_y, scale_x=scale_x)(case)

    return run


def trimmed(case: Case, name: str, **parameters: Any) -> list[Tensor]:
    *padded, count = case.run(name, outputs=[*case.declared(), None], **parameters)
    return [case.run("slice", result, None, replace(count, constant=True), outputs=1) for result in padded]


def box_with_nms_limit(case: Case) -> Any:
    return trimmed(
        case,
        "box_nms_limit",
        suppression=case["kernel"].lower(),
        suppressed_score_threshold=case["nms_score_threshold"],
        **{name: case[name] for name in ("score_threshold", "max_detections", "iou_threshold", "sigma")},
    )


def generate_proposals(case: Case) -> Any:
    return trimmed(
        case.in_layout("scores", "deltas"),
        "generate_proposals",
        stride_y=case["image_ratio"][0],
        stride_x=case["image_ratio"][1],
        **{name: case[name] for name in ("pre_nms_limit", "post_nms_limit", "iou_threshold", "min_size")},
    )


def detection_postprocessing(case: Case) -> dict[str, Tensor]:
    roles = ("boxes", "classes", "scores", "count")
    results = case.run(
        "detection_postprocess",
        *case.operands("deltas", "scores", "anchors"),
        outputs=case.declared(*roles),
        per_class=case["regular_nms"],
        first_label=int(case["background_in_labels"]),
        classes_per_detection=1 if case["regular_nms"] else case["max_classes_per_detection"],
        detections_per_class=case["max_detections_per_class"],
        **dict(zip(("y_scale", "x_scale", "height_scale", "width_scale"), case["delta_scales"], strict=True)),
        **{name: case[name] for name in ("max_detections", "score_threshold", "iou_threshold")},
    )
    return dict(zip(roles, results, strict=True))


SAME_NAME = (
    "ABS DEQUANTIZE EMBEDDING_LOOKUP EQUAL EXP FLOOR GREATER GREATER_EQUAL HARD_SWISH HASHTABLE_LOOKUP "
    "HEATMAP_MAX_KEYPOINT LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM NOT_EQUAL "
    "PAD PRELU QUANTIZE RANK RELU RESHAPE REVERSE RSQRT SELECT SIN SLICE SQRT TANH TILE TRANSPOSE"
)

OPERATORS: dict[str, Callable[[Case], Any]] = {name: direct(name.lower()) for name in SAME_NAME.split()} | {
    "ADD": arithmetic("add"),
    "ARGMAX": at_least_a_list(direct("arg_max", "axis")),
    "ARGMIN": at_least_a_list(direct("arg_min", "axis")),
    "AVERAGE_POOL_2D": pool("average"),
    "AXIS_ALIGNED_BBOX_TRANSFORM": direct("box_transform"),
    "BATCH_MATMUL": direct("matmul", "transpose_a", "transpose_b"),
    "BATCH_TO_SPACE_ND": direct("batch_to_space"),
    "BIDIRECTIONAL_SEQUENCE_LSTM": bidirectional(lstm),
    "BIDIRECTIONAL_SEQUENCE_RNN": bidirectional(rnn),
    "BOX_WITH_NMS_LIMIT": box_with_nms_limit,
    "CAST": direct("cast", saturate=True),
    "CHANNEL_SHUFFLE": direct("channel_shuffle", "axis", "groups"),
    "CONCATENATION": direct("concatenate", "axis"),
    "CONV_2D": convolution("conv"),
    "DEPTHWISE_CONV_2D": convolution("depthwise_conv"),
    "DEPTH_TO_SPACE": direct("depth_to_space", "block"),
    "DETECTION_POSTPROCESSING": detection_postprocessing,
    "DIV": divide,
    "ELU": direct("elu", "alpha"),
    "EXPAND_DIMS": lambda case: case.run("expand_dims", axes=case["axis"]),
    "FILL": lambda case: case.run("fill", *case.operands(), element(case["value"], case.outputs["output"])),
    "FULLY_CONNECTED": lambda case: case.run("fully_connected", flatten=True, activation=BOUNDS[case["activation"]]),
    "GATHER": direct("gather", "axis"),
    "GENERATE_PROPOSALS": generate_proposals,
    "GROUPED_CONV_2D": convolution("conv"),
    "INSTANCE_NORMALIZATION": direct("instance_norm", "gamma", "beta", "epsilon"),
    "L2_NORMALIZATION": direct("l2_norm", "axis"),
    "L2_POOL_2D": pool("l2"),
    "LOCAL_RESPONSE_NORMALIZATION": local_response_norm,
    "LOG_SOFTMAX": direct("log_softmax", "axis", "beta"),
    "LSTM": lstm,
    "MAX_POOL_2D": pool("max"),
    "MEAN": reduction("mean"),
    "MIRROR_PAD": lambda case: case.run("pad", mode=case["mode"].lower()),
    "MUL": arithmetic("multiply"),
    "NEG": direct("negate"),
    "PACK": direct("stack", "axis"),
    "PAD_V2": lambda case: case.run("pad", *case.operands(), element(case["value"], case.inputs["input"])),
    "POW": direct("power"),
    "QUANTIZED_16BIT_LSTM": lstm_16_bit,
    "QUANTIZED_LSTM": lstm,
    "REDUCE_ALL": reduction("all"),
    "REDUCE_ANY": reduction("any"),
    "REDUCE_MAX": reduction("reduce_max"),
    "REDUCE_MIN": reduction("reduce_min"),
    "REDUCE_PROD": reduction("product"),
    "REDUCE_SUM": reduction("sum"),
    "RELU1": direct("clip", min=-1, max=1),
    "RELU6": direct("clip", min=0, max=6),
    "RESIZE_BILINEAR": resize("linear"),
    "RESIZE_NEAREST_NEIGHBOR": resize("nearest"),
    "RNN": rnn,
    "ROI_ALIGN": regions("roi_align", "size", "samples"),
    "ROI_POOLING": regions("roi_pool", "size"),
    "SOFTMAX": direct("softmax", "axis", "beta"),
    "SPACE_TO_BATCH_ND": direct("space_to_batch"),
    "SPACE_TO_DEPTH": direct("space_to_depth", "block"),
    "SPLIT": direct("split", "axis"),
    "SQUEEZE": at_least_a_list(direct("squeeze")),
    "STRIDED_SLICE": at_least_a_list(direct("strided_slice", "begin_mask", "end_mask", "shrink_mask")),
    "SUB": arithmetic("subtract"),
    "SVDF": svdf,
    "TOPK_V2": direct("top_k", "k"),
    "TRANSPOSE_CONV_2D": convolution("transposed_conv"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
    "UNIDIRECTIONAL_SEQUENCE_RNN": rnn,
}

"""Each rewrite gives the results of the same graph unoptimized, and the steps show whether it happened."""

import numpy as np
import pytest

from support import load
from support.litert import distance, float_tolerance
from support.tflite_writer import SAME, VALID, Activation, Graph

QUANT = (0.05, 7)
both_types = pytest.mark.parametrize("dtype", [np.float32, np.int8])


class Net(Graph):
    """A graph with one input, which is `x`, and random weights."""

    def __init__(self, dtype, *shape):
        super().__init__()
        self.random = np.random.default_rng(3)
        self.quantized = dtype == np.int8
        self.x = self.input(dtype, shape, QUANT if self.quantized else None)
        self.fed = self.random.integers(-128, 128, shape).astype(dtype) if self.quantized else self.real(*shape)

    def real(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def conv(self, x, *kernel, name="CONV_2D", padding=VALID, stride=1, **options):
        channels = kernel[3] if name == "DEPTHWISE_CONV_2D" else kernel[0]
        if self.quantized:
            weights = self.constant(self.random.integers(-127, 128, kernel).astype(np.int8), (0.002, 0))
            bias = self.constant(self.random.integers(-999, 999, channels).astype(np.int32), (0.0001, 0))
        else:
            weights, bias = self.real(*kernel), self.real(channels)
        return self.add(name, [x, weights, bias], padding=padding, strideH=stride, strideW=stride, **options)

    def kernels(self, *outputs):
        content = self.finish(*outputs)
        model = load(content)
        for output, expected in zip(model.run(self.fed), load(content, optimize=False).run(self.fed), strict=True):
            assert output.shape == expected.shape
            assert len(np.unique(expected)) > 2
            assert distance(output, expected) <= (0 if self.quantized else float_tolerance(expected))
        return primitives(model)


def primitive_of(step):
    if step.multiply_adds:
        return "depthwise" if "depthwise" in step.kernel else "conv"
    return "norm" if "norm" in step.kernel else step.kernel.split("_")[0]


def primitives(model):
    """What each step does, but for the conversions with which a target prepares bytes for its dot product."""
    products = {step.name for step in model.steps if step.multiply_adds}
    return [primitive_of(step) for step in model.steps if step.multiply_adds or not is_preparation(step, products)]


def is_preparation(step, products):
    return step.kernel.startswith("map") and step.kernel.endswith("q8") and step.name in products


@both_types
@pytest.mark.parametrize("names", [["RELU"], ["RELU6"], ["RELU_N1_TO_1", "RELU"]])
def test_activation_joins_a_convolution(dtype, names):
    net = Net(dtype, 1, 6, 7, 5)
    y = net.add("RESHAPE", [net.conv(net.x, 9, 3, 3, 5), [20, 9]])
    for name in names:
        y = net.add(name, [y])
    assert net.kernels(y) == ["conv"]


@both_types
def test_minimum_joins_an_activation(dtype):
    net = Net(dtype, 1, 6, 7, 5)
    y = net.conv(net.x, 9, 3, 3, 5, fusedActivationFunction=Activation.RELU)
    limit = net.constant(dtype(40), QUANT if net.quantized else None)
    assert net.kernels(net.add("MINIMUM", [limit, y])) == ["conv"]


@both_types
def test_activation_stays_apart_from_a_result_that_is_also_read_plain(dtype):
    net = Net(dtype, 1, 6, 7, 5)
    y = net.conv(net.x, 9, 3, 3, 5)
    assert net.kernels(net.add("RELU", [y]), y) == ["conv", "map"]


def test_activation_that_requantizes_keeps_both_roundings():
    net = Net(np.int8, 1, 6, 7, 5)
    y = net.add("RELU", [net.conv(net.x, 9, 3, 3, 5)], net.tensor(np.int8, (), (0.017, -128)))
    assert net.kernels(y)[0] == "conv"


@both_types
@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_pad_joins_a_convolution(dtype, name):
    net = Net(dtype, 2, 6, 7, 5)
    padded = net.add("PAD", [net.x, [[0, 0], [0, 1], [4, 2], [0, 0]]])
    y = net.conv(padded, 1, 3, 3, 5, name=name, stride=2)
    assert net.kernels(y) == ["conv" if name == "CONV_2D" else "depthwise"]


@pytest.mark.parametrize(
    ("name", "margins", "extra"),
    [
        ("PADV2", [[0, 0], [1, 1], [1, 1], [0, 0]], [[0.5]]),
        ("PAD", [[1, 0], [1, 1], [0, 0], [0, 0]], []),
        ("MIRROR_PAD", [[0, 0], [1, 1], [1, 1], [0, 0]], []),
    ],
)
def test_other_pads_stay(name, margins, extra):
    net = Net(np.float32, 1, 6, 7, 5)
    assert "copy" in net.kernels(net.conv(net.add(name, [net.x, margins, *extra]), 4, 3, 3, 5))


@both_types
@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("inner_padding", [False, True])
def test_batches_become_a_dilation(dtype, name, inner_padding):
    net = Net(dtype, 2, 11, 13, 5)
    y = net.add("SPACE_TO_BATCH_ND", [net.x, [2, 3], [[2, 3], [3, 5]]])
    if inner_padding:
        y = net.conv(y, 1, 3, 3, 5, name=name, padding=SAME)
    else:
        y = net.conv(y, 1, 3, 2, 5, name=name, dilationWFactor=2)
    y = net.add("RELU", [net.add("BATCH_TO_SPACE_ND", [y, [2, 3], [[0, 1], [1, 2]]])])
    assert net.kernels(y) == ["conv" if name == "CONV_2D" else "depthwise"]


@both_types
@pytest.mark.parametrize("axis", [1, 2])
def test_causal_dilated_sequence_is_one_convolution(dtype, axis):
    net = Net(dtype, 2, 15, 5)
    y = net.add("PAD", [net.x, [[0, 0], [8, 0], [0, 0]]])
    y = net.add("EXPAND_DIMS", [net.add("SPACE_TO_BATCH_ND", [y, [4], [[0, 1]]]), [axis]])
    y = net.add("RESHAPE", [net.conv(y, 6, *((1, 3) if axis == 1 else (3, 1)), 5), [-1, 4, 6]])
    assert net.kernels(net.add("BATCH_TO_SPACE_ND", [y, [4], [[0, 1]]])) == ["conv"]


@pytest.mark.parametrize(("block", "crop", "stride"), [([4, 1], 0, 1), ([2, 2], 1, 1), ([2, 2], 0, 2)])
def test_batches_that_are_no_dilation_stay(block, crop, stride):
    net = Net(np.float32, 1, 12, 12, 5)
    y = net.conv(net.add("SPACE_TO_BATCH_ND", [net.x, [2, 2], [[0, 0], [0, 0]]]), 4, 3, 3, 5, stride=stride)
    assert "copy" in net.kernels(net.add("BATCH_TO_SPACE_ND", [y, block, [[crop, 0], [0, 0]]]))


@pytest.mark.parametrize(
    ("name", "shape", "expected"),
    [
        ("converter/dilated2d_dynhw_float", (1, 17, 19, 8), ["conv", "depthwise", "conv"]),
        ("models/dilated_conv", (1, 23, 29, 3), ["conv"]),
    ],
)
def test_computed_paddings_are_no_obstacle(shared, name, shape, expected):
    model = load(shared / f"{name}.tflite")
    model.run(np.ones(shape, np.float32))
    assert primitives(model) == expected


@pytest.mark.parametrize("name", ["dilated2d_dynhw_int8", "tcn_dynbatch_int8", "tcn_float"])
def test_converted_dilations_copy_nothing(shared, name):
    model = load(shared / "converter" / f"{name}.tflite")
    model.run(np.ones((1, 17, 19, 8) if "2d" in name else (1, 32, 16), np.float32))
    assert "conv" in primitives(model)
    assert "copy" not in primitives(model)


@pytest.mark.parametrize("layer", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"])
def test_scale_and_shift_join_the_weights(layer):
    net = Net(np.float32, 1, 7, 7, 5)
    if "CONV" in layer:
        y = net.conv(net.x, 5 if layer == "CONV_2D" else 1, 3, 3, 5, name=layer)
    else:
        y = net.add(layer, [net.x, net.real(5, 5)])
    y = net.add("MUL", [net.real(5), net.add("RESHAPE", [y, [-1, 5]])])
    y = net.add("DIV", [net.add("SUB", [y, [0.5]]), net.real(1, 5)])
    y = net.add("ADD", [y, net.real(5)], fusedActivationFunction=Activation.RELU6)
    assert net.kernels(y) == ["depthwise" if "DEPTH" in layer else "conv"]


@pytest.mark.parametrize(("shape", "activation"), [((5, 1), Activation.NONE), ((5,), Activation.RELU)])
def test_scale_of_columns_or_after_an_activation_is_applied_as_it_stands(shape, activation):
    net = Net(np.float32, 1, 7, 7, 5)
    y = net.conv(net.x, 5, 3, 3, 5, fusedActivationFunction=activation)
    assert net.kernels(net.add("MUL", [y, net.real(*shape)]))[0] == "conv"


def statistics(net, axes):
    def op(name, *inputs):
        return net.add(name, list(inputs), net.like(net.x))

    def mean(value):
        return net.add("MEAN", [value, axes], keepDims=True)

    return op, mean, net.x, mean(net.x)


def pytorch_norm(net, axes, scale, shift):
    op, mean, x, m = statistics(net, axes)
    deviation = op("SQRT", op("ADD", mean(op("POW", op("SUB", x, m), [2.0])), [1e-5]))
    return op("ADD", op("MUL", scale, op("DIV", op("SUB", x, m), deviation)), shift)


def keras_norm(net, axes, scale, shift):
    op, mean, x, m = statistics(net, axes)
    k = op("MUL", op("RSQRT", op("ADD", mean(op("SQUARED_DIFFERENCE", x, m)), [1e-3])), scale)
    return op("ADD", op("MUL", x, k), op("SUB", shift, op("MUL", m, k)))


def keras_3_norm(net, axes, scale, shift):
    op, mean, x, m = statistics(net, axes)
    k = op("MUL", op("RSQRT", op("ADD", mean(op("SQUARED_DIFFERENCE", x, m)), [1e-3])), scale)
    return op("ADD", op("MUL", x, k), op("ADD", op("MUL", op("NEG", m), k), shift))


def corrected_norm(net, axes, scale, shift):
    op, mean, x, m = statistics(net, axes)
    centred = op("SUB", x, m)
    terms = [mean(op("SQUARED_DIFFERENCE", x, m)), op("SQUARE", mean(centred))]
    variance = net.add("SUB", terms, fusedActivationFunction=Activation.RELU)
    return op("ADD", op("MUL", centred, op("MUL", op("RSQRT", op("ADD", variance, [1e-3])), scale)), shift)


def flax_norm(net, axes, scale, shift):
    op, mean, x, m = statistics(net, axes)
    variance = op("MAXIMUM", op("SUB", mean(op("SQUARE", x)), op("MUL", m, m)), [0.0])
    return op("ADD", op("MUL", op("SUB", x, m), op("MUL", op("RSQRT", op("ADD", variance, [1e-6])), scale)), shift)


def summed_norm(net, axes, scale, shift):
    op, _, x, _ = statistics(net, axes)
    kept = [1 if axis - 3 in axes else size for axis, size in enumerate(net.fed.shape)]

    def mean(value):
        return op("RESHAPE", op("MUL", op("SUM", value, axes), [float(np.prod(kept) / net.fed.size)]), kept)

    centred = op("SUB", x, mean(x))
    factor = op("DIV", [1.0], op("SQRT", op("ADD", mean(op("MUL", centred, centred)), [1e-5])))
    return op("ADD", shift, op("MUL", op("MUL", factor, centred), scale))


def rms_norm(net, axes, scale, _):
    op, mean, x, _ = statistics(net, axes)
    return op("MUL", op("MUL", x, op("RSQRT", op("ADD", mean(op("SQUARE", x)), [1e-6]))), scale)


@pytest.mark.parametrize(
    "spelling", [pytorch_norm, keras_norm, keras_3_norm, corrected_norm, flax_norm, summed_norm, rms_norm]
)
@pytest.mark.parametrize("axes", [[-1], [-2, -1]])
def test_spelt_out_norm_is_one_step(spelling, axes):
    net = Net(np.float32, 3, 6, 21)
    shape = net.fed.shape[axes[0] :]
    assert net.kernels(spelling(net, axes, net.real(*shape), net.real(*shape))) == ["norm"]


def test_norm_over_a_middle_axis():
    net = Net(np.float32, 3, 6, 5)  # with more columns, it runs as reductions
    assert "norm" in net.kernels(pytorch_norm(net, [-2], net.real(6, 1), net.real(6, 1)))


def test_means_over_different_axes_are_no_norm():
    net = Net(np.float32, 3, 6, 6)
    op, _, x, m = statistics(net, [-1])
    variance = net.add("MEAN", [op("SQUARE", op("SUB", x, m)), [-2]], keepDims=True)
    assert "norm" not in net.kernels(op("DIV", op("SUB", x, m), op("SQRT", op("ADD", variance, [1e-5]))))


def test_converted_transformer_and_unet(shared):
    for name, word, absent in [("transformer_dynrange", "norm", "reduce"), ("unet_float", "resize", "copy")]:
        words = primitives(load(shared / "converter" / f"{name}.tflite"))
        assert word in words
        assert absent not in words


def recurrent_loop(net, steps, collect, units=24):
    """A plain recurrent layer as Keras writes it. `collect` puts a row into the list of results."""
    test, body = net.subgraph(), net.subgraph()
    shapes = [(np.int32, ()), (np.float32, (steps, 2, units)), (np.float32, (2, units)), (np.float32, net.fed.shape)]
    count, *_ = (test.input(*shape) for shape in shapes)
    test.output(test.add("LESS", [count, np.int32(steps)], test.tensor(bool)))
    turn, results, state, x = (body.input(*shape) for shape in shapes)
    own = body.add("FULLY_CONNECTED", [body.add("GATHER", [x, turn]), net.real(units, net.fed.shape[2]), None])
    state = body.add("FULLY_CONNECTED", [state, net.real(units, units) / units, None])
    state = body.add("TANH", [body.add("ADD", [body.add("ADD", [own, net.real(units)]), state])])
    following = body.add("ADD", [turn, np.int32(1)])
    body.output(following, collect(body, results, body.add("EXPAND_DIMS", [state, [0]]), turn, following), state, x)
    start = [np.zeros(shape, dtype) for dtype, shape in shapes[:3]]
    outputs = [net.tensor(dtype) for dtype, _ in shapes]
    return net.add("WHILE", [*start, net.x], outputs, condSubgraphIndex=1, bodySubgraphIndex=2)[1]


def place(body, first, others):
    return body.add("CONCATENATION", [body.add("RESHAPE", [first, [1]]), [others] * 2])


def by_slices(body, results, row, turn, following):
    before = body.add("SLICE", [results, [0, 0, 0], place(body, turn, -1)])
    after = body.add("SLICE", [results, place(body, following, 0), [-1, -1, -1]])
    return body.add("CONCATENATION", [before, row, after])


def by_update(body, results, row, turn, _):
    return body.add("DYNAMIC_UPDATE_SLICE", [results, row, place(body, turn, 0)])


def by_update_from_the_end(body, results, row, turn, following):
    return by_update(body, results, row, body.add("SUB", [np.int32(99), turn], body.like(turn)), following)


@pytest.mark.parametrize("collect", [by_slices, by_update, by_update_from_the_end])
def test_a_turn_of_a_loop_is_one_product_and_one_map(collect):
    net = Net(np.float32, 100, 2, 7)
    words = net.kernels(recurrent_loop(net, 100, collect))
    assert words.count("conv") == 1 + 100
    assert len(words) <= 1 + 2 * 100 + 2


def test_a_loop_over_a_few_rows_multiplies_only_those():
    net = Net(np.float32, 100, 2, 7)
    assert net.kernels(recurrent_loop(net, 3, by_slices)).count("conv") == 3 + 2


@both_types
def test_unstacked_rows_share_a_product_only_with_their_weights(dtype):
    net = Net(dtype, 2, 4, 9)
    rows = net.add("UNPACK", [net.x], [net.like(net.x) for _ in range(4)], num=4, axis=1)
    kernels = net.random.integers(-127, 128, (2, 5, 9)).astype(dtype)
    first, other = (net.constant(kernel, (0.002, 0) if net.quantized else None) for kernel in kernels)
    products = [net.add("FULLY_CONNECTED", [row, other if i == 2 else first, None]) for i, row in enumerate(rows)]
    assert net.kernels(*products).count("conv") == 2


@pytest.mark.parametrize(("begin", "size"), [(0, 5), (1, 3), (0, 10), (5, 10), (3, 5), (9, 6)])
def test_any_slice_of_a_concatenation(begin, size):
    net = Net(np.int8, 2, 3, 5)
    y = net.add("CONCATENATION", [net.x, net.add("ABS", [net.x]), net.add("RELU", [net.x])], axis=-1)
    words = net.kernels(net.add("SLICE", [y, [0, 0, begin], [-1, -1, size]]))
    assert "map" not in words or begin + size > 5


def test_a_mean_that_all_channels_share_joins_a_table():
    net = Net(np.int8, 1, 6, 7, 3)
    y = net.add("SUB", [net.x, net.constant(np.full(3, 30, np.int8), QUANT)])
    assert net.kernels(net.add("MUL", [y, net.constant(np.int8(17), QUANT)])) == ["map"]


@pytest.mark.parametrize(
    ("dtype", "name", "activation", "moves"),
    [
        (np.float32, "RESIZE_BILINEAR", Activation.NONE, True),
        (np.float32, "RESIZE_BILINEAR", Activation.RELU, False),
        (np.int8, "RESIZE_BILINEAR", Activation.NONE, False),
        (np.int8, "RESIZE_NEAREST_NEIGHBOR", Activation.RELU, True),
    ],
)
def test_pointwise_convolution_goes_before_an_upsampling(dtype, name, activation, moves):
    net = Net(dtype, 2, 4, 5, 12)
    y = net.conv(
        net.add(name, [net.x, [9, 10]], halfPixelCenters=True), 7, 1, 1, 12, fusedActivationFunction=activation
    )
    assert net.kernels(y) == (["conv", "resize"] if moves else ["resize", "conv"])


@both_types
def test_pointwise_convolutions_go_after_a_gather_of_pixels(dtype):
    net = Net(dtype, 2, 4, 5, 12)
    y = net.conv(net.conv(net.x, 20, 1, 1, 12, fusedActivationFunction=Activation.RELU), 7, 1, 1, 20)
    assert net.kernels(net.add("GATHER_ND", [y, [[1, 3, 4], [0, 2, 0]]]))[-2:] == ["conv", "conv"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_pooled_pixel_is_convolved_once(order):
    net = Net(np.float32, 1, 6, 7, 12)
    pooled = net.add("RESIZE_BILINEAR", [net.conv(net.x, 5, 6, 7, 12), [6, 7]])
    y = net.add("CONCATENATION", [pooled, net.x][::order], axis=3)
    assert net.kernels(net.conv(y, 9, 1, 1, 17, fusedActivationFunction=Activation.RELU)) == ["conv"] * 3


@both_types
@pytest.mark.parametrize("also_read", [False, True])
def test_channels_that_meet_only_zeros_are_not_computed(dtype, also_read):
    """The last convolution reads 20 of 70 channels, and those read 9 of the 40 before."""

    def layer(x, kernel, name="CONV_2D", axis=0):
        bias, options = net.real(kernel.shape[axis]), {"strideH": 1, "strideW": 1}
        if net.quantized:
            scales = net.random.uniform(0.001, 0.004, len(bias))
            bias = net.constant((bias * 999).astype(np.int32), (scales * QUANT[0], 0))
            kernel = net.constant((kernel * 30).astype(dtype), (scales, 0, axis))
        return net.add(name, [x, kernel, bias], **options)

    net = Net(dtype, 1, 4, 5, 3)
    second, third = net.real(70, 1, 1, 40), net.real(6, 3, 3, 70)
    read = net.random.permutation(70)[:20]
    third[..., np.setdiff1d(range(70), read)] = 0
    second[read, ..., :31] = 0
    wide = layer(net.add("TANH", [layer(net.x, net.real(40, 1, 1, 3))]), second)
    y = layer(layer(wide, net.real(1, 3, 3, 70), "DEPTHWISE_CONV_2D", 3), third)
    net.kernels(y, *[wide] * also_read)
    first, second = (40, 70) if also_read else (16, 32)
    work = sum(step.multiply_adds for step in load(net.finish()).steps)
    assert work == 4 * 5 * (3 * first + first * second + 9 * second + 9 * second * 6)


def by_tiles(net):
    y = net.add("TILE", [net.add("RESHAPE", [net.x, [2, 4, 1, 5, 3]]), [1, 1, 2, 1, 1]])
    y = net.add("TILE", [net.add("RESHAPE", [y, [2, 8, 5, 1, 3]]), [1, 1, 1, 3, 1]])
    return net.add("RESHAPE", [y, [2, 8, 15, 3]])


def by_broadcast(net):
    y = net.add("BROADCAST_TO", [net.add("RESHAPE", [net.x, [2, 4, 1, 5, 1, 3]]), [2, 4, 2, 5, 3, 3]])
    return net.add("RESHAPE", [y, [2, 8, 15, 3]])


def by_joins(net):
    y = net.add("RESHAPE", [net.add("PACK", [net.x] * 3, valuesCount=3, axis=-2), [2, 4, 15, 3]])
    y = net.add("CONCATENATION", [net.add("EXPAND_DIMS", [y, [2]])] * 2, axis=2)
    return net.add("RESHAPE", [y, [2, 8, 15, 3]])


@both_types
@pytest.mark.parametrize("spelling", [by_tiles, by_broadcast, by_joins])
def test_spelt_out_upsampling_is_one_step(dtype, spelling):
    net = Net(dtype, 2, 4, 5, 3)
    assert net.kernels(spelling(net)) == ["resize"]


@pytest.mark.parametrize("multiples", [[1, 2, 1, 1], [1, 1, 2, 1], [1, 1, 1, 2]])
@pytest.mark.parametrize("shape", [[2, 8, 5, 3], [2, 4, 10, 3], [2, 4, 5, 6]])
def test_any_tile_keeps_its_meaning(multiples, shape):
    net = Net(np.int8, 2, 4, 5, 3)
    assert len(net.kernels(net.add("RESHAPE", [net.add("TILE", [net.x, multiples]), shape]))) == 1


@both_types
def test_split_concatenate_and_reshape_copy_nothing(dtype):
    net = Net(dtype, 1, 6, 7, 5)
    y = net.conv(net.x, 32, 1, 1, 5)
    halves = net.add("SPLIT", [np.int32(3), y], [net.like(y), net.like(y)], numSplits=2)
    y = net.add("CONCATENATION", [net.conv(half, 9, 3, 3, 16) for half in halves], axis=-1)
    assert net.kernels(net.conv(net.add("RESHAPE", [y, [1, 2, 10, 18]]), 4, 1, 1, 18)) == ["conv"] * 4


@both_types
def test_transposes_cancel_around_an_activation(dtype):
    net = Net(dtype, 1, 6, 7, 5)
    y = net.add("TRANSPOSE", [net.conv(net.x, 9, 3, 3, 5), [0, 3, 1, 2]])
    y = net.add("TRANSPOSE", [net.add("RELU", [y]), [0, 2, 3, 1]])
    assert net.kernels(net.conv(y, 4, 3, 3, 9)) == ["conv", "conv"]


@both_types
@pytest.mark.parametrize("classes", [2, 21, 70])
def test_a_class_map_is_made_in_bands(dtype, classes):
    side = int((4e6 / classes / np.dtype(dtype).itemsize) ** 0.5)
    net = Net(dtype, 2, 9, 7, classes)
    scores = net.add("RESIZE_BILINEAR", [net.x, [side, side + 1]])
    content = net.finish(net.add("ARG_MAX", [scores, np.int32(3)], net.tensor(np.int64, ()), outputType=4))
    (found,), (expected,) = load(content).run(net.fed), load(content, optimize=False).run(net.fed)
    assert len(np.unique(expected)) > 1
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("options", [{}, {"halfPixelCenters": True}, {"alignCorners": True}])
@pytest.mark.parametrize("size", [[60, 72], [61, 72]])
def test_a_mean_goes_before_an_even_upsampling(name, options, size):
    net = Net(np.float32, 1, 5, 4, 16)
    large = net.add(name, [net.x, size], **options)
    gated = net.add("MUL", [large, net.add("MEAN", [large, [1, 2]], keepDims=True)])
    even = size == [60, 72] and ("halfPixelCenters" in options or (not options and "NEAREST" in name))
    assert net.kernels(gated) == (["reduce", "resize", "map"] if even else ["resize", "reduce", "reduce", "map"])


@pytest.mark.parametrize("activation", [Activation.NONE, Activation.RELU])
def test_a_mean_goes_before_a_sum_and_a_widening_convolution(activation):
    net = Net(np.float32, 2, 40, 36, 4)
    parts = [
        net.conv(net.x, 32, 1, 1, 4, fusedActivationFunction=function) for function in (Activation.NONE, activation)
    ]
    window = {"filterHeight": 40, "filterWidth": 36, "strideH": 40, "strideW": 36, "padding": VALID}
    mean = net.add("AVERAGE_POOL_2D", [net.add("ADD", parts)], **window)
    assert net.kernels(mean).count("reduce") == (3 if activation else 2)  # the sum of 32 channels goes in blocks
    work = sum(step.multiply_adds for step in load(net.finish(mean)).steps)
    assert work == 2 * 32 * 4 * (1 + (40 * 36 if activation else 1))


@both_types
@pytest.mark.parametrize("channels", [3, 20])
def test_large_joins_and_splits_take_turns(dtype, channels):
    net = Net(dtype, 1, 211, 203, 2 * channels)
    halves = net.add("SPLIT", [np.int32(3), net.x], [net.like(net.x), net.like(net.x)], numSplits=2)
    joined = net.add("CONCATENATION", [halves[1], net.x, halves[0]], axis=3)
    padded = net.add("PAD", [net.x, [[0, 0], [1, 2], [2, 1], [1, 1]]])
    first, second = np.split(net.fed, 2, axis=3)
    margins = np.pad(net.fed, [(0, 0), (1, 2), (2, 1), (1, 1)], constant_values=QUANT[1] * net.quantized)
    expected = [first, second, np.concatenate([second, net.fed, first], axis=3), margins]
    for output, right in zip(load(net.finish(*halves, joined, padded)).run(net.fed), expected, strict=True):
        np.testing.assert_array_equal(output, right)

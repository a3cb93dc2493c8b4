"""Bad indices, boxes, shapes and paddings that only a run sees. The model must give the right answer afterwards."""

import numpy as np
import pytest

import tegula
from support import OPENCL
from support.onnx_models import assert_close, model_of, session_of

pytestmark = pytest.mark.usefixtures("without_a_cache")

f32 = np.float32
TABLE = np.arange(12, dtype=f32).reshape(3, 4)
IMAGE = np.arange(16, dtype=f32).reshape(1, 1, 4, 4)
CONSTANTS = {"row": -TABLE[:1], "cell": f32([[7]]), "box": f32([[0, 0, 3, 3]]), "first": [0]}

# The nodes, their input x, a good value for their input v, and then bad ones with the words of their error.
CASES = {
    "gather": ("y = Gather(x, v)", TABLE, [2], [([3], "index 3 "), ([-4], "index -4 "), ([2**40], "out of range")]),
    "gather_nd": ("y = GatherND(x, v)", TABLE, [[2, 3]], [([[2, 4]], "index 4 ")]),
    "gather_elements": ("y = GatherElements(x, v)", TABLE, [[2]], [([[3]], "index 3 ")]),
    "scatter_nd": ("y = ScatterND(x, v, row)", TABLE, [[2]], [([[3]], "index 3 "), ([[-(2**63)]], "out of range")]),
    "scatter_add": ('y = ScatterElements<reduction="add">(x, v, cell)', TABLE, [[1]], [([[2**31]], "out of range")]),
    "computed_index": ("i = Mul(v, v) t = Neg(x) y = Gather(t, i)", TABLE, [1], [([2], "index 4 ")]),
    "box_batch": ("y = RoiAlign(x, box, v)", IMAGE, [0], [([1], "batch index 1 "), ([-1], "batch index -1 ")]),
    "box_corners": ("y = RoiAlign(x, v, first)", IMAGE, f32([[0, 1, 2, 3]]), [(f32([[0, 1, np.nan, 3]]), "finite")]),
    "reshape": ("y = Reshape(x, v)", TABLE, [2, 6], [([5, 2], "12"), ([-1, -1], "open"), ([2**62, 4], "shape")]),
    "expand": ("y = Expand(x, v)", TABLE, [2, 3, 4], [([2, 5, 4], "broadcast"), ([2**50, 3, 4], "limit")]),
    "tile": ("y = Tile(x, v)", TABLE, [2, 1], [([-1, 1], "-1"), ([2**62, 2**62], "limit")]),
    "pad": ("y = Pad(x, v)", TABLE, [1, 0, 0, 2], [([-9, 0, 0, 0], "pad"), ([2**62, 0, 2**62, 0], "pad|limit")]),
    "slice": ("y = Slice(x, first, v, first, v)", TABLE, [2], [([0], "0")]),
    "split": ("y, z = Split(x, v)", TABLE, [1, 2], [([2, 2], "add up to 4"), ([-7, 10], "-7")]),
    "top_k": ("y, z = TopK(x, v)", TABLE, [2], [([5], "5"), ([-1], "-1")]),
    "resize": ("y = Resize(x, , , v)", IMAGE, [1, 1, 8, 8], [([1, 1, -8, 8], "-8"), ([1, 1, 2**40, 8], "limit")]),
}


@pytest.mark.parametrize("device", ["cpu", OPENCL])
@pytest.mark.parametrize("name", CASES)
def test_a_bad_value_is_an_error(name, device):
    nodes, x, good, bad = CASES[name]
    inputs = {"x": x, "v": np.array(good)}
    constants = {key: value for key, value in CONSTANTS.items() if key in nodes}
    expected = session_of(model_of(nodes, {"x": x}, constants=constants | {"v": good})).run(None, {"x": x})
    model = tegula.Model(model_of(nodes, inputs, constants=constants).SerializeToString(), device=device, threads=1)
    for value, words in bad:
        with pytest.raises(tegula.Error, match=words):
            model.run(x, np.array(value))
        assert_close(model.run(inputs), expected)

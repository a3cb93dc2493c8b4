"""The ONNX project's own tests of each operator."""

import onnx_nodes
from support import DEVICE


def test_node_cases_pass_or_are_refused():
    outcomes = onnx_nodes.run_all(onnx_nodes.collect(), DEVICE)
    assert outcomes["failed"] == {}
    assert len(outcomes["passed"]) >= 1600

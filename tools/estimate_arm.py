"""Estimates the speed of the Arm inner loops with llvm-mca, for those who have no such CPU at hand.

`make estimate-arm` builds them and runs this.

For each kernel it takes the innermost loop with the most products. It prints a Markdown table of the loop's accesses to
the stack, and of the share of each CPU's peak rate of those products. The models assume that every load hits the first
cache.
"""

import argparse
import functools
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

CPUS = {"neoverse-n1": "Neoverse N1", "neoverse-v2": "Neoverse V2", "cortex-a55": "Cortex-A55"}
CPUS_WITH_I8MM = {"neoverse-v2"}
PRODUCT = re.compile(r"(fmla|sdot|smmla|smlal2?)\s")
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z)\s.*?0x([0-9a-f]+)$")
ITERATIONS = 200


@dataclass(frozen=True)
class Kernel:
    title: str
    target: str
    source: str
    function: str


KERNELS = [
    Kernel("conv, float", "neon", "gemm_floats", "multiply_by_four"),
    Kernel("conv, 8-bit", "neon", "gemm_pairs", "multiply_by_four"),
    Kernel("conv, 8-bit", "dotprod", "gemm_q8", "multiply_by_four"),
    Kernel("conv, 8-bit", "i8mm", "gemm_q8", "multiply_by_four"),
    *(
        Kernel(f"depthwise {window.replace('_', ' ')}, {kind}", target, source, f"window_{window}")
        for kind, target, source in [
            ("float", "neon", "depthwise_f32"),
            ("8-bit", "neon", "depthwise_q8"),
            ("8-bit", "dotprod", "depthwise_q8"),
        ]
        for window in ["3x3", "3x3_stride_2", "5x5"]
    ),
]


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def disassemble(build: Path, kernel: Kernel, llvm: str) -> dict[int, str]:
    """The function's instructions by address."""
    path = build / f"CMakeFiles/tegula_{kernel.target}.dir/src/cpu/kernels/{kernel.source}.c.o"
    options = ["--no-show-raw-insn", "--mattr=+dotprod,+i8mm", f"--disassemble-symbols={kernel.function}"]
    listing = output_of(f"llvm-objdump-{llvm}", *options, str(path))
    lines = re.findall(r"^ *([0-9a-f]+): *\t([^<\n]*?)\s*(?:<.*|//.*)?$", listing, re.MULTILINE)
    return {int(address, 16): text.replace("\t", " ") for address, text in lines}


def successors(code: dict[int, str], address: int) -> list[int]:
    branch = BRANCH.match(code[address])
    falls_through = code[address].split()[0] not in ("b", "br", "ret")
    found = ([address + 4] if falls_through else []) + ([int(branch[2], 16)] if branch else [])
    return [target for target in found if target in code]


def search_depth_first(code: dict[int, str]) -> tuple[list[int], set[tuple[int, int]]]:
    """The addresses, each after all that it leads to, and the edges that close loops."""
    finished: dict[int, None] = {}
    back_edges = set()
    reached = {target for address in code if code[address] != "nop" for target in successors(code, address)}
    for root in [address for address in code if address not in reached and code[address] != "nop"]:
        path = {} if root in finished else {root: iter(successors(code, root))}
        while path:
            address = next(reversed(path))
            target = next(path[address], None)
            if target is None:
                finished[path.popitem()[0]] = None
            elif target in path:
                back_edges.add((address, target))
            elif target not in finished:
                path[target] = iter(successors(code, target))
    return list(finished), back_edges


def merit(instructions: list[str]) -> tuple[int, int]:
    return sum(bool(PRODUCT.match(text)) for text in instructions), -len(instructions)


def inner_loop(code: dict[int, str]) -> list[str]:
    """The way round a loop that holds no other, with the most products and then the fewest instructions."""
    order, back_edges = search_depth_first(code)
    loops = {}
    for tail, head in back_edges:
        ways = loops[tail, head] = {tail: [code[tail]]}
        for address in order[order.index(tail) + 1 : order.index(head) + 1]:
            onward = [ways[target] for target in successors(code, address) if target in ways]
            if onward:
                ways[address] = [code[address], *max(onward, key=merit)]

    def holds_another(tail: int, head: int) -> bool:
        return any(
            start != head and start in loops[tail, head] and tail not in loops[end, start] for end, start in loops
        )

    return max((ways[head] for (tail, head), ways in loops.items() if not holds_another(tail, head)), key=merit)


def simulate(instructions: list[str], cpu: str, llvm: str) -> tuple[float, float]:
    """The cycles that one turn takes, and those that the busiest pipe alone would need."""
    text = "top:\n" + "\n".join(re.sub(r"0x[0-9a-f]+$", "top", i) if BRANCH.match(i) else i for i in instructions)
    options = ["-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "-all-views=false", "-summary-view"]
    report = dict(re.findall(r"^(.+): +([\d.]+)$", output_of(f"llvm-mca-{llvm}", *options, text=text), re.MULTILINE))
    return float(report["Total Cycles"]) / ITERATIONS, float(report["Block RThroughput"])


def share_of_peak(loop: list[str], kernel: Kernel, llvm: str, cpu: str) -> str:
    if kernel.target == "i8mm" and cpu not in CPUS_WITH_I8MM:
        return "-"
    cycles, _ = simulate(loop, cpu, llvm)
    _, least = simulate([text for text in loop if PRODUCT.match(text)], cpu, llvm)
    return f"{least / cycles:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path, help="the folder of an aarch64 build")
    parser.add_argument("--llvm", default="19", help="the version of llvm-mca and llvm-objdump; 17 or later")
    parser.add_argument("--show", action="store_true", help="also print each loop")
    arguments = parser.parse_args()

    print("| Loop | Target | Products | Instructions | Spills |", " | ".join(CPUS.values()), "|")
    print("|---|---|" + "--:|" * (3 + len(CPUS)))
    for kernel in KERNELS:
        loop = inner_loop(disassemble(arguments.build, kernel, arguments.llvm))
        spills = sum(bool(re.search(r"\[(sp|x29)\b", text)) for text in loop)
        shares = map(functools.partial(share_of_peak, loop, kernel, arguments.llvm), CPUS)
        print("|", " | ".join(map(str, [kernel.title, kernel.target, merit(loop)[0], len(loop), spills, *shares])), "|")
        if arguments.show:
            print("\n".join(loop))


if __name__ == "__main__":
    main()

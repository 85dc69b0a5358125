#!/usr/bin/env python3
"""Builds other projects' CUDA files with kiln, and compares each kernel with nvcc's.

Run it as `./dev corpus`. Both compilers make PTX at their lowest optimisation. A kernel agrees if
nvcc made one with the same symbol and the same sizes of parameters. nvcc's answers are kept, so it
runs once for each file. A file of templates whose arguments kiln cannot work out is built again,
with `-k` for one of the instances that nvcc made.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

Kernels = dict[str, list[int]]

# Of the files that these projects generate, one for each set of template arguments, these stand for the rest.
GGML_INSTANCES = [
    "fattn-mma-f16-instance-ncols1_1-ncols2_8",
    "fattn-tile-instance-dkq40-dv40",
    "fattn-vec-instance-f16-f16",
    "mmf-instance-ncols_1",
    "mmq-instance-q8_0",
]
MAMBA_INSTANCES = ["selective_scan_fwd_fp32", "selective_scan_bwd_fp16_real"]
SAMPLE = ["acc.cu", "norm.cu", "cpy.cu", "argsort.cu", "sgemm_1.cu", "causal_conv1d_update.cu"]

# For kernels of ggml: a file, a kernel, the buffer that it writes, and the flags of `kiln run`.
LAUNCHES = [
    "arange arange_f32 0 --cover 999 -a f32:zeros:999 -a 999 -a 0.5 -a 0.37",
    "softcap softcap_f32 1 --cover 999 -a f32:rand:999 -a f32:zeros:999 -a 3 -a 30 -a 999",
    "argmax argmax_f32 1 --grid 8 --block 256 -a f32:rand:8000 -a i32:zeros:8 -a 1000",
    "opt-step-sgd opt_step_sgd_f32 0 --cover 999 -a f32:rand:999 -a f32:rand:999 -a f32:rand:2 -a 999",
    "tsembd timestep_embedding_f32 1 --grid 1,8 --block 32 -a f32:rand:8 -a f32:zeros:512 -a 256 -a 64 -a 10000",
    "diagmask diag_mask_inf_f32 1 --grid 16 --block 1,32 -a f32:rand:512 -a f32:zeros:512 -a 32 -a 16 -a 4",
    "scale scale_f32<float> 1 --cover 999 -a f32:rand:999 -a f32:zeros:999 -a 1.7 -a 0.3 -a 999",
    "norm norm_f32<32> 1 --grid 8 --block 32 -a f32:rand:800 -a f32:zeros:800 -a 100 -a 100 -a 0 -a 0 -a 1e-5",
    "norm group_norm_f32<32> 1 --grid 8 --block 32 -a f32:rand:800 -a f32:zeros:800 -a 100 -a 800 -a 1e-5",
    "softmax soft_max_back_f32 2 --grid 8 --block 32 -a f32:rand:800 -a f32:rand:800 -a f32:zeros:800 -a 100 -a 2",
]


@dataclass
class Case:
    path: Path
    flags: list[str]
    arch: str = "compute_90"


def corpus(deps: Path) -> list[Case]:
    ggml = deps / "ggml"
    files = sorted((ggml / "src/ggml-cuda").glob("*.cu"))
    files += [ggml / f"src/ggml-cuda/template-instances/{name}.cu" for name in GGML_INSTANCES]
    cases = [Case(file, [f"-I{ggml}/include", f"-I{ggml}/src"]) for file in files]

    cutlass = deps / "cutlass/cutlass_library/source"
    archs = {"hopper": "compute_90a", "blackwell": "compute_100a", "tutorial": "compute_90"}
    flags = [f"-I{cutlass}/include", f"-I{cutlass}/tools/util/include"]
    files = sorted((cutlass / "examples/cute/tutorial").rglob("*.cu"))
    cases += [Case(file, flags, archs[file.parent.name]) for file in files]

    files = sorted((deps / "causal-conv1d").glob("*.cu"))
    files += [deps / f"mamba-ssm/selective_scan/{name}.cu" for name in MAMBA_INSTANCES]
    return cases + [Case(file, []) for file in files]


def listed(path: Path) -> list[Case]:
    lines = [shlex.split(line) for line in path.read_text().splitlines() if line.strip()]
    return [Case(Path(file), flags) for file, *flags in lines]


def kernels_of(ptx: str) -> Kernels:
    kernels = {}
    for symbol, params in re.findall(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)\s*[^;\s]", ptx):
        sizes = re.findall(r"\.[busf](\d+)[^,\[]*(?:\[(\d+)\])?", params)
        kernels[plain(symbol)] = [int(bits) // 8 * int(count or 1) for bits, count in sizes]
    return kernels


def plain(symbol: str) -> str:
    """Anonymous namespaces and static functions are named by a hash that differs between any two builds."""
    while found := re.search(r"(?<=[A-Z_])(\d+)(?:_GLOBAL__N_|_INTERNAL_)", symbol):
        symbol = symbol[: found.start()] + "ANONYMOUS" + symbol[found.end(1) + int(found[1]) :]
    return symbol


def compile_to_ptx(command: list[str], seconds: int) -> Kernels | str:
    """The kernels, or the first error."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.ptx")
        with subprocess.Popen(
            [*command, "-o", str(output)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
            env={**os.environ, "TMPDIR": folder},
        ) as process:
            try:
                log = process.communicate(timeout=seconds)[1]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return f"over {seconds} s"
        if process.returncode == 0:
            return kernels_of(output.read_text())
        return next((line for line in log.splitlines() if "error" in line), log)[:300]


def ask_nvcc(case: Case, deps: Path, seconds: int) -> Kernels | str:
    toolkit = deps / "corpus-oracle"
    command = [f"{toolkit}/nvidia/cu13/bin/nvcc", "-ptx", f"-arch={case.arch}", "-Ofc=max", "-w"]
    command += ["--extended-lambda", "--expt-relaxed-constexpr", *case.flags, str(case.path)]
    text = case.path.read_text(errors="replace")
    if re.search("torch|c10|selective_scan", text):
        command += ["-std=c++20", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", f"-I{toolkit}/torch/include"]
        command += [f"-I{toolkit}/torch/include/torch/csrc/api/include"]
    if "torch/extension.h" in text:
        command += [f"-I{sysconfig.get_path('include')}"]
    question = shlex.join(command).replace(str(deps), "") + text
    kept = toolkit / "answers" / hashlib.sha256(question.encode()).hexdigest()
    if not kept.exists():
        answer = compile_to_ptx(command, seconds)
        if answer == f"over {seconds} s":
            return answer
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps(answer))
    answer = json.loads(kept.read_text())
    return answer if isinstance(answer, str) else {plain(symbol): sizes for symbol, sizes in answer.items()}


def an_instance(kernels: Kernels) -> str | None:
    """The shortest name of those that nvcc instantiated, of a template that is not a library's."""
    names = subprocess.run(["c++filt", "-p", "-r", *kernels], capture_output=True, text=True, check=True).stdout
    own = [name for name in names.splitlines() if not re.search(r"^(cub|thrust|cutlass)::|lambda|ANONYMOUS", name)]
    # A function as an argument is written without its parameters.
    own = [re.sub(r"&\((?:[\w ]+ )?(\w+(?:<[^()]*>)?)\([^()]*\)\)", r"\1", name) for name in own if name.endswith(">")]
    return min(own, key=lambda name: (len(name), name), default=None)


def ask_kiln(case: Case, kiln: str, seconds: int, instance: str | None = None) -> Kernels | str:
    command = [kiln, "build", str(case.path), "--arch", case.arch, "--no-cache"]
    command += ["-k", instance] if instance else []
    return compile_to_ptx([*command, "--flag=--Ofast-compile=max", *case.flags], seconds)


def results_agree(launch: str, deps: Path, kiln: str, nvcc: str) -> bool:
    """Runs one kernel from nvcc's cubin and from its source, and compares the bytes that they write."""
    name, kernel, output, *flags = launch.split()
    source = f"{deps}/ggml/src/ggml-cuda/{name}.cu"
    includes = [f"-I{deps}/ggml/include", f"-I{deps}/ggml/src"]
    with tempfile.TemporaryDirectory() as folder:
        cubin, saved = f"{folder}/nvcc.cubin", Path(folder, "saved.npy")
        subprocess.run([nvcc, "-cubin", "-arch=native", "-w", *includes, source, "-o", cubin], check=True)
        results = []
        for code in [cubin], [source, *includes]:
            command = [kiln, "run", *code, "-k", kernel, *flags, "--save", f"{output}={saved}"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            results.append(saved.read_bytes())
            saved.unlink()
    # The last values are zero unless the kernel ran.
    agree = results[0] == results[1] and any(results[0][-16:])
    print(f"{name}.cu {kernel}: {'the same bytes' if agree else 'DIFFERS'}", flush=True)
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deps", type=Path, default=Path(".deps"), help="where ./dev put the downloads")
    parser.add_argument("--kiln", help="the command to check; without it, only nvcc runs")
    parser.add_argument("--sample", action="store_true", help="build a few files with kiln alone; all must build")
    parser.add_argument("--results", action="store_true", help="compare some kernels' results, on a GPU")
    parser.add_argument("--nvcc", help="the nvcc for --results")
    parser.add_argument("--files", type=Path, help="a list to build instead: a file and its flags on each line")
    parser.add_argument("--only", default="", help="a pattern for the files' paths")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for one compile")
    args = parser.parse_args()
    deps = args.deps.absolute()
    if args.results:
        nvcc = args.nvcc or f"{deps}/corpus-oracle/nvidia/cu13/bin/nvcc"
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return int(not all(list(pool.map(lambda launch: results_agree(launch, deps, args.kiln, nvcc), LAUNCHES))))

    cases = listed(args.files) if args.files else corpus(deps)
    cases = [case for case in cases if re.search(args.only, str(case.path))]

    if args.sample:
        results = {case.path.name: ask_kiln(case, args.kiln, args.timeout) for case in cases if case.path.name in SAMPLE}
        for name, result in results.items():
            print(f"{name}: {result if isinstance(result, str) else f'{len(result)} kernels'}")
        return int(len(results) != len(SAMPLE) or any(isinstance(result, str) for result in results.values()))

    files = built = agreeing = differing = unexplained = in_nvcc = 0
    for case in cases:
        expected = ask_nvcc(case, deps, args.timeout)
        print(f"{case.path.parent.name}/{case.path.name}: ", end="", flush=True)
        if isinstance(expected, str) or not expected:
            print(f"not counted; nvcc: {expected or 'no kernels'}", flush=True)
            continue
        if not args.kiln:
            print(f"nvcc has {len(expected)} kernels", flush=True)
            continue
        files, in_nvcc, start = files + 1, in_nvcc + len(expected), time.monotonic()
        found = ask_kiln(case, args.kiln, args.timeout)
        if found == {} and (instance := an_instance(expected)):
            print("with -k, ", end="")
            found = ask_kiln(case, args.kiln, args.timeout, instance)
        if isinstance(found, str) or not found:
            print(f"FAILED: {found or 'no kernels'}", flush=True)
            continue
        wrong = [symbol for symbol, sizes in found.items() if expected.get(symbol) != sizes]
        # CuTe gives NVRTC a tensor map of its own, aligned to 64 bytes where CUDA 13's is aligned to 128.
        explained = [symbol for symbol in wrong if "AuxTmaParams" in symbol and symbol in expected]
        built, agreeing, differing = built + 1, agreeing + len(found) - len(wrong), differing + len(wrong)
        unexplained += len(wrong) - len(explained)
        print(f"{len(found)} of nvcc's {len(expected)} kernels in {time.monotonic() - start:.1f} s", flush=True)
        for symbol in wrong:
            print(f"  DIFFERS: {symbol} takes {found[symbol]}; nvcc's takes {expected.get(symbol)}")
    print(f"{built} of {files} files built; {agreeing} kernels agree and {differing} differ; nvcc made {in_nvcc}")
    return int(unexplained > 0 or built < 0.9 * files)


if __name__ == "__main__":
    sys.exit(main())

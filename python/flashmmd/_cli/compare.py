"""`flashmmd compare`."""

import argparse
import json
import warnings
from typing import Any

from .._base.checks import significance_level
from .._compare.result import CompareResult
from .._groups.result import GroupsResult
from .._report.replacing import require_replaceable
from .._stats.result import TestResult
from .arguments import request_of
from .files.load import load
from .groups import run_groups
from .methods import METHODS, run_comparison, run_kernel_test, takes
from .terminal import complain

EXIT_CODES = {"no difference found": 0, "differ": 1, "cannot tell": 4}


def run_compare(options: argparse.Namespace) -> int:
    request = request_of(options)
    settings = _settings(options)
    if options.report is not None:
        if options.method != "compare":
            raise ValueError(f"--report needs --method compare, as {options.method} explains nothing.")
        require_replaceable(options.report)

    loaded = load(request)
    result: TestResult
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if loaded.grouping is not None:
            result = run_groups(loaded, options, settings)
        elif options.correction is not None:
            raise ValueError("--correction is for many groups, or for --control. Leave it out.")
        elif options.method == "compare":
            result = run_comparison(loaded, settings)
        else:
            result = run_kernel_test(options.method, loaded, settings)
    cautions = dict.fromkeys(str(warning.message) for warning in caught)

    if options.json:
        print(json.dumps({"names": loaded.names} | result.to_dict(), allow_nan=False))
    else:
        print(
            result
            if isinstance(result, CompareResult | GroupsResult)
            else f"{loaded.names[0]} v {loaded.names[1]}\n{result}"
        )
    for caution in cautions:
        if options.json or caution not in result.warnings:
            complain(f"warning: {caution}")
    if options.report is not None and isinstance(result, CompareResult | GroupsResult):
        result.to_html(options.report)
        complain(f"wrote the report to {options.report}")
    return EXIT_CODES[result.verdict] if options.fail_on_difference else 0


def _settings(options: argparse.Namespace) -> dict[str, Any]:
    method = options.method
    settings = {"alpha": significance_level(options.alpha), "rng": options.seed, "permute": options.permute}
    if options.resamples is not None:
        settings["n_resamples"] = options.resamples
    if (options.strata or options.groups) and not takes(method, "groups"):
        raise ValueError(f"{method} takes neither --strata nor --groups. Choose another --method.")
    if options.weights is not None and not takes(method, "sample_weight"):
        able = ", ".join(name for name in METHODS if takes(name, "sample_weight"))
        raise ValueError(f"{method} permutes rows, so it takes no --weights. Use one of the methods {able}.")
    if takes(method, "device"):
        settings["device"] = options.device
    elif options.device not in ("auto", "cpu"):
        raise ValueError(f"{method} runs only on the CPU. Leave out --device, or choose another --method.")
    if "max_pairs" in options:
        if not takes(method, "max_pairs"):
            able = " or ".join(name for name in METHODS if takes(name, "max_pairs"))
            raise ValueError(f"{method} takes no --max-pairs. Leave it out, or use --method {able}.")
        settings["max_pairs"] = options.max_pairs
    return settings

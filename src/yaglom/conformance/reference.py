"""The operations, described in Markdown for the manual."""

from yaglom.conformance.operations import OPERATIONS


def operations_markdown() -> str:
    lines = []
    for name, operation in OPERATIONS.items():
        cases = operation.cases(0)
        extreme = sum(case.extreme for case in cases)
        lines += [f"### `{name}`", "", f"{operation.summary} See {{ref}}`{operation.statement}`.", ""]
        lines += ["| | Key | Meaning |", "|---|---|---|"]
        for side, keys in (("in", operation.inputs), ("out", operation.outputs)):
            for key, meaning in keys.items():
                optional = ", optional" * (side == "out" and key in operation.optional_outputs)
                lines.append(f"| {side}{optional} | `{key}` | {meaning} |")
        counts = f"Fixed cases: {len(cases) - extreme} ordinary and {extreme} extreme."
        lines += ["", f"Tolerance: {operation.rule.rstrip('.')}. {counts}", ""]
    return "\n".join(lines)

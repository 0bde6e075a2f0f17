"""The yaglom-model/1 format: a kernel, a diffusion or reactions, with formulas for its functions."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

lazy from scipy import stats

from yaglom.formats.json_text import require_format
from yaglom.formats.wording import listed
from yaglom.models.continuous.boxes.kernels import BoxKernel, GaussianBoxKernel
from yaglom.models.continuous.boxes.products import ProductKernel
from yaglom.models.continuous.kernels import GaussianKernel, Kernel
from yaglom.models.continuous.steps import FamilyLaw
from yaglom.models.diffusions import Diffusion
from yaglom.models.domains import Ball, Box, Ellipsoid, Region
from yaglom.models.errors import InputError
from yaglom.models.expressions import FUNCTIONS, Expression, read_expression, read_float
from yaglom.models.fields import Field
from yaglom.models.jump_processes import JumpProcess
from yaglom.models.rationals import brief

FORMAT = "yaglom-model/1"

type Builder = Callable[..., Any]
_SHAPES: dict[str, Builder] = {"ball": Ball, "box": Box, "ellipsoid": Ellipsoid, "region": Region}
_KINDS: dict[str, Builder] = {
    "gaussian_kernel": GaussianKernel,
    "kernel": Kernel,
    "product_kernel": lambda factors, tolerance=None: ProductKernel(factors, tolerance=tolerance),
    "gaussian_box_kernel": GaussianBoxKernel,
    "box_kernel": BoxKernel,
    "diffusion": Diffusion,
    "reactions": lambda reactions, species=None, kill=0, branch=0, alive=1: JumpProcess.from_reactions(
        reactions, species=species, kill=kill, branch=branch, alive=alive
    ),
}
# These keys hold words or counts. Every other text is a formula.
_PLAIN_KEYS = ("lower", "upper", "dim", "species")
_INFINITY = re.compile(r"\s*[+-]?inf(inity)?\s*", re.IGNORECASE)
_MOST_DEPTH = 6


def model_from_object(decoded: Any) -> Any:
    require_format(decoded, FORMAT)
    fields = {key: value for key, value in decoded.items() if key not in ("format", "parameters", "title")}
    model = _Reader(read_parameters(decoded.get("parameters", {}))).build(fields, "kind", _KINDS, "")
    for name in set(getattr(model, "names", ())).intersection(decoded.get("parameters", ())):
        raise InputError(f"parameters: {name} is also a species; choose another name")
    title = decoded.get("title")
    model.notes = (f"Read as {FORMAT}{f': {title}' if title else ''}.",)
    return model


def read_parameters(given: Any) -> dict[str, Expression]:
    """Named constants. Each may be a formula in those before it."""
    if not isinstance(given, dict):
        raise InputError(f"parameters must be an object of names and values, not {brief(given)}")
    known: dict[str, Expression] = {}
    for name, value in given.items():
        place = f"parameters.{name}"
        if not name.isidentifier() or name in (*FUNCTIONS, "pi", *"xyz") or (name[0] in "xy" and name[1:].isdigit()):
            raise InputError(f"parameters: {brief(name)} is a coordinate, a function or not a name; choose another")
        known[name] = read_expression(read_float(read_expression(value, place).given(known), place), place)
    return known


class _Reader:
    """The keys of an object are the arguments of the class that it names."""

    def __init__(self, parameters: Mapping[str, Expression]) -> None:
        self.parameters = parameters

    def build(self, given: Any, tag: str, choices: Mapping[str, Builder], place: str, depth: int = 0) -> Any:
        name = given.get(tag) if isinstance(given, dict) else None
        builder = (
            choices.get(name.strip().lower().replace("-", "_").replace(" ", "_")) if isinstance(name, str) else None
        )
        if builder is None:
            found = f", not {brief(name)}" * (name is not None)
            raise InputError(f'{place}"{tag}" must be one of {", ".join(choices)}{found}')
        fields = {key: value for key, value in given.items() if key != tag and value is not None}
        arguments = inspect.signature(builder).parameters
        if unknown := [key for key in fields if key not in arguments]:
            raise InputError(f"{place}unknown {listed('key', unknown)}; the keys of {name} are {', '.join(arguments)}")
        if missing := [key for key, each in arguments.items() if each.default is each.empty and key not in fields]:
            raise InputError(f"{place}{name} needs the {listed('key', missing)}")
        values = {key: self.value(key, value, place + key, depth) for key, value in fields.items()}
        try:
            return builder(**values)
        except InputError as error:
            raise type(error)(f"{place}{error}") from None

    def value(self, key: str, given: Any, place: str, depth: int) -> Any:
        if depth > _MOST_DEPTH:
            raise InputError(f"{place} is nested too deeply")
        if key == "domain":
            return self.build(given, "shape", _SHAPES, f"{place}: ", depth + 1)
        if key == "law":
            return self.law(given, place)
        if key == "reactions":
            if not isinstance(given, dict) or not given:
                raise InputError(f'{place} must be an object such as {{"A -> 2 A": 1.5}}, not {brief(given)}')
            return {text: self.value("", rate, f"{place}[{brief(text)}]", depth + 1) for text, rate in given.items()}
        if key in _PLAIN_KEYS or (isinstance(given, str | float) and _INFINITY.fullmatch(str(given))):
            return given
        if isinstance(given, list):
            return [self.value(key, part, f"{place}[{index}]", depth + 1) for index, part in enumerate(given)]
        if key == "factors":
            return self.build(given, "kind", _KINDS, f"{place}: ", depth + 1)
        return read_expression(given, place).given(self.parameters)

    def law(self, given: Any, place: str) -> Callable[[Any], Any]:
        """A continuous distribution of scipy.stats by name, with a formula in x for each of its parameters."""
        name = given.get("name") if isinstance(given, dict) else None
        family = vars(stats).get(name.strip().lower()) if isinstance(name, str) else None
        if not isinstance(family, stats.rv_continuous):
            raise InputError(
                f'{place}: "name" must be a continuous distribution of scipy.stats, such as norm, t or gamma, '
                f"not {brief(name)}"
            )
        shapes = (family.shapes or "").replace(",", " ").split()
        formulas = {key: value for key, value in given.items() if key != "name"}
        if not set(shapes) <= set(formulas) <= {*shapes, "loc", "scale"}:
            needs = f"needs {', '.join(shapes)} and " * bool(shapes)
            raise InputError(f"{place}: {name} {needs}may have loc and scale, but it has {brief(list(formulas))}")
        fields = {
            key: Field.read(self.value("", value, f"{place}.{key}", 0), f"{place}.{key}", 1)
            for key, value in formulas.items()
        }
        return FamilyLaw(family, fields)

"""The small changes that can be made to a module's source, and how to make one in a running process."""

import ast
import gc
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType


def _both_ways(*pairs):
    return {old: new for pair in pairs for old, new in (pair, pair[::-1])}


OPERATORS = {ast.Pow: ast.Mult, ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv} | _both_ways(
    (ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.And, ast.Or), (ast.BitAnd, ast.BitOr)
)
RELATIONS = _both_ways((ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.In, ast.NotIn))
EXTREMES = _both_ways(("min", "max"), ("minimum", "maximum"), ("argmin", "argmax"), ("any", "all"))
# The mutated module need not import the new name, so it comes with the module that has it.
CLAIMS = {
    "at_most": ("comparisons", "below"),
    "below": ("comparisons", "at_most"),
    "equal": ("comparisons", "at_most"),
    "positive": ("premises", "nonnegative"),
    "nonnegative": ("premises", "positive"),
    "probability": ("premises", "sub_markov"),
}
NUMBERS = {"ZERO": "ZERO + 1", "ONE": "ONE + 1"}


@dataclass(frozen=True)
class Mutant:
    """`name` stays the same while the text around the change is edited."""

    module: str
    place: str
    name: str
    old: ast.AST
    new: ast.AST
    statement: ast.stmt
    at_import: bool


def _expression(text):
    return ast.parse(text, mode="eval").body


def _changed(node, **fields):
    return type(node)(**dict(ast.iter_fields(node)) | fields)


def _replacements(node):
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in OPERATORS:
            yield _changed(node, op=OPERATORS[type(op)]())
        case ast.UnaryOp():
            yield node.operand
        case ast.Compare(ops=ops):
            for k, op in enumerate(ops):
                if type(op) in RELATIONS:
                    yield _changed(node, ops=[*ops[:k], RELATIONS[type(op)](), *ops[k + 1 :]])
        case ast.Constant(value=value) if type(value) in (int, float):
            yield ast.Constant(value + 1)
        case ast.Name(id=name) if name in NUMBERS:
            yield _expression(NUMBERS[name])
        case ast.Call(func=ast.Name(id=name)) if name in EXTREMES or name in CLAIMS:
            yield _changed(node, func=_expression(EXTREMES.get(name) or CLAIMS[name][1]))
        case ast.Call(func=ast.Attribute(attr=name)) if name in EXTREMES:
            yield _changed(node, func=_changed(node.func, attr=EXTREMES[name]))


def _sites(node, statement=None, scope=(), at_import=True):
    """Each node outside messages and type unions, with its statement, its scope, and whether importing runs it."""
    if isinstance(node, ast.Raise | ast.JoinedStr):
        return
    statement = node if isinstance(node, ast.stmt) else statement
    scope = (*scope, node.name) if isinstance(node, ast.FunctionDef | ast.ClassDef) else scope
    yield node, statement, scope, at_import
    for field, value in ast.iter_fields(node):
        in_body = field == "body" and isinstance(node, ast.FunctionDef | ast.Lambda)
        in_type = field in ("annotation", "returns") or isinstance(node, ast.TypeAlias)
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                for site in _sites(child, statement, scope, at_import and not in_body):
                    if not (in_type and isinstance(site[0], ast.BinOp)):
                        yield site


def _parse(module):
    return ast.parse(Path(module.__file__).read_text(encoding="utf-8"))


def mutants_of(module):
    seen = Counter()
    for old, statement, scope, at_import in _sites(_parse(module)):
        for new in _replacements(old):
            place = ".".join((*module.__name__.split(".")[-2:], *scope))
            change = f"{place}: {ast.unparse(old)} -> {ast.unparse(new)}"
            seen[change] += 1
            name = change if seen[change] == 1 else f"{change} #{seen[change]}"
            yield Mutant(module.__name__, place, name, old, new, statement, at_import)


def _span(node):
    return type(node), *(getattr(node, name, None) for name in ast.expr._attributes)


class _Splice(ast.NodeTransformer):
    def __init__(self, mutant):
        self.mutant = mutant

    def visit(self, node):
        if _span(node) == _span(self.mutant.old):
            return ast.copy_location(self.mutant.new, node)
        return self.generic_visit(node)


def nested(code):
    """It and all the functions inside it, in an order that no mutant alters."""
    return [code, *(*nested(inner) for inner in code.co_consts if isinstance(inner, CodeType))]


def _codes(tree, module):
    return nested(compile(tree, module.__file__, "exec"))


@cache
def living_functions(name):
    """Each function object of a module, with its place in `_codes`. Forks inherit the answer, which is slow to find."""
    module = sys.modules[name]
    codes = _codes(_parse(module), module)
    functions = (it for it in gc.get_referrers(vars(module)) if isinstance(it, FunctionType))
    return {it: codes.index(it.__code__) for it in functions if it.__code__ in codes}


def apply(mutant):
    """Change this process for good. No file is written."""
    module = sys.modules[mutant.module]
    for home, name in CLAIMS.values():
        vars(module).setdefault(name, getattr(sys.modules[f"yaglom.oracle.checks.{home}"], name))
    tree = _parse(module)
    place = next(k for k, node in enumerate(tree.body) if node.end_lineno >= mutant.old.lineno)
    tree.body[place] = ast.fix_missing_locations(_Splice(mutant).visit(tree.body[place]))
    if mutant.at_import:
        _run_again(module, tree, mutant.old.lineno)
        return
    # Swapping the code reaches a function wherever a decorator, a registry or a test has put it.
    codes = _codes(tree, module)
    for function, place in living_functions(mutant.module).items():
        if codes[place].co_qualname != function.__code__.co_qualname:
            raise LookupError(f"{function.__qualname__} has moved")
        function.__code__ = codes[place]


def _run_again(module, tree, line):
    """Run the module from the changed line on, and give the new objects to those who imported the old ones."""
    old = dict(vars(module))
    # A second copy of another class would fail `isinstance`, and so kill the mutant for no fault of its own.
    later = (node for node in tree.body if node.end_lineno >= line)
    tree.body = [node for node in later if node.lineno <= line or not isinstance(node, ast.ClassDef)]
    exec(compile(tree, module.__file__, "exec"), vars(module))
    for name, wrapper in old.items():
        # A test may hold the old wrapper as a parameter. Its cells hold the function and what reads its arguments.
        if isinstance(wrapper, FunctionType) and wrapper.__closure__:
            for cell, new in zip(wrapper.__closure__, vars(module)[name].__closure__, strict=True):
                cell.cell_contents = new.cell_contents
    for importer in [vars(it) for name, it in sys.modules.items() if name.startswith(("yaglom", "tests"))]:
        for name in importer.keys() & old.keys():
            if importer[name] is old[name] and (callable(old[name]) or name[0].isupper()):
                importer[name] = vars(module)[name]

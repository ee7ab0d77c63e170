"""Makes the mutants of a module: mutmut's operators, and four that take something out."""

import difflib
import symtable
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import libcst as cst  # type: ignore[import-not-found]
from libcst import matchers
from libcst.metadata import MetadataWrapper, PositionProvider  # type: ignore[import-not-found]
from mutmut.mutation.mutators import mutation_operators  # type: ignore[import-not-found]

from mutation.mutant import Mutant

# The first two make what mypy rejects anyway, and the others repeat `string.wrap`.
_LEFT_OUT = ("argument.removal", "assignment", "string.lower", "string.upper")
# The catalogue has copied these by the time that a mutant is installed.
_GATHERED_ON_IMPORT = {"CHECKS", "RULES"}
_TYPE_ALIAS = matchers.Subscript(matchers.Name("Literal") | matchers.Name("Iterator"))
_NO_LOGIC = matchers.Annotation() | matchers.ImportFrom() | _TYPE_ALIAS
_MESSAGE = (
    matchers.FormattedString()
    | matchers.ConcatenatedString()
    | matchers.SimpleString(matchers.MatchIfTrue(lambda text: " " in text))
)
_UNMUTATED = _NO_LOGIC | _MESSAGE
_LAYOUT = (cst.BaseParenthesizableWhitespace, cst.TrailingWhitespace, cst.EmptyLine, cst.Comma)
_ACTION = matchers.Expr(matchers.Yield() | matchers.Call()) | matchers.Raise()


def mutants_of(module: ModuleType) -> Iterator[Mutant]:
    wrapper = MetadataWrapper(cst.parse_module(Path(str(module.__file__)).read_text()))
    tree, places = wrapper.module, wrapper.resolve(PositionProvider)
    for top in tree.body:
        original = tree.code_for_node(top)
        seen = {original}
        # A table or a class body runs on import, so it is reached by its name.
        defined = _defined(original)
        if _GATHERED_ON_IMPORT.intersection(defined):
            continue
        for node, lines in _nodes(top, None, places):
            for replacement in _replacements(node):
                source = tree.code_for_node(top.deep_replace(node, replacement))
                if source not in seen:
                    seen.add(source)
                    line = places[node].start.line
                    reached = [(module.__name__, number) for number in lines] or defined
                    yield Mutant(module.__name__, line, reached, source, _change(original, source))


def _defined(source: str) -> list[str]:
    symbols = symtable.symtable(source, "", "exec").get_symbols()
    return [symbol.get_name() for symbol in symbols if symbol.is_assigned()]


def _nodes(
    node: Any, statement: Any, places: Mapping[Any, Any], *, in_function: bool = False
) -> Iterator[tuple[Any, Sequence[int]]]:
    """Each node with the lines of which one runs when it does. Outside a function, none."""
    if isinstance(node, _LAYOUT) or matchers.matches(node, _UNMUTATED):
        return
    if isinstance(node, cst.BaseStatement):
        statement = node
    in_function = in_function or isinstance(node, cst.FunctionDef)
    lines = range(places[statement].start.line, places[node].end.line + 1)
    yield node, lines if in_function else ()
    for child in node.children:
        yield from _nodes(child, statement, places, in_function=in_function)


def _replacements(node: Any) -> Iterator[Any]:
    for kind, name, operator in mutation_operators:
        if isinstance(node, kind) and name not in _LEFT_OUT:
            yield from operator(node)
    if matchers.matches(node, _ACTION):
        yield cst.Pass()
    elif isinstance(node, cst.BooleanOperation):
        for side in (node.left, node.right):
            yield side.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    elif isinstance(node, cst.If | cst.CompIf):
        for constant in ("True", "False"):
            yield node.with_changes(test=cst.Name(constant))
    elif isinstance(node, cst.Tuple) and len(node.elements) > 2:
        # A string's loss is covered by its being changed.
        for lost in node.elements:
            if not isinstance(lost.value, cst.SimpleString):
                yield node.with_changes(elements=[e for e in node.elements if e is not lost])


def _change(original: str, source: str) -> str:
    lines = difflib.unified_diff(original.splitlines(), source.splitlines(), n=0)
    return "\n".join(f"{line[0]} {line[1:].strip()}" for line in list(lines)[3:] if line[0] != "@")

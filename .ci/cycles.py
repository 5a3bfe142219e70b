"""Fails if the files of a crate import each other in a cycle: `cycles.py SRC_FOLDER...`.

A file depends on the files that define the names it uses. Declaring or re-exporting a module's
items is not using them, and test code is left out. A method that is called without naming its
file is not seen.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# The segments of a Rust path.
Name = tuple[str, ...]
# For each file, the files that it depends on, each with one name that it uses from there.
Graph = dict[Path, dict[Path, str]]

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
TEST_ONLY = re.compile(r"#\[cfg\((?:all\()?test\b[^\]]*\]")
MOD = re.compile(r"\bmod (\w+)\s*([;{])")
USE = re.compile(r"(\bpub(?:\([^)]*\))?\s+)?\buse\s([^;<]+);")
PATH = re.compile(r"(?<![\w.])(?<!::)\w+(?:::\w+)*")
DEFINITION = re.compile(r"\b(?:const|enum|fn|static|struct|trait|type) (?!fn\b)(\w+)")


@dataclass
class Module:
    file: Path
    defined: set[str] = field(default_factory=set)
    imported: dict[str, Name] = field(default_factory=dict)
    globs: list[Name] = field(default_factory=list)
    used: set[Name] = field(default_factory=set)


def item_end(code: str, start: int) -> int:
    """Finds the end of the item, field or statement that begins at `start`."""
    depth = 0
    for at in range(start, len(code)):
        depth += (code[at] in "([{") - (code[at] in ")]}")
        if depth < 0:
            return at
        if depth == 0 and (code[at] in ";}" or code.startswith(",\n", at)):
            return at + 1
    return len(code)


def flatten(tree: str) -> Iterator[tuple[str, Name]]:
    """Gives each name that a `use` binds, with its path."""
    prefixes: list[Name] = [()]
    path: Name = ()
    alias = None
    for token in re.findall(r"\bas \w+|\w+|[*{},]", tree + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = ()
        elif token in ",}":
            if path:
                whole = prefixes[-1] + (() if path == ("self",) else path)
                yield alias or whole[-1], whole
            path, alias = (), None
            if token == "}":
                prefixes.pop()
        elif token.startswith("as "):
            alias = token[3:]
        else:
            path += (token,)


class Crate:
    def __init__(self, src: Path) -> None:
        self.src = src
        self.modules: dict[Name, Module] = {}
        self.read((), src / ("lib.rs" if (src / "lib.rs").exists() else "main.rs"))

    def read(self, name: Name, file: Path) -> None:
        code = COMMENT_OR_LITERAL.sub(" ", file.read_text())
        while test := TEST_ONLY.search(code):
            code = code[: test.start()] + code[item_end(code, test.end()) :]
        self.parse(name, file, code)

    def parse(self, name: Name, file: Path, code: str) -> None:
        module = self.modules[name] = Module(file)
        while mod := MOD.search(code):
            child, end = (*name, mod[1]), item_end(code, mod.start())
            if mod[2] == "{":
                self.parse(child, file, code[mod.end() : end - 1])
            else:
                base = self.src.joinpath(*child)
                flat = base.with_suffix(".rs")
                self.read(child, flat if flat.exists() else base / "mod.rs")
            code = code[: mod.start()] + code[end:]

        for exported, tree in USE.findall(code):
            for bound, path in flatten(tree):
                if bound == "*":
                    module.globs.append(path[:-1])
                else:
                    module.imported[bound] = path
                if not exported:
                    module.used.add(path)
        code = USE.sub("", code)
        module.defined.update(DEFINITION.findall(code))
        for path in (tuple(text.split("::")) for text in PATH.findall(code)):
            # A lone word is a variable's name more often than a module's.
            if len(path) > 1 or path[0] in module.imported or path[0][0].isupper():
                module.used.add(path)

    def resolve(self, at: Name, path: Name, seen: frozenset[Name] = frozenset()) -> Name | None:
        """Finds the module that defines the item at `path`, if this crate has it."""
        module, first, rest = self.modules[at], path[0], path[1:]
        if rest and (inner := self.step(at, first)) is not None:
            return self.resolve(inner, rest, seen)
        if (*at, first) in seen:
            return None
        seen |= {(*at, first)}
        if first in module.imported:
            return self.resolve(at, module.imported[first] + rest, seen)
        if first == "*" or first in module.defined:
            return at
        for glob in module.globs:
            if (found := self.resolve(at, glob + path, seen)) is not None:
                return found
        return None

    def step(self, at: Name, segment: str) -> Name | None:
        inner = {"crate": (), "self": at, "super": at[:-1]}.get(segment, (*at, segment))
        return inner if inner in self.modules else None

    def graph(self) -> Graph:
        graph: Graph = {module.file: {} for module in self.modules.values()}
        for name, module in self.modules.items():
            for path in sorted(module.used):
                found = self.resolve(name, path)
                if found is not None and self.modules[found].file != module.file:
                    graph[module.file].setdefault(self.modules[found].file, "::".join(path))
        return graph


def shortest_cycle(graph: Graph, start: Path) -> list[Path]:
    routes, reached = deque([[start]]), set()
    while routes:
        route = routes.popleft()
        for file in graph[route[-1]]:
            if file == start:
                return route
            if file not in reached:
                reached.add(file)
                routes.append([*route, file])
    return []


def check(src: Path) -> bool:
    graph = Crate(src).graph()
    cycles = [cycle for file in sorted(graph) if (cycle := shortest_cycle(graph, file))]
    for cycle in {frozenset(cycle): cycle for cycle in cycles}.values():
        print("cycle:")
        for file, following in zip(cycle, cycle[1:] + cycle[:1], strict=True):
            print(f"  {file} uses {graph[file][following]}")
    print(f"{src}: {len(cycles)} of {len(graph)} files are in a cycle")
    return not cycles


if __name__ == "__main__":
    results = [check(Path(folder)) for folder in sys.argv[1:]]
    sys.exit(0 if results and all(results) else 1)

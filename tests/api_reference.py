"""Writes docs/api.md from the signatures and docstrings of the public names."""

import ast
import inspect
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import dst_cl
from dst_cl.registry import installed_exports

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
SUBJECTS = [f"dst_cl.{name}" for name in ("data", "config", "evaluation", "model", "workflows")]
MODULES = ["dst_cl", *SUBJECTS, "dst_cl.errors", "dst_cl.testing", "dst_cl_plugins.toolkit"]
_INTRODUCTION = """# Python API

This page is built from the docstrings. [Running experiments](running.md#from-python) and
[writing a plugin](plugins.md) show the names in use.
"""


@cache
def _body(module):
    return ast.parse(inspect.getsource(sys.modules.get(module) or import_module(module))).body


def _definitions(body):
    """Return each name that `body` defines, with its statement and its docstring."""
    found = {}
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            is_described = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            text = inspect.cleandoc(after.value.value) if is_described else ""
            found[ast.unparse(target)] = node, text
    return found


def public_names(module):
    """Return each public name of a module, with the module that defines it."""
    if module == "dst_cl":
        targets = {**dict(installed_exports()), **dst_cl._TARGETS}
        return {n: t.partition(":")[0] for n, t in targets.items() if _is_bundled(t)}
    if module == "dst_cl.errors":
        return {"PluginError": module}
    imports = [node for node in _body(module) if isinstance(node, ast.ImportFrom)]
    return {alias.name: node.module for node in imports for alias in node.names}


@cache
def _front_door():
    return public_names("dst_cl")


def _is_bundled(target):
    return target.partition(".")[0] in ("dst_cl", "dst_cl_plugins", "dst_cl_tools")


def definition(name, home):
    return _definitions(_body(home))[name]


def members(name, home):
    """Return a class's public members, with those of its bases that have no entry of their own."""
    found = {}
    for kind in reversed(getattr(import_module(home), name).__mro__):
        has_own_entry = kind.__name__ != name and kind.__name__ in _front_door()
        if _is_bundled(kind.__module__) and not has_own_entry:
            found |= _definitions(definition(kind.__name__, kind.__module__)[0].body)
    return {
        key: (node, text)
        for key, (node, text) in found.items()
        if key[0] != "_" and (text or name in _front_door() or isinstance(node, ast.AnnAssign))
    }


def _signature(name, node):
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        return f"class {name}({bases})" if bases else f"class {name}"
    if isinstance(node, ast.Assign):
        return name if len(text := ast.unparse(node)) > 80 else text
    if isinstance(node, ast.AnnAssign):
        return f"{name}: {ast.unparse(node.annotation)}"
    returns = ast.unparse(node.returns)
    if "property" in map(ast.unparse, node.decorator_list):
        return f"{name}: {returns}"
    arguments = ast.unparse(node.args).removeprefix("self").removeprefix("cls").removeprefix(", ")
    return f"{name}({arguments}) -> {returns}"


def _entry(name, home, with_members):
    node, docstring = definition(name, home)
    yield f"### {name}\n\n`{_signature(name, node)}`\n\n{docstring}".rstrip() + "\n"
    if with_members and isinstance(node, ast.ClassDef) and (listed := members(name, home)):
        yield "".join(
            f"- `{_signature(key, member)}` {' '.join(text.split())}".rstrip() + "\n"
            for key, (member, text) in listed.items()
        )


def reference():
    parts = [_INTRODUCTION]
    for module in MODULES:
        summary = import_module(module).__doc__.partition("\n")[0].rstrip(":.")
        parts.append(f"## {module}\n\n{summary}.\n")
        for name, home in sorted(public_names(module).items(), key=lambda each: each[0].lower()):
            parts += _entry(name, home, module != "dst_cl.testing")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

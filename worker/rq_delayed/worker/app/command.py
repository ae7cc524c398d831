"""Reads the command that `--app` names, and runs it in this process as Python would."""

import io
import os
import re
import runpy
import shlex
import shutil
import sys
import sysconfig
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rq_delayed.errors import SetupError

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_EXPANSION = re.compile(r"(?<!\\)(\$[\w{(]|`)")
_OPERATOR = re.compile(r"[;&|<>]+")
# Python, or the loader, reads these as it starts. Those that can still take effect are left out.
_READ_AT_START = re.compile(r"PYTHON(?!(PATH|UNBUFFERED|DONTWRITEBYTECODE)$)[A-Z0-9]+|LD_\w+")
WRAPPER_ADVICE = "give --app only the Python command, and put what wraps it before `rq-delayed`"


@dataclass(frozen=True, kw_only=True)
class AppCommand:
    name: str  # for messages, which leave the arguments out: they may hold a password
    target: str  # a script's path, or a module's name
    is_module: bool
    arguments: Sequence[str]
    variables: Mapping[str, str]
    python_flags: str

    def run(self) -> None:
        self._act_as_a_new_python()
        sys.argv = [self.target, *self.arguments]
        sys.orig_argv = [sys.executable, *(["-m"] if self.is_module else []), *sys.argv]
        if self.is_module:
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(self.target, run_name="__main__", alter_sys=True)
        else:
            sys.path.insert(0, str(Path(self.target).resolve().parent))
            runpy.run_path(str(Path(self.target).absolute()), run_name="__main__")

    def _act_as_a_new_python(self) -> None:
        os.environ.update(self.variables)
        time.tzset()
        if folders := self.variables.get("PYTHONPATH"):
            sys.path[:0] = [str(Path(folder).absolute()) for folder in folders.split(os.pathsep)]
        if "B" in self.python_flags or self.variables.get("PYTHONDONTWRITEBYTECODE"):
            sys.dont_write_bytecode = True
        is_unbuffered = "u" in self.python_flags or self.variables.get("PYTHONUNBUFFERED")
        if is_unbuffered and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)


def parse_command(text: str) -> AppCommand:
    words = _split(text)
    variables = {}
    while words and ((assignment := _ASSIGNMENT.fullmatch(words[0])) or _is_shell_prefix(words[0])):
        if assignment:
            variables[assignment[1]] = assignment[2]
        words.pop(0)
    if too_late := next(filter(_READ_AT_START.fullmatch, variables), None):
        raise SetupError(
            f"--app sets {too_late}, but Python is running already: set it for `rq-delayed` itself"
        )
    if words and _PYTHON.fullmatch(Path(words[0]).name):
        words.pop(0)
    flags = ""
    while words and re.fullmatch("-[uB]+", words[0]):
        flags += words.pop(0)
    if is_module := bool(words and words[0].startswith("-m")):
        words[:1] = filter(None, [words[0].removeprefix("-m")])
    if not words:
        raise SetupError("--app names no script or module: write it as 'manage.py rqworker' or '-m MODULE'")
    program, *arguments = words
    if program.startswith("-"):
        raise SetupError(
            f"--app can't pass {program} to Python, which is running already: "
            "name a script or -m MODULE, and set Python's options by its environment variables"
        )
    if Path(program).name in ("rq-delayed", "rq_delayed"):
        raise SetupError("--app takes the command that starts your RQ worker, not rq-delayed itself")
    return AppCommand(
        name=f"-m {program}" if is_module else program,
        target=program if is_module else _find_script(program, arguments),
        is_module=is_module,
        arguments=arguments,
        variables=variables,
        python_flags=flags,
    )


def _split(text: str) -> list[str]:
    text = re.sub(r"\\\r?\n", "", text)  # a continued line
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise SetupError(f"--app can't be split into words: {str(error).lower()}") from None
    unquoted = _QUOTED.sub("", text)
    expandable = _QUOTED.sub(lambda quoted: quoted[0] if quoted[0].startswith('"') else "", text)
    if found := _OPERATOR.search(unquoted) or _EXPANSION.search(expandable):
        what = found[0] if found.re is _OPERATOR else found[0][0]
        raise SetupError(
            f"--app has `{what}`, but no shell reads it: "
            "give one Python command with its values written out, and put text in single quotes"
        )
    return words


def _is_shell_prefix(word: str) -> bool:
    return word in ("exec", "env", "/usr/bin/env")


def _find_script(program: str, arguments: Sequence[str]) -> str:
    path = Path(program).expanduser() if program.startswith("~/") else Path(program)
    if not path.is_file():
        # This environment's own scripts come first: PATH may have a shim for them, or lack them.
        folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        if not (found := shutil.which(program, path=folders)):
            raise SetupError(
                f"--app names {program}, which is no file in {Path.cwd()} and no program on PATH"
                + _guess_what_was_meant(program, arguments)
            )
        path = Path(found)
    try:
        with path.open("rb") as file:
            head = file.read(1024)
    except OSError as error:
        raise SetupError(f"can't read --app {program}: {error.strerror}") from None
    if path.suffix != ".py" and not _looks_like_python(head, path):
        raise SetupError(f"--app names {program}, which is not a Python script: {WRAPPER_ADVICE}")
    return str(path)


def _guess_what_was_meant(program: str, arguments: Sequence[str]) -> str:
    if any(word == "run" or word.endswith(".py") or _PYTHON.fullmatch(word) for word in arguments[:2]):
        return f": {WRAPPER_ADVICE}"
    if re.fullmatch(r"[\w.]+:[\w.]+", program):
        return ": --app takes a command. An ASGI app goes to --lifespan, and a set-up function to --preload"
    if not program.endswith(".py") and all(map(str.isidentifier, program.split("."))):
        return f": for a module, write '-m {program}'"
    return ""


def _looks_like_python(head: bytes, path: Path) -> bool:
    first_line, _, rest = head.partition(b"\n")
    if not first_line.startswith(b"#!"):
        return b"\0" not in head and path.suffix != ".sh"
    # Where the interpreter's path is long, pip writes a script that starts itself through sh.
    return b"python" in first_line or b"pypy" in first_line or rest.startswith(b"'''exec'")

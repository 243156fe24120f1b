"""The environment values in an `exec:` command. They may be secrets, so nothing that is shown or stored holds them."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import PurePath

PREFIX = "exec:"
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# Replacing a shorter value, such as the 0 of a GPU's number, would only garble what a process says.
SHORTEST_HIDDEN = 4

# After one of these, a name in any letter case is a variable. Elsewhere `tile=8` is the program's own argument.
_SETTERS = {"env", "export", "sudo", "-e", "--env", "--setenv", "-x"}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ssh", "su", "env"}
_WORD = re.compile(r"(?P<flag>-e|--(?:env|setenv|export)=(?:ALL,)?)??(?P<name>[A-Za-z_]\w*)=(?P<value>.*)", re.DOTALL)
_IN_SCRIPT = re.compile(r"""(?<![\w./-])([A-Za-z_]\w*)=((?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|])+)""")
_SWITCHES = {("VALIDATES", "1"), ("VALIDATES", "0")}  # opgold's own, without which a replay would differ.

Change = Callable[[str, str], str]  # From a variable's name and value to the text that takes the value's place.


def _is_placeholder(name: str, value: str) -> bool:
    return bool(re.fullmatch(rf"\${name}(_[0-9]+)?", value))


def _in_script(script: str, change: Change) -> str:
    return _IN_SCRIPT.sub(lambda found: f"{found[1]}={change(found[1], found[2])}", script)


def _changed(words: list[str], change: Change, in_scripts: Change) -> Iterator[str]:
    """The words, with each variable's value changed: those that lead, those of `env`, and those that a shell gets."""
    is_setting, has_shell, previous = True, False, ""
    for word in words:
        found = _WORD.fullmatch(word)
        if has_shell and re.fullmatch(r"-[a-z]*[cS]", previous):
            yield _in_script(word, in_scripts)
        elif found and (is_setting or has_shell or found["flag"] or found["name"].isupper()):
            yield word[: found.start("value")] + change(found["name"], found["value"])
        else:
            yield _in_script(word, in_scripts) if has_shell and " " in word else word
            program = PurePath(word).name
            is_setting, has_shell = program in _SETTERS, has_shell or program in _SHELLS
        previous = word


def _quoted(word: str) -> str:
    found = _WORD.fullmatch(word)
    return word if found and _is_placeholder(found["name"], found["value"]) else shlex.quote(word)


def _hidden(name: str, suffix: str = "") -> tuple[str, list[tuple[str, str]]]:
    """A backend's name without its values, and the variables that had them."""
    variables: list[tuple[str, str]] = []

    def hide(variable: str, value: str) -> str:
        if _is_placeholder(variable, value) or (variable, value) in _SWITCHES:
            return value
        variables.append((variable, value))
        return f"${variable}{suffix}"

    if not name.startswith(PREFIX):
        return name, []
    try:
        words = list(_changed(shlex.split(name.removeprefix(PREFIX)), hide, hide))
    except ValueError:  # A quotation is left open, so there is no telling where a value ends.
        return re.sub(r"(?s)=.*", f"=...{suffix}", name), []
    return PREFIX + " ".join(map(_quoted, words)) if variables else name, variables


def public_name(name: str, number: int = 1) -> str:
    """A backend's name as it may be shown or stored: `exec:KEY=secret ./backend` is `exec:KEY=$KEY ./backend`.

    A name that is already public stays as it is. The second of two that differ only in their values has `$KEY_2`.
    """
    return _hidden(name, f"_{number}" * (number > 1))[0]


def command_words(name: str) -> list[str]:
    """The words to run. `KEY=$KEY` takes its value from our own environment, so that a public name runs too."""

    def filled(variable: str, value: str) -> str:
        if not _is_placeholder(variable, value):
            return value
        if value[1:] not in os.environ:  # Without it, a replay could pass where the run failed.
            raise ValueError(f"{value[1:]} is not set; export it, or put its value in place of {value}")
        return os.environ[value[1:]]

    return list(_changed(shlex.split(name.removeprefix(PREFIX)), filled, lambda _, value: value))


class Secrets:
    """The values in a backend's name, which its process may repeat in what it prints or answers."""

    def __init__(self, name: str) -> None:
        try:
            self._variables = _hidden(PREFIX + shlex.join(command_words(name)))[1] if name.startswith(PREFIX) else []
        except ValueError:
            self._variables = []
        self._names = {
            spelling: variable
            for variable, value in self._variables
            for spelling in (value, value.strip("'\""), json.dumps(value)[1:-1], repr(value)[1:-1])
            if len(spelling) >= SHORTEST_HIDDEN
        }
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)")

    def hidden(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"${{{self._names[found[0]]}}}", text)

    def restored(self, text: str) -> str:
        for variable, value in self._variables:
            text = text.replace(f"${{{variable}}}", value)
        return text

    def seal(self, salt: str) -> str:
        """Tells whether the values have changed. It is a password hash, so that guessing them from it is slow."""
        if not self._variables:
            return ""
        return hashlib.scrypt(repr(self._variables).encode(), salt=salt.encode(), n=1 << 14, r=8, p=1, dklen=8).hex()

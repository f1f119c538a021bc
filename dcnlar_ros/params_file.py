"""Reads the node's settings from a ROS 2 parameters file, without ROS. What the node accepts, this accepts."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dcnlar_ros.errors import InputError
from dcnlar_ros.settings import NAMES, NODE_NAME, Settings, misspellings

_BOOLEANS = dict.fromkeys(["true", "yes", "y", "on"], True) | dict.fromkeys(["false", "no", "n", "off"], False)


class Section(NamedTuple):
    node: tuple[str, ...]  # the parts of its name
    values: dict[str, Any]  # text, or lists of text

    @property
    def namespace(self) -> tuple[str, ...]:
        return tuple(part for part in self.node[:-1] if part != "**")


def read_params_file(path: Path) -> dict[str, Any]:
    """The node's own name wins over wildcards."""
    try:
        # As nodes, not as dictionaries: ROS merges repeated keys, and each setting has its own type.
        documents = list(yaml.compose_all(path.read_bytes(), yaml.BaseLoader))
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the parameters file {path}: {error}") from error
    sections = [section for document in documents for section in _sections(document, ())]
    if not sections:
        raise InputError(
            f"{path} sets nothing for this node. Start it with `/**:` and, under that, `ros__parameters:`."
        )
    given = {name: text for section in _ours(sections) for name, text in section.values.items()}
    warnings = misspellings(given) if given else [f"It sets nothing for {NODE_NAME}, so the defaults apply."]
    for warning in warnings:
        logging.getLogger(__name__).warning(f"warning: {path}: {warning}")
    try:
        return typed_settings(given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _ours(sections: list[Section]) -> list[Section]:
    """A command cannot know the node's namespace. It is taken to be one in which the file names the node, or none."""
    named = [each for each in sections if each.node[-1] == NODE_NAME]
    wildcards = [each for each in sections if each.node[-1] in ("*", "**")]
    namespaces = [each.namespace for each in named] or [()]
    ours = [each for each in wildcards if any(space[: len(each.namespace)] == each.namespace for space in namespaces)]
    if any(name in NAMES for each in ours + named for name in each.values):
        return ours + named
    # Or else it may be written for a namespace, as `/robot/**` is, unless that is plainly another tool's.
    return [each for each in wildcards if each in ours or _suits_us(each)] + named


def _suits_us(section: Section) -> bool:
    try:
        Settings(**typed_settings(section.values))
    except InputError:
        return False
    return True


def typed_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Ours among these names, each turned from text into its own type."""
    settings = {}
    for name in given.keys() & NAMES:
        kind = type(getattr(Settings, name))
        try:
            settings[name] = _BOOLEANS[str(given[name]).lower()] if kind is bool else kind(given[name])
        except (KeyError, TypeError, ValueError) as error:
            wanted = "true or false" if kind is bool else "a number"
            raise InputError(f"{name} is {given[name]!r}. Give {wanted}.") from error
    return settings


def _sections(tree: yaml.Node, node: tuple[str, ...]) -> Iterator[Section]:
    for key, branch in tree.value if isinstance(tree, yaml.MappingNode) else ():
        if key.value != "ros__parameters":
            yield from _sections(branch, node + tuple(part for part in str(key.value).split("/") if part))
        elif node and isinstance(branch, yaml.MappingNode):
            # A nested mapping sets other names: `camera: {fps: 30}` is camera.fps.
            leaves = [(name, value) for name, value in branch.value if not isinstance(value, yaml.MappingNode)]
            yield Section(node, {str(name.value): _text(value) for name, value in leaves})


def _text(value: yaml.Node) -> Any:
    return [each.value for each in value.value] if isinstance(value, yaml.SequenceNode) else value.value

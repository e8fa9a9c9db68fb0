"""XML from users: bounded in size and nesting, with nothing in it evaluated."""

from __future__ import annotations

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from robot_statics.errors import RobotStaticsError
from robot_statics.model.arrays import MAX_MAGNITUDE

MAX_URDF_BYTES = 20_000_000
MAX_XML_DEPTH = 50
MAX_XML_ELEMENTS = 200_000
_TAGS_WITHOUT_MECHANICS = ("visual", "collision", "material", "gazebo", "hardware")


class _BoundedTree:
    """Expat's handlers."""

    def __init__(self, source: str) -> None:
        self.builder = TreeBuilder()
        self._source, self._depth, self._elements = source, 0, 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._elements += 1
        if self._depth > MAX_XML_DEPTH:
            self._refuse(f"nests past the limit of {MAX_XML_DEPTH} levels")
        if self._elements > MAX_XML_ELEMENTS:
            self._refuse(f"is over the limit of {MAX_XML_ELEMENTS} elements")
        attributes.pop("xmlns", None)
        self.builder.start(tag, attributes)

    def end(self, tag: str) -> None:
        self._depth -= 1
        self.builder.end(tag)

    def doctype(self, _name: str, _system: str | None, _public: str | None, declares: bool) -> None:
        if declares:  # Entities can expand without end.
            self._refuse("has a <!DOCTYPE> with declarations, which a URDF has no use for")

    def _refuse(self, cause: str) -> None:
        raise RobotStaticsError(f"{self._source} {cause}.")


def parse_xml(content: str | bytes, source: str) -> Element:
    """Return the top element of a robot description; ``source`` names it in messages.

    Prefixes stay part of their tags, declared or not, which is how urdfdom and xacro read them.
    """
    if len(content) > MAX_URDF_BYTES:
        raise RobotStaticsError(f"{source} is over the limit of {MAX_URDF_BYTES / 1e6:g} MB.")
    if not content.strip():
        raise RobotStaticsError(f"{source} is empty.")
    tree, parser = _BoundedTree(source), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = tree.builder.data, tree.doctype
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise RobotStaticsError(f"{source} is not valid XML: {error!s:.200}.") from error
    return tree.builder.close()


def uses_xacro(element: Element) -> bool:
    """Whether a xacro directive could change the links, joints or transmissions."""
    if element.tag in _TAGS_WITHOUT_MECHANICS:
        return False
    return element.tag.startswith("xacro:") or any(map(uses_xacro, element))


def remove_xacro_tags(root: Element) -> list[str]:
    """Remove the xacro elements, which urdfdom skips too, and return their distinct tags."""
    tags = [element.tag for element in root.iter() if element.tag.startswith("xacro:")]
    for parent in list(root.iter()) if tags else ():
        parent[:] = [child for child in parent if not child.tag.startswith("xacro:")]
    return list(dict.fromkeys(tags))


def attribute_numbers(
    element: Element, attribute: str, count: int, owner: str, largest: float = MAX_MAGNITUDE
) -> list[float]:
    """Return the ``count`` numbers of an attribute; ``owner`` names it in messages."""
    text = element.get(attribute, "")
    try:
        numbers = [float(word) for word in text.split(maxsplit=count)]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(abs(number) <= largest for number in numbers):
        raise RobotStaticsError(
            f'{owner}: <{element.tag} {attribute}="{text:.60}"> must hold '
            f"{count} finite number{'s' * (count > 1)}, with decimal points."
        )
    # urdfdom splits on spaces alone.
    element.set(attribute, " ".join(map(repr, numbers)))
    return numbers

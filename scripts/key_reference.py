"""Rewrite the table of keys in docs/robot-file.md from their declarations."""

from pathlib import Path

from robot_statics.model.settings import KEYS

PAGE = Path(__file__).resolve().parents[1] / "docs/robot-file.md"
HEADING = "## Keys\n"


def page() -> str:
    """Return the page with its last section written anew."""
    lines = ["", "| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    for key in KEYS.values():
        default = "" if key.default is None else f"`{str(key.default).lower()}`"
        lines.append(f"| `{key.name}` | {key.expects} | {default} | {key.description} |")
    start = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    return start + HEADING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

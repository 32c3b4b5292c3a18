#!/usr/bin/env python3
"""Usage: embed_page.py PAGE.html STYLE.css SCRIPT.js... OUTPUT.cpp

Makes one page of them, whose policy admits that style and that script by their hashes, and writes it as C++ strings.
"""

import base64
import hashlib
import sys
from pathlib import Path


def policy_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def main() -> None:
    page, style, *scripts = (Path(name).read_text(encoding="utf-8") for name in sys.argv[1:-1])
    for name, text in (("style", style), ("script", '"use strict";\n' + "\n".join(scripts))):
        page = page.replace(f"@{name}-hash@", policy_source(text)).replace(f"@{name}@", text)
    pieces = [f'R"page({piece})page"' for piece in page.split("@slot@")]
    Path(sys.argv[-1]).write_text(
        "#include <array>\n#include <string_view>\n\nnamespace cuhang::render {\n"
        f"extern const std::array<std::string_view, {len(pieces)}> page_pieces = {{{', '.join(pieces)}}};\n}}\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()

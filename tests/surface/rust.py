"""Prints the public items of a crate, one a line, from the folder of its rustdoc pages.

The pages are used because only they show what the crate takes over from the inner ones.
"""

import html
import re
import sys
from pathlib import Path

# Other automatic traits come and go with the compiler.
PROMISED = re.compile(r"impl.* !?(Send|Sync) for ")


def texts(page: str, pattern: str) -> list[str]:
    page = re.sub(r"<summary class=.hideme.>.*?</summary>", "", page)
    parts = re.findall(pattern, page, re.DOTALL)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", "", part.replace("<div", " <div"))).split()) for part in parts]


def section(page: str, name: str) -> str:
    return page.partition(f'<h2 id="{name}"')[2].partition("<h2 id=")[0]


def items(page: str) -> list[str]:
    header = r'class="code-header">(.*?)</h[34]>'
    return [
        *texts(page, r'<pre class="rust item-decl">(.*?)</pre>'),
        *sorted(each for each in texts(section(page, "implementations"), header) if not each.startswith("impl")),
        *sorted(each for each in texts(section(page, "trait-implementations"), header) if each.startswith("impl")),
        *filter(PROMISED.match, texts(section(page, "synthetic-implementations"), header)),
    ]


for folder in map(Path, sys.argv[1:]):
    index = (folder / "all.html").read_text(encoding="utf-8")
    for link in sorted(re.findall(r'<li><a href="([\w/]+\.\w+\.html)"', index)):
        lines = items((folder / link).read_text(encoding="utf-8"))
        assert lines, f"nothing was found in {link}"
        name = re.sub(r"\w+\.(\w+)\.html", r"\1", link).replace("/", "::")
        print(f"{folder.name}::{name}", *(line for line in lines if "Structural" not in line), sep="\n  ")

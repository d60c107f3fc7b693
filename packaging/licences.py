"""Checks the licences of the crates that a package links, on any system, and prints their notices.

Usage: licences.py PACKAGE
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

# None of these asks more of a program that builds framewire in than to pass a notice on.
ALLOWED = {
    "0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "BSL-1.0", "CC0-1.0", "CDLA-Permissive-2.0", "ISC",
    "MIT", "MIT-0", "Unicode-3.0", "Unlicense", "Zlib",
}
NOTICE = re.compile(r"licen[cs]e|copying|notice|ofl|readme\.ijg", re.IGNORECASE)


def is_allowed(expression: str) -> bool:
    """Reduces an SPDX expression from its innermost brackets out."""
    text = "(" + re.sub(r" WITH [\w.-]+", "", expression).replace("/", " OR ") + ")"
    while inner := re.search(r"\(([^()]*)\)", text):
        choices = [{name.strip() for name in choice.split(" AND ")} for choice in inner[1].split(" OR ")]
        text = text.replace(inner[0], "MIT" if any(choice <= ALLOWED for choice in choices) else "other")
    return text == "MIT"


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], encoding="utf-8")


def notices_in(folder: Path) -> set[str]:
    """Those one folder down are of C libraries and fonts that the crate brings along."""
    files = [file for file in [*folder.glob("*"), *folder.glob("*/*")] if NOTICE.match(file.name) and file.is_file()]
    return {file.read_text(encoding="utf-8", errors="replace").strip() for file in files}


def main(package: str) -> None:
    tree = cargo("tree", "-p", package, "--target", "all", "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    everything = json.loads(cargo("metadata", "--format-version", "1"))["packages"]
    crates = [each for each in everything if each["source"] and (each["name"], f"v{each['version']}") in linked]
    if refused := [f"{each['name']} ({each['license']})" for each in crates if not is_allowed(each["license"] or "")]:
        sys.exit(f"error: {package} links crates under licences that are not allowed: {', '.join(refused)}")
    owners = defaultdict(list)
    for each in crates:
        notices = notices_in(Path(each["manifest_path"]).parent) or {f"Its licence is {each['license']}."}
        for notice in sorted(notices):
            owners[notice].append(each["name"])
    own = [file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.parent.glob("LICENSE-*"))]
    heading = f"{package} is under either of these two licences. The notices of the libraries in it follow."
    theirs = [f"== {', '.join(names)}\n\n{notice}" for notice, names in owners.items()]
    sys.stdout.buffer.write("\n\n".join([heading, *own, *theirs, ""]).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])

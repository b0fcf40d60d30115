"""Write README.md from nbs/index.ipynb. nbdev's own command for this needs Quarto."""

import re
from pathlib import Path

import nbformat


def markdown(cell):
    if cell.cell_type == "markdown":  # its links are relative to nbs/
        text = re.sub(r"\]\((?!\w+:|#)", "](nbs/", cell.source)
        picture = r'<img src="\1" alt="\2" align="right" width="330">'  # GitHub has no classes
        return re.sub(r'!\[\]\((.+)\)\{\.beside fig-alt="(.+)"\}', picture, text)
    if cell.source.startswith("#| echo: false"):
        return "".join(output["data"]["text/markdown"] for output in cell.outputs)
    printed = "".join(output.get("text", "") for output in cell.outputs).rstrip()
    return f"```python\n{cell.source}\n```" + (f"\n\n```text\n{printed}\n```" if printed else "")


if __name__ == "__main__":
    cells = nbformat.read("nbs/index.ipynb", as_version=4).cells
    notice = "<!-- Exported from nbs/index.ipynb by `make exports`. Edit that, not this. -->"
    Path("README.md").write_text("\n\n".join([notice, *map(markdown, cells)]) + "\n", "utf-8")

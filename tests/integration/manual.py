"""Reads the README and the pages of docs/: their code, commands, links and headings."""

import re
import shlex
from dataclasses import dataclass

from harness import ROOT

FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass
class Step:
    """A `$` line of a console block, and the output shown after it."""

    command: str
    shown: str = ""

    @property
    def status(self):
        said = re.search(r"# exit status (\d+)$", self.command)
        return int(said[1]) if said else 0

    @property
    def is_unfinished(self):
        try:
            shlex.split(self.command, comments=True)
        except ValueError:  # an open quote, or a backslash at the end
            return True
        return False


class Page:
    def __init__(self, path):
        self.path = path
        self.text = path.read_text()
        self.prose = FENCED.sub("", self.text)

    def blocks(self, language):
        return [
            re.sub(f"(?m)^{indent}", "", body)
            for indent, said, body in FENCED.findall(self.text)
            if said == language
        ]

    def spans(self):
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    def steps(self):
        steps = []
        for line in "".join(self.blocks("console")).splitlines():
            if steps and steps[-1].is_unfinished:
                steps[-1].command += f"\n{line}"
            elif line.startswith("$ "):
                steps.append(Step(line[2:]))
            else:
                steps[-1].shown += f"{line}\n"
        return steps

    def commands(self):
        """Each simple command, in a block or within the text, without its comment."""
        code = [*self.spans(), *self.blocks("sh"), *(step.command for step in self.steps())]
        text = re.sub(r"(?m)(^| )#.*", "", "\n".join(code).replace("\\\n", " "))
        return [command.strip() for command in re.split(r"\n|;|&&| \| |\(|\)", text)]

    def relative_links(self):
        targets = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]+`", "", self.prose))
        return [target for target in targets if "://" not in target]

    def anchors(self):
        """As GitHub makes them."""
        headings = re.findall(r"(?m)^#+ (.*)", self.prose)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


PAGES = [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]

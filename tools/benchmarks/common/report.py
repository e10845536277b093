"""Prints the benchmarks' results as Markdown."""

from collections.abc import Iterable, Sequence


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"{title}\n")
    print("| " + " | ".join(headings) + " |")
    print("|---" + "|--:" * (len(headings) - 1) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |")
    print()


def print_goal(goal: str, figure: str, is_met: bool) -> None:
    print(f"- {goal}: {figure}, {'met' if is_met else 'MISSED'}.")

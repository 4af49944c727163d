import shutil
import subprocess
from pathlib import Path

import pytest

from graphtextack.leaderboard.report import render_report
from record_factory import create_records

RECORDS = create_records("a", [60]) + create_records("b", [70]) + create_records("c", [75])


@pytest.mark.parametrize(
    ("output_format", "best_text", "second_text"),
    [
        ("table", "\x1b[1m60.00\x1b[0m", "\x1b[4m70.00\x1b[0m"),
        ("markdown", "**60.00**", "<ins>70.00</ins>"),
        ("latex", r"\textbf{60.00}", r"\underline{70.00}"),
    ],
    ids=["table", "markdown", "latex"],
)
def test_report_styles_best_two_accuracies(output_format, best_text, second_text):
    report = render_report(RECORDS, output_format, use_ansi_styles=output_format == "table")
    assert best_text in report
    assert second_text in report


def test_unstyled_terminal_report_has_no_escape_codes():
    assert "\x1b" not in render_report(RECORDS, "table")


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler"
)
def test_latex_report_with_special_label_compiles_to_literal_text(special_label):
    records = create_records("a", [60, 61], dataset=special_label, jobs=2)
    records += create_records(special_label, [50, 70], dataset=special_label, family="structure")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("report.tex").write_text("\n".join([preamble, render_report(records, "latex"), r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "report.tex"]
    subprocess.run(command, check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "report.pdf", "-"], text=True)
    assert text.count(r"[x]* \input{/none}") == 2

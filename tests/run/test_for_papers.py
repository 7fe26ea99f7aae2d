"""Figures and tables go into a paper as they are."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread

from pipeline.plots.grid import marker, panel_grid, settle_layout
from pipeline.plots.style import Style
from pipeline.run.results.latex import latex_table

TABLE = pd.DataFrame({"model": ["[a] σw² = 10", "*50% & <b> 猫"], "MMD², 1|2": ["−27.595 ± 1.2 †", "130 ± 2"]})


@pytest.mark.parametrize(("words", "inches"), [([], 6.75), (["style=column"], 3.25)])
@pytest.mark.draws
def test_a_figure_has_the_styles_width_and_no_type_3_font(cli, words, inches):
    assert cli("experiment=fig7", "budget=smoke", "track=false", *words, "hydra.run.dir=run")[0] == 0
    content = Path("run/figures/fig7.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", content)[1]) == pytest.approx(72 * inches)
    assert (b"/Type3" in content, b"/FontFile2" in content) == (False, True)


def test_a_latex_table_is_ascii_with_a_caption_true_minus_signs_and_aligned_points():
    text = latex_table(TABLE, 1, "δ = 0.05")
    assert text.isascii()
    for part in (r"\caption{\ensuremath{\delta} = 0.05}", "{lr@{}l}", r"\ensuremath{-}27 & .595", "& 130 & ~"):
        assert part in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs, which .ci/run installs")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_a_latex_table_compiles(tmp_path, packages):
    body = latex_table(TABLE, 1, 'βᵢ ≥ 0, ‖x‖ → ∞, "Zürich" $é_1$')
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], cwd=tmp_path, check=True)


def test_no_two_series_share_a_symbol():
    assert len(set(map(marker, range(60)))) == 60


@pytest.mark.draws
def test_a_long_label_stays_inside_the_saved_picture(tmp_path):
    with Style().applied():
        figure, axes = panel_grid([2], (5.2, 3.4))
        axes[0].set_yticks([0.5], ["pooled convolutional (approximate)"])
        settle_layout(figure)
        figure.savefig(tmp_path / "figure.png")
    assert (imread(tmp_path / "figure.png")[:, 0] == 1).all()

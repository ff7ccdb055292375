import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from segment_comparison import compare
from support.browser import evaluate, readable_text
from support.view_cases import ball, box, bump_and_notch, octahedron, segmentation

pytest.importorskip("jinja2")
pytest.importorskip("matplotlib")

MARKUP = "<i>left</i> & $x$"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Cubes moved by 2 and by 10 mm, one that the test lacks, and one that both lack."""

    def cube(shift):
        return box((24, 12, 12), *np.s_[1 + shift : 9 + shift, 2:10, 2:10])

    empty = np.zeros_like(cube(0))
    reference = {"rib 10": cube(0), "void": empty, "lost": cube(0), MARKUP: cube(0)}
    test = {"rib 10": cube(2), "void": empty, "lost": empty, MARKUP: cube(10)}
    path = tmp_path_factory.mktemp("report") / "report.html"
    compare(segmentation(reference, source="<b>manual.nrrd"), segmentation(test)).save_report(path)
    return path


def test_the_page_is_self_contained_and_counts_what_it_cannot_draw(report):
    page = report.read_text("utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert not re.search(r"https?:|url\(|@import", page)
    assert "2 rows; 2 without finite values" in page


def test_in_a_browser_tables_sort_figures_load_and_export_and_names_stay_text(report, tmp_path):
    script = """
        const table = document.querySelector("table"), headings = [...table.tHead.rows[0].cells];
        const column = (index) => [...table.tBodies[0].rows].map((row) => row.cells[index].textContent);
        const sorted = (index) => (headings[index].querySelector("button").click(), column(index));
        addEventListener("click", (event) => event.preventDefault());
        return {
            headings: headings.slice(2, 5).map((heading) => heading.textContent),
            rising: sorted(4), falling: sorted(4), names: sorted(0),
            places: [...document.querySelectorAll(".where h3")].map((heading) => heading.textContent),
            drawn: [...document.images].map((image) => image.naturalWidth > 0),
            exports: [...document.querySelector("figure").querySelectorAll("a")].map((a) => (a.click(), a.href)),
            markup: document.querySelectorAll("i, header b").length,
            requests: performance.getEntriesByType("resource").length,
        };
    """
    seen = evaluate(report, script, tmp_path)
    assert seen["headings"] == ["Tanimoto", "Mean surface distance (mm)", "Hausdorff distance (mm)"]
    assert (seen["rising"], seen["falling"]) == (["2.00", "10.00", "∞", "–"], ["∞", "10.00", "2.00", "–"])
    assert (seen["names"], seen["places"]) == ([MARKUP, "lost", "rib 10", "void"], [MARKUP, "rib 10"])
    assert (seen["drawn"], seen["markup"], seen["requests"]) == ([True] * (2 + 2 * 3), 0, 0)
    svg, png = (base64.b64decode(address.partition(",")[2]) for address in seen["exports"])
    picture = Image.open(io.BytesIO(png))
    assert b"<svg" in svg and picture.width > 1500 and np.asarray(picture.convert("L")).std() > 5


def test_pictures_without_a_pixel_size_are_never_in_millimetres_and_no_path_shows(tmp_path):
    for name, radius in (("manual.png", 8), ("auto.png", 12)):
        Image.fromarray(ball((30, 40), radius, (14, 20))).save(tmp_path / name)
    compare(tmp_path / "manual.png", tmp_path / "auto.png").save_report(tmp_path / "report.html")
    text = readable_text(tmp_path / "report.html")
    assert "manual.png" in text and "Signed distance (px)" in text
    assert not re.search(r"\bmm\b|in millimet", text)
    assert tmp_path.name not in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("inputs", "options", "figures"),
    [
        ([segmentation(mask) for mask in bump_and_notch()], {"convention": "all"}, 5),
        ([segmentation(ball((9, 9, 9), 3))] * 2, {}, 3),
        ([segmentation(ball((9, 9, 9), 3)), segmentation(np.zeros((9, 9, 9), bool))], {}, 0),
        ([octahedron((8, 8, radius), slice(4)) for radius in (8, 12)], {}, 3),
    ],
    ids=["all conventions", "identical", "missing", "open meshes"],
)
def test_unusual_results_have_a_report_too(inputs, options, figures, tmp_path):
    compare(*inputs, **options).save_report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("<figure>") == figures

import pytest

from feeler.errors import OutputError
from feeler.report.page import write_page


def test_a_page_says_what_feeler_is_not_and_keeps_text_as_text(tmp_path):
    write_page(tmp_path / "page.html", "page.html", title="Report", subject="<b>arm</b> \udcff.csv")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "not a certified safety function" in page
    assert "<p>&lt;b&gt;arm&lt;/b&gt; ?.csv</p>" in page


def test_an_unwritable_page_is_an_output_error(tmp_path):
    with pytest.raises(OutputError, match="cannot be written"):
        write_page(tmp_path / "absent" / "page.html", "page.html", title="Report", subject="arm")

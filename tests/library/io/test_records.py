import pytest

from isowarp.io.records import as_text


@pytest.mark.parametrize(
    ("name", "cell"), [("PTV-1", "PTV-1"), ("=PTV", "'=PTV"), (" @Cord", "' @Cord"), ("Lung;-1", "Lung;'-1")]
)
def test_a_name_is_never_a_formula(name, cell):
    assert as_text(name) == cell

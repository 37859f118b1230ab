import sys

import pytest
from inline import OWN_FAMILY, SHOPS, exported, write_family
from support import shop_sales

import tuner


def test_two_versions_of_one_package_each_run_their_own_code(tmp_path, monkeypatch):
    """The difference lies in a module that is imported only while forecasting."""
    source = OWN_FAMILY.replace(
        "        last = ", "        from shopcode.offset import OFFSET\n\n        last = OFFSET + "
    )
    for offset in (0, 3):
        package = tmp_path / f"source-{offset}" / "shopcode"
        package.parent.mkdir()
        write_family(package)
        (package / "level.py").write_text(source)
        (package / "__init__.py").touch()
        (package / "offset.py").write_text(f"OFFSET = {offset}")
        for name in [name for name in sys.modules if name.startswith("shopcode")]:
            monkeypatch.delitem(sys.modules, name)
        monkeypatch.syspath_prepend(package.parent)
        exported(tmp_path / str(offset), shop_sales(), ["level"], models="shopcode.level", **SHOPS)

    models = [tuner.load(tmp_path / name, trust_code=True) for name in ("0", "3")]
    future = models[0].template().assign(promo=0)
    first, second = (model.predict(future=future).forecast for model in models)
    assert (second - first).tolist() == pytest.approx([3] * 21)
    assert sys.modules["shopcode.offset"].OFFSET == 3


def test_two_files_of_one_name_are_refused(tmp_path):
    files = [write_family(tmp_path / folder) for folder in "ab"]
    (tmp_path / "b" / "level.py").write_text(OWN_FAMILY + "# another\n")
    with pytest.raises(tuner.InputError, match="two are named 'level'"):
        tuner.check(shop_sales(), models=files, **SHOPS)

import re
import runpy
from pathlib import Path

import yaglom.models.errors

ROOT = Path(__file__).parents[1]


def test_the_example_prints_what_it_says(tmp_path, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(tmp_path / "example.py"))
    assert f"# {float(capsys.readouterr().out):.12e};" in code


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    errors = vars(yaglom.models.errors)
    assert [name for name in yaglom.__all__ if name not in errors and not re.search(rf"yaglom\.{name}\b", page)] == []

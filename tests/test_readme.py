import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_example_prints_what_it_says(tmp_path, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(tmp_path / "example.py"))
    assert f"# {float(capsys.readouterr().out):.12e};" in code

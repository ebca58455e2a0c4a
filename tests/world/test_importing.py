import subprocess
import sys


def test_it_does_not_ask_for_pandas(tmp_path):
    """Arrow imports it when the first array is made, which would add a third of a second to every command."""
    (tmp_path / "pandas.py").write_text("print('asked'); raise ImportError")
    program = "import worldstore, pyarrow; print('imported'); pyarrow.array([1])"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split()[:2] == ["imported", "asked"]

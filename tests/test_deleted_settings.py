import pytest

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.results.folder import CONFIG, RunFolder, read_settings


def test_a_run_with_results_did_begin(tmp_path):
    with RunFolder(tmp_path, {"seed": 0}, "0123", "run").held():
        (tmp_path / CONFIG).unlink()
    with pytest.raises(InputError, match="stopped before it began"):
        read_settings(tmp_path)
    (tmp_path / "metrics.json").write_text("{}")
    with pytest.raises(InputError, match="deleted, so restore it"):
        read_settings(tmp_path)

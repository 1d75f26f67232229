import hashlib

from benchmarl_pm.sweeps.grid import run_grid
from tests.making import TINY, command

RUN = ["algorithm=equal_weight", "data=synthetic", "task.cost_bps=1", "task.rebalance=monthly", "task=bigtech6"]


def test_a_folder_under_its_earlier_long_name_is_found_finished(tmp_path):
    (folder,) = run_grid([RUN], [], tmp_path)
    words = ",".join(RUN)
    earlier = folder.rename(tmp_path / f"{words}_{hashlib.sha256(words.encode()).hexdigest()[:8]}")
    assert run_grid([RUN], [], tmp_path) == [earlier] != [folder]
    as_an_agent = command(*RUN, f"hydra.run.dir={tmp_path.name}/${{sweep_folder:}}", cwd=tmp_path.parent)
    assert "already finished" in as_an_agent.stderr
    assert list(tmp_path.iterdir()) == [earlier]


def test_a_sweep_s_paths_leave_room_for_a_windows_home_folder(tmp_path):
    run_grid([[*TINY, "protocol.seeds=2"]], [], tmp_path / "runs/hyperparameters")
    assert max(len(str(path.relative_to(tmp_path))) for path in tmp_path.rglob("*")) <= 260 - 80

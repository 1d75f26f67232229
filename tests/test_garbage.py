import subprocess
import sys

import pytest

SCRIPT = """
import gc, sys, weakref
from benchmarl_pm.core.garbage import lasting_imports, own_process

class Cycle:
    def __init__(self):
        self.itself = self

if sys.argv[1] == "ours":
    own_process()
for _ in range(2):  # the second time, there is nothing new to import
    cycle = Cycle()
    watched = weakref.ref(cycle)
    with lasting_imports():
        import colorsys
    del cycle
    gc.collect()
    print("kept" if watched() else "freed", gc.isenabled())
"""


@pytest.mark.parametrize(("process", "first"), [("ours", "kept"), ("a notebook's", "freed")])
def test_only_a_new_import_in_our_own_process_hides_anything_from_the_collector(process, first):
    done = subprocess.run([sys.executable, "-c", SCRIPT, process], capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{first} True", "freed True"], done.stderr

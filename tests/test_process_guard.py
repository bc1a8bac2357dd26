import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("start", [lambda: subprocess.run([sys.executable, "-c", ""]), lambda: os.system("true")])
def test_a_test_outside_e2e_fails_if_it_starts_a_process(start):
    with pytest.raises(pytest.fail.Exception, match="belongs in tests/e2e"):
        start()

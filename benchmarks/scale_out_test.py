import subprocess
import sys


def test_each_sharding_compiles_for_many_devices_and_gathers_nothing():
    command = [sys.executable, "benchmarks/scale_out.py", "--devices=256"]
    table = subprocess.check_output(
        [*command, "--length=256", "--width=1024"], text=True
    )
    rows = [line.split(" | ") for line in table.splitlines()[2:]]
    assert [(row[1], row[5]) for row in rows] == [("256", "0")] * 3
    # A ring sends each gradient twice, and there are 12 * 1024**2 of two bytes.
    assert rows[0][2] == "50"

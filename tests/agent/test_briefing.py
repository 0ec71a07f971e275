"""The diffs that agents are shown."""

from workers.agent.briefing import readable


def test_a_lock_files_diff_loses_its_hashes_and_keeps_where_each_package_comes_from():
    line = '+{{ url = "https://files.example/{0}/a-1.whl", hash = "sha256:{0}" }}\n+"integrity": "sha512-{1}"'
    real = line.format("0a" * 32, "Z/" * 43 + "==")
    assert readable(f"a/uv.lock b/uv.lock\n{real}".encode()).decode().endswith(line.format("[hash]", "[hash]"))
    assert readable(f"a/keys.py b/keys.py\n{real}".encode()).decode().endswith(real)

"""The diffs that agents are shown."""

from workers.agent.briefing import readable


def test_a_lock_files_diff_loses_its_hashes_and_keeps_where_each_package_comes_from():
    line = '+{{ url = "https://files.example/{0}/a-1.whl", hash = "sha256:{0}" }}\n+"integrity": "sha512-{1}"'
    real = line.format("0a" * 32, "Z/" * 43 + "==")
    assert readable(f"a/uv.lock b/uv.lock\n{real}".encode()).decode().endswith(line.format("[hash]", "[hash]"))
    assert readable(f"a/keys.py b/keys.py\n{real}".encode()).decode().endswith(real)


def test_a_long_new_lock_file_is_summed_up_with_its_hosts():
    header = b"diff --git a/uv.lock b/uv.lock"
    lines = b'\n+url = "https://index.invalid/a"' * 400 + b'\n+url = "git+ssh://other.invalid/b"'
    assert readable(header + b"\nnew file mode 100644\n+++ b/uv.lock" + lines) == (
        header + b"\n[A new lock file of 401 lines. The hosts in it: git+ssh://other.invalid, https://index.invalid]"
    )
    assert readable(header + lines) == header + lines

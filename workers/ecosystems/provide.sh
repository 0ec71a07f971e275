# `provide PACKAGE`, as in `provide nodejs=22`, puts the programs of a conda-forge package on PATH. The first of a name stays.
provide() {
  fetched=$GREENLOOP_TOOLS/fetched/$(printf %s "$1" | tr -c 'A-Za-z0-9.' -)
  [ -e "$fetched/programs" ] || uv run --quiet --no-config --script - "$1" "$fetched" <<'PYTHON' || return
# /// script
# requires-python = ">=3.10"
# dependencies = ["py-rattler==0.30.*"]
# ///
import asyncio, pathlib, sys
import rattler

wanted, prefix = rattler.MatchSpec(sys.argv[1], strict=False), pathlib.Path(sys.argv[2])
records = asyncio.run(rattler.solve(["conda-forge"], [wanted], virtual_packages=rattler.VirtualPackage.detect()))
asyncio.run(rattler.install(records, prefix, show_progress=False))
own = next(each for each in records if wanted.matches(each))
files = rattler.PrefixRecord.from_path(prefix / f"conda-meta/{own.name.normalized}-{own.version}-{own.build}.json").files
(prefix / "programs").write_text("".join(f"{prefix / each}\n" for each in files if str(each.parent) == "bin"))
PYTHON
  mkdir -p "$GREENLOOP_TOOLS/provided"
  while read -r each; do ln -s "$each" "$GREENLOOP_TOOLS/provided" 2>&- || true; done <"$fetched/programs"
  hash -r
}

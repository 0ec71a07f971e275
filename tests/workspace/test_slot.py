"""How slots are shared between agents and test runs."""

from contextlib import ExitStack

from workers.git.clone import Clone
from workers.workspace.slot import free_slot


def test_however_many_agents_are_at_work_test_runs_keep_to_two_slots(tmp_path):
    clone, used = Clone(tmp_path, "/nowhere"), set()
    with ExitStack() as agents:
        for _ in range(5):
            with free_slot(clone, "whole") as slot:
                used.add(slot.folder)
            agents.enter_context(free_slot(clone, "whole", for_agent=True))
    assert len(used) == 2

from orchestrator.core import tasklist
from orchestrator.core.tasklist.earlier import earlier


def test_a_task_is_told_which_of_those_before_it_are_not_done():
    text = "- [ ] Far\n" + "".join(f"- [x] Old {n}\n" for n in range(12)) + "- [!] B (STUCK)\n- [ ] C\n- [ ] D\n"
    *before, task, _ = tasks = tasklist.read(f"{text}- [ ] Sum up\n- [ ] Later\n").tasks
    told = earlier(task, tasks, {before[-2].key: False, before[-1].key: True})
    assert told[:3] == ("2 more tasks, of which 0 not done", "Far (not done)", "Old 2 (done)")
    assert told[-3:] == (
        "B (not done, as it got stuck)",
        "C (not done, as it waits for a person)",
        "D (not done yet, and under way)",
    )

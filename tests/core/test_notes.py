from orchestrator.core.notes import entry, standing


def test_a_later_entry_corrects_a_note_and_an_empty_one_adds_none():
    log = ["Use tabs.", "Docs are in doc/.", entry("Use\nspaces.", ["Use tabs."]), entry("", [])]
    assert standing(log) == ["Docs are in doc/.", "Use spaces."]
    assert standing([*log, entry("", ["Use spaces."])]) == ["Docs are in doc/."]
    assert entry(" ", []) == ""

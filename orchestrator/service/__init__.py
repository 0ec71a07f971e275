"""The orchestrator process: its event loop, the intake of jobs, its log and its watchdog."""

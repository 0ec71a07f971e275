"""The core with all around it simulated: the stream, the timers, workers, a branch and a person.

A lost message or result reaches the core as a lost lease. Every event may come late, twice, or out of order.
"""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from random import Random

from orchestrator.core import events
from orchestrator.core.commands import Dispatch, Revoke, Send, SetAlarm
from orchestrator.core.decide import FAULT_RETRIES, decide
from orchestrator.core.endings import Call, Fault, Snooze, Verdict
from orchestrator.core.errors import Refused
from orchestrator.core.evidence import Review
from orchestrator.core.proposals import AutonomyLevel, OrchestratorProposal, ProposalDecision, ProposalResponse
from orchestrator.core.run_data import BuiltCommit, Change, Context, RunData, Trial, Verified
from orchestrator.core.scheduler import is_busy
from orchestrator.core.session import RunOptions, Spec
from orchestrator.core.settings import Settings
from orchestrator.core.tasklist import Task, TaskKey
from orchestrator.core.work import Work
from orchestrator.workflows import built_in

RUN = "run"
TDD = built_in("tdd")
ROUTES = [TDD.escalation, *(route for step in TDD.steps.values() for route in step.on.values())]
LIMITS = {route.count: route.limit for route in ROUTES if route.count}
GOOD = {"reviewer": "pass"}
NOT_GREEN = "not green"


def verdict(outcome, **output):
    return Verdict(outcome=outcome, output=output)


def code_of(session, work):
    return work.implementation or session


class World:
    def __init__(self, random, tasks, parallel, autonomy, trouble, meddling):
        self.random, self.trouble, self.meddling = random, trouble, meddling
        self.settings = Settings(autonomy=autonomy, proposal_timeout=30.0 if tasks == 3 else None)
        self.orders = RunOptions(workflow=TDD, parallel=parallel)
        self.sessions, self.histories = {}, defaultdict(list)
        self.stream, self.attempts, self.alarms = [], {}, {}
        self.list = {f"Task {n}": "open" for n in range(tasks)}
        self.commits, self.given_up = [], set()
        self.log = []
        """What each commit of the branch changes: a task's code, the user's, or with None only the list."""
        self.faulty, self.trials, self.green = set(), [], set()
        """The changes that break the suite, each whole run of it, and the trees on which it passed."""
        self.now, self.seen, self.curated = 0, Counter(), 0
        self.apply(RUN, events.Started(spec=Spec(id=RUN, workflow=built_in("run")), orders=self.orders))

    @property
    def tip(self):
        return len(self.log)

    def tree(self, tip=None, *changes):
        return " + ".join(filter(None, [*self.log[:tip], *changes])) or "base"

    def storm(self, turns):
        for _ in range(turns):
            if self.random.random() < self.meddling or not self.turn():
                self.meddle()

    def calm(self):
        """Trouble stops, and a person answers whatever waits for one."""
        self.trouble = 0
        for _ in range(5000):
            if not self.turn() and not self.attend():
                return
        raise AssertionError(f"It never comes to rest: {self.standing()}")

    def standing(self):
        return {id: (each.status, each.visit and each.visit.step) for id, each in self.sessions.items()}

    def turn(self):
        due = [
            *((self.deliver, each) for each in self.stream),
            *((self.work, id) for id in self.attempts),
            *((self.ring, id) for id in self.alarms),
        ]
        if not due:
            return False
        # The newest goes first more often than not, which leaves some behind for very long.
        act, what = self.random.choice(due[-2:] if self.troubled() else due)
        act(what)
        return True

    def troubled(self):
        return self.random.random() < self.trouble

    def deliver(self, entry):
        id, event = entry
        if self.troubled() and self.random.random() < 0.2:
            return
        if id in self.sessions or isinstance(event, events.Started):
            if not self.troubled():
                self.stream.pop(next(i for i, each in enumerate(self.stream) if each is entry))
            self.apply(id, event, event.at)

    def ring(self, id):
        self.send(id, events.AlarmRang(alarm=self.alarms.pop(id)))

    def send(self, id, event):
        self.stream.append((id, event.but(at=self.now)))

    def apply(self, id, event, at=None):
        self.now += 1
        before, event = self.sessions.get(id), event.but(at=self.now if at is None else at)
        decision = decide(before, event)
        session = decision.session
        if session is before:
            assert not decision.commands
            return
        self.sessions[id] = session
        self.histories[id].append(event)
        self.seen[event.kind] += 1
        for command in decision.commands:
            match command:
                case Dispatch():
                    assert id not in self.attempts, "Two attempts at once."
                    curating = session.visit.call and session.visit.call.despite_pause
                    assert not session.end and (not session.paused or session.cancelling or curating)
                    self.attempts[id] = command.token
                case Revoke():
                    self.attempts.pop(id, None)
                case SetAlarm():
                    self.alarms[id] = command.alarm
                case Send():
                    self.stream.append((command.to, command.event))
        self.check(session)

    def check(self, session):
        assert all(count <= LIMITS[name] for name, count in session.counters.items())
        assert not session.visit or session.visit.faults <= FAULT_RETRIES
        working = [id for id in self.attempts if id != RUN]
        assert len(working) <= self.orders.parallel, f"More than --parallel: {working}"
        if session.board:
            if session.visit and session.visit.step == "move" and session.status == "failed":
                # A move that cannot be finished must not make a cancel wait for ever.
                self.given_up.add(session.board.serving.session)
        elif session.end == "done":
            own = (each["session"] == session.id or each["id"] == session.data.get("commit") for each in self.commits)
            assert any(own), "Done, with no commit."
        elif session.cancelling:
            assert session.agent == "run", "It goes on working after a cancel."

    def work(self, id):
        token, session = self.attempts.pop(id), self.sessions[id]
        assert token == session.token
        mishap = self.random.choice("lllfFbpscccdd") if self.troubled() else ""
        if mishap == "d":
            # It does its work, and is then killed or handed back before it can say so.
            self.perform(session)
            mishap = self.random.choice("ls")
        if mishap == "l":
            self.send(id, events.LeaseLost(token=token))
            return
        ending = {
            "f": Fault(reason="It broke."),
            "F": Fault(reason="The key is wrong.", final=True),
            "b": Snooze(why="backoff", seconds=1),
            "s": Snooze(why="shutdown"),
        }.get(mishap)
        if mishap == "p" and not session.board:
            ending = Snooze(why="budget")
        if mishap == "c" and session.agent == "coder":
            ending = Call(id=token, agent="tester", action="run-tests")
        if mishap == "c" and session.agent == "planner":
            ending = Snooze(why="person", question=(token, OrchestratorProposal(reasoning="May I?")))
        if (session.paused or session.visit.interposed) and not session.cancelling and self.random.random() < 0.5:
            ending = Snooze(why="pause")
        self.send(
            id, events.StepCompleted(token=token, step=session.visit.step, ending=ending or self.perform(session))
        )

    def perform(self, session):
        step, work = session.visit.step, session.work
        if session.board:
            return getattr(self, step)(session)
        if session.visit.call and session.visit.call.action == "verify":
            return self.verify(session)
        if session.visit.call:
            self.curated += session.agent == "curator"
            return verdict("success")
        outcome = GOOD.get(step, "success")
        if self.troubled() or (session.spec.title == "Task 1" and step == "reviewer"):
            outcome = self.random.choice([*session.step.on, "fail" if step == "reviewer" else "unheard-of"])
        if outcome == "pass" and work.evidence == NOT_GREEN:
            outcome = "fail"
        if outcome == "split" and "." in session.spec.title:
            outcome = "success"
        change = f"{work.tests} {work.implementation}"
        if step == "coder" and self.troubled():
            self.faulty.add(f"{session.id} {session.token}")
        output = {
            "test-maker": {"tests": session.token},
            "coder": {"implementation": f"{session.id} {session.token}"},
            "green": {"evidence": change},
            "reviewer": {"reviews": {step: Review(verdict="PASS", feedback=outcome, change=work.evidence)}},
        }
        return verdict(outcome, **output.get(step, {}))

    def prepare(self, run):
        context = Context(base="0", tip=str(self.tip), settings=self.settings)
        return verdict("success" if "open" in self.list.values() else "nothing-open", context=context)

    def baseline(self, run):
        return verdict("success")

    def verify(self, task):
        trial = Trial.model_validate(task.visit.call.data)
        ahead, own = [change.patches[2] for change in trial.ahead], code_of(task.id, task.work)
        tree = self.tree(int(trial.tip), *ahead, own)
        self.trials.append((task.id, [each.split()[0] for each in ahead]))
        verified = Verified(tip=trial.tip, base_tree=self.tree(int(trial.tip), *ahead))
        if self.faulty.isdisjoint([*ahead, own]):
            self.green.add(tree)
            return RunData(verified=verified).verdict("success")
        refusal = verdict("not-green", evidence=NOT_GREEN).but(routed_as=("green", "error"))
        return RunData(verified=verified.but(refusal=refusal)).verdict("failed")

    def pick(self, run):
        flights = run.board.flights
        room = run.board.orders.parallel - sum(map(is_busy, flights.values()))
        taken = {flight.task.text for flight in flights.values()}
        ready = [text for text, state in self.list.items() if state == "open" and text not in taken]
        states = list(self.list.values())
        picked = {
            "tasks": [Task(key=TaskKey(text=text), line=1, state="open") for text in ready[: max(room, 0)]],
            "gone": [id for id, f in flights.items() if not is_busy(f) and self.list[f.task.text] == "done"],
            "open": states.count("open"),
            "stuck": states.count("stuck"),
        }
        return verdict("success", picked=picked)

    def build(self, run):
        serving = run.board.serving
        text, request = serving.task.text, serving.request
        state, work = self.list[text], request and Work.model_validate(request.data)

        def built(mark, answer):
            commit = {"session": serving.session if mark in ("done", "split") else None, "text": text, "mark": mark}
            commit["code"] = code_of(serving.session, work) if mark == "done" else None
            made = BuiltCommit(commit=run.token, expected_head=str(self.tip), after="", pack=json.dumps(commit))
            return RunData(built=made, answer=verdict(answer)).verdict("built")

        def answered(answer):
            return verdict("answered", answer=verdict(answer), tip=str(self.tip))

        if request is None:
            return built("stuck", "marked") if state == "open" else answered("marked")
        if any(commit["session"] == serving.session for commit in self.commits) and request.action != "restart":
            return answered("success")
        if state == "done":
            return answered("gone")
        if request.action == "restart":
            return built("open", "success") if state == "stuck" else answered("success")
        if request.action == "split":
            return built("split", "success")
        change, review = f"{work.tests} {work.implementation}", work.reviews["reviewer"]
        assert (work.evidence, review.feedback, review.change) == (change, "pass", change), "No evidence."
        if self.troubled():
            return answered(self.random.choice(["conflict", "error"]))
        code, queue = code_of(serving.session, work), run.board.queue
        verified = request.returned and RunData.model_validate(request.returned[1].output).verified
        if (queue and queue[0].session != serving.session) or not verified or verified.base_tree != self.tree():
            queued = Change(base="0", patches=("", "", code), evidence=work.evidence, ticks=(serving.task,))
            return RunData(queued=queued, tip=str(self.tip)).verdict("answered")
        if verified.refusal:
            assert code in self.faulty, "It was refused for another task's fault."
            return RunData(answer=verified.refusal, tip=str(self.tip)).verdict("answered")
        return built("done", "success")

    def move(self, run):
        built = run.run_data.built
        commit = json.loads(built.pack) | {"id": built.commit}
        if commit not in self.commits:
            if self.troubled():
                return Snooze(why="checkout", seconds=30)
            if built.expected_head != str(self.tip):
                return verdict("overtaken")
            self.log.append(commit["code"])
            assert commit["code"] is None or self.tree() in self.green, "A tree landed that was not tested."
            self.commits.append(commit)
            self.list[commit["text"]] = "done" if commit["mark"] == "split" else commit["mark"]
            if commit["mark"] == "split":
                self.list |= {f"{commit['text']}.{n}": "open" for n in (1, 2)}
        return verdict("success", tip=str(self.tip))

    def meddle(self):
        session = self.random.choice([self.sessions[RUN], *self.sessions.values()])
        requests = [events.Paused(), events.Resumed(), events.Cancelled(), *[events.Retried(run=session.run)] * 3]
        if session.board:
            self.log += [f"user {self.now}"] * (self.random.random() < 0.3)
            requests += [events.Resumed(orders=self.orders), events.Resumed(), events.ListChanged()] * 2
        requests.append(events.Configured(curator={"autonomy_ceiling": self.random.choice(list(AutonomyLevel)).value}))
        requests.append(events.Assigned(engine=self.random.choice("ab")))
        if not session.board:
            call = Call(id=f"curate-{self.now}", agent="curator", action="curate", despite_pause=True)
            requests += [events.Interposed(call=call)] * 2
            if self.list[session.spec.title] != "done" and self.random.random() < 0.15:
                self.take_over(session)
                return
        if session.proposal:
            requests += [self.answer(session, decision) for decision in ProposalDecision]
        with suppress(Refused):
            self.apply(session.id, self.random.choice(requests))

    def take_over(self, task):
        """The owner's fix lands through another session. The task hears of it at once, as `handback` tells it."""
        self.log.append(f"fix {self.now}")
        commit = {"session": None, "text": task.spec.title, "mark": "done", "id": f"fix-{self.now}"}
        self.commits.append(commit)
        self.list[task.spec.title] = "done"
        with suppress(Refused):
            self.apply(task.id, events.TakenOver(commit=commit["id"]))

    def answer(self, session, decision):
        return events.Answered(proposal=session.proposal.id, response=ProposalResponse(decision=decision), by="me")

    def attend(self):
        """Does one thing that `status` asks of a person. A session that says it is running gets no help."""
        for id, session in self.sessions.items():
            if session.end:
                continue
            if session.paused:
                event = events.Resumed()
            elif session.proposal:
                manual = session.proposal.level is AutonomyLevel.MANUAL
                event = self.answer(session, ProposalDecision.REJECTED if manual else ProposalDecision.APPROVED)
            elif session.hold and session.visit and session.hold.kind != "slot":
                event = events.Resumed()
            elif session.hold and not (session.board or session.visit):
                event = events.Cancelled()
            else:
                continue
            self.apply(id, event)
            return True
        return False


class Queue(World):
    """Four tasks that all wait in the queue, each with a trial that has started and not ended."""

    def __init__(self, seed):
        super().__init__(Random(seed), 4, 4, AutonomyLevel.AUTONOMOUS, trouble=0, meddling=0)
        self.settle()
        self.order = [place.session for place in self.sessions[RUN].board.queue]
        assert sorted(self.attempts) == sorted(self.order) == [f"{RUN}-{n}" for n in (1, 2, 3, 4)]

    def perform(self, session):
        # The simulation gives one title a reviewer that is hard to please.
        return super().perform(session.but(spec=session.spec.but(title="")))

    def settle(self):
        """Lets everything happen but the trials."""
        while True:
            working = [id for id in self.attempts if self.sessions[id].visit.step != "land"]
            due = [*((self.deliver, each) for each in self.stream), *((self.work, id) for id in working)]
            if not due:
                return
            act, what = self.random.choice(due)
            act(what)

    def end_trials(self, *ids):
        for id in ids:
            self.work(id)
            self.settle()

    def spoil(self, id):
        self.faulty.add(code_of(id, self.sessions[id].work))

    @property
    def landed(self):
        return [commit["session"] for commit in self.commits]

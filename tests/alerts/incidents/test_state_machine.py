"""Whatever the readings and whatever people do, these things hold."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from alerts.findings import Finding
from alerts.incidents import people
from alerts.incidents.readings import Observation, follow
from alerts.levels import Level

RULES = ("limit", "drift")
LEVELS = st.sampled_from([Level.NORMAL, Level.NORMAL, *Level])
READING = st.tuples(LEVELS, LEVELS)


class IncidentLife(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now, self.incident, self.told = 0.0, None, Level.NORMAL
        self.reds_in_a_row, self.must_stay_red = 0, False

    def take_in(self, observations):
        self.incident, changes = follow(self.incident, "P1", observations, self.now, clear_after=3)
        for change in (change for change in changes if not change.quiet):
            assert (change.type == "opened") == (self.told == Level.NORMAL)
            self.told = Level.NORMAL if change.type == "resolved" else change.incident.level
        return changes

    def observed(self, levels, time, **keys):
        findings = tuple(
            Finding(name, level, "") for name, level in zip(RULES, levels, strict=True) if level > 0
        )
        can_tell = frozenset(
            name for name, level in zip(RULES, levels, strict=True) if level != Level.UNKNOWN
        )
        return Observation(time, findings, can_tell, reading={"time": time}, **keys)

    @property
    def level(self):
        return self.incident.level if self.incident else Level.NORMAL

    @rule(readings=st.lists(READING, min_size=1, max_size=4))
    def readings_arrive(self, readings):
        observations = [self.observed(levels, self.now + 1 + index) for index, levels in enumerate(readings)]
        self.now += len(readings)
        before, worst = self.level, max(seen.level for seen in observations)
        changes = self.take_in(observations)
        rises = [change for change in changes if change.type in ("opened", "escalated")]
        assert len(rises) <= 1
        if worst > before:
            assert (rises[0].quiet, rises[0].incident.level, self.level) == (False, worst, worst)
        assert self.level >= observations[-1].level
        for seen in observations:
            self.reds_in_a_row = self.reds_in_a_row + 1 if seen.level == Level.RED else 0
            self.must_stay_red |= self.reds_in_a_row >= 2

    @rule()
    def a_reading_cannot_be_assessed(self):
        before, self.now, self.reds_in_a_row = self.level, self.now + 1, 0
        assert self.take_in([self.observed((Level.UNKNOWN, Level.UNKNOWN), self.now)]) == []
        assert self.level == before

    @rule()
    def a_normal_row_is_dated_ahead(self):
        before = self.incident
        assert self.take_in([self.observed((Level.NORMAL, Level.NORMAL), self.now + 100)]) == []
        assert self.incident == before

    @precondition(lambda self: self.incident)
    @rule(span=st.floats(1, 50))
    def a_person_shelves_and_acknowledges(self, span):
        self.incident = people.shelve(self.incident, self.now + span, "engineer", "").incident
        self.incident = people.acknowledge(self.incident, "engineer", "").incident

    @precondition(lambda self: self.incident)
    @rule()
    def a_person_closes(self):
        self.incident, self.told, self.reds_in_a_row, self.must_stay_red = None, Level.NORMAL, 0, False

    @invariant()
    def people_never_believe_it_better_than_it_is(self):
        assert self.told >= self.level
        assert (self.told == Level.NORMAL) == (self.incident is None)

    @invariant()
    def a_confirmed_red_stays(self):
        assert self.level == Level.RED or not self.must_stay_red


TestIncidentLife = IncidentLife.TestCase

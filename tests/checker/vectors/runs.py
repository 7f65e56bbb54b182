"""Learners for the vectors in `runs` that see only the JSON, with a switch for every fault.

They share no code with refq, so they are also an independent check of the expected values.
"""

from collections import Counter, defaultdict


class Learner:
    def __init__(self, vector, fault=None, number=float):
        self.vector, self.fault, self.number = vector, fault, number
        self.algorithm, self.counts, self.model = vector["algorithm"], Counter(), {}
        self.gamma = number(1 if fault == "missing-discount" else vector["gamma"])
        rows = [[x] for x in vector["v"]] if "v" in vector else vector["q"]
        self.q = [[self.store(number(x)) for x in row] for row in rows]
        if fault == "aliased-rows":
            self.q = [self.q[-1]] * len(self.q)
        self.traces, self.waiting = defaultdict(int), []
        #: Each next action's lead over the others, before the update and after it.
        self.leads = []

    def store(self, value):
        return int(value) if self.fault == "integer-table" else value

    def pair(self, step):
        return step["state"], 0 if self.algorithm == "td" else step["action"]

    def ahead(self, step):
        ends = {
            "bootstraps-past-terminal": False,
            "truncation-treated-as-terminal": step["terminated"] or step["truncated"],
            "missing-bootstrap": True,
        }.get(self.fault, step["terminated"])
        row = self.q[step["next_state"]]
        if ends or self.algorithm == "td":
            return 0 if ends else row[0]
        if (self.algorithm in ("q-lambda", "dyna-q")) == (self.fault == "wrong-algorithm"):
            return row[step["next_action"]]
        faulty = {"bootstraps-from-argmax": row.index(max(row)), "max-starts-at-zero": max(*row, 0)}
        return faulty.get(self.fault, max(row))

    def error(self, step, rewards, ahead):
        is_late = self.fault == "return-discount-wrong"
        gain = sum(self.gamma ** (k + is_late) * self.number(r) for k, r in enumerate(rewards))
        state, action = self.pair(step)
        old = self.q[state][action] * (self.fault != "old-value-not-subtracted")
        return gain + self.gamma ** len(rewards) * ahead - old

    def move(self, state, action, error):
        self.counts[state, action] += 1
        alpha = self.vector["alpha"]
        alpha = self.number(alpha) if alpha else self.number(1) / self.counts[state, action]
        alpha = {"wrong-sign": -alpha, "step-size-ignored": 1}.get(self.fault, alpha)
        self.q[state][action] = self.store(self.q[state][action] + alpha * error)

    def td(self, step):
        self.move(*self.pair(step), self.error(step, [step["reward"]], self.ahead(step)))

    def dyna_q(self, step):
        self.td(step)
        self.model[self.pair(step)] = step
        for pair in (each for each in step["planned"] if self.pair(each) in self.model):
            is_mixed = self.fault == "planning-from-unseen-transition"
            made_up = {"next_state": step["next_state"]} if is_mixed else {}
            self.td(self.model[self.pair(pair)] | made_up)

    def lead(self, row, action):
        return row[action] - max(x for other, x in enumerate(row) if other != action)

    def sarsa_lambda(self, step):
        row, pair = self.q[step["next_state"]], self.pair(step)
        gap = self.lead(row, step["next_action"])
        error = self.error(step, [step["reward"]], self.ahead(step))
        self.traces[pair] = 1 if self.vector["replacing"] else self.traces[pair] + 1
        decay = self.number(self.vector["lambda"])
        for each, trace in self.traces.items():
            self.move(*each, error * trace)
            self.traces[each] *= decay if self.fault == "trace-decay-wrong" else self.gamma * decay
        if not (step["terminated"] or step["truncated"]):
            self.leads.append((gap, self.lead(row, step["next_action"])))
        if self.algorithm == "q-lambda" and gap < 0:
            self.traces.clear()

    q_lambda = sarsa_lambda

    def n_step_sarsa(self, step):
        self.waiting.append(step)
        flushes = (step["terminated"] or step["truncated"]) and self.fault != "episode-tail-dropped"
        while len(self.waiting) >= (1 if flushes else self.vector["n"]):
            rewards, first = [each["reward"] for each in self.waiting], self.waiting.pop(0)
            self.move(*self.pair(first), self.error(first, rewards, self.ahead(step)))

    def monte_carlo(self, step):
        self.waiting.append(step)

    def end_episode(self):
        pairs = [self.pair(step) for step in self.waiting]
        for t in reversed(range(len(pairs)) if self.algorithm == "monte-carlo" else ()):
            others = pairs[:t] if self.vector["first_visit"] else []
            if pairs[t] not in (pairs[t + 1 :] if self.fault == "last-visit-returns" else others):
                rewards = [step["reward"] for step in self.waiting[t:]]
                self.move(*pairs[t], self.error(self.waiting[t], rewards, 0))
        if self.fault != "episodes-leak":
            self.waiting.clear()
        if self.fault != "trace-not-reset":
            self.traces.clear()

    def run(self):
        for episode in self.vector["episodes"]:
            for step in episode[: -1 if self.fault == "last-transition-dropped" else None]:
                getattr(self, self.algorithm.replace("-", "_"))(step)
            self.end_episode()
        return {"v": [row[0] for row in self.q]} if "v" in self.vector else {"q": self.q}

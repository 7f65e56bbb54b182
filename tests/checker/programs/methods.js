// Ports of the methods beyond one step, with a switch for each variant and each fault:
//     node methods.js METHOD STYLE...
const { is, random, pick, ask } = require("./client.js");
const sum = (items) => items.reduce((a, b) => a + b, 0);

async function main() {
  await ask();
  const method = process.argv[2];
  const wanted = { "n-step": ["n"], traces: ["lambda"], dyna: ["planning_steps"] }[method];
  const offer = { takes: is("own") ? undefined : wanted, learns: is("v") ? "v" : undefined };
  const given = await ask({ type: "offer", protocol: 1, mode: "train", ...offer });
  const { alpha, epsilon, n = 5, lambda = 0.8, planning_steps = 5 } = given;
  const gamma = is("undiscounted") ? 1 : given.gamma;
  const zeros = () => Array.from({ length: given.states }, () => Array(is("v") ? 1 : given.actions).fill(0));
  const q = zeros(), counts = zeros(), model = new Map();
  let z = zeros();
  const show = (x) => (is("rounded") ? +x.toFixed(4) : is("float32") ? Math.fround(x) : x);
  const send = (type, action) => ask({ type, action, [offer.learns ?? "q"]: q.flat().map(show) });
  const best = (s) => Math.max(...q[s]);
  const softmax = (row) => row.map((x) => 1 / sum(row.map((y) => Math.exp(y - x))));
  const ends = (step) => !is("unmasked") && (step.terminated || (is("done") && step.truncated));

  function choose(state) {
    const actions = [...q[state].keys()];
    let left = random();
    if (method === "reinforce") return Math.max(softmax(q[state]).findIndex((p) => (left -= p) < 0), 0);
    return pick(actions.filter((a) => left < epsilon || q[state][a] === best(state)));
  }

  function move({ state, action }, target) {
    const size = is("mean") ? 1 / ++counts[state][action] : alpha;
    q[state][action] += size * (target - q[state][action]);
  }

  function gain(steps, t, end) {
    const power = (k) => (is("from-start") ? t + k : is("one-late") ? k + 1 : k);
    return sum(steps.slice(t, end).map((step, k) => gamma ** power(k) * step.reward));
  }

  const learn = {
    td(step) {
      move(step, step.reward + (ends(step) ? 0 : gamma * q[step.next_state][0]));
    },
    "monte-carlo"(last, steps) {
      const same = (t) => (other) => other.state === steps[t].state && other.action === steps[t].action;
      for (const t of !last.isLast ? [] : is("forwards") ? steps.keys() : [...steps.keys()].reverse()) {
        if (is("first") && steps.slice(0, t).some(same(t))) continue;
        if (is("last") && steps.slice(t + 1).some(same(t))) continue;
        move(steps[t], gain(steps, t) * (is("weighted") ? 1 + steps[t].action / 10 : 1));
      }
    },
    "n-step"(last, steps) {
      const span = is("one-more") ? n + 1 : n;
      const until = last.isLast && !is("no-tail") ? steps.length - 1 : steps.length - span;
      for (let t = Math.max(steps.length - span, 0); t <= until; t++) {
        const ahead = is("max") ? best(last.next_state) : q[last.next_state][last.nextAction];
        const weight = ends(last) ? 0 : is("gamma-once") ? gamma : gamma ** (steps.length - t);
        move(steps[t], gain(steps, t) + weight * ahead);
      }
    },
    traces(step) {
      const { state, action, next_state, nextAction } = step;
      const isGreedy = q[next_state][nextAction] === best(next_state);
      const ahead = is("watkins") || is("naive") ? best(next_state) : q[next_state][nextAction];
      const error = step.reward + (ends(step) ? 0 : gamma * ahead) - q[state][action];
      const decay = is("lambda-only") ? lambda : is("zeroed") ? 0 : gamma * lambda;
      const kept = is("replacing") ? 0 : is("dutch") ? 1 - alpha : 1;
      z[state][action] = kept * z[state][action] + 1;
      const size = is("decays-first") ? alpha * decay : alpha;
      z.forEach((row, s) => row.forEach((trace, a) => (q[s][a] += size * error * trace)));
      z = z.map((row) => row.map((trace) => trace * decay));
      if ((is("watkins") && !isGreedy) || (step.isLast && !is("no-reset"))) z = zeros();
    },
    dyna(step) {
      const update = (x) => move(x, x.reward + (ends(x) ? 0 : gamma * best(x.next_state)));
      update(step);
      const flags = is("no-flag") ? { terminated: false } : is("one-flag") ? { terminated: step.isLast } : {};
      model.set(is("buffer") ? model.size : `${step.state} ${step.action}`, { ...step, ...flags });
      for (let k = 0; k < planning_steps; k++) {
        const old = pick([...model.values()]);
        const [state, action] = [pick([...q.keys()]), pick([...q[0].keys()])];
        if (is("any-pair")) update(model.get(`${state} ${action}`) ?? { state, action, reward: 0, next_state: 0 });
        else if (is("real-next")) update({ ...old, next_state: step.next_state });
        else if (is("real-reward")) update({ ...old, reward: step.reward });
        else update({ ...old, reward: old.reward + (is("bonus") ? 0.1 * Math.sqrt(9 * random()) : 0) });
      }
    },
    reinforce(last, steps) {
      for (const [t, { state, action }] of last.isLast ? steps.entries() : []) {
        const weight = (is("descends") ? -alpha : alpha) * gamma ** t * gain(steps, t);
        softmax(q[state]).forEach((p, a) => (q[state][a] += weight * ((a === action) - p)));
      }
    },
  }[method];

  for (let episode = 0; episode < given.episodes; episode++) {
    let { state } = await send("reset");
    let action = choose(state);
    for (const steps = []; !steps.at(-1)?.isLast; ) {
      const step = { state, action, ...(await send("step", action)) };
      step.isLast = step.terminated || step.truncated;
      step.nextAction = choose(step.next_state);
      steps.push(step);
      learn(step, steps);
      [state, action] = [step.next_state, method === "dyna" ? choose(step.next_state) : step.nextAction];
    }
  }
  await send("done");
}

main();

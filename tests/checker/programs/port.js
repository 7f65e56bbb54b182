// A port with a switch for each right style and each fault: node port.js STYLE...
const { is, random, pick, ask } = require("./client.js");

async function main() {
  await ask();
  const count = is("double") ? 2 : 1;
  const given = await ask({ type: "offer", protocol: 1, mode: "train", tables: count });
  const newRow = () => Array.from({ length: given.actions }, () => (is("random") ? random() : 0));
  const shared = newRow();
  const newTable = () => Array.from({ length: given.states }, is("aliased") ? () => shared : newRow);
  const tables = Array.from({ length: count }, newTable);
  const rounded = (x) => (is("rounded") ? +x.toFixed(3) : is("one-digit") ? +x.toPrecision(1) : x);
  const show = (table) => table?.flat().map(is("no-decimals") ? Math.trunc : rounded);
  const send = (type, action) => ask({ type, action, q: show(tables[0]), q2: show(tables[1]) });
  const visits = {};
  let episode = 0;

  function epsilon() {
    if (is("greedy")) return 0;
    if (is("halved")) return given.epsilon / 2;
    return is("epsilon-decays") ? Math.max(given.epsilon * 0.995 ** episode, 0.1) : given.epsilon;
  }

  function choose(state) {
    const row = tables[0][state].map((x, a) => x + (tables[1]?.[state][a] ?? 0));
    const actions = [...row.keys()];
    if (random() < epsilon()) return pick(is("one-short") ? actions.slice(0, -1) : actions);
    return pick(actions.filter((a) => row[a] === Math.max(...row)));
  }

  function stepSize(n) {
    if (is("by-visit")) return 1 / n;
    if (is("by-episode")) return Math.max(given.alpha * 0.99 ** episode, 0.02);
    if (is("by-stairs")) return given.alpha / (1 + Math.floor(episode / 70));
    return is("whole-step") ? 1 : is("own-alpha") ? 0.1 : given.alpha;
  }

  function nextValue(t, { next_state, nextAction }) {
    const row = tables[t][next_state];
    const best = Math.max(...row);
    const mean = row.reduce((a, b) => a + b) / row.length;
    if (is("double")) return tables[is("mixed") ? t : 1 - t][next_state][row.indexOf(best)];
    if (is("swapped-weights")) return epsilon() * best + (1 - epsilon()) * mean;
    if (is("expected")) return (1 - epsilon()) * best + epsilon() * mean;
    return is("sarsa") ? row[nextAction] : best;
  }

  function learn(step) {
    if (is("skips-zero") && step.reward === 0) return;
    const t = Math.floor(random() * count);
    const row = tables[t][is("wrong-cell") ? step.next_state : step.state];
    const key = [t, step.state, step.action];
    const n = (visits[key] = (visits[key] ?? 0) + 1);
    const gamma = is("undiscounted") ? 1 : is("one-factor") ? given.alpha : given.gamma;
    const target = step.reward + (step.terminated ? 0 : gamma * nextValue(t, step));
    const value = row[step.action] + stepSize(n) * (target - row[step.action]);
    const stored = is("first-visit") && n === 1 ? step.reward : value;
    row[step.action] = is("integers") ? Math.trunc(stored) : is("nan") ? NaN : stored;
  }

  const lag = is("late") ? 1 : is("three-late") ? 3 : is("forwards") || is("backwards") ? 1e9 : 0;
  for (; episode < given.episodes; episode++) {
    let { state } = await send("reset");
    let action = choose(state);
    const waiting = [];
    for (let t = 0; t < (is("own-limit") ? 8 : 1e9); t++) {
      const step = { state, action, ...(await send("step", action)) };
      const isLast = step.terminated || step.truncated;
      if (is("sarsa")) step.nextAction = choose(step.next_state);
      if (!(isLast && is("drops-last"))) waiting.push(step);
      if (waiting.length > lag || (isLast && is("drops-last") && waiting.length)) learn(waiting.shift());
      if (isLast) break;
      if (!is("stays")) state = step.next_state;
      action = step.nextAction ?? choose(state);
    }
    (is("backwards") ? waiting.reverse() : waiting).forEach(learn);
  }
  await send("done");
}

main();

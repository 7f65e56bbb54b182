// SARSA in JavaScript, on an environment that refq plays.
//
//     refq check -- node sarsa.js

// --8<-- [start:protocol]
const lines = require("node:readline").createInterface(process.stdin)[Symbol.asyncIterator]();

async function receive() {
  const { value, done } = await lines.next();
  return done ? process.exit() : JSON.parse(value);
}

function ask(message) {
  console.log(JSON.stringify(message));
  return receive();
}

const env = {
  reset: (q) => ask({ type: "reset", q: q.flat() }),
  step: (q, action) => ask({ type: "step", action, q: q.flat() }),
};

async function main() {
  await receive();
  const settings = await ask({ type: "offer", protocol: 1, mode: "train" });
  const q = await train(env, settings);
  await ask({ type: "done", q: q.flat() });
}
// --8<-- [end:protocol]

// --8<-- [start:learner]
function choose(row, epsilon) {
  const explores = Math.random() < epsilon;
  const best = Math.max(...row);
  const choices = [...row.keys()].filter((action) => explores || row[action] === best);
  return choices[Math.floor(Math.random() * choices.length)];
}

async function train(env, { states, actions, alpha, gamma, epsilon, episodes }) {
  const q = Array.from({ length: states }, () => Array(actions).fill(0));
  for (let episode = 0; episode < episodes; episode++) {
    let { state } = await env.reset(q);
    let action = choose(q[state], epsilon);
    for (;;) {
      const { next_state, reward, terminated, truncated } = await env.step(q, action);
      const nextAction = choose(q[next_state], epsilon);
      const target = terminated ? reward : reward + gamma * q[next_state][nextAction];
      q[state][action] += alpha * (target - q[state][action]);
      if (terminated || truncated) break;
      [state, action] = [next_state, nextAction];
    }
  }
  return q;
}
// --8<-- [end:learner]

main();

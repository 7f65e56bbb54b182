// One Q-learning update in JavaScript. refq supplies the table and the transition.
//
//     refq check -- node update.js

function update({ q, actions, alpha, gamma, state, action, reward, next_state, terminated }) {
  const nextRow = q.slice(next_state * actions, (next_state + 1) * actions);
  const target = terminated ? reward : reward + gamma * Math.max(...nextRow);
  q[state * actions + action] += alpha * (target - q[state * actions + action]);
  return q;
}

// --8<-- [start:protocol]
require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const message = JSON.parse(line);
  const answer =
    message.type === "hello"
      ? { type: "offer", protocol: 1, mode: "update" }
      : { type: "updated", q: update(message) };
  console.log(JSON.stringify(answer));
});
// --8<-- [end:protocol]

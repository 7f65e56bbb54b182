// What the test ports share: their switches, seeded draws, and one exchange of messages.
const is = (style) => process.argv.includes(style);
const lines = require("node:readline").createInterface(process.stdin)[Symbol.asyncIterator]();

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const pick = (items) => items[Math.floor(random() * items.length)];

async function ask(message) {
  if (message) console.log(JSON.stringify(message));
  const { value, done } = await lines.next();
  return done ? process.exit() : JSON.parse(value);
}

module.exports = { is, random, pick, ask };

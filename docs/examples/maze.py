"""Q-learning in a maze. The update is right, and the agent never reaches the goal."""

import random
from collections import defaultdict

MAP = ["S..#...", ".#.#.#.", ".#...#G"]
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


class Maze:
    actions = tuple(MOVES)

    def reset(self):
        self.at = (0, 0)
        return self.at

    def step(self, action):
        row, column = self.at[0] + MOVES[action][0], self.at[1] + MOVES[action][1]
        if 0 <= row < 3 and 0 <= column < 7 and MAP[row][column] != "#":
            self.at = (row, column)
        done = MAP[self.at[0]][self.at[1]] == "G"
        return self.at, float(done), done


def train(env, episodes=400, alpha=0.5, gamma=0.95):
    Q = defaultdict(lambda: dict.fromkeys(env.actions, 0.0))
    epsilon = 1.0
    for _ in range(episodes):
        state = env.reset()
        for _ in range(100):
            explores = random.random() < epsilon
            action = random.choice(env.actions) if explores else max(Q[state], key=Q[state].get)
            next_state, reward, done = env.step(action)
            target = reward if done else reward + gamma * max(Q[next_state].values())
            Q[state][action] += alpha * (target - Q[state][action])
            state = next_state
            if done:
                break
        epsilon *= 0.9 / episodes
    return Q


if __name__ == "__main__":
    train(Maze())

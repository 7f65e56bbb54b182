/* Q-learning in C, on an environment that refq plays.
 *
 *     cc q_learning.c -o q_learning && refq check -- ./q_learning
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int states, actions;
static double *q; /* The value of a pair is q[state * actions + action]. */

/* --8<-- [start:protocol] */
static char line[1024];

static void receive(void) {
    if (!fgets(line, sizeof line, stdin)) exit(0);
}

/* A number from the last line received, or a flag as 1 or 0. */
static double field(const char *name) {
    char key[32];
    snprintf(key, sizeof key, "\"%s\":", name);
    const char *value = strstr(line, key) + strlen(key);
    return *value == 't' ? 1 : strtod(value, NULL);
}

/* Send a message with the table as it stands, and wait for the answer. */
static void ask(const char *type, int action) {
    printf("{\"type\":\"%s\",\"action\":%d,\"q\":[", type, action);
    for (int i = 0; i < states * actions; i++) printf(i ? ",%.17g" : "%.17g", q[i]);
    puts("]}");
    fflush(stdout);
    receive();
}

static void greet(void) {
    receive();
    puts("{\"type\":\"offer\",\"protocol\":1,\"mode\":\"train\"}");
    fflush(stdout);
    receive();
}
/* --8<-- [end:protocol] */

/* --8<-- [start:learner] */
static double best_value(int state) {
    double best = q[state * actions];
    for (int a = 0; a < actions; a++)
        if (q[state * actions + a] > best) best = q[state * actions + a];
    return best;
}

static int choose(int state, double epsilon) {
    if (rand() / (RAND_MAX + 1.0) < epsilon) return rand() % actions;
    const double *row = &q[state * actions];
    int best = 0, ties = 1;
    for (int a = 1; a < actions; a++) {
        if (row[a] > row[best]) ties = 0;
        if (row[a] >= row[best] && rand() % ++ties == 0) best = a; /* Ties go at random. */
    }
    return best;
}

int main(void) {
    greet();
    states = field("states");
    actions = field("actions");
    double alpha = field("alpha"), gamma = field("gamma"), epsilon = field("epsilon");
    long episodes = field("episodes");
    q = calloc(states * actions, sizeof *q);

    for (long episode = 0; episode < episodes; episode++) {
        ask("reset", 0);
        int state = field("state"), terminated = 0, truncated = 0;
        while (!terminated && !truncated) {
            int action = choose(state, epsilon);
            ask("step", action);
            int next_state = field("next_state");
            terminated = field("terminated");
            truncated = field("truncated");
            double target = field("reward") + (terminated ? 0 : gamma * best_value(next_state));
            q[state * actions + action] += alpha * (target - q[state * actions + action]);
            state = next_state;
        }
    }
    ask("done", 0);
}
/* --8<-- [end:learner] */
